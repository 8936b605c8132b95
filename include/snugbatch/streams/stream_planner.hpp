#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <snugbatch/planning/settings.hpp>
#include <snugbatch/streams/slot_queue.hpp>
#include <snugbatch/streams/stream_history.hpp>
#include <snugbatch/streams/window.hpp>

namespace snugbatch::detail {

/// What the buffer held as a round began. A checkpoint in that round needs those samples again, and all from `end` on.
struct round_note {
  std::int64_t first_step = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  index_vector slots{};  ///< Oldest first. They hold those samples until the next read.
};

struct stream_remains;

/// Plans one epoch of a stream from lengths alone; the caller keeps the samples. Until `finished()`:
///   1. if `wants_restart()`, call `restart()` and go back to the start of the source;
///   2. while `wants_more()` and the source lasts, `push` its next sample, and keep it in the slot that that names;
///   3. call `next_window()`, take its steps, and empty the slots that it releases.
///
/// Where epochs are joined, it first plans the earlier ones unseen: from a checkpoint, or else from the very first.
class stream_planner {
 public:
  virtual ~stream_planner() = default;

  /// Of an epoch that is `finished()`. There are none where the next is not to go on from it, or has nothing to go on.
  [[nodiscard]] virtual std::shared_ptr<stream_remains> remains() const = 0;

  /// Before the first `push`, for a caller that still has an earlier epoch's samples and its place in the source.
  virtual void take_over(stream_remains&& earlier) = 0;

  /// Before the first `push`: the epoch is to start with the source, whatever came before.
  virtual void begin_afresh() = 0;

  /// What the caller knows of its source, before the first `push`.
  virtual void source_cannot_restart() noexcept = 0;
  virtual void source_must_replay() noexcept = 0;
  virtual void source_mixes(std::uint64_t fingerprint) noexcept = 0;

  /// For a caller that can tell the samples apart, and finds others than there were at the checkpoint.
  virtual void source_differs(std::string_view how) = 0;

  /// The number by which the source is to shuffle itself. Planners 1 and 2 have none, and tell it the epoch.
  [[nodiscard]] virtual std::optional<std::int64_t> pass() const noexcept = 0;

  /// Before the first `push`: the earliest sample that a resume needs. A source that can seek may start from any
  /// position up to it, and says so with `seek`.
  [[nodiscard]] virtual std::int64_t first_needed() const noexcept = 0;
  virtual void seek(std::int64_t position) = 0;

  /// Instead, a source that can fetch any sample may push only those that were held, and go on from where it then was.
  virtual void seek_held_only() = 0;

  /// Whether a checkpoint's position has yet to be reached and checked.
  [[nodiscard]] virtual bool replaying() const = 0;

  /// Whether it is still in an earlier epoch.
  [[nodiscard]] virtual bool is_behind() const noexcept = 0;
  [[nodiscard]] virtual bool finished() const = 0;
  [[nodiscard]] virtual bool wants_restart() const = 0;
  [[nodiscard]] virtual bool source_has_ended() const noexcept = 0;
  virtual void restart() = 0;
  [[nodiscard]] virtual bool wants_more() const noexcept = 0;

  /// Takes the source's next sample. `no_slot` means that it was seen before the checkpoint and is not to be kept.
  virtual std::uint32_t push(const sample_lengths& lengths) = 0;

  /// Calling it while `wants_more()` says that the source has ended. If it throws, the buffer stays whole, so that
  /// asking again fails again and loses nothing.
  [[nodiscard]] virtual window next_window() = 0;

  /// Keeps the lengths of the source's first samples, for the figures. So it cannot start from an earlier epoch's end.
  virtual void record(std::size_t samples) = 0;
  [[nodiscard]] virtual const std::vector<sample_lengths>& recorded() const noexcept = 0;

  /// How many rounds have begun, and the latest.
  [[nodiscard]] virtual std::int64_t rounds() const noexcept = 0;
  [[nodiscard]] virtual const round_note& round() const noexcept = 0;

  /// Whether the lengths cannot tell the samples of the latest round apart.
  [[nodiscard]] virtual bool round_is_equally_long() const = 0;

  /// How many of the source's samples it has read, and a fingerprint of them.
  [[nodiscard]] virtual std::int64_t read() const noexcept = 0;
  [[nodiscard]] virtual std::uint64_t fingerprint() const noexcept = 0;

  /// For streams whose batches take turns in one job. Given this one's mean update, `agree` gives that for all, or 0.
  virtual void agree_on_mean_update(std::function<double(double)> agree) = 0;
  [[nodiscard]] virtual double mean_update() const noexcept = 0;
  [[nodiscard]] virtual std::int64_t epoch() const noexcept = 0;
  [[nodiscard]] virtual const settings& config() const noexcept = 0;
  [[nodiscard]] virtual const stream_history& log() const noexcept = 0;
};

[[nodiscard]] settings stream_settings(const limit_set& limits, const sampler_options& options);

/// `shapes` are those that `max_shapes` chose in an earlier epoch, if any.
[[nodiscard]] std::unique_ptr<stream_planner> plan_stream(settings config, std::int64_t epoch,
                                                          std::vector<padded_shape> shapes = {});

[[nodiscard]] std::unique_ptr<stream_planner> plan_stream(const settings& config, const checkpoint& state,
                                                          std::vector<limit_term> earlier_costs = {});

}  // namespace snugbatch::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/streams/stream_planner_impl.hpp>
#endif
