#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <snugbatch/core/lengths.hpp>
#include <snugbatch/core/range_v3.hpp>

// Neither kind of range includes the other: the standard rejects range-v3's 64-bit iota, and range-v3 rejects move-only
// iterators. A source may be either.
namespace snugbatch::detail {

template <class Source>
concept input_source = std::ranges::input_range<Source&> || ranges::input_range<Source&>;

template <class Source>
concept multi_pass_source = std::ranges::forward_range<Source&> || ranges::forward_range<Source&>;

template <class Source>
concept sized_source = requires(Source& source) { static_cast<std::uint64_t>(ranges::size(source)); };

template <class Source>
concept indexed_source =
    sized_source<Source> && (std::ranges::random_access_range<Source&> || ranges::random_access_range<Source&>);

template <class Source>
concept seekable_source = requires(Source& source) { source.seek(std::int64_t{}); };

/// For a single-pass view of ours whose `begin()` starts afresh.
template <class Source>
inline constexpr bool starts_again = false;

template <class Source>
concept restartable_source =
    multi_pass_source<Source> || seekable_source<Source> || starts_again<std::remove_cvref_t<Source>>;

template <input_source Source>
[[nodiscard]] auto begin_of(Source& source) {
  if constexpr (std::ranges::range<Source&>) {
    return std::ranges::begin(source);
  } else {
    return ranges::begin(source);
  }
}

template <input_source Source>
[[nodiscard]] auto end_of(Source& source) {
  if constexpr (std::ranges::range<Source&>) {
    return std::ranges::end(source);
  } else {
    return ranges::end(source);
  }
}

template <sized_source Source>
[[nodiscard]] std::int64_t size_of(Source& source) {
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>(static_cast<std::uint64_t>(ranges::size(source)), INT64_MAX));
}

template <class Source>
using source_iterator = decltype(begin_of(std::declval<Source&>()));

template <class Source>
using source_reference = std::iter_reference_t<source_iterator<Source>>;

template <class Source>
using source_sample = std::iter_value_t<source_iterator<Source>>;

template <class Source, class Projection>
concept measurable =
    input_source<Source> &&
    length_like<std::invoke_result_t<const Projection&, std::remove_reference_t<source_reference<Source>>&>>;

template <class Source, class Projection>
consteval bool require_measurable() {
  constexpr bool given_lengths = measurable<Source, Projection>;  // Named, to keep the compiler's message short.
  static_assert(
      given_lengths,
      "snugbatch: the samples must be a range of lengths (numbers or durations, or pairs, tuples or arrays of up to "
      "four), or a range of anything with a projection such as &Cut::duration that gives one");
  return given_lengths;
}

}  // namespace snugbatch::detail
