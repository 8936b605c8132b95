// Steps that are level under any likely time model.
#include <map>
#include <numeric>

#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

TEST_CASE("steps hedge under every limit, bucket policy and number of axes" * doctest::test_suite("large")) {
  const sb::length_table speech{synthetic_lengths("long_tailed", 20'000)};
  const auto check = [](const sb::length_table& lengths, const sb::runtime_limits& limits,
                        sb::sampler_options options) {
    options.world_size = 8;
    const sb::figures before = sb::measure(sb::bucketing_sampler{lengths, limits, under_planner_1(options)});
    const sb::figures now = sb::measure(sb::bucketing_sampler{lengths, limits, options});
    CHECK(worst_waste(now) < 0.9 * worst_waste(before));
    CHECK(now.waste < before.waste + 0.02);
    CHECK(now.steps == before.steps);
    CHECK(now.repeat == doctest::Approx(before.repeat));
  };
  check(speech, {.max_padded = 200}, {});
  check(speech, {.max_total = 200}, {});
  check(speech, {.max_padded = 200, .max_count = 40}, {});
  check(speech, {.max_padded = 600, .quadratic = 40}, {});
  check(speech, {.max_padded = 200}, {.buckets = sb::buckets::fixed_ratio(1.1)});
  check(speech, {.max_padded = 200}, {.tail = sb::tail_policy::uneven, .size_multiple = 2, .length_multiple = 0.1});
  check(paired_lengths(20'000), {.max_padded = 400}, {});
}

TEST_CASE("a stream's steps hedge too") {
  const auto lengths = synthetic_lengths("long_tailed", 50'000);
  const auto figures_of = [](const std::vector<double>& source, const sb::sampler_options& options) {
    return sb::measure(sb::streaming_sampler{source, sb::max_padded(200), options});
  };
  const sb::figures now = figures_of(lengths, {.world_size = 8});
  CHECK(worst_waste(now) < 0.6 * worst_waste(figures_of(lengths, {.world_size = 8, .planner = 1})));
  CHECK(now.warnings.empty());
}

TEST_CASE("a stated time model is trusted, and a checkpoint stores it") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const sb::sampler_options options{.world_size = 8, .planner = 2};
  const auto made = [&](const auto& limits) { return sb::bucketing_sampler{lengths, limits, options}; };
  const auto linear = sb::max_padded(200) && sb::balance_by(sb::row_time{});
  CHECK(sb::measure(made(linear)).waste < sb::measure(made(sb::max_padded(200))).waste);
  CHECK(steps_of(made(linear).epoch(0)) ==
        steps_of(sb::bucketing_sampler{lengths, sb::max_padded(200), under_planner_1(options)}.epoch(0)));

  const sb::row_time rows{.quadratic = 20, .overhead = 0.5};
  const sb::epoch_view epoch = made(sb::max_padded(200) && sb::balance_by(rows)).epoch(0);
  CHECK(steps_of(epoch) == steps_of(made(sb::runtime_limits{.max_padded = 200, .time_model = rows}).epoch(0)));
  const double longest = epoch[0][0].shape().longest();
  CHECK(sb::time_of(epoch[0][0]).cost ==
        doctest::Approx(static_cast<double>(epoch[0][0].size()) * (0.5 + longest + longest * longest / 20)));
  const sb::epoch_view rest = made(sb::max_padded(200)).resume(sb::checkpoint::parse(epoch.state(5).to_string()));
  CHECK(each_seen_once(joined(steps_of(epoch, 5), steps_of(rest)), lengths.size()));

  const sb::batch unpadded = made(sb::max_total(200) && sb::balance_by(sb::row_time{})).epoch(0)[0][0];
  CHECK(sb::time_of(unpadded).cost == unpadded.shape().total());
  CHECK(mentions(refusal([&] { return made(sb::max_padded(200) && sb::balance_by(sb::row_time{.quadratic = 0})); }),
                 {"`time_model`", "got 0"}));
}

TEST_CASE("under max_shapes, no more steps mix shapes than must") {
  const sb::bucketing_sampler sampler{
      synthetic_lengths("text", 20'000), sb::max_padded(32768), {.world_size = 4, .max_shapes = 12}};
  std::map<double, std::int64_t> batches_by_length;
  std::int64_t steps_of_one_shape = 0;
  for (const seen_step& step : steps_of(sampler.epoch(0))) {
    for (const seen_batch& batch : step) ++batches_by_length[batch.padded.lengths[0]];
    steps_of_one_shape += std::ranges::count(step, step[0].padded, &seen_batch::padded) == 4 ? 1 : 0;
  }
  for (const auto& [length, batches] : batches_by_length) steps_of_one_shape -= batches / 4;
  CHECK(steps_of_one_shape == 0);
}

TEST_CASE("a limit of the caller's is not taken for time") {
  const auto by_table = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) / (shape.longest() < 5 ? 40 : shape.longest() < 15 ? 13 : 8);
  };
  const auto lengths = synthetic_lengths("read_speech", 30'000);
  const sb::bucketing_sampler sampler{lengths, sb::at_most(by_table, 1), {.world_size = 8}};
  double padded = 0;
  for (const sb::step& step : sampler.epoch(0)) {
    for (const sb::batch& batch : step) padded += static_cast<double>(batch.size()) * batch.shape().longest();
  }
  const sb::figures found = sb::measure(sampler);
  CHECK(found.padding == doctest::Approx(1 - sampler.lengths().total()[0] / padded));
  CHECK(found.waste < 0.01);
  CHECK(found.time_model == "count x longest");
}

TEST_CASE("the baselines deal batches to the ranks in turn") {
  const std::vector<double> lengths{4, 4, 4, 12, 6, 6, 3, 3, 3, 3};
  const sb::epoch_view epoch = sb::sequential_sampler{lengths, sb::max_padded(12), {.world_size = 2}}.epoch(0);
  CHECK(batches_of(epoch) == index_lists{{0, 1, 2}, {3}, {4, 5}, {6, 7, 8, 9}});
  CHECK(epoch[1][0].rank() == 0);
  CHECK(epoch[1][1].size() == 4);
  CHECK_THROWS_AS(static_cast<void>(epoch[2]), std::out_of_range);
  CHECK(batches_of(sb::sorted_sampler{std::vector{1, 6, 3}, sb::max_count(1)}.epoch(0)) == index_lists{{1}, {2}, {0}});
}

TEST_CASE("under accumulation all updates are about as full, and ranks are level on their sums") {
  const auto lengths = synthetic_lengths("text", 6000);
  const sb::sampler_options options{.world_size = 16, .accumulate = 4};
  const auto check_updates = [](const sb::sampler& sampler) {
    std::vector<double> weights;
    std::vector<double> sums(16);
    for (const sb::step& step : sampler.epoch(0)) {
      for (const sb::batch& batch : step) sums[static_cast<std::size_t>(batch.rank())] += sb::time_of(batch).cost;
      CHECK(step.ends_update() == (step.number() % 4 == 3));
      if (!step.ends_update()) continue;
      weights.push_back(std::accumulate(sums.begin(), sums.end(), 0.0));
      CHECK(std::ranges::min(sums) > 0.93 * std::ranges::max(sums));
      std::ranges::fill(sums, 0);
    }
    CHECK(std::ranges::min(weights) > 0.9 * std::ranges::max(weights));
  };
  check_updates(sb::packing_sampler{lengths, sb::max_total(32768), options});
  check_updates(sb::bucketing_sampler{lengths, sb::max_padded(32768), options});
}
