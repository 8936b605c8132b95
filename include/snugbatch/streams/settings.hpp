#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline settings stream_settings(const limit_set& limits, const sampler_options& options) {
  settings config =
      checked_settings(options.packing ? sampler_kind::packing : sampler_kind::bucketing, limits, options);
  if (options.partition) {
    throw_invalid_argument(
        "`partition` is for known lengths; give each of a stream's samples its label with `in_partition`");
  }
  if (options.keep_apart) {
    throw_invalid_argument("`keep_apart` is for known lengths; list them and use another sampler, or leave it out");
  }
  if (config.mixes() || !options.proportions.empty() || options.temperature ||
      options.proportions_by != proportion_unit::samples) {
    throw_invalid_argument("a mixture is drawn from known lengths; to mix streams, join them with `interleave`");
  }
  if (options.update_samples) {
    throw_invalid_argument(
        "`update_samples` needs known lengths; for a stream, give each update's samples to split_batch");
  }
  if (options.sync_seed != 0) {
    require_planner_2(config, "sync_seed");
    if (!options.sharded) throw_invalid_argument("`sync_seed` matches ranks that are `sharded`; leave it out");
  }
  if (options.buffer_size < config.batches_per_update()) {
    throw_invalid_argument("`buffer_size` ", options.buffer_size, " cannot give a sample to each of an update's ",
                           config.batches_per_update(), " batches; raise it");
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
  return config;
}

/// These wait for a round that is planned afresh, since an earlier planner's epoch must still be finished.
inline void check_fresh_round(const settings& config, const length_table& held) {
  if (config.options.sharded && config.options.partition_by == partition_unit::step &&
      !config.rules().splits_stream_steps) {
    throw_invalid_argument(
        "with `sharded`, ranks do not know which labels the others hold, so `partition_by` step cannot give them one "
        "label a step; let all ranks read one stream, or partition by batch");
  }
  constexpr std::int64_t harmless = 4096;  // The buffer bounds a batch too, so only a large one is at risk.
  if (config.rules().heaps_empty_samples || std::ssize(held) <= harmless) return;
  std::int64_t empty = 0;
  std::optional<sample_lengths> shortest;
  for (std::size_t sample = 0; sample < held.size(); ++sample) {
    const sample_lengths lengths = held.row(sample);
    empty += sum_of_axes(lengths) == 0 ? 1 : 0;
    if (sum_of_axes(lengths) > 0 && (!shortest || sum_of_axes(lengths) < sum_of_axes(*shortest))) shortest = lengths;
  }
  if (empty <= harmless || (shortest && (config.options.packing || config.limits->fits(empty, *shortest)))) return;
  if (!config.limits->fits(empty, sample_lengths{std::vector<double>(static_cast<std::size_t>(held.axes()))})) return;
  throw_invalid_argument(empty, " of the ", held.size(),
                         " samples in the buffer have length 0, and no limit bounds a batch of those; measure or "
                         "remove them, or set `max_count`");
}

}  // namespace snugbatch::detail
