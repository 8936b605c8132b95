#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/planning/epoch_context.hpp>

// Stage 5: the order of the steps. A last step that lacks some ranks' batches stays last.
namespace snugbatch::detail {

/// Rearranges the leading blocks of `size` batches so that the i-th is the one that was at `blocks[i]`.
inline void permute_blocks(index_vector& schedule, const index_vector& blocks, std::size_t size) {
  const index_vector before = schedule;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    std::copy_n(before.data() + blocks[i] * size, size, schedule.data() + i * size);
  }
}

/// Shuffles the steps, and the ranks within each so that none always gets the slowest batch.
inline void shuffle_steps(index_vector& schedule, std::size_t ranks, std::uint64_t seed) {
  random_engine random{seed};
  index_vector steps = first_indices(schedule.size() / ranks);
  shuffle(std::span{steps}, random);
  permute_blocks(schedule, steps, ranks);
  for (std::size_t step = 0; step < steps.size(); ++step)
    shuffle(std::span{schedule.data() + step * ranks, ranks}, random);
}

/// On one rank: the higher a step's draw, the longer the samples that it gets.
inline void match_to_draws(index_vector& schedule, const std::vector<double>& draws, const epoch_context& epoch) {
  std::vector<double> lengths(schedule.size());
  for (std::size_t i = 0; i < schedule.size(); ++i) {
    lengths[i] = sum_of_axes(longest_at(epoch.table, epoch.made.batches[i].of(epoch.made.order)));
  }
  const index_vector steps = largest_first(draws);
  const index_vector batches = largest_first(lengths);
  for (std::size_t i = 0; i < schedule.size(); ++i) schedule[steps[i]] = batches[i];
}

/// For ranks that plan apart. Each step draws a number from the shared seed, so the ranks take similar lengths at the
/// same step without talking.
inline void follow_shared_draws(index_vector& schedule, const epoch_context& epoch) {
  std::vector<double> draws(schedule.size());
  for (std::size_t i = 0; i < schedule.size(); ++i) {
    draws[i] = random_engine{mix(epoch.shared_seed, static_cast<std::uint64_t>(epoch.first_step) + i)}.unit();
  }
  match_to_draws(schedule, draws, epoch);
}

inline void order_at_random(index_vector& schedule, const epoch_context& epoch) {
  if (!epoch.options().shuffle) return;
  if (epoch.options().sharded) {
    follow_shared_draws(schedule, epoch);
  } else {
    shuffle_steps(schedule, epoch.ranks(), epoch.seed);
  }
}

/// The batches with the highest cost under each limit, the longest sample on each axis, and the most samples.
[[nodiscard]] inline std::vector<std::uint32_t> worst_batches(const draft& made, const limit_set& limits,
                                                              const length_table& table) {
  std::vector<std::uint32_t> worst;
  std::vector<double> highest;
  for (std::uint32_t i = 0; i < made.batches.size(); ++i) {
    const index_span samples = made.batches[i].of(made.order);
    const batch_shape shape = shape_at(table, samples);
    const padded_shape* fixed = shape_holding(made.shapes, shape.size(), longest_at(table, samples));
    const batch_shape priced = fixed != nullptr ? batch_shape::uniform(fixed->size, fixed->lengths) : shape;
    std::size_t measure = 0;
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
[[nodiscard]] inline std::size_t most_worst_updates(const settings& chosen, int axes) {
  const std::int64_t steps = std::ssize(chosen.limits->limits()) + axes + 1;
  return static_cast<std::size_t>(divide_up(steps, chosen.options.accumulate));
}

/// Under `worst_first`, brings the steps that hold the worst batches to the front. Returns how many they are.
inline std::size_t put_worst_first(index_vector& schedule, const epoch_context& epoch) {
  if (!epoch.options().worst_first || !epoch.opens) return 0;
  const std::size_t ranks = epoch.ranks();
  const std::size_t whole_steps = schedule.size() / ranks;
  std::size_t front = 0;
  for (const std::uint32_t batch : worst_batches(epoch.made, *epoch.chosen.limits, epoch.table)) {
    const auto at = static_cast<std::size_t>(std::find(schedule.begin(), schedule.end(), batch) - schedule.begin());
    const std::size_t step = at / ranks;
    if (step < front || front == whole_steps) continue;
    std::uint32_t* const first = schedule.data() + front++ * ranks;
    if (step == whole_steps) {
      std::swap(*first, schedule[at]);
    } else if (step * ranks != static_cast<std::size_t>(first - schedule.data())) {
      std::swap_ranges(first, first + ranks, schedule.data() + step * ranks);
    }
  }
  return front;
}

/// Stage 5 of planner 1.
inline void order_steps(index_vector& schedule, const epoch_context& epoch) {
  order_at_random(schedule, epoch);
  put_worst_first(schedule, epoch);
}

}  // namespace snugbatch::detail
