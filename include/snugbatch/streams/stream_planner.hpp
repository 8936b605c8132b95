#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/streams/rounds.hpp>
#include <snugbatch/streams/settings.hpp>
#include <snugbatch/streams/stream_log.hpp>
#include <snugbatch/streams/stream_replay.hpp>

namespace snugbatch::detail {

/// What the buffer held as a round began. A checkpoint in that round needs those samples again, and all from `end` on.
struct round_note {
  std::int64_t first_step = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  index_vector slots{};  ///< Oldest first. They hold those samples until the next read.
};

/// Plans one epoch of a stream from lengths alone; the caller keeps the samples. Until `finished()`:
///   1. if `wants_restart()`, call `restart()` and go back to the start of the source;
///   2. while `wants_more()` and the source lasts, `push` its next sample, and keep it in the slot that that names;
///   3. call `next_window()`, take its steps, and empty the slots that it releases.
class stream_planner {
 public:
  /// `shapes` are those that `max_shapes` chose in an earlier epoch, if any.
  stream_planner(settings chosen, std::int64_t epoch, std::vector<padded_shape> shapes = {})
      : settings_{std::move(chosen)}, at_{.epoch = checked_epoch(epoch)}, log_{start_of_epoch(std::move(shapes))} {}

  stream_planner(const settings& chosen, const checkpoint& state, std::vector<limit_term> earlier_costs = {})
      : settings_{settings_to_resume(chosen, position_of(state))},
        at_{.epoch = state.epoch()},
        log_{position_of(state).window ? position_of(state)
                                       : start_of_epoch(shapes_to_resume(chosen, position_of(state)))} {
    const position& saved = position_of(state);
    if (!saved.window) return;
    // Where nothing is left there is nothing to check, and the source may have moved on to the next epoch's.
    over_ = saved.window->over || saved.step >= last_step();
    if (!over_) replay_.emplace(saved, std::move(earlier_costs));
  }

  /// Before the first `push`: the earliest sample that a resume needs. A source that can seek may start from any
  /// position up to it, and says so with `seek`.
  [[nodiscard]] std::int64_t first_needed() const noexcept { return refilling() ? replay_->mark().start : 0; }
  void seek(std::int64_t position) {
    if (refilling() && position > 0) replay_->seek(buffer_, position);
  }

  /// Instead, a source that can fetch any sample may push only those that were held, and go on from where it then was.
  void seek_held_only() { replay_.value().seek_held_only(buffer_); }

  /// Whether a checkpoint's position has yet to be reached and checked.
  [[nodiscard]] bool replaying() const noexcept { return !finished() && (replay_ || at_.step < hidden_until_); }

  [[nodiscard]] bool finished() const noexcept {
    return over_ || (at_.source_ended && !settings_.options.sharded && buffer_.empty()) || at_.step >= last_step();
  }
  [[nodiscard]] bool wants_restart() const noexcept { return at_.source_ended && buffer_.empty() && !finished(); }

  void restart() noexcept {
    at_.source_ended = pass_has_steps_ = false;
    buffer_.jump(0, 0);
    recording_ = 0;
  }

  [[nodiscard]] bool wants_more() const noexcept {
    if (refilling()) return replay_->wants_more(buffer_);
    return !at_.source_ended && buffer_.size() < (round_ ? round_->chosen() : settings_).options.buffer_size;
  }

  /// Takes the source's next sample. `no_slot` means that it was seen before the checkpoint and is not to be kept.
  std::uint32_t push(const sample_lengths& lengths) {
    const std::uint32_t slot = refilling() ? replay_->push(buffer_, lengths) : buffer_.push(lengths, true);
    if (slot == no_slot) return slot;
    if (round_) round_->add(slot);
    if (!refilling()) order_.add(lengths[0], settings_.options.buffer_size);
    if (recorded_.size() < recording_) recorded_.push_back(lengths);
    return slot;
  }

  /// Calling it while `wants_more()` says that the source has ended. If it throws, the buffer stays whole, so that
  /// asking again fails again and loses nothing.
  [[nodiscard]] window next_window() {
    if (broken_) std::rethrow_exception(broken_);
    at_.source_ended = at_.source_ended || wants_more();
    window made;
    try {
      made = replay_ ? replay() : plan_on();
    } catch (...) {
      if (replay_) broken_ = std::current_exception();
      round_.reset();
      throw;
    }
    made.positions.reserve(made.slots.size());
    for (const std::uint32_t slot : made.slots) made.positions.push_back(buffer_.position(slot));
    for (const std::uint32_t slot : made.released) buffer_.release(slot);
    return made;
  }

  /// Keeps the lengths of the source's first samples, for the figures.
  void record(std::size_t samples) noexcept { recording_ = samples; }
  [[nodiscard]] const std::vector<sample_lengths>& recorded() const noexcept { return recorded_; }

