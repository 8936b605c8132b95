#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/indices.hpp>

namespace snugbatch::detail {

/// How many samples each source gives in each epoch. A source's share is seldom a whole number of samples, so it gets
/// the number below, and the spare draws go to the sources that will soonest be a sample short over all epochs so far.
class quotas {
 public:
  quotas() = default;
  quotas(const std::vector<double>& weights, std::int64_t total) {
    exact_sum all;
    for (const double weight : weights) all.add(weight);
    std::int64_t spare = all.value() > 0 ? total : 0;
    for (const double weight : weights) {
      double due = product(ratio(weight, all.value()), static_cast<double>(total));
      if (std::abs(due - std::round(due)) <= product(due, rounding_error)) due = std::round(due);
      if (due != std::floor(due)) rounded_.push_back(static_cast<std::uint32_t>(least_.size()));
      spare -= least_.emplace_back(static_cast<std::int64_t>(due));
      fractions_.push_back(due - std::floor(due));
    }
    spare_ = std::min(static_cast<std::size_t>(std::max<std::int64_t>(spare, 0)), rounded_.size());
  }

  /// What the source gives in every epoch, and how often it gives one more.
  [[nodiscard]] std::int64_t least(std::size_t source) const noexcept { return least_[source]; }
  [[nodiscard]] double fraction(std::size_t source) const noexcept { return fractions_[source]; }
  /// How many sources give one more in each epoch.
  [[nodiscard]] std::size_t spare() const noexcept { return spare_; }

  struct of_epoch {
    std::vector<std::int64_t> counts;
    std::vector<std::uint64_t> spare_before;  ///< The spare draws that each source had in earlier epochs.
  };

  [[nodiscard]] of_epoch at(std::int64_t epoch) const {
    of_epoch found{least_, std::vector<std::uint64_t>(least_.size())};
    if (spare_ == 0) return found;
    const auto periods = static_cast<std::uint64_t>(epoch / period);
    std::vector<std::uint64_t> given(least_.size());
    index_vector by_need = rounded_;
    for (std::int64_t turn = 0; turn < (periods > 0 ? period : epoch + 1); ++turn) {
      const auto need = [&](std::uint32_t source) {
        const auto had = static_cast<double>(given[source]);
        const bool is_ahead = had >= product(static_cast<double>(turn + 1), fractions_[source]);
        return std::tuple{is_ahead, (had + 1) / fractions_[source], source};
      };
      std::nth_element(by_need.begin(), by_need.begin() + static_cast<std::ptrdiff_t>(spare_ - 1), by_need.end(),
                       [&](std::uint32_t a, std::uint32_t b) { return need(a) < need(b); });
      for (const std::uint32_t source : index_span{by_need}.first(spare_)) {
        ++given[source];
        found.spare_before[source] += periods + (turn < epoch % period ? 1 : 0);
        found.counts[source] += turn == epoch % period ? 1 : 0;
      }
    }
    return found;
  }

 private:
  /// The turns start again after so many epochs, so that a late epoch is found as quickly as this one.
  static constexpr std::int64_t period = 5040;
  static constexpr double rounding_error = 1e-13;

  std::vector<std::int64_t> least_;
  std::vector<double> fractions_;
  index_vector rounded_;  ///< The sources with a fraction.
  std::size_t spare_ = 0;
};

}  // namespace snugbatch::detail
