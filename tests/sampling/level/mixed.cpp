// Steps that each hold all lengths, and are still level.
#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/analysis/score.hpp>

#include "sampling/scenario.hpp"

namespace {

constexpr sb::row_time encoder{.quadratic = 90, .overhead = 0.3, .fixed = 25};

sb::figures of_steps(const std::vector<double>& lengths, sb::sampler_options options, sb::step_mixing kind,
                     const sb::row_time& rows = encoder) {
  options.step_lengths = kind;
  return sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200) && sb::balance_by(rows), options});
}

}  // namespace

TEST_CASE("mixed steps are fair samples, and take little longer than matched ones") {
  const auto lengths = between(20'000, 1, 20);
  for (const std::int64_t ranks : {2, 3, 4, 7, 32}) {
    CAPTURE(ranks);
    const sb::figures mixed = of_steps(lengths, {.world_size = ranks}, sb::step_mixing::mixed);
    const sb::figures matched = of_steps(lengths, {.world_size = ranks}, sb::step_mixing::matched);
    CHECK(mixed.mixed_steps);
    CHECK(mixed.length_bias < 0.03);
    CHECK(matched.length_bias > 0.5);
    CHECK(mixed.time < 1.04 * matched.time);
    CHECK(mixed.repeat < 0.06);
  }
}

TEST_CASE("the time of an epoch has the fixed part once for each step") {
  const auto limits = sb::max_count(2) && sb::balance_by(sb::row_time{.overhead = 1, .fixed = 10});
  CHECK(sb::measure(sb::bucketing_sampler{repeated(12, 4), limits, {.world_size = 2}}).time == 3 * (10 + 2 * (1 + 4)));
  CHECK(sb::row_time{.overhead = 1, .fixed = 10}(sb::shape_of({4.0, 3.0})) == 20);
  CHECK(mentions(refusal([] {
                   return sb::bucketing_sampler{repeated(1, 1),
                                                sb::max_count(1) && sb::balance_by(sb::row_time{.fixed = -1})};
                 }),
                 {"`time_model`", "-1"}));
}

TEST_CASE("by default, steps are mixed only where the time is known, updates need it, and it is cheap") {
  using enum sb::step_mixing;
  const auto lengths = between(5000, 1, 20);
  CHECK(of_steps(lengths, {.world_size = 4}, automatic).mixed_steps);
  CHECK_FALSE(of_steps(lengths, {.world_size = 4}, automatic, {.quadratic = 90}).mixed_steps);
  CHECK_FALSE(of_steps(lengths, {.world_size = 4, .accumulate = 4}, automatic).mixed_steps);
  CHECK_FALSE(of_steps(lengths, {.world_size = 4, .shuffle = false}, automatic).mixed_steps);
  CHECK_FALSE(of_steps(lengths, {.world_size = 4, .planner = 2}, automatic).mixed_steps);
  CHECK_FALSE(of_steps(lengths, {.world_size = 1}, automatic).mixed_steps);

  // Full batches of long samples take many times as long as those of short ones, and more steps are dear.
  const sb::row_time steep{.quadratic = 1, .fixed = 1000};
  CHECK(of_steps(lengths, {.world_size = 4}, mixed, steep).time >
        1.08 * of_steps(lengths, {.world_size = 4}, matched, steep).time);
  CHECK_FALSE(of_steps(lengths, {.world_size = 4}, automatic, steep).mixed_steps);
}

TEST_CASE("samples that take longer than any full batch share steps") {
  std::vector<double> lengths = between(4000, 1, 10);
  lengths.resize(4008, 190);
  const sb::bucketing_sampler sampler{lengths,
                                      sb::max_padded(200) && sb::balance_by(encoder),
                                      {.world_size = 4, .step_lengths = sb::step_mixing::mixed}};
  const auto is_slow = [](const sb::batch& batch) { return batch.shape().longest() == 190; };
  int slow_steps = 0;
  for (const sb::step& step : sampler.epoch(0)) slow_steps += std::ranges::any_of(step, is_slow) ? 1 : 0;
  CHECK(slow_steps == 2);
}

TEST_CASE("mixed steps resume exactly, and another fixed part is a change of settings") {
  const auto lengths = between(3000, 1, 20);
  const auto sampler_under = [&](const sb::row_time& rows) {
    return sb::bucketing_sampler{lengths, sb::max_padded(200) && sb::balance_by(rows), {.world_size = 4}};
  };
  CHECK(sb::check_promises(sampler_under(encoder)).broken == std::vector<std::string>{});
  const sb::epoch_view epoch = sampler_under(encoder).epoch(0);
  const sb::epoch_view rest = sampler_under({.quadratic = 90, .overhead = 0.3}).resume(reloaded(epoch.state(10)));
  CHECK(rest.replanned());
  CHECK(each_seen_once(joined(steps_of(epoch, 10), steps_of(rest)), lengths.size()));
}

TEST_CASE("a stream mixes its steps too") {
  const auto lengths = between(40'000, 1, 20);
  const auto limits = sb::max_padded(200) && sb::balance_by(encoder);
  for (const std::int64_t ranks : {2, 8}) {
    CAPTURE(ranks);
    const sb::figures mixed =
        sb::measure(sb::streaming_sampler{lengths, limits, {.world_size = ranks, .buffer_size = 8000}});
    const sb::figures matched = sb::measure(sb::streaming_sampler{
        lengths, limits, {.world_size = ranks, .buffer_size = 8000, .step_lengths = sb::step_mixing::matched}});
    CHECK(mixed.mixed_steps);
    CHECK(mixed.length_bias < 0.05);
    CHECK(mixed.time < 1.06 * matched.time);
    CHECK(mixed.over_budget + mixed.missing + mixed.duplicated + mixed.ragged_steps == 0);
  }
}

TEST_CASE("ranks on their own shards draw different lengths, and cut them to about one time") {
  constexpr std::size_t ranks = 8;
  constexpr std::int64_t steps = 200;
  const auto limits = sb::max_padded(200) && sb::balance_by(encoder);
  const auto figures_under = [&](sb::step_mixing kind) {
    std::vector<double> all;
    std::vector<index_lists> plan(steps);
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const sb::streaming_sampler shard{between(20'000, 1, 20, rank),
                                        limits,
                                        {.buffer_size = 5000, .sharded = true, .steps = steps, .step_lengths = kind}};
      for (const auto& step : shard.epoch(0)) {
        std::vector<std::int64_t>& indices = plan[static_cast<std::size_t>(step.number())].emplace_back();
        for (const double length : step[0]) {
          indices.push_back(std::ssize(all));
          all.push_back(length);
        }
      }
    }
    return sb::score(all, plan, limits);
  };
  const sb::figures mixed = figures_under(sb::step_mixing::automatic);
  const sb::figures matched = figures_under(sb::step_mixing::matched);
  CHECK(mixed.length_bias < 1.5 / ranks);
  CHECK(matched.length_bias > 0.9);
  CHECK(mixed.waste < matched.waste + 0.04);
}

TEST_CASE("mixed steps are refused by name where they cannot be had") {
  const auto lengths = repeated(100, 1);
  for (sb::sampler_options options : {sb::sampler_options{.shuffle = false}, {.planner = 2}, {.update_samples = 10}}) {
    options.step_lengths = sb::step_mixing::mixed;
    CHECK(mentions(refusal([&] { return sb::bucketing_sampler{lengths, sb::max_padded(9), options}; }),
                   {"`step_lengths`"}));
  }
  CHECK(mentions(
      refusal([&] { return sb::packing_sampler{lengths, sb::max_total(9), {.step_lengths = sb::step_mixing::mixed}}; }),
      {"`step_lengths`", "packing"}));
}
