#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include <snugbatch/cluster/batch_load.hpp>
#include <snugbatch/cluster/predict_step.hpp>
#include <snugbatch/core/random.hpp>

#include "helpers.hpp"

namespace {

using stage_list = std::vector<cluster::stage_work>;
constexpr auto gpipe = cluster::schedule_kind::gpipe;
constexpr auto one_f_one_b = cluster::schedule_kind::one_f_one_b;

double time_of(const stage_list& stages, cluster::schedule_kind schedule) {
  return simulate_pipeline(stages, schedule).compute_ms;
}

/// Equal micro-batches on stages that take `times`.
stage_list even_stages(const std::vector<double>& times, std::size_t count, double backward_share, double transfer) {
  stage_list stages;
  for (const double time : times) {
    stages.push_back({std::vector(count, (1 - backward_share) * time), std::vector(count, backward_share * time),
                      std::vector(count, transfer)});
  }
  return stages;
}

std::vector<double> random_times(snugbatch::detail::random_engine& random, std::size_t count) {
  std::vector<double> times(count);
  for (double& time : times) time = random.below(8) == 0 ? 0 : 10 * random.unit();
  return times;
}

using task_key = std::tuple<std::size_t, std::size_t, bool>;  // Stage, micro-batch, backward.

std::vector<task_key> task_order(cluster::schedule_kind schedule, std::size_t s, std::size_t stages,
                                 std::size_t count) {
  const std::size_t warm_up = schedule == gpipe ? count : std::min(stages - 1 - s, count);
  std::vector<task_key> order;
  for (std::size_t m = 0; m < warm_up; ++m) order.emplace_back(s, m, false);
  for (std::size_t m = 0; m < count; ++m) {
    if (warm_up + m < count) order.emplace_back(s, warm_up + m, false);
    order.emplace_back(s, schedule == gpipe ? count - 1 - m : m, true);
  }
  return order;
}

/// The slow and obvious way: visit the stages again and again, and run whatever has its input.
std::map<task_key, double> ends_by_sweeping(const stage_list& stages, cluster::schedule_kind schedule) {
  const std::size_t count = stages[0].forward_ms.size();
  std::map<task_key, double> ends;
  std::map<task_key, double> arrivals;
  std::map<std::pair<std::size_t, bool>, double> channels;
  while (ends.size() < 2 * count * stages.size()) {
    for (std::size_t s = 0; s < stages.size(); ++s) {
      double free = 0;
      for (const task_key& task : task_order(schedule, s, stages.size(), count)) {
        if (!ends.contains(task)) {
          const auto [stage, m, backward] = task;
          const bool needs_input = backward ? s + 1 < stages.size() : s > 0;
          if (needs_input && !arrivals.contains(task)) break;
          const double time = stages[s].slowdown * (backward ? stages[s].backward_ms : stages[s].forward_ms)[m];
          ends[task] = std::max(free, needs_input ? arrivals[task] : 0.0) + time;
          if (backward ? s > 0 : s + 1 < stages.size()) {
            const std::size_t lower = backward ? s - 1 : s;
            double& channel = channels[{lower, backward}];
            channel = std::max(channel, ends[task]) + stages[lower].transfer_ms[m];
            arrivals[{backward ? s - 1 : s + 1, m, backward}] = channel;
          }
        }
        free = ends[task];
      }
    }
  }
  return ends;
}

}  // namespace

TEST_CASE("three equal stages with unequal micro-batches") {
  struct example {
    std::vector<double> forward;
    double crossing;
    double gpipe_ms;
    double one_f_one_b_ms;
  };
  for (const auto& [forward, crossing, gpipe_ms, one_f_one_b_ms] :
       std::vector<example>{{{2, 2, 2, 2}, 0, 36, 36},
                            {{2, 2, 2, 2}, 0.5, 40, 44},
                            {{4, 1, 2, 1}, 0, 48, 48},
                            {{1, 2, 1, 4}, 0, 48, 47},
                            {{1, 4, 2, 1}, 0.5, 56, 51},
                            {{3, 1, 1, 4, 2}, 2.5, 105, 137},
                            {{3, 1}, 0.25, 33, 32}}) {
    cluster::stage_work stage{.forward_ms = forward};
    for (const double time : forward) {
      stage.backward_ms.push_back(2 * time);
      stage.transfer_ms.push_back(crossing * time);
    }
    CHECK(time_of(stage_list(3, stage), gpipe) == gpipe_ms);
    CHECK(time_of(stage_list(3, stage), one_f_one_b) == one_f_one_b_ms);
  }
}

