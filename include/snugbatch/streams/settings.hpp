#pragma once

#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline settings stream_settings(const limit_set& limits, const sampler_options& options) {
  settings chosen =
      checked_settings(options.packing ? sampler_kind::packing : sampler_kind::bucketing, limits, options);
  if (options.partition) {
    throw_invalid_argument(
        "`partition` is for known lengths; give each of a stream's samples its label with `in_partition`");
  }
  if (chosen.mixes() || !options.proportions.empty() || options.temperature ||
      options.proportions_by != proportion_unit::samples) {
    throw_invalid_argument("a mixture is drawn from known lengths; to mix streams, join them with `interleave`");
  }
  if (options.update_samples) {
    throw_invalid_argument(
        "`update_samples` needs known lengths; for a stream, give each update's samples to split_batch");
  }
  if (options.sync_seed != 0) {
    require_planner_2(chosen, "sync_seed");
    if (!options.sharded) throw_invalid_argument("`sync_seed` matches ranks that are `sharded`; leave it out");
  }
  if (options.buffer_size < chosen.batches_per_update()) {
    throw_invalid_argument("`buffer_size` ", options.buffer_size, " cannot give a sample to each of an update's ",
                           chosen.batches_per_update(), " batches; raise it");
  }
  if (options.sharded && options.world_size != 1) {
    throw_invalid_argument("with `sharded`, each rank plans for itself alone, but `world_size` is ", options.world_size,
                           "; leave it at 1 and give all ranks the same seed");
  }
  if (options.steps && *options.steps % options.accumulate != 0) {
    throw_invalid_argument("`steps` ", *options.steps,
                           " would end in the middle of an update; make it a multiple of "
                           "`accumulate` ",
                           options.accumulate);
  }
  return chosen;
}

}  // namespace snugbatch::detail
