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
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace snugbatch {

/// How good a plan is. Costs are those of the time model, and a ratio over zero is 0.
struct figures {
  std::int64_t samples = 0;
  std::int64_t batches = 0;
  std::int64_t steps = 0;
  std::int64_t fewest_steps = 0;  ///< A lower bound.
  double padding = 0;             ///< 1 - real length / cost.
  double idle = 0;                ///< The share of time spent waiting for a step's costliest batch.
  double waste = 0;               ///< Both together: 1 - real length / (ranks x the sum of each step's highest cost).
  double repeat = 0;              ///< The share of its batch-mates that a sample meets again next epoch.
  double drift = 0;               ///< How far mean length strays along the epoch; nearly always under 2 if shuffled.
  double peak = 0;                ///< The largest share of a limit that a batch takes.

  /// Broken promises. What a policy asked for is not among them, but counted below.
  std::int64_t over_budget = 0;
  std::int64_t missing = 0;
  std::int64_t duplicated = 0;
  std::int64_t ragged_steps = 0;

  std::int64_t fillers = 0;
  std::int64_t skipped = 0;
  std::int64_t dropped = 0;
  std::int64_t alone = 0;

  std::string time_model{};
  std::vector<std::string> warnings{};

  /// `waste` if a row of length d takes d + d * d / Q, where Q is the 99th percentile of the lengths.
  double waste_attention = 0;
  /// `waste` if a row of length d takes d + X, where X is a fifth of the median length.
  double waste_overhead = 0;
  /// The share of the variation in length that lies between updates: 0 if each is a fair sample, 1 if each holds one
  /// length.
  double length_bias = 0;
};

/// What a batch costs under the time model, and how much of that is not padding.
struct batch_cost {
  double real = 0;
  double cost = 0;
};

namespace detail {

/// Calls `visit(name, value)` for each figure, under the name that JSON and Python give it.
template <class Visit>
void for_each_figure(const figures& all, const Visit& visit) {
  visit("samples", all.samples);
  visit("batches", all.batches);
  visit("steps", all.steps);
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
        realism_{options.world_size, options.accumulate, limits_->unpadded(), most_held} {}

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
      ++found_.batches;
      if (!each.filler()) useful_.add(time.real);
    }
    carried_.add(real);
    occupied_.add(slowest * static_cast<double>(options_.world_size));
    drift_.add(ratio(real, members));
    realism_.add_step(batches, step_number);
    ++found_.steps;
    found_.ragged_steps += ragged ? 1 : 0;
  }

  /// Checks that a plan holds each of its first `samples` once, and compares it with the next epoch's.
  void add_plan(const plan_data& data, const plan_data& next, std::size_t samples) {
    std::vector<bool> seen(data.lengths->size());
    mark_seen(data, data.steps(), seen);
    const std::int64_t distinct = std::count(seen.begin(), seen.end(), true);
    found_.samples += static_cast<std::int64_t>(samples);
    found_.missing += static_cast<std::int64_t>(samples) - distinct - data.counts.skipped - data.counts.dropped;
    found_.duplicated -= distinct;
    for (const slot each : data.slots) found_.duplicated += data.is_filler(each) ? 0 : each.size;
    repeats_.add(data, next);
  }

  /// For a plan that is not ours. It had all the samples to place, and one that comes again is no useful work.
  void add_given(const plan_data& data, const plan_data& next) {
    const length_table& table = *data.lengths;
    add_plan(data, next, table.size());
    for (std::size_t sample = 0; sample < table.size(); ++sample) bound_.add(data.rounded(table.row(sample)));
    std::vector<bool> seen(table.size());
    for (const slot each : data.slots) {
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
    all.padding = share_beyond(carried_, cost_);
    all.idle = share_beyond(cost_, occupied_);
    all.waste = share_beyond(useful_, occupied_);
    all.repeat = repeats_.value();
    all.drift = drift_.value();
    all.fillers = counts.fillers;
    all.skipped = counts.skipped;
    all.dropped = counts.dropped;
    all.alone = counts.alone;
    all.time_model = limits_->time_name();
    all.warnings = std::move(warnings);
    add_realism(all, lengths);
    if (options_.worst_first && options_.shuffle && all.peak < nearly_full) {
      all.warnings.push_back(concat("`worst_first` tries only this epoch's worst batches, which reach ",
                                    std::floor(all.peak * 1000) / 10,
                                    "% of the budget; a later epoch may come nearer to it"));
    }
    if (!buckets || !options_.shuffle) return all;
    if (options_.max_repeat) {
      for (std::string& missed : missed_repeat(*options_.max_repeat, all.repeat))
        all.warnings.push_back(std::move(missed));
    } else if (options_.buckets.optimised() && all.repeat > 0.06) {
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
  realism_meter realism_;
};

[[nodiscard]] constexpr std::int64_t epoch_after(std::int64_t epoch) noexcept {
  return epoch < INT64_MAX ? epoch + 1 : 0;
}

/// A baseline knows nothing of updates, but a training loop can still take `accumulate` of its steps at a time.
[[nodiscard]] inline figures measure_in_updates(const sampler& planned, std::int64_t epoch, std::int64_t accumulate) {
  const epoch_view steps = planned.epoch(epoch);
  sampler_options options = planned.options();
  options.accumulate = accumulate;
  figures_meter meter{data_of(steps).limits, options};
  for (const step& each : steps) meter.add_step(each);
  meter.add_plan(data_of(steps), data_of(planned.epoch(epoch_after(epoch))), planned.lengths().size());
  return meter.finish(steps.counts(), {}, can(planned.kind(), has_buckets), &planned.lengths());
}

}  // namespace detail

/// For a batch of any sampler.
[[nodiscard]] inline batch_cost time_of(const detail::batch_facts& batch) {
  return detail::time_at(batch, detail::priced_shape(batch));
}

/// The figures of one epoch; `repeat` compares it with the next.
[[nodiscard]] inline figures measure(const sampler& planned, std::int64_t epoch = 0) {
  return detail::measure_in_updates(planned, epoch, planned.options().accumulate);
}

/// The figures of one epoch of a stream, in one pass and bounded memory, showing each step to `on_step`. `repeat`
/// supposes that the source gives the same order next epoch, which is the worst case.
template <class Source, class Projection, class Visitor>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch,
                              Visitor&& on_step) {
  if (stream.options().sharded && !stream.options().steps) {
    detail::throw_invalid_argument("a `sharded` stream is endless and cannot be measured; set `steps`");
  }
  const auto steps = stream.epoch(epoch);
  constexpr std::size_t most_held = 1U << 18U;  // About 10 MB, or 40 where each update is one sample.
  detail::figures_meter meter{pass_of(steps).planner().chosen().limits, stream.options(), most_held};
  std::int64_t left_out_of_plans = 0;
  for (const auto& each : steps) {
    if (const detail::window& window = pass_of(steps).current_window(); each.number() == window.steps.first_step()) {
      meter.add_plan(data_of(window.steps), *window.made_by->make(detail::epoch_after(epoch)),
                     window.made_by->carried_from());
      left_out_of_plans += window.steps.counts().skipped + window.steps.counts().dropped;
    }
    meter.add_step(each);
    on_step(each);
  }
  figures found = meter.finish(steps.counts(), steps.warnings(), !stream.options().packing, nullptr);
  found.samples += found.skipped + found.dropped - left_out_of_plans;  // Those of windows that gave no step.
  return found;
}

template <class Source, class Projection>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch = 0) {
  return measure(stream, epoch, [](const auto& /*step*/) {});
}

}  // namespace snugbatch
