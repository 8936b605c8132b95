#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/constraints/cost_models.hpp>
#include <snugbatch/constraints/limit_set.hpp>

namespace snugbatch {
namespace detail {
using term_list = std::vector<limit_term>;
}  // namespace detail

/// What a sampler takes: a `max_` limit, `at_most`, `balance_by`, `runtime_limits`, or several joined with `&&`.
template <class Limits>
concept constraint = requires(const Limits& limits, const batch_shape& shape, detail::term_list& terms) {
  { limits.fits(shape) } -> std::same_as<bool>;
  append_terms(limits, terms);
};

/// A cost model with a budget, as `at_most` and the `max_` functions return. It holds settings only, never a running
/// total.
template <cost_model Model>
class limit {
 public:
  /// Throws `std::invalid_argument` unless the budget `most` is positive and finite.
  limit(Model priced_by, double most) : model_{std::move(priced_by)}, budget_{most} {
    detail::checked_positive(most, term().setting().c_str(), "give the most that one batch may cost");
  }

  /// What prices a batch.
  [[nodiscard]] const Model& model() const noexcept { return model_; }
  /// The most that one batch may cost.
  [[nodiscard]] double budget() const noexcept { return budget_; }
  /// What a batch of this shape costs.
  [[nodiscard]] double cost(const batch_shape& shape) const { return cost_of(model_, shape); }
  /// Whether that cost is within the budget. An equal cost fits, with a relative slack of 1e-12, so three samples of
  /// 1.1 fit a budget of 3.3.
  [[nodiscard]] bool fits(const batch_shape& shape) const { return detail::within_budget(cost(shape) / budget_); }

  friend void append_terms(const limit& self, detail::term_list& terms) { terms.push_back(self.term()); }

 private:
  [[nodiscard]] detail::limit_term term() const {
    using enum detail::term_kind;
    if constexpr (std::same_as<Model, padded_cost>) {
      return {padded, budget_, model_.options()};
    } else if constexpr (std::same_as<Model, total_cost>) {
      return {total, budget_, model_.options()};
    } else if constexpr (std::same_as<Model, count_cost>) {
      return {count, budget_};
    } else {
      return {user, budget_, {}, [model = model_](const batch_shape& shape) { return cost_of(model, shape); }};
    }
  }

  Model model_;
  double budget_;
};

namespace detail {

[[nodiscard]] inline cost_options options_of(const row_time& rows) {
  const auto is_amount = [](double value) { return is_finite(value) && value >= 0; };
  if (!is_amount(rows.overhead) || !is_amount(rows.quadratic.value_or(1)) || rows.quadratic == 0) {
    throw_invalid_argument("`time_model` needs a finite Q above 0, or none, and a finite X of at least 0, got ",
                           rows.quadratic ? concat(*rows.quadratic) : "none", " and ", rows.overhead,
                           "; a row of length d takes X + d + d*d/Q");
  }
  if (!is_amount(rows.fixed.value_or(0))) {
    throw_invalid_argument("`time_model` needs a finite F of at least 0, got ", *rows.fixed,
                           "; a batch takes F more than its rows");
  }
  return {rows.quadratic, rows.overhead};
}

/// The `row_time` that a model is or holds, if any.
template <class Model>
[[nodiscard]] const row_time* as_row_time([[maybe_unused]] const Model& model) noexcept {
  if constexpr (std::same_as<Model, row_time>) {
    return &model;
  } else if constexpr (requires { model.template target<row_time>(); }) {
    return model.template target<row_time>();
  } else {
    return nullptr;
  }
}

template <cost_model Model>
struct timing {
  Model model;

  [[nodiscard]] static bool fits(const batch_shape& /*shape*/) noexcept { return true; }

  friend void append_terms(const timing& self, term_list& terms) {
    if (const row_time* rows = as_row_time(self.model)) {
      terms.push_back({.kind = term_kind::row_time, .options = options_of(*rows), .fixed = rows->fixed});
      return;
    }
    terms.push_back(
        {term_kind::time, 1, {}, [timer = self.model](const batch_shape& shape) { return cost_of(timer, shape); }});
  }
};

template <constraint First, constraint Second>
struct both {
  First first;
  Second second;

  [[nodiscard]] bool fits(const batch_shape& shape) const { return first.fits(shape) && second.fits(shape); }

