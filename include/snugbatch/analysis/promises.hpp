#pragma once

#include <concepts>
#include <string>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/constraints/check.hpp>

namespace snugbatch {

/// What `check_promises` found. It is true if all is well, and prints what is not.
struct promise_report {
  /// What failed. Each entry starts with the promise's name and a colon.
  std::vector<std::string> broken{};

  /// Whether every promise held.
  explicit operator bool() const noexcept { return broken.empty(); }
};

namespace detail {

[[nodiscard]] promise_report check_sampler(const sampler& planned, const check_options& options);
[[nodiscard]] promise_report check_limits(const limit_set& limits, const check_options& options);

}  // namespace detail

/// Tests a sampler of known lengths: no batch over budget, each sample once, equal steps on all ranks, a known number
/// of steps, the same plan again, and random batches. It tries three epochs, a second sampler with the same settings,
/// and a resume on the same and on one more rank. Batches count as not random if over 90% of batch-mates meet again.
///
/// Given limits in place of a sampler, it runs `find_counterexample`, and then plans made-up lengths under them on 1
/// and 4 ranks; `options` says what those lengths are like.
template <class Subject>
[[nodiscard]] promise_report check_promises(const Subject& subject, const check_options& options = {}) {
  detail::validate(options);
  const detail::hushed_warnings hushed;
  if constexpr (std::derived_from<Subject, sampler>) {
    return detail::check_sampler(subject, options);
  } else {
    return detail::check_limits(detail::limit_set_of(subject), options);
  }
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/analysis/promises_impl.hpp>
#endif
