#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/streams/passes.hpp>
#include <snugbatch/streams/rounds.hpp>
#include <snugbatch/streams/settings.hpp>
#include <snugbatch/streams/stream_log.hpp>
#include <snugbatch/streams/stream_replay.hpp>
#include <snugbatch/streams/stream_scaler.hpp>

namespace snugbatch::detail {

/// What the buffer held as a round began. A checkpoint in that round needs those samples again, and all from `end` on.
struct round_note {
  std::int64_t first_step = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  index_vector slots{};  ///< Oldest first. They hold those samples until the next read.
};

/// What an epoch leaves to the next, where that goes on with the same reading of the source.
struct stream_remains {
  stream_buffer buffer;
  round_start at;
  source_pass_mark pass;
  stream_scale scale;
};

/// Plans one epoch of a stream from lengths alone; the caller keeps the samples. Until `finished()`:
///   1. if `wants_restart()`, call `restart()` and go back to the start of the source;
///   2. while `wants_more()` and the source lasts, `push` its next sample, and keep it in the slot that that names;
///   3. call `next_window()`, take its steps, and empty the slots that it releases.
///
/// Where epochs are joined, it first plans the earlier ones unseen: from a checkpoint, or else from the very first.
class stream_planner {
 public:
  /// `shapes` are those that `max_shapes` chose in an earlier epoch, if any.
  stream_planner(settings config, std::int64_t epoch, std::vector<padded_shape> shapes = {})
      : config_{std::move(config)}, epoch_{checked_epoch(epoch)}, log_{start_of_epoch(std::move(shapes))} {
    begin_without_state(true);
  }

  stream_planner(const settings& config, const checkpoint& state, std::vector<limit_term> earlier_costs = {})
      : config_{settings_to_resume(config, position_of(state))},
        epoch_{state.epoch()},
        log_{position_of(state).window ? position_of(state)
                                       : start_of_epoch(shapes_to_resume(config, position_of(state)))} {
    const position& saved = position_of(state);
    if (!saved.window) {
      begin_without_state(!rules_of(planner_of(saved)).passes_are_alike);
    } else if (saved.window->epochs_before > 0) {
      begin_after(as_earlier_end(saved), std::move(earlier_costs));
    } else {
      at_.epoch = epoch_;
      pass_ = saved.window->pass;
      // Where nothing is left there is nothing to check, and the source may have moved on to the next epoch's.
      over_ = saved.window->over || saved.step >= last_step_from(saved.step);
      if (!over_) replay_.emplace(saved, std::move(earlier_costs));
    }
  }

  /// Of an epoch that is `finished()`. There are none where the next is not to go on from it, or has nothing to go on.
  [[nodiscard]] std::optional<stream_remains> remains() const {
    if (over_ || replay_ || !leaves_rest() || is_drained()) return std::nullopt;
    return stream_remains{buffer_, at_, pass_, scaler_.scale};
  }

  /// Before the first `push`, for a caller that still has an earlier epoch's samples and its place in the source.
  void take_over(stream_remains earlier) {
    replay_.reset();
    buffer_ = std::move(earlier.buffer);
    at_ = std::move(earlier.at);
    pass_ = earlier.pass;
    scaler_.scale = earlier.scale;
    begin_next_epoch();
  }

  /// Before the first `push`: the epoch is to start with the source, whatever came before.
  void begin_afresh() {
    replay_.reset();
    at_.epoch = epoch_;
    if (!config_.rules().passes_are_alike) pass_.number = epoch_;
  }

  /// What the caller knows of its source, before the first `push`.
  void source_cannot_restart() noexcept { can_restart_ = false; }
  void source_must_replay() noexcept { must_replay_ = true; }
  void source_mixes(std::uint64_t fingerprint) noexcept { pass_.mixture = fingerprint; }

  /// For a caller that can tell the samples apart, and finds others than there were at the checkpoint.
  void source_differs(std::string_view how) {
    const position saved = position_of(log_.first_state());
    if (must_replay_) stream_replay::refuse(how);
    if (saved.window && saved.window->epochs_before > 0) {
      log_.add_news({stream_replay::what_is_not_joined()}, false);
    } else if (config_.options.inexact_resume) {
      log_.add_news({stream_replay::what_is_inexact(saved.step)}, false);
    } else {
      stream_replay::refuse(how);
    }
  }

  /// The number by which the source is to shuffle itself. Planners 1 and 2 have none, and tell it the epoch.
  [[nodiscard]] std::optional<std::int64_t> pass() const noexcept { return pass_.number; }

