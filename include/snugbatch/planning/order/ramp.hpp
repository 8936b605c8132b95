#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/members.hpp>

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
  using replanner = std::function<std::shared_ptr<const plan_data>(ramp_round)>;

  /// `whole` is planned at the whole budget, and starts with the run's `first_update`.
  ramp_pass(plan_data& whole, const settings& config, std::int64_t first_update, replanner replan)
      : whole_{&whole}, config_{&config}, update_{first_update}, replan_{std::move(replan)} {}

  /// Trimmings would come after longer samples, so under a curriculum the budget rises in small stairs instead.
  void run(bool short_to_long) && {
    constexpr double worth_trimming = 0.75;
    const std::size_t all = updates_of(*whole_);
    order_.reserve(whole_->order.size());
    if (!short_to_long && share_after(static_cast<double>(all)) >= worth_trimming) opened_ = take(*whole_, 1, true);
    for (bool stalled = false; share() < 1 && (opened_ < all || !pool_.empty());) {
      while (opened_ < all && (!short_to_long || stalled || pooled_ < stair())) {
        give_back(*whole_, opened_++, 1);
        stalled = stalled && !short_to_long;
      }
      const double top = short_to_long || stalled ? share() : share_after(pooled_);
      const std::shared_ptr<const plan_data> round = plan_pool(top);
      std::size_t taken = take(*round, top, opened_ == all);
      stalled = taken == 0;
      while (taken < updates_of(*round)) give_back(*round, taken++, top);
    }
    finish();
  }

 private:
  /// A stretch of updates whose budgets are within this ratio is planned at the lowest.
  static constexpr double flat = 1.04;

  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] double share() const noexcept { return options().ramp.at(update_); }
  [[nodiscard]] std::size_t update_size() const noexcept {
    return static_cast<std::size_t>(config_->batches_per_update());
  }
  [[nodiscard]] std::size_t updates_of(const plan_data& data) const noexcept {
    return (data.batches.size() + update_size() - 1) / update_size();
  }
  [[nodiscard]] std::span<const batch_span> batches_of(const plan_data& data, std::size_t update) const noexcept {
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
  [[nodiscard]] double stair() const noexcept { return product(share(), product(share(), flat - 1) / slope() + 3); }

  [[nodiscard]] std::shared_ptr<const plan_data> plan_pool(double top) {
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

  void give_back(const plan_data& from, std::size_t update, double planned_at) {
    for (const batch_span batch : batches_of(from, update)) {
      if (!from.is_filler(batch)) std::ranges::copy(batch.of(from.order), std::back_inserter(pool_));
    }
    pooled_ += planned_at;
  }

  /// Takes a plan's first updates, as long as they suit the ramp, and returns how many. It leaves the last to make up a
  /// whole update with the trimmings, unless there are none and it `may_end` the epoch.
  [[nodiscard]] std::size_t take(const plan_data& from, double planned_at, bool may_end) {
    const std::size_t updates = updates_of(from);
    std::size_t taken = 0;
    for (; taken + 1 < updates && share() < 1 && share() <= product(planned_at, flat); ++taken)
      add_update(from, taken, planned_at);
    if (taken + 1 == updates && may_end && pool_.empty() && share() >= planned_at)
      add_update(from, taken++, planned_at);
    return taken;
  }

  void add_update(const plan_data& from, std::size_t update, double planned_at) {
    const std::size_t first = batches_.size();
    const std::size_t fillers_before = fillers_.size();
    for (const batch_span batch : batches_of(from, update)) {
      const index_span samples = batch.of(from.order);
      const std::size_t begin = order_.size();
      if (from.is_filler(batch)) {
        fillers_.emplace_back(batches_.size(), index_vector(samples.begin(), samples.end()));
      } else if (share() >= planned_at) {
        order_.insert(order_.end(), samples.begin(), samples.end());
      } else {
        trim(samples, planned_at);
        const double left = 1 - static_cast<double>(order_.size() - begin) / static_cast<double>(samples.size());
        pooled_ += product(left, planned_at) / static_cast<double>(update_size());
      }
      batches_.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(order_.size() - begin)});
    }
    for (auto& [place, samples] : std::span{fillers_}.subspan(fillers_before)) repeat_mate(first, place, samples);
    ++update_;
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

  [[nodiscard]] sample_lengths priced(std::uint32_t sample) const noexcept {
    return whole_->rounded(whole_->lengths->row(sample));
  }

  /// Adds to the order those of a batch's samples that the ramp has room for, and the others to the pool.
  void trim(index_span samples, double planned_at) {
    const limit_set& limits = *config_->limits;
    shapes_.assign(1, batch_shape{});
    for (const std::uint32_t sample : samples) shapes_.emplace_back(shapes_.back()).add(priced(sample));
    // On unequal ranks, a batch's load is all that tells of its rank's memory and speed.
    const double room =
        config_->has_unequal_ranks() ? product(share() / planned_at, limits.load(shapes_.back())) : share();
    if (whole_->packed) return trim_row(samples, room);
    const auto too_many = [&](std::size_t size) { return size > samples.size() || !limits.fits(shapes_[size], room); };
    std::size_t kept = bisect(std::size_t{0}, samples.size() + 1, too_many) - 1;
    if (const auto multiple = static_cast<std::size_t>(options().size_multiple); kept > multiple)
      kept -= kept % multiple;
    const auto cut =
        samples.begin() +
        std::min(std::max<std::ptrdiff_t>(std::ssize(samples.first(kept)), limits.least()), std::ssize(samples));
    order_.insert(order_.end(), samples.begin(), cut);
    pool_.insert(pool_.end(), cut, samples.end());
  }

  /// Fills the room from each of a few places in the row on, and keeps the fullest. If none fits, the shortest stays.
  void trim_row(index_span samples, double room) {
    constexpr std::size_t most_starts = 4;
    constexpr double full = 0.99;
    const limit_set& limits = *config_->limits;
    const auto fill_from = [&](std::size_t start, index_vector* kept, index_vector* left) {
      batch_shape shape;
      for (std::size_t turn = 0; turn < samples.size(); ++turn) {
        const std::uint32_t sample = samples[(start + turn) % samples.size()];
        batch_shape grown = shape;
        grown.add(priced(sample));
        const bool fits = limits.fits(grown, room);
        if (fits) shape = grown;
        if (kept != nullptr) (fits ? kept : left)->push_back(sample);
      }
      return shape.size() > 0 ? 1 + limits.load(shape) : 0;
    };
    std::pair<double, std::size_t> best{0, 0};
    for (std::size_t start = 0; start < std::min(samples.size(), most_starts); ++start) {
      if (best.first < 1 + product(full, room)) best = std::max(best, {fill_from(start, nullptr, nullptr), start});
    }
    fill_from(best.second, &order_, &pool_);
    if (best.first > 0) return;
    const auto shortest = std::ranges::min_element(pool_.end() - std::ssize(samples), pool_.end(), {},
                                                   [&](std::uint32_t sample) { return sum_of_axes(priced(sample)); });
    order_.push_back(*shortest);
    pool_.erase(shortest);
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
        give_back(*whole_, opened_, 1);
      const std::shared_ptr<const plan_data> round = plan_pool(1);
      for (std::size_t update = 0; update < updates_of(*round); ++update) add_update(*round, update, 1);
    }
    for (; opened_ < all; ++opened_) add_update(*whole_, opened_, 1);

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
  std::size_t opened_ = 0;  ///< The updates of `whole_` that have been taken, or given to the pool.
  index_vector pool_;
  double pooled_ = 0;  ///< About how many updates the pool would make at the whole budget.
  index_vector order_;
  std::vector<batch_span> batches_;
  std::vector<std::pair<std::size_t, index_vector>> fillers_;  ///< By their places among the batches.
  std::vector<batch_shape> shapes_;                            ///< Kept only so as not to be allocated for each batch.
};

}  // namespace snugbatch::detail
