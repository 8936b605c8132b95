#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/replay.hpp>
#include <snugbatch/streams/loss_scales.hpp>
#include <snugbatch/streams/slider.hpp>
#include <snugbatch/streams/window.hpp>

// A stream is planned in rounds, each of which starts from the buffer alone. A round either plans the whole buffer as
// known lengths, or slides: it takes one update at a time until three quarters of a buffer more have been read. Longer
// rounds would plan a little faster, but a resume has to plan its round again.
namespace snugbatch::detail {

/// Where a stream stands as a round begins.
struct round_start {
  std::int64_t epoch = 0;
  std::int64_t step = 0;
  bool source_ended = false;
  bool starts_job = true;  ///< These are the first steps that a job runs.
  std::vector<padded_shape> shapes{};
  std::int64_t update = 0;  ///< Of the whole run, for `ramp`.
};

/// The settings of a round, with its time model and its kind of step. A stream has no time to try both kinds, so it
/// goes by an estimate, which errs towards matched steps.
[[nodiscard]] inline settings settings_for_round(const settings& config, const length_table& held) {
  settings timed = timed_for(config, held);
  if (held.empty() || !may_mix_steps(config) || config.options.partition_by == partition_unit::step) return timed;
  const step_time best = best_step_time(timed, held);
  if (config.options.step_lengths != step_mixing::mixed && best.slowdown > most_slowdown) return timed;
  // Shards do not know their ranks, so each draws its lengths by what it holds.
  timed.options.sync_seed = mix(timed.options.sync_seed, bits_of(sum_of_axes(held.total())));
  return with_step_time(std::move(timed), best.time);
}

/// The buffer as a round finds it, oldest first.
class buffer_contents {
 public:
  explicit buffer_contents(stream_buffer& buffer)
      : slots{buffer.oldest_first()},
        table{buffer.table_of(slots)},
        labels{buffer.labels_of(slots)},
        buffer_{&buffer} {}

  /// Calls `work`, and names a bad sample by its place in the source.
  template <class Work>
  [[nodiscard]] auto locating(const Work& work) const {
    try {
      return work();
    } catch (const sample_error& error) {
      throw sample_error{buffer_->position(slots[static_cast<std::size_t>(error.index())]),
                         std::string{error.problem()}};
    }
  }

  void check(const settings& config) const {
    if (table->empty()) return;
    check_samples(config, *table);
    check_partition(config, static_cast<bool>(labels));
    if (labels && (config.ramps() || config.options.min_count > 1)) {
      throw_invalid_argument(config.ramps() ? "`ramp`" : "`min_count`",
                             " does not work with a stream's `partition`; leave one out, or list the lengths");
    }
    if (labels && config.options.worst_first) {
      throw_invalid_argument("`worst_first` cannot try every label of a stream's `partition`; leave it out");
    }
  }

  /// The `other_goal` is the one that it might have had under another `buffer_size`.
  [[nodiscard]] std::shared_ptr<const planner> buffer_planner(settings config, const round_start& at,
                                                              bool other_goal = false) const {
    const plan_place place{at.step, at.starts_job, !at.source_ended, at.update};
    settled_terms settled{at.shapes};
    if (!config.rules().streams_in_windows && (at.step > 0 || place.more_input_follows) && !table->empty()) {
      settled.usual_goal = round_rules{config, {}, *table, 1, 0}.goal_for_buffer_plan(other_goal);
    }
    config.options.partition = labels;
    return locating([&] {
      return std::make_shared<const planner>(table, settings_for_round(config, *table), drawn_samples{}, place,
                                             settled);
    });
  }

  /// The slots of the samples in the first `steps` of a plan of them all.
  [[nodiscard]] index_vector seen_in(const plan_data& planned, std::int64_t steps) const {
    index_vector seen;
    for_each_seen(planned, steps, [&](std::uint32_t sample) { seen.push_back(slots[sample]); });
    return seen;
  }

  /// Tells the caller's costs apart better than the few answers in the settings do, since sliding cannot try each.
  [[nodiscard]] std::uint64_t answers_of(const settings& config) const {
    constexpr std::size_t probes = 32;
    std::uint64_t answers = 0;
    for (const limit_term& term : config.limits->terms()) {
      if (!term.is_users()) continue;
      const index_vector longest = longest_first(*table);
      for (std::size_t probe = 0; probe <= probes; ++probe) {
        answers = mix(answers, fingerprint_of(term, table->row(longest[probe * (longest.size() - 1) / probes])));
      }
    }
    return answers;
  }

  index_vector slots;
  std::shared_ptr<const length_table> table;
  sample_labels labels;

