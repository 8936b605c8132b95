#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/order/shuffle.hpp>

// A step holds one length, so an update of several takes them from across the range of
// lengths, and its gradient is that of a fair sample.
namespace snugbatch::detail {

/// How far each step pulls its update towards long (above 0) or short samples: its total length, times the share of the
/// epoch that is shorter, less a half. A fair update's pulls add up to 0.
[[nodiscard]] inline std::vector<double> pulls_of(const index_vector& schedule, const step_context& context) {
  const std::size_t steps = schedule.size() / context.ranks();
  const std::vector<batch_outline>& outlines = context.outlines();
  std::vector<double> totals(steps);
  std::vector<double> lengths(steps);
  double epoch_total = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    for (const std::uint32_t batch : std::span{schedule}.subspan(step * context.ranks(), context.ranks())) {
      totals[step] += outlines[batch].total;
      lengths[step] += product(outlines[batch].total, outlines[batch].length);
    }
    lengths[step] = ratio(lengths[step], totals[step]);
    epoch_total += totals[step];
  }
  const index_vector longest = largest_first(lengths);
  std::vector<double> pulls(steps);
  double longer = 0;
  for (auto first = longest.begin(), last = first; first != longest.end(); first = last) {
    double equal = 0;
    for (; last != longest.end() && lengths[*last] == lengths[*first]; ++last) equal += totals[*last];
    const double place = 0.5 - ratio(longer + equal / 2, epoch_total);
    for (auto step = first; step != last; ++step) pulls[*step] = product(totals[*step], place);
    longer += equal;
  }
  return pulls;
}

/// Cuts the steps, by their pull, into as many strata as an update has steps. Each update gets one of each: the longest
/// step left goes to the update that is shortest so far. Returns the steps update by update, in random order.
[[nodiscard]] inline index_vector deal_strata(const std::vector<double>& pulls, std::size_t accumulate,
                                              random_engine& random) {
  const auto falling = [](std::vector<double> values) {
    const double lowest = *std::min_element(values.begin(), values.end());
    for (double& value : values) value = value > lowest ? value - lowest : 0;
    return largest_first(values);
  };
  const std::size_t updates = pulls.size() / accumulate;
  const index_vector steps = falling(pulls);
  index_vector dealt(pulls.size());
  std::vector<double> sums(updates);
  for (std::size_t stratum = 0; stratum < accumulate; ++stratum) {
    const index_vector longest = falling(sums);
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
