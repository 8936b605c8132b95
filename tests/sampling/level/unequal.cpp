// `rank_memory` and `rank_speed`. promises.cpp tries them with every other setting.
#include <set>

#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/analysis/score.hpp>
#include <snugbatch/samplers/split_batch.hpp>

#include "sampling/scenario.hpp"

namespace {

sb::sampler_options on_gpus(std::vector<double> memory, std::vector<double> speed, sb::sampler_options options = {}) {
  options.world_size = std::max(std::ssize(memory), std::ssize(speed));
  options.rank_memory = std::move(memory);
  options.rank_speed = std::move(speed);
  return options;
}

sb::sampler_options two_weak_of_four(sb::sampler_options options = {}) {
  return on_gpus({1, 0.5, 1, 0.5}, {1, 0.6, 1, 0.6}, std::move(options));
}

// Of `two_weak_of_four`: how many times as long as the ideal the steps take. It checks each rank's budget too.
double time_over_ideal(const seen_steps& steps, const std::vector<double>& lengths, double budget, bool packed) {
  double time = 0;
  for (const seen_step& step : steps) {
    double slowest = 0;
    for (std::size_t rank = 0; rank < step.size(); ++rank) {
      double total = 0;
      for (const std::int64_t index : step[rank].indices) total += lengths[static_cast<std::size_t>(index)];
      const double cost = packed ? total : static_cast<double>(step[rank].padded.size) * step[rank].padded.lengths[0];
      CHECK(cost <= budget * (rank % 2 == 0 ? 1 : 0.5) * (1 + 1e-9));
      slowest = std::max(slowest, cost / (rank % 2 == 0 ? 1 : 0.6));
    }
    time += slowest;
  }
  CHECK(each_seen_once(steps, lengths.size()));
  return time * 3.2 / std::reduce(lengths.begin(), lengths.end());
}

}  // namespace

TEST_CASE("a rank of half the speed gets half the samples, and its loss counts half as much") {
  const sb::bucketing_sampler sampler{repeated(24, 10), sb::max_padded(40), on_gpus({}, {1, 0.5})};
  CHECK(sizes_of(sampler.epoch(0)) == std::vector<std::size_t>{4, 2, 4, 2, 4, 2, 4, 2});
  CHECK(sampler.epoch(0)[0][0].loss_scale() == doctest::Approx(4.0 / 3));
  CHECK(sampler.epoch(0)[0][1].loss_scale() == doctest::Approx(2.0 / 3));
  const sb::figures found = sb::measure(sampler);
  CHECK(found.idle == 0);
  CHECK(found.waste_attention == doctest::Approx(0));
  CHECK(found.time == 160);
}

TEST_CASE("rank_memory scales every budget, above 1 too, and a count never below one sample") {
  const auto sizes = [](const auto& limits, std::size_t samples) {
    return sizes_of(sb::bucketing_sampler{repeated(samples, 10), limits, on_gpus({0.5, 2}, {1, 4})}.epoch(0));
  };
  CHECK(sizes(sb::max_padded(40), 20) == std::vector<std::size_t>{2, 8, 2, 8});
  CHECK(sizes(sb::max_count(4), 20) == std::vector<std::size_t>{2, 8, 2, 8});
  CHECK(sizes(sb::max_count(1), 6) == std::vector<std::size_t>{1, 2, 1, 2});
}

TEST_CASE("an epoch on unequal GPUs takes within 5% of the ideal") {
  const auto lengths = synthetic_lengths("read_speech", 6000);
  const auto padded = [&](const sb::sampler_options& options) {
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(200), two_weak_of_four(options)};
    return time_over_ideal(steps_of(sampler.epoch(0)), lengths, 200, false);
  };
  CHECK(padded({}) < 1.05);
  CHECK(padded({.accumulate = 4, .worst_first = true}) < 1.05);
  CHECK(padded({.update_samples = 1000}) < 1.05);
  const sb::packing_sampler packed{lengths, sb::max_total(200), two_weak_of_four()};
  CHECK(time_over_ideal(steps_of(packed.epoch(0)), lengths, 200, true) < 1.01);
  const sb::streaming_sampler stream{lengths, sb::max_padded(200), two_weak_of_four({.buffer_size = 4000})};
  CHECK(time_over_ideal(steps_of(stream.epoch(0)), lengths, 200, false) < 1.05);

  const sb::bucketing_sampler sampler{lengths, sb::max_padded(200), two_weak_of_four()};
  const sb::figures found = sb::measure(sampler);
  CHECK(1 / (1 - found.waste) == doctest::Approx(padded({})));
  CHECK(found.repeat < 0.06);
  CHECK(sb::check_promises(sampler).broken.empty());
}

TEST_CASE("mixed steps on unequal GPUs are fair samples of the lengths") {
  const sb::figures found =
      sb::measure(sb::bucketing_sampler{synthetic_lengths("read_speech", 6000), sb::max_padded(200),
                                        two_weak_of_four({.step_lengths = sb::step_mixing::mixed})});
  CHECK(found.length_bias < 0.05);
  CHECK(found.idle < 0.08);
}

