// What a trainer does with the library, for compilers and headers that are hard on it. As C++, it follows <windows.h>.
#ifdef _WIN32
#include <windows.h>
// libstdc++ removes these two, but Microsoft's library leaves them.
#include <cstddef>
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define small char
#endif

#include <snugbatch/snugbatch.hpp>

#if defined(_WIN32) && !(defined(min) && defined(max) && defined(small) && defined(far))
#error "the user's macros are gone"
#endif

namespace sb = snugbatch;

#ifdef __CUDACC__
__global__ void gather(const std::uint32_t* indices, float* out) {
  out[threadIdx.x] = static_cast<float>(indices[threadIdx.x]);
}
#endif

int main() {
  using namespace std::chrono_literals;
  const std::vector lengths{1500ms, 700ms, 3200ms, 900ms};
  const auto limits = sb::max_duration(10s) && sb::max_cuts(2);
  const sb::bucketing_sampler sampler{lengths, limits, {.world_size = 2}};
  std::size_t seen = 0;
  for (const auto& batch : sampler.epoch(0) | sb::views::for_rank(1)) seen += batch.size();
  for (const auto& step : sampler.epochs(2))
    seen += sb::checkpoint::parse(step.state().to_string()).step() > 0 ? 1U : 0U;

  const std::vector<std::pair<int, int>> pairs{{3, 4}, {5, 6}};
  const sb::streaming_sampler stream{pairs, sb::max_padded(40)};
  for (const auto& batch : stream.epoch(0) | sb::views::for_rank(0)) seen += batch.size();
  return seen == 6 && sb::check_promises(sampler) && sb::score(lengths, sampler.epoch(0), limits).missing == 0 ? 0 : 1;
}
