#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <vector>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/lengths.hpp>

namespace snugbatch::detail {

/// Tells whether a unit of weight counts the same in the loss in every tenth of the lengths.
class weight_by_tenth {
 public:
  /// The tenths are those of `samples`, on one axis.
  weight_by_tenth(const length_table& table, index_span samples, int axis) {
    constexpr std::size_t enough_for_edges = 1U << 16U;
    const std::size_t stride = samples.size() / enough_for_edges + 1;
    std::vector<double> some;
    for (std::size_t at = 0; at < samples.size(); at += stride) some.push_back(table.length(samples[at], axis));
    std::sort(some.begin(), some.end());
    for (std::size_t i = 0; i < edges_.size() && !some.empty(); ++i) edges_[i] = some[(i + 1) * some.size() / tenths];
  }

  /// A sample, each unit of whose weight counts `factor` in the loss.
  void add(double length, double weight, double factor) noexcept {
    // Equal lengths that span a whole tenth are a part of their own, so that they cannot hide their neighbours.
    std::size_t below = 0;
    std::size_t up_to = 0;
    for (const double edge : edges_) {
      below += edge < length ? 1 : 0;
      up_to += edge <= length ? 1 : 0;
    }
    part& own = parts_[up_to - below > 1 ? tenths + below : up_to];
    own.weight += weight;
    own.counted += product(weight, factor);
  }

  [[nodiscard]] bool is_even() const noexcept {
    constexpr double within = 1.05;
    double least = std::numeric_limits<double>::max();
    double most = 0;
    for (const part& each : parts_) {
      if (each.weight == 0) continue;
      least = std::min(least, each.counted / each.weight);
      most = std::max(most, each.counted / each.weight);
    }
    return most / within <= least;
  }

 private:
  static constexpr std::size_t tenths = 10;

  struct part {
    double weight = 0;
    double counted = 0;
  };

  std::array<double, tenths - 1> edges_{};
  std::array<part, 2 * tenths> parts_{};
};

}  // namespace snugbatch::detail
