#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/planning/formers/former.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline batch_outline unpadded_outline(const length_table& table, index_span samples, double unit) {
  double total = 0;
  double squares = 0;
  for (const std::uint32_t sample : samples) {
    const double length = table.axes() == 1 ? table.length(sample) : sum_of_axes(table.row(sample));
    total = opaque(total + length);
    squares += product(length, length);
  }
  return {static_cast<float>(samples.size()), static_cast<float>(ratio(total, unit)),
          static_cast<float>(ratio(ratio(squares, total), unit))};
}

[[nodiscard]] inline std::vector<batch_outline> outlines_of(const draft& made, const length_table& table,
                                                            bool unpadded) {
  const double unit = sum_of_axes(table.longest());
  const auto padded = [](std::int64_t rows, double length) {
    return batch_outline{static_cast<float>(rows), static_cast<float>(product(static_cast<double>(rows), length)),
                         static_cast<float>(length)};
  };
  std::vector<batch_outline> outlines;
  outlines.reserve(made.batches.size());
  for (std::size_t i = 0; i < made.batches.size(); ++i) {
    const index_span samples = made.batches[i].of(made.order);
    if (constexpr std::size_t lead = 8; made.tops.empty() && i + lead < made.batches.size()) {
      prefetch_lengths(table, made.batches[i + lead].of(made.order));
    }
    if (!made.tops.empty()) {
      outlines.push_back(padded(std::ssize(samples), made.tops[i]));
    } else if (unpadded && made.shapes.empty()) {
      outlines.push_back(unpadded_outline(table, samples, unit));
    } else {
      const padded_shape shape = shape_to_pad_to(table, samples, made.shapes);
      outlines.push_back(padded(shape.size, ratio(sum_of_axes(shape.lengths), unit)));
    }
  }
  return outlines;
}

}  // namespace snugbatch::detail
