#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <map>
#include <sstream>

#include <snugbatch/cluster/predict_step.hpp>

#include "helpers.hpp"

namespace {

using figure_map = std::map<std::string, std::optional<double>>;

figure_map figures_of(const cluster::step_prediction& row) {
  const auto real = [](std::optional<std::int64_t> count) {
    return count ? std::optional{static_cast<double>(*count)} : std::nullopt;
  };
  return {{"gpus_used", real(row.gpus_used)},
          {"replicas", real(row.replicas)},
          {"replica_batch", row.replica_batch},
          {"accumulation_steps", real(row.accumulation_steps)},
          {"micro_batches", row.micro_batches},
          {"compute_ms", row.compute_ms},
          {"transfer_ms", row.transfer_ms},
          {"allreduce_ms", row.allreduce_ms},
          {"exposed_allreduce_ms", row.exposed_allreduce_ms},
          {"step_ms", row.step_ms},
          {"speedup", row.speedup},
          {"efficiency", row.efficiency},
          {"utilization", row.utilization},
          {"nominal_efficiency", row.nominal_efficiency}};
}

void check_sane(const cluster::step_prediction& row) {
  const bool runs = row.status == cluster::step_status::ok;
  CHECK(row.reason.has_value() == !runs);
  CHECK(row.step_ms.has_value() == runs);
  for (const auto& [name, value] : figures_of(row)) {
    if (value && !(runs && std::isfinite(*value) && *value >= 0)) FAIL_CHECK(name << " is " << *value);
  }
}

}  // namespace

TEST_CASE("every row of the reference table" * doctest::skip(std::getenv("SNUGBATCH_SHARED") == nullptr)) {
  std::ifstream table{std::string{std::getenv("SNUGBATCH_SHARED")} + "/cluster-reference.tsv"};
  std::string header;
  REQUIRE(std::getline(table, header));
  int rows = 0;
  for (std::string line; std::getline(table, line); ++rows) {
    CAPTURE(line);
    std::map<std::string, std::string> want;
    std::istringstream names{header};
    std::istringstream cells{line};
    for (std::string name; names >> name;) cells >> want[name];

    auto config =
        data_parallel(want["model"], want["server"], std::stoll(want["nodes"]), std::stoll(want["gpus_per_node"]));
    config.strategy = cluster::parse_strategy_kind(want["strategy"]);
    if (want["plan"] != "-") config.plan = cluster::find_plan(config.model, want["plan"]);
    config.overlap = want["overlap"] != "0";
    const auto got = cluster::predict_step(config, std::stoll(want["global_batch"]));
    CHECK(std::string{to_string(got.status)} == want["status"]);
    for (const auto& figure : figures_of(got)) {
      CAPTURE(figure.first);
      REQUIRE(figure.second.has_value() == (want.at(figure.first) != "-"));
      if (figure.second) CHECK(*figure.second == about(std::stod(want[figure.first])));
    }
  }
  CHECK(rows > 0);
}

TEST_CASE("a ring makes each GPU send twice its data, less its own part") {
  CHECK(cluster::ring_traffic_mb(100, 1) == 0);
  CHECK(cluster::ring_traffic_mb(100, 2) == 100);
  CHECK(cluster::ring_traffic_mb(100, 4) == 150);
}

TEST_CASE("data parallel hides the all-reduce behind the last backward pass, except for its tail") {
  // 16 GPUs send 2 x 1360 x 15/16 = 2550 MB at 3 GB/s: 850 ms, of which 30 are the tail.
  auto config = data_parallel("bert", "p3.16xlarge", 2, 8);
  const auto row = cluster::predict_step(config, 16 * 4);
  CHECK(*row.compute_ms == about(4 * 103));
  CHECK(*row.allreduce_ms == about(850));
  CHECK(*row.step_ms == about(4 * 103 + 850 - 4 * 64.5));
  CHECK(*row.efficiency == about(4 * 103 / *row.step_ms));
  CHECK(!row.utilization);

  SUBCASE("accumulation does not widen the window past the fullest batch") {
    const auto accumulated = cluster::predict_step(config, 16 * 13);
    CHECK(*accumulated.accumulation_steps == 3);
    CHECK(*accumulated.exposed_allreduce_ms == about(850 - 6 * 64.5));
  }
  SUBCASE("a fast network leaves the tail") {
    config.server.net_ring = 30;
    CHECK(*cluster::predict_step(config, 16 * 4).exposed_allreduce_ms == about(3));
  }
  SUBCASE("without overlap all of it is exposed") {
    config.overlap = false;
    CHECK(*cluster::predict_step(config, 16 * 4).exposed_allreduce_ms == about(850));
  }
}

