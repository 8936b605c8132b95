#include <algorithm>
#include <cmath>

#include <snugbatch/cluster/compare_samplers.hpp>
#include <snugbatch/cluster/predict_epoch.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "bench/distributions.hpp"
#include "helpers.hpp"

namespace {

constexpr double hour_ms = 3'600'000;

snugbatch::epoch_view plan_for(snugbatch::sampler_kind kind, std::vector<double> lengths,
                               const snugbatch::runtime_limits& limits, const snugbatch::sampler_options& options) {
  return snugbatch::sampler{kind, snugbatch::length_table{std::move(lengths)}, limits, options}.epoch(0);
}

void check_parts(const cluster::epoch_prediction& epoch) {
  double sum = 0;
  for (const double part :
       {epoch.real_hours, epoch.padding_hours, epoch.waiting_hours, epoch.communication_hours, epoch.bubble_hours}) {
    CHECK(part >= 0);
    sum += part;
  }
  CHECK(sum * hour_ms == about(epoch.hours * hour_ms));
}

/// Two GPUs, 1 ms for a length of 1, and an all-reduce of 10 ms that nothing hides.
cluster::configuration simple_pair() {
  return {.model = {.name = "simple", .gradient_mb = 10, .time_ms = 1},
          .server = {"pair", 2, 1, 1, 1, 1, 1},
          .gpus_per_node = 2};
}

}  // namespace

TEST_CASE("an epoch splits into real work, padding, waiting and communication") {
  // Rank 0 computes 2 x 4 for a real 6, and rank 1 computes 2 x 2 for a real 3, then waits 4.
  const auto steps = plan_for(snugbatch::sampler_kind::sequential, {4, 2, 2, 1}, {.max_count = 2}, {.world_size = 2});
  const auto epoch = cluster::predict_epoch(simple_pair(), steps, {.sample_length = 1});
  CHECK(epoch.hours * hour_ms == about(18));
  CHECK(epoch.real_hours * hour_ms == about(4.5));
  CHECK(epoch.padding_hours * hour_ms == about(1.5));
  CHECK(epoch.waiting_hours * hour_ms == about(2));
  CHECK(epoch.communication_hours * hour_ms == about(10));
  CHECK(epoch.bubble_hours == 0);
  CHECK(epoch.speedup == about(12.0 / 18));
  CHECK(cluster::predict_epoch(simple_pair(), steps).sample_length == 2.25);
}

TEST_CASE("the time model's fixed part is paid once for a batch, whatever its size") {
  // Half of the profiled millisecond is fixed, so two samples of 4 take 0.5 + 8 x 0.5, and the reduction 10.
  const snugbatch::bucketing_sampler sampler{
      std::vector<double>(4, 4),
      snugbatch::max_count(2) && snugbatch::balance_by(snugbatch::row_time{.fixed = 1}),
      {.world_size = 2}};
  const auto epoch = cluster::predict_epoch(simple_pair(), sampler.epoch(0), {.sample_length = 1});
  CHECK(epoch.hours * hour_ms == about(14.5));
  check_parts(epoch);
}

TEST_CASE("a filler and a rounded length are padding, and a rank with no batch waits") {
  const auto time = [](const snugbatch::sampler_options& options) {
    const auto epoch = cluster::predict_epoch(
        simple_pair(), plan_for(snugbatch::sampler_kind::bucketing, {6}, {.max_count = 2}, options),
        {.sample_length = 1});
    check_parts(epoch);
    CHECK(epoch.samples == 1);
    CHECK(epoch.real_hours * hour_ms == about(3));
    return epoch;
  };
  CHECK(time({.world_size = 2}).padding_hours * hour_ms == about(3));
  CHECK(time({.world_size = 2, .length_multiple = 8}).padding_hours * hour_ms == about(5));
  CHECK(time({.world_size = 2, .tail = snugbatch::tail_policy::uneven}).waiting_hours * hour_ms == about(3));
}

