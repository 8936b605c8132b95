#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/analysis/figures_meter.hpp>
#include <snugbatch/analysis/stream_repeats.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/samplers/sampler_engine.hpp>

namespace snugbatch {

namespace detail {

[[nodiscard]] constexpr std::int64_t epoch_after(std::int64_t epoch) noexcept {
  return epoch < INT64_MAX ? epoch + 1 : 0;
}

[[nodiscard]] inline std::vector<source_figures> figures_by_source(const plan_data& data, const mixture& mixed,
                                                                   const label_column& labels) {
  std::vector<source_figures> sources(labels.names.size());
  double samples = 0;
  double length = 0;
  for_each_seen(data, data.steps(), [&](std::uint32_t sample) {
    source_figures& own = sources[labels.codes[sample]];
    ++own.samples;
    ++samples;
    own.length_share += data.lengths->length(sample, data.weight_axis);
    length += data.lengths->length(sample, data.weight_axis);
  });
  for (std::size_t at = 0; at < sources.size(); ++at) {
    const auto count = static_cast<double>(sources[at].samples);
    sources[at] = {labels.names[at], sources[at].samples, ratio(count, samples),
                   ratio(sources[at].length_share, length), ratio(count, mixed.sources()[at].samples)};
  }
  return sources;
}

SNUGBATCH_INLINE figures measure_in_updates(const sampler& planned, std::int64_t epoch, std::int64_t accumulate) {
  const epoch_view steps = planned.epoch(epoch);
  sampler_options options = planned.options();
  options.accumulate = accumulate;
  figures_meter meter{data_of(steps).limits, options};
  for (const step& each : steps) meter.add_step(each);
  meter.add_plan(data_of(steps), &data_of(planned.epoch(epoch_after(epoch))), planned.lengths().size());
  const std::optional<mixture>& mixed = engine_of(planned).epochs().mixed();
  std::vector<std::string> warnings = warnings_of_losses(engine_of(planned).epochs());
  for (std::string& surprise : steps.warnings()) warnings.push_back(std::move(surprise));
  if (options.ramp.at(history_of(steps).updates_before.value_or(0)) < 1) {
    warnings.push_back(concat("under `ramp` this epoch takes ", steps.size(), " steps, and those after the ramp take ",
                              planned.steps()));
  }
  if (epoch < options.curriculum)
    warnings.emplace_back("under `curriculum` this epoch goes from short to long, so its drift and biases are high");
  std::optional<measured_samples> drawn;
  if (const auto& draw = data_of(steps).drawn) drawn = part_of({data_of(steps).lengths, {}, {}, {}}, *draw);
  figures found = meter.finish(steps.counts(), std::move(warnings), can(planned.kind(), has_buckets),
                               drawn ? drawn->table.get() : &planned.lengths());
  if (mixed && options.source_labels)
    found.sources = figures_by_source(data_of(steps), *mixed, column_of(options.source_labels));
  return found;
}

SNUGBATCH_INLINE figures measure_stream(stream_planner& planned, const std::function<void(const step_visitor&)>& walk) {
  constexpr std::size_t most_held = 1U << 18U;  // About 10 MB, or 40 where each update is one sample.
  const sampler_options options = planned.config().options;
  const std::int64_t next_epoch = epoch_after(planned.epoch());
  figures_meter meter{planned.config().limits, options, most_held};
  stream_repeats repeats{options};
  planned.record(planned.config().rules().streams_in_windows ? 0 : repeats.samples_needed());
  std::int64_t left_out_of_plans = 0;
  bool slid = false;
  walk([&](const window& current, std::int64_t number) {
    if (number == current.steps.first_step()) {
      slid = slid || !current.planned_by;
      const auto next = slid ? nullptr : current.planned_by->make(next_epoch);
      meter.add_plan(data_of(current.steps), next.get(), current.released.size());
      repeats.add(current);
      left_out_of_plans += current.steps.counts().skipped + current.steps.counts().dropped;
    }
    meter.add_step(current.steps[number - current.steps.first_step()]);
  });
  if (slid) meter.set_repeat(repeats.value(planned, next_epoch));
  figures found = meter.finish(planned.log().counts(), planned.log().warnings(), !options.packing, nullptr);
  found.samples += found.skipped + found.dropped - left_out_of_plans;  // Those of windows that gave no step.
  if (!options.steps) found.missing += planned.read() - std::exchange(found.samples, planned.read());
  return found;
}

}  // namespace detail

SNUGBATCH_INLINE batch_cost time_of(const detail::batch_facts& batch) {
  return detail::time_at(batch, detail::priced_shape(batch));
}

}  // namespace snugbatch
