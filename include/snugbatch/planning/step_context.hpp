#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/planning/draft.hpp>
#include <snugbatch/planning/draw/draw.hpp>

namespace snugbatch::detail {

/// Where a plan lies in a run: it may be a whole epoch, the rest of one, or a buffer of a stream.
struct plan_place {
  std::int64_t first_step = 0;
  bool starts_job = true;           ///< These are the first steps that a job runs.
  bool more_input_follows = false;  ///< The newest samples then wait for it, and only full updates are made.
  std::int64_t first_update = 0;    ///< In a stream, the updates of the run so far.
  bool is_small_part = false;       ///< It is one of several plans that a ramp makes of an epoch.
  bool short_to_long = false;       ///< It is in an epoch of the curriculum.
};

/// What stages 3 to 5 may know. They work on a schedule, which lists the draft's batches step by step.
struct step_context {
  const draft& formed;
  const measured_samples& samples;
  const settings& config;
  plan_place place{};
  std::uint64_t seed = 0;         ///< Of this plan's order.
  std::uint64_t shared_seed = 0;  ///< The same for all ranks and windows of an epoch.
  std::size_t pinned_steps = 0;   ///< Those at the front that later passes must leave there.
  mutable std::vector<batch_outline> known_outlines{};

  [[nodiscard]] const length_table& table() const noexcept { return *samples.table; }
  [[nodiscard]] const sampler_options& options() const noexcept { return config.options; }
  [[nodiscard]] std::size_t ranks() const noexcept { return static_cast<std::size_t>(options().world_size); }
  [[nodiscard]] std::size_t accumulate() const noexcept { return static_cast<std::size_t>(options().accumulate); }

  /// They take a pass over the samples, so they are made on first use.
  [[nodiscard]] const std::vector<batch_outline>& outlines() const {
    if (!formed.outlines.empty()) return formed.outlines;
    if (known_outlines.empty()) known_outlines = outlines_of(formed, table(), config.limits->unpadded());
    return known_outlines;
  }
};

}  // namespace snugbatch::detail
