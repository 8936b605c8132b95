#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/constraints/cost_models.hpp>
#include <snugbatch/constraints/limits.hpp>

namespace snugbatch {

/// Which batches `find_counterexample` and `check_promises` try.
struct check_options {
  /// How many lengths each sample has.
  int axes = 1;
  /// Lengths run from 0 to this, on every axis.
  double longest = 10'000;
  /// Batches have from one to this many samples. It may be up to 10,000.
  std::int64_t max_count = 256;
  /// How many batches are filled.
  std::int64_t trials = 200;
  /// The seed of the made-up lengths.
  std::uint64_t seed = 0;
};

/// Which rule of `cost_model` a cost breaks.
enum class cost_fault {
  not_finite,        ///< It is infinite or NaN.
  negative,          ///< It is below 0.
  not_repeatable,    ///< Two calls with one shape give different answers.
  falls_when_added,  ///< It falls when a sample is added, as an average does.
  falls_when_grown,  ///< It falls when a sample gets longer, as the amount of padding does.
};

/// A batch on which a cost breaks its contract.
struct counterexample {
  /// The rule that is broken.
  cost_fault fault = cost_fault::not_finite;
  /// The batch at fault.
  std::vector<sample_lengths> samples{};
  /// Where the cost falls: the batch that cost more, with the last sample missing or shorter.
  std::vector<sample_lengths> before{};
  /// All of it in one line.
  std::string message{};
};

namespace detail {

/// The first counterexample to a cost or time model of the caller's.
[[nodiscard]] std::optional<counterexample> first_fault(const term_list& terms, const check_options& options);

void validate(const check_options& options);

[[nodiscard]] inline std::string describe(const std::optional<counterexample>& found) {
  return found ? "found a counterexample: " + found->message : "no counterexample";
}

/// True if there is no counterexample. Unlike a `bool`, it can show a test framework the one that there is.
struct no_counterexample {
  std::optional<counterexample> found;

  operator bool() const noexcept { return !found.has_value(); }  // NOLINT(google-explicit-constructor)

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const no_counterexample& self) {
    return out << describe(self.found);
  }
};

}  // namespace detail

/// Whether there is none, so that a failed `CHECK(!find_counterexample(cost))` prints the one that was found.
[[nodiscard]] inline detail::no_counterexample operator!(const std::optional<counterexample>& found) { return {found}; }

/// Prints a counterexample, or that there is none.
template <class Traits, class Found>
  requires std::same_as<Found, counterexample> || std::same_as<Found, std::optional<counterexample>>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Found& found) {
  return out << detail::describe(std::optional<counterexample>{found});
}

/// Tries a cost model, or each of your own costs and time models in a constraint, on seeded batches. Returns a small
/// batch on which one is not finite, is negative, changes between calls, or falls as a sample is added or grows.
/// Finding none is evidence, not proof. What the cost throws passes through.
///
/// It fills batches one sample at a time, and stretches a sample by up to 2% at a time. So it finds a drop at a
/// threshold, unless that much growth hides it.
template <class Subject>
[[nodiscard]] std::optional<counterexample> find_counterexample(const Subject& subject,
                                                                const check_options& options = {}) {
  detail::validate(options);
  if constexpr (constraint<Subject>) {
    detail::term_list terms;
    append_terms(subject, terms);
    return detail::first_fault(terms, options);
  } else if constexpr (detail::require_cost_model<Subject>()) {
    return detail::first_fault(
        {{detail::term_kind::user, 1, {}, [&](const batch_shape& shape) { return cost_of(subject, shape); }}}, options);
  }
  return std::nullopt;
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/constraints/check_impl.hpp>
#endif
