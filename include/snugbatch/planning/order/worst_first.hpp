#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// The batches with the highest cost under each limit, the longest sample on each axis, and the most samples; under
/// `rank_memory`, for each size of GPU.
[[nodiscard]] inline std::vector<std::uint32_t> worst_batches(const draft& formed, const settings& config,
                                                              const length_table& table) {
  const limit_set& limits = *config.limits;
  const std::vector<double>& memory = config.options.rank_memory;
  std::vector<std::uint32_t> worst;
  std::vector<double> highest;
  std::map<double, std::size_t> first_measures;
  for (std::uint32_t i = 0; i < formed.batches.size(); ++i) {
    const index_span samples = formed.batches[i].of(formed.order);
    const batch_shape shape = shape_at(table, samples);
    const padded_shape* fixed = shape_holding(formed.shapes, shape.size(), longest_at(table, samples));
    const batch_shape priced = fixed != nullptr ? batch_shape::uniform(fixed->size, fixed->lengths) : shape;
    std::size_t measure =
        first_measures.try_emplace(memory.empty() ? 1 : memory[i % memory.size()], worst.size()).first->second;
    const auto consider = [&](double value) {
      if (measure == worst.size()) {
        worst.push_back(i);
        highest.push_back(value);
      } else if (value > highest[measure]) {
        worst[measure] = i;
        highest[measure] = value;
      }
      ++measure;
    };
    for (const limit_term& limit : limits.limits()) consider(limit.cost(priced));
    for (int axis = 0; axis < table.axes(); ++axis) consider(shape.longest(axis));
    consider(static_cast<double>(shape.size()));
  }
  return worst;
}

/// How many updates the steps may fill that `worst_first` brings to the front.
[[nodiscard]] inline std::size_t most_worst_updates(const settings& config, int axes) {
  const std::set<double> sizes(config.options.rank_memory.begin(), config.options.rank_memory.end());
  const std::int64_t steps =
      (std::ssize(config.limits->limits()) + axes + 1) * std::max<std::int64_t>(std::ssize(sizes), 1);
  return static_cast<std::size_t>(divide_up(steps, config.options.accumulate));
}

/// Brings the steps that hold the worst batches to the front.
inline void put_worst_first(index_vector& schedule, step_context& context) {
  if (!context.place.starts_job) return;
  const std::size_t ranks = context.ranks();
  const std::size_t whole_steps = schedule.size() / ranks;
  std::size_t front = 0;
  for (const std::uint32_t batch : worst_batches(context.formed, context.config, context.table())) {
    const auto at = static_cast<std::size_t>(std::find(schedule.begin(), schedule.end(), batch) - schedule.begin());
    const std::size_t step = at / ranks;
    if (step < front || front == whole_steps) continue;
    if (step == whole_steps && context.config.has_unequal_ranks()) continue;  // Its batches suit no other rank.
    std::uint32_t* const first = schedule.data() + front++ * ranks;
    if (step == whole_steps) {
      std::swap(*first, schedule[at]);
    } else if (step * ranks != static_cast<std::size_t>(first - schedule.data())) {
      std::swap_ranges(first, first + ranks, schedule.data() + step * ranks);
    }
  }
  context.pinned_steps = front;
}

}  // namespace snugbatch::detail
