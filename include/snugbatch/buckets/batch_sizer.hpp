#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <snugbatch/constraints/limit_set.hpp>

namespace snugbatch::detail {

/// How many samples go in a batch, given the limits and `size_multiple`.
struct batch_sizer {
  const limit_set* limits = nullptr;
  std::int64_t most = 1;  ///< More than there are samples: what a batch of zeros holds.
  std::int64_t multiple = 1;

  /// Rounds down what `fitting(scale)` says would fit. A scaled-down budget never takes a batch below the multiple,
  /// nor does anything below `min_count`.
  template <class Fitting>
  [[nodiscard]] std::int64_t rounded(double scale, const Fitting& fitting) const {
    const std::int64_t count = fitting(scale);
    const std::int64_t least = divide_up(limits->least(), multiple) * multiple;
    if (count >= least) return count - count % multiple;
    return scale < 1 ? std::min(least, fitting(1.0)) : count;
  }

  [[nodiscard]] std::int64_t size_at(const sample_lengths& top, double scale = 1, std::int64_t guess = 1) const {
    return rounded(scale, [&](double budget) { return limits->capacity(top, most, budget, guess); });
  }

  /// The same at the full budget, from a guess of its own.
  [[nodiscard]] std::int64_t full_size_at(const sample_lengths& top) const {
    const double load = std::max(limits->load(batch_shape::uniform(1, top)), 1 / static_cast<double>(most));
    return size_at(top, 1.0, static_cast<std::int64_t>(1 / load));
  }
};

/// How random the batches must be.
struct repeat_goal {
  /// About what the usual 30 to 100 buckets give on a hundred hours of speech.
  double rate = 0.05;
  /// The rate is given up where it would take this many times the fewest possible batches.
  std::optional<double> most_batches = 1.15;
};

}  // namespace snugbatch::detail
