#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/order/shuffle.hpp>
#include <snugbatch/planning/order/worst_first.hpp>

namespace snugbatch::detail {

/// The label of `partition` that each whole update counts for: the rarest of those that it holds.
[[nodiscard]] inline index_vector labels_of_updates(const index_vector& schedule, const step_context& context) {
  const label_column& labels = column_of(context.options().partition);
  index_vector label_of_batch;
  for (const batch_span batch : context.formed.batches)
    label_of_batch.push_back(labels.codes[context.samples.origin(context.formed.order[batch.begin])]);
  std::vector<std::int64_t> batches(labels.names.size());
  for (const std::uint32_t batch : schedule) ++batches[label_of_batch[batch]];
  const auto rarity = [&](std::uint32_t batch) {
    return std::pair{batches[label_of_batch[batch]], label_of_batch[batch]};
  };

  const std::size_t size = context.ranks() * context.accumulate();
  index_vector owners(schedule.size() / size);
  for (std::size_t update = 0; update < owners.size(); ++update) {
    owners[update] = label_of_batch[std::ranges::min(std::span{schedule}.subspan(update * size, size), {}, rarity)];
  }
  return owners;
}

/// Spaces each label's updates evenly along the epoch, in the order that they had. The updates that `worst_first` has
/// filled stay in front, and a ragged step stays last.
inline void interleave_labels(index_vector& schedule, step_context& context) {
  const bool pins = context.options().worst_first && context.place.starts_job;
  const std::size_t pinned = pins ? most_worst_updates(context.config, context.table().axes()) : 0;
  const index_vector owners = labels_of_updates(schedule, context);
  std::vector<double> totals(column_of(context.options().partition).names.size());
  for (std::size_t update = pinned; update < owners.size(); ++update) ++totals[owners[update]];
  std::vector<double> done(totals.size());
  random_engine random{mix(context.seed, 2)};
  for (double& offset : done) offset = random.unit();
  std::vector<double> earliness(owners.size(), 2);
  for (std::size_t update = pinned; update < owners.size(); ++update) {
    earliness[update] = 1.5 - done[owners[update]]++ / totals[owners[update]];
  }
  permute_blocks(schedule, largest_first(earliness), context.ranks() * context.accumulate());
}

}  // namespace snugbatch::detail
