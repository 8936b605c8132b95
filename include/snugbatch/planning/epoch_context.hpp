#pragma once

#include <cstddef>
#include <cstdint>

#include <snugbatch/planning/formers/former.hpp>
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
  bool opens = true;  ///< These are the first steps that a job runs.

  [[nodiscard]] const sampler_options& options() const noexcept { return chosen.options; }
  [[nodiscard]] std::size_t ranks() const noexcept { return static_cast<std::size_t>(options().world_size); }
  [[nodiscard]] std::size_t accumulate() const noexcept { return static_cast<std::size_t>(options().accumulate); }
};

}  // namespace snugbatch::detail
