#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/meters.hpp>
#include <snugbatch/analysis/realism_meter.hpp>
#include <snugbatch/analysis/stream_repeats.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace snugbatch {

/// What an epoch takes from one source of a mixture.
struct source_figures {
  std::string name{};        ///< The source's label.
  std::int64_t samples = 0;  ///< How many of the epoch's samples come from it.
  double share = 0;          ///< Its share of the epoch's samples.
  double length_share = 0;   ///< Its share of the epoch's length, on `weight_axis`.
  double passes = 0;         ///< How many times one epoch goes through it.
};

/// How good a plan is, over one epoch on all ranks. Shares are fractions from 0 to 1. Costs are those of the time
/// model, and a ratio over zero is 0.
struct figures {
  std::int64_t samples = 0;       ///< The samples that the epoch had to place.
  std::int64_t batches = 0;       ///< The batches of all ranks together.
  std::int64_t steps = 0;         ///< The steps of the epoch.
  std::int64_t fewest_steps = 0;  ///< A lower bound on the steps of any plan.
  double padding = 0;             ///< The share of the batches' cost that is padding: 1 - real length / cost.
  double idle = 0;                ///< The share of time spent waiting for a step's costliest batch.
  double waste = 0;               ///< Both together: 1 - real length / (ranks x the sum of each step's highest cost).
  double repeat = 0;              ///< The share of its batch-mates that a sample meets again next epoch.
  double drift = 0;               ///< How far mean length strays along the epoch; nearly always under 2 if shuffled.
  double peak = 0;                ///< The largest share of a limit that a batch takes.

  /// Batches over a limit. This and the next three count broken promises, and so are 0 for the library's samplers. What
  /// a policy asked for is not among them, but counted below.
  std::int64_t over_budget = 0;
  std::int64_t missing = 0;       ///< Samples that are in no batch.
  std::int64_t duplicated = 0;    ///< How many times a sample came again.
  std::int64_t ragged_steps = 0;  ///< Steps in which some rank has no batch.

  std::int64_t fillers = 0;  ///< Repeats of weight 0, given to ranks for which no sample was left.
  std::int64_t skipped = 0;  ///< Samples left out by `oversize_policy::skip`.
  std::int64_t dropped = 0;  ///< Samples left out by `tail_policy::drop`.
  std::int64_t alone = 0;    ///< Samples over budget that `oversize_policy::alone` let through.

  std::string time_model{};             ///< What a batch's time was taken to be, in words.
  std::vector<std::string> warnings{};  ///< Sentences about what could be better.

  /// `waste` if a row of length d takes d + d * d / Q, where Q is the 99th percentile of the lengths.
  double waste_attention = 0;
  /// `waste` if a row of length d takes d + X, where X is a fifth of the median length.
  double waste_overhead = 0;
  /// The share of the variation in length that lies between updates: 0 if each is a fair sample, 1 if each holds one
  /// length.
  double length_bias = 0;

  std::int64_t updates = 0;               ///< How many times the optimiser runs.
  std::vector<source_figures> sources{};  ///< With `source_labels`, in the order in which they first appear.
};

/// What a batch costs under the time model, and how much of that is not padding.
struct batch_cost {
  double real = 0;  ///< The part of `cost` that is real length.
  double cost = 0;  ///< The whole cost, with the padding.
};

