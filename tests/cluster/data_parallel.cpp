#include <cmath>
#include <limits>

#include <snugbatch/cluster/batch_load.hpp>
#include <snugbatch/cluster/predict_step.hpp>

#include "helpers.hpp"

TEST_CASE("a step waits for its straggler, and the reduction for the last rank to reach its backward pass") {
  const std::vector<cluster::rank_work> ranks{{{{30, 20}, {60, 40}}}, {{{120, 80}}}, {{{45, 30}}, 2}};
  const auto step = cluster::simulate_data_parallel(ranks, {100, 10});
  CHECK(step.finish_ms == std::vector<double>{90, 120, 90});
  CHECK(step.wait_ms == std::vector<double>{30, 0, 30});
  CHECK(step.straggler == 1);
  CHECK(step.imbalance == about(1.2));
  CHECK(step.step_ms == 150);
  CHECK(step.speedup == about(255.0 / 150));
  CHECK(step.efficiency == about(85.0 / 150));
  CHECK(cluster::simulate_data_parallel(ranks, {100, 10}, false).step_ms == 220);
  CHECK(cluster::simulate_data_parallel(ranks, {20, 10}).step_ms == 130);
}

TEST_CASE("ranks with nothing to do stay in the ring") {
  const auto step = cluster::simulate_data_parallel({{}, {{{10, 10}}}, {{{10, 10}}}}, {7, 1});
  CHECK(step.step_ms == 11);
  CHECK(step.straggler == 1);
  CHECK(step.efficiency == about(20.0 / 11 / 3));

  const auto empty = cluster::simulate_data_parallel({{}, {}}, {});
  CHECK(empty.step_ms == 0);
  CHECK(empty.imbalance == 1);
  CHECK(empty.speedup == 0);
}

TEST_CASE("identical ranks take the step time of equal samples") {
  for (const auto& model : cluster::models()) {
    for (const std::int64_t samples : {model.min_batch, model.max_batch, 3 * model.max_batch + 1}) {
      for (const bool overlap : {true, false}) {
        auto config = data_parallel(model.name, "p3.8xlarge", 2, 3);
        config.overlap = overlap;
        cluster::rank_work rank;
        const auto add = [&](std::int64_t count) {
          rank.batches.push_back(
              batch_time_of(model, cluster::load_of(snugbatch::padded_shape{count, 512}, {512, 0.3})));
        };
        if (samples % model.max_batch > 0) add(samples % model.max_batch);
        for (std::int64_t i = 0; i < samples / model.max_batch; ++i) add(model.max_batch);
        const auto step = cluster::simulate_data_parallel(std::vector(6, rank), allreduce_of(config), overlap);
        const auto want = cluster::predict_step(config, 6 * samples);
        CHECK(step.step_ms == about(*want.step_ms));
        CHECK(step.efficiency == about(*want.efficiency));
      }
    }
  }
}

TEST_CASE("a batch's work is part linear and part quadratic in the lengths computed") {
  const cluster::length_scale scale{.sample_length = 100, .quadratic_share = 0.25};
  const auto packed = cluster::load_of(snugbatch::shape_of({50, 200}), scale);
  CHECK(packed.size == 2.5);
  CHECK(packed.work == 0.75 * 2.5 + 0.25 * 4.25);
  const auto padded = cluster::load_of(snugbatch::padded_shape{2, 200}, scale);
  CHECK(padded.size == 4);
  CHECK(padded.work == 5);
  CHECK(cluster::load_of(snugbatch::shape_of({{50, 200}}), scale).work == packed.work);

  const auto time = cluster::batch_time_of(cluster::find_model("bert"), padded);
  CHECK(time.cost_ms == 5 * 103);
  CHECK(time.window_ms == 5 * 64.5);
  CHECK(cluster::batch_time_of(cluster::find_model("toy"), padded).window_ms == 0);

  CHECK_REFUSED(cluster::load_of(snugbatch::shape_of({1}), {0, 0}), "`sample_length`");
  CHECK_REFUSED(cluster::load_of(snugbatch::shape_of({1}), {1, 1.5}), "`quadratic_share` must be between 0 and 1");
}

TEST_CASE("bad times, bad slowdowns and no ranks are refused") {
  const auto run = [](const std::vector<cluster::rank_work>& ranks) { return simulate_data_parallel(ranks, {1, 0}); };
  CHECK_REFUSED(run({}), "at least one rank");
  for (const double bad : {-1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    CHECK_REFUSED(run({{}, {{{bad, 0}}}}), "rank 1, batch 0: cost_ms");
    CHECK_REFUSED(run({{{{1, bad}}}}), "window_ms");
    CHECK_REFUSED(run({{{}, bad}}), "rank 0: slowdown");
    CHECK_REFUSED(cluster::simulate_data_parallel({{}, {}}, {bad, 0}), "total_ms");
  }
  CHECK_REFUSED(run({{{}, 0}}), "slowdown");
  CHECK_REFUSED(run({{{{1e308, 0}, {1e308, 0}}}}), "too large");
}
