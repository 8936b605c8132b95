// Plans and figures count every axis.
#include <snugbatch/analysis/score.hpp>

#include "sampling/scenario.hpp"

namespace {

std::vector<sb::sample_lengths> frames_and_tokens(std::size_t count) {
  const auto tokens = between(count, 2, 60, 1);
  std::vector<sb::sample_lengths> pairs;
  for (const double frames : between(count, 20, 400)) pairs.push_back({frames, tokens[pairs.size()]});
  return pairs;
}

double transducer(const sb::batch_shape& shape) {
  return static_cast<double>(shape.size()) * shape.longest(0) * (shape.longest(1) + 1);
}

}  // namespace

TEST_CASE("without shuffling, several axes pad no more than the narrowest shuffled buckets") {
  const auto pairs = frames_and_tokens(6000);
  const sb::bucketing_sampler fixed{pairs, sb::max_padded(4000), {.shuffle = false}};
  CHECK(steps_of(fixed.epoch(0)) == steps_of(fixed.epoch(1)));
  CHECK(sb::measure(fixed).padding <
        1.1 * sb::measure(sb::bucketing_sampler{pairs, sb::max_padded(4000), {.max_repeat = 1}}).padding);
}

TEST_CASE("a cost that grows with each axis is the time model, and a table of sizes is not") {
  const auto pairs = frames_and_tokens(6000);
  const auto limit = sb::at_most(transducer, 100'000);
  const sb::bucketing_sampler planned{pairs, limit, {.world_size = 4}};
  CHECK(planned.time_model() == "the caller's cost");
  CHECK(steps_of(planned.epoch(0)) ==
        steps_of(sb::bucketing_sampler{pairs, limit && sb::balance_by(transducer), {.world_size = 4}}.epoch(0)));
  double real = 0;
  for (const sb::sample_lengths& each : pairs) real += each[0] * (each[1] + 1);
  double occupied = 0;
  for (const sb::step& step : planned.epoch(0)) {
    double slowest = 0;
    for (const sb::batch& batch : step) slowest = std::max(slowest, transducer(batch.shape()));
    occupied += 4 * slowest;
  }
  CHECK(sb::measure(planned).waste == doctest::Approx(1 - real / occupied));
  CHECK(sb::score(pairs, planned.epoch(0), limit).waste == doctest::Approx(1 - real / occupied));

  const auto by_table = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) / (shape.longest(0) < 200 ? 16 : 8) * (shape.longest(1) < 30 ? 1 : 2);
  };
  CHECK(sb::bucketing_sampler{pairs, sb::at_most(by_table, 1)}.time_model() == "count x longest, summed over the axes");
}

TEST_CASE("many samples under two budgets are packed in parts, and as tightly" * doctest::test_suite("large")) {
  const auto pairs = frames_and_tokens(70'000);
  const sb::runtime_limits limits{.max_total_per_axis = {2000, 300}};
  const sb::packing_sampler in_parts{pairs, limits};
  const sb::packing_sampler at_once{pairs, limits, {.planner = 2}};
  const sb::figures found = sb::measure(in_parts);
  CHECK(found.missing + found.duplicated + found.over_budget == 0);
  CHECK(in_parts.steps() <= at_once.steps() + at_once.steps() / 200);
}
