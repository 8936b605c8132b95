#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/constraints/limits.hpp>

namespace snugbatch {

/// The limits as data, for settings that come from flags, a file or another language. It plans exactly as the same
/// limits joined with `&&` do.
struct runtime_limits {
  /// The budget for count x longest.
  std::optional<double> max_padded = std::nullopt;
  /// The budget for the sum of the lengths.
  std::optional<double> max_total = std::nullopt;
  /// The most samples in a batch.
  std::optional<std::int64_t> max_count = std::nullopt;
  /// A length d on the first axis costs d + d * d / quadratic, in every padded and total limit.
  std::optional<double> quadratic = std::nullopt;
  /// It is added to the cost of each length on the first axis, in every padded and total limit.
  double overhead = 0;
  /// A padded limit for each axis in turn, or none for some.
  std::vector<std::optional<double>> max_padded_per_axis{};
  /// A cost of your own, as `at_most` takes. It needs `max_cost`.
  cost_function cost{};
  /// The budget for `cost`.
  std::optional<double> max_cost = std::nullopt;
  /// How long a batch takes, as `balance_by` takes it: a function of your own, or a `row_time`.
  cost_function time_model{};
  /// A summed limit for each axis in turn, or none for some.
  std::vector<std::optional<double>> max_total_per_axis{};

  /// Whether a batch of this shape is within all the limits that are set.
  [[nodiscard]] bool fits(const batch_shape& shape) const;

  friend void append_terms(const runtime_limits& self, detail::term_list& terms) {
    const cost_options first_axis = detail::checked({.quadratic = self.quadratic, .overhead = self.overhead});
    const auto starts = [](const auto& budgets) { return !budgets.empty() && budgets.front(); };
    const bool limits_first_axis =
        self.max_padded || self.max_total || starts(self.max_padded_per_axis) || starts(self.max_total_per_axis);
    if (!limits_first_axis && first_axis != cost_options{}) {
      detail::throw_invalid_argument(self.quadratic ? "`quadratic`" : "`overhead`",
                                     " changes what a length costs, but no length is limited; set `max_padded` or "
                                     "`max_total`");
    }
    if (static_cast<bool>(self.cost) != self.max_cost.has_value()) {
      detail::throw_invalid_argument("`cost` and `max_cost` go together, but only one was given");
    }

    if (self.max_padded) append_terms(snugbatch::max_padded(*self.max_padded, first_axis), terms);
    if (self.max_total) append_terms(snugbatch::max_total(*self.max_total, first_axis), terms);
    if (self.max_count) append_terms(snugbatch::max_count(*self.max_count), terms);
    const auto append_each = [&](const std::vector<std::optional<double>>& budgets, const auto& limit) {
      for (std::size_t axis = 0; axis < budgets.size(); ++axis) {
        cost_options options = axis == 0 ? first_axis : cost_options{};
        options.axis = static_cast<int>(axis);
        if (const auto budget = budgets[axis]) append_terms(limit(*budget, options), terms);
      }
    };
    append_each(self.max_padded_per_axis,
                [](double budget, const cost_options& options) { return snugbatch::max_padded(budget, options); });
    append_each(self.max_total_per_axis,
                [](double budget, const cost_options& options) { return snugbatch::max_total(budget, options); });
    if (self.max_cost) append_terms(at_most(self.cost, *self.max_cost), terms);
    if (self.time_model) append_terms(balance_by(self.time_model), terms);
  }
};

inline bool runtime_limits::fits(const batch_shape& shape) const { return detail::limit_set_of(*this).fits(shape); }

}  // namespace snugbatch
