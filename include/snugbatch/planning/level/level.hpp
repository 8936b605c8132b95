#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <snugbatch/planning/level/hedge.hpp>
#include <snugbatch/planning/level/mixed.hpp>
#include <snugbatch/planning/level/ranks.hpp>
#include <snugbatch/planning/pass.hpp>

// Stage 3, level: put batches of similar time in the same step. This moves whole batches. A stream's step and an update
// of `update_samples` have too few batches for that, so run_cutter.hpp and sample_mover.hpp level them as they form.
namespace snugbatch::detail {

[[nodiscard]] inline index_vector steps_as_formed(const step_context& context) {
  return first_indices(context.formed.batches.size());
}

/// Slowest first, so that neighbours make a step. The remainder stays last, and so within one step.
[[nodiscard]] inline index_vector planner_1_steps(const step_context& context) {
  const draft& formed = context.formed;
  index_vector schedule = largest_first(std::span{formed.times}.first(formed.times.size() - formed.remainder));
  while (schedule.size() < formed.times.size()) schedule.push_back(static_cast<std::uint32_t>(schedule.size()));
  return schedule;
}

/// A baseline does not level. Without shuffling, bucketing promises samples in order of length.
inline bool keeps_batch_order(const settings& config) {
  return !can(config.kind, balances) || (can(config.kind, has_buckets) && !config.options.shuffle);
}

using level_pass = pass<index_vector(const step_context&)>;

/// The first that applies is run.
inline constexpr std::array level_passes{
    level_pass{keeps_batch_order, steps_as_formed},
    level_pass{[](const settings& config) { return config.planner() == 1; }, planner_1_steps},
    level_pass{[](const settings& config) { return config.limits->most_time().has_value(); }, mixed_steps},
    level_pass{always, hedged_steps},
};

/// Returns the schedule.
[[nodiscard]] inline index_vector level_steps(const step_context& context) {
  if (context.formed.in_steps) return steps_as_formed(context);
  return first_that_applies(level_passes, context.config)(context);
}

}  // namespace snugbatch::detail
