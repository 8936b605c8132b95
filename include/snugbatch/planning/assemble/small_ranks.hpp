#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include <snugbatch/planning/rank_table.hpp>
#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// Under `rank_memory`, a filler must fit its rank too. If none of the plan's samples does, as in the last steps after
/// a resume, it repeats the lightest of all the input. A stream cannot spare one that is still waiting.
inline void refit_fillers(plan_data& data, const settings& config, const plan_place& place) {
  if (data.rank_memory.empty() || data.counts.fillers == 0) return;
  const sampler_options& options = config.options;
  const bool by_step = options.partition && options.partition_by == partition_unit::step;
  const auto label_of = [&](std::size_t sample) { return by_step ? column_of(options.partition).codes[sample] : 0; };
  const auto alone = [&](std::size_t sample) {
    return batch_shape::uniform(1, data.rounded(data.lengths->row(sample)));
  };
  const double memory = most_memory(options);
  std::map<std::uint32_t, std::uint32_t> lightest;
  for (std::size_t at = 0; at < data.batches.size(); ++at) {
    const std::size_t rank = at % data.rank_memory.size();
    std::uint32_t& repeated = data.order[data.batches[at].begin];
    const auto fits = [&] {
      return data.rank_memory[rank] == memory || data.limits->fits_rank(alone(repeated), data.rank_memory[rank]);
    };
    if (!data.is_filler(data.batches[at])) continue;
    if (options.min_count > 1) {
      batch_shape whole;
      for (const std::uint32_t sample : data.batches[at].of(data.order))
        whole.add(data.rounded(data.lengths->row(sample)));
      if (data.limits->fits_rank(whole, data.rank_memory[rank])) continue;
      throw_invalid_argument("`rank_memory` leaves rank ", rank,
                             " too few samples that it can hold to keep `min_count` ", options.min_count,
                             "; lower that, raise the budget, or train without that GPU");
    }
    if (fits()) continue;
    const std::size_t offered = lightest.empty() && !place.more_input_follows ? data.lengths->size() : 0;
    for (std::uint32_t sample = 0; sample < offered; ++sample) {
      std::uint32_t& best = lightest.try_emplace(label_of(sample), sample).first->second;
      if (data.limits->length_load(alone(sample)) < data.limits->length_load(alone(best))) best = sample;
    }
    if (!lightest.empty()) repeated = lightest.at(label_of(repeated));
    if (fits()) continue;
    throw_invalid_argument("`rank_memory` leaves rank ", rank, ", at ", data.rank_memory[rank], " of the budget,",
                           " too small for every sample", by_step ? " of one label" : "",
                           " at hand, of which the shortest has length ", describe(data.lengths->row(repeated)),
                           "; raise its number or the budget, cut the samples, or train without that GPU");
  }
}

}  // namespace snugbatch::detail
