// Your own samplers in Google Benchmark's table, beside the built-in ones.
#include <snugbatch/adapters/benchmark.hpp>

#include "orders.hpp"

int main(int argc, char** argv) {
  snugbatch::register_benchmarks("speech", some_seconds(20'000), snugbatch::max_duration(200), {.world_size = 8},
                                 {{"noisy_sort", noisy_sort}, {"alternated_sort", alternated_sort{}}});
  benchmark::Initialize(&argc, argv);
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
