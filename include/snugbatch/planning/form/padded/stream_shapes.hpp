#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include <snugbatch/buckets/choose.hpp>
#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/form/padded/bucket_builder.hpp>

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

/// Shapes for samples that are longer than `longest`, each by a wider margin than the one before.
[[nodiscard]] inline std::vector<padded_shape> longer_shapes(const sample_lengths& longest, std::size_t count,
                                                             const batch_sizer& sizer, double unit) {
  constexpr double first_margin = 0.2;
  constexpr double widening = 1.5;
  std::vector<padded_shape> shapes;
  sample_lengths box = longest;
  for (double margin = first_margin; shapes.size() < count; margin = product(margin, widening)) {
    for (int axis = 0; axis < box.axes(); ++axis) {
      const bool is_integer = longest[axis] == std::floor(longest[axis]);
      box[axis] = round_up(product(box[axis], 1 + margin), unit == 0 && is_integer ? 1 : unit);
    }
    if (!sizer.limits->fits(2, box) || sum_of_axes(box) > largest_length) break;
    shapes.push_back({sizer.size_at(box), box});
  }
  return shapes;
}

/// One shape is a spare for any longer sample. From planner 2 on, so are a few more, for those not much longer.
[[nodiscard]] inline std::vector<padded_shape> choose_stream_shapes(const measured_samples& samples,
                                                                    const settings& config, bucket_request request) {
  constexpr std::size_t longer_one_in = 5;
  constexpr std::size_t most_longer = 5;
  const double unit = config.options.length_multiple.value_or(0);
  const auto most = static_cast<std::size_t>(config.options.max_shapes.value_or(0));
  const bool spare = most > 1;
  const std::size_t wanted = config.rules().streams_in_windows ? 0 : std::min(most / longer_one_in, most_longer);
  const std::size_t longer = longer_shapes(samples.table->longest(), wanted, request.sizer, unit).size();
  request.most_shapes = most - (spare ? 1 : 0) - longer;
  auto groups = std::make_shared<const grouping>(choose_buckets(request));
  std::vector<padded_shape> shapes = bucket_builder{samples.table, request.sizer, groups, true}.full_shapes();
  if (!spare || shapes.empty()) return shapes;
  sample_lengths longest = shapes.front().lengths;
  for (const padded_shape& shape : shapes) longest = longer_of(longest, shape.lengths);
  for (const padded_shape& shape : longer_shapes(longest, longer, request.sizer, unit)) {
    longest = shapes.emplace_back(shape).lengths;
  }
  if (request.sizer.limits->fits(1, longest)) shapes.push_back(catch_all_shape(longest, request.sizer, unit));
  return cheapest_first(*request.sizer.limits, shapes);
}

}  // namespace snugbatch::detail
