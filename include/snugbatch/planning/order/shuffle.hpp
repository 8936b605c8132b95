#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// Rearranges the leading blocks of `size` batches so that the i-th is the one that was at `blocks[i]`.
inline void permute_blocks(index_vector& schedule, const index_vector& blocks, std::size_t size) {
  const index_vector before = schedule;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    std::copy_n(before.data() + blocks[i] * size, size, schedule.data() + i * size);
  }
}

/// Shuffles the steps, and the ranks within each so that none always gets the slowest batch.
inline void shuffle_steps(index_vector& schedule, std::size_t ranks, std::uint64_t seed) {
  random_engine random{seed};
  index_vector steps = first_indices(schedule.size() / ranks);
  shuffle(std::span{steps}, random);
  permute_blocks(schedule, steps, ranks);
  for (std::size_t step = 0; step < steps.size(); ++step)
    shuffle(std::span{schedule.data() + step * ranks, ranks}, random);
}

inline void order_at_random(index_vector& schedule, step_context& context) {
  shuffle_steps(schedule, context.ranks(), context.seed);
}

}  // namespace snugbatch::detail
