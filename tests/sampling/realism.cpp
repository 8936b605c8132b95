// Steps that are level under any likely time model, and updates that are fair samples.
#include <map>

#include "bench/planning.hpp"
#include "scenario.hpp"

namespace {

double worst_waste(const sb::figures& found) {
  return std::max({found.waste, found.waste_attention, found.waste_overhead});
}

sb::sampler_options under_planner_1(sb::sampler_options options) {
  options.planner = 1;
  return options;
}

}  // namespace

TEST_CASE("the other two wastes and the bias can be worked out by hand") {
  // The 99th percentile is 5 and the median 5, so a row takes d + d * d / 5, or d + 1.
  const sb::figures found =
      sb::measure(sb::sequential_sampler{std::vector{5, 5, 10, 0}, sb::max_count(2), {.world_size = 2}});
  CHECK(found.waste == doctest::Approx(1 - 20.0 / 40));
  CHECK(found.waste_attention == doctest::Approx(1 - 50.0 / 120));
  CHECK(found.waste_overhead == doctest::Approx(1 - 24.0 / 44));
  CHECK(found.length_bias == doctest::Approx(0));

  const auto bias_of = [](const std::vector<int>& lengths) {
    return sb::measure(sb::sequential_sampler{lengths, sb::max_count(2)}).length_bias;
  };
  CHECK(bias_of({1, 1, 3, 3}) == doctest::Approx(1));
  CHECK(bias_of({1, 3, 1, 3}) == doctest::Approx(0));
  CHECK(bias_of({2, 2, 2, 2}) == 0);
  CHECK(bias_of({}) == 0);
}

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

TEST_CASE("a long stream's figures are estimates, and say so" * doctest::test_suite("large")) {
  const auto lengths = synthetic_lengths("read_speech", 600'000);
  const sb::figures streamed = sb::measure(sb::streaming_sampler{lengths, sb::max_padded(200), {.world_size = 8}});
  CHECK(mentions(text_of(streamed.warnings), {"estimates", "one update in"}));
  const sb::figures exact =
      sb::measure(sb::streaming_sampler{std::span{lengths}.first(200'000), sb::max_padded(200), {.world_size = 8}});
  CHECK(exact.warnings.empty());
  CHECK(std::abs(streamed.waste_attention - exact.waste_attention) < 0.003);
  CHECK(streamed.length_bias == doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("a stated time model is trusted, and a checkpoint stores it") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const sb::sampler_options options{.world_size = 8};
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

TEST_CASE("a packed row is a fair sample, and a step's rows are level in attention too") {
  for (const auto& [name, budget] : {std::pair{"text", 32768}, {"text", 12000}, {"read_speech", 200}}) {
    const auto lengths = synthetic_lengths(name, 12'000);
    const sb::sampler_options options{.world_size = 8};
    const sb::figures before =
        sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), under_planner_1(options)});
    const sb::figures now = sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), options});
    CHECK(worst_waste(now) < 0.003);
    CHECK(now.length_bias < 0.01);
    CHECK(now.steps == before.steps);
    CHECK(now.repeat < 0.02);
  }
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

TEST_CASE("without shuffling, every epoch drops the same samples") {
  for (const sb::detail::sampler_entry& entry : sb::detail::sampler_table) {
    if (sb::detail::can(entry.kind, sb::detail::takes_order)) continue;
    const sb::sampler sampler{entry.kind,
                              sb::length_table{between(1000, 1, 20)},
                              sb::max_total(100),
                              {.world_size = 16, .shuffle = false, .tail = sb::tail_policy::drop}};
    REQUIRE(sampler.epoch(0).counts().dropped > 0);
    CHECK(steps_of(sampler.epoch(0)) == steps_of(sampler.epoch(1)));
  }
}

TEST_CASE("a size multiple that long samples cannot reach neither drops more samples nor calls for fillers") {
  std::vector<double> lengths = between(3000, 30, 2048);
  for (std::size_t i = 0; i < lengths.size(); i += 2) lengths[i] = 2048;
  for (const std::int64_t multiple : {8, 16, 64}) {
    sb::sampler_options options{.world_size = 8, .tail = sb::tail_policy::drop, .size_multiple = multiple};
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(8192), options};
    CHECK(sampler.epoch(0).counts().dropped < 1.5 * 3000 / static_cast<double>(sampler.steps()));

    options.tail = sb::tail_policy::split;
    options.buffer_size = 200;
    const sb::figures streamed = sb::measure(sb::streaming_sampler{lengths, sb::max_padded(8192), options});
    CHECK(streamed.fillers == 0);
    CHECK(streamed.steps < 1.25 * static_cast<double>(sampler.steps()));
  }
}

TEST_CASE("the figures say when a later epoch may exceed the worst batch of this one") {
  const sb::sampler_options options{.worst_first = true};
  CHECK(mentions(
      text_of(sb::measure(sb::bucketing_sampler{between(2000, 31, 32), sb::max_padded(100), options}).warnings),
      {"`worst_first`", "a later epoch"}));
  CHECK(sb::measure(sb::bucketing_sampler{repeated(2000, 10), sb::max_padded(100), options}).warnings.empty());
}

TEST_CASE("scaled by the epoch's mean update, every sample counts the same") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto weights_by = [&](sb::loss_scaling scale_by) {
    const sb::bucketing_sampler sampler{
        lengths, sb::max_padded(200), {.world_size = 2, .weight = sb::weight_by::samples, .scale_by = scale_by}};
    std::vector<double> each;
    double scales = 0;
    for (const sb::step& step : sampler.epoch(0)) {
      for (const sb::batch& batch : step) {
        each.push_back(batch.loss_scale() / static_cast<double>(batch.size()));
        scales += batch.loss_scale();
      }
    }
    CHECK(scales == doctest::Approx(2 * static_cast<double>(sampler.steps())));  // So the learning rate can stay.
    return std::ranges::max(each) / std::ranges::min(each);
  };
  CHECK(weights_by(sb::loss_scaling::update) > 10);
  CHECK(weights_by(sb::loss_scaling::epoch) == doctest::Approx(1));
  CHECK(weights_by(sb::sampler_options{}.scale_by) == doctest::Approx(1));
}

TEST_CASE("by default, an update keeps its plain mean where that favours no length, or must be kept") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto keeps_means = [](const sb::sampler& sampler) {
    return std::ranges::all_of(sampler.epoch(0), [](const sb::step& step) {
      return step[0].loss_scale() == step[0].share() * static_cast<double>(step.world_size());
    });
  };
  constexpr auto samples = sb::weight_by::samples;
  CHECK(keeps_means(sb::packing_sampler{lengths, sb::max_total(2000), {.world_size = 2}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_count(16), {.weight = samples}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_padded(200), {.weight = samples, .update_samples = 64}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_padded(200), {.weight = samples, .planner = 2}}));
  CHECK_FALSE(keeps_means(sb::bucketing_sampler{lengths, sb::max_count(16)}));
}
