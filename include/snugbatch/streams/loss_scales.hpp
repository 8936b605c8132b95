#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include <snugbatch/checkpoint/position.hpp>

// Gives a stream's plans the loss scales that its `stream_scale` asks for.
namespace snugbatch::detail {

[[nodiscard]] inline double weight_of(const length_table& held, std::size_t sample, const sampler_options& options) {
  if (options.weight == weight_by::samples) return 1;
  return held.weights().empty() ? held.length(sample, static_cast<int>(options.weight_axis)) : held.weights()[sample];
}

[[nodiscard]] inline double weight_of(const length_table& held, const sampler_options& options) {
  if (options.weight == weight_by::samples) return static_cast<double>(held.size());
  exact_sum weight{held.weights().empty() ? held.total()[static_cast<int>(options.weight_axis)] : 0};
  for (const double each : held.weights()) weight.add(each);
  return weight.value();
}

/// How far the weight of updates may be from that in the rehearsal, while they keep their plain means.
inline constexpr double most_drift = 0.025;

[[nodiscard]] inline double weight_of(const plan_data& data) {
  exact_sum weight;
  for (const batch_span batch : data.batches) weight.add(data.weight(batch));
  return weight.value();
}

/// For a sliding buffer's update. A source that drifts ends plain means for good.
inline void scale_update(stream_scale& scale, plan_data& update) {
  constexpr double updates_remembered = 32;
  if (scale.level > 0) scale.level += (weight_of(update) / scale.mean_update - scale.level) / updates_remembered;
  if (std::abs(scale.level - 1) > most_drift) scale.level = 0;
  update.usual_update = scale.mean_update;
  update.scales_by_epoch = update.scales_by_epoch || scale.level == 0;
  update.scales_if_uneven = false;
}

/// For a buffer that was planned whole, and holds this `share` of the samples read. Its updates may be a little light,
/// since the samples make no whole number of them.
inline void scale_buffer_plan(const stream_scale& scale, plan_data& buffer_plan, double share) {
  if (scale.mean_update == 0) return;
  const double updates = static_cast<double>(buffer_plan.steps()) / static_cast<double>(buffer_plan.accumulate);
  const double lack = 1 - weight_of(buffer_plan) / updates / scale.mean_update;
  const double most_lack = std::max(most_drift, std::min(most_drift + 1 / updates, most_drift / share));
  buffer_plan.usual_update = scale.mean_update;
  buffer_plan.scales_by_epoch =
      buffer_plan.scales_by_epoch || scale.level == 0 || lack < -most_drift || lack > most_lack;
}

}  // namespace snugbatch::detail
