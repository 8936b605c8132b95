#pragma once

// Builds the samplers that the pinned entries describe.
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/samplers/streaming_sampler.hpp>
#include <snugbatch/streams/interleave.hpp>

#include "planner_2.hpp"

namespace frozen {

/// Calls `use(pinned, make)` for each entry, where `make(options)` builds its sampler.
template <class Use>
void for_each_sampler(const std::vector<pinned_plan>& plans, const std::vector<pinned_plan>& streams, const Use& use) {
  for (const pinned_plan& pinned : plans) {
    use(pinned, [&](const snugbatch::sampler_options& options) -> snugbatch::sampler {
      if (pinned.kind != snugbatch::sampler_kind::custom)
        return {pinned.kind, pinned.input.table(), pinned.limits, options};
      return snugbatch::custom_sampler{own_order, pinned.input.table(), pinned.limits, options};
    });
  }
  for (const pinned_plan& pinned : streams) {
    use(pinned, [&](snugbatch::sampler_options options) {
      const snugbatch::length_table table = pinned.input.table();
      const snugbatch::sample_labels carried = std::exchange(options.partition, {});
      std::vector<snugbatch::sample_lengths> rows(table.size());
      for (std::size_t sample = 0; sample < rows.size(); ++sample) {
        rows[sample] = table.row(sample);
        if (carried) rows[sample] = rows[sample].in_partition(column_of(carried).codes[sample]);
      }
      return snugbatch::streaming_sampler{std::move(rows), pinned.limits, options};
    });
  }
}

inline std::uint64_t digest_of_picks() {
  const std::vector<std::vector<std::uint64_t>> sources{{1, 2, 3}, {4, 5}, {6, 7, 8, 9}};
  auto picks = snugbatch::interleave(sources, {5, 3, 1}, {.seed = 7, .cycle = true});
  std::uint64_t hash = 0;
  auto pick = picks.begin();
  for (int count = 0; count < 2000; ++count, ++pick) hash = hash * 1'000'003 + *pick;
  return hash;
}

}  // namespace frozen
