#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/members.hpp>
#include <snugbatch/planning/order/batch_trimmer.hpp>

// `ramp`: part of a batch keeps every promise that the whole does. So the first updates of a finished plan are trimmed
// to their share of the budget, and the trimmings are planned again. That serves every sampler and option.
namespace snugbatch::detail {

/// Samples that a ramp wants planned again, ascending.
struct ramp_round {
  index_vector samples;
  double share = 1;  ///< Of every budget.
  std::int64_t steps_before = 0;
};

class ramp_pass {
 public:
  using replanner = std::function<std::shared_ptr<plan_data>(ramp_round)>;

  /// `whole` is planned at the whole budget, and starts with the run's `first_update`.
  ramp_pass(plan_data& whole, const settings& config, std::int64_t first_update, replanner replan)
      : whole_{&whole}, config_{&config}, update_{first_update}, replan_{std::move(replan)}, trimmer_{whole, config} {}

  /// Trimmings come late, so where the plan `is_sorted` by length, the budget rises in small stairs instead.
  void run(bool is_sorted) && {
    const std::size_t all = updates_of(*whole_);
    order_.reserve(whole_->order.size());
    if (!is_sorted) opened_ = take(*whole_, 1, true);
    for (bool stalled = false; share() < 1 && (opened_ < all || !pool_.empty());) {
      while (opened_ < all && (!is_sorted || stalled || pooled_ < stair())) {
        give_back(*whole_, {opened_++});
        stalled = stalled && !is_sorted;
      }
      const double top = is_sorted || stalled ? share() : share_after(pooled_);
      const std::shared_ptr<plan_data> round = plan_pool(top);
      std::size_t taken = take(*round, top, opened_ == all);
      stalled = taken == 0;
      while (taken < updates_of(*round)) give_back(*round, {taken++, top});
    }
    finish();
  }

 private:
  /// A stretch of updates whose budgets are within this ratio is planned at the lowest.
  static constexpr double flat = 1.04;

  /// What is left of a planned update, and about the share of the budgets that it fills.
  struct remnant {
    std::size_t update = 0;
    double worth = 1;
  };

  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] double share() const noexcept { return options().ramp.at(update_); }
  [[nodiscard]] std::size_t update_size() const noexcept {
    return static_cast<std::size_t>(config_->batches_per_update());
  }
  [[nodiscard]] std::size_t updates_of(const plan_data& data) const noexcept {
    return (data.batches.size() + update_size() - 1) / update_size();
  }
  [[nodiscard]] std::span<batch_span> batches_of(plan_data& data, std::size_t update) const noexcept {
    const std::span rest = std::span{data.batches}.subspan(update * update_size());
    return rest.first(std::min(rest.size(), update_size()));
  }

  /// The share at which to plan so many whole updates' worth of samples: that of the last update which they will make.
  [[nodiscard]] double share_after(double worth) const noexcept {
    const double now = share();
    const double top = std::min(std::sqrt(product(now, now) + product(2 * slope(), worth)), 1.0);
    return worth <= 2 * now || top <= product(now, flat) ? now : top;
  }

  [[nodiscard]] double slope() const noexcept {
    return (1 - options().ramp.start) / static_cast<double>(options().ramp.updates);
  }

  /// The whole updates' worth of samples that a flat stretch takes, and a few to spare.
  [[nodiscard]] double stair() const noexcept {
    constexpr double spare = 8;  // A stair is spread over whole updates, so with fewer they would not be full.
    return product(share(), product(share(), flat - 1) / slope() + spare);
  }

  [[nodiscard]] std::shared_ptr<plan_data> plan_pool(double top) {
    constexpr std::size_t few_one_in = 32;
    index_vector samples = std::exchange(pool_, {});
    if (samples.size() < whole_->lengths->size() / few_one_in) {
      std::ranges::sort(samples);
    } else {
      index_vector times(whole_->lengths->size(), 0);
      for (const std::uint32_t sample : samples) ++times[sample];
      samples = listed(times);
    }
    pooled_ = 0;
    return replan_({std::move(samples), top, std::ssize(batches_) / options().world_size});
  }

  void give_back(plan_data& from, remnant left) {
    double filled = 0;  // Rounding leaves more than is due.
    for (const batch_span batch : batches_of(from, left.update)) {
      const index_span samples = batch.of(from.order);
      if (from.is_filler(batch) || samples.empty()) continue;
      pool_.insert(pool_.end(), samples.begin(), samples.end());
      filled += trimmer_.load(samples);
    }
    pooled_ += std::max(left.worth, filled / static_cast<double>(update_size()));
  }

