#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// A checkpoint replays the planner that made it, so a released version's plans never change. Whatever changes a plan
// belongs to a new version: a row in a stage's table where it replaces a whole pass, and else a rule here.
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
  /// `loss_scaling::automatic` always gives each update its plain mean.
  bool scales_by_update = false;
  /// A mixture rounds its shares alike in every epoch, and its cycles depend on the settings.
  bool mixes_by_settings = false;
  /// The later axes count for nothing in the time of a batch under the caller's cost, and only through their sum in an
  /// order that is not shuffled.
  bool slights_later_axes = false;
  /// Packing under several budgets looks at all the samples at once, which takes longer for each the more there are.
  bool searches_unbounded = false;
  /// Any number of samples of length 0 may form one batch.
  bool heaps_empty_samples = false;
  /// The lengths of a stream's steps nearly repeat themselves after a fixed number of steps.
  bool draws_have_period = false;
  /// Under `size_multiple`, a stream's step starts from the longest samples at hand, so that short ones pile up.
  bool starves_short_samples = false;
  /// Each epoch of a stream starts at the start of its source, which is never told that it is being read again.
  bool passes_are_alike = false;
  /// A stream's `steps` may end inside an update, and `sharded` ranks may be asked to agree on a label.
  bool splits_stream_steps = false;
  /// Streams and `update_samples` round the likely times in ways of their own.
  bool rounds_times_otherwise = false;
};

inline constexpr std::array rules_by_version{
    planner_rules{.cost_is_time = true,
                  .drops_always_vary = true,
                  .chases_remainder = true,
                  .floats_are_exact = true,
                  .streams_in_windows = true,
                  .scales_by_update = true,
                  .slights_later_axes = true,
                  .searches_unbounded = true,
                  .heaps_empty_samples = true,
                  .draws_have_period = true,
                  .starves_short_samples = true,
                  .passes_are_alike = true,
                  .splits_stream_steps = true,
                  .rounds_times_otherwise = true},
    planner_rules{.scales_by_update = true,
                  .mixes_by_settings = true,
                  .slights_later_axes = true,
                  .searches_unbounded = true,
                  .heaps_empty_samples = true,
                  .draws_have_period = true,
                  .starves_short_samples = true,
                  .passes_are_alike = true,
                  .splits_stream_steps = true,
                  .rounds_times_otherwise = true},
    planner_rules{},
};

inline constexpr auto newest_planner = static_cast<std::int64_t>(rules_by_version.size());

[[nodiscard]] inline const planner_rules& rules_of(std::int64_t version) {
  return rules_by_version.at(static_cast<std::size_t>(version - 1));
}

}  // namespace snugbatch::detail
