#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/large_arrays.hpp>
#include <snugbatch/core/lengths.hpp>

namespace snugbatch {

/// All that a cost model may know of a batch: its size and, on each axis, the longest, the total and the total of
/// squares. Asking for an axis that the samples lack throws.
class batch_shape {
 public:
  /// `count` samples of the same lengths.
  [[nodiscard]] static batch_shape uniform(std::int64_t count, const sample_lengths& lengths) noexcept {
    batch_shape shape;
    shape.size_ = count;
    shape.axes_ = lengths.axes();
    for (int axis = 0; axis < lengths.axes() && count > 0; ++axis) {
      const double total = detail::product(static_cast<double>(count), lengths[axis]);
      shape.extents_[static_cast<std::size_t>(axis)] = {lengths[axis], detail::exact_sum{total},
                                                        detail::exact_sum{detail::product(total, lengths[axis])}};
    }
    return shape;
  }

  /// Adds one sample.
  void add(const sample_lengths& lengths) noexcept {
    ++size_;
    axes_ = std::max(axes_, lengths.axes());
    for (int axis = 0; axis < lengths.axes(); ++axis) extents_[static_cast<std::size_t>(axis)].add(lengths[axis]);
  }

  /// Adds the samples of `table` at `indices`.
  void add(const length_table& table, std::span<const std::uint32_t> indices) noexcept {
    size_ += std::ssize(indices);
    axes_ = std::max(axes_, table.axes());
    for (int axis = 0; axis < table.axes(); ++axis) {
      extent grown = extents_[static_cast<std::size_t>(axis)];
      for (const std::uint32_t sample : indices) grown.add(table.length(sample, axis));
      extents_[static_cast<std::size_t>(axis)] = grown;
    }
  }

  /// The number of samples.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// How many lengths each sample has, from 1 to 4.
  [[nodiscard]] int axes() const noexcept { return axes_; }
  /// The longest length on that axis.
  [[nodiscard]] double longest(int axis = 0) const { return on(axis).longest; }
  /// The sum of the lengths on that axis.
  [[nodiscard]] double total(int axis = 0) const { return on(axis).total.value(); }
  /// The sum of their squares.
  [[nodiscard]] double total_squares(int axis = 0) const { return on(axis).squares.value(); }

 private:
  struct extent {
    double longest = 0;
    detail::exact_sum total;
    detail::exact_sum squares;

    void add(double length) noexcept {
      longest = std::max(longest, length);
      total.add(length);
      squares.add(detail::product(length, length));
    }
  };

  [[nodiscard]] const extent& on(int axis) const {
    return extents_[detail::checked_axis(axis, size_ == 0 ? max_axes : axes_)];
  }

  std::array<extent, max_axes> extents_{};
  std::int64_t size_ = 0;
  int axes_ = 1;
};

/// The shape of a batch written out, for tests: `shape_of({3.0, 4.0})`, or `shape_of({{300, 20}, {410, 25}})`. One
/// number is a sample on one axis, and a list of them is a sample on several.
[[nodiscard]] inline batch_shape shape_of(std::initializer_list<sample_lengths> samples) noexcept {
  batch_shape shape;
  for (const sample_lengths& sample : samples) shape.add(sample);
  return shape;
}

/// The tensor that a batch is padded to: its rows, and its length on each axis.
struct padded_shape {
  std::int64_t size = 0;     ///< The number of rows.
  sample_lengths lengths{};  ///< What each row is padded to, on each axis.

  friend bool operator==(const padded_shape&, const padded_shape&) = default;
};

namespace detail {

/// Asks for lengths that will soon be read. Once a table outgrows the cache, waiting for each takes most of the time.
inline void prefetch_lengths(const length_table& table, index_span indices) noexcept {
  const auto axes = static_cast<std::size_t>(table.axes());
  for (const std::uint32_t sample : indices) prefetch(&table.values()[sample * axes]);
}

[[nodiscard]] inline batch_shape shape_at(const length_table& table, index_span indices) noexcept {
  batch_shape shape;
  shape.add(table, indices);
  return shape;
}

[[nodiscard]] inline sample_lengths longest_at(const length_table& table, index_span indices) noexcept {
  sample_lengths box = table.longest();
  for (int axis = 0; axis < table.axes(); ++axis) {
    double longest = 0;
    for (const std::uint32_t sample : indices) longest = std::max(longest, table.length(sample, axis));
    box[axis] = longest;
  }
  return box;
}

}  // namespace detail
}  // namespace snugbatch
