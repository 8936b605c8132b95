#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/range_v3.hpp>
#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/dispatch/steps.hpp>

namespace snugbatch {
namespace detail {

template <class Step>
[[nodiscard]] bool has_rank(Step&& step, std::int64_t rank) {
  if (const auto world_size = stated_world_size(step); world_size && rank >= *world_size) {
    throw_invalid_argument("for_rank: `rank` must be below the `world_size` of ", *world_size, ", got ", rank,
                           "; give the sampler the number of ranks");
  }
  return std::ranges::distance(step) > rank;
}

/// A batch inside a temporary step is returned by value, so that it cannot dangle.
template <class Step>
[[nodiscard]] decltype(auto) batch_of(Step&& step, std::int64_t rank) {
  const auto at = std::ranges::next(std::ranges::begin(step), rank, std::ranges::end(step));
  if (at == std::ranges::end(step)) {
    throw std::out_of_range{concat("for_rank: a step has no batch for rank ", rank, "; only the last may be short")};
  }
  using value = std::ranges::range_value_t<Step>;
  if constexpr (std::is_lvalue_reference_v<Step> || std::ranges::borrowed_range<Step>) {
    return *at;
  } else if constexpr (truly_copyable<value>()) {
    return value(*at);
  } else {
    return value(std::ranges::iter_move(at));
  }
}

}  // namespace detail

/// One rank's batch from each step. Over a sized, random-access range such as an epoch it is sized and random-access
/// too, and a batch takes constant time whatever the world size; over any other range it is single-pass.
/// The last step may lack the rank's batch, as under `tail_policy::uneven`; the view is then one shorter.
template <std::ranges::view Steps>
class for_rank_view : public std::ranges::view_interface<for_rank_view<Steps>> {
  template <class Base>
  static constexpr bool indexed = std::ranges::random_access_range<Base> && std::ranges::sized_range<Base>;

  template <class Base>
  class iterator;

 public:
  for_rank_view()
    requires std::default_initializable<Steps>
  = default;
  /// The same as `steps | views::for_rank(rank)`.
  for_rank_view(Steps steps, std::int64_t rank) : steps_{std::move(steps)}, rank_{rank} {
    if constexpr (indexed<Steps>) {
      size_ = std::ranges::ssize(steps_);
      if (size_ > 0 && !detail::has_rank(std::ranges::begin(steps_)[size_ - 1], rank)) --size_;
    }
  }

  /// `begin()` and `end()` go over the rank's batches.
  [[nodiscard]] auto begin() { return iterator<Steps>{steps_, rank_}; }
  [[nodiscard]] auto end() {
    if constexpr (indexed<Steps>) {
      return begin() + size_;
    } else {
      return std::default_sentinel;
    }
  }

  /// `begin()` and `end()` also work on a const view, where they do on the steps.
  [[nodiscard]] auto begin() const
    requires std::ranges::input_range<const Steps>
  {
    return iterator<const Steps>{steps_, rank_};
  }
  [[nodiscard]] auto end() const
    requires std::ranges::input_range<const Steps>
  {
    if constexpr (indexed<const Steps>) {
      return begin() + size_;
    } else {
      return std::default_sentinel;
    }
  }

  /// The number of batches that the rank has.
  [[nodiscard]] std::size_t size() const noexcept
    requires indexed<Steps>
  {
    return static_cast<std::size_t>(size_);
  }

 private:
  Steps steps_;
  std::int64_t rank_ = 0;
  std::ptrdiff_t size_ = 0;
};

template <std::ranges::view Steps>
template <class Base>
class for_rank_view<Steps>::iterator {
  static constexpr bool jumps = indexed<Base>;

 public:
  using iterator_concept = std::conditional_t<jumps, std::random_access_iterator_tag, std::input_iterator_tag>;
  using iterator_category = iterator_concept;
  using difference_type = std::ptrdiff_t;
  using reference = decltype(detail::batch_of(std::declval<std::ranges::range_reference_t<Base>>(), 0));
  using value_type = std::remove_cvref_t<reference>;

  iterator()
    requires std::default_initializable<std::ranges::iterator_t<Base>>
  = default;
  iterator(Base& steps, std::int64_t rank) : at_{std::ranges::begin(steps)}, rank_{rank} {
    if constexpr (!jumps) end_ = std::ranges::end(steps);
    skip_short_steps();
  }

  [[nodiscard]] reference operator*() const { return detail::batch_of(*at_, rank_); }

  iterator& operator++() {
    ++at_;
    skip_short_steps();
    return *this;
  }
  auto operator++(int) {
    if constexpr (jumps) {
      return std::exchange(*this, *this + 1);
    } else {
      ++*this;
    }
  }

  // clang-format off
  bool operator==(std::default_sentinel_t /*end*/) const requires(!jumps) { return at_ == end_; }
  bool operator==(const iterator& other) const requires jumps { return at_ == other.at_; }
  std::strong_ordering operator<=>(const iterator& other) const requires jumps { return at_ - other.at_ <=> 0; }