  /// How many rounds have begun, and the latest.
  [[nodiscard]] std::int64_t rounds() const noexcept { return rounds_; }
  [[nodiscard]] const round_note& round() const noexcept { return note_; }
  [[nodiscard]] const stream_buffer& buffer() const noexcept { return buffer_; }
  [[nodiscard]] std::int64_t epoch() const noexcept { return at_.epoch; }
  [[nodiscard]] const settings& chosen() const noexcept { return settings_; }
  [[nodiscard]] const stream_log& log() const noexcept { return log_; }

 private:
  [[nodiscard]] position start_of_epoch(std::vector<padded_shape> shapes) {
    if (!settings_.rules().streams_in_windows) at_.shapes = std::move(shapes);
    return {.epoch = at_.epoch,
            .streams = true,
            .records = {{save_settings(settings_, std::nullopt)}},
            .shapes = at_.shapes};
  }

  [[nodiscard]] bool refilling() const noexcept { return replay_ && !round_; }
  [[nodiscard]] std::int64_t last_step() const noexcept {
    return settings_.options.steps.value_or(std::int64_t{1} << 62U);
  }

  /// The position after `steps_done` of the round that begins now.
  [[nodiscard]] position here(const buffer_contents& held, std::int64_t steps_done) const {
    window_mark mark = buffer_.mark(held.slots);
    mark.source_ended = at_.source_ended;
    mark.opens = at_.opens;
    mark.first_step = at_.step;
    mark.counts_before = log_.counts();
    const detail::record taken{save_settings(settings_, held.table->longest()), steps_done};
    return {at_.epoch, at_.step + steps_done, true, 0, held.table->axes(), buffer_.fingerprint(), {taken}, mark,
            at_.shapes};
  }

  [[nodiscard]] buffer_contents begin_round() {
    buffer_contents held{buffer_};
    held.check(settings_);
    ++rounds_;
    note_ = {at_.step, buffer_.empty() ? buffer_.read() : buffer_.position(buffer_.oldest()), buffer_.read(),
             held.slots};
    return held;
  }

  [[nodiscard]] window plan_on() {
    if (at_.source_ended) round_.reset();
    for (;;) {
      if (std::optional<window> made = round_ ? slide() : std::nullopt) return std::move(*made);
      round_.reset();
      const buffer_contents held = begin_round();
      round_ = sliding_round::open(buffer_, held, settings_, at_);
      if (!round_) return plan_whole(held);
      at_.shapes = round_->shapes();
      position start = here(held, 0);
      start.window->slides_in = settings_.options.buffer_size;
      start.window->answers = held.answers_of(settings_);
      log_.add_round(std::move(start), 0);
      watch(held, false);
    }
  }

  [[nodiscard]] std::optional<window> slide() {
    std::optional<window> made = round_->next(at_.step);
    if (!made) return made;
    const plan_data& data = data_of(made->steps);
    log_.add_counts(data.steps() > 0 ? data.counts : policy_counts{.skipped = std::ssize(made->released)});
    if (data.steps() == 0) return made;
    if (!replay_) log_.add_update(data.steps(), round_->digest());
    if (round_->was_underfilled()) log_.add_watches(order_, fit_, true);
    made->step_count = replay_ || at_.step < hidden_until_ ? 0 : std::min(data.steps(), last_step() - at_.step);
    took(data.steps());
    return made;
  }

  void took(std::int64_t steps) noexcept {
    at_.step += steps;
    at_.opens = false;
    pass_has_steps_ = true;
  }

  void watch(const buffer_contents& held, bool underfilled) {
    fit_.add(*held.table, at_.shapes);
    log_.add_watches(order_, fit_, underfilled);
  }

  [[nodiscard]] bool underfills(const planner& made_by) const noexcept {
    return !at_.source_ended && made_by.steps() > 0 && made_by.full_batches() < settings_.batches_per_update();
  }

  void check_progress(const planner& made_by) const {
    const std::int64_t needed = settings_.batches_per_update();
    if (underfills(made_by) && at_.step == 0 && made_by.samples().skipped.empty()) {
      throw refusal{refusal_reason::buffer_too_small,
                    concat("`buffer_size` ", settings_.options.buffer_size, " is too small: that many samples fill ",
                           made_by.full_batches(), " batches and an update needs ", needed,
                           "; raise it, lower the budget, or set `max_count`")};
    }
    if (!at_.source_ended || made_by.steps() > 0 || pass_has_steps_) return;
    if (!made_by.samples().table->empty()) throw_no_full_step(made_by.full_batches(), needed);
    if (settings_.options.sharded) {
      throw refusal{refusal_reason::empty_shard,
                    "with `sharded`, every rank needs samples, but this rank's shard has none that fit; "
                    "give it some, or use fewer ranks"};
    }
  }

  [[nodiscard]] window plan_whole(const buffer_contents& held) {
    const std::shared_ptr<const planner> made_by = held.whole_planner(settings_, at_);
    check_progress(*made_by);
    const std::shared_ptr<const plan_data> data = made_by->make(at_.epoch);
    const std::int64_t hidden = divide_up(std::max<std::int64_t>(hidden_until_ - at_.step, 0), data->accumulate);
    return open_whole(held, made_by, data, std::min(hidden * data->accumulate, data->steps()));
  }

