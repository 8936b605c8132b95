#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace snugbatch::detail {

/// How far a cost may pass its limit, relatively, so that three doubles of 1.1 fit a budget of 3.3.
inline constexpr double slack = 1e-12;

/// Hides a value from the optimiser, which can then neither fuse nor regroup the arithmetic around it.
[[nodiscard]] inline double opaque(double value) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
  __asm__("" : "+x"(value));
#elif defined(__GNUC__) && defined(__aarch64__)
  __asm__("" : "+w"(value));
#else
  const volatile double stored = value;
  value = stored;
#endif
  return value;
}

/// `a * b`, rounded before it is added to anything: a fused multiply-add would make plans depend on compiler flags.
[[nodiscard]] inline double product(double a, double b) noexcept { return opaque(a * b); }

[[nodiscard]] inline std::uint64_t bits_of(double value) noexcept { return std::bit_cast<std::uint64_t>(value); }
[[nodiscard]] inline double from_bits(std::uint64_t bits) noexcept { return std::bit_cast<double>(bits); }

/// Reads the bits, because -ffinite-math-only turns `std::isfinite` into `true`.
[[nodiscard]] inline bool is_finite(double value) noexcept { return (bits_of(value) >> 52U & 0x7ffU) != 0x7ffU; }

[[nodiscard]] inline double ratio(double part, double total) noexcept { return total > 0 ? part / total : 0; }

[[nodiscard]] constexpr std::int64_t divide_up(std::int64_t count, std::int64_t unit) noexcept {
  return count / unit + (count % unit != 0 ? 1 : 0);
}

/// The smallest multiple of `unit` that holds `length`; a `unit` of 0 leaves it as it is.
[[nodiscard]] inline double round_up(double length, double unit) noexcept {
  if (unit == 0) return length;
  const double rounded = product(std::ceil(product(length / unit, 1 - slack)), unit);
  return rounded > length ? rounded : length;
}

/// The decimal of up to six digits that a `float` stands for, where the float is above it: 16.7 for 16.7f. Any other
/// number stays as it is.
[[nodiscard]] inline double as_written(double length) noexcept {
  if (length < 1e-9 || length >= 1e5 || static_cast<float>(length) != length) return length;
  double scale = 10;
  while (length * scale < 1e5) scale *= 10;
  const double decimal = std::round(length * scale) / scale;
  return decimal < length && static_cast<float>(decimal) == length ? decimal : length;
}

/// A sum that keeps its rounding error (Knuth's two-sum, which needs no branch). A plain sum of 100,000 x 0.1 is off
/// by more than the slack.
class exact_sum {
 public:
  exact_sum() = default;
  explicit exact_sum(double value) noexcept : sum_{value} {}

  void add(double value) noexcept {
    const double sum = opaque(sum_ + value);
    const double taken = opaque(sum - sum_);
    error_ += opaque(opaque(sum_ - opaque(sum - taken)) + opaque(value - taken));
    sum_ = sum;
  }

  void merge(exact_sum other) noexcept {
    add(other.sum_);
    error_ += other.error_;
  }

  [[nodiscard]] double value() const noexcept { return sum_ + error_; }

  /// For terms that may be infinite: those leave NaN in the error, and the sum must stay infinite.
  [[nodiscard]] double value_or_infinity() const noexcept { return error_ - error_ == 0 ? value() : sum_; }

 private:
  double sum_ = 0;
  double error_ = 0;
};

}  // namespace snugbatch::detail
