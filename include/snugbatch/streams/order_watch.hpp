#pragma once

#include <cstddef>

#include <snugbatch/core/lengths.hpp>

namespace snugbatch::detail {

/// Notices a source whose lengths vary more from window to window than a shuffled one's would.
class order_watch {
 public:
  void add(const length_table& window, std::size_t samples) {
    if (samples == 0) return;
    if (count_ == 0) origin_ = window.length(0);
    double sum = 0;
    for (std::size_t sample = 0; sample < samples; ++sample) {
      const double length = window.length(sample) - origin_;
      sum += length;
      squares_ += length * length;
    }
    sum_ += sum;
    between_ += sum * sum / static_cast<double>(samples);
    count_ += static_cast<double>(samples);
    ++windows_;
  }

  /// The share of the variance in length that lies between windows, less what chance would put there.
  [[nodiscard]] double share() const noexcept {
    const double level = ratio(sum_ * sum_, count_);
    return ratio(between_ - level, squares_ - level) - ratio(4 * windows_, count_);
  }

 private:
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double between_ = 0;
  double count_ = 0;
  double windows_ = 0;
};

}  // namespace snugbatch::detail
