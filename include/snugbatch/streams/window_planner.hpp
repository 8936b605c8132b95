#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/replay.hpp>
#include <snugbatch/core/plan.hpp>
#include <snugbatch/streams/settings.hpp>
#include <snugbatch/streams/stream_log.hpp>
#include <snugbatch/streams/window_buffer.hpp>

namespace snugbatch::detail {

/// The steps planned from one buffer of samples.
struct window {
  plan steps{};                           ///< Their indices are positions in the buffer. There may be none.
  std::int64_t step_count = 0;            ///< How many to take: all, unless the option `steps` ends the epoch sooner.
  std::vector<std::int64_t> positions{};  ///< Where each sample of the buffer is in the source.
  index_vector kept{};                    ///< The samples that stay in the buffer for the next window, ascending.
  std::shared_ptr<const planner> made_by{};
};

/// Plans one epoch of a stream from lengths alone; the caller keeps the samples. Until `finished()`:
///   1. if `wants_restart()`, call `restart()` and go back to the start of the source;
///   2. while `wants_more()` and the source lasts, `push` its next sample, and buffer the sample if that says so;
///   3. call `next_window()`, take its steps, and cut the buffer down to the samples that it keeps.
/// A window is always the oldest samples of the buffer, so none waits for ever and a position is just an offset.
class window_planner {
 public:
  window_planner(settings chosen, std::int64_t epoch)
      : settings_{std::move(chosen)}, epoch_{checked_epoch(epoch)}, log_{start_of_epoch()} {}

  window_planner(const settings& chosen, const checkpoint& state, std::vector<limit_term> earlier_costs = {})
      : settings_{settings_to_resume(chosen, position_of(state))},
        epoch_{state.epoch()},
        log_{position_of(state).window ? position_of(state) : start_of_epoch()},
        earlier_costs_{std::move(earlier_costs)} {
    if (position_of(state).window) replay_ = position_of(state);
  }

  /// Before the first `push`, a source that can seek calls this and goes to the position returned.
  [[nodiscard]] std::int64_t seek() noexcept {
    if (const window_mark* mark = stored_mark(); mark != nullptr && buffer_.read() == 0) {
      buffer_.jump(mark->start, mark->fingerprint_at_start);
    }
    return buffer_.read();
  }

  /// Whether a checkpoint's window has yet to be read again and checked.
  [[nodiscard]] bool replaying() const noexcept { return replay_.has_value(); }

  [[nodiscard]] bool finished() const noexcept {
    return (source_ended_ && !settings_.options.sharded && buffer_.empty()) || next_step_ >= last_step();
  }
  [[nodiscard]] bool wants_restart() const noexcept { return source_ended_ && buffer_.empty() && !finished(); }

  void restart() noexcept {
    source_ended_ = false;
    pass_has_steps_ = false;
    buffer_.jump(0, 0);
  }

  [[nodiscard]] bool wants_more() const noexcept {
    // Where the source ended before, one more try shows that it still does.
    if (const window_mark* mark = stored_mark()) return buffer_.read() < mark->end + (mark->source_ended ? 1 : 0);
    return !source_ended_ && buffer_.size() < settings_.options.buffer_size;
  }

  /// Takes the source's next sample. False means that it was seen before the checkpoint and is not to be buffered.
  bool push(const sample_lengths& lengths) {
    const window_mark* mark = stored_mark();
    const bool keep = mark == nullptr || buffer_.next_is_in(*mark);
    buffer_.push(lengths, keep);
    return keep;
  }

  /// Plans the buffer. Calling it while `wants_more()` says that the source has ended.
  [[nodiscard]] window next_window() {
    source_ended_ = source_ended_ || wants_more();
    const shared_table table = buffer_.take_lengths();
    window made;
    try {
      if (!table->empty()) check_samples(settings_, *table);
      made = replay_ ? replay(table) : plan_afresh(table);
    } catch (...) {  // The buffer stays whole, so that asking again fails again and loses nothing.
      buffer_.keep_only(*table, first_indices(table->size()));
      throw;
    }
    made.positions = buffer_.positions();
    buffer_.keep_only(*table, made.kept);
    return made;
  }

  [[nodiscard]] std::int64_t epoch() const noexcept { return epoch_; }
  [[nodiscard]] const settings& chosen() const noexcept { return settings_; }
  [[nodiscard]] const stream_log& log() const noexcept { return log_; }

 private:
  using shared_table = std::shared_ptr<const length_table>;

  [[nodiscard]] static settings settings_to_resume(const settings& chosen, const position& saved) {
    if (!saved.streams) {
      throw checkpoint_error{checkpoint_fault::other_data,
                             "the checkpoint is from other data: it has known lengths, "
                             "and this sampler reads a stream; resume with the same kind of sampler"};
    }
    return saved.window ? chosen : with_planner(chosen, planner_at_start(saved, save_settings(chosen, std::nullopt)));
  }

  [[nodiscard]] position start_of_epoch() const {
    return {.epoch = epoch_, .streams = true, .records = {{save_settings(settings_, std::nullopt)}}};
  }

