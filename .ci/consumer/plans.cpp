#include <iostream>
#include <vector>

#include <snugbatch/io/read_lengths.hpp>
#include <snugbatch/snugbatch.hpp>

std::vector<double> read_seconds();

int main() {
  const std::vector<double> seconds = read_seconds();
  const snugbatch::bucketing_sampler sampler{seconds, snugbatch::max_padded(10), {.world_size = 4}};
  const auto batches = sampler.epoch(0) | snugbatch::views::for_rank(3);
  std::cout << "snugbatch " << SNUGBATCH_VERSION << ": " << batches.size() << " steps\n";
  return batches.size() == 2 ? 0 : 1;
}
