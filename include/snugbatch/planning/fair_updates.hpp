#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/order.hpp>
#include <snugbatch/planning/step_draws.hpp>

// Stage 5 from planner 2 on. A step holds one length, so an update of several takes them from across the range of
// lengths, and its gradient is that of a fair sample.
namespace snugbatch::detail {

/// How far each step pulls its update towards long (above 0) or short samples: its total length, times the share of the
/// epoch that is shorter, less a half. A fair update's pulls add up to 0.
[[nodiscard]] inline std::vector<double> pulls_of(const index_vector& schedule, const epoch_context& epoch) {
  const std::size_t steps = schedule.size() / epoch.ranks();
  const std::vector<batch_outline>& outlines = epoch.outlines();
  std::vector<double> totals(steps);
  std::vector<double> lengths(steps);
  double whole = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    for (const std::uint32_t batch : std::span{schedule}.subspan(step * epoch.ranks(), epoch.ranks())) {
      totals[step] += outlines[batch].total;
      lengths[step] += product(outlines[batch].total, outlines[batch].length);
    }
    lengths[step] = ratio(lengths[step], totals[step]);
    whole += totals[step];
  }
  const index_vector longest = largest_first(lengths);
  std::vector<double> pulls(steps);
  double longer = 0;
  for (auto first = longest.begin(), last = first; first != longest.end(); first = last) {
    double equal = 0;
    for (; last != longest.end() && lengths[*last] == lengths[*first]; ++last) equal += totals[*last];
    const double place = 0.5 - ratio(longer + equal / 2, whole);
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

/// For ranks that plan apart: as `follow_shared_draws`, with the draws that a sliding buffer makes.
inline void follow_fair_draws(index_vector& schedule, const epoch_context& epoch) {
  std::vector<double> draws;
  while (draws.size() < schedule.size()) {
    const std::vector update =
        step_draws(epoch.chosen.rules(), epoch.shared_seed, epoch.first_step + std::ssize(draws), epoch.accumulate());
    draws.insert(draws.end(), update.begin(), update.end());
  }
  match_to_draws(schedule, draws, epoch);
}

/// Shuffles the steps, and puts the worst first, as planner 1 does; but into updates that are fair samples.
inline void order_in_fair_updates(index_vector& schedule, const epoch_context& epoch) {
  const sampler_options& options = epoch.options();
  const bool deals = options.shuffle && options.accumulate > 1 && !schedule.empty();
  options.shuffle&& options.sharded ? follow_fair_draws(schedule, epoch) : order_at_random(schedule, epoch);
  const std::size_t pinned = put_worst_first(schedule, epoch);
  if (!deals || options.sharded) return;

  random_engine random{mix(epoch.seed, 1)};
  const std::vector<double> pulls = pulls_of(schedule, epoch);
  index_vector steps = deal_strata(pulls, epoch.accumulate(), random);
  for (std::uint32_t step = 0; step < pinned; ++step) std::swap(steps[step], *std::ranges::find(steps, step));
  mend_updates(steps, pulls, epoch.accumulate(), pinned);
  permute_blocks(schedule, steps, epoch.ranks());
}

}  // namespace snugbatch::detail