  [[nodiscard]] const window_mark* stored_mark() const noexcept {
    return replay_ && replay_->window ? &*replay_->window : nullptr;
  }
  [[nodiscard]] std::int64_t last_step() const noexcept {
    return settings_.options.steps.value_or(std::int64_t{1} << 62U);
  }

  [[nodiscard]] std::shared_ptr<const planner> planner_for(const shared_table& table, const settings& chosen) const {
    try {
      const plan_scope scope{.first_step = next_step_, .carries = !source_ended_, .opens = opens_, .shapes = shapes_};
      return std::make_shared<const planner>(table, chosen, scope);
    } catch (const sample_error& error) {
      throw sample_error{buffer_.position_of(static_cast<std::size_t>(error.index())), std::string{error.problem()}};
    }
  }

  /// The position after `steps_done` of the buffered window's plan.
  [[nodiscard]] position here(const plan_data& data, std::int64_t steps_done) const {
    window_mark mark = buffer_.mark();
    mark.source_ended = source_ended_;
    mark.opens = opens_;
    mark.first_step = next_step_;
    mark.counts_before = log_.counts();
    mark.shapes = shapes_;
    const record taken{save_settings(settings_, data.lengths->longest()), steps_done, data.digest()};
    return {epoch_, next_step_ + steps_done, true, 0, data.lengths->axes(), buffer_.fingerprint(), {taken}, mark};
  }

  [[nodiscard]] bool underfills(const planner& made_by) const noexcept {
    return !source_ended_ && made_by.steps() > 0 && made_by.full_batches() < settings_.batches_per_update();
  }

  void check_progress(const planner& made_by) const {
    const std::int64_t needed = settings_.batches_per_update();
    if (underfills(made_by) && next_step_ == 0 && made_by.samples().skipped.empty()) {
      throw refusal{refusal_reason::buffer_too_small,
                    concat("`buffer_size` ", settings_.options.buffer_size, " is too small: that many samples fill ",
                           made_by.full_batches(), " batches and an update needs ", needed,
                           "; raise it, lower the budget, or set `max_count`")};
    }
    if (!source_ended_ || made_by.steps() > 0 || pass_has_steps_) return;
    if (!made_by.samples().table->empty()) throw_no_full_step(made_by.full_batches(), needed);
    if (settings_.options.sharded) {
      throw refusal{refusal_reason::empty_shard,
                    "with `sharded`, every rank needs samples, but this rank's shard has none that fit; "
                    "give it some, or use fewer ranks"};
    }
  }

  [[nodiscard]] window plan_afresh(const shared_table& table) {
    const std::shared_ptr<const planner> made_by = planner_for(table, settings_);
    check_progress(*made_by);
    return open_window(made_by, made_by->make(epoch_), 0);
  }

  [[nodiscard]] window open_window(const std::shared_ptr<const planner>& made_by,
                                   const std::shared_ptr<const plan_data>& data, std::int64_t steps_done) {
    const length_table& table = *data->lengths;
    window made{.steps = plan{data, steps_done}, .made_by = made_by};
    made.step_count = std::clamp<std::int64_t>(last_step() - made.steps.first_step(), 0, std::ssize(made.steps));
    made.kept = newest_samples(table.size(), table.size() - made_by->carried_from());
    if (data->steps() > 0) {
      log_.add_window(here(*data, steps_done), made.step_count);
      opens_ = false;
      pass_has_steps_ = true;
    }
    log_.add_counts(data->counts);
    log_.add_lengths(table, made_by->carried_from(), underfills(*made_by));
    shapes_ = made_by->fixed_shapes();
    next_step_ += data->steps();
    return made;
  }

  /// Carries on in the checkpoint's window or, under other settings, keeps what is unseen of it for a fresh one.
  [[nodiscard]] window replay(const shared_table& table) {
    const position saved = replay_.value_or(position{});
    const window_mark mark = saved.window.value_or(window_mark{});
    buffer_.check_read_again(mark, saved.fingerprint);
    const record& taken = saved.records.front();
    next_step_ = mark.first_step;
    opens_ = mark.opens;
    shapes_ = mark.shapes;
    const replayed found = replay_record(taken, epoch_, settings_, earlier_costs_, table->longest(),
                                         [&](const settings& chosen, bool) { return planner_for(table, chosen); });
    window made;
    if (found.goes_on) {
      settings_ = found.made_by->chosen();  // The whole epoch is finished under the planner that began it.
      made = open_window(found.made_by, found.data, taken.steps);
    } else {
      std::vector<bool> seen;
      made.kept = unseen_after(*found.data, taken.steps, mark.source_ended, seen);
      log_.add_change(describe_change(taken.settings, save_settings(settings_, table->longest())));
      log_.add_batches(plan{found.data}, taken.steps);
      next_step_ += taken.steps;
      opens_ = pass_has_steps_ = true;
      shapes_.clear();
    }
    replay_.reset();
    return made;
  }

  settings settings_;
  std::int64_t epoch_;
  stream_log log_;
  std::vector<limit_term> earlier_costs_;
  std::optional<position> replay_;
  window_buffer buffer_;
  std::vector<padded_shape> shapes_;
  std::int64_t next_step_ = 0;
  bool source_ended_ = false;
  bool pass_has_steps_ = false;  ///< Since the source last started.
  bool opens_ = true;
};

}  // namespace snugbatch::detail
