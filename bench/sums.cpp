// What safe accumulation costs for each value, beside the plain sum of the same type.
//
// Cells give nanoseconds for each value. This build converts 16-bit floats in software, which a plain sum does more
// often.
//
//     Sum    16-bit float  float  double  32-bit integer
//     Plain  19            1.8    1.8     0.16
//     Safe   8.9           1.8    2.3     1.2
#include <benchmark/benchmark.h>

#include <cstdint>
#include <vector>

#include <snugbatch/numerics/sums.hpp>

namespace {

template <class Value, snugbatch::accumulation Mode>
void sum(benchmark::State& state) {
  std::vector<Value> values;
  for (int index = 0; index < 4096; ++index) values.push_back(static_cast<Value>(index % 7 - 3));
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(values.data());
    benchmark::DoNotOptimize(snugbatch::sum_of(values, Mode));
  }
  state.counters["time_per_value"] = {static_cast<double>(values.size()),
                                      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

using enum snugbatch::accumulation;

#ifdef __FLT16_MAX__
BENCHMARK(sum<_Float16, plain>);
BENCHMARK(sum<_Float16, safe>);
#endif
BENCHMARK(sum<float, plain>);
BENCHMARK(sum<float, safe>);
BENCHMARK(sum<double, plain>);
BENCHMARK(sum<double, safe>);
BENCHMARK(sum<std::int32_t, plain>);
BENCHMARK(sum<std::int32_t, safe>);

}  // namespace

BENCHMARK_MAIN();
