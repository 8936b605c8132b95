// Updates that are fair samples, and the worst steps first.
#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

TEST_CASE("with accumulation, each update is a fair sample of the lengths" * doctest::test_suite("large")) {
  const auto lengths = synthetic_lengths("read_speech", 12'000);
  for (const std::int64_t world_size : {1, 4}) {
    for (const std::int64_t accumulate : {2, 3, 8}) {
      const sb::sampler_options options{
          .world_size = world_size, .accumulate = accumulate, .worst_first = accumulate == 3, .buffer_size = 6000};
      for (const sb::figures& found : {sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200), options}),
                                       sb::measure(sb::streaming_sampler{lengths, sb::max_padded(200), options})}) {
        CHECK(found.length_bias < 0.01);
        CHECK(found.drift < 2);
      }
      CHECK(sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200), under_planner_1(options)}).length_bias >
            0.07);
    }
  }
}

TEST_CASE("ranks on their own shards make fair updates, and still draw similar lengths at each step") {
  const sb::sampler_options options{.accumulate = 4, .buffer_size = 4000, .sharded = true, .steps = 400};
  const auto shard = [&](std::uint64_t seed) {
    return sb::streaming_sampler{between(9000, 1, 20, seed), sb::max_padded(100), options};
  };
  CHECK(sb::measure(shard(1)).length_bias < 0.01);
  const seen_steps first = steps_of(shard(1).epoch(0));
  const seen_steps second = steps_of(shard(2).epoch(0));
  double apart = 0;
  for (std::size_t i = 0; i < 400; ++i)
    apart += std::abs(first[i][0].padded.lengths[0] - second[i][0].padded.lengths[0]);
  CHECK(apart / 400 < 1.5);  // Independent draws are 5 apart.
}

TEST_CASE("the figures say when a later epoch may exceed the worst batch of this one") {
  const sb::sampler_options options{.worst_first = true};
  CHECK(mentions(
      text_of(sb::measure(sb::bucketing_sampler{between(2000, 31, 32), sb::max_padded(100), options}).warnings),
      {"`worst_first`", "a later epoch"}));
  CHECK(sb::measure(sb::bucketing_sampler{repeated(2000, 10), sb::max_padded(100), options}).warnings.empty());
}

TEST_CASE("worst first starts with the longest sample, the most samples and the highest cost") {
  std::vector<double> one_long = repeated(999, 5);
  one_long.push_back(30);
  const auto check_worst = [](const auto& sampler, std::size_t samples) {
    std::array<double, 3> early{};
    std::array<double, 3> overall{};
    for (const auto& step : sampler.epoch(2)) {
      for (const auto& batch : step) {
        const sb::batch_shape shape = batch.shape();
        overall = {std::max(overall[0], shape.longest()), std::max(overall[1], static_cast<double>(shape.size())),
                   std::max(overall[2], sb::time_of(batch).cost)};
      }
      if (step.number() < 3) early = overall;
    }
    CHECK(early == overall);
    CHECK(each_seen_once(steps_of(sampler.epoch(2)), samples));
  };
  for (const auto& lengths : {one_long, between(1000, 1, 30)}) {
    for (const auto tail : {sb::tail_policy::split, sb::tail_policy::uneven}) {
      const sb::sampler_options options{.world_size = 3, .tail = tail, .worst_first = true};
      check_worst(sb::bucketing_sampler{lengths, sb::max_padded(100), options}, 1000);
      check_worst(sb::packing_sampler{lengths, sb::max_total(100), options}, 1000);
      check_worst(sb::streaming_sampler{lengths, sb::max_padded(100), options}, 1000);
    }
  }
}
