#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/streams/passes.hpp>
#include <snugbatch/streams/rounds.hpp>
#include <snugbatch/streams/stream_log.hpp>
#include <snugbatch/streams/stream_planner.hpp>
#include <snugbatch/streams/stream_replay.hpp>
#include <snugbatch/streams/stream_scaler.hpp>

namespace snugbatch::detail {

/// What an epoch leaves to the next, where that goes on with the same reading of the source.
struct stream_remains {
  stream_buffer buffer;
  round_start at;
  source_pass_mark pass;
  stream_scale scale;
};

class stream_engine final : public stream_planner {
 public:
  stream_engine(settings config, std::int64_t epoch, std::vector<padded_shape> shapes = {})
      : config_{std::move(config)}, epoch_{checked_epoch(epoch)}, log_{start_of_epoch(std::move(shapes))} {
    begin_without_state(true);
  }

  stream_engine(const settings& config, const checkpoint& state, std::vector<limit_term> earlier_costs = {})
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

  [[nodiscard]] std::shared_ptr<stream_remains> remains() const override {
    if (over_ || replay_ || !leaves_rest() || is_drained()) return nullptr;
    return std::make_shared<stream_remains>(stream_remains{buffer_, at_, pass_, scaler_.scale});
  }

  void take_over(stream_remains&& earlier) override {
    replay_.reset();
    buffer_ = std::move(earlier.buffer);
    at_ = std::move(earlier.at);
    pass_ = earlier.pass;
    scaler_.scale = earlier.scale;
    begin_next_epoch();
  }

  void begin_afresh() override {
    replay_.reset();
    at_.epoch = epoch_;
    if (!config_.rules().passes_are_alike) pass_.number = epoch_;
  }

  void source_cannot_restart() noexcept override { can_restart_ = false; }
  void source_must_replay() noexcept override { must_replay_ = true; }
  void source_mixes(std::uint64_t fingerprint) noexcept override { pass_.mixture = fingerprint; }

