#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/core/plan.hpp>
#include <snugbatch/planning/planner.hpp>
#include <snugbatch/streams/slider.hpp>

namespace snugbatch::detail {

/// The steps that a stream gives between two reads: one update, or those of a buffer that was planned whole.
struct window {
  plan steps{};                                 ///< There may be none.
  std::int64_t step_count = 0;                  ///< How many to take; fewer than all where an epoch ends or resumes.
  index_vector slots{};                         ///< For each of the plan's indices, the sample's slot in the buffer
  std::vector<std::int64_t> positions{};        ///< and its place in the source.
  index_vector released{};                      ///< The slots that are free once the steps have been taken.
  std::shared_ptr<const planner> planned_by{};  ///< If the buffer was planned whole.
};

/// A sliding buffer's update as a plan. `set_scales` gets that before anyone else can.
template <class Scale>
[[nodiscard]] window window_of(const slot_batches& update, const slider& slide, stream_buffer& buffer,
                               std::int64_t first_step, const Scale& set_scales) {
  const settings& config = slide.rules().config();
  window next_steps;
  draft formed;
  formed.shapes = slide.rules().shapes();
  formed.batches.reserve(update.size());
  measured_samples samples;
  bool repriced = false;
  for (const index_vector& batch : update) {
    formed.batches.push_back(
        {static_cast<std::uint32_t>(next_steps.slots.size()), static_cast<std::uint32_t>(batch.size())});
    for (const std::uint32_t slot : batch) {
      if (slide[slot].alone) samples.alone.push_back(static_cast<std::uint32_t>(next_steps.slots.size()));
      repriced = repriced || sum_of_axes(slide[slot].priced) != sum_of_axes(buffer.lengths(slot));
      next_steps.slots.push_back(slot);
    }
  }
  formed.order = first_indices(next_steps.slots.size());
  const auto ranks = static_cast<std::size_t>(config.options.world_size);
  for (std::size_t at = 0; at < update.size(); ++at) {
    if (!update[at].empty()) continue;
    std::size_t mate = at / ranks * ranks;  // A filler repeats a sample of its own step, and so of its label.
    while (update[mate].empty()) ++mate;
    formed.make_filler(at, formed.batches[mate].begin);
  }

  const std::shared_ptr<const length_table> table = buffer.table_of(next_steps.slots);
  samples.table = repriced ? measure_samples(table, config, formed.shapes).table : table;
  formed.in_steps = formed.in_order = true;
  for (const batch_span batch : std::span{formed.batches}.first(levels_ranks(config) ? update.size() : 0)) {
    formed.times.push_back(time_of_batch(*config.limits, *samples.table, batch.of(formed.order), formed.shapes));
  }
  const std::shared_ptr<plan_data> data = finish_plan(std::move(formed), samples, table, config, {first_step});
  set_scales(*data);
  next_steps.steps = plan{data};
  next_steps.released = next_steps.slots;
  return next_steps;
}

}  // namespace snugbatch::detail