TEST_CASE("a time model's fixed part is slower on a slow rank too") {
  // (20 + 100) / 1 = (20 + 40) / 0.5.
  const auto limits = sb::max_padded(100) && sb::balance_by(sb::row_time{.fixed = 20});
  const sb::bucketing_sampler sampler{repeated(28, 10), limits, on_gpus({}, {1, 0.5})};
  CHECK(sizes_of(sampler.epoch(0)) == std::vector<std::size_t>{10, 4, 10, 4});
  CHECK(sb::measure(sampler).time == doctest::Approx(240));
}

TEST_CASE("a long sample goes only to a rank that can hold it, and is oversize only if none can") {
  const std::vector<double> lengths{150, 150, 150, 40, 40, 40};
  for (const seen_step& step :
       steps_of(sb::bucketing_sampler{lengths, sb::max_padded(100), on_gpus({0.5, 2}, {})}.epoch(0))) {
    CHECK(step[0].padded == sb::padded_shape{1, 40.0});
    CHECK(step[1].padded == sb::padded_shape{1, 150.0});
  }
  CHECK(mentions(refusal([&] { return sb::bucketing_sampler{lengths, sb::max_padded(200), on_gpus({0.5, 0.7}, {})}; }),
                 {"sample 0 has length 150", "`max_padded` 200 times the largest `rank_memory`, 0.7"}));
}

TEST_CASE("a rank that can hold too few samples gets fillers that fit it, also after a resume") {
  const std::vector<double> lengths{90, 90, 90, 90, 10};
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(100), on_gpus({1, 0.5}, {})};
  CHECK(sampler.epoch(0).counts().fillers == 3);
  for (std::int64_t stop = 0; stop < 4; ++stop) {
    const sb::bucketing_sampler other{lengths, sb::max_padded(100), on_gpus({0.4, 1}, {})};
    for (const seen_step& step : steps_of(other.resume(sampler.epoch(0).state(stop))))
      CHECK(step[0].indices == std::vector<std::int64_t>{4});
  }
  CHECK(mentions(
      refusal([&] { return sb::bucketing_sampler{lengths, sb::max_padded(100), on_gpus({1, 0.05}, {})}.epoch(0); }),
      {"`rank_memory` leaves rank 1", "0.05", "length 10"}));
}

TEST_CASE("rows for unequal GPUs keep samples apart, also where one label has most of them") {
  const auto lengths = between(900, 1, 20);
  std::vector<int> labels(lengths.size());
  for (std::size_t at = 0; at < labels.size(); at += 3) labels[at] = static_cast<int>(at);
  const seen_steps steps =
      steps_of(sb::packing_sampler{lengths, sb::max_total(200), two_weak_of_four({.keep_apart = labels})}.epoch(0));
  CHECK(each_seen_once(steps, lengths.size()));
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step)
      CHECK(std::ranges::count(batch.indices, 0,
                               [&](std::int64_t index) { return labels[static_cast<std::size_t>(index)]; }) <= 1);
  }
}

TEST_CASE("a stream holds back a short sample, so that a small rank has one for the last step") {
  for (std::size_t count = 100; count < 125; ++count) {
    std::vector<double> lengths = repeated(count, 90);
    for (std::size_t at = 0; at < count; at += 20) lengths[at] = 10;
    const sb::streaming_sampler stream{lengths, sb::max_padded(100), on_gpus({1, 0.5}, {}, {.buffer_size = 60})};
    const seen_steps steps = steps_of(stream.epoch(0));
    CHECK(each_seen_once(steps, count));
    CHECK(std::ranges::all_of(steps, [](const seen_step& step) { return step[1].padded.lengths[0] == 10; }));
  }
}

TEST_CASE("min_count holds on unequal GPUs, and keeps from a small rank the samples of which it holds too few") {
  const auto lengths = synthetic_lengths("read_speech", 3001);
  const sb::sampler_options options = two_weak_of_four({.oversize = sb::oversize_policy::skip, .min_count = 4});
  const auto check_steps = [&](const seen_steps& steps, double budget) {
    CHECK(time_over_ideal(steps, lengths, budget, false) < 1.1);
    for (const seen_step& step : steps) {
      for (const seen_batch& batch : step) CHECK(batch.indices.size() >= 4);
    }
  };
  for (const double budget : {120, 200}) {
    check_steps(steps_of(sb::bucketing_sampler{lengths, sb::max_padded(budget), options}.epoch(0)), budget);
    check_steps(steps_of(sb::streaming_sampler{lengths, sb::max_padded(budget), options}.epoch(0)), budget);
  }
}

TEST_CASE("worst_first tries the fullest batch of the small GPUs too") {
  const auto lengths = synthetic_lengths("read_speech", 2000);
  const seen_steps steps =
      steps_of(sb::bucketing_sampler{lengths, sb::max_padded(200), two_weak_of_four({.worst_first = true})}.epoch(0));
  const auto fullest = [&](std::size_t first_steps) {
    double most = 0;
    for (const seen_step& step : std::span{steps}.first(first_steps)) {
      for (const seen_batch& batch : {step[1], step[3]})
        most = std::max(most, static_cast<double>(batch.padded.size) * batch.padded.lengths[0]);
    }
    return most;
  };
  CHECK(fullest(6) == fullest(steps.size()));
}

