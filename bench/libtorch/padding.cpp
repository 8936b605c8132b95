// `pad` against libtorch's `pad_sequence`, on the same planned batches and one thread. libtorch is given tensors that
// are ready, and makes no mask, lengths or offsets. The two take turns, and each figure is a median of processor time.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/pad_sequence.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include <snugbatch/collating/collate.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>

namespace sb = snugbatch;

namespace {

struct workload {
  const char* name;
  std::size_t samples;
  double longest;
  double budget;
  std::optional<std::int64_t> features = std::nullopt;
};

template <class Work>
double seconds_for(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// Whether `pad` gave the same values, and was at least as fast.
template <class Value>
bool compare(const workload& load) {
  sb::random_source random{1};
  std::vector<double> lengths(load.samples);
  std::vector<std::vector<Value>> samples;
  std::vector<at::Tensor> tensors;
  for (double& length : lengths) {
    const auto frames = static_cast<std::int64_t>(random.uniform(load.longest / 20, load.longest));
    length = static_cast<double>(frames);
    auto& values = samples.emplace_back(static_cast<std::size_t>(frames * load.features.value_or(1)));
    std::iota(values.begin(), values.end(), static_cast<Value>(samples.size()));
    const std::int64_t sizes[]{frames, load.features.value_or(1)};
    tensors.push_back(at::from_blob(values.data(), {sizes, load.features ? 2U : 1U}, at::dtype<Value>()));
  }
  const auto batches = sb::bucketing_sampler{lengths, sb::max_padded(load.budget)}.epoch(0) | sb::views::for_rank(0);
  const auto ours = [&](const sb::batch& batch) { return sb::pad(batch, samples, {.features = load.features}); };
  const auto theirs = [&](const sb::batch& batch) {
    std::vector<at::Tensor> members;
    members.reserve(batch.size());
    for (const std::uint32_t index : batch) members.push_back(tensors[index]);
    return at::pad_sequence(members, true);
  };
  const bool same = std::ranges::all_of(batches, [&](const sb::batch& batch) {
    const at::Tensor padded = theirs(batch);
    const auto laid = ours(batch);
    return std::ranges::equal(laid.values,
                              std::span{padded.data_ptr<Value>(), static_cast<std::size_t>(padded.numel())});
  });

  std::vector<double> our_times;
  std::vector<double> their_times;
  for (int round = 0; round < 15; ++round) {
    our_times.push_back(seconds_for([&] { std::ranges::for_each(batches, ours); }));
    their_times.push_back(seconds_for([&] { std::ranges::for_each(batches, theirs); }));
  }
  const double to_microseconds = 1e6 / static_cast<double>(batches.size());
  const double ratio = median_of(their_times) / median_of(our_times);
  std::printf("%-28s %8.1f us a batch, pad_sequence %8.1f us: %5.2f times as fast%s\n", load.name,
              median_of(our_times) * to_microseconds, median_of(their_times) * to_microseconds, ratio,
              same ? "" : "; THE VALUES DIFFER");
  return same && ratio >= 1;
}

}  // namespace

int main() {
  at::set_num_threads(1);
  sb::on_warning(nullptr);
  const bool met[]{compare<std::int64_t>({"up to 64 tokens", 50'000, 64, 8192}),
                   compare<std::int64_t>({"up to 2,048 tokens", 8000, 2048, 32'768}),
                   compare<std::int64_t>({"up to 32,768 tokens", 600, 32'768, 131'072}),
                   compare<float>({"up to 2,000 frames of 80", 500, 2000, 20'000, 80}),
                   compare<float>({"up to 20 s of 16 kHz audio", 250, 320'000, 3'200'000})};
  return std::ranges::all_of(met, std::identity{}) ? 0 : 1;
}