namespace detail {

/// Calls `visit(name, value)` for each figure but `sources`, under the name that JSON and Python give it.
template <class Visit>
void for_each_figure(const figures& all, const Visit& visit) {
  visit("samples", all.samples);
  visit("batches", all.batches);
  visit("steps", all.steps);
  visit("updates", all.updates);
  visit("fewest_steps", all.fewest_steps);
  visit("padding", all.padding);
  visit("idle", all.idle);
  visit("waste", all.waste);
  visit("waste_attention", all.waste_attention);
  visit("waste_overhead", all.waste_overhead);
  visit("length_bias", all.length_bias);
  visit("repeat", all.repeat);
  visit("drift", all.drift);
  visit("peak", all.peak);
  visit("over_budget", all.over_budget);
  visit("missing", all.missing);
  visit("duplicated", all.duplicated);
  visit("ragged_steps", all.ragged_steps);
  visit("fillers", all.fillers);
  visit("skipped", all.skipped);
  visit("dropped", all.dropped);
  visit("alone", all.alone);
  visit("time_model", all.time_model);
  visit("warnings", all.warnings);
}

template <class Visit>
void for_each_figure(const source_figures& source, const Visit& visit) {
  visit("name", source.name);
  visit("samples", source.samples);
  visit("share", source.share);
  visit("length_share", source.length_share);
  visit("passes", source.passes);
}

/// The shape that the limits see: after rounding, or the fixed shape that the batch is padded to.
[[nodiscard]] inline batch_shape priced_shape(const batch_facts& batch) {
  const plan_data& data = data_of(batch);
  if (!data.shapes.empty()) {
    const padded_shape padded = batch.pad_shape();
    return batch_shape::uniform(padded.size, padded.lengths);
  }
  batch_shape shape;
  if (data.length_multiple != 0) {
    for (const std::uint32_t sample : members_of(batch)) shape.add(data.rounded(data.lengths->row(sample)));
    return shape;
  }
  const batch_shape real = batch.shape();
  sample_lengths longest = data.lengths->longest();
  for (int axis = 0; axis < longest.axes(); ++axis) longest[axis] = real.longest(axis);
  if (data.floats_are_exact || as_written(longest) == longest || data.limits->fits(real)) return real;
  // Only a sample that would otherwise be over budget alone is priced as written.
  for (const std::uint32_t sample : members_of(batch)) {
    const sample_lengths lengths = data.lengths->row(sample);
    shape.add(data.limits->fits(1, lengths) ? lengths : as_written(lengths));
  }
  return shape;
}

[[nodiscard]] inline batch_cost time_at(const batch_facts& batch, const batch_shape& priced) {
  const plan_data& data = data_of(batch);
  batch_cost time{0, data.limits->time(priced)};
  if (data.limits->timers().front().is_users()) {
    // A sample's real cost is what it would cost in a batch of its own kind.
    for (const std::uint32_t sample : members_of(batch)) {
      time.real += data.limits->time_each(std::ssize(batch), data.lengths->row(sample));
    }
  } else {
    const batch_shape real = batch.shape();
    for (const limit_term& timer : data.limits->timers()) time.real += total_cost_of(timer.options, real);
  }
  time.real = std::min(time.real, time.cost);
  return time;
}

/// Adds up the figures of one plan, or of a stream's windows in turn.
class figures_meter {
 public:
  figures_meter(std::shared_ptr<const limit_set> limits, const sampler_options& options,
                std::size_t most_held = SIZE_MAX)
      : limits_{std::move(limits)},
        options_{options},
        bound_{*limits_},
        realism_{options.world_size, options.update_samples ? 0 : options.accumulate, limits_->unpadded(), most_held} {}

  template <class Step>
  void add_step(const Step& batches) {
    add_batches(batches, found_.steps,
                std::ssize(batches) != options_.world_size && options_.tail != tail_policy::uneven);
    for (const auto& each : batches) {
      const plan_data& data = data_of(each);
      for (const std::uint32_t sample : members_of(each).first(each.filler() ? 0 : each.size())) {
        bound_.add(data.rounded(data.lengths->row(sample)));
      }
    }
  }

  template <class Step>
  void add_batches(const Step& batches, std::int64_t step_number, bool ragged) {
    double slowest = 0;
    double real = 0;
    double members = 0;
    for (const auto& each : batches) {
      const batch_shape priced = priced_shape(each);
      const batch_cost time = time_at(each, priced);
      const double load = limits_->load(priced);
      slowest = std::max(slowest, time.cost);
      real += time.real;
      members += static_cast<double>(each.size());
      cost_.add(time.cost);
      found_.peak = std::max(found_.peak, load);
      found_.over_budget += !within_budget(load) && !each.alone() ? 1 : 0;
      if (found_.batches++ == 0) found_.time_model = data_of(each).limits->time_name(priced.axes());
      if (!each.filler()) useful_.add(time.real);
    }
    carried_.add(real);
    occupied_.add(slowest * static_cast<double>(options_.world_size));
    drift_.add(ratio(real, members));
    realism_.add_step(batches, step_number);
    ++found_.steps;
    found_.ragged_steps += ragged ? 1 : 0;
  }

