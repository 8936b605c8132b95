#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/lengths.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch {

/// Random numbers that are the same with every compiler and standard library. `std::shuffle` and the standard's
/// distributions are not, so on purpose they do not take it. Python's `order` gets NumPy's generator instead, and so
/// other numbers.
class random_source {
 public:
  /// A sampler makes one for your order, from its seed and the epoch. Make your own to test an order.
  explicit random_source(std::uint64_t seed) noexcept : engine_{seed} {}

  /// 64 random bits.
  [[nodiscard]] std::uint64_t bits() noexcept { return engine_.next(); }

  /// Uniform from `low` up to `high`.
  [[nodiscard]] double uniform(double low = 0, double high = 1) noexcept {
    return low + detail::product(high - low, engine_.unit());
  }

  /// Uniform from 0 to `bound` - 1.
  [[nodiscard]] std::size_t below(std::uint64_t bound) {
    if (bound < 1 || bound > std::uint64_t{1} << 32U) {
      detail::throw_invalid_argument("below: the bound must be from 1 to 2^32, got ", bound);
    }
    return engine_.below(bound);
  }

  /// Shuffles a vector, a span or any other contiguous range.
  template <class Items>
  void shuffle(Items&& items) {
    detail::shuffle(std::span{std::data(items), std::size(items)}, engine_);
  }

 private:
  detail::random_engine engine_;
};

namespace detail {

template <class Order>
concept ordering = std::copy_constructible<Order> && requires(const Order& order, const length_table& lengths,
                                                              random_source& random) {
  requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<decltype(order(lengths, random))&>()))>>;
};

template <class Order>
consteval bool require_ordering() {
  constexpr bool given_order = ordering<Order>;  // Named, to keep the compiler's message short.
  static_assert(given_order,
                "snugbatch: an order must be copyable, take (const length_table&, random_source&) without changing "
                "itself, and return a range of the samples' indices");
  return given_order;
}

}  // namespace detail

/// A sampler of your own: any function `(const length_table&, random_source&)` that returns each sample's index once.
/// Neighbours in that order share a batch. It may be called several times an epoch and from several threads, always on
/// all the samples, and must depend on nothing but its arguments.
///
/// The sampler draws orders until one fits the epoch's known number of steps, and itself leaves out the samples that
/// are skipped, or were seen before a resume. An order that gives two results for one seed is refused.
class order_function {
 public:
  order_function() = default;

  /// Wraps the function, which may return any range of integers.
  template <class Order>
    requires(!std::same_as<Order, order_function>)
  order_function(Order order) {  // NOLINT(google-explicit-constructor): like std::function.
    if constexpr (detail::require_ordering<Order>()) {
      call_ = [given = std::move(order)](const length_table& lengths, random_source& random) {
        std::vector<std::int64_t> indices;
        indices.reserve(lengths.size());
        for (const auto index : given(lengths, random)) {
          indices.push_back(static_cast<std::int64_t>(index));
          if (indices.size() > lengths.size()) break;  // It may be endless.
        }
        return indices;
      };
    }
  }

  /// Whether it holds a function.
  explicit operator bool() const noexcept { return static_cast<bool>(call_); }

  /// Calls the function, and collects the indices that it returns.
  [[nodiscard]] std::vector<std::int64_t> operator()(const length_table& lengths, random_source& random) const {
    return call_(lengths, random);
  }

 private:
  std::function<std::vector<std::int64_t>(const length_table&, random_source&)> call_;
};

}  // namespace snugbatch
