// The planner's speed against its targets, as ratios within one run. Each time is the least CPU time of several runs,
// for construction and one epoch.
//   bench_speed [--most=SAMPLES]      100000000 adds the largest size, and needs 3 GB
//
// The rows are multiples of the default sampler's time on 8 ranks, on an AMD EPYC (Zen 3). They depend on the processor
// and its load: elsewhere, a stream's has been between 19 and 47.
//
//     Samples                               1M   10M
//     std::stable_sort and greedy batching  9.8  13
//     Mixed steps                           1.4  1.1
//     4,096 ranks                           1.2  1.0
//     Two axes                              6.6  6.1
//     A partition of 1,000 labels           13   4.7
//     A mixture of 1,000 sources            4.2  6.7
//     Packing                               17   21
//     A stream                              25   27
//
// The planner asks Linux for huge pages, and is slower where they are turned off. Awkward inputs, such as equal or
// sorted lengths or batches of one, take at most 16 times as long for 10 times the samples.
//
// Rows of few samples are packed faster than by lightbinpack 0.1.1's `obfd`, on 8 ranks. arXiv at 8,192 tokens takes
// 3.7 ms against 5.2, and OpenChat at 4,096 takes 0.6 against 1.1. Its rows would fill at most one step fewer.
// Resampled to a million, they take 3% and 11% longer than with `obfd`. Both sides are timed in C++.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <snugbatch/adapters/benchmark.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "bench/planning.hpp"

namespace sb = snugbatch;

namespace {

constexpr double budget = 200;
constexpr double few_sample_budget = 37;

template <class Work>
double seconds_for(const Work& work) {
  double least = 1e9;
  double spent = 0;
  for (int runs = 0; runs < 2 || (spent < 1.5 && runs < 15); ++runs) {
    const std::clock_t start = std::clock();
    benchmark::DoNotOptimize(work());
    const double took = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    least = std::min(least, took);
    spent += took;
  }
  return least;
}

template <class Lengths>
double bucketing(const Lengths& lengths, double most = budget, std::int64_t world_size = 8,
                 std::optional<std::int64_t> planner = {}) {
  return seconds_for([&] {
    return sb::detail::count_samples(
        sb::bucketing_sampler{lengths, sb::max_padded(most), {.world_size = world_size, .planner = planner}}.epoch(0));
  });
}

double packing(const std::vector<double>& lengths, double most = budget, std::optional<std::int64_t> planner = {}) {
  return seconds_for([&] {
    return sb::detail::count_samples(
        sb::packing_sampler{lengths, sb::max_total(most), {.world_size = 8, .planner = planner}}.epoch(0));
  });
}

double streaming(const std::vector<double>& lengths) {
  return seconds_for([&] {
    return sb::detail::count_samples(
        sb::streaming_sampler{lengths, sb::max_padded(budget), {.world_size = 8}}.epoch(0));
  });
}

/// Of very unequal sizes, and scattered through the samples.
std::vector<int> thousand_labels(std::size_t count) {
  sb::random_source random{1};
  std::vector<int> labels(count);
  for (int& label : labels) label = static_cast<int>(1000 * random.uniform(0, 1) * random.uniform(0, 1));
  return labels;
}

double with_options(const std::vector<double>& lengths, const sb::sampler_options& options) {
  return seconds_for([&] {
    return sb::detail::count_samples(sb::bucketing_sampler{lengths, sb::max_padded(budget), options}.epoch(0));
  });
}

std::vector<std::uint32_t> indices_for(const std::vector<double>& lengths) {
  std::vector<std::uint32_t> indices(lengths.size());
  std::iota(indices.begin(), indices.end(), 0U);
  return indices;
}

double sort_and_batch(const std::vector<double>& lengths) {
  return seconds_for([&] {
    std::vector<std::uint32_t> order = indices_for(lengths);
    std::stable_sort(order.begin(), order.end(),
                     [&](std::uint32_t a, std::uint32_t b) { return lengths[a] < lengths[b]; });
    std::vector<std::size_t> starts{0};
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (static_cast<double>(i + 1 - starts.back()) * lengths[order[i]] > budget) starts.push_back(i);
    }
    return starts.size();
  });
}

double shuffle(const std::vector<double>& lengths) {
  std::vector<std::uint32_t> order = indices_for(lengths);
  std::mt19937_64 random{1};
  return seconds_for([&] {
    std::shuffle(order.begin(), order.end(), random);
    return order.front();
  });
}

void compare(const std::string& what, double first, double second, const char* target) {
  std::printf("%-44s %9.1f ms / %9.1f ms = %6.2f   %s\n", what.c_str(), first * 1e3, second * 1e3, first / second,
              target);
  std::fflush(stdout);
}