  /// Before the first `push`: the earliest sample that a resume needs. A source that can seek may start from any
  /// position up to it, and says so with `seek`.
  [[nodiscard]] std::int64_t first_needed() const noexcept { return refilling() ? replay_->mark().start : 0; }
  void seek(std::int64_t position) {
    if (refilling() && position > 0) replay_->seek(buffer_, position);
  }

  /// Instead, a source that can fetch any sample may push only those that were held, and go on from where it then was.
  void seek_held_only() { replay_.value().seek_held_only(buffer_); }

  /// Whether a checkpoint's position has yet to be reached and checked.
  [[nodiscard]] bool replaying() const { return !finished() && (replay_ || at_.step < hidden_until_); }

  /// Whether it is still in an earlier epoch.
  [[nodiscard]] bool is_behind() const noexcept { return at_.epoch < epoch_; }

  [[nodiscard]] bool finished() const { return over_ || (!is_behind() && epoch_is_over()); }
  [[nodiscard]] bool wants_restart() const { return is_drained() && !finished() && restarts(); }
  [[nodiscard]] bool source_has_ended() const noexcept { return at_.source_ended; }

  void restart() {
    at_.source_ended = pass_has_steps_ = pass_.began_earlier = false;
    if (pass_.number) pass_.number = joins_epochs(config_) ? *pass_.number + 1 : pass_after(*pass_.number, 1);
    if (at_.step == 0) scaler_.scale = {};
    buffer_.jump(0, 0);
    recording_ = 0;
  }

  [[nodiscard]] bool wants_more() const noexcept {
    if (refilling()) return replay_->wants_more(buffer_);
    return !at_.source_ended && buffer_.size() < (round_ ? round_->config() : config_).options.buffer_size;
  }

  /// Takes the source's next sample. `no_slot` means that it was seen before the checkpoint and is not to be kept.
  std::uint32_t push(const sample_lengths& lengths) {
    const std::uint32_t slot = refilling() ? replay_->push(buffer_, lengths) : buffer_.push(lengths, true);
    if (slot == no_slot) return slot;
    if (round_) round_->add(slot);
    if (!refilling()) order_.add(lengths[0], config_.options.buffer_size);
    skips_.length_read += sum_of_axes(lengths);
    if (recorded_.size() < recording_) recorded_.push_back(lengths);
    return slot;
  }

  /// Calling it while `wants_more()` says that the source has ended. If it throws, the buffer stays whole, so that
  /// asking again fails again and loses nothing.
  [[nodiscard]] window next_window() {
    if (broken_) std::rethrow_exception(broken_);
    at_.source_ended = at_.source_ended || wants_more();
    window next_steps;
    try {
      next_steps = replay_ ? replay() : plan_on();
    } catch (...) {
      if (replay_) broken_ = std::current_exception();
      round_.reset();
      throw;
    }
    next_steps.positions.reserve(next_steps.slots.size());
    for (const std::uint32_t slot : next_steps.slots) next_steps.positions.push_back(buffer_.position(slot));
    for (const std::uint32_t slot : next_steps.released) buffer_.release(slot);
    if (is_behind()) next_steps.step_count = 0;
    if (is_behind() && !replay_ && (std::exchange(was_at_end_, false) || epoch_is_over())) begin_next_epoch();
    return next_steps;
  }

  /// Keeps the lengths of the source's first samples, for the figures. So it cannot start from an earlier epoch's end.
  void record(std::size_t samples) {
    recording_ = samples;
    if (joins_epochs(config_)) begin_without_state(true);
  }
  [[nodiscard]] const std::vector<sample_lengths>& recorded() const noexcept { return recorded_; }

  /// How many rounds have begun, and the latest.
  [[nodiscard]] std::int64_t rounds() const noexcept { return rounds_; }
  [[nodiscard]] const round_note& round() const noexcept { return note_; }
  [[nodiscard]] const stream_buffer& buffer() const noexcept { return buffer_; }
  [[nodiscard]] std::int64_t epoch() const noexcept { return epoch_; }
  [[nodiscard]] const settings& config() const noexcept { return config_; }
  [[nodiscard]] const stream_log& log() const noexcept { return log_; }
  [[nodiscard]] stream_scaler<stream_planner>& scaler() noexcept { return scaler_; }

