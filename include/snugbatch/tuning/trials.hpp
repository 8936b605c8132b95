#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace snugbatch {

/// One batch shape that probing ran, and what came of it.
struct trial {
  std::int64_t count = 0;        ///< The number of samples.
  double longest = 0;            ///< The length that they were padded to.
  bool fitted = false;           ///< Whether the batch fitted in memory.
  std::optional<double> memory;  ///< The bytes used, if the function told.
  double seconds = 0;            ///< How long it ran.
};

namespace detail {

inline constexpr int most_trials = 60;

struct trial_answer {
  bool ran = false;
  std::optional<double> memory;
  std::optional<double> seconds{};  ///< For a function that does more than the step, and so times itself.
};
using trial_function = std::function<trial_answer(std::int64_t, double)>;

}  // namespace detail
}  // namespace snugbatch
