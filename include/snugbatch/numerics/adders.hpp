#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/errors.hpp>

namespace snugbatch::detail {

/// Matches _Float16, std::bfloat16_t, and the half types of CUDA, Eigen and libtorch, without naming any.
template <class T>
concept half_float = sizeof(T) == 2 && !std::integral<T> && !std::is_enum_v<T> && requires(T half, float wide) {
  static_cast<float>(half);
  static_cast<T>(wide);
};

/// Adds in double with no further care.
class widened_adder {
 public:
  using value_type = double;

  void add(double value) noexcept { sum_ += value; }
  void merge(const widened_adder& other) noexcept { sum_ += other.sum_; }
  [[nodiscard]] double sum() const noexcept { return sum_; }
  [[nodiscard]] double approximate_sum() const noexcept { return sum_; }

 private:
  double sum_ = 0;
};

/// Keeps what each addition rounds away, and adds it back at the end.
class compensated_adder {
 public:
  using value_type = double;

  void add(double value) noexcept { sum_.add(value); }
  void merge(const compensated_adder& other) noexcept { sum_.merge(other.sum_); }
  [[nodiscard]] double sum() const noexcept { return sum_.value_or_infinity(); }
  [[nodiscard]] double approximate_sum() const noexcept { return sum(); }

 private:
  exact_sum sum_;
};

/// Counts its carries, so that whether a sum overflows does not depend on the order of the terms.
template <std::integral Wide>
class checked_adder {
 public:
  using value_type = Wide;

  void add(Wide value) noexcept {
    const auto next = static_cast<Wide>(static_cast<std::uint64_t>(sum_) + static_cast<std::uint64_t>(value));
    more_input_follows_ += static_cast<int>(value > 0 && next < sum_) - static_cast<int>(!(value > 0) && next > sum_);
    sum_ = next;
  }

  void merge(checked_adder other) noexcept {
    add(other.sum_);
    more_input_follows_ += other.more_input_follows_;
  }

  [[nodiscard]] Wide sum() const {
    if (more_input_follows_ != 0) {
      throw std::overflow_error{
          concat("a sum of integers, about ", approximate_sum(), ", overflows 64 bits; add the values as doubles")};
    }
    return sum_;
  }
  [[nodiscard]] double approximate_sum() const noexcept {
    return static_cast<double>(more_input_follows_) * 0x1p64 + static_cast<double>(sum_);
  }

 private:
  Wide sum_ = 0;
  std::int64_t more_input_follows_ = 0;
};

template <class T>
[[nodiscard]] constexpr auto choose_safe_adder() noexcept {
  if constexpr (half_float<T> || std::same_as<T, float>) {
    return widened_adder{};
  } else if constexpr (std::same_as<T, double>) {
    return compensated_adder{};
  } else {
    return checked_adder<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>{};
  }
}

template <class T>
using safe_adder = decltype(choose_safe_adder<T>());

/// `left + right`, rounded or wrapped to T.
template <class T>
[[nodiscard]] T plain_add(T left, T right) noexcept {
  if constexpr (half_float<T>) {
    return static_cast<T>(static_cast<float>(left) + static_cast<float>(right));
  } else if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<std::uint64_t>(left) + static_cast<std::uint64_t>(right));
  } else {
    return left + right;
  }
}

/// Converts by way of float where T offers nothing else.
template <class To, class T>
[[nodiscard]] To widen(T value) noexcept {
  if constexpr (half_float<T>) {
    return static_cast<To>(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace snugbatch::detail