  /// Takes from a plan's first updates, as long as they suit the ramp, and returns how many it has used up. It leaves
  /// the last to make up a whole update with the pool, unless that is empty and it `may_end` the epoch.
  ///
  /// What an update of a third leaves is an update of two thirds, and as level. So such remnants wait for their turn,
  /// and only what suits no update is planned again.
  [[nodiscard]] std::size_t take(plan_data& from, double planned_at, bool may_end) {
    const std::size_t updates = updates_of(from);
    std::size_t taken = 0;
    std::deque<remnant> waiting;
    while (share() < 1 && share() <= product(planned_at, flat)) {
      remnant next{taken, planned_at};
      if (!waiting.empty() && waiting.back().worth <= product(share(), flat)) {
        next = waiting.back();
        waiting.pop_back();
      } else if (taken + 1 < updates) {
        ++taken;
      } else if (!waiting.empty()) {
        next = waiting.front();
        waiting.pop_front();
      } else {
        break;
      }
      if (product(next.worth, flat) >= share()) {
        next.worth -= add_update(from, next, share() < planned_at);
        if (product(next.worth, flat) >= share() && makes_update(from, next.update)) {
          waiting.push_back(next);
          continue;
        }
      }
      give_back(from, next);
    }
    for (const remnant& each : waiting) give_back(from, each);
    if (taken + 1 == updates && may_end && pool_.empty() && share() >= planned_at) add_update(from, {taken++});
    return taken;
  }

  [[nodiscard]] bool makes_update(plan_data& from, std::size_t update) const {
    const std::int64_t least = std::max(options().min_count, options().size_multiple);
    const auto is_enough = [&](batch_span batch) { return batch.size >= least && !from.is_filler(batch); };
    return !config_->has_unequal_ranks() && std::ranges::all_of(batches_of(from, update), is_enough);
  }

  /// Takes the samples out of their batches: all, or as many as the ramp has room for. Returns the share taken.
  double add_update(plan_data& from, remnant left, bool trims = false) {
    const std::size_t first = batches_.size();
    const std::size_t fillers_before = fillers_.size();
    const double now = share();
    for (const batch_span batch : batches_of(from, left.update).first(trims ? update_size() : 0))
      prefetch_lengths(*from.lengths, batch.of(from.order));
    for (batch_span& batch : batches_of(from, left.update)) {
      const std::span samples{from.order.data() + batch.begin, batch.size};
      if (from.is_filler(batch)) fillers_.emplace_back(batches_.size(), index_vector(samples.begin(), samples.end()));
      const auto kept = static_cast<std::uint32_t>(from.is_filler(batch) ? 0
                                                   : trims               ? trimmer_.trim(samples, now, left.worth)
                                                                         : samples.size());
      batches_.push_back({static_cast<std::uint32_t>(order_.size()), kept});
      order_.insert(order_.end(), samples.begin(), samples.begin() + kept);
      batch = {batch.begin + kept, batch.size - kept};
    }
    for (auto& [place, samples] : std::span{fillers_}.subspan(fillers_before)) repeat_mate(first, place, samples);
    ++update_;
    return std::min(now, left.worth);
  }

  /// A filler repeats a whole batch, and the one that it had may change. It gets another of its step, or of its update.
  void repeat_mate(std::size_t first_of_update, std::size_t place, index_vector& samples) const {
    if (!options().rank_memory.empty()) return;  // Its rank might not hold one.
    const auto ranks = static_cast<std::size_t>(options().world_size);
    for (const std::size_t first : {place / ranks * ranks, first_of_update}) {
      const std::size_t end = first == place / ranks * ranks ? first + ranks : batches_.size();
      for (std::size_t mate = first; mate < std::min(end, batches_.size()); ++mate) {
        if (batches_[mate].size == 0) continue;
        const index_span mates = batches_[mate].of(order_);
        return samples.assign(mates.begin(), mates.end());
      }
    }
  }

  /// After the ramp, the pool is planned with a few more updates, so that it makes full ones. The others stay as they
  /// are, unless an option allows an epoch only one end.
  void finish() {
    constexpr std::size_t few = 16;
    const std::size_t all = updates_of(*whole_);
    if (!pool_.empty()) {
      const bool has_one_end = options().tail == tail_policy::uneven || options().partition ||
                               options().size_multiple > 1 || options().min_count > 1 || whole_->counts.fillers > 0;
      for (const std::size_t end = has_one_end ? all : std::min(opened_ + few, all); opened_ < end; ++opened_)
        give_back(*whole_, {opened_});
      const std::shared_ptr<plan_data> round = plan_pool(1);
      for (std::size_t update = 0; update < updates_of(*round); ++update) add_update(*round, {update});
    }
    for (; opened_ < all; ++opened_) add_update(*whole_, {opened_});

    const std::size_t real = order_.size();
    for (const auto& [place, samples] : fillers_) {
      batches_[place] = {static_cast<std::uint32_t>(order_.size()), static_cast<std::uint32_t>(samples.size())};
      order_.insert(order_.end(), samples.begin(), samples.end());
    }
    whole_->counts.fillers = static_cast<std::int64_t>(order_.size() - real);
    whole_->order = std::move(order_);
    whole_->batches = std::move(batches_);
  }

  plan_data* whole_;
  const settings* config_;
  std::int64_t update_;
  replanner replan_;
  batch_trimmer trimmer_;
  std::size_t opened_ = 0;  ///< The updates of `whole_` that have been taken, or given to the pool.
  index_vector pool_;
  double pooled_ = 0;  ///< About how many updates the pool would make at the whole budget.
  index_vector order_;
  std::vector<batch_span> batches_;
  std::vector<std::pair<std::size_t, index_vector>> fillers_;  ///< By their places among the batches.
};

}  // namespace snugbatch::detail
