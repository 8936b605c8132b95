// The time to predict an epoch of 10M samples on 1,024 GPUs, against the time to plan it. CPU time, best of three.
// With the argument `growth`: the time that `snugbatch cluster` spends on 1M and on 10M samples, with all samplers.
//
// Data parallel training takes 0.9 to 1.4 times as long as planning. Pipelines of 128 stages take 1.5 to 4.3 times, the
// more so the smaller the batches. Under `growth`, 10M samples take 12.6 times as long as 1M.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/cluster/cluster.hpp>
#include <snugbatch/samplers/sampler.hpp>

#include "bench/distributions.hpp"

namespace {

namespace sb = snugbatch;
namespace cluster = snugbatch::cluster;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void compare(const std::vector<double>& lengths, cluster::strategy_kind strategy, cluster::schedule_kind schedule,
             double budget) {
  // Its stage plan grows with the cluster: 8 pipelines of 128 stages.
  const cluster::configuration config{.strategy = strategy,
                                      .model = cluster::find_model("bert"),
                                      .server = cluster::find_server("p3.16xlarge"),
                                      .nodes = 128,
                                      .gpus_per_node = 8};
  const bool pipeline = strategy == cluster::strategy_kind::pipeline;
  const sb::sampler_options options{.world_size = replicas_of(config), .accumulate = pipeline ? 512 : 1};
  double planning = std::numeric_limits<double>::infinity();
  double predicting = planning;
  cluster::epoch_prediction epoch;
  for (int run = 0; run < 3; ++run) {
    std::vector<double> copy = lengths;
    const double start = cpu_seconds();
    const auto steps =
        sb::sampler{sb::sampler_kind::bucketing, sb::length_table{std::move(copy)}, sb::max_padded(budget), options}
            .epoch(0);
    const double planned = cpu_seconds();
    epoch = predict_epoch(config, steps, {.schedule = schedule});
    planning = std::min(planning, planned - start);
    predicting = std::min(predicting, cpu_seconds() - planned);
  }
  const auto batches = static_cast<double>(epoch.updates * epoch.replicas * options.accumulate);
  std::printf("%-14s %8.1f %8.3f %10.3f %10.3f %6.2f\n",
              std::string{pipeline ? to_string(schedule) : to_string(strategy)}.c_str(),
              static_cast<double>(epoch.samples) / batches, epoch.hours, planning, predicting, predicting / planning);
}

double seconds_for_all_samplers(std::size_t samples) {
  const sb::length_table lengths{synthetic_lengths("read_speech", samples)};
  const cluster::configuration config{.model = cluster::find_model("bert"),
                                      .server = cluster::find_server("p3.16xlarge"),
                                      .nodes = 2,
                                      .gpus_per_node = 8};
  const double start = cpu_seconds();
  for (const auto& candidate : cluster::candidates(config)) static_cast<void>(compare_samplers(candidate, lengths));
  return cpu_seconds() - start;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && std::string{argv[1]} == "growth") {
    const double few = seconds_for_all_samplers(1'000'000);
    const double many = seconds_for_all_samplers(10'000'000);
    std::printf("1M samples: %.2f s, 10M samples: %.2f s, ratio %.1f\n", few, many, many / few);
    return 0;
  }
  const auto lengths = synthetic_lengths("read_speech", 10'000'000);
  std::printf("%-14s %8s %8s %10s %10s %6s\n", "strategy", "batch", "hours", "plan s", "predict s", "ratio");
  for (const double budget : {600.0, 100.0, 36.0}) {
    compare(lengths, cluster::strategy_kind::data_parallel, {}, budget);
    compare(lengths, cluster::strategy_kind::pipeline, cluster::schedule_kind::one_f_one_b, budget);
    compare(lengths, cluster::strategy_kind::pipeline, cluster::schedule_kind::gpipe, budget);
  }
}
