#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/indices.hpp>

namespace snugbatch::detail {

/// Stands for no bound on a time or a load. Sums and small multiples of it are still finite.
inline constexpr double unbounded = 1e290;

/// What one sample takes by itself, or the most that it may take.
struct sample_need {
  double time = unbounded;
  double load = unbounded;  ///< The least `rank_memory` that holds it, or `min_count` like it.

  [[nodiscard]] bool is_within(const sample_need& most) const noexcept {
    return time <= most.time && load <= most.load;
  }
};

/// The samples that have no batch yet, each at its place in an order. It finds the next one that suits a rank without a
/// look at each: a tree holds a lower bound on the needs of every stretch of places.
class sample_pool {
 public:
  /// `needs` are by sample, and must outlive the pool.
  sample_pool(index_vector order, std::span<const sample_need> needs)
      : order_{std::move(order)},
        needs_{needs},
        is_free_(order_.size(), 1),
        leaves_{std::bit_ceil(order_.size() / block + 1)},
        least_(2 * leaves_, sample_need{0, 0}) {}

  [[nodiscard]] std::size_t size() const noexcept { return order_.size(); }
  [[nodiscard]] std::uint32_t sample(std::size_t place) const noexcept { return order_[place]; }
  [[nodiscard]] const sample_need& need(std::size_t place) const noexcept { return needs_[order_[place]]; }

  /// The first free place from `place` on whose sample is within `most`, or else `end`.
  [[nodiscard]] std::size_t first(std::size_t place, std::size_t end, const sample_need& most = {}) {
    while (place < end) {
      const std::size_t leaf = place / block;
      for (; place < std::min(end, (leaf + 1) * block); ++place) {
        if (is_free_[place] != 0 && need(place).is_within(most)) return place;
      }
      if (place == end) break;
      tighten(leaf);
      place = next_leaf(leaf + 1, most) * block;
    }
    return end;
  }

  void take(std::size_t place) noexcept { is_free_[place] = 0; }

  void put_back(std::size_t place) noexcept {
    is_free_[place] = 1;
    for (std::size_t node = leaves_ + place / block; node > 0 && !least_[node].is_within(need(place)); node /= 2)
      least_[node] = lesser(least_[node], need(place));
  }

 private:
  static constexpr std::size_t block = 16;

  [[nodiscard]] static sample_need lesser(const sample_need& one, const sample_need& other) noexcept {
    return {std::min(one.time, other.time), std::min(one.load, other.load)};
  }

  /// Taking a sample leaves the bounds as they are, so a search mends those that have misled it.
  void tighten(std::size_t leaf) noexcept {
    sample_need least{std::numeric_limits<double>::max(), std::numeric_limits<double>::max()};
    for (std::size_t place = leaf * block; place < std::min(size(), (leaf + 1) * block); ++place) {
      if (is_free_[place] != 0) least = lesser(least, need(place));
    }
    for (std::size_t node = leaves_ + leaf; node > 0 && !least.is_within(least_[node]); node /= 2) {
      least_[node] = least;
      least = lesser(least, least_[node ^ 1U]);
    }
  }

  [[nodiscard]] std::size_t next_leaf(std::size_t leaf, const sample_need& most) const noexcept {
    for (std::size_t node = leaf < leaves_ ? leaves_ + leaf : 0; node > 0;) {
      if (!least_[node].is_within(most)) {
        node >>= static_cast<unsigned>(std::countr_one(node));
        if (node > 0) ++node;
      } else if (node < leaves_) {
        node *= 2;
      } else {
        return node - leaves_;
      }
    }
    return leaves_;
  }

  index_vector order_;
  std::span<const sample_need> needs_;
  std::vector<std::uint8_t> is_free_;
  std::size_t leaves_;
  std::vector<sample_need> least_;
};

}  // namespace snugbatch::detail