  /// Checks that a plan holds each of its first `samples` once, and compares it with the next epoch's, if given.
  void add_plan(const plan_data& data, const plan_data* next, std::size_t samples) {
    // A mixture's samples count against its draw.
    index_vector due(data.lengths->size(), data.drawn ? 0 : 1);
    if (data.drawn) {
      for (const std::uint32_t sample : *data.drawn) ++due[sample];
      samples = data.drawn->size() + static_cast<std::size_t>(data.counts.skipped);
    }
    std::int64_t distinct = 0;
    for_each_seen(data, data.steps(),
                  [&](std::uint32_t sample) { distinct += due[sample] > 0 && due[sample]-- > 0 ? 1 : 0; });
    found_.updates += std::ssize(data.update_ends);
    found_.samples += static_cast<std::int64_t>(samples);
    found_.missing += static_cast<std::int64_t>(samples) - distinct - data.counts.skipped - data.counts.dropped;
    found_.duplicated -= distinct;
    for (const batch_span each : data.batches) found_.duplicated += data.is_filler(each) ? 0 : each.size;
    if (next != nullptr) repeats_.add(data, *next);
  }

  /// For plans that cannot be compared one by one.
  void set_repeat(double rate) noexcept { slid_repeat_ = rate; }

  /// For a plan that is not ours. It had all the samples to place, and one that comes again is no useful work.
  void add_given(const plan_data& data, const plan_data& next) {
    const length_table& table = *data.lengths;
    add_plan(data, &next, table.size());
    for (std::size_t sample = 0; sample < table.size(); ++sample) bound_.add(data.rounded(table.row(sample)));
    std::vector<bool> seen(table.size());
    for (const batch_span each : data.batches) {
      for (const std::uint32_t sample : each.of(data.order).first(data.is_filler(each) ? 0 : each.size)) {
        if (seen[sample]) useful_.add(-limits_->time_each(each.size, table.row(sample)));
        seen[sample] = true;
      }
    }
  }

  /// A stream has no table of `lengths`.
  [[nodiscard]] figures finish(const policy_counts& counts, std::vector<std::string> warnings, bool buckets,
                               const length_table* lengths) const {
    figures all = found_;
    all.fewest_steps = divide_up(std::max<std::int64_t>(bound_.value(), all.batches > 0 ? 1 : 0), options_.world_size);
    if (!options_.update_samples) all.updates = divide_up(all.steps, options_.accumulate);
    all.padding = share_beyond(carried_, cost_);
    all.idle = share_beyond(cost_, occupied_);
    all.waste = share_beyond(useful_, occupied_);
    all.repeat = slid_repeat_.value_or(repeats_.value());
    all.drift = drift_.value();
    all.fillers = counts.fillers;
    all.skipped = counts.skipped;
    all.dropped = counts.dropped;
    all.alone = counts.alone;
    if (all.batches == 0) all.time_model = limits_->time_name();
    all.warnings = std::move(warnings);
    add_realism(all, lengths);
    if (options_.worst_first && options_.shuffle && all.peak < nearly_full) {
      all.warnings.push_back(concat("`worst_first` tries only this epoch's worst batches, which reach ",
                                    std::floor(all.peak * 1000) / 10,
                                    "% of the budget; a later epoch may come nearer to it"));
    }
    if (!buckets || !options_.shuffle || options_.update_samples) return all;
    if (options_.max_repeat) {
      for (std::string& missed : missed_repeat(*options_.max_repeat, all.repeat))
        all.warnings.push_back(std::move(missed));
    } else if (slid_repeat_) {
      if (all.repeat <= 0.15) return all;
      all.warnings.push_back(
          concat("if the source comes in the same order next epoch, ", std::round(100 * all.repeat),
                 "% of batch-mates meet again, since the buffer holds few batches; shuffle the source "
                 "in each epoch, raise `buffer_size`, or set `max_repeat` to insist"));
    } else if (options_.buckets.optimised() && all.repeat > 0.06 && !options_.source_labels) {
      all.warnings.emplace_back(
          "repeat is above the usual 5%, since with so few samples wider buckets would pad too "
          "much; set `max_repeat` to insist");
    }
    return all;
  }

 private:
  static constexpr double nearly_full = 0.999;

  void add_realism(figures& all, const length_table* lengths) const {
    std::vector<double> population = lengths == nullptr ? realism_.lengths() : std::vector<double>(lengths->size());
    for (std::size_t i = 0; lengths != nullptr && i < lengths->size(); ++i)
      population[i] = sum_of_axes(lengths->row(i));
    const realism found = realism_.value(std::move(population));
    all.waste_attention = found.waste_attention;
    all.waste_overhead = found.waste_overhead;
    all.length_bias = found.length_bias;
    if (realism_.stride() == 1) return;
    all.warnings.push_back(concat("waste_attention, waste_overhead and length_bias are estimates, from one update in ",
                                  realism_.stride(), ", since a stream is measured in bounded memory"));
  }