 private:
  [[nodiscard]] position start_of_epoch(std::vector<padded_shape> shapes) {
    if (!config_.rules().streams_in_windows) at_.shapes = std::move(shapes);
    return {
        .epoch = epoch_, .streams = true, .records = {{save_settings(config_, std::nullopt)}}, .shapes = at_.shapes};
  }

  void begin_without_state(bool were_joined) {
    if (!were_joined || !joins_epochs(config_)) {
      begin_afresh();
      return;
    }
    replay_.reset();
    at_ = epoch_ == 0 ? round_start{.shapes = at_.shapes} : round_start{};
    pass_ = {.number = 0, .mixture = pass_.mixture};
  }

  void begin_after(position end, std::vector<limit_term> earlier_costs) {
    const source_pass_mark pass = end.window.value().pass;
    at_.shapes = shapes_to_resume(config_, end);
    if (!joins_epochs(config_) || !pass.number) {
      begin_afresh();
    } else if (end.window.value().over) {
      at_.epoch = end.epoch + 1;
      pass_.number = *pass.number + 1;
    } else {
      at_.epoch = end.epoch;
      pass_ = pass;
      replay_.emplace(std::move(end), std::move(earlier_costs));
    }
  }

  void begin_next_epoch() {
    ++at_.epoch;
    at_.step = hidden_until_ = 0;
    at_.starts_job = pass_has_steps_ = pass_.began_earlier = true;
    round_.reset();
    skips_ = {};
    unseen_log_.emplace(position{});
  }

  [[nodiscard]] bool is_drained() const noexcept { return at_.source_ended && buffer_.empty(); }
  [[nodiscard]] bool leaves_rest() const { return joins_epochs(config_) && pass_.number; }
  [[nodiscard]] bool refilling() const noexcept { return replay_ && !round_; }
  [[nodiscard]] stream_log& notes() { return is_behind() ? unseen_log_.value() : log_; }

  /// Whether the epoch goes on once the source has ended. Without `sharded`, it holds no more than one whole pass, and
  /// no ragged step but its last.
  [[nodiscard]] bool restarts_from(std::int64_t step) const {
    const sampler_options& options = config_.options;
    return options.sharded || (pass_.began_earlier && can_restart_ && joins_epochs(config_) &&
                               (step == 0 || options.tail != tail_policy::uneven));
  }
  [[nodiscard]] bool restarts() const { return restarts_from(at_.step); }

  [[nodiscard]] bool epoch_is_over() const { return (is_drained() && !restarts()) || at_.step >= last_step(); }

  /// After a resume with another `accumulate`, the last whole update may end before `steps`.
  [[nodiscard]] std::int64_t last_step_from(std::int64_t step) const {
    const std::int64_t steps = config_.options.steps.value_or(std::int64_t{1} << 62U);
    if (config_.rules().splits_stream_steps || step > steps) return steps;
    return steps - (steps - step) % config_.options.accumulate;
  }
  [[nodiscard]] std::int64_t last_step() const { return last_step_from(at_.step); }

  /// The position after `steps_done` of the round that begins now.
  [[nodiscard]] position here(const buffer_contents& held, std::int64_t steps_done) const {
    window_mark mark = buffer_.mark(held.slots);
    mark.source_ended = at_.source_ended;
    mark.starts_job = at_.starts_job;
    mark.first_step = at_.step;
    mark.counts_before = log_.counts();
    if (pass_.number) mark.pass = pass_;
    scaler_.save(mark, held, config_);
    const detail::record taken{save_settings(config_, held.table->longest()), steps_done};
    return {at_.epoch, at_.step + steps_done, true, 0, held.table->axes(), buffer_.fingerprint(), {taken}, mark,
            at_.shapes};
  }

  [[nodiscard]] buffer_contents begin_round() {
    buffer_contents held{buffer_};
    held.check(config_);
    ++rounds_;
    note_ = {at_.step, buffer_.empty() ? buffer_.read() : buffer_.position(buffer_.oldest()), buffer_.read(),
             held.slots};
    return held;
  }

  [[nodiscard]] window plan_on() {
    if (at_.source_ended) round_.reset();
    for (;;) {
      if (std::optional<window> next_steps = round_ ? slide() : std::nullopt) return std::move(*next_steps);
      round_.reset();
      const buffer_contents held = begin_round();
      check_fresh_round(config_, *held.table);
      round_ = sliding_round::open(buffer_, held, config_, at_);
      if (!round_) return plan_buffer(held);
      at_.shapes = round_->shapes();
      scaler_.estimate(buffer_, held, config_, at_);
      position start = here(held, 0);
      start.window->slides_in = config_.options.buffer_size;
      start.window->answers = held.answers_of(config_);
      notes().add_round(std::move(start), 0);
      watch(held, false);
    }
  }

