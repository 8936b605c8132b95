#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/core/plan.hpp>
#include <snugbatch/streams/order_watch.hpp>

namespace snugbatch::detail {

/// What a stream has planned so far. Another thread may ask while a loader reads ahead.
class stream_log {
 public:
  explicit stream_log(position start) : counts_{start.window ? start.window->counts_before : policy_counts{}} {
    windows_.push_back({std::move(start), 0});
  }

  /// `start` is the position at the first step that is yet to be taken of a window, and `steps` is how many those are.
  void add_window(position start, std::int64_t steps) {
    const std::scoped_lock lock{mutex_};
    if (windows_.size() == most_windows) windows_.pop_front();
    windows_.push_back({std::move(start), steps});
  }

  void add_counts(const policy_counts& more) {
    const std::scoped_lock lock{mutex_};
    counts_ = {counts_.fillers + more.fillers, counts_.skipped + more.skipped, counts_.dropped + more.dropped,
               counts_.alone + more.alone};
  }

  /// Counts the special batches among a plan's first `steps`.
  void add_batches(const plan& made, std::int64_t steps) {
    for (std::int64_t number = 0; number < steps; ++number) {
      for (const batch& each : made[number]) {
        add_counts({.fillers = each.filler() ? 1 : 0, .alone = each.alone() && !each.filler() ? 1 : 0});
      }
    }
  }

  void add_lengths(const length_table& window, std::size_t samples, bool underfilled) {
    const std::scoped_lock lock{mutex_};
    order_.add(window, samples);
    underfilled_ += underfilled ? 1 : 0;
  }

  void add_change(std::vector<std::string> warnings) {
    const std::scoped_lock lock{mutex_};
    replanned_ = true;
    change_ = std::move(warnings);
  }

  [[nodiscard]] checkpoint state(std::int64_t consumed) const {
    const std::scoped_lock lock{mutex_};
    check_consumed(consumed, windows_.front().start.step, windows_.back().start.step + windows_.back().steps);
    position saved = std::find_if(windows_.rbegin(), windows_.rend(), [&](const planned& window) {
                       return window.start.step <= consumed;
                     })->start;
    if (!saved.records.empty()) {
      const std::int64_t accumulate = saved.records.front().settings.options.accumulate;
      const std::int64_t more = (consumed - saved.step) / accumulate * accumulate;
      saved.step += more;
      saved.records.front().steps += more;
    }
    return checkpoint{std::move(saved)};
  }

  [[nodiscard]] policy_counts counts() const {
    const std::scoped_lock lock{mutex_};
    return counts_;
  }

  [[nodiscard]] bool replanned() const {
    const std::scoped_lock lock{mutex_};
    return replanned_;
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    const std::scoped_lock lock{mutex_};
    std::vector<std::string> found = change_;
    if (order_.share() > 0.05) {
      found.push_back(concat("the source is too ordered for the buffer: ", std::round(100 * order_.share()),
                             "% of the variation in length lies between windows, so length drifts along the epoch; "
                             "shuffle the source or raise `buffer_size`"));
    }
    if (underfilled_ > 0) {
      found.push_back(concat(underfilled_,
                             " updates were under-filled, because a whole buffer of short samples did not "
                             "fill one; raise `buffer_size`"));
    }
    return found;
  }

 private:
  /// How far behind the reader a caller's `consumed` may be.
  static constexpr std::size_t most_windows = 1024;

  struct planned {
    position start;
    std::int64_t steps = 0;
  };

  mutable std::mutex mutex_;
  std::deque<planned> windows_;
  policy_counts counts_;
  order_watch order_;
  std::int64_t underfilled_ = 0;
  bool replanned_ = false;
  std::vector<std::string> change_;
};

}  // namespace snugbatch::detail
