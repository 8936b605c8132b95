#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/cycle.hpp>
#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

namespace snugbatch::detail {

/// The samples of each source, longest first.
class source_members {
 public:
  source_members() = default;

  /// Those that are `skipped` are `passed_over`.
  template <class SourceOf>
  source_members(const measured_samples& samples, index_span skipped, std::size_t sources, const SourceOf& source_of)
      : starts_(sources + 1, 0), members_(samples.table->size()) {
    for (std::size_t sample = 0; sample < members_.size(); ++sample) ++starts_[source_of(samples.origin(sample)) + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<std::size_t> ends = starts_;
    for (const member each : roughly_longest_first(samples, source_of)) {
      prefetch(&members_[std::min(ends[each.source] + ahead, members_.size() - 1)]);
      const bool is_skipped = std::binary_search(skipped.begin(), skipped.end(), each.origin);
      members_[ends[each.source]++] = is_skipped ? passed_over : each.origin;
    }
  }

  [[nodiscard]] index_span of(std::size_t source) const noexcept {
    return index_span{members_}.subspan(starts_[source], starts_[source + 1] - starts_[source]);
  }

 private:
  /// How many places before its use scattered memory is asked for.
  static constexpr std::size_t ahead = 32;

  struct member {
    std::uint32_t origin;
    std::uint32_t source;
  };

  /// To within a percent, in one pass. Each carries its source, since looking that up later would miss the cache.
  template <class SourceOf>
  [[nodiscard]] static unfilled_vector<member> roughly_longest_first(const measured_samples& samples,
                                                                     const SourceOf& source_of) {
    const length_table& table = *samples.table;
    const auto member_at = [&](std::size_t sample) {
      return member{samples.origin(sample), source_of(samples.origin(sample))};
    };
    unfilled_vector<member> sorted(table.size());
    constexpr std::size_t few_enough_to_sort = 1U << 18U;
    if (table.size() <= few_enough_to_sort) {
      std::ranges::transform(longest_first(table), sorted.begin(), member_at);
      return sorted;
    }
    constexpr unsigned dropped_bits = 45;
    constexpr std::size_t levels = 2048;
    const std::uint64_t top = bits_of(sum_of_axes(table.longest())) >> dropped_bits;
    const auto level_of = [&](std::size_t sample) {
      const double length = table.axes() == 1 ? table.length(sample) : sum_of_axes(table.row(sample));
      return std::min<std::uint64_t>(top - (bits_of(length) >> dropped_bits), levels - 1);
    };
    index_vector next(levels + 1, 0);
    for (std::size_t sample = 0; sample < sorted.size(); ++sample) ++next[level_of(sample) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (std::size_t sample = 0; sample < sorted.size(); ++sample) {
      const std::size_t place = next[level_of(sample)]++;
      prefetch(&sorted[std::min(place + ahead, sorted.size() - 1)]);
      sorted[place] = member_at(sample);
    }
    return sorted;
  }

  std::vector<std::size_t> starts_;
  index_vector members_;
};

/// Each sample as many `times` as it has, ascending.
[[nodiscard]] inline index_vector listed(const index_vector& times) {
  // A few are always written and the spare ones overwritten, since a branch on each count would often be missed.
  constexpr std::uint32_t always = 4;
  const std::size_t total = std::reduce(times.begin(), times.end(), std::size_t{0});
  index_vector drawn(total + always);
  auto next = drawn.begin();
  for (std::uint32_t sample = 0; sample < times.size(); ++sample) {
    const std::uint32_t copies = times[sample];
    std::fill_n(next, always, sample);
    if (copies > always) std::fill_n(next, copies, sample);
    next += copies;
  }
  drawn.resize(total);
  return drawn;
}

/// Adds to `times` as many of a source's `members` as `count`, which are no shorter, one for one, than any part of
/// them that is within `stray` samples of even. Returns the shortest.
inline std::uint32_t add_longest_part(index_span members, std::uint64_t count, std::uint64_t stray,
                                      index_vector& times) {
  constexpr std::size_t ahead = 32;
  const std::uint64_t most_each = count / members.size() + (stray == 0 ? 0 : 2);
  // The even share so far is place x count / size, rounded up. A running remainder spares a division at each place.
  const std::uint64_t quotient = count / members.size();
  const std::uint64_t part = count % members.size();
  std::uint64_t even = 0;
  std::uint64_t remainder = members.size() - 1;
  std::uint64_t place = 0;
  for (std::uint64_t taken = 0; taken < count; ++place) {
    remainder += part;
    const std::uint64_t carry = remainder >= members.size() ? 1 : 0;
    remainder -= carry * members.size();
    even += quotient + carry;
    const std::uint64_t wanted = std::min(std::min(even + stray, (place + 1) * most_each), count);
    prefetch(&times[members[std::min<std::size_t>(place + 1 + ahead, members.size() - 1)]]);
    times[members[place]] = static_cast<std::uint32_t>(wanted - std::exchange(taken, wanted));
  }
  return members[place - 1];
}

}  // namespace snugbatch::detail
