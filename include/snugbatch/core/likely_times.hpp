#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>

namespace snugbatch::detail {

/// Two ways in which a real model's time departs from length, scaled to the data. Planner 2 hedges over them, and the
/// figures report them, so they may never change.
struct likely_times {
  /// With attention, a row of length d takes d + d * d / crossover: twice its length at the 99th percentile.
  double crossover = 0;
  /// With an overhead for each row, it takes d + overhead: a fifth of the median more.
  double overhead = 0;

  /// It reorders `lengths`.
  [[nodiscard]] static likely_times of(std::vector<double>& lengths) {
    if (lengths.empty()) return {};
    const auto percentile = [&](std::size_t percent) {
      const auto place = lengths.begin() + static_cast<std::ptrdiff_t>((lengths.size() - 1) * percent / 100);
      std::nth_element(lengths.begin(), place, lengths.end());
      return *place;
    };
    const double high = percentile(99);
    return {high, percentile(50) / 5};
  }
};

}  // namespace snugbatch::detail
