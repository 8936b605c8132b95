#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include <snugbatch/core/collect.hpp>

namespace snugbatch {

/// A stretch of one sample, in the unit of its length. Plan pieces by the projection `&piece::length`.
struct piece {
  std::size_t index = 0;  ///< The sample's position in the input.
  double start = 0;       ///< Where the piece begins. It is 0 in a sample's first piece, which truncation would keep.
  double stop = 0;        ///< Where it ends, and the sample's next piece begins.

  /// `stop - start`.
  [[nodiscard]] constexpr double length() const noexcept { return stop - start; }

  friend constexpr bool operator==(const piece&, const piece&) = default;
};

namespace detail {

[[nodiscard]] inline std::size_t count_pieces(const length_table& lengths, double max_length) {
  double count = 0;
  for (const double length : lengths.values()) count += std::max(1.0, std::ceil(length / max_length));
  if (count > static_cast<double>(most_samples)) {
    throw_invalid_argument("pieces of ", max_length, " would number ", count, ", but a plan holds at most ",
                           most_samples, " samples; give their length in the samples' own unit");
  }
  return static_cast<std::size_t>(count);
}

[[nodiscard]] inline std::vector<piece> cut_table(const length_table& lengths, double max_length) {
  if (!(max_length > 0 && max_length <= largest_length)) {
    throw_invalid_argument("the length to cut to must be positive and finite, got ", max_length);
  }
  if (lengths.axes() != 1) {
    throw_invalid_argument("samples with ", lengths.axes(),
                           " lengths cannot be cut, as nothing says which parts of them belong together; cut by one");
  }
  // Budgets allow for as much rounding, so 0.9 gives three pieces of 0.3 and no sliver.
  const double allowed = product(max_length, 1 + slack / 2);
  std::vector<piece> pieces;
  pieces.reserve(count_pieces(lengths, max_length));
  for (std::size_t index = 0; index < lengths.size(); ++index) {
    double start = 0;
    for (std::int64_t count = 1; lengths.length(index) - start > allowed; ++count) {
      double stop = product(static_cast<double>(count), max_length);
      if (stop - start > allowed) stop = start + max_length;
      if (stop - start > allowed) stop = std::nextafter(stop, start);
      pieces.push_back({.index = index, .start = std::exchange(start, stop), .stop = stop});
    }
    pieces.push_back({.index = index, .start = start, .stop = lengths.length(index)});
  }
  return pieces;
}

}  // namespace detail

/// Cuts each sample that is longer than `max_length` into pieces of that length and a rest, which a sampler then plans
/// as samples. Every other sample is one piece. The pieces are in the samples' order and cover each exactly once.
/// `projection` gives each sample's length, on one axis. A duration counts in seconds.
template <class Samples, class Projection, detail::amount Length>
[[nodiscard]] std::vector<piece> cut_long(Samples&& samples, const Projection& projection, Length max_length) {
  return detail::cut_table(detail::collect_lengths(std::forward<Samples>(samples), projection),
                           detail::value_of(max_length));
}

/// As above, for a range of the lengths themselves.
template <class Samples, detail::amount Length>
[[nodiscard]] std::vector<piece> cut_long(Samples&& samples, Length max_length) {
  return cut_long(std::forward<Samples>(samples), std::identity{}, max_length);
}

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
