#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <snugbatch/buckets/grouping.hpp>
#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/draft.hpp>

namespace snugbatch::detail {

[[nodiscard]] inline std::vector<padded_shape> cheapest_first(const limit_set& limits,
                                                              const std::vector<padded_shape>& shapes) {
  std::vector<double> times;
  for (const padded_shape& shape : shapes)
    times.push_back(limits.time(batch_shape::uniform(shape.size, shape.lengths)));
  std::vector<padded_shape> sorted;
  for (const std::uint32_t i : largest_first(times)) sorted.push_back(shapes[i]);
  std::reverse(sorted.begin(), sorted.end());
  return sorted;
}

/// What filling every batch to the limit comes to.
struct batch_count {
  std::int64_t batches = 0;
  std::int64_t last_size = 0;
  bool last_is_full = true;
};

/// Fills batches under the limits.
class batch_builder {
 public:
  batch_builder() = default;
  batch_builder(const batch_builder&) = delete;
  batch_builder(batch_builder&&) = delete;
  batch_builder& operator=(const batch_builder&) = delete;
  batch_builder& operator=(batch_builder&&) = delete;
  virtual ~batch_builder() = default;

  /// Whether the count depends on the seed.
  [[nodiscard]] virtual bool varies() const = 0;

  [[nodiscard]] virtual batch_count count(std::uint64_t seed, index_span left_out) const = 0;

  /// At most `target` batches, filled as evenly as may be. It succeeds whenever `count` for the same arguments is
  /// within the target.
  [[nodiscard]] virtual std::optional<draft> form(std::uint64_t seed, index_span left_out,
                                                  std::int64_t target) const = 0;
};

inline void leave_out(index_vector& order, index_span left_out) {
  if (left_out.empty()) return;
  std::vector<bool> gone(order.size());
  for (const std::uint32_t sample : left_out) gone[sample] = true;
  std::erase_if(order, [&](std::uint32_t sample) { return gone[sample]; });
}

/// The samples bucket by bucket, in random order within each.
[[nodiscard]] inline index_vector shuffled_in_buckets(const grouping& groups, std::uint64_t seed) {
  index_vector order(groups.labels.size());
  index_vector ends(groups.buckets.size());
  std::uint32_t begin = 0;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    ends[i] = begin;
    begin += static_cast<std::uint32_t>(groups.buckets[i].count);
  }
  for (std::size_t sample = 0; sample < order.size(); ++sample) {
    order[ends[groups.bucket_of(sample)]++] = static_cast<std::uint32_t>(sample);
  }
  random_engine random{seed};
  begin = 0;
  for (const std::uint32_t end : ends) {
    shuffle(std::span{order.data() + begin, end - begin}, random);
    begin = end;
  }
  return order;
}

/// All samples, longest first; with several axes, by their sum.
[[nodiscard]] inline index_vector longest_first(const length_table& table) {
  if (table.axes() == 1) return largest_first(table.values());
  std::vector<double> sums(table.size());
  for (std::size_t sample = 0; sample < sums.size(); ++sample) sums[sample] = sum_of_axes(table.row(sample));
  return largest_first(sums);
}

}  // namespace snugbatch::detail