  [[nodiscard]] std::optional<window> slide() {
    std::optional<window> next_steps = round_->next(at_.step, scaler_.scale);
    if (!next_steps) return next_steps;
    const plan_data& data = data_of(next_steps->steps);
    notes().add_counts(data.steps() > 0 ? data.counts : policy_counts{.skipped = std::ssize(next_steps->released)});
    if (data.steps() == 0) {
      for (const std::uint32_t slot : next_steps->released) skips_.add(buffer_.lengths(slot));
      notes().add_skips(skips_);
      return next_steps;
    }
    if (!replay_) notes().add_update(data.steps(), round_->digest());
    if (round_->was_underfilled()) notes().add_watches(order_, fit_, true);
    next_steps->step_count = replay_ || at_.step < hidden_until_ ? 0 : std::min(data.steps(), last_step() - at_.step);
    took(data.steps());
    return next_steps;
  }

  void took(std::int64_t steps) noexcept {
    at_.step += steps;
    at_.starts_job = false;
    pass_has_steps_ = true;
  }

  void watch(const buffer_contents& held, bool underfilled) {
    fit_.add(*held.table, at_.shapes);
    notes().add_watches(order_, fit_, underfilled);
  }

  [[nodiscard]] window plan_buffer(const buffer_contents& held) {
    const std::shared_ptr<const planner> planned_by = held.buffer_planner(config_, at_);
    check_progress(*planned_by, at_, pass_has_steps_);
    scaler_.estimate(buffer_, held, config_, at_);
    const std::shared_ptr<plan_data> data = planned_by->make(at_.epoch);
    const std::int64_t hidden = divide_up(std::max<std::int64_t>(hidden_until_ - at_.step, 0), data->accumulate);
    return open_buffer_plan(held, planned_by, data, std::min(hidden * data->accumulate, data->steps()));
  }

  [[nodiscard]] window open_buffer_plan(const buffer_contents& held, const std::shared_ptr<const planner>& planned_by,
                                        const std::shared_ptr<plan_data>& data, std::int64_t steps_done) {
    window next_steps{
        .steps = plan{data, steps_done}, .slots = held.slots, .released = held.slots, .planned_by = planned_by};
    next_steps.step_count =
        std::clamp<std::int64_t>(last_step() - next_steps.steps.first_step(), 0, std::ssize(next_steps.steps));
    next_steps.released.resize(planned_by->waiting_from());
    const bool is_cut_short = next_steps.step_count < std::ssize(next_steps.steps);
    if (is_cut_short && leaves_rest()) next_steps.released = held.seen_in(*data, steps_done + next_steps.step_count);
    if (data->steps() > 0) {
      scale_buffer_plan(scaler_.scale, *data,
                        static_cast<double>(buffer_.size()) / static_cast<double>(buffer_.read()));
      position start = here(held, steps_done);
      start.records.front().digest = data->digest();
      notes().add_round(std::move(start), next_steps.step_count,
                        at_.source_ended && !is_cut_short && !restarts_from(at_.step + data->steps()));
    }
    notes().add_counts(data->counts);
    for (const std::uint32_t sample : planned_by->samples().skipped) {
      if (sample < planned_by->waiting_from()) skips_.add(held.table->row(sample));
    }
    notes().add_skips(skips_);
    at_.shapes = planned_by->fixed_shapes();
    watch(held, underfills(*planned_by, at_));
    if (data->steps() > 0) took(data->steps());
    return next_steps;
  }

  [[nodiscard]] window replay() {
    const position& saved = replay_->saved();
    window next_steps;
    try {
      if (round_) {
        next_steps = slide_again();
      } else {
        at_ = {at_.epoch, replay_->mark().first_step, at_.source_ended, replay_->mark().starts_job, saved.shapes};
        pass_has_steps_ = pass_has_steps_ || at_.step > 0;
        replay_->check_refilled(buffer_, pass_.mixture);
        const buffer_contents held = begin_round();
        scaler_.restore(replay_->mark(), held, config_);
        if (!rules_of(planner_of(saved)).scales_by_update) scaler_.estimate(buffer_, held, config_, at_);
        if (replay_->mark().slides_in == 0) return replay_buffer_plan(held);
        round_ = replay_->reopen(buffer_, held, config_, at_);
      }
      if (at_.step >= saved.step) end_sliding_replay();
    } catch (const checkpoint_error& error) {
      if (error.fault() != checkpoint_fault::other_data || must_replay_) throw;
      if (is_behind() && can_restart_) return give_up_pass();
      if (!config_.options.inexact_resume) throw;
      log_.add_news({stream_replay::what_is_inexact(saved.step)}, false);
      at_.shapes.clear();
      hidden_until_ = saved.step;
      round_.reset();
      replay_.reset();
    }
    return next_steps;
  }