  std::shared_ptr<const limit_set> limits_;
  sampler_options options_;
  figures found_;
  exact_sum useful_;
  exact_sum carried_;  ///< With fillers.
  exact_sum cost_;
  exact_sum occupied_;
  drift_meter drift_;
  batch_bound bound_;
  repeat_meter repeats_;
  std::optional<double> slid_repeat_;
  realism_meter realism_;
};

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

/// A baseline knows nothing of updates, but a training loop can still take `accumulate` of its steps at a time.
[[nodiscard]] inline figures measure_in_updates(const sampler& planned, std::int64_t epoch, std::int64_t accumulate) {
  const epoch_view steps = planned.epoch(epoch);
  sampler_options options = planned.options();
  options.accumulate = accumulate;
  figures_meter meter{data_of(steps).limits, options};
  for (const step& each : steps) meter.add_step(each);
  meter.add_plan(data_of(steps), &data_of(planned.epoch(epoch_after(epoch))), planned.lengths().size());
  const std::optional<mixture>& mixed = planner_of(planned).mixed();
  std::vector<std::string> warnings = warnings_of_losses(planner_of(planned));
  for (std::string& surprise : steps.warnings()) warnings.push_back(std::move(surprise));
  std::optional<measured_samples> drawn;
  if (const auto& draw = data_of(steps).drawn) drawn = part_of({data_of(steps).lengths, {}, {}, {}}, *draw);
  figures found = meter.finish(steps.counts(), std::move(warnings), can(planned.kind(), has_buckets),
                               drawn ? drawn->table.get() : &planned.lengths());
  if (mixed && options.source_labels)
    found.sources = figures_by_source(data_of(steps), *mixed, column_of(options.source_labels));
  return found;
}

}  // namespace detail

/// The cost of a batch of any sampler under that sampler's time model, and the part of it that is not padding.
[[nodiscard]] inline batch_cost time_of(const detail::batch_facts& batch) {
  return detail::time_at(batch, detail::priced_shape(batch));
}

/// The figures of one epoch; `repeat` compares it with the next. Under a summed limit alone, a batch's time is its
/// total length, so `padding` is 0. Add `balance_by(padded_cost{})` to the limits if you pad those batches.
[[nodiscard]] inline figures measure(const sampler& planned, std::int64_t epoch = 0) {
  return detail::measure_in_updates(planned, epoch, planned.options().accumulate);
}

/// The figures of one epoch of a stream, in one pass and bounded memory, showing each step to `on_step`. `repeat`
/// supposes that the source gives the same order next epoch, which is the worst case. Past 262,144 samples,
/// `waste_attention`, `waste_overhead` and `length_bias` are estimates, and a warning says so.
template <class Source, class Projection, class Visitor>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch,
                              Visitor&& on_step) {
  if (stream.options().sharded && !stream.options().steps) {
    detail::throw_invalid_argument("a `sharded` stream is endless and cannot be measured; set `steps`");
  }
  const auto steps = stream.epoch(epoch);
  constexpr std::size_t most_held = 1U << 18U;  // About 10 MB, or 40 where each update is one sample.
  const detail::stream_planner& planner = pass_of(steps).planner();
  detail::figures_meter meter{planner.config().limits, stream.options(), most_held};
  detail::stream_repeats repeats{stream.options()};
  pass_of(steps).measure(planner.config().rules().streams_in_windows ? 0 : repeats.samples_needed());
  std::int64_t left_out_of_plans = 0;
  bool slid = false;
  for (const auto& each : steps) {
    if (const detail::window& window = pass_of(steps).current_window(); each.number() == window.steps.first_step()) {
      slid = slid || !window.planned_by;
      const auto next = slid ? nullptr : window.planned_by->make(detail::epoch_after(epoch));
      meter.add_plan(data_of(window.steps), next.get(), window.released.size());
      repeats.add(window);
      left_out_of_plans += window.steps.counts().skipped + window.steps.counts().dropped;
    }
    meter.add_step(each);
    on_step(each);
  }
  if (slid) meter.set_repeat(repeats.value(planner, detail::epoch_after(epoch)));
  figures found = meter.finish(steps.counts(), steps.warnings(), !stream.options().packing, nullptr);
  found.samples += found.skipped + found.dropped - left_out_of_plans;  // Those of windows that gave no step.
  if (!stream.options().steps)
    found.missing += planner.buffer().read() - std::exchange(found.samples, planner.buffer().read());
  return found;
}

/// As above, without looking at the steps.
template <class Source, class Projection>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch = 0) {
  return measure(stream, epoch, [](const auto& /*step*/) {});
}

}  // namespace snugbatch
