#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/planning/order/shuffle.hpp>

namespace snugbatch::detail {

/// In an epoch of the curriculum, sorts the steps by their length. The pinned ones stay in front.
inline void put_short_first(index_vector& schedule, step_context& context) {
  if (!context.place.short_to_long) return;
  const std::size_t steps = schedule.size() / context.ranks();
  std::vector<double> lengths(steps);
  for (std::size_t step = context.pinned_steps; step < steps; ++step) {
    lengths[step] = 1;
    for (const std::uint32_t batch : std::span{schedule}.subspan(step * context.ranks(), context.ranks()))
      lengths[step] += context.outlines()[batch].length;
  }
  const double longest = steps > 0 ? std::ranges::max(lengths) : 0;
  for (double& length : lengths) length = longest - length;
  permute_blocks(schedule, largest_first(lengths), context.ranks());
}

}  // namespace snugbatch::detail
