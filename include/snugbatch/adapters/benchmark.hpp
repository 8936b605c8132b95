#pragma once

#include <snugbatch/core/hide_macros.inc>

// Samplers as Google Benchmark's benchmarks. Link to benchmark::benchmark.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/analysis/variants.hpp>

namespace snugbatch {
namespace detail {

/// Visits every batch of an epoch.
template <class Steps>
[[nodiscard]] std::size_t count_samples(Steps&& steps) {
  std::size_t samples = 0;
  for (const auto& batches : steps) {
    for (const auto& each : batches) samples += each.size();
  }
  return samples;
}

/// Times `make()` and one epoch of the sampler that it returns. `figures_of(sampler)` gives the counters.
template <class Make, class Measure>
void register_sampler(const std::string& name, Make make, Measure figures_of) {
  const auto body = [make, figures_of](benchmark::State& state) {
    const hushed_warnings hushed;
    try {
      const figures found = figures_of(make());
      for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(count_samples(make().epoch(0)));
      state.SetItemsProcessed(state.iterations() * found.samples);
      state.counters["padding"] = found.padding;
      state.counters["idle"] = found.idle;
      state.counters["waste"] = found.waste;
      state.counters["waste_attention"] = found.waste_attention;
      state.counters["waste_overhead"] = found.waste_overhead;
      state.counters["length_bias"] = found.length_bias;
      state.counters["window_bias"] = found.window_bias;
      state.counters["steps"] = static_cast<double>(found.steps);
      state.counters["repeat"] = found.repeat;
    } catch (const std::exception& refusal) {
      state.SkipWithError(refusal.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), body)->Unit(benchmark::kMillisecond);
}

/// Limits that are already taken apart.
struct set_limits {
  limit_set set;

  [[nodiscard]] bool fits(const batch_shape& shape) const { return set.fits(shape); }
  friend void append_terms(const set_limits& self, term_list& terms) {
    terms.insert(terms.end(), self.set.terms().begin(), self.set.terms().end());
  }
};

/// A baseline's steps are taken `accumulate` at a time too, as a training loop would.
inline void register_variant(const std::string& name, const std::shared_ptr<const length_table>& lengths,
                             const limit_set& limits, const sampler_variant& variant, std::int64_t accumulate,
                             const order_function& order = {}) {
  if (variant.streams) {
    const auto row = [lengths](std::size_t sample) {
      return with_timed_axes(lengths->row(sample), timed_axes_of(*lengths));
    };
    register_sampler(
        name,
        [=] {
          return streaming_sampler{std::views::iota(std::size_t{0}, lengths->size()), row, set_limits{limits},
                                   variant.options};
        },
        [](const auto& stream) { return measure(stream); });
  } else {
    register_sampler(
        name, [=] { return sampler{lengths, checked_settings(variant.kind, limits, variant.options, order)}; },
        [accumulate](const sampler& planned) { return measure_in_updates(planned, 0, accumulate); });
  }
}

}  // namespace detail

/// Registers a Google Benchmark named `name/SAMPLER` for each of your `orders`, and for each built-in sampler that
/// takes these limits. Each times construction and one epoch. Its counters are the three wastes, `padding`, `idle`,
/// the two biases, `repeat` and `steps`. Link to `benchmark::benchmark` yourself.
template <class Lengths, class Limits>
void register_benchmarks(const std::string& name, Lengths&& lengths, const Limits& limits,
                         const sampler_options& options = {},
                         const std::vector<std::pair<std::string, order_function>>& orders = {}) {
  const auto table =
      std::make_shared<const length_table>(detail::collect_lengths(std::forward<Lengths>(lengths), std::identity{}));
  const detail::limit_set set = detail::limit_set_of(limits);
  const bool can_pack =
      set.unpadded() && table->axes() == 1 && std::ranges::all_of(set.limits(), &detail::limit_term::suits_packing);
  for (const auto& [own_name, order] : orders) {
    detail::register_variant(name + '/' + own_name, table, set,
                             detail::variant_of(sampler_kind::custom, false, {}, options), options.accumulate, order);
  }
  for (const detail::sampler_variant& each : detail::sampler_variants({}, options)) {
    if (!can_pack && !detail::can(each.kind, detail::pads)) continue;
    detail::register_variant(name + '/' + each.name, table, set, each, options.accumulate);
  }
}

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
