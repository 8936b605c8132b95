#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <ranges>
#include <type_traits>

#include <snugbatch/core/errors.hpp>

namespace snugbatch {

/// The little that tuning needs to know of the data: the span over which limits must be safe, and where within it
/// they should be tight.
class length_profile {
 public:
  /// From the lengths themselves. Throws if one is negative or not finite, or if none is positive.
  template <std::ranges::input_range Samples, class Projection = std::identity>
    requires std::is_arithmetic_v<
        std::remove_cvref_t<std::invoke_result_t<Projection&, std::ranges::range_reference_t<Samples>>>>
  length_profile(Samples&& samples,
                 Projection projection = {}) {  // Implicit: a range of lengths stands for its profile.
    std::int64_t count = 0;
    for (auto&& sample : samples) {
      const auto length = static_cast<double>(std::invoke(projection, sample));
      if (!(length >= 0 && std::isfinite(length))) {
        throw sample_error{count, detail::concat("has length ", length, "; lengths must be finite and not negative")};
      }
      ++count;
      take_in(length);
      mean_ += length;
      mean_square_ += length * length;
    }
    if (longest_ == 0) {
      detail::throw_invalid_argument("there is nothing to tune for: ",
                                     count == 0 ? "there are no samples" : "every length is 0");
    }
    mean_ /= static_cast<double>(count);
    mean_square_ /= static_cast<double>(count);
  }

  /// Lengths spread evenly between two ends. Two integers stand for whole lengths, such as tokens.
  template <class Shortest, class Longest>
    requires std::is_arithmetic_v<Shortest> && std::is_arithmetic_v<Longest>
  length_profile(Shortest shortest, Longest longest) {
    const auto low = static_cast<double>(shortest);
    const auto high = static_cast<double>(longest);
    if (!(low >= 0 && low <= high && high > 0 && std::isfinite(high))) {
      detail::throw_invalid_argument("lengths must run from a shortest of 0 or more up to a positive longest, got ",
                                     low, " to ", high);
    }
    take_in(high);
    take_in(low);
    is_integral_ = std::integral<Shortest> && std::integral<Longest>;
    if (low == 0) {
      shortest_positive_ = is_integral_ ? 1 : high / 1000;
    }
    mean_ = (low + high) / 2;
    mean_square_ = (low * low + low * high + high * high) / 3;
  }

  /// The shortest length.
  [[nodiscard]] double shortest() const noexcept { return shortest_; }
  /// The shortest length above 0.
  [[nodiscard]] double shortest_positive() const noexcept { return shortest_positive_; }
  /// The longest length.
  [[nodiscard]] double longest() const noexcept { return longest_; }
  /// The mean of the lengths.
  [[nodiscard]] double mean() const noexcept { return mean_; }
  /// The mean of their squares.
  [[nodiscard]] double mean_square() const noexcept { return mean_square_; }

  /// Whether every length is an integer. Probing then tries only such lengths.
  [[nodiscard]] bool whole() const noexcept { return is_integral_; }

 private:
  void take_in(double length) noexcept {
    shortest_ = std::min(shortest_, length);
    shortest_positive_ = length > 0 ? std::min(shortest_positive_, length) : shortest_positive_;
    longest_ = std::max(longest_, length);
    is_integral_ = is_integral_ && length == std::floor(length);
  }

  double shortest_ = std::numeric_limits<double>::max();
  double shortest_positive_ = std::numeric_limits<double>::max();
  double longest_ = 0;
  double mean_ = 0;
  double mean_square_ = 0;
  bool is_integral_ = true;
};

}  // namespace snugbatch
