#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/constraints/cost_models.hpp>

namespace snugbatch::detail {

/// A table of batch sizes: up to `counts[i]` samples, of up to `lengths[i]` on the first axis.
struct size_table {
  std::vector<double> lengths{};
  std::vector<std::int64_t> counts{};

  /// The share that a batch takes of its row's size. Past the last row, one sample is already too many.
  [[nodiscard]] double cost(const batch_shape& shape) const {
    const auto row = std::partition_point(lengths.begin(), lengths.end(),
                                          [&](double top) { return product(top, 1 + slack) < shape.longest(); });
    const auto size = static_cast<double>(shape.size());
    return row == lengths.end() ? 2 * size
                                : size / static_cast<double>(counts[static_cast<std::size_t>(row - lengths.begin())]);
  }

  void check() const {
    if (lengths.empty() || lengths.size() != counts.size()) {
      throw_invalid_argument("`max_count_by_length` needs at least one row of a length and a count");
    }
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      checked_positive(lengths[i], "max_count_by_length", "give each row a length above 0");
      if (counts[i] >= 1 && (i == 0 || (lengths[i] > lengths[i - 1] && counts[i] <= counts[i - 1]))) continue;
      throw_invalid_argument("`max_count_by_length` has the row {", lengths[i], ", ", counts[i], "} at place ", i,
                             "; from row to row the lengths must rise, and the counts must not rise or fall below 1");
    }
  }

  friend bool operator==(const size_table&, const size_table&) = default;
};

}  // namespace snugbatch::detail
