#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/core/errors.hpp>
#include <snugbatch/tuning/batch_model.hpp>
#include <snugbatch/tuning/bytes.hpp>

namespace snugbatch {

/// The part of the memory that the fullest batch is expected to leave free. Noisy measurements leave more.
inline constexpr double default_headroom = 0.03;

/// Limits found by measuring, under the names of the samplers' settings. They are a constraint, to hand to a sampler
/// or to join with `&&`, and hold for the lengths that they were tuned for.
struct tuned_limits {
  /// The budget for count x (overhead + longest + longest * longest / quadratic).
  double max_padded = 0;
  /// The length at which attention needs as much memory as the rest. It is unset if no such term was found.
  std::optional<double> quadratic{};
  /// What a sample needs whatever its length, in units of length.
  double overhead = 0;
  /// The most samples in a batch. Probing sets it, for samples shorter than any that it tried.
  std::optional<std::int64_t> max_count{};
  /// Why these limits may be less safe or less tight than they could be. For example, the measurements cannot tell the
  /// terms apart, do not reach the longest sample, say little about full batches, or are missed by over 15%; or some
  /// samples do not fit even alone.
  std::vector<std::string> warnings{};
  /// A time model from probing. It is unset if most trials took under a millisecond, or if the fit misses them by over
  /// 20%. It is no part of the limits, since a wrong one would be trusted: pass it to `balance_by` yourself.
  std::optional<row_time> time_model{};

  /// The same limits as plain data, without the time model.
  [[nodiscard]] runtime_limits as_runtime_limits() const {
    return {.max_padded = max_padded, .max_count = max_count, .quadratic = quadratic, .overhead = overhead};
  }

  /// Whether a batch of this shape is within the limits.
  [[nodiscard]] bool fits(const batch_shape& shape) const { return as_runtime_limits().fits(shape); }

  friend void append_terms(const tuned_limits& self, detail::term_list& terms) {
    append_terms(self.as_runtime_limits(), terms);
  }
};

namespace detail {

inline void require_headroom(double headroom) {
  if (!(headroom >= 0 && headroom < 1)) {
    throw_invalid_argument("`headroom` must be a fraction from 0 to below 1, got ", headroom, "; write 5% as 0.05");
  }
}

/// Five significant digits, so that the flags are short and still exact. `round` is std::floor or std::ceil.
template <class Round>
[[nodiscard]] double shortened(double number, Round round) {
  if (number <= 0) {
    return 0;
  }
  const double decimals = 4 - std::floor(std::log10(number));
  const double scale = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? round(number * scale) / scale : round(number / scale) * scale;
}

/// The same rule as `count * share.sample_cost(length) <= 1`, a hair stricter, for lengths up to `longest`.
[[nodiscard]] inline tuned_limits limits_from_share(batch_model share, double longest) {
  constexpr double hair = 1e-4;
  // The settings are relative to the linear term, so it cannot be 0. A term that adds under a hair is folded into it.
  share.linear = std::max(share.linear, hair * share.sample_cost(longest) / longest);
  if (share.quadratic * longest < hair * share.linear) {
    share.linear += share.quadratic * longest;
    share.quadratic = 0;
  }
  if (share.per_sample < 1e-9 * share.linear * longest) {
    share.per_sample = 0;  // What rounding left of nothing.
  }
  const auto down = [](double number) { return std::floor(number); };
  const auto up = [](double number) { return std::ceil(number); };
  tuned_limits limits;
  limits.max_padded = shortened(1 / share.linear, down);
  limits.overhead = shortened(share.per_sample / share.linear, up);
  if (share.quadratic > 0) {
    limits.quadratic = shortened(share.linear / share.quadratic, down);
  }
  return limits;
}

/// The part of a fitted time that differs between batches, relative to its linear term.
[[nodiscard]] inline row_time as_rows(const batch_model& time, double longest) {
  if (time.sample_cost(longest) <= 0) return {};
  const tuned_limits same_terms = limits_from_share(time, longest);
  const double fixed = time.fixed * same_terms.max_padded;
  return {same_terms.quadratic, same_terms.overhead,
          fixed > 0 ? shortened(fixed, [](double number) { return std::round(number); }) : 0};
}

/// How many samples of this length the limits allow in a batch, before rounding down and `max_count`.
[[nodiscard]] inline double room_at(const tuned_limits& limits, double length) noexcept {
  return limits.max_padded / (limits.overhead + length + (limits.quadratic ? length * length / *limits.quadratic : 0));
}

/// The longest length at which the limits allow `count` samples; negative if there is none.
[[nodiscard]] inline double longest_for(const tuned_limits& limits, double count) noexcept {
  const double each = limits.max_padded / count - limits.overhead;
  return limits.quadratic && each > 0 ? 2 * each / (1 + std::sqrt(1 + 4 * each / *limits.quadratic)) : each;
}

inline void warn_if_oversize(tuned_limits& limits, double longest) {
  if (room_at(limits, longest) < 1) {
    limits.warnings.push_back(concat("samples longer than ", rounded(std::max(longest_for(limits, 1), 0.0), 4),
                                     " do not safely fit even alone, and the longest is ", longest,
                                     "; cut them shorter, or leave them out with `oversize` skip"));
  }
}

}  // namespace detail
}  // namespace snugbatch