  /// The earlier epoch's end cannot be found again, so the next begins a new pass.
  [[nodiscard]] window give_up_pass() {
    log_.add_news({stream_replay::what_is_not_joined()}, false);
    at_.source_ended = was_at_end_ = true;
    at_.shapes.clear();
    replay_.reset();
    return {.released = buffer_.oldest_first()};
  }

  [[nodiscard]] window slide_again() {
    std::optional<window> next_steps = at_.source_ended ? std::nullopt : slide();
    if (!next_steps) replay_->refuse_sliding(at_.source_ended);
    return std::move(*next_steps);
  }

  void end_sliding_replay() {
    const position& saved = replay_->saved();
    if (round_ && saved.records.front().digest.value_or(0) != round_->digest()) replay_->refuse_sliding(false);
    was_at_end_ = is_behind();
    if (!replay_->goes_on()) {
      replan();
    } else if (was_at_end_) {
      round_.reset();
    } else if (config_.options.buffer_size != round_->config().options.buffer_size) {
      config_ = with_planner(config_, round_->config().planner());
      round_.reset();
    } else {
      config_ = round_->config();  // The whole epoch is finished under the planner that began it.
    }
    replay_.reset();
  }

  /// Carries on in the checkpoint's plan or, under other settings, keeps what is unseen of it for a fresh round.
  [[nodiscard]] window replay_buffer_plan(const buffer_contents& held) {
    const std::int64_t steps = replay_->saved().records.front().steps;
    const replayed found = replay_->plan_buffer(held, config_, at_);
    window next_steps;
    was_at_end_ = is_behind();
    if (found.goes_on && !was_at_end_) {
      config_ = with_planner(config_, found.planned_by->config().planner());
      next_steps = open_buffer_plan(held, found.planned_by, found.planned_by->make(at_.epoch), steps);
    } else {
      // At the end of the epoch, what the plan dropped or skipped does not come back for an encore.
      const bool is_spent = replay_->mark().source_ended && steps == found.data->steps();
      next_steps.released = is_spent ? held.slots : held.seen_in(*found.data, steps);
      notes().add_batches(plan{found.data}, steps);
      at_.step += steps;
      at_.shapes = found.planned_by->fixed_shapes();
      if (!found.goes_on) replan();
    }
    replay_.reset();
    return next_steps;
  }

  void replan() {
    log_.add_news(describe_change(replay_->saved().records.front().settings, save_settings(config_, replay_->probe())),
                  true);
    at_.starts_job = pass_has_steps_ = true;
    at_.shapes.clear();
    scaler_.scale = {};
    round_.reset();
  }

  settings config_;
  std::int64_t epoch_;
  round_start at_;  ///< It may be in an earlier epoch.
  stream_log log_;
  std::optional<stream_log> unseen_log_{std::in_place, position{}};  ///< Of such an epoch.
  source_pass_mark pass_;
  stream_scaler<stream_planner> scaler_;
  stream_buffer buffer_;
  std::unique_ptr<sliding_round> round_;
  std::optional<stream_replay> replay_;
  std::exception_ptr broken_;      ///< A replay cannot be tried again.
  std::int64_t hidden_until_ = 0;  ///< After an inexact resume, earlier steps stand for those trained on.
  std::int64_t rounds_ = 0;
  round_note note_;
  bool over_ = false;            ///< It was resumed from the end of its epoch.
  bool pass_has_steps_ = false;  ///< Since the source last started.
  bool was_at_end_ = false;      ///< The checkpoint that has just been replayed is the end of an earlier epoch.
  bool can_restart_ = true;
  bool must_replay_ = false;
  skip_watch skips_;
  order_watch order_;
  shape_watch fit_;
  std::size_t recording_ = 0;
  std::vector<sample_lengths> recorded_;
};

}  // namespace snugbatch::detail
