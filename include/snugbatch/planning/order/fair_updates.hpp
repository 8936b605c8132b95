#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/planning/order/pulls.hpp>
#include <snugbatch/planning/order/shuffle.hpp>

// A step holds one length, so an update of several takes them from across the range of
// lengths, and its gradient is that of a fair sample.
namespace snugbatch::detail {

/// Cuts the steps, by their pull, into as many strata as an update has steps. Each update gets one of each: the longest
/// step left goes to the update that is shortest so far. Returns the steps update by update, in random order.
[[nodiscard]] inline index_vector deal_strata(const std::vector<double>& pulls, std::size_t accumulate,
                                              random_engine& random) {
  const std::size_t updates = pulls.size() / accumulate;
  const index_vector steps = strongest_first(pulls);
  index_vector dealt(pulls.size());
  std::vector<double> sums(updates);
  for (std::size_t stratum = 0; stratum < accumulate; ++stratum) {
    const index_vector longest = strongest_first(sums);
    for (std::size_t i = 0; i < updates; ++i) {
      const std::uint32_t update = longest[updates - 1 - i];
      const std::uint32_t step = steps[stratum * updates + i];
      dealt[update * accumulate + stratum] = step;
      sums[update] += pulls[step];
    }
  }
  shuffle_steps(dealt, accumulate, random.next());
  return dealt;
}

/// Swaps steps, none of the first `pinned`, out of the least fair updates.
inline void mend_updates(index_vector& steps, const std::vector<double>& pulls, std::size_t accumulate,
                         std::size_t pinned) {
  // Few updates, and those that `worst_first` disturbed, need a handful of swaps; among many, the rest are fair
  // already.
  constexpr int most_swaps = 32;
  constexpr std::size_t most_candidates = 512;
  const std::size_t end = std::min(steps.size() / accumulate, most_candidates / accumulate + 2) * accumulate;
  std::vector<double> sums(end / accumulate);
  for (std::size_t at = 0; at < end; ++at) sums[at / accumulate] += pulls[steps[at]];
  for (int swaps = 0; swaps < most_swaps; ++swaps) {
    const auto by_size = [](double a, double b) { return std::abs(a) < std::abs(b); };
    const auto worst = static_cast<std::size_t>(std::max_element(sums.begin(), sums.end(), by_size) - sums.begin());
    const std::size_t own_end = worst * accumulate + std::min(accumulate, most_candidates);
    double best_gain = 0;
    std::pair<std::size_t, std::size_t> best;
    for (std::size_t own = std::max(pinned, worst * accumulate); own < own_end; ++own) {
      for (std::size_t other = pinned; other < end; ++other) {
        const double moved = pulls[steps[own]] - pulls[steps[other]];
        const double gain = product(moved, sums[worst] - sums[other / accumulate] - moved);  // In the sum of squares.
        if (gain <= best_gain) continue;
        best_gain = gain;
        best = {own, other};
      }
    }
    if (best_gain == 0) return;
    const double moved = pulls[steps[best.first]] - pulls[steps[best.second]];
    sums[worst] -= moved;
    sums[best.second / accumulate] += moved;
    std::swap(steps[best.first], steps[best.second]);
  }
}

/// Leaves the pinned steps in front.
inline void make_updates_fair(index_vector& schedule, step_context& context) {
  if (schedule.empty()) return;
  const std::size_t pinned = context.pinned_steps;
  random_engine random{mix(context.seed, 1)};
  const std::vector<double> pulls = pulls_of(schedule, context);
  index_vector steps = deal_strata(pulls, context.accumulate(), random);
  for (std::uint32_t step = 0; step < pinned; ++step) std::swap(steps[step], *std::ranges::find(steps, step));
  mend_updates(steps, pulls, context.accumulate(), pinned);
  permute_blocks(schedule, steps, context.ranks());
}

}  // namespace snugbatch::detail