  friend void append_terms(const both& self, term_list& terms) {
    append_terms(self.first, terms);
    append_terms(self.second, terms);
  }
};

/// Joins two constraints, as in `max_padded(600) && max_count(128)`. A batch must fit both.
template <constraint First, constraint Second>
[[nodiscard]] both<First, Second> operator&&(First first, Second second) {
  return {std::move(first), std::move(second)};
}

template <class Limits>
consteval bool require_constraint() {
  constexpr bool given_limits = constraint<Limits>;  // Named, to keep the compiler's message short.
  static_assert(given_limits,
                "snugbatch: the limits must be a constraint such as max_padded(600); wrap a cost of your own in "
                "at_most(cost, budget), and join several with &&");
  return given_limits;
}

/// For the library's own use: it gives the message above, and returns the side that is sound, so that no second error
/// follows.
template <class First, class Second>
  requires(constraint<First> != constraint<Second>)
[[nodiscard]] auto operator&&(const First& first, const Second& second) {
  if constexpr ([[maybe_unused]] constexpr bool both = require_constraint<First>() && require_constraint<Second>();
                constraint<First>) {
    return first;
  } else {
    return second;
  }
}

/// A built-in limit that the planner takes as it is.
struct term_limit {
  limit_term term;

  [[nodiscard]] double budget() const noexcept { return term.budget; }
  [[nodiscard]] double cost(const batch_shape& shape) const { return term.cost(shape); }
  [[nodiscard]] bool fits(const batch_shape& shape) const { return within_budget(cost(shape) / term.budget); }

