#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/planning/form/unequal/step_cutter.hpp>

// Brings the steps of unequal ranks to a given number, with a sample in every batch that can have one.
namespace snugbatch::detail {

/// Cuts the last steps again, to the shortest clock at which there are at most `target` in all. That uses up the spare
/// steps, and fills the last. They were cut at `first_scale`.
inline void spread_last_steps(std::vector<cut_step>& steps, std::size_t target, step_cutter& cutter,
                              double first_scale = 1) {
  constexpr std::size_t steps_for_each_spare = 24;
  constexpr int halvings = 8;
  if (target <= 1) return;
  const std::size_t spare = target - steps.size();
  const std::size_t count = std::min(steps.size(), steps_for_each_spare * (spare + 1));
  const auto first = steps.end() - static_cast<std::ptrdiff_t>(count);
  std::vector<cut_step> best(std::make_move_iterator(first), std::make_move_iterator(steps.end()));
  steps.erase(first, steps.end());
  for (const cut_step& step : best) cutter.put_back(step);
  double low = static_cast<double>(count - 1) / static_cast<double>(2 * (count + spare));
  double high = first_scale;
  for (int halving = 0; halving < halvings; ++halving) {
    const double scale = (low + high) / 2;
    std::vector<cut_step> tried = cutter.cut_rest(scale, count + spare);
    for (const cut_step& step : tried) cutter.put_back(step);
    const bool is_within = tried.size() <= count + spare;
    (is_within ? high : low) = scale;
    if (is_within && tried.size() >= best.size()) best = std::move(tried);
  }
  std::ranges::move(best, std::back_inserter(steps));
}

/// Halves the steps with the most samples until there are `target`. Part of a batch always fits.
inline void halve_steps(std::vector<cut_step>& steps, std::size_t target, std::size_t multiple) {
  largest_queue fullest;
  const auto offer = [&](std::size_t at) {
    std::size_t samples = 0;
    for (const cut_batch& batch : steps[at].batches) samples += batch.places.size();
    fullest.push(static_cast<double>(samples), at);
  };
  for (std::size_t at = 0; at < steps.size() && steps.size() < target; ++at) offer(at);
  while (steps.size() < target) {
    const std::size_t at = fullest.pop().second;
    cut_step half{std::vector<cut_batch>(steps[at].batches.size()), steps[at].section};
    bool moves_whole = false;
    for (std::size_t rank = 0; rank < half.batches.size(); ++rank) {
      index_vector& places = steps[at].batches[rank].places;
      if (places.empty()) continue;
      std::size_t moving = places.size() / multiple / 2 * multiple;
      if (moving == 0) moving = std::exchange(moves_whole, !moves_whole) ? places.size() : 0;
      half.batches[rank].places.assign(places.end() - static_cast<std::ptrdiff_t>(moving), places.end());
      places.resize(places.size() - moving);
    }
    steps.push_back(std::move(half));
    offer(at);
    offer(steps.size() - 1);
  }
}

/// A rank's packed rows are all as full, so they can be matched with the others' by the time that attention takes: the
/// slowest of each rank share a step, and so on down.
inline void match_rows(std::span<cut_step> steps, const cutting_terms& terms, const sample_pool& pool) {
  std::vector<cut_step*> whole;
  for (cut_step& step : steps) {
    if (std::ranges::none_of(step.batches, [](const cut_batch& row) { return row.places.empty(); }))
      whole.push_back(&step);
  }
  for (std::size_t rank = 0; !whole.empty() && rank < steps.front().batches.size(); ++rank) {
    std::vector<cut_batch> rows;
    std::vector<double> times;
    for (cut_step* step : whole) {
      double time = 0;
      for (const std::uint32_t place : rows.emplace_back(std::move(step->batches[rank])).places)
        time = opaque(time + terms.clock.of(batch_shape::uniform(1, terms.table->row(pool.sample(place)))));
      times.push_back(time);
    }
    auto step = whole.begin();
    for (const std::uint32_t row : largest_first(times)) (*step++)->batches[rank] = std::move(rows[row]);
  }
}

/// Gives each empty one of the first `needed` batches a sample, from a batch that can spare it. Failing that it takes
/// the only sample of a larger GPU, which then has more to choose from. `batches` are step by step and rank by rank.
inline void seat_empty_ranks(std::span<index_vector* const> batches, std::size_t needed, const rank_table& ranks,
                             const sample_pool& pool) {
  const auto memory_of = [&](std::size_t batch) { return ranks.memory[batch % ranks.size()]; };
  std::vector<double> memories = ranks.memory;
  std::ranges::sort(memories);
  memories.erase(std::unique(memories.begin(), memories.end()), memories.end());
  for (const double memory : memories) {
    for (const bool takes_only_sample : {false, true}) {
      std::size_t giver = batches.size();
      const auto give_to = [&](index_vector& empty) {
        for (; giver > 0; --giver) {
          index_vector& from = *batches[giver - 1];
          const bool can_spare = from.size() > 1 || giver > needed;
          if (!can_spare && !(takes_only_sample && memory_of(giver - 1) > memory)) continue;
          const auto fitting = std::find_if(from.rbegin(), from.rend(),
                                            [&](std::uint32_t place) { return pool.need(place).load <= memory; });
          if (fitting == from.rend()) continue;
          empty.push_back(*fitting);
          from.erase(std::next(fitting).base());
          return;
        }
      };
      for (std::size_t batch = 0; batch < needed; ++batch) {
        if (batches[batch]->empty() && memory_of(batch) == memory) give_to(*batches[batch]);
      }
    }
  }
}

/// A step of fillers alone would be an update without samples, so it takes over a batch from a step that has several.
inline void fill_empty_steps(std::span<cut_step> steps) {
  const auto has_samples = [](const cut_batch& batch) { return !batch.places.empty(); };
  auto giver = steps.begin();
  for (cut_step& step : steps) {
    if (std::ranges::any_of(step.batches, has_samples)) continue;
    while (giver != steps.end() && std::ranges::count_if(giver->batches, has_samples) < 2) ++giver;
    if (giver == steps.end()) return;
    const auto given = std::ranges::find_if(giver->batches, has_samples);
    std::swap(*given, step.batches[static_cast<std::size_t>(given - giver->batches.begin())]);
  }
}

[[nodiscard]] inline std::vector<index_vector*> batches_in(std::span<cut_step> steps) {
  std::vector<index_vector*> batches;
  for (cut_step& step : steps) {
    for (cut_batch& batch : step.batches) batches.push_back(&batch.places);
  }
  return batches;
}

}  // namespace snugbatch::detail
