#pragma once

// One data-parallel step in which ranks hold different work. Times are in ms, and may be measured ones.

#include <algorithm>
#include <cstddef>
#include <vector>

#include <snugbatch/cluster/configuration.hpp>

namespace snugbatch::cluster {

/// What one batch takes on one GPU at normal speed.
struct batch_time {
  double cost_ms = 0;    ///< Forward and backward.
  double window_ms = 0;  ///< The backward pass, which can hide communication.
};

/// What one rank computes in a step.
struct rank_work {
  std::vector<batch_time> batches{};  ///< In order; several mean accumulation. A rank with none stays in the ring.
  double slowdown = 1;                ///< Above 1 for a slow GPU.
};

/// The result of `simulate_data_parallel`.
struct data_parallel_step {
  double step_ms = 0;             ///< When the gradients have been summed.
  std::vector<double> finish_ms;  ///< When each rank's last backward pass ends.
  std::vector<double> wait_ms;    ///< How long each rank then waits for the straggler.
  std::size_t straggler = 0;      ///< The first of the ranks that finish last.
  double imbalance = 1;           ///< The last finish over the mean.
  double speedup = 0;             ///< All costs, without slowdowns, over `step_ms`.
  double efficiency = 0;          ///< Speed-up for each rank.
};

namespace detail {

/// Finds when a step ends, from when its ranks do.
class ring_clock {
 public:
  void add_rank(double finish_ms, double window_ms) noexcept {
    last_finish_ms_ = std::max(last_finish_ms_, finish_ms);
    all_in_backward_ms_ = std::max(all_in_backward_ms_, finish_ms - window_ms);
  }

  [[nodiscard]] double last_finish_ms() const noexcept { return last_finish_ms_; }

  /// With overlap the reduction starts once every rank is in its last backward pass.
  [[nodiscard]] double step_ms(allreduce_time allreduce, bool overlap) const noexcept {
    if (!overlap) return last_finish_ms_ + allreduce.total_ms;
    return std::max(all_in_backward_ms_ + allreduce.total_ms, last_finish_ms_ + allreduce.tail_ms);
  }

 private:
  double last_finish_ms_ = 0;
  double all_in_backward_ms_ = 0;
};

}  // namespace detail

/// Times one step. With `overlap`, the all-reduce starts once every rank is in its last backward pass, and its tail
/// follows the last rank to finish. Without it, all of it does.
/// Throws std::invalid_argument for no ranks, a negative or non-finite time, or a slowdown that is not above 0.
[[nodiscard]] inline data_parallel_step simulate_data_parallel(const std::vector<rank_work>& ranks,
                                                               allreduce_time allreduce, bool overlap = true) {
  if (ranks.empty()) detail::throw_invalid_argument("a data-parallel step needs at least one rank");
  detail::check_time(allreduce.total_ms, "the all-reduce's total_ms");
  detail::check_time(allreduce.tail_ms, "the all-reduce's tail_ms");
  data_parallel_step step;
  detail::ring_clock clock;
  double all_costs_ms = 0;
  double all_finishes_ms = 0;
  for (std::size_t r = 0; r < ranks.size(); ++r) {
    const auto& [batches, slowdown] = ranks[r];
    detail::check_slowdown(slowdown, "rank ", r, ": slowdown");
    double costs_ms = 0;
    for (std::size_t b = 0; b < batches.size(); ++b) {
      detail::check_time(batches[b].cost_ms, "rank ", r, ", batch ", b, ": cost_ms");
      detail::check_time(batches[b].window_ms, "rank ", r, ", batch ", b, ": window_ms");
      costs_ms += batches[b].cost_ms;
    }
    const double finish_ms = slowdown * costs_ms;
    if (finish_ms > clock.last_finish_ms()) step.straggler = r;
    clock.add_rank(finish_ms, batches.empty() ? 0.0 : slowdown * batches.back().window_ms);
    step.finish_ms.push_back(finish_ms);
    all_costs_ms += costs_ms;
    all_finishes_ms += finish_ms;
  }
  const auto rank_count = static_cast<double>(ranks.size());
  for (const double finish_ms : step.finish_ms) step.wait_ms.push_back(clock.last_finish_ms() - finish_ms);
  if (all_finishes_ms > 0) step.imbalance = clock.last_finish_ms() / all_finishes_ms * rank_count;
  step.step_ms = clock.step_ms(allreduce, overlap);
  step.speedup = detail::ratio(all_costs_ms, step.step_ms);
  step.efficiency = step.speedup / rank_count;
  detail::check_no_overflow(step.step_ms + all_finishes_ms + step.speedup);
  return step;
}

}  // namespace snugbatch::cluster
