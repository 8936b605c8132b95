#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/choices.hpp>
#include <snugbatch/core/errors.hpp>

namespace snugbatch::cluster::detail {

using snugbatch::detail::concat;
using snugbatch::detail::ratio;
using snugbatch::detail::throw_invalid_argument;

// Within these bounds no formula of the model overflows or divides by zero, and counts are exact as doubles.
inline constexpr double smallest_quantity = 1e-9;
inline constexpr double largest_quantity = 1e12;
inline constexpr std::int64_t largest_count = 1'000'000'000'000'000;

/// `owner` starts the message, as in `server "mine": `; it may be empty.
inline void check_quantity(std::string_view owner, std::string_view name, double value, double least,
                           double most = largest_quantity) {
  if (!(value >= least && value <= most)) {  // Negated so that NaN is refused too.
    throw_invalid_argument(owner, name, " must be between ", least, " and ", most, ", got ", value);
  }
}

inline void check_count(std::string_view owner, std::string_view name, std::int64_t value) {
  if (value < 1) throw_invalid_argument(owner, name, " must be at least 1, got ", value);
  if (value > largest_count) throw_invalid_argument(owner, name, " must be at most 1e15, got ", value);
}

template <class... Where>
void check_time(double ms, const Where&... where) {
  if (!(ms >= 0 && std::isfinite(ms))) throw_invalid_argument(where..., " must be finite and not negative, got ", ms);
}

template <class... Where>
void check_slowdown(double slowdown, const Where&... where) {
  if (!(slowdown > 0 && std::isfinite(slowdown))) {
    throw_invalid_argument(where..., " must be finite and above 0 (1 is normal speed), got ", slowdown);
  }
}

inline void check_no_overflow(double figure) {
  if (!std::isfinite(figure)) throw_invalid_argument("the times are too large to add up; check that they are in ms");
}

/// The entry of `known` with that name, which errors put in double quotes, as a profile's file does.
template <class Entries>
[[nodiscard]] auto find_named(const Entries& known, std::string_view name, std::string_view setting) {
  return known[snugbatch::detail::index_named(known, name, setting, &Entries::value_type::name, '"')];
}

template <class Choices>
[[nodiscard]] auto parse_named(const Choices& choices, std::string_view name, std::string_view setting) {
  return choices[snugbatch::detail::index_named(choices, name, setting, [](auto choice) { return to_string(choice); })];
}

}  // namespace snugbatch::cluster::detail
