// The ways to level, against the best that any arrangement of a few batches can do.
#include <algorithm>
#include <array>

#include <snugbatch/planning/level/level.hpp>
#include <snugbatch/samplers/split_batch.hpp>

#include "sampling/scenario.hpp"

namespace {

double time_of_pairs(const sb::detail::index_vector& schedule, const std::vector<sb::detail::hedged_time>& times) {
  double sum = 0;
  for (std::size_t first = 0; first < schedule.size(); first += 2) {
    for (std::size_t model = 0; model < 3; ++model)
      sum += std::max(times[schedule[first]][model], times[schedule[first + 1]][model]);
  }
  return sum;
}

}  // namespace

TEST_CASE("swapping batches comes within 5% of the best steps, and within 0.5% on average") {
  constexpr int trials = 50;
  double excess = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    sb::detail::random_engine random{seed};
    std::vector<sb::detail::hedged_time> times(6);
    for (auto& time : times) {
      for (float& each : time) each = static_cast<float>(1 + random.unit());
    }
    sb::detail::index_vector schedule = sb::detail::first_indices(times.size());
    double least = time_of_pairs(schedule, times);
    while (std::ranges::next_permutation(schedule).found) least = std::min(least, time_of_pairs(schedule, times));
    sb::detail::batch_swapper{schedule, times, 2}.refine(1000);
    CAPTURE(seed);
    CHECK(time_of_pairs(schedule, times) <= 1.05 * least);
    excess += time_of_pairs(schedule, times) / least - 1;
  }
  CHECK(excess / trials < 0.005);
}

TEST_CASE("moving samples comes within 5% of the best split between two ranks, and within 1% on average") {
  constexpr int trials = 50;
  double excess = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    const std::vector<double> lengths = between(10, 1, 20, seed);
    double least = 200;
    for (unsigned first_rank = 0; first_rank < 1U << lengths.size(); ++first_rank) {
      std::array<double, 2> sums{};
      for (std::size_t sample = 0; sample < lengths.size(); ++sample)
        sums.at(first_rank >> sample & 1U) += lengths[sample];
      least = std::min(least, std::max(sums[0], sums[1]));
    }
    const sb::plan split =
        sb::split_batch(lengths, sb::max_total(200) && sb::balance_by(sb::row_time{}), {.world_size = 2});
    const double slowest = std::max(split[0][0].shape().total(), split[0][1].shape().total());
    CAPTURE(seed);
    CHECK(slowest <= 1.05 * least);
    excess += slowest / least - 1;
  }
  CHECK(excess / trials < 0.01);
}
