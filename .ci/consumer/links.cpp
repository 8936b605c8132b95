// Needs what the target must pass on: its headers, range-v3, C++20 and threads.
#include <thread>

#include <snugbatch/core/range_v3.hpp>
#include <snugbatch/numerics/sums.hpp>

int main() {
  snugbatch::running_mean<double> mean;
  std::thread{[&] { mean.add(2.5, 4); }}.join();
  return mean.mean() == 2.5 ? 0 : 1;
}
