#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace snugbatch::detail {

/// The positions below `size` that are not yet taken, with a quick way to the next one.
class free_positions {
 public:
  explicit free_positions(std::size_t size) : size_{size} {
    for (std::size_t bits = size; bits > 0; bits = bits > 64 ? levels_.back().size() : 0) {
      levels_.emplace_back((bits + 63) / 64, ~std::uint64_t{0}).back() >>= (64 - bits % 64) % 64;
    }
  }

  [[nodiscard]] bool has(std::size_t position) const noexcept {
    return (levels_[0][position / 64] >> position % 64 & 1U) != 0;
  }

  void take(std::size_t position) noexcept {
    for (std::vector<std::uint64_t>& level : levels_) {
      if ((level[position / 64] &= ~(std::uint64_t{1} << position % 64)) != 0) return;
      position /= 64;
    }
  }

  void put_back(std::size_t position) noexcept {
    for (std::vector<std::uint64_t>& level : levels_) {
      level[position / 64] |= std::uint64_t{1} << position % 64;
      position /= 64;
    }
  }

  /// The first free position from `position` on, or the size if there is none.
  [[nodiscard]] std::size_t next(std::size_t position) const noexcept {
    std::size_t level = 0;
    for (;; position = position / 64 + 1, ++level) {
      if (level == levels_.size() || position / 64 >= levels_[level].size()) return size_;
      if (const std::uint64_t word = levels_[level][position / 64] >> position % 64; word != 0) {
        position += static_cast<std::size_t>(std::countr_zero(word));
        break;
      }
    }
    while (level-- > 0) position = position * 64 + static_cast<std::size_t>(std::countr_zero(levels_[level][position]));
    return position;
  }

 private:
  std::size_t size_;
  std::vector<std::vector<std::uint64_t>> levels_;  ///< Each bit says whether a word of the level below has any.
};

}  // namespace snugbatch::detail
