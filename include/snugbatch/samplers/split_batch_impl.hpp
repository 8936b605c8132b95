#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/planning/planner.hpp>
#include <snugbatch/samplers/split_batch.hpp>

namespace snugbatch::detail {

SNUGBATCH_INLINE plan split_table(length_table lengths, const limit_set& limits, const split_options& options) {
  const auto input = std::make_shared<const length_table>(std::move(lengths));
  settings config = checked_settings(sampler_kind::bucketing, limits,
                                     {.world_size = options.world_size,
                                      .oversize = options.oversize,
                                      .length_multiple = options.length_multiple,
                                      .weight = options.weight,
                                      .weight_axis = options.weight_axis,
                                      .planner = 3,
                                      .rank_memory = options.rank_memory,
                                      .rank_speed = options.rank_speed,
                                      .min_count = options.min_count});
  // No option chooses a version, so it is the first that has the others.
  if (options.min_count == 1 && !config.has_unequal_ranks()) config = with_planner(config, 2);
  refusals_of("equal_counts")(options.equal_counts && config.has_unequal_ranks(),
                              "with `rank_memory` or `rank_speed`, which choose how much each rank gets");
  refusals_of("min_count")(options.min_count > 1 && (options.groups || options.equal_counts),
                           "with `groups` or `equal_counts`, which say where samples go");
  refusals_of("min_count")(options.min_count > 1 && config.has_unequal_ranks(),
                           "with `rank_memory` or `rank_speed` in split_batch");
  check_count(options.step_multiple, "step_multiple", most_batches_per_update / options.world_size);
  check_labels(options.groups, input->size(), "groups");
  if (!input->empty()) check_samples(config, *input);
  const measured_samples samples = measure_samples(input, config);

  split_rules rules{static_cast<std::size_t>(options.world_size), static_cast<std::size_t>(options.step_multiple),
                    options.equal_counts};
  if (options.groups) {
    const label_column& groups = column_of(options.groups);
    for (const std::string& name : groups.names) rules.groups.emplace_back(name, index_vector{});
    for (std::uint32_t at = 0; at < samples.table->size(); ++at)
      rules.groups[groups.codes[samples.origin(at)]].second.push_back(at);
    std::erase_if(rules.groups, [](const auto& group) { return group.second.empty(); });
  }
  update_list update;
  if (!samples.table->empty())
    update.add(*samples.table, first_indices(samples.table->size()), config, std::move(rules));
  const std::shared_ptr<plan_data> data = finish_plan(std::move(update).take(), samples, input, config);
  data->packed = config.limits->only_summed();
  data->counts.skipped = std::ssize(samples.skipped);
  return plan{data};
}

}  // namespace snugbatch::detail
