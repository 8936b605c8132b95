#pragma once

#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline settings stream_settings(const limit_set& limits, const sampler_options& options) {
  settings chosen =
      checked_settings(options.packing ? sampler_kind::packing : sampler_kind::bucketing, limits, options);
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
