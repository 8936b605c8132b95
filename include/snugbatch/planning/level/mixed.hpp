#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <snugbatch/planning/level/strata.hpp>
#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// Puts `batches`, which make whole steps and come slowest first, in steps that take from each quarter of the lengths.
/// The slowest of each quarter share a step, and so on down.
inline void deal_quarters(std::span<std::uint32_t> batches, const step_context& context) {
  const std::size_t ranks = context.ranks();
  const std::size_t steps = batches.size() / ranks;
  const rank_strata strata{ranks};
  // Fewer strata are too wide to make a step fair, so the longest of one then meet the shortest of the next.
  const std::size_t bands = strata.size() < rank_strata::most ? rank_strata::most : 1;
  const index_vector slowest(batches.begin(), batches.end());
  index_vector longest = sorted_by(first_indices(slowest.size()),
                                   [&](std::uint32_t at) { return context.outlines()[slowest[at]].length; });
  auto next = longest.begin();
  for (std::size_t stratum = 0; stratum < strata.size(); ++stratum) {
    const std::size_t first_rank = strata.first_rank(stratum);
    const std::size_t seats = strata.ranks_of(stratum);
    for (std::size_t turn = 0; turn < bands; ++turn) {
      const std::size_t band = stratum % 2 == 0 ? turn : bands - 1 - turn;
      const std::size_t first_step = band * steps / bands;
      const std::size_t count = ((band + 1) * steps / bands - first_step) * seats;
      std::sort(next, next + static_cast<std::ptrdiff_t>(count));
      for (std::size_t at = 0; at < count; ++at)
        batches[(first_step + at / seats) * ranks + first_rank + at % seats] = slowest[*next++];
    }
  }
}

/// Batches that could not be cut to the time share the first steps, where they keep the fewest ranks waiting.
[[nodiscard]] inline index_vector mixed_steps(const step_context& context) {
  const draft& formed = context.formed;
  const std::size_t ranks = context.ranks();
  index_vector schedule = largest_first(std::span{formed.times}.first(formed.times.size() - formed.remainder));
  constexpr double far_over = 1.25;
  const double too_slow = product(context.config.limits->most_time().value_or(0), far_over);
  const auto slow = static_cast<std::size_t>(
      std::ranges::count_if(schedule, [&](std::uint32_t batch) { return formed.times[batch] > too_slow; }));
  const std::size_t first = (slow + ranks - 1) / ranks * ranks;
  const std::size_t last = schedule.size() / ranks * ranks;
  if (first < last) deal_quarters(std::span{schedule}.subspan(first, last - first), context);
  while (schedule.size() < formed.times.size()) schedule.push_back(static_cast<std::uint32_t>(schedule.size()));
  return schedule;
}

}  // namespace snugbatch::detail
