#pragma once

#include <cstdint>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/batch_shape.hpp>

namespace snugbatch {

/// What one padded batch took: its peak memory in bytes, or its step time.
struct measurement {
  std::int64_t count = 0;  ///< The number of samples.
  double longest = 0;      ///< The length that they were padded to.
  double value = 0;        ///< The bytes or the time.
};

/// Memory or time as `fixed + count * (per_sample + linear * longest + quadratic * longest^2)`, on the first axis.
/// It is a cost model, for at_most() and balance_by(), as long as no term is negative.
struct batch_model {
  double fixed = 0;       ///< What is needed with no batch at all, such as the weights' memory.
  double per_sample = 0;  ///< What each sample adds, whatever its length.
  double linear = 0;      ///< What each sample adds for each unit of padded length.
  double quadratic = 0;   ///< What each sample adds for each unit of padded length squared.

  /// What each further sample adds to a batch padded to `longest`.
  [[nodiscard]] double sample_cost(double longest) const noexcept {
    return per_sample + detail::product(longest, linear + detail::product(quadratic, longest));
  }

  /// The memory or time of `count` samples padded to `longest`.
  [[nodiscard]] double predict(double count, double longest) const noexcept {
    return fixed + detail::product(count, sample_cost(longest));
  }

  /// `predict` for a batch of this shape.
  [[nodiscard]] double cost(const batch_shape& shape) const noexcept {
    return predict(static_cast<double>(shape.size()), shape.longest());
  }
};

namespace detail {

[[nodiscard]] inline batch_model scaled(const batch_model& model, double factor) noexcept {
  return {model.fixed * factor, model.per_sample * factor, model.linear * factor, model.quadratic * factor};
}

}  // namespace detail
}  // namespace snugbatch
