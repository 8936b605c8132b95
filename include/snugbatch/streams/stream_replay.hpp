#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/streams/rounds.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline settings settings_to_resume(const settings& config, const position& saved) {
  if (!saved.streams) {
    throw checkpoint_error{checkpoint_fault::other_data,
                           "the checkpoint is from other data: it has known lengths, "
                           "and this sampler reads a stream; resume with the same kind of sampler"};
  }
  return saved.window ? config : with_planner(config, planner_at_start(saved, save_settings(config, std::nullopt)));
}

/// For a state at the start of an epoch.
[[nodiscard]] inline std::vector<padded_shape> shapes_to_resume(const settings& config, const position& saved) {
  if (saved.records.empty()) return {};
  saved_settings stored = saved.records.front().settings;
  for (saved_term& term : stored.terms) term.fingerprint = 0;  // The shapes themselves are tried instead.
  const bool same = same_but_for_planner(stored, save_settings(config, std::nullopt));
  const auto fits = [&](const padded_shape& shape) { return config.limits->fits(shape.size, shape.lengths); };
  return same && std::ranges::all_of(saved.shapes, fits) ? saved.shapes : std::vector<padded_shape>{};
}

/// A stream's checkpoint, while the buffer is filled again as it was and the round is planned again.
class stream_replay {
 public:
  stream_replay(position saved, std::vector<limit_term> earlier_costs)
      : saved_{std::move(saved)},
        mark_{saved_.window.value_or(window_mark{})},
        earlier_costs_{std::move(earlier_costs)} {}

  [[nodiscard]] const position& saved() const noexcept { return saved_; }
  [[nodiscard]] const window_mark& mark() const noexcept { return mark_; }

  /// These two are known once the round has been opened again.
  [[nodiscard]] bool goes_on() const noexcept { return goes_on_; }
  [[nodiscard]] const sample_lengths& probe() const noexcept { return probe_; }

  void seek(stream_buffer& buffer, std::int64_t position) {
    jumped_ = true;
    buffer.jump(position, mark_.fingerprint_at_start);
  }

  void seek_held_only(stream_buffer& buffer) {
    seek(buffer, mark_.start);
    held_only_ = true;
  }

  /// Where the source ended before, one more try shows that it still does.
  [[nodiscard]] bool wants_more(const stream_buffer& buffer) const noexcept {
    return buffer.read() < mark_.end + (mark_.source_ended ? 1 : 0);
  }

  std::uint32_t push(stream_buffer& buffer, const sample_lengths& lengths) const {
    const std::uint32_t slot = buffer.push(lengths, mark_.holds(buffer.read()));
    while (held_only_ && buffer.read() < mark_.end && !mark_.holds(buffer.read())) buffer.jump(buffer.read() + 1, 0);
    return slot;
  }

  /// Refuses a source that has not given what it had when the checkpoint was saved.
  void check_refilled(stream_buffer& buffer, std::uint64_t mixture) const {
    if (mark_.pass.mixture != 0 && mixture != 0 && mixture != mark_.pass.mixture) {
      refuse("`interleave` has other `proportions` or another `seed`");
    }
    if (buffer.read() < mark_.end) refuse("it ends before sample ", mark_.end - 1);
    if (buffer.read() > mark_.end) refuse("it ended after ", mark_.end, " samples and now goes on");
    const bool held_only = jumped_ && mark_.held && !buffer.empty();
    if (held_only ? buffer.mark(buffer.oldest_first()).held != mark_.held
                  : buffer.fingerprint() != saved_.fingerprint || buffer.empty()) {
      refuse("its first ", mark_.end, " samples have other lengths");
    }
    buffer.jump(mark_.end, saved_.fingerprint);
  }

  [[nodiscard]] replayed plan_buffer(const buffer_contents& held, const settings& mine, const round_start& at) {
    probe_ = held.table->longest();
    const auto replay = [&](bool other_goal) {
      return replay_record(taken(), at.epoch, mine, earlier_costs_, probe_,
                           [&](const settings& config, bool) { return held.buffer_planner(config, at, other_goal); });
    };
    try {
      return replay(false);
    } catch (const checkpoint_error&) {  // `buffer_size` is not stored, but it chose one of two goals.
      return replay(true);
    }
  }

  /// Null if the round has no step to replay, and cannot go on as it was.
  [[nodiscard]] std::unique_ptr<sliding_round> reopen(stream_buffer& buffer, const buffer_contents& held,
                                                      const settings& mine, const round_start& at) {
    probe_ = held.table->longest();
    const bool same = same_but_for_planner(taken().settings, save_settings(mine, probe_));
    if (taken().steps == 0 && (!same || held.answers_of(mine) != mark_.answers)) return nullptr;
    settings found;
    find_settings(taken().settings, mine, earlier_costs_, probe_, [&](const settings& config, bool is_mine) {
      found = config;
      goes_on_ = is_mine;
      return held.answers_of(config) == mark_.answers;
    });
    found.options.buffer_size = mark_.slides_in;
    std::unique_ptr<sliding_round> round = sliding_round::open(buffer, held, found, at);
    if (!round) throw_replays_otherwise(taken().settings);
    return round;
  }

  /// A round that slides is checked only as a whole, so the fault may lie in the source or in a function.
  [[noreturn]] void refuse_sliding(bool source_ended) const {
    if (source_ended) refuse("it ends before step ", saved_.step);
    const auto is_users = [](const saved_term& term) { return limit_term{term.kind}.is_users(); };
    refuse("the samples after its first ", mark_.end, " have other lengths",
           std::ranges::any_of(taken().settings.terms, is_users) ? ", or `cost` or `time_model` has changed" : "");
  }

  [[nodiscard]] static std::string what_is_inexact(std::int64_t step) {
    return concat("the source replays differently, and `inexact_resume` goes on from step ", step,
                  ": in this epoch, any sample of the earlier steps may come again, and as many others be missed");
  }

  [[nodiscard]] static std::string what_is_not_joined() {
    return "with `steps`, an epoch goes on where the last one ended, but the source replays differently, so samples "
           "may come again before all have come; seed its shuffles by the number that it is given, and do not "
           "reorder it between epochs";
  }

  template <class... Parts>
  [[noreturn]] static void refuse(const Parts&... difference) {
    throw checkpoint_error{checkpoint_fault::other_data,
                           "the source replays differently from when the checkpoint was saved: ", difference...,
                           "; seed its shuffles so that it gives the same samples in the same order, set "
                           "`inexact_resume` to go on all the same, or start a new epoch"};
  }

 private:
  [[nodiscard]] const record& taken() const noexcept { return saved_.records.front(); }

  position saved_;
  window_mark mark_;
  std::vector<limit_term> earlier_costs_;
  sample_lengths probe_;
  bool goes_on_ = false;
  bool jumped_ = false;
  bool held_only_ = false;
};

}  // namespace snugbatch::detail
