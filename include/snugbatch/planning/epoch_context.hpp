#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/planning/outlines.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

/// What the passes of stages 4 and 5 may know. They work on a schedule, which lists the draft's batches step by step.
struct epoch_context {
  const draft& made;
  const length_table& table;
  const settings& chosen;
  std::uint64_t seed = 0;         ///< Of this plan's order.
  std::uint64_t shared_seed = 0;  ///< The same for all ranks and windows of an epoch.
  std::int64_t first_step = 0;
  bool opens = true;     ///< These are the first steps that a job runs.
  bool carries = false;  ///< More windows follow.
  mutable std::vector<batch_outline> known_outlines{};

  [[nodiscard]] const sampler_options& options() const noexcept { return chosen.options; }
  [[nodiscard]] std::size_t ranks() const noexcept { return static_cast<std::size_t>(options().world_size); }
  [[nodiscard]] std::size_t accumulate() const noexcept { return static_cast<std::size_t>(options().accumulate); }

  /// They take a pass over the samples, so they are made on first use.
  [[nodiscard]] const std::vector<batch_outline>& outlines() const {
    if (!made.outlines.empty()) return made.outlines;
    if (known_outlines.empty()) known_outlines = outlines_of(made, table, chosen.limits->unpadded());
    return known_outlines;
  }
};

}  // namespace snugbatch::detail