  [[nodiscard]] window open_whole(const buffer_contents& held, const std::shared_ptr<const planner>& made_by,
                                  const std::shared_ptr<const plan_data>& data, std::int64_t steps_done) {
    window made{.steps = plan{data, steps_done}, .slots = held.slots, .released = held.slots, .made_by = made_by};
    made.step_count = std::clamp<std::int64_t>(last_step() - made.steps.first_step(), 0, std::ssize(made.steps));
    made.released.resize(made_by->carried_from());
    if (data->steps() > 0) {
      position start = here(held, steps_done);
      start.records.front().digest = data->digest();
      log_.add_round(std::move(start), made.step_count,
                     at_.source_ended && !settings_.options.sharded && made.step_count == std::ssize(made.steps));
    }
    log_.add_counts(data->counts);
    at_.shapes = made_by->fixed_shapes();
    watch(held, underfills(*made_by));
    if (data->steps() > 0) took(data->steps());
    return made;
  }

  [[nodiscard]] window replay() {
    const position& saved = replay_->saved();
    window made;
    try {
      if (round_) {
        made = slide_again();
      } else {
        at_ = {at_.epoch, replay_->mark().first_step, at_.source_ended, replay_->mark().opens, saved.shapes};
        pass_has_steps_ = pass_has_steps_ || at_.step > 0;
        replay_->check_refilled(buffer_);
        const buffer_contents held = begin_round();
        if (replay_->mark().slides_in == 0) return replay_whole(held);
        round_ = replay_->reopen(buffer_, held, settings_, at_);
      }
      if (at_.step >= saved.step) end_sliding_replay();
    } catch (const checkpoint_error& error) {
      if (error.fault() != checkpoint_fault::other_data || !settings_.options.inexact_resume) throw;
      log_.add_news({replay_->what_is_inexact()}, false);
      at_.shapes.clear();
      hidden_until_ = saved.step;
      round_.reset();
      replay_.reset();
    }
    return made;
  }

  [[nodiscard]] window slide_again() {
    std::optional<window> made = at_.source_ended ? std::nullopt : slide();
    if (!made) replay_->refuse_sliding(at_.source_ended);
    return std::move(*made);
  }

  void end_sliding_replay() {
    const position& saved = replay_->saved();
    if (round_ && saved.records.front().digest.value_or(0) != round_->digest()) replay_->refuse_sliding(false);
    if (!replay_->goes_on()) {
      replan();
    } else if (settings_.options.buffer_size != round_->chosen().options.buffer_size) {
      settings_ = with_planner(settings_, round_->chosen().planner());
      round_.reset();
    } else {
      settings_ = round_->chosen();  // The whole epoch is finished under the planner that began it.
    }
    replay_.reset();
  }

  /// Carries on in the checkpoint's plan or, under other settings, keeps what is unseen of it for a fresh round.
  [[nodiscard]] window replay_whole(const buffer_contents& held) {
    const std::int64_t steps = replay_->saved().records.front().steps;
    const replayed found = replay_->plan_whole(held, settings_, at_);
    window made;
    if (found.goes_on) {
      settings_ = with_planner(settings_, found.made_by->chosen().planner());
      made = open_whole(held, found.made_by, found.data, steps);
    } else {
      // At the end of the epoch, what the plan dropped or skipped does not come back for an encore.
      std::vector<bool> seen(held.slots.size(), replay_->mark().source_ended && steps == found.data->steps());
      mark_seen(*found.data, steps, seen);
      for (std::size_t sample = 0; sample < seen.size(); ++sample) {
        if (seen[sample]) made.released.push_back(held.slots[sample]);
      }
      log_.add_batches(plan{found.data}, steps);
      at_.step += steps;
      replan();
    }
    replay_.reset();
    return made;
  }

  void replan() {
    log_.add_news(
        describe_change(replay_->saved().records.front().settings, save_settings(settings_, replay_->probe())), true);
    at_.opens = pass_has_steps_ = true;
    at_.shapes.clear();
    round_.reset();
  }

  settings settings_;
  round_start at_;
  stream_log log_;
  stream_buffer buffer_;
  std::unique_ptr<sliding_round> round_;
  std::optional<stream_replay> replay_;
  std::exception_ptr broken_;      ///< A replay cannot be tried again.
  std::int64_t hidden_until_ = 0;  ///< After an inexact resume, earlier steps stand for those trained on.
  std::int64_t rounds_ = 0;
  round_note note_;
  bool over_ = false;            ///< It was resumed from the end of its epoch.
  bool pass_has_steps_ = false;  ///< Since the source last started.
  order_watch order_;
  shape_watch fit_;
  std::size_t recording_ = 0;
  std::vector<sample_lengths> recorded_;
};

}  // namespace snugbatch::detail
