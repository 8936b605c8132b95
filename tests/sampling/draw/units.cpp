// Durations, floats and tables of sizes as lengths and limits.
#include <chrono>
#include <map>

#include "sampling/scenario.hpp"

#include <snugbatch/analysis/promises.hpp>

using namespace std::chrono_literals;

TEST_CASE("durations in any mix of units plan as seconds do") {
  std::vector<std::chrono::milliseconds> durations;
  std::vector<double> seconds;
  for (const double length : between(500, 300, 20'000)) {
    durations.emplace_back(static_cast<int>(length));
    seconds.push_back(std::floor(length) / 1000);
  }
  const sb::sampler_options options{.world_size = 2};
  const auto bucketed = [&](const auto& lengths, const auto& limits) {
    return steps_of(sb::bucketing_sampler{lengths, limits, options}.epoch(0));
  };
  const seen_steps expected = bucketed(seconds, sb::max_padded(120) && sb::max_count(16));
  CHECK(bucketed(durations, sb::max_duration(2min) && sb::max_cuts(16)) == expected);
  CHECK(bucketed(durations, sb::max_padded(120'000'000us) && sb::max_cuts(16)) == expected);
  CHECK(bucketed(seconds, sb::max_duration(120) && sb::max_cuts(16)) == expected);
  CHECK(bucketed(durations, sb::max_quadratic(2min, 30.0s)) == bucketed(seconds, sb::max_quadratic(120, 30)));
  CHECK(steps_of(sb::packing_sampler{durations, sb::max_total(1min)}.epoch(0)) ==
        steps_of(sb::packing_sampler{seconds, sb::max_total(60)}.epoch(0)));
  CHECK(steps_of(sb::streaming_sampler{durations, sb::max_duration(1min), {.buffer_size = 100}}.epoch(0)) ==
        steps_of(sb::streaming_sampler{seconds, sb::max_duration(60), {.buffer_size = 100}}.epoch(0)));
  CHECK(sb::max_duration(3s).fits(sb::shape_of({1500ms, 1s})));
  CHECK_FALSE(sb::max_duration(3s).fits(sb::shape_of({1501ms, 1s})));
}

TEST_CASE("durations and bare numbers do not mix") {
  const std::vector durations{1500ms, 2500ms};
  const auto made = [](const auto& lengths, const auto& limits, const sb::sampler_options& options = {}) {
    return refusal([&] { return sb::bucketing_sampler{lengths, limits, options}; });
  };
  CHECK(mentions(made(durations, sb::max_duration(60'000)), {"bare number", "lengths are durations"}));
  CHECK(mentions(made(durations, sb::runtime_limits{.max_total = 60}), {"`max_total`", "bare number"}));
  CHECK(mentions(made(std::vector{1500, 2500}, sb::max_duration(60s)), {"is a duration", "lengths are bare"}));
  CHECK(mentions(made(durations, sb::max_duration(9s), {.length_multiple = 10}), {"`length_multiple`"}));
  CHECK(mentions(made(durations, sb::max_duration(9s), {.buckets = sb::buckets::edges({2000})}), {"`buckets`"}));
  CHECK(
      mentions(made(durations, sb::max_duration(9s) && sb::balance_by(sb::row_time{.quadratic = 30})), {"`row_time`"}));
  CHECK(mentions(made(durations, sb::max_count_by_length({{3000, 4}})), {"`max_count_by_length`", "bare number"}));
  CHECK(mentions(made(std::vector<sb::sample_lengths>{1s, 2.0}, sb::max_cuts(2)), {"sample 1", "duration"}));
  CHECK(mentions(refusal([] { return sb::max_duration(9s, {.quadratic = 30}); }), {"`quadratic`", "max_quadratic"}));
  CHECK(mentions(refusal([&] { return steps_of(sb::streaming_sampler{durations, sb::max_padded(9)}.epoch(0)); }),
                 {"bare number"}));

  const std::vector<std::pair<std::chrono::milliseconds, int>> audio_and_tokens{{1500ms, 12}, {2500ms, 30}};
  CHECK(mentions(made(audio_and_tokens, sb::max_duration(60s)), {"would add durations to bare numbers"}));
  const auto each_axis = sb::max_duration(5s, {.axis = 0}) && sb::max_padded(60, {.axis = 1});
  CHECK(sb::bucketing_sampler{audio_and_tokens, each_axis}.steps() == 1);
}

TEST_CASE("a float stands for the decimal that it was written as") {
  const std::vector lengths{16.7F, 0.3F};
  for (const auto shapes : {std::optional<std::int64_t>{}, std::optional<std::int64_t>{1}}) {
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(16.7), {.max_shapes = shapes}};
    CHECK(sampler.lengths().length(0) == double{16.7F});
    CHECK(sb::measure(sampler).over_budget == 0);
    CHECK(sb::measure(sb::streaming_sampler{lengths, sb::max_padded(16.7)}).over_budget == 0);
    if (shapes) CHECK(sampler.epoch(0)[0][0].pad_shape() == sampler.epoch(0)[1][0].pad_shape());
  }
  CHECK(sb::measure(sb::packing_sampler{lengths, sb::max_total(16.7)}).over_budget == 0);
  CHECK(mentions(refusal([] { return sb::bucketing_sampler{std::vector{16.700001}, sb::max_padded(16.7)}; }),
                 {"even alone"}));
  CHECK(mentions(refusal([] { return sb::bucketing_sampler{std::vector{16.70001F}, sb::max_padded(16.7)}; }),
                 {"even alone"}));

  const auto padded = [](float length, std::int64_t planner) {
    const sb::sampler_options options{.length_multiple = 0.1, .planner = planner};
    return sb::bucketing_sampler{std::vector{length}, sb::max_padded(1e4), options}
        .epoch(0)[0][0]
        .pad_shape()
        .lengths[0];
  };
  for (int tenths = 1; tenths < 3000; tenths += 7)
    CHECK(padded(static_cast<float>(tenths) / 10, 2) == doctest::Approx(tenths / 10.0));
  CHECK(padded(0.31F, 2) == doctest::Approx(0.4));
  CHECK(padded(0.3F, 1) == doctest::Approx(0.4));
}

TEST_CASE("a table of sizes limits each batch by its longest sample") {
  const auto table = sb::max_count_by_length({{5, 64}, {10, 24}, {20, 8}});
  const auto lengths = between(5000, 1, 20);
  const auto check_sizes = [](const auto& steps) {
    std::size_t fullest = 0;
    for (const auto& step : steps) {
      for (const auto& batch : step) {
        const double longest = batch.shape().longest();
        CHECK(batch.size() <= (longest <= 5 ? 64U : longest <= 10 ? 24U : 8U));
        fullest = std::max(fullest, batch.size());
      }
    }
    CHECK(fullest > 56);
  };
  const sb::bucketing_sampler sampler{lengths, table, {.world_size = 2}};
  check_sizes(sampler.epoch(0));
  check_sizes(sb::streaming_sampler{lengths, table, {.buffer_size = 2000}}.epoch(0));
  CHECK(sb::check_promises(sampler));
  CHECK(table.fits(sb::batch_shape::uniform(64, 5)));
  CHECK_FALSE(table.fits(sb::batch_shape::uniform(25, 5.01)));

  // The checkpoint holds the table, so it can change in mid-epoch.
  const sb::epoch_view first = sampler.epoch(0);
  const sb::bucketing_sampler smaller{lengths, sb::max_count_by_length(std::map<double, int>{{8, 10}, {20, 3}})};
  const sb::epoch_view rest = smaller.resume(sb::checkpoint::parse(first.state(40).to_string()));
  CHECK(each_seen_once(joined(steps_of(first, 40), steps_of(rest)), lengths.size()));

  CHECK(sb::bucketing_sampler{std::vector{900ms, 900ms, 1100ms}, sb::max_count_by_length({{1s, 2}, {1500ms, 1}})}
            .steps() == 2);
  CHECK(
      mentions(refusal([&] { return sb::bucketing_sampler{std::vector{3, 21}, table}; }), {"sample 1", "ends at 20"}));
  CHECK(mentions(refusal([] { return sb::max_count_by_length({{5, 8}, {10, 9}}); }), {"{10, 9}", "must not rise"}));
  CHECK(mentions(refusal([] { return sb::max_count_by_length({{5, 8}, {5, 4}}); }), {"{5, 4}"}));
  CHECK(mentions(refusal([] { return sb::max_count_by_length({{5, 0}}); }), {"{5, 0}"}));
  CHECK(mentions(refusal([] { return sb::max_count_by_length({{5s, 2}, {9, 1}}); }), {"both durations and bare"}));
}

TEST_CASE("a cost that falls, or is only a test, is an error and never a batch over budget") {
  const auto lengths = between(3000, 1, 20);
  const sb::runtime_limits test{.cost = [](const sb::batch_shape& shape) { return shape.total() <= 200; },
                                .max_cost = 1};
  CHECK(mentions(refusal([&] { return sb::bucketing_sampler{lengths, test}.epoch(0); }),
                 {"`cost` gives 0", "never falls"}));

  const auto with_padding = [](const sb::batch_shape& shape) {
    return shape.total() + 20 * (static_cast<double>(shape.size()) * shape.longest() - shape.total());
  };
  int refused = 0;
  for (const std::size_t samples : {300U, 3000U, 120'000U}) {
    try {
      CHECK(sb::measure(sb::bucketing_sampler{between(samples, 1, 20), sb::at_most(with_padding, 200)}).over_budget ==
            0);
    } catch (const std::invalid_argument& error) {
      refused += mentions(error.what(), {"over `max_cost` 200"}) ? 1 : 0;
    }
  }
  CHECK(refused > 0);
}
