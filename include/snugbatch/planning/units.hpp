#pragma once

#include <string>

#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/planning/options.hpp>

namespace snugbatch::detail {

/// A bit for each axis whose lengths a built-in limit reads.
[[nodiscard]] inline unsigned axes_priced(const limit_term& limit, int axes) noexcept {
  const bool only_one = limit.options.axis || limit.kind == term_kind::table;
  return only_one ? 1U << static_cast<unsigned>(limit.options.axis.value_or(0))
                  : (1U << static_cast<unsigned>(axes)) - 1;
}

/// A bare number beside a duration could be in any unit, so every setting that is a length must be of the samples'
/// kind.
inline void check_units(const limit_set& limits, const sampler_options& options, const length_table& samples) {
  const unsigned timed = timed_axes_of(samples);
  for (const limit_term& limit : limits.limits()) {
    if (limit.kind == term_kind::count || limit.is_users()) continue;
    const unsigned priced = axes_priced(limit, samples.axes());
    if ((timed & priced) == (limit.timed ? priced : 0)) continue;
    if ((timed & priced) != 0 && (timed & priced) != priced) {
      throw_invalid_argument('`', limit.setting(),
                             "` would add durations to bare numbers; give each axis a limit of "
                             "its own, such as max_padded(600s, {.axis = 0})");
    }
    throw_invalid_argument('`', limit.setting(),
                           limit.timed ? "` is a duration, but the lengths are bare numbers of no known unit"
                                       : "` is a bare number of no known unit, but the lengths are durations",
                           "; give both as std::chrono durations, such as 600s, or both as bare numbers");
  }

  const auto refuse = [](bool given, const char* name) {
    if (!given) return;
    throw_invalid_argument('`', name,
                           "` takes bare numbers of no known unit, but the lengths are durations; leave it "
                           "out, or give the lengths and the limits as bare numbers too");
  };
  refuse(timed != 0 && options.length_multiple, "length_multiple");
  if ((timed & 1U) == 0) return;
  refuse(rule_of(options.buckets) == edge_rule::width || rule_of(options.buckets) == edge_rule::edges, "buckets");
  for (const limit_term& term : limits.terms()) {
    refuse(term.kind == term_kind::row_time && (term.options != cost_options{} || term.fixed > 0), "row_time");
  }
}

}  // namespace snugbatch::detail