TEST_CASE("lists that make no GPU differ give the plans of equal GPUs") {
  const auto lengths = between(500, 1, 20);
  const sb::bucketing_sampler equal{lengths, sb::max_padded(100), {.world_size = 2}};
  const sb::bucketing_sampler listed{lengths, sb::max_padded(100), on_gpus({1, 1}, {3, 3})};
  CHECK(steps_of(listed.epoch(1)) == steps_of(equal.epoch(1)));
  CHECK(listed.epoch(1).state(2) == equal.epoch(1).state(2));
  CHECK(steps_of(sb::split_batch(lengths, sb::max_padded(100), {.world_size = 2, .rank_memory = {1, 1}})) ==
        steps_of(sb::split_batch(lengths, sb::max_padded(100), {.world_size = 2})));
}

TEST_CASE("split_batch gives unequal GPUs level steps, and keeps groups whole") {
  const auto lengths = between(400, 1, 70);
  sb::split_options options{.world_size = 4, .rank_memory = {1, 0.5, 1, 0.5}, .rank_speed = {1, 0.6, 1, 0.6}};
  CHECK(time_over_ideal(steps_of(sb::split_batch(lengths, sb::max_total(400), options)), lengths, 400, true) < 1.01);
  CHECK(time_over_ideal(steps_of(sb::split_batch(lengths, sb::max_padded(400), options)), lengths, 400, false) < 1.1);

  std::vector<int> groups;
  for (std::size_t at = 0; at < lengths.size(); ++at) groups.push_back(static_cast<int>(at / 2));
  options.groups = groups;
  options.step_multiple = 4;
  const seen_steps steps = steps_of(sb::split_batch(lengths, sb::max_total(120), options));
  CHECK(steps.size() % 4 == 0);
  CHECK(time_over_ideal(steps, lengths, 120, true) < 1.15);
  std::set<std::pair<std::int64_t, std::size_t>> groups_on_ranks;
  for (const seen_step& step : steps) {
    for (std::size_t rank = 0; rank < step.size(); ++rank) {
      for (const std::int64_t index : step[rank].indices) groups_on_ranks.emplace(index / 2, rank);
    }
  }
  CHECK(groups_on_ranks.size() == 200);

  options.equal_counts = true;
  CHECK(mentions(refusal([&] { return sb::split_batch(lengths, sb::max_total(400), options); }),
                 {"`equal_counts`", "`rank_speed`"}));
}

TEST_CASE("score judges each rank by its own budget and speed") {
  const std::vector<std::vector<std::vector<int>>> plan{{{0, 1}, {2, 3}}};
  const sb::figures found =
      sb::score(repeated(4, 10), plan, sb::max_padded(20), {.rank_memory = {1, 0.5}, .rank_speed = {1, 0.5}});
  CHECK(found.over_budget == 1);
  CHECK(found.peak == 2);
  CHECK(found.time == 40);
  CHECK(found.idle == doctest::Approx(1.0 / 3));
}

TEST_CASE("what cannot suit unequal GPUs is refused by name") {
  const auto lengths = between(100, 1, 20);
  const auto refused = [&](const sb::sampler_options& options) {
    return refusal([&] { return sb::bucketing_sampler{lengths, sb::max_padded(100), options}; });
  };
  CHECK(mentions(refused(two_weak_of_four({.planner = 2})), {"`rank_memory`", "`planner` 1 or 2"}));
  CHECK(mentions(refused(on_gpus({}, {1, 2}, {.max_shapes = 4})), {"`rank_speed`", "`max_shapes`"}));
  CHECK(
      mentions(refused({.world_size = 3, .rank_speed = {1, 2}}), {"`rank_speed` has 2 numbers", "`world_size` is 3"}));
  CHECK(mentions(
      refusal([&] { return sb::bucketing_sampler{lengths, sb::max_count(6), two_weak_of_four({.min_count = 4})}; }),
      {"`min_count` 4 is more than `max_count` times `rank_memory` 3"}));
  CHECK(mentions(refused(on_gpus({1, 0}, {})), {"`rank_memory`", "got 0 for rank 1"}));
  CHECK(mentions(refusal([&] { return sb::random_sampler{lengths, sb::max_padded(100), two_weak_of_four()}; }),
                 {"`rank_memory`", "random sampler"}));
  CHECK(mentions(refusal([&] {
                   return sb::streaming_sampler{lengths, sb::max_padded(100), {.sharded = true, .rank_speed = {1, 2}}};
                 }),
                 {"`rank_speed`", "`sharded`"}));
  CHECK(mentions(refusal([&] {
                   return sb::streaming_sampler{lengths, sb::max_padded(100), two_weak_of_four({.ramp = {0.5, 9}})};
                 }),
                 {"`ramp`", "`rank_memory`"}));
}