TEST_CASE("equal micro-batches reduce to the closed forms") {
  snugbatch::detail::random_engine random{1};
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    const std::size_t depth = 1 + random.below(6);
    const std::size_t count = 1 + random.below(12);
    const auto stages = static_cast<double>(depth);
    const auto micro = static_cast<double>(count);
    const double share = random.unit();
    auto times = random_times(random, depth);
    const double slowest = *std::ranges::max_element(times);
    const auto closed_form = [&](double x) {
      return std::accumulate(times.begin(), times.end(), 0.0) + 2 * x * (stages - 1) +
             (micro - 1) * std::max(slowest, depth > 1 ? 2 * x : 0);
    };

    const std::vector equal(depth, 3.0);
    CHECK(time_of(even_stages(equal, count, share, 0), gpipe) == about((micro + stages - 1) * 3));
    CHECK(time_of(even_stages(equal, count, share, 0), one_f_one_b) == about((micro + stages - 1) * 3));
    const double quick = random.unit() * 3 * std::min(share, 1 - share);
    CHECK(time_of(even_stages(equal, count, share, quick), one_f_one_b) ==
          about((micro + stages - 1) * 3 + 2 * quick * (stages + micro - 2 - std::ceil((micro - 1) / stages))));

    if (depth > 1) {
      const double x = 8 * random.unit();
      const double forward = (1 - share) * slowest;
      const double backward = share * slowest;
      const double time = time_of(even_stages(times, count, share, x), gpipe);
      CHECK(time == about(std::accumulate(times.begin(), times.end(), 0.0) + 2 * x * (stages - 1) +
                          (micro - 1) * (std::max(x, forward) + std::max(x, backward))));
      if (count > 1 && std::min(forward, backward) < x && x < std::max(forward, backward)) {
        CHECK(time > closed_form(x));
      } else {
        CHECK(time == about(closed_form(x)));
      }
    }

    CHECK(time_of(even_stages(times, count, share, 0), one_f_one_b) <= closed_form(0) + 1e-9);
    times.back() = slowest;
    CHECK(time_of(even_stages(times, count, share, 0), one_f_one_b) == about(closed_form(0)));
  }
}

TEST_CASE("any pipeline matches a plain evaluation task for task, and keeps its bounds") {
  snugbatch::detail::random_engine random{2};
  for (int trial = 0; trial < 200; ++trial) {
    CAPTURE(trial);
    const std::size_t count = random.below(8);
    stage_list stages(1 + random.below(6));
    for (auto& stage : stages) {
      stage = {random_times(random, count), random_times(random, count), random_times(random, count),
               1 + static_cast<std::int64_t>(random.below(3)), 0.5 + random.unit()};
    }
    const auto schedule = trial % 2 == 0 ? gpipe : one_f_one_b;
    const auto run = simulate_pipeline(stages, schedule);
    const auto ends = ends_by_sweeping(stages, schedule);
    REQUIRE(run.tasks.size() == ends.size());
    double latest = 0;
    for (const auto& task : run.tasks) {
      CHECK(task.end_ms == about(ends.at({task.stage, task.micro_batch, task.backward})));
      latest = std::max(latest, task.end_ms);
    }
    CHECK(run.compute_ms == about(latest));

    double busy = 0;
    double gpus = 0;
    std::vector<double> round_trips(count);
    for (std::size_t s = 0; s < stages.size(); ++s) {
      double work = 0;
      for (std::size_t m = 0; m < count; ++m) {
        const double time = stages[s].slowdown * (stages[s].forward_ms[m] + stages[s].backward_ms[m]);
        work += time;
        round_trips[m] += time + (s + 1 < stages.size() ? 2 * stages[s].transfer_ms[m] : 0);
      }
      CHECK(run.compute_ms >= work - 1e-9);
      CHECK(run.peak_in_flight[s] == (schedule == gpipe ? count : std::min(stages.size() - s, count)));
      busy += static_cast<double>(stages[s].gpus) * work;
      gpus += static_cast<double>(stages[s].gpus);
    }
    for (const double round_trip : round_trips) CHECK(run.compute_ms >= round_trip - 1e-9);
    CHECK(run.utilization == about(latest > 0 ? busy / (gpus * latest) : 0));
  }
}

