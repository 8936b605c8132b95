#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/planning/assemble/verify.hpp>
#include <snugbatch/planning/draft.hpp>
#include <snugbatch/planning/draw/draw.hpp>

// Stage 5, assemble: check the batches, and turn them into a plan of the input's indices.
namespace snugbatch::detail {

/// It counts the fillers and the samples alone.
[[nodiscard]] inline std::shared_ptr<plan_data> assemble(draft formed, const index_vector& schedule,
                                                         const measured_samples& samples, const settings& config) {
  verify_users_costs(formed, samples, config);
  const sampler_options& options = config.options;
  auto data = std::make_shared<plan_data>();
  data->limits = config.limits;
  data->order = std::move(formed.order);
  if (samples.origins) {
    for (std::uint32_t& sample : data->order) sample = samples.origin(sample);
  }
  formed.times = std::vector<double>{};  // Freed before the plan's batches are listed, which lowers the peak.
  formed.top_edges = std::vector<float>{};
  data->batches.reserve(schedule.size());
  for (const std::uint32_t batch : schedule) data->batches.push_back(formed.batches[batch]);
  data->update_ends = std::move(formed.update_ends);
  data->shapes = std::move(formed.shapes);
  for (const std::uint32_t sample : samples.alone) data->alone.push_back(samples.origin(sample));
  data->world_size = options.world_size;
  data->rank_memory = options.rank_memory;
  data->rank_speed = options.rank_speed;
  data->accumulate = options.accumulate;
  data->length_multiple = options.length_multiple.value_or(0);
  data->weight_axis = static_cast<int>(options.weight_axis);
  data->weigh_samples = options.weight == weight_by::samples;
  data->scales_by_epoch = options.scale_by == loss_scaling::epoch;
  data->scales_if_uneven =
      options.scale_by == loss_scaling::automatic && !config.rules().scales_by_update && data->update_ends.empty();
  data->packed = !can(config.kind, pads);
  data->floats_are_exact = config.rules().floats_are_exact;

  data->counts.fillers = formed.fillers;
  for (std::size_t i = 0; !data->alone.empty() && i < data->batches.size(); ++i) {
    const batch_span batch = data->batches[i];
    const bool alone = std::binary_search(data->alone.begin(), data->alone.end(), data->order[batch.begin]);
    data->counts.alone += alone && !data->is_filler(batch) ? 1 : 0;
  }
  return data;
}

}  // namespace snugbatch::detail