 private:
  const stream_buffer* buffer_;
};

/// These wait for a round that is planned afresh, since an earlier planner's epoch must still be finished.
inline void check_fresh_round(const settings& config, const length_table& held) {
  if (config.options.sharded && config.options.partition_by == partition_unit::step &&
      !config.rules().splits_stream_steps) {
    throw_invalid_argument(
        "with `sharded`, ranks do not know which labels the others hold, so `partition_by` step cannot give them one "
        "label a step; let all ranks read one stream, or partition by batch");
  }
  constexpr std::int64_t harmless = 4096;  // The buffer bounds a batch too, so only a large one is at risk.
  if (config.rules().heaps_empty_samples || std::ssize(held) <= harmless) return;
  std::int64_t empty = 0;
  std::optional<sample_lengths> shortest;
  for (std::size_t sample = 0; sample < held.size(); ++sample) {
    const sample_lengths lengths = held.row(sample);
    empty += sum_of_axes(lengths) == 0 ? 1 : 0;
    if (sum_of_axes(lengths) > 0 && (!shortest || sum_of_axes(lengths) < sum_of_axes(*shortest))) shortest = lengths;
  }
  if (empty <= harmless || (shortest && (config.options.packing || config.limits->fits(empty, *shortest)))) return;
  if (!config.limits->fits(empty, sample_lengths{std::vector<double>(static_cast<std::size_t>(held.axes()))})) return;
  throw_invalid_argument(empty, " of the ", held.size(),
                         " samples in the buffer have length 0, and no limit bounds a batch of those; measure or "
                         "remove them, or set `max_count`");
}

[[nodiscard]] inline bool underfills(const planner& planned, const round_start& at) noexcept {
  return !at.source_ended && planned.steps() > 0 && planned.full_batches() < planned.config().batches_per_update();
}

/// Refuses a stream that cannot get going. `has_steps` says whether there have been any since its source last started.
inline void check_progress(const planner& planned, const round_start& at, bool has_steps) {
  const sampler_options& options = planned.config().options;
  const std::int64_t needed = planned.config().batches_per_update();
  if (has_steps) return;
  if (underfills(planned, at) && at.step == 0 && planned.samples().skipped.empty()) {
    throw refusal{
        refusal_reason::buffer_too_small,
        concat("`buffer_size` ", options.buffer_size, " is too small: that many samples fill ", planned.full_batches(),
               " batches and an update needs ", needed, "; raise it, lower the budget, or set `max_count`")};
  }
  if (!at.source_ended || planned.steps() > 0) return;
  if (!planned.samples().table->empty()) throw_no_full_step(planned.full_batches(), needed);
  if (options.sharded) {
    throw refusal{refusal_reason::empty_shard,
                  "with `sharded`, every rank needs samples, but this rank's shard has none that fit; "
                  "give it some, or use fewer ranks"};
  }
}

/// A sliding buffer's update as a plan. `set_scales` gets that before anyone else can.
template <class Scale>
[[nodiscard]] window window_of(const slot_batches& update, const slider& slide, stream_buffer& buffer,
                               std::int64_t first_step, const Scale& set_scales) {
  const settings& config = slide.rules().config();
  window next_steps;
  draft formed;
  formed.shapes = slide.rules().shapes();
  formed.batches.reserve(update.size());
  measured_samples samples;
  bool repriced = false;
  for (const index_vector& batch : update) {
    formed.batches.push_back(
        {static_cast<std::uint32_t>(next_steps.slots.size()), static_cast<std::uint32_t>(batch.size())});
    for (const std::uint32_t slot : batch) {
      if (slide[slot].alone) samples.alone.push_back(static_cast<std::uint32_t>(next_steps.slots.size()));
      repriced = repriced || sum_of_axes(slide[slot].priced) != sum_of_axes(buffer.lengths(slot));
      next_steps.slots.push_back(slot);
    }
  }
  formed.order = first_indices(next_steps.slots.size());
  const auto ranks = static_cast<std::size_t>(config.options.world_size);
  for (std::size_t at = 0; at < update.size(); ++at) {
    if (!update[at].empty()) continue;
    std::size_t mate = at / ranks * ranks;  // A filler repeats a sample of its own step, and so of its label.
    while (update[mate].empty()) ++mate;
    formed.make_filler(at, formed.batches[mate].begin);
  }

  const std::shared_ptr<const length_table> table = buffer.table_of(next_steps.slots);
  samples.table = repriced ? measure_samples(table, config, formed.shapes).table : table;
  formed.in_steps = formed.in_order = true;
  for (const batch_span batch : std::span{formed.batches}.first(levels_ranks(config) ? update.size() : 0)) {
    formed.times.push_back(time_of_batch(*config.limits, *samples.table, batch.of(formed.order), formed.shapes));
  }
  const std::shared_ptr<plan_data> data = finish_plan(std::move(formed), samples, table, config, {first_step});
  set_scales(*data);
  next_steps.steps = plan{data};
  next_steps.released = next_steps.slots;
  return next_steps;
}

class sliding_round {
 public:
  /// Null if the buffer is to be planned whole.
  [[nodiscard]] static std::unique_ptr<sliding_round> open(stream_buffer& buffer, const buffer_contents& held,
                                                           const settings& config, round_start at) {
    if (config.rules().streams_in_windows || config.has_unequal_ranks() || at.source_ended) return nullptr;
    if (config.options.ramp.at(at.update) < 1 || config.options.min_count > 1) return nullptr;
    const auto measure = [&] { return measure_samples(held.table, config, at.shapes); };
    const measured_samples samples = held.locating(measure);
    if (samples.table->empty() && !held.labels) return nullptr;
    if (config.options.max_shapes && at.shapes.empty()) {
      at.shapes = choose_stream_shapes(samples, config, form_request{*held.table, samples, config, {}}.buckets());
    }
    auto round = std::make_unique<sliding_round>(buffer, held, samples.table->empty() ? *held.table : *samples.table,
                                                 config, at);
    if (!round->slide_.has_enough() && !held.labels) return nullptr;
    if (at.starts_job && config.options.worst_first) round->open_with_worst(held, at);
    return round;
  }

