#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <ranges>
#include <stdexcept>

#include <snugbatch/analysis/variants.hpp>
#include <snugbatch/cluster/compare_samplers.hpp>
#include <snugbatch/cluster/epoch_meter.hpp>
#include <snugbatch/cluster/plan_totals.hpp>
#include <snugbatch/cluster/predict_epoch.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace snugbatch::cluster::detail {

/// On huge pages: plans read lengths in random order, and with small ones each read of a large table misses the TLB.
[[nodiscard]] inline length_table copy_to_plan(const length_table& lengths) {
  return snugbatch::detail::collect_lengths(lengths, std::identity{});
}

/// What the model takes at once, as a length. Data parallel spreads a given global batch evenly over its passes.
[[nodiscard]] inline double default_budget(const configuration& config, const layout& placed,
                                           const length_table& lengths, const comparison_settings& settings) {
  const bool pipeline = config.strategy == strategy_kind::pipeline;
  double budget =
      *settings.timing.sample_length * static_cast<double>(pipeline ? config.model.min_batch : config.model.max_batch);
  if (!pipeline && settings.global_batch) {
    const double share =
        static_cast<double>(*settings.global_batch) * mean_length(lengths) / static_cast<double>(placed.replicas);
    budget = share / std::ceil(share / budget * (1 - 1e-12));
  }
  const double unit = settings.options.length_multiple.value_or(0);
  return std::max(budget, snugbatch::detail::sum_of_axes(snugbatch::detail::round_up(lengths.longest(), unit)));
}

/// The steps to an update that bring bucketing nearest to the global batch. With none given, a pipeline gets four
/// micro-batches a stage, past which its bubble shrinks slowly. An update is never longer than the epoch.
[[nodiscard]] inline std::int64_t default_accumulate(const configuration& config, const layout& placed,
                                                     const length_table& lengths, const comparison_settings& settings) {
  if (!settings.global_batch && config.strategy != strategy_kind::pipeline) return 1;
  sampler_options one_rank = settings.options;
  one_rank.world_size = one_rank.accumulate = 1;
  const auto batches =
      static_cast<double>(sampler{sampler_kind::bucketing, copy_to_plan(lengths), settings.limits, one_rank}.steps());
  const double steps = batches / static_cast<double>(placed.replicas);
  const double wanted = settings.global_batch ? steps * ratio(static_cast<double>(*settings.global_batch),
                                                              static_cast<double>(lengths.size()))
                                              : 4 * placed.stages;
  return static_cast<std::int64_t>(std::max(1.0, std::min(std::round(wanted), std::ceil(steps))));
}

/// A baseline knows nothing of updates; `timing` groups its steps as they come.
template <class Table>
[[nodiscard]] epoch_prediction predict_with(const snugbatch::detail::sampler_variant& variant,
                                            const configuration& config, const Table& lengths,
                                            const comparison_settings& settings) {
  const snugbatch::detail::hushed_warnings hushed;
  if (!variant.streams) {
    const sampler known{variant.kind, copy_to_plan(lengths), variant.limits, variant.options};
    return predict_epoch(config, known.epoch(settings.epoch), settings.timing);
  }
  streaming_sampler stream{std::views::iota(std::uint32_t{0}, static_cast<std::uint32_t>(lengths.size())),
                           [&lengths](std::uint32_t sample) { return lengths.row(sample); }, variant.limits,
                           variant.options};
  return predict_epoch(config, stream.epoch(settings.epoch), settings.timing);
}

template <class Table>
sampler_comparison compare_on(const configuration& config, const Table& lengths, comparison_settings settings) {
  if (!settings.options.rank_memory.empty() || !settings.options.rank_speed.empty()) {
    throw_invalid_argument(
        "the cluster model's GPUs are all alike, so it takes no `rank_memory` or `rank_speed`; leave them out, or see "
        "a plan's own figures");
  }
  const layout placed = lay_out(config);
  epoch_options& timing = settings.timing;
  if (!timing.accumulate && settings.options.accumulate != 1) timing.accumulate = settings.options.accumulate;
  if (!timing.sample_length) timing.sample_length = mean_length(lengths);
  validate(length_scale{*timing.sample_length, timing.quadratic_share});
  if (settings.global_batch) check_count("", "`global_batch`", *settings.global_batch);
  if (settings.global_batch && timing.accumulate) {
    throw_invalid_argument("`global_batch` and `accumulate` both set the size of an update; give only one");
  }

  sampler_comparison result{.strategy = config.strategy, .global_batch = settings.global_batch};
  if (config.strategy == strategy_kind::pipeline) {
    result.plan = plan_of(config).name;
    result.schedule = timing.schedule;
  }
  if (placed.replicas == 0) {
    result.status = step_status::too_few_gpus;
    result.reason = too_few_gpus_reason(placed);
    return result;
  }
  result.warning = mismatch_warning(config);
  if (!has_limits(settings.limits)) {
    result.max_padded = settings.limits.max_padded = default_budget(config, placed, lengths, settings);
  }
  if (!timing.accumulate) timing.accumulate = default_accumulate(config, placed, lengths, settings);
  result.accumulate = settings.options.accumulate = *timing.accumulate;
  settings.options.world_size = placed.replicas;

  snugbatch::detail::refuse_stream_options(settings.options);
  for (const auto& variant : snugbatch::detail::sampler_variants(settings.limits, settings.options)) {
    if (variant.options.packing) continue;  // One row for each name that `--sampler` takes.
    sampler_prediction& entry = result.samplers.emplace_back(sampler_prediction{variant.name});
    try {
      entry.epoch = predict_with(variant, config, lengths, settings);
    } catch (const std::invalid_argument& refusal) {
      if (result.samplers.size() == 1) throw;
      entry.refusal = refusal.what();
    }
  }
  return result;
}

}  // namespace snugbatch::cluster::detail
