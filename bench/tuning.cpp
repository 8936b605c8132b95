// How safe and how full tuned batches are, over many noise seeds and true models, judged on real plans.
// Usage: bench_tuning [SEEDS [FILE...]]. A file's first axis is used; with no file, the built-in lengths are.
//
// `bench_tuning 100 FILE...` tunes on simulated devices, plans with the result, and judges each batch by the true
// model, in 500 runs a corpus. The devices have five kinds of model, with fixed parts of 5% to 60% of the memory. Cells
// give the mean batch's share of the memory, from the worst of seven corpora to the best.
//
//     Method                          Share   Most trials
//     30 measurements with 2% noise   89-95%
//     Probing whether a batch fits    90-95%  60
//     The same, with 2% noise         88-93%  60
//     Probing, with exact bytes       91-96%  18
//     The true model, with no margin  94-99%
//
// No batch exceeded the true memory, though with noise that is no guarantee. Batches hold whole samples: where four of
// the longest only just fit, any margin leaves three. On OpenChat, where most samples have the longest length, up to
// 28% of runs therefore used under 85% of the memory.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <snugbatch/io/read_lengths.hpp>

#include "bench/distributions.hpp"
#include "tests/support/tuning_score.hpp"

namespace {

struct tally {
  int runs = 0, over = 0, low = 0;
  double mean = 0, lowest = 1, peak = 0;
  double low_size = 0;  ///< Among the runs under 85%, the most longest samples that truly fit in one batch.
  std::size_t trials = 0;

  void add(simulated::memory_use use, std::size_t trials_taken, double size) {
    low_size = std::max(low_size, use.mean < 0.85 ? size : 0);
    mean += (use.mean - mean) / ++runs;
    over += static_cast<int>(use.peak > 1 + 1e-9);
    low += static_cast<int>(use.mean < 0.85);
    lowest = std::min(lowest, use.mean);
    peak = std::max(peak, use.peak);
    trials = std::max(trials, trials_taken);
  }

  void print(const std::string& name, const char* method) const {
    std::printf("%-16s %-22s %5d %5d %6.1f%% %6.1f%% %6.1f%% %10d %11.0f %7zu\n", name.c_str(), method, runs, over,
                100 * peak, 100 * mean, 100 * lowest, low, low_size, trials);
  }
};

/// Each kind of model, with the longest sample adding from next to nothing up to a quarter of the memory.
void report(const std::string& name, const std::vector<double>& lengths, int seeds) {
  const snugbatch::length_profile profile{lengths};
  std::array<tally, simulated::methods.size()> tuned;
  tally exact;
  auto seed = static_cast<std::uint64_t>(lengths.size()) << 32U;
  for (const simulated::model_kind& kind : simulated::model_kinds) {
    for (int step = 1; step <= seeds; ++step) {
      const auto truth = simulated::true_model(kind, profile.longest(), 0.25 * step / seeds);
      const double size = std::floor((simulated::memory - truth.fixed) / truth.sample_cost(profile.longest()));
      exact.add(simulated::planned_use(lengths, snugbatch::at_most(truth, simulated::memory), truth), 0, size);
      for (std::size_t method = 0; method < tuned.size(); ++method) {
        const auto found = simulated::tune(simulated::methods[method], truth, profile, ++seed);
        tuned[method].add(simulated::planned_use(lengths, found.limits, truth), found.trials.size(), size);
      }
    }
  }
  for (std::size_t method = 0; method < tuned.size(); ++method)
    tuned[method].print(name, simulated::methods[method].name);
  exact.print(name, "true model, no margin");
}

}  // namespace

int main(int argc, char** argv) try {
  const int seeds = argc > 1 ? std::max(std::stoi(argv[1]), 1) : 40;
  std::puts(
      "lengths          method                  runs  over    peak    mean  lowest  under 85%  their size  trials");
  for (int index = 2; index < argc; ++index) {
    const std::string path = argv[index];
    const snugbatch::io::manifest read = snugbatch::io::read_lengths(path);
    std::vector<double> lengths;
    for (std::size_t row = 0; row < read.size(); ++row)
      lengths.push_back(read.values[row * static_cast<std::size_t>(read.axes)]);
    report(path.substr(path.find_last_of('/') + 1), lengths, seeds);
  }
  for (const char* name : {"read_speech", "long_tailed", "two_peaked", "text"}) {
    if (argc <= 2) report(name, synthetic_lengths(name, 20'000), seeds);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\nUsage: bench_tuning [SEEDS [FILE...]]\n", error.what());
  return 2;
}
