#pragma once

#include <cstdlib>
#include <string_view>

#include <snugbatch/core/errors.hpp>

namespace snugbatch {

/// How a sum or mean adds up.
enum class accumulation {
  plain,  ///< In the values' own type, as a hand-written loop would. Integers wrap round.
  safe,   ///< Smaller floats in double, double with compensation, integers in 64 checked bits.
};

/// What the environment variable SNUGBATCH_SAFE_ACCUMULATION says now: 0 is plain, 1 or unset is safe. Any other value
/// throws std::invalid_argument. It is read each time that a sum starts, and never changes a plan.
[[nodiscard]] inline accumulation default_accumulation() {
  const char* const value = std::getenv("SNUGBATCH_SAFE_ACCUMULATION");
  if (value == nullptr || std::string_view{value} == "1") {
    return accumulation::safe;
  }
  if (std::string_view{value} != "0") {
    detail::throw_invalid_argument("the environment variable SNUGBATCH_SAFE_ACCUMULATION must be 0 or 1, got \"", value,
                                   "\"; unset it for the default, 1");
  }
  return accumulation::plain;
}

}  // namespace snugbatch