TEST_CASE("the bandwidth in a node depends on how many of its GPUs are used") {
  for (const auto& [gpus, bandwidth] : {std::pair{8, 130.0}, {7, 80.0}, {4, 80.0}, {3, 40.0}}) {
    const auto allreduce = cluster::allreduce_of(data_parallel("toy", "p3.16xlarge", 1, gpus));
    CHECK(allreduce.total_ms == about(cluster::ring_traffic_mb(1280, gpus) / bandwidth));
  }
}

TEST_CASE("a pipeline of equal stages with free transfers has a bubble of (S-1)/(M+S-1)") {
  auto config = pipeline("toy", "straight", "p3.16xlarge", 2, 8);
  config.plan->activation_mb = 0;
  const auto row = cluster::predict_step(config, 2 * 45);
  CHECK(*row.micro_batches == 45);
  CHECK(*row.step_ms == about(60 * 20));
  CHECK(1 - *row.utilization == about(15.0 / 60));
  CHECK(!row.accumulation_steps);
}

TEST_CASE("a slow link sets a pipeline's pace") {
  // 12.8 MB at 0.32 GB/s is 40 ms each way, against stages of 6.25 ms.
  const auto row = cluster::predict_step(pipeline("resnet50", "straight", "p3.8xlarge", 4, 4), 32 * 20);
  CHECK(*row.compute_ms == about(100 + 15 * 80 + 19 * 80));
}

TEST_CASE("a scaled plan is the same as its stages divided and written out") {
  for (const std::int64_t nodes : {1, 2, 3, 6, 7, 20}) {
    const auto scaled = pipeline("xlnet", "default", "p3.8xlarge", nodes, 3);
    const auto repeats = std::max<std::int64_t>(1, nodes / 2);
    auto written = scaled;
    written.plan = {.name = "written", .activation_mb = 10};
    for (std::int64_t k = 0; k < repeats; ++k) {
      const auto finer = static_cast<double>(repeats);
      written.plan->stages.insert(written.plan->stages.end(),
                                  {{110 / finer, 1, 690 / finer}, {110 / finer, 1, 770 / finer}});
    }
    const auto want = figures_of(cluster::predict_step(written, 500));
    for (const auto& [name, value] : figures_of(cluster::predict_step(scaled, 500))) {
      CHECK(value.value_or(-1) == about(want.at(name).value_or(-1)));
    }
  }
}

TEST_CASE("a configuration that cannot run gives its status and what to try") {
  const auto check = [](const cluster::step_prediction& row, std::string_view status, const char* reason) {
    CHECK(to_string(row.status) == status);
    CHECK(row.reason.value().c_str() == doctest::Contains(reason));
    check_sane(row);
  };
  const auto two_stages = pipeline("gnmt16", "default", "p3.16xlarge", 2, 8);
  check(cluster::predict_step(data_parallel("bert", "dgx-2h", 1, 1), 1), "single_gpu", "two or more");
  check(cluster::predict_step(data_parallel("bert", "dgx-2h", 1, 4), 7), "batch_too_small", "at least 8");
  check(cluster::predict_step(two_stages, 255), "batch_too_small", "at least 512");
  check(cluster::predict_step(two_stages, 511), "too_few_micro_batches", "at least 512");
  check(cluster::predict_step(pipeline("toy", "straight", "dgx-2h", 1, 15), 1), "too_few_gpus", "takes 16 GPUs");
  CHECK(cluster::predict_step(two_stages, 512).status == cluster::step_status::ok);
}

