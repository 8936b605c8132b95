#pragma once

// The hours of an epoch, from the batches that a sampler really made.

#include <concepts>
#include <cstddef>
#include <optional>
#include <ranges>
#include <type_traits>

#include <snugbatch/cluster/epoch.hpp>
#include <snugbatch/cluster/epoch_meter.hpp>
#include <snugbatch/core/plan.hpp>

namespace snugbatch::cluster {

/// Times `steps`, an epoch of any sampler, in one pass. It must have been planned with `replicas_of(config)` ranks.
/// Each update is one step of the model: a rank's batches in it are accumulated, or are a pipeline's micro-batches.
/// Only a packed batch is timed without padding, whatever the limit.
/// One GPU, tiny batches and few micro-batches are all legal here; a pipeline that does not fit the cluster throws.
template <std::ranges::input_range Steps>
[[nodiscard]] epoch_prediction predict_epoch(const configuration& config, Steps&& steps,
                                             const epoch_options& options = {}) {
  constexpr bool is_plan = std::derived_from<std::remove_cvref_t<Steps>, plan>;
  std::optional<double> sample_length = options.sample_length;
  if constexpr (is_plan) {
    if (!sample_length) sample_length = detail::mean_length(steps.lengths());
  }
  if (!sample_length) detail::throw_invalid_argument("a stream's mean length is not known; give `sample_length`");
  detail::epoch_meter meter{config, options, *sample_length};
  if constexpr (is_plan) {
    detail::add_plan(steps, meter);
  } else {
    for (const auto& step : steps) {
      meter.begin_step(step.world_size());
      for (const auto& batch : step) {
        meter.add(static_cast<std::size_t>(batch.rank()), data_of(batch), members_of(batch), batch.filler());
      }
      meter.end_step(step.ends_update());
    }
  }
  return meter.finish();
}

}  // namespace snugbatch::cluster
