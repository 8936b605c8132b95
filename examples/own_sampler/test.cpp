// Unit tests for your own samplers and limits, with doctest.
#include <doctest/doctest.h>

#include <range/v3/view/take.hpp>

#include "orders.hpp"

namespace sb = snugbatch;

TEST_CASE("the samplers keep the promises") {
  const auto seconds = some_seconds(5000);
  const sb::sampler_options options{.world_size = 4, .accumulate = 2};
  CHECK(sb::check_promises(sb::custom_sampler{noisy_sort, seconds, sb::max_duration(200), options}));
  CHECK(sb::check_promises(sb::custom_sampler{alternated_sort{500}, seconds, sb::max_duration(200), options}));
}

TEST_CASE("a limit on attention's memory is sound") {
  const auto scores = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) * shape.longest() * shape.longest();
  };
  CHECK(sb::check_promises(sb::at_most(scores, 4000) && sb::max_cuts(64), {.longest = 20}));
}

TEST_CASE("a run that is stopped on 4 GPUs goes on on 3") {
  const auto seconds = some_seconds(5000);
  std::vector<int> times_seen(seconds.size());
  std::optional<sb::checkpoint> saved;
  const auto train = [&](std::int64_t gpus, int most_steps) {
    const sb::custom_sampler sampler{noisy_sort, seconds, sb::max_duration(200), {.world_size = gpus}};
    for (const auto& step : sampler.epochs(2, saved) | ranges::views::take(most_steps)) {
      for (const sb::batch& batch : step) {
        for (const auto sample : batch) ++times_seen[sample];
      }
      saved = step.state();
    }
  };
  train(4, 20);
  train(3, 1000);
  CHECK(times_seen == std::vector<int>(seconds.size(), 2));
}
