#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/planning/level/batch_swapper.hpp>
#include <snugbatch/planning/step_context.hpp>

// Matches a step's batches under the three likely time models at once, unless the caller has stated one.
namespace snugbatch::detail {

[[nodiscard]] inline std::vector<hedged_time> hedged_times(const step_context& context) {
  constexpr std::size_t surveyed = 4096;  // Forty of them lie above the 99th percentile.
  const double unit = sum_of_axes(context.table().longest());
  std::vector<double> lengths;
  for (const std::uint32_t sample : representatives(context.table().size(), surveyed)) {
    lengths.push_back(ratio(sum_of_axes(context.table().row(sample)), unit));
  }
  likely_times likely = likely_times::of(lengths);
  // A crossover far below the longest sample is as good as any smaller one, and the times must fit a float.
  constexpr double least_crossover = 1e-30;
  likely.inverse_crossover = std::min(likely.inverse_crossover, 1 / least_crossover);
  const auto times_of = [&](const batch_outline& batch) {
    return likely.of_batch(batch.rows, batch.total, batch.length);
  };

  three_times scales{};
  for (const batch_outline& batch : context.outlines()) {
    const std::array time = times_of(batch);
    for (std::size_t model = 0; model < time.size(); ++model) scales[model] += time[model];
  }
  for (double& scale : scales) scale = ratio(1, scale);
  std::vector<hedged_time> times(context.outlines().size());
  for (std::size_t batch = 0; batch < times.size(); ++batch) {
    const std::array time = times_of(context.outlines()[batch]);
    for (std::size_t model = 0; model < time.size(); ++model) {
      times[batch][model] = static_cast<float>(product(time[model], scales[model]));
    }
  }
  return times;
}

/// Whether batches that are priced at their top edges make level steps as they were formed, as very many do. No model
/// parts two batches by more than their times and their lengths do together.
[[nodiscard]] inline bool level_as_formed(const draft& formed, std::size_t ranks) {
  constexpr double negligible_wait = 0.002;  // A bound; the real waiting is about a third of it.
  double useful = 0;
  double occupied = 0;
  for (std::size_t first = 0; first < formed.top_edges.size(); first += ranks) {
    double slowest = 0;
    float longest = 0;
    float shortest = formed.top_edges[first];
    for (std::size_t batch = first; batch < std::min(first + ranks, formed.top_edges.size()); ++batch) {
      useful += formed.times[batch];
      slowest = std::max(slowest, formed.times[batch]);
      longest = std::max(longest, formed.top_edges[batch]);
      shortest = std::min(shortest, formed.top_edges[batch]);
    }
    occupied += product(slowest, product(static_cast<double>(ranks), 2 - ratio(shortest, longest)));
  }
  return !formed.top_edges.empty() && useful >= product(occupied, 1 - negligible_wait);
}

/// Orders `batches` so that neighbours make level steps.
inline void match_batches(std::span<std::uint32_t> batches, const step_context& context) {
  // Enough to refine a hundred hours of speech fully, in a millisecond or two. More samples need little more, as they
  // leave few uneven steps. A stream's windows follow each other closely, so theirs is in step with their size.
  constexpr std::size_t usual_work = 60'000;
  constexpr std::size_t samples_per_work = 64;
  constexpr std::size_t samples_per_part_work = 8;
  const std::size_t samples = context.table().size();
  const std::size_t work = context.place.is_small_part        ? std::min(usual_work, samples / samples_per_part_work)
                           : context.place.more_input_follows ? std::min(usual_work, samples / 2)
                                                              : usual_work + samples / samples_per_work;

  const std::vector<hedged_time> times = hedged_times(context);
  const std::vector<batch_outline>& outlines = context.outlines();
  const auto duration = [&](std::span<std::uint32_t> order) {
    return batch_swapper{order, times, context.ranks()}.duration();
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
  if (context.formed.top_edges.empty()) {
    try_order([&](std::uint32_t batch) { return outlines[batch].length; });
    // Batches of one size are level if they are of one length, whatever limited that size.
    try_order(
        [&](std::uint32_t batch) { return double{outlines[batch].rows} + (1 - double{outlines[batch].length}) / 2; });
  }
  batch_swapper{batches, times, context.ranks()}.refine(work);
}

/// Moves to the front as many whole steps of one shape as there can be, and returns how many batches those are.
[[nodiscard]] inline std::size_t group_by_shape(std::span<std::uint32_t> batches, const step_context& context) {
  const draft& formed = context.formed;
  std::vector<index_vector> by_shape(formed.shapes.size());
  index_vector mixed;
  for (const std::uint32_t batch : batches) {
    const index_span samples = formed.batches[batch].of(formed.order);
    const padded_shape* shape = shape_holding(formed.shapes, std::ssize(samples), longest_at(context.table(), samples));
    (shape != nullptr ? by_shape[static_cast<std::size_t>(shape - formed.shapes.data())] : mixed).push_back(batch);
  }
  auto next = batches.begin();
  for (const index_vector& alike : by_shape) {
    const auto left_over = alike.end() - static_cast<std::ptrdiff_t>(alike.size() % context.ranks());
    next = std::copy(alike.begin(), left_over, next);
    mixed.insert(mixed.end(), left_over, alike.end());
  }
  std::copy(mixed.begin(), mixed.end(), next);
  return batches.size() - mixed.size();
}

[[nodiscard]] inline index_vector hedged_steps(const step_context& context) {
  index_vector schedule = first_indices(context.formed.batches.size());
  if (context.ranks() == 1) return schedule;
  // The remainder stays last, and so within one step.
  std::span<std::uint32_t> batches = std::span{schedule}.first(schedule.size() - context.formed.remainder);
  if (!context.formed.shapes.empty()) batches = batches.subspan(group_by_shape(batches, context));
  if (context.config.limits->time_is_stated()) {
    std::ranges::copy(sorted_by(batches, [&](std::uint32_t batch) { return context.formed.times[batch]; }),
                      batches.begin());
  } else if (!level_as_formed(context.formed, context.ranks())) {
    match_batches(batches, context);
  }
  return schedule;
}

}  // namespace snugbatch::detail
