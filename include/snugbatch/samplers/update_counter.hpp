#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/planning/epoch_planner.hpp>

namespace snugbatch::detail {

/// Counts the updates of whole epochs. It plans those whose number is not fixed, under a ramp or in the random
/// baseline, and remembers what it finds.
class update_counter {
 public:
  explicit update_counter(std::shared_ptr<const epoch_planner> planned) noexcept : planned_{std::move(planned)} {}

  /// Whether every epoch would have to be planned to count its updates.
  [[nodiscard]] bool always_varies() const { return can(planned_->config().kind, free_steps); }

  /// The updates before epoch `end`, given that there were `updates` before epoch `first`. A `thorough` count also
  /// looks at a mixture's draws, as many as take a few seconds.
  [[nodiscard]] std::int64_t count(std::int64_t first, std::int64_t updates, std::int64_t end, bool thorough) const {
    const sampler_options& options = planned_->config().options;
    const std::int64_t usual = planned_->steps() / options.accumulate;
    if (usual == 0) return updates;
    for (; first < end && (always_varies() || options.ramp.at(updates) < 1); ++first) updates += find(first, updates);
    constexpr std::int64_t most_draws = 1000;
    constexpr std::int64_t most_drawn = 100'000'000;
    const std::int64_t draws = std::min(most_draws, most_drawn / std::ssize(*planned_->input()));
    for (; thorough && planned_->may_stray() && first < std::min(end, draws); ++first) updates += find(first, updates);
    return end - first > (most_updates - updates) / usual ? most_updates : updates + (end - first) * usual;
  }

  [[nodiscard]] std::shared_ptr<const plan_data> make(std::int64_t epoch, std::int64_t updates_before) const {
    std::shared_ptr<const plan_data> data = planned_->for_epoch(epoch)->make(epoch, updates_before);
    if (always_varies() || planned_->may_stray() || planned_->config().options.ramp.at(updates_before) < 1) {
      const std::scoped_lock lock{mutex_};
      known_[{epoch, always_varies() ? 0 : updates_before}] = data->update_at(data->steps());
    }
    return data;
  }

 private:
  [[nodiscard]] std::int64_t find(std::int64_t epoch, std::int64_t updates_before) const {
    // The caller's cost may wait for a lock of its own, so nothing is held while planning.
    {
      const std::scoped_lock lock{mutex_};
      const auto found = known_.find({epoch, always_varies() ? 0 : updates_before});
      if (found != known_.end()) return found->second;
    }
    const std::shared_ptr<const plan_data> data = make(epoch, updates_before);
    return data->update_at(data->steps());
  }

  std::shared_ptr<const epoch_planner> planned_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> known_;
};

}  // namespace snugbatch::detail
