#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <concepts>
#include <cstdint>
#include <limits>
#include <ranges>
#include <type_traits>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/numerics/accumulation.hpp>
#include <snugbatch/numerics/adders.hpp>

namespace snugbatch {

/// A 16-bit float (any two-byte type that converts to and from float), float, double, or an integer of up to 64 bits.
template <class T>
concept summable = detail::half_float<T> || std::same_as<T, float> || std::same_as<T, double> ||
                   (std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8);

/// What a sum of T is returned as, in either mode: double, or a 64-bit integer.
template <summable T>
using sum_type = typename detail::safe_adder<T>::value_type;

/// A sum over batches. It is trivially copyable, so ranks can gather one another's as bytes and merge them.
///
/// In the safe mode, the compensation of doubles survives `-ffast-math`.
template <summable T>
class running_sum {
 public:
  /// Starts at 0.
  explicit running_sum(accumulation mode = default_accumulation()) noexcept : mode_{mode} {}

  /// Adds one value.
  void add(T value) noexcept {
    if (mode_ == accumulation::safe) {
      safe_.add(detail::widen<sum_type<T>>(value));
    } else {
      plain_ = detail::plain_add(plain_, value);
    }
  }

  /// Takes in all that `other` holds. Throws std::invalid_argument if it adds up in the other mode.
  void merge(const running_sum& other) {
    if (other.mode_ != mode_) {
      detail::throw_invalid_argument(
          "cannot merge a safe sum with a plain one; give both the same `accumulation`, and every rank the same "
          "SNUGBATCH_SAFE_ACCUMULATION");
    }
    safe_.merge(other.safe_);
    plain_ = detail::plain_add(plain_, other.plain_);
  }

  /// The sum so far. Throws `std::overflow_error` if a safe sum of integers needs more than 64 bits. Only the total
  /// counts, so the order of the terms does not matter.
  [[nodiscard]] sum_type<T> sum() const {
    return mode_ == accumulation::safe ? safe_.sum() : detail::widen<sum_type<T>>(plain_);
  }

 private:
  template <summable>
  friend class running_mean;

  /// Weights are rounded with their products, in the type that the sum is kept in.
  void add_product(T value, double weight) noexcept {
    const double product = detail::product(detail::widen<double>(value), weight);
    if (mode_ == accumulation::safe) {
      safe_.add(product);
    } else {
      plain_ =
          detail::plain_add(plain_, static_cast<T>(static_cast<std::conditional_t<sizeof(T) == 2, float, T>>(product)));
    }
  }

  [[nodiscard]] double approximate_sum() const noexcept {
    return mode_ == accumulation::safe ? safe_.approximate_sum() : detail::widen<double>(plain_);
  }

  detail::safe_adder<T> safe_{};
  T plain_{};
  accumulation mode_;
};

/// A mean over batches, such as the loss for each token. Trivially copyable, like running_sum.
/// The mode applies to the values; weights always add up in compensated double.
template <summable T>
class running_mean {
 public:
  /// Starts with no values.
  explicit running_mean(accumulation mode = default_accumulation()) noexcept : values_{mode} {}

  /// Counts `value` once.
  void add(T value) noexcept {
    values_.add(value);
    ++unweighted_;
  }

  /// Counts `value` `weight` times. A weight of 0 leaves it out, even if it is NaN, as a filler's loss may be. Throws
  /// std::invalid_argument if the weight is negative or not finite. Only floating-point values take weights.
  void add(T value, double weight)
    requires(!std::integral<T>)
  {
    if (!(weight >= 0 && weight <= std::numeric_limits<double>::max())) {
      detail::throw_invalid_argument("a `weight` must be finite and not negative, got ", weight,
                                     "; use 0 to leave a value out");
    }
    if (weight > 0) {
      values_.add_product(value, weight);
      weights_.add(weight);
    }
  }

  /// Takes in all that `other` holds. Merge in the order of the ranks, so that all get the same result. Throws
  /// `std::invalid_argument` if it adds up in the other mode.
  void merge(const running_mean& other) {
    values_.merge(other.values_);
    weights_.merge(other.weights_);
    unweighted_ += other.unweighted_;
  }

  /// The sum of the weights; a value added without one counts 1.
  [[nodiscard]] double weight() const noexcept { return weights_.sum() + static_cast<double>(unweighted_); }

  /// The mean so far. It is NaN while the weight is 0.
  [[nodiscard]] double mean() const noexcept {
    return weight() > 0 ? values_.approximate_sum() / weight() : std::numeric_limits<double>::quiet_NaN();
  }

 private:
  running_sum<T> values_;
  detail::compensated_adder weights_;
  std::int64_t unweighted_ = 0;
};

/// The sum of a range, added up as `running_sum` does, and returned as its `sum_type`.
template <std::ranges::input_range Values>
  requires summable<std::ranges::range_value_t<Values>>
[[nodiscard]] auto sum_of(Values&& values, accumulation mode = default_accumulation()) {
  running_sum<std::ranges::range_value_t<Values>> total{mode};
  for (auto&& value : values) {
    total.add(value);
  }
  return total.sum();
}

/// The mean of a range, added up as `running_mean` does. It is NaN for no values.
template <std::ranges::input_range Values>
  requires summable<std::ranges::range_value_t<Values>>
[[nodiscard]] double mean_of(Values&& values, accumulation mode = default_accumulation()) {
  running_mean<std::ranges::range_value_t<Values>> total{mode};
  for (auto&& value : values) {
    total.add(value);
  }
  return total.mean();
}

/// The weighted mean. Throws std::invalid_argument unless there is one valid weight for each value.
template <std::ranges::input_range Values, std::ranges::input_range Weights>
  requires summable<std::ranges::range_value_t<Values>> &&
           (!std::integral<std::ranges::range_value_t<Values>>) && summable<std::ranges::range_value_t<Weights>>
[[nodiscard]] double mean_of(Values&& values, Weights&& weights, accumulation mode = default_accumulation()) {
  running_mean<std::ranges::range_value_t<Values>> total{mode};
  auto value = std::ranges::begin(values);
  auto weight = std::ranges::begin(weights);
  std::int64_t pairs = 0;
  for (; value != std::ranges::end(values) && weight != std::ranges::end(weights); ++value, ++weight, ++pairs) {
    total.add(*value, detail::widen<double, std::ranges::range_value_t<Weights>>(*weight));
  }
  if (value != std::ranges::end(values) || weight != std::ranges::end(weights)) {
    detail::throw_invalid_argument("`values` and `weights` must be equally many, but the ",
                                   value == std::ranges::end(values) ? "values" : "weights", " end after ", pairs);
  }
  return total.mean();
}

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
