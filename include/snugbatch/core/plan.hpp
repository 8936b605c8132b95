#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <utility>

#include <snugbatch/core/batch.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/core/range_v3.hpp>

namespace snugbatch {
namespace detail {

/// Walks the steps or the batches of a plan, and keeps the plan alive.
template <class Element>
class plan_cursor {
 public:
  plan_cursor() = default;
  plan_cursor(std::shared_ptr<const plan_data> data, shared_origin origin, std::int64_t position) noexcept
      : data_{std::move(data)}, origin_{std::move(origin)}, position_{position} {}

  [[nodiscard]] Element read() const noexcept { return Element{data_, static_cast<std::size_t>(position_), origin_}; }
  [[nodiscard]] bool equal(const plan_cursor& other) const noexcept { return position_ == other.position_; }
  [[nodiscard]] std::ptrdiff_t distance_to(const plan_cursor& other) const noexcept {
    return other.position_ - position_;
  }
  void next() noexcept { ++position_; }
  void prev() noexcept { --position_; }
  void advance(std::ptrdiff_t distance) noexcept { position_ += distance; }

 private:
  std::shared_ptr<const plan_data> data_;
  shared_origin origin_;
  std::int64_t position_ = 0;
};

template <std::integral Index>
[[nodiscard]] std::size_t checked_index(Index index, std::size_t size, const char* noun) {
  if (std::cmp_less(index, 0) || std::cmp_greater_equal(index, size)) {
    throw std::out_of_range{concat("there is no ", noun, ' ', index, ": there are ", size, ", counted from 0")};
  }
  return static_cast<std::size_t>(index);
}

}  // namespace detail

/// One batch for each rank, as a random-access range that keeps its plan alive. Only the last step under
/// `tail_policy::uneven` can lack the batches of the last ranks.
class step : public ranges::view_facade<step, ranges::finite> {
 public:
  step() = default;
  step(std::shared_ptr<const detail::plan_data> data, std::size_t position, detail::shared_origin origin = {}) noexcept
      : data_{std::move(data)},
        origin_{std::move(origin)},
        begin_{static_cast<std::int64_t>(position) * data_->world_size},
        end_{std::min(begin_ + data_->world_size, std::int64_t{std::ssize(data_->batches)})} {}

  /// The number of batches.
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(end_ - begin_); }

  /// That rank's batch. Throws `std::out_of_range` if it has none.
  template <std::integral Rank>
  [[nodiscard]] batch operator[](Rank rank) const {
    return batch{data_, static_cast<std::size_t>(begin_) + detail::checked_index(rank, size(), "batch for rank"),
                 origin_};
  }

  /// Which step this is, counted from 0 at the start of the epoch, also after a resume.
  [[nodiscard]] std::int64_t number() const noexcept { return data_->first_step + begin_ / data_->world_size; }
  /// The number of ranks, including any that have no batch here.
  [[nodiscard]] std::int64_t world_size() const noexcept { return data_->world_size; }

  /// Whether the optimiser steps after this step: always, unless gradients are accumulated.
  [[nodiscard]] bool ends_update() const { return (*this)[0].ends_update(); }

  /// The position once this step has been trained on. Inside an update, it is that update's start.
  [[nodiscard]] inline checkpoint state() const;

 private:
  friend ranges::range_access;
  [[nodiscard]] detail::plan_cursor<batch> begin_cursor() const noexcept { return {data_, origin_, begin_}; }
  [[nodiscard]] detail::plan_cursor<batch> end_cursor() const noexcept { return {data_, origin_, end_}; }

  std::shared_ptr<const detail::plan_data> data_;
  detail::shared_origin origin_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

/// The steps of an epoch, or those that remain of it: an immutable, random-access view that is cheap to copy and safe
/// to share between threads.
class plan : public ranges::view_facade<plan, ranges::finite> {
 public:
  plan() = default;
  explicit plan(std::shared_ptr<const detail::plan_data> data, std::int64_t steps_done = 0) noexcept
      : data_{std::move(data)}, begin_{steps_done} {}

  /// The number of steps here.
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(data_->steps() - begin_); }

  /// A step, counted from the first one here. Throws `std::out_of_range` past the last.
  template <std::integral Position>
  [[nodiscard]] step operator[](Position position) const {
    return step{data_, static_cast<std::size_t>(begin_) + detail::checked_index(position, size(), "step"), origin_};
  }

  /// The number of ranks.
  [[nodiscard]] std::int64_t world_size() const noexcept { return data_->world_size; }
  /// The option `accumulate` that it was planned with.
  [[nodiscard]] std::int64_t accumulate() const noexcept { return data_->accumulate; }

  /// The number of the first step here: 0, except after a resume.
  [[nodiscard]] std::int64_t first_step() const noexcept { return data_->first_step + begin_; }

  /// What the tail and oversize policies did in this plan.
  [[nodiscard]] policy_counts counts() const noexcept { return data_->counts; }
  /// The lengths that the batches' indices refer to.
  [[nodiscard]] const length_table& lengths() const noexcept { return *data_->lengths; }

  friend const detail::plan_data& data_of(const plan& steps) noexcept { return *steps.data_; }
  friend void set_origin(plan& steps, detail::shared_origin origin) noexcept { steps.origin_ = std::move(origin); }

 private:
  friend ranges::range_access;
  [[nodiscard]] detail::plan_cursor<step> begin_cursor() const noexcept { return {data_, origin_, begin_}; }
  [[nodiscard]] detail::plan_cursor<step> end_cursor() const noexcept { return {data_, origin_, data_->steps()}; }

  std::shared_ptr<const detail::plan_data> data_ = std::make_shared<const detail::plan_data>();
  detail::shared_origin origin_;
  std::int64_t begin_ = 0;
};

}  // namespace snugbatch

template <>
inline constexpr bool std::ranges::enable_view<snugbatch::step> = true;
template <>
inline constexpr bool std::ranges::enable_view<snugbatch::plan> = true;

#include <snugbatch/core/restore_macros.inc>
