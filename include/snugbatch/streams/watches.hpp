#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/core/plan_data.hpp>

// What a stream notices of its source, so as to warn of it. No plan depends on these.
namespace snugbatch::detail {

/// Notices a source whose lengths vary more from buffer to buffer than a shuffled one's would.
class order_watch {
 public:
  void add(double length, std::int64_t buffer_size) noexcept {
    if (count_ == 0) origin_ = length;
    length -= origin_;
    open_sum_ += length;
    squares_ += length * length;
    ++count_;
    if (++open_count_ < static_cast<double>(buffer_size)) return;
    sum_ += open_sum_;
    between_ += open_sum_ * open_sum_ / open_count_;
    open_sum_ = open_count_ = 0;
    ++buffers_;
  }

  /// The share of the variance in length that lies between buffers, less what chance would put there.
  [[nodiscard]] double share() const noexcept {
    const double sum = sum_ + open_sum_;
    const double level = ratio(sum * sum, count_);
    const double between = between_ + ratio(open_sum_ * open_sum_, open_count_);
    return ratio(between - level, squares_ - level) - ratio(4 * (buffers_ + 1), count_);
  }

 private:
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double between_ = 0;
  double count_ = 0;
  double buffers_ = 0;
  double open_sum_ = 0;
  double open_count_ = 0;
};

/// Notices how much of the stream `oversize_policy::skip` leaves out.
struct skip_watch {
  std::int64_t samples = 0;
  double length = 0;
  double length_read = 0;

  void add(const sample_lengths& skipped) noexcept {
    ++samples;
    length += sum_of_axes(skipped);
  }
};

/// Notices samples that the shapes of `max_shapes` suit much less well than they did at first.
class shape_watch {
 public:
  void add(const length_table& held, const std::vector<padded_shape>& shapes) {
    constexpr std::size_t looks = 256;
    if (shapes.empty() || held.size() < looks) return;
    double real = 0;
    double padded = 0;
    for (std::size_t look = 0; look < looks; ++look) {
      const sample_lengths lengths = held.row(look * held.size() / looks);
      const padded_shape* shape = shortest_shape_holding(shapes, lengths);
      real += sum_of_axes(lengths);
      padded += sum_of_axes(shape != nullptr ? shape->lengths : lengths);
    }
    const double padding = 1 - ratio(real, padded);
    least_ = std::min(least_, padding);
    worst_ = std::max(worst_, padding);
  }

  /// The share of padding, if it has grown much.
  [[nodiscard]] std::optional<double> grown_to() const noexcept {
    constexpr double much = 0.12;
    return worst_ > least_ + much ? std::optional{worst_} : std::nullopt;
  }

 private:
  double least_ = 1;
  double worst_ = 0;
};

}  // namespace snugbatch::detail