  iterator& operator+=(difference_type count) requires jumps { at_ += count; return *this; }
  iterator& operator-=(difference_type count) requires jumps { return *this += -count; }
  iterator& operator--() requires jumps { return *this -= 1; }
  iterator operator--(int) requires jumps { return std::exchange(*this, *this - 1); }
  reference operator[](difference_type count) const requires jumps { return *(*this + count); }

  friend iterator operator+(iterator at, difference_type count) requires jumps { return at += count; }
  friend iterator operator+(difference_type count, iterator at) requires jumps { return at += count; }
  friend iterator operator-(iterator at, difference_type count) requires jumps { return at -= count; }
  friend difference_type operator-(const iterator& a, const iterator& b) requires jumps { return a.at_ - b.at_; }
  // clang-format on

 private:
  void skip_short_steps() {
    if constexpr (!jumps) {
      while (at_ != end_ && !detail::has_rank(*at_, rank_)) ++at_;
    }
  }

  std::ranges::iterator_t<Base> at_{};
  [[no_unique_address]] std::conditional_t<jumps, std::default_sentinel_t, std::ranges::sentinel_t<Base>> end_{};
  std::int64_t rank_ = 0;
};

namespace detail {

/// A range-v3 view as one of the standard's. Unlike `owning_view` it can be copied, as range-v3's adaptors demand.
template <class View>
class copied_view : public std::ranges::view_interface<copied_view<View>> {
 public:
  copied_view() = default;
  explicit copied_view(View view) : view_{std::move(view)} {}

  // clang-format off
  [[nodiscard]] auto begin() { return std::ranges::begin(view_); }
  [[nodiscard]] auto end() { return std::ranges::end(view_); }
  [[nodiscard]] auto begin() const requires std::ranges::range<const View> { return std::ranges::begin(view_); }
  [[nodiscard]] auto end() const requires std::ranges::range<const View> { return std::ranges::end(view_); }
  [[nodiscard]] auto size() requires std::ranges::sized_range<View> { return std::ranges::size(view_); }
  [[nodiscard]] auto size() const requires std::ranges::sized_range<const View> { return std::ranges::size(view_); }
  // clang-format on

 private:
  View view_;
};

/// Like `std::views::all`, but it also copies range-v3's views, and borrows a named view that cannot be copied.
template <class Steps>
[[nodiscard]] auto as_view(Steps&& steps) {
  using plain = std::remove_cvref_t<Steps>;
  if constexpr (std::is_lvalue_reference_v<Steps> && !std::copy_constructible<plain>) {
    return std::ranges::ref_view{steps};
  } else if constexpr (ranges::view_<plain> && !std::ranges::view<plain>) {
    return copied_view<plain>{std::forward<Steps>(steps)};
  } else {
    return std::views::all(std::forward<Steps>(steps));
  }
}

/// The two libraries' adaptors share no trait, so whatever is neither a range nor a sampler is taken for one.
template <class Type>
concept adaptor = std::is_class_v<std::remove_cvref_t<Type>> && !input_source<std::remove_cvref_t<Type>> &&
                  !requires(Type& given) { given.epoch(0); };

// range-v3's adaptors refuse move-only views and the standard library's, and C++20 lets nobody join the standard's.
template <class Apply>
struct closure {
  Apply apply;
};

template <class Type>
inline constexpr bool is_closure = false;
template <class Apply>
inline constexpr bool is_closure<closure<Apply>> = true;

template <class First, class Second>
struct in_turn {
  First first;
  Second second;

  template <class Steps>
  [[nodiscard]] auto operator()(Steps&& steps) const {
    return std::forward<Steps>(steps) | first | second;
  }
};

template <class Left, class Apply>
[[nodiscard]] auto operator|(Left&& left, closure<Apply> right) {
  if constexpr (adaptor<Left>) {
    return closure<in_turn<std::remove_cvref_t<Left>, closure<Apply>>>{{std::forward<Left>(left), std::move(right)}};
  } else {
    return right.apply(std::forward<Left>(left));
  }
}

template <class Apply, adaptor Right>
  requires(!is_closure<Right>)
[[nodiscard]] auto operator|(closure<Apply> left, Right right) {
  return closure<in_turn<closure<Apply>, Right>>{{std::move(left), std::move(right)}};
}

struct take_rank {
  std::int64_t rank;

  template <class Steps>
  [[nodiscard]] auto operator()(Steps&& steps) const {
    if constexpr (require_step_range<Steps>()) return for_rank_view{as_view(std::forward<Steps>(steps)), rank};
  }
};

}  // namespace detail

namespace views {

/// `steps | views::for_rank(rank)` gives the batches of one rank, for one process per GPU. `steps` is an epoch, or any
/// other range of ranges of batches. A rank outside the world size is an error.
///
/// It joins with the adaptors of range-v3 and of the standard library, on either side, though range-v3's own cannot
/// directly follow a standard one.
[[nodiscard]] inline detail::closure<detail::take_rank> for_rank(std::int64_t rank) {
  if (rank < 0) detail::throw_invalid_argument("for_rank: `rank` counts from 0, got ", rank);
  return {{rank}};
}

}  // namespace views
}  // namespace snugbatch

template <class Steps>
inline constexpr bool ranges::enable_view<snugbatch::for_rank_view<Steps>> = std::semiregular<Steps>;
