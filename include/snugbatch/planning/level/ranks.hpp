#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// Gives the slowest of a step's batches to the rank with the least so far, and so on, and adds their `times` to the
/// ranks' `sums`. Returns each rank's batch.
[[nodiscard]] inline index_vector deal_to_idlest(std::span<const double> times, std::span<double> sums) {
  const index_vector slowest = largest_first(times);
  const index_vector busiest = largest_first(sums);
  index_vector dealt(times.size());
  for (std::size_t place = 0; place < dealt.size(); ++place) {
    const std::uint32_t rank = busiest[dealt.size() - 1 - place];
    dealt[rank] = slowest[place];
    sums[rank] += times[slowest[place]];
  }
  return dealt;
}

[[nodiscard]] inline bool levels_ranks(const settings& config) noexcept {
  return config.options.accumulate > 1 && config.options.world_size > 1;
}

/// Where each batch was cut for its rank, the draft has a step's batches in the order of the ranks.
inline void return_to_own_ranks(index_vector& schedule, std::size_t ranks) {
  for (std::size_t first = 0; first < schedule.size(); first += ranks)
    std::ranges::sort(std::span{schedule}.subspan(first, std::min(ranks, schedule.size() - first)));
}

/// Evens out the ranks' sums over each update. It has to wait until the order has made the updates.
inline void level_ranks(index_vector& schedule, const step_context& context) {
  if (context.config.has_unequal_ranks()) return return_to_own_ranks(schedule, context.ranks());
  if (!levels_ranks(context.config)) return;
  const std::size_t ranks = context.ranks();
  std::vector<double> sums(ranks);
  std::vector<double> times(ranks);
  for (std::size_t step = 0; step * ranks < schedule.size(); ++step) {
    const std::span batches{schedule.data() + step * ranks, ranks};
    for (std::size_t rank = 0; rank < ranks; ++rank) times[rank] = context.formed.times[batches[rank]];
    if (step % context.accumulate() == 0) {
      sums = times;
      continue;
    }
    index_vector dealt = deal_to_idlest(times, sums);
    for (std::uint32_t& batch : dealt) batch = batches[batch];
    std::ranges::copy(dealt, batches.begin());
  }
}

}  // namespace snugbatch::detail
