#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/order/labels.hpp>
#include <snugbatch/planning/order/pulls.hpp>

// An optimiser remembers a few updates, so a run of long or short ones pulls the model their way. In a spread order,
// any few in a row cover the lengths, and with them the sources of a mixture that differ in length.
namespace snugbatch::detail {

/// Numbers from 0 to 1. Each four in a row have one in each quarter, in a random order, and those of a quarter go
/// through its quarters in the same way. So every stretch is nearly even, at coarse and fine scales, with no period.
[[nodiscard]] inline std::vector<double> spread_draws(std::size_t count, random_engine& random) {
  constexpr std::size_t strata = 4;
  constexpr int levels = 3;
  struct stratum_order {
    std::array<std::uint8_t, strata> parts{0, 1, 2, 3};
    std::size_t given = 0;
  };
  std::array<stratum_order, 1 + strata + strata * strata> orders{};  // A tree, level by level.
  std::vector<double> draws(count);
  for (double& draw : draws) {
    std::size_t node = 0;
    for (int level = 0; level < levels; ++level) {
      stratum_order& own = orders[node];
      if (own.given % strata == 0) shuffle(std::span{own.parts}, random);
      node = node * strata + 1 + own.parts[own.given++ % strata];
    }
    draw = (static_cast<double>(node - orders.size()) + random.unit()) / (strata * strata * strata);
  }
  return draws;
}

/// The higher a place's draw, the longer the samples of the update that it gets. Under `partition` each place keeps its
/// label, and the updates that hold pinned steps stay in front.
inline void spread_updates(index_vector& schedule, step_context& context) {
  const std::size_t size = context.ranks() * context.accumulate();
  const std::size_t updates = schedule.size() / size;
  const std::size_t pinned = (context.pinned_steps + context.accumulate() - 1) / context.accumulate();
  if (updates <= pinned) return;
  const std::vector<double> of_steps = pulls_of(schedule, context);
  std::vector<double> pulls(updates - pinned);
  for (std::size_t step = pinned * context.accumulate(); step < updates * context.accumulate(); ++step) {
    pulls[step / context.accumulate() - pinned] += of_steps[step];
  }
  random_engine random{mix(context.seed, 3)};
  index_vector places = largest_first(spread_draws(pulls.size(), random));
  index_vector longest = strongest_first(std::move(pulls));
  if (context.options().partition) {
    const index_vector labels = labels_of_updates(schedule, context);
    const auto label_of_place = [&](std::uint32_t place) { return static_cast<double>(labels[pinned + place]); };
    places = sorted_by(places, label_of_place);
    longest = sorted_by(longest, label_of_place);
  }
  index_vector order = first_indices(updates);
  for (std::size_t at = 0; at < places.size(); ++at)
    order[pinned + places[at]] = static_cast<std::uint32_t>(pinned + longest[at]);
  permute_blocks(schedule, order, size);
}

}  // namespace snugbatch::detail
