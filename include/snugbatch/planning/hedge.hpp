#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/core/likely_times.hpp>
#include <snugbatch/planning/balance.hpp>
#include <snugbatch/planning/step_refiner.hpp>

// Stage 4 from planner 2 on. A limit describes memory, so unless the caller states a time model, a step's batches are
// matched under three at once: by length alone, with attention, and with an overhead for each row.
namespace snugbatch::detail {

[[nodiscard]] inline std::vector<hedged_time> hedged_times(const epoch_context& epoch) {
  constexpr std::size_t surveyed = 4096;  // Forty of them lie above the 99th percentile.
  const double unit = sum_of_axes(epoch.table.longest());
  std::vector<double> lengths;
  for (const std::uint32_t sample : representatives(epoch.table.size(), surveyed)) {
    lengths.push_back(ratio(sum_of_axes(epoch.table.row(sample)), unit));
  }
  const likely_times likely = likely_times::of(lengths);
  // A crossover far below the longest sample is as good as any smaller one, whose inverse might overflow.
  constexpr double least_crossover = 1e-30;
  const double attention = likely.crossover > 0 ? 1 / std::max(likely.crossover, least_crossover) : 0;
  const auto times_of = [&](const batch_outline& batch) {
    return std::array{double{batch.total}, batch.total + product(product(batch.total, batch.length), attention),
                      batch.total + product(batch.rows, likely.overhead)};
  };

  std::array<double, 3> scales{};
  for (const batch_outline& batch : epoch.outlines()) {
    const std::array time = times_of(batch);
    for (std::size_t model = 0; model < time.size(); ++model) scales[model] += time[model];
  }
  for (double& scale : scales) scale = ratio(1, scale);
  std::vector<hedged_time> times(epoch.outlines().size());
  for (std::size_t batch = 0; batch < times.size(); ++batch) {
    const std::array time = times_of(epoch.outlines()[batch]);
    for (std::size_t model = 0; model < time.size(); ++model) {
      times[batch][model] = static_cast<float>(product(time[model], scales[model]));
    }
  }
  return times;
}

/// Whether batches that are priced at their top edges make level steps as they were formed, as very many do. No model
/// parts two batches by more than their times and their lengths do together.
[[nodiscard]] inline bool level_as_formed(const draft& made, std::size_t ranks) {
  constexpr double negligible_wait = 0.002;  // A bound; the real waiting is about a third of it.
  double useful = 0;
  double occupied = 0;
  for (std::size_t first = 0; first < made.tops.size(); first += ranks) {
    double slowest = 0;
    float longest = 0;
    float shortest = made.tops[first];
    for (std::size_t batch = first; batch < std::min(first + ranks, made.tops.size()); ++batch) {
      useful += made.times[batch];
      slowest = std::max(slowest, made.times[batch]);
      longest = std::max(longest, made.tops[batch]);
      shortest = std::min(shortest, made.tops[batch]);
    }
    occupied += product(slowest, product(static_cast<double>(ranks), 2 - ratio(shortest, longest)));
  }
  return !made.tops.empty() && useful >= product(occupied, 1 - negligible_wait);
}

/// Orders `batches` so that neighbours make level steps.
inline void match_batches(std::span<std::uint32_t> batches, const epoch_context& epoch) {
  // Enough to refine a hundred hours of speech fully, in a millisecond or two. More samples need little more, as they
  // leave few uneven steps. A stream's windows follow each other closely, so theirs is in step with their size.
  constexpr std::size_t usual_work = 60'000;
  constexpr std::size_t samples_per_work = 64;
  const std::size_t samples = epoch.table.size();
  const std::size_t work = epoch.carries ? std::min(usual_work, samples / 2) : usual_work + samples / samples_per_work;

  const std::vector<hedged_time> times = hedged_times(epoch);
  const std::vector<batch_outline>& outlines = epoch.outlines();
  const auto duration = [&](std::span<std::uint32_t> order) {
    return step_refiner{order, times, epoch.ranks()}.duration();
  };
  double least = duration(batches);
  const auto try_order = [&](const auto& key) {
    index_vector order = sorted_by(batches, key);
    if (const double tried = duration(order); tried < least) {
      least = tried;
      std::copy(order.begin(), order.end(), batches.begin());
    }
  };
  // Batches that are priced at their top edges were formed in order of length.
  if (epoch.made.tops.empty()) {
    try_order([&](std::uint32_t batch) { return outlines[batch].length; });
    // Batches of one size are level if they are of one length, whatever limited that size.
    try_order(
        [&](std::uint32_t batch) { return double{outlines[batch].rows} + (1 - double{outlines[batch].length}) / 2; });
  }
  step_refiner{batches, times, epoch.ranks()}.refine(work);
}

/// Moves to the front as many whole steps of one shape as there can be, and returns how many batches those are.
[[nodiscard]] inline std::size_t group_by_shape(std::span<std::uint32_t> batches, const epoch_context& epoch) {
  const draft& made = epoch.made;
  std::vector<index_vector> by_shape(made.shapes.size());
  index_vector mixed;
  for (const std::uint32_t batch : batches) {
    const index_span samples = made.batches[batch].of(made.order);
    const padded_shape* shape = shape_holding(made.shapes, std::ssize(samples), longest_at(epoch.table, samples));
    (shape != nullptr ? by_shape[static_cast<std::size_t>(shape - made.shapes.data())] : mixed).push_back(batch);
  }
  auto next = batches.begin();
  for (const index_vector& alike : by_shape) {
    const auto left_over = alike.end() - static_cast<std::ptrdiff_t>(alike.size() % epoch.ranks());
    next = std::copy(alike.begin(), left_over, next);
    mixed.insert(mixed.end(), left_over, alike.end());
  }
  std::copy(mixed.begin(), mixed.end(), next);
  return batches.size() - mixed.size();
}

[[nodiscard]] inline index_vector hedged_steps(const epoch_context& epoch) {
  index_vector schedule = steps_as_formed(epoch);
  if (epoch.ranks() == 1 || stays_sorted(epoch.chosen)) return schedule;
  // The remainder stays last, and so within one step.
  std::span<std::uint32_t> batches = std::span{schedule}.first(schedule.size() - epoch.made.remainder);
  if (!epoch.made.shapes.empty()) batches = batches.subspan(group_by_shape(batches, epoch));
  if (epoch.chosen.limits->time_is_stated()) {
    std::ranges::copy(sorted_by(batches, [&](std::uint32_t batch) { return epoch.made.times[batch]; }),
                      batches.begin());
  } else if (!level_as_formed(epoch.made, epoch.ranks())) {
    match_batches(batches, epoch);
  }
  return schedule;
}

}  // namespace snugbatch::detail
