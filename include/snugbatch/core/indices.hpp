#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/large_arrays.hpp>

namespace snugbatch::detail {

using index_vector = unfilled_vector<std::uint32_t>;
using index_span = std::span<const std::uint32_t>;

[[nodiscard]] inline index_vector first_indices(std::size_t count) {
  index_vector indices(count);
  std::iota(indices.begin(), indices.end(), 0U);
  return indices;
}

/// Fills `order` with the positions below its size, by their 22-bit keys and then ascending. Each position carries the
/// rest of its key through the first pass, since looking it up again would miss the cache.
template <class Key>
void sort_by_22_bits(index_vector& order, const Key& key_of) {
  std::array<std::uint32_t, 2049> low_starts{};
  std::array<std::uint32_t, 2049> high_starts{};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::uint64_t key = key_of(i) & 0x3fffffU;
    ++low_starts[(key & 2047U) + 1];
    ++high_starts[(key >> 11U) + 1];
  }
  std::partial_sum(low_starts.begin(), low_starts.end(), low_starts.begin());
  std::partial_sum(high_starts.begin(), high_starts.end(), high_starts.begin());
  unfilled_vector<std::uint64_t> carried(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::uint64_t key = key_of(i) & 0x3fffffU;
    carried[low_starts[key & 2047U]++] = key >> 11U << 32U | i;
  }
  for (const std::uint64_t item : carried) order[high_starts[item >> 32U]++] = static_cast<std::uint32_t>(item);
}

/// The positions of non-negative `keys`, largest first. Equal keys keep their order.
[[nodiscard]] inline index_vector largest_first(std::span<const double> keys) {
  index_vector order = first_indices(keys.size());
  const auto before = [&](std::uint32_t a, std::uint32_t b) { return keys[a] != keys[b] ? keys[a] > keys[b] : a < b; };
  if (keys.size() < 512) {
    std::sort(order.begin(), order.end(), before);
    return order;
  }

  // Such doubles order like their bits. Two passes on the leading bits leave only short runs to compare.
  const auto [low, high] = std::minmax_element(keys.begin(), keys.end());
  const std::uint64_t top = bits_of(*high);
  const auto shift = static_cast<unsigned>(std::max(0, static_cast<int>(std::bit_width(top - bits_of(*low))) - 22));
  const auto leading = [&](std::size_t i) { return static_cast<std::uint32_t>((top - bits_of(keys[i])) >> shift); };
  sort_by_22_bits(order, leading);
  constexpr std::ptrdiff_t lead = 32;
  for (auto first = order.begin(); first != order.end();) {
    const std::uint32_t run = leading(*first);
    auto last = first;
    for (; last != order.end() && leading(*last) == run; ++last) {
      if (order.end() - last > lead) prefetch(&keys[last[lead]]);
    }
    if (!std::is_sorted(first, last, before)) std::sort(first, last, before);
    first = last;
  }
  return order;
}

/// `items` by `key(item)`, largest first.
template <class Key>
[[nodiscard]] index_vector sorted_by(index_span items, const Key& key) {
  std::vector<double> keys(items.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = key(items[i]);
  index_vector sorted = largest_first(keys);
  for (std::uint32_t& item : sorted) item = items[item];
  return sorted;
}

/// The first value in (low, high] at which `holds` is true, given that it is false at `low` and true at `high`.
template <class Integer, class Predicate>
[[nodiscard]] Integer bisect(Integer low, Integer high, const Predicate& holds) {
  while (high - low > 1) {
    const Integer middle = low + (high - low) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

/// The largest count that is not `too_many`, or else 1. A good `guess` makes it two questions.
template <class Integer, class Predicate>
[[nodiscard]] Integer last_allowed(Integer guess, const Predicate& too_many) {
  Integer low = guess;
  Integer high = low + 1;
  if (low > 1 && too_many(low)) {
    high = low--;
    for (Integer stride = 2; low > 1 && too_many(low); stride *= 2) {
      high = std::exchange(low, low > stride ? low - stride : 1);
    }
  } else {
    for (Integer stride = 2; !too_many(high); stride *= 2) low = std::exchange(high, high + stride);
  }
  return bisect(low, high, too_many) - 1;
}

}  // namespace snugbatch::detail