TEST_CASE("no built-in combination gives a negative or non-finite figure, however extreme its size") {
  for (const auto& model : cluster::models()) {
    for (const auto& server : cluster::servers()) {
      for (const std::int64_t nodes : {1LL, 3LL, 64LL, 10'000'000'000'000LL}) {
        for (const std::int64_t batch : {1LL, 1000LL, 1'000'000'000'000'000LL}) {
          cluster::configuration config{.model = model, .server = server, .nodes = nodes, .gpus_per_node = server.gpus};
          check_sane(cluster::predict_step(config, batch));
          config.strategy = cluster::strategy_kind::pipeline;
          for (const auto& plan : model.plans) {
            config.plan = plan;
            check_sane(cluster::predict_step(config, batch));
          }
        }
      }
    }
  }
}

TEST_CASE("profiles at the ends of their ranges give finite figures") {
  constexpr std::int64_t most = 1'000'000'000'000'000;
  for (const double time : {1e-9, 1e12}) {
    for (const double bandwidth : {1e-9, 1e12}) {
      cluster::configuration config{.model = {"m", 1e12, 0, most, time, time, 1, 1},
                                    .plan = cluster::stage_plan{"p", {{time, 1, 1e12}, {1e-9, 2, 0}}, 1e12, true},
                                    .server = {"s", most, bandwidth, bandwidth, bandwidth, bandwidth, bandwidth},
                                    .nodes = 1000,
                                    .gpus_per_node = 1000};
      check_sane(cluster::predict_step(config, most));
      config.strategy = cluster::strategy_kind::pipeline;
      check_sane(cluster::predict_step(config, most));
      config.plan->stages.assign(20'000, {time, most, 0});
      CHECK(cluster::predict_step(config, most).status == cluster::step_status::too_few_gpus);
    }
  }
}

TEST_CASE("exactly the plans marked as test data disagree with their models") {
  int marked = 0;
  for (const auto& model : cluster::models()) {
    for (auto plan : model.plans) {
      const bool test_only = std::exchange(plan.test_only, false);
      auto config = pipeline(model.name, plan.name, "dgx-2h", 4, 16);
      config.plan = plan;
      CHECK(cluster::predict_step(config, 1 << 20).warning.has_value() == test_only);
      marked += test_only ? 1 : 0;
    }
  }
  CHECK(marked == 5);
}

TEST_CASE("an unknown name lists the known ones") {
  CHECK_REFUSED(cluster::find_server("dgx"), "pipe-torch, p3.2xlarge, p3.8xlarge, p3.16xlarge, dgx-2h");
  CHECK_REFUSED(cluster::find_model("gpt"), "vgg19, xlnet, bert, gnmt16, amoeba, resnet50, toy, megatron");
  CHECK_REFUSED(cluster::find_plan(cluster::find_model("amoeba"), "straight"), "default, four");
  CHECK_REFUSED(cluster::parse_strategy_kind("tensor"), "data_parallel, pipeline");
}

TEST_CASE("bad numbers are refused by name") {
  auto config = pipeline("bert", "default", "p3.8xlarge", 2, 4);
  std::int64_t batch = 64;
  const char* message = "";
  // clang-format off
  SUBCASE("no nodes") { config.nodes = 0; message = "`nodes` must be at least 1, got 0"; }
  SUBCASE("no GPUs") { config.gpus_per_node = -1; message = "`gpus_per_node` must be at least 1, got -1"; }
  SUBCASE("more GPUs than fitted") { config.gpus_per_node = 5; message = "at most 4, the GPUs in a p3.8xlarge"; }
  SUBCASE("too many GPUs") { config.nodes = 500'000'000'000'000; message = "`nodes` times `gpus_per_node`"; }
  SUBCASE("no samples") { batch = 0; message = "`global_batch` must be at least 1"; }
  SUBCASE("too many samples") { batch = std::numeric_limits<std::int64_t>::max(); message = "at most 1e15"; }
  SUBCASE("no bandwidth") { config.server.net_p2p = 0; message = "server \"p3.8xlarge\": net_p2p"; }
  SUBCASE("a time that is no number") { config.model.time_ms = std::nan(""); message = "model \"bert\": time_ms"; }
  SUBCASE("a backward pass longer than the whole") { config.model.backward_ms = 207; message = "backward_ms"; }
  SUBCASE("a tail larger than the gradient") { config.model.tail_mb = 1361; message = "tail_mb"; }
  SUBCASE("batch bounds the wrong way round") { config.model.max_batch = 1; message = "max_batch"; }
  SUBCASE("no stages") { config.plan->stages.clear(); message = "at least one stage"; }
  SUBCASE("a stage with no GPU") { config.plan->stages[1].gpus = 0; message = "stage 1: gpus"; }
  SUBCASE("no plan") { config.plan.reset(); config.model.plans.clear(); message = "has no stage plan"; }
  // clang-format on
  CHECK_REFUSED(cluster::predict_step(config, batch), message);
}
