// The dispatcher's overhead: an epoch of 1 ms steps through it, against the same steps in plain loops, one thread a
// device, that never wait for each other. The two take turns, and the counter is the median over the pairs.
//
// On 1 to 8 threads, running freely adds up to 3%, lockstep up to 8%, and `after_step` up to 12%. That is the cost of
// waking threads, so longer steps lose less. Waiting threads do not spin, which would cost more once cores are short.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include <snugbatch/dispatch/dispatcher.hpp>

namespace {

using clock_type = std::chrono::steady_clock;
constexpr int steps_in_epoch = 50;

/// A thread waits for its GPU either by polling, which is CUDA's default when cores suffice, or by sleeping.
void take_a_millisecond(bool polls) {
  const auto until = clock_type::now() + std::chrono::milliseconds{1};
  if (!polls) std::this_thread::sleep_until(until);
  while (clock_type::now() < until) {
  }
}

double seconds_for(const std::function<void()>& work) {
  const auto start = clock_type::now();
  work();
  return std::chrono::duration<double>{clock_type::now() - start}.count();
}

enum class mode : std::uint8_t { lockstep, after_step, free };

void overhead(benchmark::State& state, mode how, bool polls) {
  const std::int64_t devices = state.range(0);
  if (polls && devices > std::thread::hardware_concurrency()) {
    state.SkipWithError("polling needs a core for each device");
    return;
  }
  const std::vector steps(steps_in_epoch, std::vector<int>(static_cast<std::size_t>(devices)));
  const auto load = [](int batch) { return batch; };
  const auto train = [polls](int /*payload*/) { take_a_millisecond(polls); };
  snugbatch::dispatcher gpus{devices};

  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const double plain = seconds_for([&] {
      gpus.for_each_device([&](std::int64_t /*device*/) {
        for (int step = 0; step < steps_in_epoch; ++step) train(step);
      });
    });
    const double dispatched = seconds_for([&] {
      if (how == mode::lockstep) gpus.run(steps, load, train);
      if (how == mode::after_step) gpus.run(steps, load, train, [] {});
      if (how == mode::free) gpus.run_free(steps, load, train);
    });
    state.SetIterationTime(dispatched / steps_in_epoch);
    ratios.push_back(dispatched / plain);
  }
  std::sort(ratios.begin(), ratios.end());
  state.counters["overhead_percent"] = 100 * (ratios[ratios.size() / 2] - 1);
}

void settings(benchmark::internal::Benchmark* run) {
  run->ArgName("devices")->Iterations(15)->UseManualTime()->Unit(benchmark::kMicrosecond)->Arg(1)->Arg(2);
}

}  // namespace

BENCHMARK_CAPTURE(overhead, lockstep_polling, mode::lockstep, true)->Apply(settings);
BENCHMARK_CAPTURE(overhead, lockstep_sleeping, mode::lockstep, false)->Apply(settings)->Arg(8);
BENCHMARK_CAPTURE(overhead, after_step_polling, mode::after_step, true)->Apply(settings);
BENCHMARK_CAPTURE(overhead, after_step_sleeping, mode::after_step, false)->Apply(settings)->Arg(8);
BENCHMARK_CAPTURE(overhead, free_polling, mode::free, true)->Apply(settings);
BENCHMARK_CAPTURE(overhead, free_sleeping, mode::free, false)->Apply(settings)->Arg(8);
BENCHMARK_MAIN();