  sliding_round(stream_buffer& buffer, const buffer_contents& held, const length_table& priced, settings config,
                const round_start& at)
      : buffer_{&buffer},
        config_{std::move(config)},
        timed_{settings_for_round(config_, *held.table)},
        slide_{buffer,
               timed_,
               at.shapes,
               priced,
               held.labels ? column_of(held.labels).names.size() : 1,
               static_cast<std::uint64_t>(config_.options.shuffle ? at.epoch : 0),
               at.step},
        skipped_{slide_.file(held.slots)},
        last_read_{buffer.read() + divide_up(3 * config_.options.buffer_size, 4)},
        usual_update_{weight_of(*held.table, config_.options) / slide_.rules().batches() *
                      static_cast<double>(config_.batches_per_update())} {}

  [[nodiscard]] const settings& config() const noexcept { return config_; }
  [[nodiscard]] const std::vector<padded_shape>& shapes() const noexcept { return slide_.rules().shapes(); }

  /// Of the samples read and the batches made so far. Checkpoints store it.
  [[nodiscard]] std::uint64_t digest() const noexcept { return digest_; }

  /// Whether the last update had a step for which the samples ran out.
  [[nodiscard]] bool was_underfilled() const noexcept { return slide_.ran_short(); }

  void add(std::uint32_t slot) { unfiled_.push_back(slot); }

  /// The next update, or a window that only releases skipped samples; nothing once the round is over.
  [[nodiscard]] std::optional<window> next(std::int64_t step, stream_scale& scale) {
    if (skipped_.empty()) skipped_ = slide_.file(std::exchange(unfiled_, {}));
    if (!skipped_.empty()) return window{.released = std::exchange(skipped_, {})};
    if (!slide_.has_promised() && (buffer_->read() >= last_read_ || !slide_.has_enough())) return std::nullopt;
    window next_steps = window_of(slide_.next_update(step), slide_, *buffer_, step, [&](plan_data& fresh) {
      fresh.usual_update = usual_update_;
      if (scale.mean_update > 0) scale_update(scale, fresh);
    });
    const plan_data& data = data_of(next_steps.steps);
    digest_ = mix(digest_, buffer_->fingerprint());
    for (const batch_span batch : data.batches) {
      std::uint64_t members = 0;
      for (const std::uint32_t sample : batch.of(data.order)) {
        members += scramble(static_cast<std::uint64_t>(buffer_->position(next_steps.slots[sample])));
      }
      digest_ = mix(digest_, members);
    }
    return next_steps;
  }

 private:
  /// The worst batches of a buffer are known only from a plan of it all.
  void open_with_worst(const buffer_contents& held, const round_start& at) {
    const std::shared_ptr<const plan_data> data = held.buffer_planner(config_, at)->make(at.epoch);
    const auto size = static_cast<std::size_t>(config_.batches_per_update());
    const std::size_t updates = data->counts.fillers > 0 ? 0 : data->batches.size() / size;
    for (std::size_t update = 0; update < std::min(updates, most_worst_updates(config_, held.table->axes()));
         ++update) {
      slot_batches batches;
      for (const batch_span batch : std::span{data->batches}.subspan(update * size, size)) {
        index_vector& members = batches.emplace_back();
        for (const std::uint32_t sample : batch.of(data->order)) members.push_back(held.slots[sample]);
      }
      slide_.promise(std::move(batches));
    }
  }

  stream_buffer* buffer_;
  settings config_;
  settings timed_;
  slider slide_;
  index_vector skipped_;
  index_vector unfiled_;
  std::int64_t last_read_;
  double usual_update_;  ///< Planner 2's estimate, from this round's buffer alone.
  std::uint64_t digest_ = 0;
};

}  // namespace snugbatch::detail
