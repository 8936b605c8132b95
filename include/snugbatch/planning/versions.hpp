#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// A checkpoint replays the planner that made it, so a released version's plans never change. Whatever changes a plan
// belongs to a new version: here if it holds for all samplers, and else in a row of planning/parts.hpp.
namespace snugbatch::detail {

struct planner_rules {
  /// A limit on a cost of the caller's also says how long a batch takes, though it usually describes memory.
  bool cost_is_time = false;
  /// Without shuffling, each epoch still drops other samples.
  bool drops_always_vary = false;
  /// Samples are left out until the last batch is a multiple of `size_multiple`, however many that takes.
  bool chases_remainder = false;
  /// A `float` counts to its last bit, so that 16.7f is over a budget of 16.7, and 0.3f is padded to 0.4.
  bool floats_are_exact = false;
  /// A stream plans its whole buffer and then refills it, where later planners keep it full.
  bool streams_in_windows = false;
};

inline constexpr std::array rules_by_version{
    planner_rules{.cost_is_time = true,
                  .drops_always_vary = true,
                  .chases_remainder = true,
                  .floats_are_exact = true,
                  .streams_in_windows = true},
    planner_rules{},
};

inline constexpr auto newest_planner = static_cast<std::int64_t>(rules_by_version.size());

[[nodiscard]] inline const planner_rules& rules_of(std::int64_t version) {
  return rules_by_version.at(static_cast<std::size_t>(version - 1));
}

}  // namespace snugbatch::detail
