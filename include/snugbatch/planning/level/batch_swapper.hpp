#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/indices.hpp>

namespace snugbatch::detail {

/// A batch's time under each of the three models, as a share of all batches' time under that model.
using hedged_time = std::array<float, 3>;

/// Exchanges batches between nearby steps, so that the steps take less time under all three models together.
class batch_swapper {
 public:
  /// `schedule` lists batches step by step, and only its last step may lack some.
  batch_swapper(std::span<std::uint32_t> schedule, std::span<const hedged_time> times, std::size_t ranks)
      : schedule_{schedule}, times_{times}, ranks_{ranks}, steps_{(schedule.size() + ranks - 1) / ranks} {}

  /// How long all the steps take. Each lasts as long as its slowest batch.
  [[nodiscard]] double duration() const noexcept {
    double sum = 0;
    for (std::size_t step = 0; step < steps_; ++step) sum += duration_of(batches_of(step));
    return sum;
  }

  /// Pools at most about `work` batches in all, those of the steps with the most waiting first.
  void refine(std::size_t work) {
    for (std::size_t sweep = 0; sweep < most_sweeps; ++sweep) {
      std::vector<bool> done(steps_);
      bool changed = false;
      for (const std::uint32_t step : widest_steps()) {
        const std::size_t last = std::min(step + reach, steps_ - 1);
        for (std::size_t other = step - std::min<std::size_t>(step, reach); other <= last; ++other) {
          if (other == step || done[other]) continue;
          if (work == 0) return;
          work -= std::min(work, 2 * ranks_);
          changed |= split_anew(std::min<std::size_t>(step, other), std::max<std::size_t>(step, other));
        }
        done[step] = true;
      }
      if (!changed) return;
    }
  }

 private:
  /// Steps further apart than this differ too much in length to gain from each other, and later sweeps gain nothing.
  static constexpr std::size_t reach = 4;
  static constexpr std::size_t most_sweeps = 6;
  /// A step that waits for less than this share of its time is left alone.
  static constexpr double negligible_wait = 5e-4;

  [[nodiscard]] std::span<std::uint32_t> batches_of(std::size_t step) const noexcept {
    return schedule_.subspan(step * ranks_, std::min(ranks_, schedule_.size() - step * ranks_));
  }

  static void include(hedged_time& slowest, const hedged_time& time) noexcept {
    for (std::size_t model = 0; model < time.size(); ++model) slowest[model] = std::max(slowest[model], time[model]);
  }
  [[nodiscard]] static double sum_of(const hedged_time& time) noexcept {
    return opaque(double{time[0]} + double{time[1]}) + double{time[2]};
  }

  [[nodiscard]] double duration_of(std::span<const std::uint32_t> batches) const noexcept {
    hedged_time slowest{};
    for (const std::uint32_t batch : batches) include(slowest, times_[batch]);
    return sum_of(slowest);
  }

  [[nodiscard]] index_vector widest_steps() const {
    index_vector steps;
    std::vector<double> waits;
    for (std::uint32_t step = 0; step < steps_; ++step) {
      const double occupied = product(duration_of(batches_of(step)), static_cast<double>(ranks_));
      double wait = occupied;
      for (const std::uint32_t batch : batches_of(step)) wait -= sum_of(times_[batch]);
      if (wait <= product(occupied, negligible_wait)) continue;
      steps.push_back(step);
      waits.push_back(wait);
    }
    index_vector widest = largest_first(waits);
    for (std::uint32_t& step : widest) step = steps[step];
    return widest;
  }

  /// Unique within the pool, so that every standard library finds the same halves.
  [[nodiscard]] std::uint64_t key_of(std::size_t place, std::size_t model) const noexcept {
    return std::uint64_t{std::bit_cast<std::uint32_t>(pool_[place].time[model])} << 32U | (UINT32_MAX - place);
  }

  /// Pools two steps, parts the slower batches from the quicker by each model in turn, and keeps the best parting.
  bool split_anew(std::size_t first_step, std::size_t second_step) {
    std::span<std::uint32_t> slow = batches_of(first_step);
    std::span<std::uint32_t> quick = batches_of(second_step);
    pool_.clear();
    for (const auto& step : {slow, quick}) {
      for (const std::uint32_t batch : step) pool_.push_back({times_[batch], batch});
    }
    keys_.resize(pool_.size());

    double least = duration_of(slow) + duration_of(quick);
    std::optional<std::pair<std::size_t, std::uint64_t>> best;
    for (std::size_t model = 0; model < hedged_time{}.size(); ++model) {
      for (std::size_t place = 0; place < pool_.size(); ++place) keys_[place] = key_of(place, model);
      const auto first_slow = keys_.begin() + std::ssize(quick);
      std::nth_element(keys_.begin(), first_slow, keys_.end());
      std::array<hedged_time, 2> slowest{};
      for (std::size_t place = 0; place < pool_.size(); ++place) {
        include(slowest[key_of(place, model) >= *first_slow ? 1 : 0], pool_[place].time);
      }
      const double parted = sum_of(slowest[0]) + sum_of(slowest[1]);
      if (parted >= least) continue;
      least = parted;
      best.emplace(model, *first_slow);
    }
    if (!best) return false;

    const auto is_slow = [&](std::size_t place) { return key_of(place, best->first) >= best->second; };
    // Each half goes where most of it was, so that the steps stay in order of length.
    std::size_t stay = 0;
    for (std::size_t place = 0; place < slow.size(); ++place) stay += is_slow(place) ? 1U : 0U;
    if (2 * stay < slow.size() && slow.size() == quick.size()) std::swap(slow, quick);
    std::array next{quick.begin(), slow.begin()};
    for (std::size_t place = 0; place < pool_.size(); ++place) *next[is_slow(place) ? 1 : 0]++ = pool_[place].batch;
    return true;
  }

  struct pooled {
    hedged_time time;
    std::uint32_t batch;
  };

  std::span<std::uint32_t> schedule_;
  std::span<const hedged_time> times_;
  std::size_t ranks_;
  std::size_t steps_;
  std::vector<pooled> pool_;
  std::vector<std::uint64_t> keys_;
};

}  // namespace snugbatch::detail
