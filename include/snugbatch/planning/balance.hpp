#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <snugbatch/planning/epoch_context.hpp>

// Stage 4: put batches of similar time in the same step.
namespace snugbatch::detail {

[[nodiscard]] inline index_vector steps_as_formed(const epoch_context& epoch) {
  return first_indices(epoch.made.batches.size());
}

/// Without shuffling, bucketing promises samples in order of length.
[[nodiscard]] inline bool stays_sorted(const settings& chosen) {
  return can(chosen.kind, has_buckets) && !chosen.options.shuffle;
}

/// Slowest first, so that neighbours make a step. The remainder stays last, and so within one step.
[[nodiscard]] inline index_vector steps_by_time(const epoch_context& epoch) {
  if (stays_sorted(epoch.chosen)) return steps_as_formed(epoch);
  const draft& made = epoch.made;
  index_vector schedule = largest_first(std::span{made.times}.first(made.times.size() - made.remainder));
  while (schedule.size() < made.times.size()) schedule.push_back(static_cast<std::uint32_t>(schedule.size()));
  return schedule;
}

/// Evens out the ranks' sums over each update: each step's slowest batch goes to the rank with the least so far.
inline void level_ranks(index_vector& schedule, const epoch_context& epoch) {
  const draft& made = epoch.made;
  const std::size_t ranks = epoch.ranks();
  const std::size_t accumulate = epoch.accumulate();
  if (accumulate == 1 || ranks == 1) return;
  std::vector<double> sums(ranks);
  std::vector<double> times(ranks);
  index_vector dealt(ranks);
  for (std::size_t step = 0; step * ranks < schedule.size(); ++step) {
    const std::span batches{schedule.data() + step * ranks, ranks};
    for (std::size_t rank = 0; rank < ranks; ++rank) times[rank] = made.times[batches[rank]];
    if (step % accumulate == 0) {
      sums = times;
      continue;
    }
    const index_vector slowest = largest_first(times);
    const index_vector busiest = largest_first(sums);
    for (std::size_t i = 0; i < ranks; ++i) {
      const std::uint32_t rank = busiest[ranks - 1 - i];
      dealt[rank] = batches[slowest[i]];
      sums[rank] += times[slowest[i]];
    }
    std::copy(dealt.begin(), dealt.end(), batches.begin());
  }
}

}  // namespace snugbatch::detail