  friend void append_terms(const term_limit& self, term_list& terms) { terms.push_back(self.term); }
};

/// `in_seconds` for lengths that are durations. What the caller `gave` beside the budget must hold no bare length.
template <class Model>
[[nodiscard]] term_limit timed(const limit<Model>& in_seconds, const cost_options& gave) {
  if (gave.quadratic || gave.overhead != 0) {
    throw_invalid_argument(gave.quadratic ? "`quadratic`" : "`overhead`",
                           " is a bare number, but the budget is a duration; use max_quadratic(600s, 30s), or give the "
                           "lengths and the budget as bare numbers too");
  }
  term_list terms;
  append_terms(in_seconds, terms);
  terms.front().timed = true;
  return {terms.front()};
}

template <class Limits>
[[nodiscard]] limit_set limit_set_of(const Limits& limits) {
  term_list terms;
  if constexpr (require_constraint<Limits>()) append_terms(limits, terms);
  return limit_set{std::move(terms)};
}

template <class Model>
consteval bool require_cost_model() {
  constexpr bool given_cost_model = cost_model<Model>;
  static_assert(given_cost_model,
                "snugbatch: a cost model must be copyable, and have a const cost(const batch_shape&) or be callable "
                "with one, returning a number and not a bool; the budget is given apart from it");
  return given_cost_model;
}

}  // namespace detail

using detail::operator&&;

/// Limits a cost of your own: a lambda that takes a `batch_shape`, or a copyable class with a const `cost(shape)`. It
/// returns a number in any unit, and must keep the rules of `cost_model`.
template <class Model>
[[nodiscard]] auto at_most(Model model, double budget) {
  if constexpr (detail::require_cost_model<Model>()) return limit<Model>{std::move(model), budget};
}

/// \cond
template <detail::number Budget, class Model>
  requires(!detail::number<Model>)
[[nodiscard]] auto at_most(Budget budget, const Model& /*model*/) {
  static_assert(!detail::number<Budget>, "snugbatch: give at_most the cost first, and then the budget");
  return limit<count_cost>{{}, static_cast<double>(budget)};
}
/// \endcond

/// Says how long a batch takes, and so what is balanced across ranks. It limits nothing: join it to a limit with `&&`.
/// Without it, steps are made level under several likely time models at once.
template <class Model>
[[nodiscard]] auto balance_by(Model model) {
  if constexpr (detail::require_cost_model<Model>()) return detail::timing<Model>{std::move(model)};
}

/// Limits count x longest, the size of the padded tensor: Lhotse's `max_duration` and fairseq's `max_tokens`. The
/// budget is in the unit of the lengths. With several axes their costs add up, unless `options` names one.
///
/// From planner 2 on, a `float` that stands for a decimal of up to six digits counts as that decimal where it would
/// otherwise be over budget alone, so 16.7f fits a budget of 16.7.
[[nodiscard]] inline limit<padded_cost> max_padded(double budget, const cost_options& options = {}) {
  return {padded_cost{options}, budget};
}

/// Limits count x (longest + longest * longest / quadratic), for models whose memory grows through attention.
/// `quadratic` is the length at which attention costs as much as the rest of the model.
[[nodiscard]] inline limit<padded_cost> max_quadratic(double budget, double quadratic) {
  return max_padded(budget, {.quadratic = quadratic});
}

/// Limits the sum of the lengths, for samples that are laid end to end. With `{.quadratic = Q}`, a sample of length d
/// costs d + d * d / Q. It does not bound the padded size, so add `max_padded` if you pad.
[[nodiscard]] inline limit<total_cost> max_total(double budget, const cost_options& options = {}) {
  return {total_cost{options}, budget};
}

/// Limits the number of samples. Only this or an `overhead` bounds a batch of samples of length 0.
[[nodiscard]] inline limit<count_cost> max_count(std::int64_t count) {
  return {count_cost{}, static_cast<double>(count)};
}

/// For lengths that are `std::chrono` durations, in any mix of units. Shapes, costs and figures then count in seconds.
///
/// A bare number beside a duration could be in any unit, so a sampler refuses the mix when it is built, and a stream at
/// its first step. These settings take only bare numbers, and so need bare lengths: `quadratic`, `overhead`,
/// `length_multiple`, a `row_time`, bucket edges or widths, and `runtime_limits`. For pairs of a duration and a count,
/// limit each axis alone, as in `max_padded(600s, {.axis = 0})`.
template <detail::duration Budget>
[[nodiscard]] auto max_padded(Budget budget, const cost_options& options = {}) {
  return detail::timed(max_padded(detail::value_of(budget), options), options);
}
/// For lengths that are `std::chrono` durations; see `max_padded`.
template <detail::duration Budget, detail::duration Crossover>
[[nodiscard]] auto max_quadratic(Budget budget, Crossover quadratic) {
  return detail::timed(max_quadratic(detail::value_of(budget), detail::value_of(quadratic)), {});
}
/// For lengths that are `std::chrono` durations; see `max_padded`.
template <detail::duration Budget>
[[nodiscard]] auto max_total(Budget budget, const cost_options& options = {}) {
  return detail::timed(max_total(detail::value_of(budget), options), options);
}

/// Lhotse's name for `max_padded`. As there, it limits count x longest, not the sum of the durations.
template <detail::amount Budget>
[[nodiscard]] auto max_duration(Budget budget, const cost_options& options = {}) {
  if constexpr (detail::duration<Budget>) {
    return max_padded(budget, options);
  } else {
    return max_padded(static_cast<double>(budget), options);
  }
}

/// Lhotse's name for `max_count`.
[[nodiscard]] inline limit<count_cost> max_cuts(std::int64_t count) { return max_count(count); }

namespace detail {

struct size_row {
  template <amount Length>
  size_row(Length up_to, std::int64_t most) : length{value_of(up_to)}, count{most}, timed{duration<Length>} {}

  double length;
  std::int64_t count;
  bool timed;
};

}  // namespace detail

/// A table of batch sizes: under `{{5, 64}, {20, 16}}` a batch holds 64 samples of up to 5, or 16 of up to 20, on the
/// first axis. A longer sample is over budget. The rows are a list as here, or any range of pairs. Their sizes must not
/// rise with the length, and their lengths may be durations.
template <class Rows = std::initializer_list<detail::size_row>>
[[nodiscard]] detail::term_limit max_count_by_length(const Rows& rows) {
  detail::limit_term term{detail::term_kind::table};
  const auto add = [&](const detail::size_row& row) {
    if (!term.sizes.lengths.empty() && row.timed != term.timed) {
      detail::throw_invalid_argument(
          "`max_count_by_length` has both durations and bare numbers; give all lengths alike");
    }
    term.timed = row.timed;
    term.sizes.lengths.push_back(row.length);
    term.sizes.counts.push_back(row.count);
  };
  for (const auto& row : rows) {
    if constexpr (std::same_as<decltype(row), const detail::size_row&>) {
      add(row);
    } else {
      add({std::get<0>(row), static_cast<std::int64_t>(std::get<1>(row))});
    }
  }
  term.sizes.check();
  return {std::move(term)};
}

}  // namespace snugbatch
