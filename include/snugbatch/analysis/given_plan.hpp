#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/batch.hpp>

namespace snugbatch::detail {

struct given_step {
  std::int64_t number = 0;
  std::vector<batch> batches{};
  std::vector<std::int64_t> ranks{};  ///< Of those batches, whose own `rank()` and `step()` mean nothing.

  [[nodiscard]] bool has_each_rank_once(std::int64_t world_size) const {
    if (std::ssize(ranks) != world_size) return false;
    std::vector<bool> seen(ranks.size());
    for (const std::int64_t rank : ranks) {
      if (rank >= world_size || seen[static_cast<std::size_t>(rank)]) return false;
      seen[static_cast<std::size_t>(rank)] = true;
    }
    return true;
  }
};

/// Batches that anyone has made. They may come in any order, and break any promise.
class given_plan {
 public:
  explicit given_plan(std::size_t samples) noexcept : samples_{samples} {}

  /// An empty batch only counts towards the number of ranks.
  void add(std::int64_t step, std::int64_t rank, std::span<const std::int64_t> indices, bool filler) {
    if (step < 0 || step >= most_steps || rank < 0 || rank >= most_ranks) {
      throw_invalid_argument("step ", step, ", rank ", rank, " is out of range; both count from 0, up to ", most_steps,
                             " steps and ", most_ranks, " ranks");
    }
    for (const std::int64_t index : indices) {
      if (index >= 0 && std::cmp_less(index, samples_)) continue;
      throw_invalid_argument("step ", step, ", rank ", rank, " has the index ", index, ", but there are ", samples_,
                             " samples, counted from 0; give the lengths that the plan was made from");
    }
    ranks_ = std::max(ranks_, rank + 1);
    if (indices.empty()) return;
    if (std::cmp_greater(real_.size() + filling_.size() + indices.size(), most_samples)) {
      throw_invalid_argument("a plan holds at most ", most_samples, " indices; score a part of it");
    }
    index_vector& order = filler ? filling_ : real_;
    entries_.push_back(
        {step, rank, {static_cast<std::uint32_t>(order.size()), static_cast<std::uint32_t>(indices.size())}, filler});
    for (const std::int64_t index : indices) order.push_back(static_cast<std::uint32_t>(index));
  }

  /// The highest rank, and one.
  [[nodiscard]] std::int64_t ranks() const noexcept { return ranks_; }

  [[nodiscard]] std::int64_t fillers() const {
    return std::count_if(entries_.begin(), entries_.end(), [](const entry& each) { return each.filler; });
  }

  /// Gives a plan its batches, in the order in which they were added.
  void fill(plan_data& data) const {
    data.order = real_;
    data.order.insert(data.order.end(), filling_.begin(), filling_.end());
    data.counts.fillers = std::ssize(filling_);
    for (const entry& each : entries_) {
      data.batches.push_back(
          {each.place.begin + static_cast<std::uint32_t>(each.filler ? real_.size() : 0), each.place.size});
    }
  }

  /// Calls `visit(given_step)` in order of their numbers, for a plan from `fill`.
  template <class Visit>
  void for_each_step(const std::shared_ptr<const plan_data>& data, const Visit& visit) const {
    std::vector<double> numbers;
    for (const entry& each : entries_) numbers.push_back(static_cast<double>(each.step));
    const index_vector latest_first = largest_first(numbers);
    given_step step;
    for (std::size_t left = latest_first.size(); left > 0; --left) {
      const std::uint32_t at = latest_first[left - 1];
      step.number = entries_[at].step;
      step.batches.emplace_back(data, at);
      step.ranks.push_back(entries_[at].rank);
      if (left > 1 && entries_[latest_first[left - 2]].step == step.number) continue;
      std::reverse(step.batches.begin(), step.batches.end());
      std::reverse(step.ranks.begin(), step.ranks.end());
      visit(std::as_const(step));
      step.batches.clear();
      step.ranks.clear();
    }
  }

 private:
  static constexpr std::int64_t most_steps = std::int64_t{1} << 53U;  // Doubles tell that many apart.
  static constexpr std::int64_t most_ranks = 1 << 24;

  struct entry {
    std::int64_t step = 0;
    std::int64_t rank = 0;
    batch_span place;
    bool filler = false;
  };

  std::size_t samples_;
  std::int64_t ranks_ = 1;
  std::vector<entry> entries_;
  index_vector real_;
  index_vector filling_;
};

}  // namespace snugbatch::detail
