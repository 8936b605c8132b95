#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include <snugbatch/constraints/limit_set.hpp>

namespace snugbatch::detail {

/// The share that some samples take of each summed budget.
struct loads {
  std::array<double, max_axes> shares{};

  [[nodiscard]] double highest() const noexcept {
    return std::max(std::max(shares[0], shares[1]), std::max(shares[2], shares[3]));
  }

  /// The other half of the slack covers sums that round another way.
  [[nodiscard]] bool fit() const noexcept { return highest() <= 1 + slack / 2; }

  friend loads operator+(loads sum, const loads& more) noexcept {
    for (std::size_t at = 0; at < sum.shares.size(); ++at) sum.shares[at] += more.shares[at];
    return sum;
  }
  friend loads operator-(loads sum, const loads& less) noexcept {
    for (std::size_t at = 0; at < sum.shares.size(); ++at) sum.shares[at] -= less.shares[at];
    return sum;
  }
};

/// Limits that are `only_summed`, as packing needs them.
class summed_limits {
 public:
  explicit summed_limits(const limit_set& limits) {
    for (const limit_term& limit : limits.limits()) {
      if (limit.kind == term_kind::total) totals_.push_back(&limit);
      if (limit.kind == term_kind::count) most_items_ = std::min(most_items_, std::max(limit.budget, 1.0));
    }
  }

  [[nodiscard]] std::size_t budgets() const noexcept { return totals_.size(); }
  [[nodiscard]] std::size_t most_items() const noexcept { return static_cast<std::size_t>(most_items_); }

  [[nodiscard]] loads of(const sample_lengths& sample) const {
    constexpr double beyond = 4;  // Any share above 1 is too much, and none may overflow a sum.
    loads found;
    for (std::size_t at = 0; at < totals_.size(); ++at) {
      const cost_options& options = totals_[at]->options;
      double cost = effective_length(options, sample[options.axis.value_or(0)]);
      for (int axis = 1; !options.axis && axis < sample.axes(); ++axis) cost += sample[axis];
      found.shares.at(at) = std::min(cost / totals_[at]->budget, beyond);
    }
    return found;
  }

 private:
  std::vector<const limit_term*> totals_;
  double most_items_ = most_samples;
};

}  // namespace snugbatch::detail
