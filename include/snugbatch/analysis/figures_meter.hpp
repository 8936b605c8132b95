#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figure_values.hpp>
#include <snugbatch/analysis/meters.hpp>
#include <snugbatch/analysis/realism_meter.hpp>
#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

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
  const auto fits = [&](const batch_shape& tried) {
    return data.rank_memory.empty()
               ? data.limits->fits(tried)
               : data.limits->fits_rank(tried, data.memory_of(static_cast<std::size_t>(batch.rank())));
  };
  if (data.floats_are_exact || as_written(longest) == longest || fits(real)) return real;
  // Only a sample that would otherwise be over budget alone is priced as written.
  for (const std::uint32_t sample : members_of(batch)) {
    const sample_lengths lengths = data.lengths->row(sample);
    shape.add(fits(batch_shape::uniform(1, lengths)) ? lengths : as_written(lengths));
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
        ranks_{rank_table::of(options)},
        bound_{*limits_, ranks_},
        realism_{ranks_.total_speed(), options.update_samples ? 0 : options.accumulate, limits_->unpadded(),
                 most_held} {}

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

  /// The batches of a given plan do not know their `ranks`, which may even lie beyond the world size.
  template <class Step>
  void add_batches(const Step& batches, std::int64_t step_number, bool ragged,
                   std::span<const std::int64_t> ranks = {}) {
    const double fixed = limits_->fixed_time().value_or(0);
    const double total_speed = ranks_.total_speed();
    const double mean_speed = total_speed / static_cast<double>(ranks_.size());
    speeds_.clear();
    double slowest = 0;
    double real = 0;
    double members = 0;
    for (const auto& each : batches) {
      const batch_shape priced = priced_shape(each);
      const batch_cost time = time_at(each, priced);
      const std::size_t rank =
          std::min(static_cast<std::size_t>(ranks.empty() ? each.rank() : ranks[speeds_.size()]), ranks_.size() - 1);
      const double speed = speeds_.emplace_back(ranks_.speed[rank]);
      const double load = limits_->load(priced, ranks_.memory[rank]);
      // The fixed part is left out again, as it is no waiting.
      slowest = std::max(slowest, time.cost / speed + (fixed / speed - fixed / mean_speed));
      real += time.real;
      members += static_cast<double>(each.size());
      cost_.add(time.cost);
      found_.peak = std::max(found_.peak, load);
      found_.over_budget += !within_budget(load) && !each.alone() ? 1 : 0;
      if (found_.batches++ == 0) found_.time_model = data_of(each).limits->time_name(priced.axes());
      found_.mixed_steps = found_.mixed_steps || data_of(each).limits->most_time();
      if (!each.filler()) useful_.add(time.real);
    }
    carried_.add(real);
    occupied_.add(slowest * total_speed);
    drift_.add(ratio(real, members));
    realism_.add_step(batches, step_number, speeds_);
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
    all.fewest_steps = std::max<std::int64_t>(bound_.value(), all.batches > 0 ? 1 : 0);
    if (!options_.update_samples) all.updates = divide_up(all.steps, options_.accumulate);
    all.padding = share_beyond(carried_, cost_);
    all.idle = share_beyond(cost_, occupied_);
    all.waste = share_beyond(useful_, occupied_);
    const double mean_speed = ranks_.total_speed() / static_cast<double>(ranks_.size());
    all.time = occupied_.value() / ranks_.total_speed() +
               static_cast<double>(all.steps) * limits_->fixed_time().value_or(0) / mean_speed;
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
    all.window_bias = found.window_bias;
    if (realism_.stride() == 1) return;
    all.warnings.push_back(concat("waste_attention, waste_overhead and the biases are estimates, from one update in ",
                                  realism_.stride(), ", since a stream is measured in bounded memory"));
  }

  std::shared_ptr<const limit_set> limits_;
  sampler_options options_;
  rank_table ranks_;
  std::vector<double> speeds_;  ///< Of the batches of one step.
  figures found_;
  exact_sum useful_;
  exact_sum carried_;  ///< With fillers.
  exact_sum cost_;
  exact_sum occupied_;
  drift_meter drift_;
  step_bound bound_;
  repeat_meter repeats_;
  std::optional<double> slid_repeat_;
  realism_meter realism_;
};

}  // namespace snugbatch::detail
