#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/planning/order/step_draws.hpp>
#include <snugbatch/planning/step_context.hpp>

// For ranks that plan apart. Each step draws a number from the shared seed, so the ranks take similar lengths at the
// same step without talking.
namespace snugbatch::detail {

/// On one rank: the higher a step's draw, the longer the samples that it gets.
inline void match_to_draws(index_vector& schedule, const std::vector<double>& draws, const step_context& context) {
  std::vector<double> lengths(schedule.size());
  for (std::size_t i = 0; i < schedule.size(); ++i) {
    lengths[i] = sum_of_axes(longest_at(context.table(), context.formed.batches[i].of(context.formed.order)));
  }
  const index_vector steps = largest_first(draws);
  const index_vector batches = largest_first(lengths);
  for (std::size_t i = 0; i < schedule.size(); ++i) schedule[steps[i]] = batches[i];
}

inline void follow_planner_1_draws(index_vector& schedule, step_context& context) {
  std::vector<double> draws(schedule.size());
  for (std::size_t i = 0; i < schedule.size(); ++i) {
    draws[i] = random_engine{mix(context.shared_seed, static_cast<std::uint64_t>(context.place.first_step) + i)}.unit();
  }
  match_to_draws(schedule, draws, context);
}

/// With the draws that a sliding buffer makes.
inline void follow_step_draws(index_vector& schedule, step_context& context) {
  std::vector<double> draws;
  while (draws.size() < schedule.size()) {
    const std::vector update = step_draws(context.config.rules(), context.shared_seed,
                                          context.place.first_step + std::ssize(draws), context.accumulate());
    draws.insert(draws.end(), update.begin(), update.end());
  }
  match_to_draws(schedule, draws, context);
}

}  // namespace snugbatch::detail
