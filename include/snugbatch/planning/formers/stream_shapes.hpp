#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include <snugbatch/buckets/choose.hpp>
#include <snugbatch/planning/formers/bucket_former.hpp>
#include <snugbatch/planning/measure.hpp>

// Under `max_shapes`, a stream has to choose its shapes from its first window.
namespace snugbatch::detail {

/// A shape for the longer samples that a stream may yet bring: `longest`, stretched as far as one row fits.
[[nodiscard]] inline padded_shape catch_all_shape(const sample_lengths& longest, const batch_sizer& sizer,
                                                  double unit) {
  // If even the greatest stretch fits, no limit bounds a length, and a few times the longest so far has to do.
  constexpr double least_stretch = 1e-6;
  constexpr double greatest_stretch = 1e6;
  constexpr double unbounded_stretch = 4;
  const auto stretched = [&](std::uint64_t factor_bits) {
    sample_lengths box = longest;
    for (int axis = 0; axis < box.axes(); ++axis) {
      const double length = product(std::max(box[axis], 1.0), from_bits(factor_bits));
      const double step = unit > 0 ? unit : 1;
      box[axis] = std::max(box[axis], product(std::floor(length / step), step));
    }
    return box;
  };
  const auto too_long = [&](std::uint64_t factor_bits) { return !sizer.limits->fits(1, stretched(factor_bits)); };
  const sample_lengths box = stretched(too_long(bits_of(greatest_stretch))
                                           ? bisect(bits_of(least_stretch), bits_of(greatest_stretch), too_long) - 1
                                           : bits_of(unbounded_stretch));
  return {sizer.size_at(box), box};
}

[[nodiscard]] inline std::vector<padded_shape> choose_stream_shapes(const measured_samples& samples,
                                                                    bucket_request request, double unit) {
  const bool spare = request.most_shapes > 1;
  if (spare) request.most_shapes = request.most_shapes.value_or(0) - 1;
  auto groups = std::make_shared<const grouping>(choose_buckets(request));
  std::vector<padded_shape> shapes = bucket_former{samples.table, request.sizer, groups, true}.full_shapes();
  if (!spare || shapes.empty()) return shapes;
  sample_lengths longest = shapes.front().lengths;
  for (const padded_shape& shape : shapes) longest = longer_of(longest, shape.lengths);
  if (request.sizer.limits->fits(1, longest)) shapes.push_back(catch_all_shape(longest, request.sizer, unit));
  return cheapest_first(*request.sizer.limits, shapes);
}

}  // namespace snugbatch::detail
