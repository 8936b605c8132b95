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

#include <snugbatch/core/plan.hpp>
#include <snugbatch/streams/stream_history.hpp>
#include <snugbatch/streams/watches.hpp>

namespace snugbatch::detail {

class stream_log final : public stream_history {
 public:
  explicit stream_log(position start)
      : counts_{start.window ? start.window->counts_before : policy_counts{}}, shapes_{start.shapes} {
    add_round(std::move(start), 0);
  }

  /// `start` is the position at the first step that is yet to be taken of a round, and `steps` is how many are planned.
  void add_round(position start, std::int64_t steps, bool ends_epoch = false) {
    const std::scoped_lock lock{mutex_};
    if (!rounds_.empty()) words_ += rounds_.back().words();
    while (rounds_.size() >= most_rounds || (words_ > most_words && rounds_.size() > least_rounds)) {
      words_ -= rounds_.front().words();
      rounds_.pop_front();
    }
    shapes_ = start.shapes;
    rounds_.push_back({std::move(start), steps, ends_epoch});
  }

  /// One more update of a round that slides, and the digest of the round up to its end.
  void add_update(std::int64_t steps, std::uint64_t digest) {
    const std::scoped_lock lock{mutex_};
    rounds_.back().steps += steps;
    rounds_.back().digests.push_back(digest);
  }

  void add_counts(const policy_counts& more) {
    if (more == policy_counts{}) return;
    const std::scoped_lock lock{mutex_};
    counts_ = {counts_.fillers + more.fillers, counts_.skipped + more.skipped, counts_.dropped + more.dropped,
               counts_.alone + more.alone};
  }

  /// Counts the special batches among a plan's first `steps`.
  void add_batches(const plan& planned, std::int64_t steps) {
    for (std::int64_t number = 0; number < steps; ++number) {
      for (const batch& each : planned[number]) {
        add_counts({.fillers = each.filler() ? std::ssize(each) : 0, .alone = each.alone() && !each.filler() ? 1 : 0});
      }
    }
  }

  void add_watches(const order_watch& order, const shape_watch& fit, bool underfilled) {
    const std::scoped_lock lock{mutex_};
    order_ = order;
    fit_ = fit;
    underfilled_ += underfilled ? 1 : 0;
  }

  void add_skips(const skip_watch& skips) {
    const std::scoped_lock lock{mutex_};
    skips_ = skips;
  }

  /// What a resume has to tell.
  void add_news(const std::vector<std::string>& warnings, bool replanned) {
    const std::scoped_lock lock{mutex_};
    replanned_ = replanned_ || replanned;
    news_.insert(news_.end(), warnings.begin(), warnings.end());
  }

  [[nodiscard]] checkpoint state(std::int64_t consumed) const override {
    const std::scoped_lock lock{mutex_};
    const std::int64_t earliest = rounds_.front().start.step;
    check_consumed(consumed, earliest, std::max(earliest, rounds_.back().start.step + rounds_.back().steps));
    const round& found =
        *std::find_if(rounds_.rbegin(), rounds_.rend(), [&](const round& each) { return each.start.step <= consumed; });
    position saved = found.start;
    if (!saved.records.empty()) {
      record& taken = saved.records.front();
      const std::int64_t updates = std::min(consumed - saved.step, found.steps) / taken.settings.options.accumulate;
      saved.step += updates * taken.settings.options.accumulate;
      taken.steps += updates * taken.settings.options.accumulate;
      if (updates > 0 && !found.digests.empty()) taken.digest = found.digests[static_cast<std::size_t>(updates - 1)];
    }
    if (found.ends_epoch && saved.window && consumed == found.start.step + found.steps) {
      saved.window->over = true;
      saved.window->counts_before = counts_;
    }
    return checkpoint{std::move(saved)};
  }

  [[nodiscard]] checkpoint first_state() const {
    const std::scoped_lock lock{mutex_};
    return checkpoint{rounds_.front().start};
  }

  [[nodiscard]] checkpoint last_state() const override {
    std::unique_lock lock{mutex_};
    const std::int64_t steps = rounds_.back().start.step + rounds_.back().steps;
    const std::int64_t earliest = rounds_.front().start.step;
    lock.unlock();
    return state(std::max(steps, earliest));
  }

  [[nodiscard]] policy_counts counts() const override {
    const std::scoped_lock lock{mutex_};
    return counts_;
  }

  [[nodiscard]] std::vector<padded_shape> shapes() const override {
    const std::scoped_lock lock{mutex_};
    return shapes_;
  }

  [[nodiscard]] bool replanned() const override {
    const std::scoped_lock lock{mutex_};
    return replanned_;
  }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    const std::scoped_lock lock{mutex_};
    std::vector<std::string> found = news_;
    if (order_.share() > 0.05) {
      found.push_back(concat("the source is too ordered for the buffer: ", std::round(100 * order_.share()),
                             "% of the variation in length lies between buffers, so length drifts along the epoch; "
                             "shuffle the source or raise `buffer_size`"));
    }
    if (skips_.samples > 0) {
      found.push_back(concat("`oversize` skip has left out ", skips_.samples, " samples so far, which hold ",
                             std::round(1000 * ratio(skips_.length, skips_.length_read)) / 10,
                             "% of the length read; to keep them, raise the limit, or set `oversize` to alone"));
    }
    if (underfilled_ > 0) {
      found.push_back(
          concat(underfilled_,
                 " updates were under-filled, because a whole buffer of short samples, or those of one label, did not "
                 "fill one; raise `buffer_size`"));
    }
    if (const auto padding = fit_.grown_to()) {
      found.push_back(concat("the shapes that `max_shapes` chose do not suit all of the stream: in places ",
                             std::round(100 * *padding),
                             "% of a batch is padding; shuffle the source, so that its first buffer is a fair sample"));
    }
    return found;
  }

 private:
  /// How far behind the reader a caller's `consumed` may be: 1,000 buffers, or what 24 MB can hold.
  static constexpr std::size_t most_rounds = 2048;
  static constexpr std::size_t most_words = 3U << 20U;
  static constexpr std::size_t least_rounds = 16;

  struct round {
    position start;
    std::int64_t steps = 0;
    bool ends_epoch = false;
    std::vector<std::uint64_t> digests{};

    [[nodiscard]] std::size_t words() const noexcept {
      return digests.capacity() + (start.window ? start.window->seen.size() : 0);
    }
  };

  mutable std::mutex mutex_;
  std::deque<round> rounds_;
  std::size_t words_ = 0;  ///< Of all but the last.
  policy_counts counts_;
  std::vector<padded_shape> shapes_;
  order_watch order_;
  shape_watch fit_;
  skip_watch skips_;
  std::int64_t underfilled_ = 0;
  bool replanned_ = false;
  std::vector<std::string> news_;
};

}  // namespace snugbatch::detail
