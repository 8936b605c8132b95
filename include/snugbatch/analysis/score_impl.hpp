#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <utility>

#include <snugbatch/analysis/figures_meter.hpp>
#include <snugbatch/analysis/score.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/planning/cost_as_time.hpp>

namespace snugbatch::detail {

SNUGBATCH_INLINE figures score_given(std::shared_ptr<const length_table> lengths, const given_plan& given,
                                     const given_plan* next, const limit_set& limits, const score_options& options,
                                     const std::function<void(const given_step&)>& on_step) {
  const std::int64_t world_size = options.world_size.value_or(given.ranks());
  settings config = checked_settings(sampler_kind::bucketing, limits,
                                     {.world_size = world_size,
                                      .accumulate = options.accumulate,
                                      .length_multiple = options.length_multiple,
                                      .rank_memory = options.rank_memory,
                                      .rank_speed = options.rank_speed});
  if (!lengths->empty()) check_samples(config, *lengths);
  config = timed_for(std::move(config), *lengths);
  const auto data = std::make_shared<plan_data>();
  data->lengths = std::move(lengths);
  data->limits = config.limits;
  data->length_multiple = options.length_multiple.value_or(0);
  given.fill(*data);

  figures_meter meter{config.limits, config.options};
  given.for_each_step(data, [&](const given_step& step) {
    meter.add_batches(step.batches, step.number, !step.has_each_rank_once(world_size), step.ranks);
    if (on_step) on_step(step);
  });
  plan_data second;
  if (next != nullptr) next->fill(second);
  meter.add_given(*data, second);
  figures found = meter.finish({.fillers = given.fillers()}, {}, false, data->lengths.get());
  if (next == nullptr) found.repeat = std::numeric_limits<double>::quiet_NaN();
  return found;
}

}  // namespace snugbatch::detail
