#include <snugbatch/cluster/sweep.hpp>

#include "helpers.hpp"

TEST_CASE("a pipeline wins small batches on a slow network, and data parallel wins large ones") {
  const auto configs = cluster::candidates(data_parallel("gnmt16", "p3.16xlarge", 2, 8));
  REQUIRE(configs.size() == 3);
  const auto points = cluster::sweep(configs, {100, 512, 4096});

  CHECK(!points[0].winner);
  CHECK(points[0].reason.c_str() == doctest::Contains("data parallel is batch_too_small"));
  CHECK(points[1].rows[points[1].winner.value()].plan == "default");
  CHECK(points[2].winner == 0);
  // 16 micro-batches: 170 + 15 x 88.67 ms, of which a GPU works 16 x 85.
  CHECK(points[2].reason == "it loses 93.8 ms to the all-reduce, and pipeline default loses 140 ms to the bubble");
  CHECK(points[1].reason.c_str() == doctest::Contains("data parallel loses 627 ms to the all-reduce"));
  // Its 16 stages of 10.6 ms are 3% short of the model's 175 ms, which outweighs all else in a long step.
  CHECK(cluster::sweep(configs, {65536})[0].reason.c_str() == doctest::Contains("add up to less work"));
}

TEST_CASE("the reason names idle GPUs and slow links where they cost most") {
  CHECK(cluster::sweep({pipeline("toy", "default", "p3.2xlarge", 6, 1)}, {1000})[0].reason.c_str() ==
        doctest::Contains("leaving 4 of 6 GPUs idle"));
  CHECK(cluster::sweep({pipeline("resnet50", "straight", "p3.8xlarge", 4, 4)}, {1024})[0].reason.c_str() ==
        doctest::Contains("transfers between stages"));
}

TEST_CASE("test data never wins, however fast it looks") {
  const auto point = cluster::sweep(cluster::candidates(data_parallel("megatron", "dgx-2h", 4, 16)), {256})[0];
  CHECK(*point.rows[1].step_ms < *point.rows[0].step_ms);
  CHECK(point.winner == 0);
  CHECK(point.reason.c_str() == doctest::Contains("pipeline default is test data"));
}

TEST_CASE("candidates can be narrowed to a strategy or a plan") {
  auto config = data_parallel("vgg19", "dgx-2h", 1, 16);
  CHECK(cluster::candidates(config).size() == 4);
  CHECK(cluster::candidates(config, cluster::strategy_kind::pipeline).size() == 3);
  CHECK(cluster::candidates(config, cluster::strategy_kind::data_parallel).size() == 1);
  config.plan = cluster::find_plan(config.model, "split7");
  CHECK(cluster::candidates(config).back().plan->name == "split7");
  CHECK(cluster::candidates(config).size() == 2);
}

TEST_CASE("a sweep with no batches doubles from the smallest that runs") {
  const auto points = cluster::sweep(cluster::candidates(data_parallel("bert", "p3.16xlarge", 2, 8)));
  REQUIRE(points.size() == 8);
  CHECK(points.front().global_batch == 32);
  CHECK(points.front().winner);
  CHECK(points.back().global_batch == 4096);
  CHECK_REFUSED(cluster::sweep({}), "at least one configuration");
}
