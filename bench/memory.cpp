// Peak resident memory against its targets: a stream of 100M lengths, then a plan of 10M known ones.
//
// Of a plan's bytes for each sample, 8 are a copy of the lengths, which moving in a `std::vector<double>` saves. Small
// batches take more, at about 28 bytes a batch.
#include <sys/resource.h>

#include <cstdint>
#include <cstdio>
#include <ranges>
#include <vector>

#include <snugbatch/adapters/benchmark.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "bench/planning.hpp"

namespace sb = snugbatch;

namespace {

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

/// A sum of scrambled positions shows that each came once, with no memory to hold them.
bool stream_everything(std::int64_t count) {
  const auto length_at = [&speech = sb::cli::find_distribution("read_speech")](std::int64_t position) {
    sb::detail::random_engine random{static_cast<std::uint64_t>(position)};
    return sb::cli::draw_length(speech, random);
  };
  std::uint64_t unseen = 0;
  for (std::int64_t position = 0; position < count; ++position)
    unseen += sb::detail::mix(0, static_cast<std::uint64_t>(position));
  const sb::streaming_sampler stream{
      std::views::iota(std::int64_t{0}, count), length_at, sb::max_padded(200), {.world_size = 8}};
  for (const auto& step : stream.epoch(0)) {
    for (const auto& batch : step) {
      for (const std::int64_t sample : batch) unseen -= sb::detail::mix(0, static_cast<std::uint64_t>(sample));
    }
  }
  return unseen == 0;
}

}  // namespace

int main() {
  const bool each_once = stream_everything(100'000'000);
  std::printf("stream of 100M: %.1f MB in all (target: under 64), %s\n", peak_bytes() / 1e6,
              each_once ? "every sample once" : "SAMPLES LOST OR REPEATED");

  const std::vector<double> lengths = synthetic_lengths("read_speech", 10'000'000);
  const double before = peak_bytes();
  const std::size_t samples =
      sb::detail::count_samples(sb::bucketing_sampler{lengths, sb::max_padded(200), {.world_size = 8}}.epoch(0));
  std::printf("plan of 10M: %.1f bytes a sample beyond the caller's lengths, 8 of them a copy (target: at most 20)\n",
              (peak_bytes() - before) / static_cast<double>(samples));
  return each_once ? 0 : 1;
}