TEST_CASE("GPipe on equal stages with free transfers takes the same time in any order") {
  snugbatch::detail::random_engine random{3};
  for (std::size_t depth = 1; depth < 40; ++depth) {
    const std::size_t count = 1 + random.below(9);
    const cluster::stage_work stage{random_times(random, count), random_times(random, count)};
    double want =
        static_cast<double>(depth - 1) * (std::ranges::max(stage.forward_ms) + std::ranges::max(stage.backward_ms));
    for (std::size_t m = 0; m < count; ++m) want += stage.forward_ms[m] + stage.backward_ms[m];
    CHECK(time_of(stage_list(depth, stage), gpipe) == about(want));
  }
}

TEST_CASE("replicas wait for the slowest, and a slow stage earns no speed-up") {
  const auto quick = even_stages({3, 3}, 4, 0.5, 0);
  auto slow = quick;
  for (auto& stage : slow) stage.slowdown = 2;
  const auto step = cluster::simulate_pipelines({quick, slow}, gpipe, 10, 6);
  CHECK(step.replicas[0].compute_ms == 15);
  CHECK(step.step_ms == 40);
  CHECK(step.speedup == about(48.0 / 40));
  CHECK(step.efficiency == about(8.0 / 40));
  CHECK(cluster::simulate_pipelines({quick, slow}, gpipe, 10).efficiency == about(12.0 / 40));
  CHECK(cluster::simulate_pipelines({stage_list(2)}, gpipe, 0).speedup == 0);
}

TEST_CASE("a plan's stages split their time by the model's backward share, or 1 to 2 if it is not known") {
  const auto bert = stage_work_of(pipeline("bert", "default", "p3.16xlarge", 4, 8), {{.size = 4, .work = 6}});
  REQUIRE(bert.size() == 4);
  CHECK(bert[2].backward_ms[0] == about(129.0 / 206 * 51.5 * 3));
  CHECK(bert[2].transfer_ms[0] == about(3.75 * 2));
  const auto toy = pipeline("toy", "default", "p3.16xlarge", 2, 2);
  const auto stages = stage_work_of(toy, std::vector<cluster::batch_load>(16, {2, 2}));
  CHECK(stages[0].forward_ms[0] == about(160.0 / 3));
  CHECK(time_of(stages, gpipe) == about(*predict_step(toy, 64).compute_ms));
}

TEST_CASE("a pipeline with bad times or no stages is refused") {
  CHECK_REFUSED(time_of({}, gpipe), "at least one stage");
  CHECK_REFUSED(time_of({{{1, 2}, {1}}}, gpipe), "backward_ms must hold a time for each of the 2");
  CHECK_REFUSED(time_of({{{1}, {1}}, {{-1}, {1}}}, gpipe), "stage 1: forward_ms[0]");
  CHECK_REFUSED(time_of({{{1}, {1}, {std::nan("")}}}, gpipe), "transfer_ms[0]");
  CHECK_REFUSED(time_of({{.slowdown = 0}}, gpipe), "slowdown");
  CHECK_REFUSED(time_of({{{1e308}, {1e308}}}, gpipe), "too large");
  CHECK_REFUSED(cluster::simulate_pipelines({}, gpipe, 0), "at least one replica");
  CHECK_REFUSED(cluster::simulate_pipelines({stage_list(2)}, gpipe, 0, 1), "at least the 2");
  CHECK_REFUSED(cluster::parse_schedule_kind("zero"), "gpipe, 1f1b");
  CHECK_REFUSED(stage_work_of(pipeline("bert", "default", "dgx-2h", 1'000'000'000, 1), {}), "too deep");
}
