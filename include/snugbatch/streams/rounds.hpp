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
#include <snugbatch/planning/cost_as_time.hpp>
#include <snugbatch/streams/loss_scales.hpp>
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
  bool opens = true;  ///< These are the first steps that a job runs.
  std::vector<padded_shape> shapes{};
};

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

  void check(const settings& chosen) const {
    if (table->empty()) return;
    check_samples(chosen, *table);
    check_partition(chosen, static_cast<bool>(labels));
    if (labels && chosen.options.worst_first) {
      throw_invalid_argument("`worst_first` cannot try every label of a stream's `partition`; leave it out");
    }
  }

  /// The `other_goal` is the one that it might have had under another `buffer_size`.
  [[nodiscard]] std::shared_ptr<const planner> whole_planner(settings chosen, const round_start& at,
                                                             bool other_goal = false) const {
    plan_scope scope{.first_step = at.step, .carries = !at.source_ended, .opens = at.opens, .shapes = at.shapes};
    if (!chosen.rules().streams_in_windows && (at.step > 0 || scope.carries) && !table->empty()) {
      scope.usual_goal = round_rules{chosen, {}, *table, 1, 0}.goal_when_whole(other_goal);
    }
    chosen.options.partition = labels;
    return locating(
        [&] { return std::make_shared<const planner>(table, timed_for(std::move(chosen), *table), scope); });
  }

  /// The slots of the samples in the first `steps` of a plan of them all.
  [[nodiscard]] index_vector seen_in(const plan_data& whole, std::int64_t steps) const {
    index_vector seen;
    for_each_seen(whole, steps, [&](std::uint32_t sample) { seen.push_back(slots[sample]); });
    return seen;
  }

  /// Tells the caller's costs apart better than the few answers in the settings do, since sliding cannot try each.
  [[nodiscard]] std::uint64_t answers_of(const settings& chosen) const {
    constexpr std::size_t probes = 32;
    std::uint64_t answers = 0;
    for (const limit_term& term : chosen.limits->terms()) {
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

[[nodiscard]] inline bool underfills(const planner& whole, const round_start& at) noexcept {
  return !at.source_ended && whole.steps() > 0 && whole.full_batches() < whole.chosen().batches_per_update();
}

/// Refuses a stream that cannot get going. `has_steps` says whether there have been any since its source last started.
inline void check_progress(const planner& whole, const round_start& at, bool has_steps) {
  const sampler_options& options = whole.chosen().options;
  const std::int64_t needed = whole.chosen().batches_per_update();
  if (has_steps) return;
  if (underfills(whole, at) && at.step == 0 && whole.samples().skipped.empty()) {
    throw refusal{
        refusal_reason::buffer_too_small,
        concat("`buffer_size` ", options.buffer_size, " is too small: that many samples fill ", whole.full_batches(),
               " batches and an update needs ", needed, "; raise it, lower the budget, or set `max_count`")};
  }
  if (!at.source_ended || whole.steps() > 0) return;
  if (!whole.samples().table->empty()) throw_no_full_step(whole.full_batches(), needed);
  if (options.sharded) {
    throw refusal{refusal_reason::empty_shard,
                  "with `sharded`, every rank needs samples, but this rank's shard has none that fit; "
                  "give it some, or use fewer ranks"};
  }
}

class sliding_round {
 public:
  /// Null if the buffer is to be planned whole.
  [[nodiscard]] static std::unique_ptr<sliding_round> open(stream_buffer& buffer, const buffer_contents& held,
                                                           const settings& chosen, round_start at) {
    if (chosen.rules().streams_in_windows || at.source_ended) return nullptr;
    const auto measure = [&] { return measure_samples(held.table, nullptr, chosen, at.shapes); };
    const measured_samples samples = held.locating(measure);
    if (samples.table->empty() && !held.labels) return nullptr;
    if (chosen.options.max_shapes && at.shapes.empty()) {
      at.shapes =
          choose_stream_shapes(samples, chosen, former_request{*held.table, samples, chosen, at.shapes}.buckets());
    }
    auto round = std::make_unique<sliding_round>(buffer, held, samples.table->empty() ? *held.table : *samples.table,
                                                 chosen, at);
    if (!round->slide_.has_enough() && !held.labels) return nullptr;
    if (at.opens && chosen.options.worst_first) round->open_with_worst(held, at);
    return round;
  }

  sliding_round(stream_buffer& buffer, const buffer_contents& held, const length_table& priced, settings chosen,
                const round_start& at)
      : buffer_{&buffer},
        settings_{std::move(chosen)},
        timed_{timed_for(settings_, *held.table)},
        slide_{buffer,
               timed_,
               at.shapes,
               priced,
               held.labels ? column_of(held.labels).names.size() : 1,
               static_cast<std::uint64_t>(settings_.options.shuffle ? at.epoch : 0),
               at.step},
        skipped_{slide_.file(held.slots)},
        last_read_{buffer.read() + divide_up(3 * settings_.options.buffer_size, 4)},
        usual_update_{weight_of(*held.table, settings_.options) / slide_.rules().batches() *
                      static_cast<double>(settings_.batches_per_update())} {}

  [[nodiscard]] const settings& chosen() const noexcept { return settings_; }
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
    window made = window_of(slide_.next_update(step), slide_, *buffer_, step, [&](plan_data& fresh) {
      fresh.usual_update = usual_update_;
      if (scale.mean_update > 0) scale_update(scale, fresh);
    });
    const plan_data& data = data_of(made.steps);
    digest_ = mix(digest_, buffer_->fingerprint());
    for (const slot batch : data.slots) {
      std::uint64_t members = 0;
      for (const std::uint32_t sample : batch.of(data.order)) {
        members += scramble(static_cast<std::uint64_t>(buffer_->position(made.slots[sample])));
      }
      digest_ = mix(digest_, members);
    }
    return made;
  }

 private:
  /// The worst batches of a buffer are known only from a plan of it all.
  void open_with_worst(const buffer_contents& held, const round_start& at) {
    const std::shared_ptr<const plan_data> data = held.whole_planner(settings_, at)->make(at.epoch);
    const auto size = static_cast<std::size_t>(settings_.batches_per_update());
    const std::size_t updates = data->counts.fillers > 0 ? 0 : data->slots.size() / size;
    for (std::size_t update = 0; update < std::min(updates, most_worst_updates(settings_, held.table->axes()));
         ++update) {
      slot_batches batches;
      for (const slot batch : std::span{data->slots}.subspan(update * size, size)) {
        index_vector& members = batches.emplace_back();
        for (const std::uint32_t sample : batch.of(data->order)) members.push_back(held.slots[sample]);
      }
      slide_.promise(std::move(batches));
    }
  }

  stream_buffer* buffer_;
  settings settings_;
  settings timed_;
  slider slide_;
  index_vector skipped_;
  index_vector unfiled_;
  std::int64_t last_read_;
  double usual_update_;  ///< Planner 2's estimate, from this round's buffer alone.
  std::uint64_t digest_ = 0;
};

}  // namespace snugbatch::detail