TEST_CASE("an epoch is the sum of its updates, each simulated on its own") {
  const auto lengths = synthetic_lengths("long_tailed", 1500);
  const cluster::length_scale scale{5, 0.3};
  for (const auto& config :
       {data_parallel("bert", "p3.16xlarge", 2, 2), pipeline("xlnet", "default", "p3.8xlarge", 4, 3),
        pipeline("vgg19", "default", "p3.16xlarge", 3, 4)}) {
    for (const auto schedule : {cluster::schedule_kind::gpipe, cluster::schedule_kind::one_f_one_b}) {
      const auto replicas = replicas_of(config);
      const auto steps = plan_for(snugbatch::sampler_kind::random, lengths, {.max_count = 4}, {.world_size = replicas});
      double want_ms = 0;
      for (std::size_t first = 0; first < steps.size(); first += 7) {
        std::vector<cluster::rank_work> ranks;
        std::vector<std::vector<cluster::stage_work>> pipelines;
        for (std::int64_t r = 0; r < replicas; ++r) {
          std::vector<cluster::batch_load> loads;
          ranks.emplace_back();
          for (std::size_t at = first; at < std::min(first + 7, steps.size()); ++at) {
            loads.push_back(cluster::load_of(steps[at][r].pad_shape(), scale));
            ranks.back().batches.push_back(batch_time_of(config.model, loads.back()));
          }
          if (config.plan) pipelines.push_back(stage_work_of(config, loads));
        }
        ranks[1].slowdown = 1.5;
        if (config.plan) pipelines[0][1].slowdown = 1.5;
        want_ms += config.plan ? simulate_pipelines(pipelines, schedule, allreduce_of(config).total_ms).step_ms
                               : simulate_data_parallel(ranks, allreduce_of(config)).step_ms;
      }
      const auto epoch = cluster::predict_epoch(config, steps, {5, 0.3, schedule, 7, {1, 1.5}});
      CHECK(epoch.hours * hour_ms == about(want_ms));
      CHECK((epoch.bubble_hours > 0) == config.plan.has_value());
      check_parts(epoch);
    }
  }
}

TEST_CASE("the work is that of the shapes that batches say to pad to, from a plan or any range of steps") {
  auto config = simple_pair();
  config.strategy = cluster::strategy_kind::pipeline;
  config.plan = {.stages = {{0.5}, {0.5}}, .activation_mb = 0.1};
  config.server.gpus = config.gpus_per_node = 6;
  const auto lengths = synthetic_lengths("two_peaked", 701);
  for (const snugbatch::sampler_options& options : std::vector<snugbatch::sampler_options>{
           {.world_size = 3, .accumulate = 2, .max_shapes = 4},
           {.world_size = 3, .tail = snugbatch::tail_policy::uneven, .length_multiple = 4}}) {
    const auto steps = plan_for(snugbatch::sampler_kind::bucketing, lengths, {.max_padded = 100}, options);
    double work = 0;
    for (const auto& step : steps) {
      for (const auto& batch : step) work += cluster::load_of(batch.pad_shape(), {10, 0.5}).work;
    }
    const auto epoch = cluster::predict_epoch(config, steps, {10, 0.5});
    check_parts(epoch);
    CHECK((epoch.real_hours + epoch.padding_hours) * hour_ms == about(work / 6));
    CHECK(epoch.updates * options.accumulate == std::ssize(steps));
    std::vector<snugbatch::step> listed;
    for (const auto& step : steps) listed.push_back(step);
    CHECK(cluster::predict_epoch(config, listed, {10, 0.5}).hours == epoch.hours);
  }
}

