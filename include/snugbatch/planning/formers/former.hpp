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

// Stage 2: fill batches under the limits.
namespace snugbatch::detail {

/// Enough of a batch to say how long it takes under any likely model. Lengths are shares of the longest sample's, so
/// that floats can hold them.
struct batch_outline {
  float rows = 0;
  float total = 0;   ///< With padding, unless the batch is unpadded.
  float length = 0;  ///< Of the row that a unit of `total` lies in, on average.
};

/// Batches on their way to becoming a plan.
struct draft {
  index_vector order;
  std::vector<slot> batches;
  std::vector<double> times;
  /// Where batches are priced at their bucket's top edge: that edge, as a share of the longest.
  std::vector<float> tops;
  std::vector<padded_shape> shapes;  ///< With `max_shapes`; the cheapest comes first.
  std::size_t remainder = 0;         ///< Trailing batches that miss `size_multiple`, or are fillers.
  std::int64_t fillers = 0;
  std::vector<batch_outline> outlines;    ///< If they are known already.
  std::vector<std::int64_t> update_ends;  ///< If set, the batches are in their final order.
  bool in_steps = false;                  ///< The batches are in level steps already.

  void add(std::int64_t size, double time) {
    const std::uint32_t begin = batches.empty() ? 0 : batches.back().begin + batches.back().size;
    batches.push_back({begin, static_cast<std::uint32_t>(size)});
    times.push_back(time);
  }

  /// Once all other samples are in `order`, makes a batch a repeat of one of them.
  void make_filler(std::size_t batch, std::uint32_t sample) {
    batches[batch] = {static_cast<std::uint32_t>(order.size()), 1};
    order.push_back(sample);
    ++fillers;
  }
};

/// The one of `shapes` that holds a batch, or else its own.
[[nodiscard]] inline padded_shape shape_to_pad_to(const length_table& table, index_span samples,
                                                  const std::vector<padded_shape>& shapes) {
  const padded_shape own{std::ssize(samples), longest_at(table, samples)};
  const padded_shape* shape = shape_holding(shapes, own.size, own.lengths);
  return shape != nullptr ? *shape : own;
}

/// How long a batch takes, once padded to one of `shapes` if there are any.
[[nodiscard]] inline double time_of_batch(const limit_set& limits, const length_table& table, index_span samples,
                                          const std::vector<padded_shape>& shapes) {
  if (shapes.empty() && limits.time_kind() != term_kind::padded) return limits.time(shape_at(table, samples));
  const padded_shape shape = shape_to_pad_to(table, samples, shapes);
  return limits.time(batch_shape::uniform(shape.size, shape.lengths));
}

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
struct tally {
  std::int64_t batches = 0;
  std::int64_t last_size = 0;
  bool last_is_full = true;
};

class former {
 public:
  former() = default;
  former(const former&) = delete;
  former(former&&) = delete;
  former& operator=(const former&) = delete;
  former& operator=(former&&) = delete;
  virtual ~former() = default;

  /// Whether the tally depends on the seed.
  [[nodiscard]] virtual bool varies() const = 0;

  [[nodiscard]] virtual tally count(std::uint64_t seed, index_span left_out) const = 0;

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