void report_targets(std::size_t most) {
  double before = 0;
  for (std::size_t count = 1'000'000; count <= most; count *= 10) {
    const std::string size = std::to_string(count / 1'000'000) + "M: ";
    const std::vector<double> lengths = synthetic_lengths("read_speech", count);
    const double ours = bucketing(lengths);
    if (before > 0) compare(size + "against a tenth as many", ours, before, "at most 20");
    before = ours;
    if (count > 10'000'000) continue;
    compare(size + "stable_sort and greedy / bucketing", sort_and_batch(lengths), ours, "at least 6");
    compare(size + "bucketing / std::shuffle", ours, shuffle(lengths), "at most 3");
    compare(size + "4,096 ranks / 8 ranks", bucketing(lengths, budget, 4096), ours,
            count > 1'000'000 ? "at most 1.5" : "");
    compare(size + "against planner 1", ours, bucketing(lengths, budget, 8, 1), "at most 2");
    compare(size + "against planner 1, 4,096 ranks", bucketing(lengths, budget, 4096),
            bucketing(lengths, budget, 4096, 1), "at most 2");
    compare(size + "against planner 1, packing", packing(lengths), packing(lengths, budget, 1), "at most 2");
    compare(size + "rows of three: planner 2 / packing", packing(lengths, few_sample_budget, 2),
            packing(lengths, few_sample_budget), "at least 4");
    const double planner_2 = bucketing(lengths, budget, 8, 2);
    compare(size + "against planner 2", bucketing(lengths), planner_2, "at most 1.5");
    compare(size + "mixed steps against planner 2",
            with_options(lengths, {.world_size = 8, .step_lengths = sb::step_mixing::mixed}), planner_2, "at most 5");
    compare(size + "streaming / bucketing", streaming(lengths), ours, "at most 30");
    const sb::sample_labels labels = thousand_labels(count);
    compare(size + "1,000 sources / bucketing",
            with_options(lengths, {.world_size = 8, .source_labels = labels, .temperature = 2}), ours, "at most 5");
    compare(size + "1,000 labels / bucketing", with_options(lengths, {.world_size = 8, .partition = labels}), ours,
            "at most 5");
    compare(size + "two axes / bucketing", bucketing(paired_lengths(count), 2 * budget), ours, "at most 10");
    if (count == 1'000'000) compare(size + "packing / bucketing", packing(lengths), ours, "at most 30");
  }
}

void report_restore() {
  const sb::bucketing_sampler sampler{
      synthetic_lengths("read_speech", 10'000'000), sb::max_padded(budget), {.world_size = 8}};
  const auto restore = [&](std::int64_t step) {
    const sb::checkpoint state = sampler.epoch(0).state(step);
    return seconds_for([&] { return sampler.resume(state).size(); });
  };
  compare("10M: resume at 90% / at 1%", restore(sampler.steps() * 9 / 10), restore(sampler.steps() / 100), "about 1");
}

/// Ten times the samples would take a hundred times as long if anything grew quadratically.
void report_awkward_inputs() {
  struct input {
    const char* name;
    std::vector<double> (*lengths)(std::size_t);
    double budget;
  };
  const auto speech = [](std::size_t count) { return synthetic_lengths("read_speech", count); };
  const auto sorted = [](std::size_t count) {
    std::vector<double> lengths = synthetic_lengths("read_speech", count);
    std::ranges::sort(lengths);
    return lengths;
  };
  const auto halves = [](std::size_t count) {
    std::vector<double> lengths = synthetic_lengths("read_speech", count);
    for (double& length : lengths) length += 110;
    return lengths;
  };
  std::printf("\n2M samples against 200,000:\n");
  for (const input& each :
       {input{"all equal", [](std::size_t count) { return std::vector<double>(count, 12); }, budget},
        input{"sorted", sorted, budget},
        input{"long-tailed", [](std::size_t count) { return synthetic_lengths("long_tailed", count); }, budget},
        input{"batches of one", halves, budget}, input{"batches of 100,000", speech, 1.3e6}}) {
    const std::vector<double> many = each.lengths(2'000'000);
    const std::vector<double> few = each.lengths(200'000);
    compare(std::string{each.name} + ", bucketing", bucketing(many, each.budget), bucketing(few, each.budget), "");
    compare(std::string{each.name} + ", packing", packing(many, each.budget), packing(few, each.budget), "");
  }
  for (const std::size_t count : {10U, 1000U}) {
    std::printf("%zu samples: %.0f microseconds\n", count, bucketing(speech(count)) * 1e6);
  }
}

}  // namespace

int main(int argc, char** argv) {
  report_targets(std::stoull(flag_value(argc, argv, "--most=", "10000000")));
  report_restore();
  report_awkward_inputs();
}
