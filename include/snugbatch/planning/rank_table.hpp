#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/planning/options.hpp>

namespace snugbatch::detail {

/// What the budgets of the largest GPU are multiplied by.
[[nodiscard]] inline double most_memory(const sampler_options& options) {
  return options.rank_memory.empty() ? 1 : std::ranges::max(options.rank_memory);
}

/// `rank_memory` and `rank_speed`, with a number for every rank.
struct rank_table {
  std::vector<double> memory;
  std::vector<double> speed;

  [[nodiscard]] static rank_table of(const sampler_options& options) {
    rank_table ranks{options.rank_memory, options.rank_speed};
    ranks.memory.resize(static_cast<std::size_t>(options.world_size), 1);
    ranks.speed.resize(static_cast<std::size_t>(options.world_size), 1);
    return ranks;
  }

  [[nodiscard]] std::size_t size() const noexcept { return memory.size(); }

  [[nodiscard]] double total_speed() const noexcept {
    double total = 0;
    for (const double each : speed) total = opaque(total + each);
    return total;
  }

  /// The ranks by their memory, and then by their speed.
  [[nodiscard]] index_vector best_first() const {
    const index_vector quickest = largest_first(speed);
    return sorted_by(quickest, [&](std::uint32_t rank) { return memory[rank]; });
  }

  /// The share of the budgets that the batch of a typical sample takes, if no rank is to wait for another.
  [[nodiscard]] double usual_scale() const noexcept {
    double clock = memory[0] / speed[0];
    double squares = 0;
    for (std::size_t rank = 0; rank < size(); ++rank) {
      clock = std::min(clock, memory[rank] / speed[rank]);
      squares += product(speed[rank], speed[rank]);
    }
    return product(clock, squares / total_speed());
  }
};

}  // namespace snugbatch::detail
