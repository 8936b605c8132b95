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

/// Spaces each label's updates evenly along the epoch, in the order that they had. An update of several labels counts
/// for the rarest. The updates that `worst_first` has filled stay in front, and a ragged step stays last.
inline void interleave_labels(index_vector& schedule, step_context& context) {
  const label_column& labels = column_of(context.options().partition);
  index_vector label_of_batch;
  for (const batch_span batch : context.formed.batches)
    label_of_batch.push_back(labels.codes[context.samples.origin(context.formed.order[batch.begin])]);
  const auto label_at = [&](std::uint32_t batch) { return label_of_batch[batch]; };
  std::vector<std::int64_t> batches(labels.names.size());
  for (const std::uint32_t batch : schedule) ++batches[label_at(batch)];

  const std::size_t size = context.ranks() * context.accumulate();
  const bool pins = context.options().worst_first && context.place.starts_job;
  const std::size_t pinned = pins ? most_worst_updates(context.config, context.table().axes()) : 0;
  index_vector owners(schedule.size() / size);
  std::vector<double> totals(batches.size());
  for (std::size_t update = pinned; update < owners.size(); ++update) {
    const auto rarity = [&](std::uint32_t batch) { return std::pair{batches[label_at(batch)], label_at(batch)}; };
    owners[update] = label_at(std::ranges::min(std::span{schedule}.subspan(update * size, size), {}, rarity));
    ++totals[owners[update]];
  }
  std::vector<double> done(batches.size());
  random_engine random{mix(context.seed, 2)};
  for (double& offset : done) offset = random.unit();
  std::vector<double> earliness(owners.size(), 2);
  for (std::size_t update = pinned; update < owners.size(); ++update) {
    earliness[update] = 1.5 - done[owners[update]]++ / totals[owners[update]];
  }
  permute_blocks(schedule, largest_first(earliness), size);
}

}  // namespace snugbatch::detail
