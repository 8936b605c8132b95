// The share of its time that a loop waits for `views::prefetch`, where loading takes half as long as a step. Loading
// sleeps, as for a disk, and then pads; a step sleeps, as for a GPU. All time outside the steps counts as waiting, also
// that to start, to plan the epochs and to stop.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include <snugbatch/snugbatch.hpp>

namespace {

namespace sb = snugbatch;
using clock_type = std::chrono::steady_clock;

enum class loading : std::uint8_t { in_the_loop, of_a_plan, of_a_stream };

template <class Loop>
double waiting_percent(std::chrono::microseconds step, const Loop& loop) {
  clock_type::duration trained{};
  const auto start = clock_type::now();
  loop([&] {
    const auto before = clock_type::now();
    std::this_thread::sleep_for(step);
    trained += clock_type::now() - before;
  });
  return 100 * (1 - std::chrono::duration<double>{trained} / (clock_type::now() - start));
}

void waiting(benchmark::State& state, loading how) {
  const std::chrono::microseconds step{1000 * state.range(0)};
  std::vector<std::vector<std::int64_t>> texts;
  for (std::size_t i = 0; i < 4000; ++i) texts.emplace_back(1 + i * 37 % 512, 1);
  const sb::bucketing_sampler known{texts, std::ranges::size, sb::max_padded(8192)};
  const sb::streaming_sampler stream{texts, std::ranges::size, sb::max_padded(8192), {.buffer_size = 1000}};
  const auto load = [&](const auto& batch) {
    std::this_thread::sleep_for(step / 2);
    if constexpr (requires { batch.samples(); }) {
      return sb::pad(batch);
    } else {
      return sb::pad(batch, texts);
    }
  };
  const auto over = [&](auto batches) {
    return waiting_percent(step, [&](const auto& train) {
      for (auto&& loaded : batches) {
        benchmark::DoNotOptimize(loaded);
        train();
      }
    });
  };
  for ([[maybe_unused]] auto iteration : state) {
    const auto planned = known.epochs(2) | sb::views::for_rank(0);
    state.counters["waiting_percent"] =
        how == loading::in_the_loop ? over(planned | std::views::transform(load))
        : how == loading::of_a_plan ? over(planned | sb::views::prefetch(load))
                                    : over(stream.epochs(2) | sb::views::for_rank(0) | sb::views::prefetch(load));
  }
}

void once(benchmark::internal::Benchmark* run) {
  run->ArgName("step_ms")->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond)->Arg(4)->Arg(20);
}

}  // namespace

BENCHMARK_CAPTURE(waiting, without_prefetch, loading::in_the_loop)->Apply(once);
BENCHMARK_CAPTURE(waiting, known_lengths, loading::of_a_plan)->Apply(once);
BENCHMARK_CAPTURE(waiting, stream, loading::of_a_stream)->Apply(once);
BENCHMARK_MAIN();
