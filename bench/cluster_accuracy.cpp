// The cluster model against a real run: the dispatcher's threads stand in for two GPUs, with CPU work of known cost.
// The profile is taken from one batch and one reduction, as a user would take it. Needs two idle cores.
//
// Over four plans, the prediction is 9% to 15% under the wall clock, and 6% to 11% under the CPU time, which leaves out
// the hand-overs between threads. Only data parallel training without overlap is checked in this way; no pipeline has
// been compared with a real run.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <functional>
#include <vector>

#include <snugbatch/cluster/cluster.hpp>
#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/samplers/sampler.hpp>

#include "bench/distributions.hpp"

namespace {

namespace sb = snugbatch;
namespace cluster = snugbatch::cluster;

constexpr double sample_length = 10;
constexpr double quadratic_share = 0.2;
constexpr std::int64_t profiled_samples = 16;
constexpr std::size_t gradient_size = 1'000'000;

double wall_ms() {
  return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

double thread_cpu_ms() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

double cpu_ms_of(const std::function<void()>& work) {
  const double start = thread_cpu_ms();
  work();
  return thread_cpu_ms() - start;
}

double median_cpu_ms(const std::function<void()>& work) {
  std::vector<double> times(21);
  for (double& time : times) time = cpu_ms_of(work);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Each row takes work in proportion to its padded length, and more in proportion to the square, as attention does.
void compute(const sb::padded_shape& shape, double slowdown) {
  const double length = shape.lengths[0];
  const auto rounds = static_cast<std::int64_t>(slowdown * (8000 * length + 200 * length * length));
  for (std::int64_t row = 0; row < shape.size; ++row) {
    std::uint64_t state = 1;
    for (std::int64_t round = 0; round < rounds; ++round) state = (state ^ (state >> 29U)) * 6364136223846793005U + 1;
    benchmark::DoNotOptimize(state);
  }
}

struct gradients {
  std::vector<float> first = std::vector(gradient_size, 1.0F);
  std::vector<float> second = first;

  void average() {
    for (std::size_t i = 0; i < gradient_size; ++i) first[i] = second[i] = (first[i] + second[i]) / 2;
    benchmark::ClobberMemory();
  }
};

cluster::configuration profile(gradients& grads) {
  const double megabytes = gradient_size * sizeof(float) / 1e6;
  const double bandwidth = cluster::ring_traffic_mb(megabytes, 2) / median_cpu_ms([&] { grads.average(); });
  return {.model = {.name = "busy loop",
                    .gradient_mb = megabytes,
                    .profiled_samples = profiled_samples,
                    .time_ms = median_cpu_ms([] { compute({profiled_samples, sample_length}, 1); })},
          .server = {"this machine", 2, bandwidth, bandwidth, bandwidth, bandwidth, bandwidth},
          .gpus_per_node = 2,
          .overlap = false};
}

/// `cpu_ms` adds up each step's longest CPU time. Other programs disturb it little, but it misses the hand-overs.
struct measurement {
  double wall_ms = 0;
  double cpu_ms = 0;
};

measurement run_epoch(sb::dispatcher& devices, const sb::plan& steps, const std::vector<double>& slowdowns,
                      gradients& grads) {
  measurement measured;
  std::vector<double> device_ms(2);
  const double start = wall_ms();
  devices.run(
      steps, [](const sb::batch& batch) { return batch; },
      [&](const sb::batch& batch) {
        const auto rank = static_cast<std::size_t>(batch.rank());
        device_ms[rank] = cpu_ms_of([&] { compute(batch.pad_shape(), slowdowns[rank]); });
      },
      [&](const sb::step&) { measured.cpu_ms += std::ranges::max(device_ms) + cpu_ms_of([&] { grads.average(); }); });
  measured.wall_ms = wall_ms() - start;
  return measured;
}

}  // namespace

int main() {
  gradients grads;
  const auto config = profile(grads);
  const auto lengths = synthetic_lengths("long_tailed", 4000);
  const auto limit = sb::max_padded(std::max(300.0, std::ranges::max(lengths)));
  sb::dispatcher devices{2};

  std::printf("%-22s %6s %13s %10s %7s %10s %7s\n", "sampler", "steps", "predicted ms", "wall ms", "error", "CPU ms",
              "error");
  const auto compare = [&](const char* name, sb::sampler_kind kind, const std::vector<double>& slowdowns) {
    const auto steps = sb::sampler{kind, sb::length_table{lengths}, limit, {.world_size = 2}}.epoch(0);
    const double predicted_ms =
        3'600'000 *
        predict_epoch(config, steps,
                      {.sample_length = sample_length, .quadratic_share = quadratic_share, .slowdowns = slowdowns})
            .hours;
    measurement best = run_epoch(devices, steps, slowdowns, grads);
    for (int again = 0; again < 2; ++again) {
      const measurement next = run_epoch(devices, steps, slowdowns, grads);
      best = {std::min(best.wall_ms, next.wall_ms), std::min(best.cpu_ms, next.cpu_ms)};
    }
    std::printf("%-22s %6zu %13.0f %10.0f %+6.1f%% %10.0f %+6.1f%%\n", name, steps.size(), predicted_ms, best.wall_ms,
                100 * (predicted_ms / best.wall_ms - 1), best.cpu_ms, 100 * (predicted_ms / best.cpu_ms - 1));
  };
  compare("bucketing", sb::sampler_kind::bucketing, {1, 1});
  compare("bucketing, a slow GPU", sb::sampler_kind::bucketing, {1, 1.5});
  compare("sorted", sb::sampler_kind::sorted, {1, 1});
  compare("random", sb::sampler_kind::random, {1, 1});
}
