#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/lengths.hpp>

namespace snugbatch::detail {

struct bucket {
  std::int64_t count = 0;
  sample_lengths top;  ///< No sample in the bucket is longer, on any axis.
};

/// Which bucket each sample is in. Samples carry labels, so that merging buckets need not visit the samples.
struct grouping {
  unfilled_vector<std::uint16_t> labels;
  std::vector<std::uint16_t> bucket_of_label;
  std::vector<bucket> buckets;   ///< Longest first; none is empty.
  std::size_t first_shared = 0;  ///< 1 where bucket 0 holds the oversize samples, else 0.

  [[nodiscard]] std::uint16_t bucket_of(std::size_t sample) const noexcept { return bucket_of_label[labels[sample]]; }
};

/// Numbers the buckets that are not empty, given one for each label.
inline void keep_occupied(grouping& groups, std::vector<bucket> by_label) {
  groups.bucket_of_label.assign(by_label.size(), 0);
  std::size_t kept = 0;
  for (std::size_t label = 0; label < by_label.size(); ++label) {
    if (by_label[label].count == 0) continue;
    groups.bucket_of_label[label] = static_cast<std::uint16_t>(kept);
    by_label[kept++] = by_label[label];
  }
  by_label.resize(kept);
  groups.buckets = std::move(by_label);
}

/// Groups the samples by `label_of(sample)`, a number below `label_count` that is lowest for the longest.
template <class Label>
[[nodiscard]] grouping group_by(const length_table& table, std::size_t label_count, const Label& label_of) {
  grouping groups;
  groups.labels.resize(table.size());
  sample_lengths zeros = table.longest();
  for (int axis = 0; axis < table.axes(); ++axis) zeros[axis] = 0;
  std::vector<bucket> by_label(label_count, bucket{0, zeros});
  for (std::size_t sample = 0; sample < table.size(); ++sample) {
    const auto label = static_cast<std::uint16_t>(label_of(sample));
    groups.labels[sample] = label;
    bucket& home = by_label[label];
    ++home.count;
    for (int axis = 0; axis < table.axes(); ++axis)
      home.top[axis] = std::max(home.top[axis], table.length(sample, axis));
  }
  keep_occupied(groups, std::move(by_label));
  return groups;
}

/// A histogram of one axis in cells of about 0.1%, from which edges are chosen without a sort.
[[nodiscard]] inline grouping group_finely(const length_table& table, unsigned coarser_by = 0) {
  // The exponent and 10 bits of the fraction, rounded up so that a round length is the top of its cell.
  const unsigned dropped_bits = 42 + coarser_by;
  const auto key = [dropped_bits](std::uint64_t bits) {
    return (bits + ((std::uint64_t{1} << dropped_bits) - 1)) >> dropped_bits;
  };
  constexpr std::uint64_t last_cell = 24 * 1024;  // Shorter than this, 2^-24 of the longest, is as good as 0.
  struct cell {
    std::int64_t count = 0;
    std::uint64_t top = 0;
  };

  grouping groups;
  groups.labels.resize(table.size());
  std::vector<cell> cells;
  std::size_t cell_count = 0;
  const std::uint64_t top_key = key(bits_of(table.longest()[0]));
  std::uint16_t* label = groups.labels.data();
  for (const double length : table.values()) {
    const std::uint64_t bits = bits_of(length);
    const auto index = static_cast<std::size_t>(std::min(top_key - key(bits), last_cell));
    if (index >= cell_count) cells.resize(cell_count = index + 1);
    ++cells[index].count;
    cells[index].top = std::max(cells[index].top, bits);
    *label++ = static_cast<std::uint16_t>(index);
  }

  groups.bucket_of_label.resize(cell_count);
  groups.buckets.reserve(std::min(cell_count, table.size()));
  for (std::size_t index = 0; index < cell_count; ++index) {
    if (cells[index].count == 0) continue;
    groups.bucket_of_label[index] = static_cast<std::uint16_t>(groups.buckets.size());
    groups.buckets.push_back({cells[index].count, from_bits(cells[index].top)});
  }
  return groups;
}

/// Joins each bucket that is not in `starts` (ascending) to the one before it.
inline void merge_buckets(grouping& groups, const std::vector<std::size_t>& starts) {
  std::vector<bucket> merged;
  std::vector<std::uint16_t> renumbered(groups.buckets.size());
  auto next = starts.begin();
  for (std::size_t old = 0; old < groups.buckets.size(); ++old) {
    const bool listed = next != starts.end() && *next == old;
    if (listed) ++next;
    if (listed || old <= groups.first_shared) merged.push_back({0, groups.buckets[old].top});
    merged.back() = {merged.back().count + groups.buckets[old].count,
                     longer_of(merged.back().top, groups.buckets[old].top)};
    renumbered[old] = static_cast<std::uint16_t>(merged.size() - 1);
  }
  for (std::uint16_t& number : groups.bucket_of_label) number = renumbered[number];
  groups.buckets = std::move(merged);
}

/// Adds an edge on the first axis.
inline void add_edge(grouping& groups, const length_table& table, double edge) {
  const std::size_t first_shared = groups.first_shared;
  groups = group_by(table, groups.buckets.size() + 1, [&](std::size_t sample) {
    const std::size_t old = groups.bucket_of(sample);
    return old + (old >= first_shared && table.length(sample) <= edge ? 1U : 0U);
  });
  groups.first_shared = first_shared;
}

/// Moves the `oversize` samples (ascending) into a first bucket of their own.
inline void set_apart(grouping& groups, const length_table& table, const index_vector& oversize) {
  if (oversize.empty()) return;
  groups = group_by(table, groups.buckets.size() + 1, [&](std::size_t sample) {
    return std::binary_search(oversize.begin(), oversize.end(), sample) ? 0 : groups.bucket_of(sample) + 1;
  });
  groups.first_shared = 1;
}

/// The share of the buckets' room that their samples leave empty.
[[nodiscard]] inline double looseness(const grouping& groups, const length_table& table) {
  double room = 0;
  for (const bucket& each : groups.buckets) room += product(static_cast<double>(each.count), sum_of_axes(each.top));
  return ratio(room - sum_of_axes(table.total()), room);
}

/// Of `count` samples batched `size` at a time, how many samples' worth of batch-mates meet again next epoch.
[[nodiscard]] inline double expected_repeats(double count, double size) noexcept {
  if (size <= 1) return 0;
  return count <= size ? count : product(count, size - 1) / (count - 1);
}

}  // namespace snugbatch::detail
