#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/planning/formers/former.hpp>
#include <snugbatch/planning/measure.hpp>

namespace snugbatch::detail {

/// Turns a scheduled draft into a plan, whose indices are the input's. It counts the fillers and the samples alone.
[[nodiscard]] inline std::shared_ptr<plan_data> assemble(draft made, const index_vector& schedule,
                                                         const measured_samples& samples, const settings& chosen) {
  const sampler_options& options = chosen.options;
  auto data = std::make_shared<plan_data>();
  data->limits = chosen.limits;
  data->order = std::move(made.order);
  if (samples.origins) {
    for (std::uint32_t& sample : data->order) sample = samples.origin(sample);
  }
  made.times = std::vector<double>{};  // Freed before the slots are made, which lowers the peak.
  made.tops = std::vector<float>{};
  data->slots.reserve(schedule.size());
  for (const std::uint32_t batch : schedule) data->slots.push_back(made.batches[batch]);
  data->update_ends = std::move(made.update_ends);
  data->shapes = std::move(made.shapes);
  for (const std::uint32_t sample : samples.alone) data->alone.push_back(samples.origin(sample));
  data->world_size = options.world_size;
  data->accumulate = options.accumulate;
  data->length_multiple = options.length_multiple.value_or(0);
  data->weight_axis = static_cast<int>(options.weight_axis);
  data->weigh_samples = options.weight == weight_by::samples;
  data->scales_by_epoch = options.scale_by == loss_scaling::epoch;
  data->scales_if_uneven =
      options.scale_by == loss_scaling::automatic && !chosen.rules().scales_by_update && data->update_ends.empty();
  data->packed = !can(chosen.kind, pads);
  data->floats_are_exact = chosen.rules().floats_are_exact;

  data->counts.fillers = made.fillers;
  for (std::size_t i = 0; !data->alone.empty() && i < data->slots.size(); ++i) {
    const slot batch = data->slots[i];
    const bool alone = std::binary_search(data->alone.begin(), data->alone.end(), data->order[batch.begin]);
    data->counts.alone += alone && !data->is_filler(batch) ? 1 : 0;
  }
  return data;
}

}  // namespace snugbatch::detail