  void source_differs(std::string_view how) override {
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

  [[nodiscard]] std::optional<std::int64_t> pass() const noexcept override { return pass_.number; }

  [[nodiscard]] std::int64_t first_needed() const noexcept override { return refilling() ? replay_->mark().start : 0; }
  void seek(std::int64_t position) override {
    if (refilling() && position > 0) replay_->seek(buffer_, position);
  }

  void seek_held_only() override { replay_.value().seek_held_only(buffer_); }

  [[nodiscard]] bool replaying() const override { return !finished() && (replay_ || at_.step < hidden_until_); }

  [[nodiscard]] bool is_behind() const noexcept override { return at_.epoch < epoch_; }

  [[nodiscard]] bool finished() const override { return over_ || (!is_behind() && epoch_is_over()); }
  [[nodiscard]] bool wants_restart() const override { return is_drained() && !finished() && restarts(); }
  [[nodiscard]] bool source_has_ended() const noexcept override { return at_.source_ended; }

  void restart() override {
    at_.source_ended = pass_has_steps_ = pass_.began_earlier = false;
    if (pass_.number) pass_.number = joins_epochs(config_) ? *pass_.number + 1 : pass_after(*pass_.number, 1);
    if (at_.step == 0) scaler_.scale = {};
    buffer_.jump(0, 0);
    recording_ = 0;
  }

  [[nodiscard]] bool wants_more() const noexcept override {
    if (refilling()) return replay_->wants_more(buffer_);
    return !at_.source_ended && buffer_.size() < (round_ ? round_->config() : config_).options.buffer_size;
  }

  std::uint32_t push(const sample_lengths& lengths) override {
    const std::uint32_t slot = refilling() ? replay_->push(buffer_, lengths) : buffer_.push(lengths, true);
    if (slot == no_slot) return slot;
    if (round_) round_->add(slot);
    if (!refilling()) order_.add(lengths[0], config_.options.buffer_size);
    skips_.length_read += sum_of_axes(lengths);
    if (recorded_.size() < recording_) recorded_.push_back(lengths);
    return slot;
  }

  [[nodiscard]] window next_window() override {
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

  void record(std::size_t samples) override {
    recording_ = samples;
    if (joins_epochs(config_)) begin_without_state(true);
  }
  [[nodiscard]] const std::vector<sample_lengths>& recorded() const noexcept override { return recorded_; }

  [[nodiscard]] std::int64_t rounds() const noexcept override { return rounds_; }
  [[nodiscard]] const round_note& round() const noexcept override { return note_; }
  [[nodiscard]] bool round_is_equally_long() const override {
    const auto like_first = [&](std::uint32_t slot) {
      return buffer_.lengths(slot)[0] == buffer_.lengths(note_.slots.front())[0];
    };
    return std::ranges::all_of(note_.slots, like_first);
  }

  [[nodiscard]] std::int64_t read() const noexcept override { return buffer_.read(); }
  [[nodiscard]] std::uint64_t fingerprint() const noexcept override { return buffer_.fingerprint(); }

  void agree_on_mean_update(std::function<double(double)> agree) override { scaler_.agree = std::move(agree); }
  [[nodiscard]] double mean_update() const noexcept override { return scaler_.scale.mean_update; }

  [[nodiscard]] std::int64_t epoch() const noexcept override { return epoch_; }
  [[nodiscard]] const settings& config() const noexcept override { return config_; }
  [[nodiscard]] const stream_history& log() const noexcept override { return log_; }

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
    at_.step = hidden_until_ = updates_ahead_ = 0;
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

  /// Those of the run, had it all been under these settings. Without `steps`, any ramp is over after the first epoch.
  [[nodiscard]] std::int64_t updates_until(std::int64_t step) const {
    const sampler_options& options = config_.options;
    const std::int64_t each = options.steps ? *options.steps / options.accumulate : most_updates;
    return (at_.epoch > most_updates / each ? most_updates : at_.epoch * each) + step / options.accumulate;
  }

  /// The checkpoint may have been saved under another `accumulate`.
  void count_updates_from(const position& saved) {
    const detail::record& taken = saved.records.front();
    at_.update = replay_->mark().first_update.value_or(updates_until(at_.step));
    updates_ahead_ =
        at_.update + taken.steps / taken.settings.options.accumulate - updates_until(at_.step + taken.steps);
  }

  /// The position after `steps_done` of the round that begins now.
  [[nodiscard]] position here(const buffer_contents& held, std::int64_t steps_done) const {
    window_mark mark = buffer_.mark(held.slots);
    mark.source_ended = at_.source_ended;
    mark.starts_job = at_.starts_job;
    mark.first_step = at_.step;
    mark.counts_before = log_.counts();
    if (pass_.number) mark.pass = pass_;
    if (config_.ramps()) mark.first_update = at_.update;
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
      at_.update = updates_until(at_.step) + updates_ahead_;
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
    const std::int64_t updates = at_.update + data->update_at(data->steps());
    if (at_.source_ended && !config_.options.steps && !restarts() && config_.options.ramp.at(updates) < 1) {
      log_.add_news({concat("the stream ends after ", updates,
                            " updates, inside its `ramp`, and later epochs get the whole budget; set `steps` to let "
                            "the ramp go on, or shorten it")},
                    false);
    }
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
        count_updates_from(saved);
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
  stream_scaler<stream_engine> scaler_;
  stream_buffer buffer_;
  std::unique_ptr<sliding_round> round_;
  std::optional<stream_replay> replay_;
  std::exception_ptr broken_;      ///< A replay cannot be tried again.
  std::int64_t hidden_until_ = 0;  ///< After an inexact resume, earlier steps stand for those trained on.
  std::int64_t rounds_ = 0;
  std::int64_t updates_ahead_ = 0;  ///< Of `updates_until`, after a resume.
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

SNUGBATCH_INLINE settings stream_settings(const limit_set& limits, const sampler_options& options) {
  settings config =
      checked_settings(options.packing ? sampler_kind::packing : sampler_kind::bucketing, limits, options);
  if (options.partition) {
    throw_invalid_argument(
        "`partition` is for known lengths; give each of a stream's samples its label with `in_partition`");
  }
  if (options.step_lengths == step_mixing::mixed && options.partition_by == partition_unit::step) {
    throw_invalid_argument("on a stream, `step_lengths` mixed does not work with `partition_by` step; leave one out");
  }
  if (options.keep_apart) {
    throw_invalid_argument("`keep_apart` is for known lengths; list them and use another sampler, or leave it out");
  }
  if (config.ramps() && !config.options.rank_memory.empty()) {
    throw_invalid_argument(
        "on a stream, `ramp` does not work with `rank_memory`, since the samples that it puts off may all be too long "
        "for some rank; leave one out, or list the lengths");
  }
  if (options.curriculum > 0) {
    throw_invalid_argument(
        "`curriculum` needs known lengths, since a stream cannot wait for its short samples; list them and use another "
        "sampler, or leave it out");
  }
  if (options.min_count > 1) {
    const auto is_full = [&](const limit_term& limit) {
      return limit.kind == term_kind::count && limit.budget < static_cast<double>(options.min_count + 1);
    };
    if (options.max_shapes)
      throw_invalid_argument("on a stream, `min_count` does not work with `max_shapes`; leave one out");
    if (options.tail != tail_policy::drop && std::ranges::any_of(limits.limits(), is_full)) {
      throw_invalid_argument(
          "with `min_count` equal to `max_count`, a stream's last samples would make no batch; set `tail` to drop");
    }
    if (options.buffer_size / options.min_count / 3 < config.batches_per_update()) {
      throw_invalid_argument("`buffer_size` ", options.buffer_size, " must hold three updates of `min_count` ",
                             options.min_count, " samples a batch; raise it");
    }
  }
  if (config.mixes() || !options.proportions.empty() || options.temperature ||
      options.proportions_by != proportion_unit::samples) {
    throw_invalid_argument("a mixture is drawn from known lengths; to mix streams, join them with `interleave`");
  }
  if (options.update_samples) {
    throw_invalid_argument(
        "`update_samples` needs known lengths; for a stream, give each update's samples to split_batch");
  }
  if (options.sync_seed != 0) {
    require_planner_2(config, "sync_seed");
    if (!options.sharded) throw_invalid_argument("`sync_seed` matches ranks that are `sharded`; leave it out");
  }
  if (options.buffer_size < config.batches_per_update()) {
    throw_invalid_argument("`buffer_size` ", options.buffer_size, " cannot give a sample to each of an update's ",
                           config.batches_per_update(), " batches; raise it");
  }
  if (options.sharded && options.world_size != 1) {
    throw_invalid_argument("with `sharded`, each rank plans for itself alone, but `world_size` is ", options.world_size,
                           "; leave it at 1 and give all ranks the same seed");
  }
  if (options.steps && *options.steps % options.accumulate != 0) {
    throw_invalid_argument("`steps` ", *options.steps,
                           " would end in the middle of an update; make it a multiple of "
                           "`accumulate` ",
                           options.accumulate);
  }
  return config;
}

SNUGBATCH_INLINE std::unique_ptr<stream_planner> plan_stream(settings config, std::int64_t epoch,
                                                             std::vector<padded_shape> shapes) {
  return std::make_unique<stream_engine>(std::move(config), epoch, std::move(shapes));
}

SNUGBATCH_INLINE std::unique_ptr<stream_planner> plan_stream(const settings& config, const checkpoint& state,
                                                             std::vector<limit_term> earlier_costs) {
  return std::make_unique<stream_engine>(config, state, std::move(earlier_costs));
}

}  // namespace snugbatch::detail
