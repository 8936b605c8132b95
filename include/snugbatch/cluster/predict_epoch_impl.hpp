#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include <snugbatch/cluster/epoch_meter.hpp>
#include <snugbatch/cluster/predict_epoch.hpp>
#include <snugbatch/core/linkage.hpp>

namespace snugbatch::cluster::detail {

/// Walks the plan's own arrays. Lengths lie in random order, so it asks for those of later batches early.
SNUGBATCH_INLINE epoch_prediction predict_plan(const configuration& config, const plan& steps,
                                               const epoch_options& options) {
  epoch_meter meter{config, options, options.sample_length.value_or(mean_length(steps.lengths()))};
  using snugbatch::detail::prefetch;
  constexpr std::size_t ahead = 8;
  const auto& data = data_of(steps);
  const auto ranks = static_cast<std::size_t>(data.world_size);
  const auto axes = static_cast<std::size_t>(data.lengths->axes());
  const double* lengths = data.lengths->values().data();
  const std::size_t batches = data.batches.size();
  for (std::int64_t step = steps.first_step() - data.first_step; step < data.steps(); ++step) {
    meter.begin_step(data.world_size);
    const std::size_t first = static_cast<std::size_t>(step) * ranks;
    for (std::size_t at = first; at < std::min(first + ranks, batches); ++at) {
      if (at + 2 * ahead < batches) {
        prefetch(data.batches[at + 2 * ahead].of(data.order).data());
        for (const std::uint32_t sample : data.batches[at + ahead].of(data.order)) prefetch(lengths + sample * axes);
      }
      meter.add(at - first, data, data.batches[at].of(data.order), data.is_filler(data.batches[at]));
    }
    meter.end_step(data.ends_update(step));
  }
  return meter.finish();
}

SNUGBATCH_INLINE epoch_prediction predict_stream(const configuration& config, const epoch_options& options,
                                                 const std::function<void(const step_visitor&)>& walk) {
  if (!options.sample_length) throw_invalid_argument("a stream's mean length is not known; give `sample_length`");
  epoch_meter meter{config, options, *options.sample_length};
  walk([&](std::span<const snugbatch::detail::batch_facts> batches, std::int64_t world_size, bool ends_update) {
    meter.begin_step(world_size);
    for (const auto& batch : batches)
      meter.add(static_cast<std::size_t>(batch.rank()), data_of(batch), members_of(batch), batch.filler());
    meter.end_step(ends_update);
  });
  return meter.finish();
}

}  // namespace snugbatch::cluster::detail
