#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include <snugbatch/constraints/limit_set.hpp>

namespace snugbatch::detail {

/// A time under each of three models: by length alone, with attention, and with an overhead for each row.
using three_times = std::array<double, 3>;

/// Two ways in which a real model's time departs from length, scaled to the data. Plans hedge over them, and the
/// figures report them, so they may never change.
struct likely_times {
  /// With attention, a row of length d takes d + d * d / crossover: twice its length at the 99th percentile.
  double crossover = 0;
  /// With an overhead for each row, it takes d + overhead: a fifth of the median more.
  double overhead = 0;
  double inverse_crossover = 0;

  /// It reorders `lengths`.
  [[nodiscard]] static likely_times of(std::vector<double>& lengths) {
    if (lengths.empty()) return {};
    const auto percentile = [&](std::size_t percent) {
      const auto place = lengths.begin() + static_cast<std::ptrdiff_t>((lengths.size() - 1) * percent / 100);
      std::nth_element(lengths.begin(), place, lengths.end());
      return *place;
    };
    constexpr double least_crossover = 1e-300;  // The inverse of a smaller one might overflow.
    const double high = percentile(99);
    return {high, percentile(50) / 5, high > 0 ? 1 / std::max(high, least_crossover) : 0};
  }

  /// For `rows` of this `total` length, each unit of which lies in a row of `length` on average.
  [[nodiscard]] three_times of_batch(double rows, double total, double length) const noexcept {
    return {total, total + product(product(total, length), inverse_crossover), total + product(rows, overhead)};
  }

  [[nodiscard]] three_times of_rows(double rows, double length) const noexcept {
    return of_batch(rows, product(rows, length), length);
  }
};

/// How long a batch takes, for all that levels steps. A limit describes memory, so unless the caller has stated a time
/// model, it is the three likely ones at once.
class time_model {
 public:
  time_model(const limit_set& limits, const likely_times& likely, bool as_planner_2) noexcept
      : limits_{&limits}, likely_{likely}, as_planner_2_{as_planner_2} {}

  [[nodiscard]] bool is_stated() const noexcept { return limits_->time_is_stated(); }

  /// Under the likely models, whatever has been stated.
  [[nodiscard]] three_times of_rows(double rows, double length) const noexcept {
    if (!as_planner_2_) return likely_.of_rows(rows, length);
    return {product(rows, length), product(rows, length + planner_2_attention(length)),
            product(rows, length + likely_.overhead)};
  }

  /// One number: the stated time, or else the mean of the likely ones.
  [[nodiscard]] double of(const batch_shape& shape) const {
    if (is_stated()) return limits_->time(shape);
    const auto rows = static_cast<double>(shape.size());
    double length = 0;
    for (int axis = 0; axis < shape.axes(); ++axis) {
      length += limits_->unpadded() ? ratio(shape.total(axis), rows) : shape.longest(axis);
    }
    if (as_planner_2_) return product(rows, length + (planner_2_attention(length) + likely_.overhead) / 3);
    const three_times times = likely_.of_rows(rows, length);
    return (opaque(times[0] + times[1]) + times[2]) / 3;
  }

 private:
  /// The same formula as `of_batch`, but it rounds otherwise.
  [[nodiscard]] double planner_2_attention(double length) const noexcept {
    return product(length, ratio(length, likely_.crossover));
  }

  const limit_set* limits_;
  likely_times likely_;
  bool as_planner_2_;
};

/// Enough of a batch to say how long it takes under any likely model. Lengths are shares of the longest sample's, so
/// that floats can hold them.
struct batch_outline {
  float rows = 0;
  float total = 0;   ///< With padding, unless the batch is unpadded.
  float length = 0;  ///< Of the row that a unit of `total` lies in, on average.
};

}  // namespace snugbatch::detail
