#include <snugbatch/samplers/split_batch.hpp>

#include "sampling/scenario.hpp"

TEST_CASE("a short last batch borrows samples") {
  const sb::sequential_sampler sampler{repeated(11, 1), sb::max_count(5), {.min_count = 3}};
  CHECK(sizes_of(sampler.epoch(0)) == std::vector<std::size_t>{5, 3, 3});
  CHECK(each_seen_once(steps_of(sampler.epoch(0)), 11));
}

TEST_CASE("a sample of which the least count does not fit is oversize") {
  std::vector<double> lengths = between(100, 1, 25);
  lengths[7] = 26;
  CHECK(mentions(
      refusal<sb::sample_error>([&] { return sb::bucketing_sampler{lengths, sb::max_padded(100), {.min_count = 4}}; }),
      {"sample 7 ", "`min_count` 4"}));
  const sb::epoch_view epoch =
      sb::packing_sampler{lengths, sb::max_total(100), {.oversize = sb::oversize_policy::skip, .min_count = 4}}.epoch(
          0);
  CHECK(epoch.counts() == sb::policy_counts{.skipped = 1});
  CHECK(std::ranges::min(sizes_of(epoch)) >= 4);
}

TEST_CASE("ranks without samples enough get fillers of the least count, also after a resume") {
  const auto lengths = repeated(30, 1);
  const sb::epoch_view epoch = sb::bucketing_sampler{lengths, sb::max_count(5), {.min_count = 4}}.epoch(0);
  const sb::epoch_view rest =
      sb::bucketing_sampler{lengths, sb::max_count(5), {.world_size = 4, .min_count = 4}}.resume(epoch.state(4));
  CHECK(sizes_of(rest) == std::vector<std::size_t>{5, 5, 5, 5});
  CHECK(rest.counts().fillers == 10);
  CHECK(each_seen_once(joined(steps_of(epoch, 4), steps_of(rest)), 30));
}

TEST_CASE("samples that cannot all be in full batches are an error, or are dropped") {
  const auto planned = [](std::size_t samples, sb::tail_policy tail) {
    return sb::bucketing_sampler{repeated(samples, 1), sb::max_count(4), {.tail = tail, .min_count = 4}};
  };
  CHECK(mentions(refusal([&] { return planned(10, sb::tail_policy::split); }),
                 {"`min_count` 4", "10 samples", "`tail` to drop"}));
  CHECK(mentions(refusal([&] { return planned(3, sb::tail_policy::split); }), {"`min_count` 4", "3 samples"}));
  CHECK(sizes_of(planned(10, sb::tail_policy::drop).epoch(0)) == std::vector<std::size_t>{4, 4});
}

TEST_CASE("the least count costs next to no padding or steps on many ranks") {
  const auto lengths = synthetic_lengths("read_speech", 5000);
  const double budget = 4 * std::ranges::max(lengths);
  const sb::figures plain = sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(budget), {.world_size = 64}});
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(budget), {.world_size = 64, .min_count = 4}};
  CHECK(std::ranges::min(sizes_of(sampler.epoch(0))) == 4);
  CHECK(sb::measure(sampler).steps == plain.steps);
  CHECK(sb::measure(sampler).waste < plain.waste + 0.02);
}

TEST_CASE("split updates keep the least count, and too few samples at the end join the last update") {
  const sb::bucketing_sampler sampler{
      repeated(25, 1), sb::max_count(8), {.world_size = 2, .update_samples = 12, .min_count = 3}};
  CHECK(sampler.updates() == 2);
  CHECK(std::ranges::min(sizes_of(sampler.epoch(0))) == 6);
  CHECK(each_seen_once(steps_of(sampler.epoch(0)), 25));
  const std::vector<double> lengths{10, 1, 1, 1, 1, 1};
  CHECK(sizes_of(sb::split_batch(lengths, sb::max_total(40), {.world_size = 2, .min_count = 3})) ==
        std::vector<std::size_t>{3, 3});
}

TEST_CASE("what the least count cannot do is refused by name") {
  const auto refused = [](const sb::sampler_options& options) {
    return refusal([&] { return sb::bucketing_sampler{repeated(9, 1), sb::max_count(4), options}; });
  };
  CHECK(mentions(refused({.min_count = 0}), {"`min_count`", "got 0"}));
  CHECK(mentions(refused({.min_count = 5}), {"`min_count` 5", "`max_count` 4"}));
  CHECK(mentions(refused({.planner = 2, .min_count = 2}), {"`min_count`", "`planner`"}));
  CHECK(mentions(refused({.oversize = sb::oversize_policy::alone, .min_count = 2}), {"`min_count`", "alone"}));
  CHECK(mentions(refusal([] { return sb::streaming_sampler{repeated(9, 1), sb::max_count(4), {.min_count = 4}}; }),
                 {"`min_count`", "`tail` to drop"}));
}