TEST_CASE("a pipeline's bubble is what remains when transfers are free") {
  // 8 micro-batches on 2 stages of 160 ms: GPipe takes 9 x 160, plus one round trip of 2 x 3.75.
  const auto config = pipeline("toy", "default", "p3.16xlarge", 2, 1);
  const auto steps =
      plan_for(snugbatch::sampler_kind::bucketing, std::vector(16, 3.0), {.max_count = 2}, {.accumulate = 8});
  const auto epoch = cluster::predict_epoch(config, steps, {.schedule = cluster::schedule_kind::gpipe});
  CHECK(epoch.updates == 1);
  CHECK(epoch.first_update.size() == 8);
  CHECK(epoch.hours * hour_ms == about(*predict_step(config, 16).step_ms));
  CHECK(epoch.bubble_hours * hour_ms == about(160));
  CHECK(epoch.communication_hours * hour_ms == about(7.5));
}

TEST_CASE("every sampler does the same real work, near the global batch asked for") {
  const snugbatch::length_table lengths{synthetic_lengths("read_speech", 4000)};
  for (const auto& config :
       {data_parallel("amoeba", "p3.8xlarge", 1, 4), pipeline("amoeba", "default", "p3.8xlarge", 2, 2)}) {
    const auto comparison = cluster::compare_samplers(config, lengths, {.global_batch = 400});
    REQUIRE(comparison.samplers.size() == 6);
    for (const auto& each : comparison.samplers) {
      CAPTURE(each.sampler);
      REQUIRE(each.epoch);
      check_parts(*each.epoch);
      CHECK(each.epoch->samples == 4000);
      CHECK(each.epoch->real_hours * hour_ms == about(4000 * 210.0 / 8 / 4));
      CHECK((each.epoch->padding_hours == 0) == (each.sampler == "packing"));
    }
    CHECK(std::abs(comparison.samplers[0].epoch->updates - 10) <= 1);
    CHECK(comparison.samplers[0].epoch->hours < comparison.samplers[4].epoch->hours);
  }
}

TEST_CASE("a comparison survives odd data and says what cannot run") {
  const auto config = pipeline("bert", "default", "p3.16xlarge", 2, 2);
  for (const auto& values : std::vector<std::vector<double>>{{}, {0, 0, 0}, {5}, {1e-9, 1e12, 3}}) {
    for (const auto& each :
         cluster::compare_samplers(config, snugbatch::length_table{values}, {.global_batch = 1'000'000'000}).samplers) {
      check_parts(each.epoch.value());
    }
  }
  const snugbatch::length_table pairs{{3, 4, 5, 6}, 2};
  CHECK(cluster::compare_samplers(config, pairs).samplers[2].refusal);
  const auto unfit = cluster::compare_samplers(pipeline("toy", "straight", "dgx-2h", 1, 4), pairs);
  CHECK(unfit.status == cluster::step_status::too_few_gpus);
  CHECK(unfit.samplers.empty());
  CHECK_REFUSED(cluster::compare_samplers(config, pairs, {.global_batch = 8, .timing = {.accumulate = 2}}), "only one");
}

TEST_CASE("an epoch refuses what does not match its configuration") {
  const auto steps = plan_for(snugbatch::sampler_kind::sorted, {1, 2, 3}, {.max_count = 1}, {.world_size = 2});
  CHECK_REFUSED(cluster::predict_epoch(data_parallel("bert", "dgx-2h", 1, 3), steps), "plan with `world_size` 3");
  CHECK_REFUSED(cluster::predict_epoch(pipeline("toy", "straight", "dgx-2h", 1, 3), steps), "too_few_gpus");
  CHECK_REFUSED(cluster::predict_epoch(simple_pair(), steps, {.slowdowns = {1, 1, 1}}), "3 numbers for 2 ranks");
  CHECK_REFUSED(cluster::predict_epoch(simple_pair(), steps, {.slowdowns = {-1}}), "above 0");
  CHECK_REFUSED(cluster::predict_epoch(simple_pair(), steps, {.slowdowns = {1e308}}), "too large");
  CHECK_REFUSED(cluster::predict_epoch(simple_pair(), steps, {.accumulate = 0}), "`accumulate`");
  const std::vector<snugbatch::step> no_lengths{steps[0]};
  CHECK_REFUSED(cluster::predict_epoch(simple_pair(), no_lengths), "give `sample_length`");
}
