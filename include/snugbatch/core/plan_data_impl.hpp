#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/core/weight_by_tenth.hpp>

namespace snugbatch::detail {

SNUGBATCH_INLINE std::uint64_t plan_data::digest() const {
  std::call_once(digested_, [&] {
    for (std::size_t at = 0; at < batches.size(); ++at) {
      const std::uint64_t place = mix(0, at);
      for (const std::uint32_t sample : batches[at].of(order)) digest_ += scramble(place + sample);
    }
  });
  return digest_;
}

SNUGBATCH_INLINE bool plan_data::is_uneven() const {
  if (!scales_if_uneven) return false;
  std::call_once(compared_, [&] {
    for (int axis = 0; axis < lengths->axes() && !uneven_; ++axis) {
      weight_by_tenth counted{*lengths, order, axis};
      for (std::size_t at = 0; at < batches.size(); ++at) {
        if (is_filler(batches[at])) continue;
        const double factor = ratio(1, update_weight(at));
        for (const std::uint32_t sample : batches[at].of(order))
          counted.add(lengths->length(sample, axis), weight_of(sample), factor);
      }
      uneven_ = !counted.is_even();
    }
  });
  return uneven_;
}

SNUGBATCH_INLINE const plan_data::update_totals& plan_data::update_of(std::size_t position) const {
  const auto number_of = [&](std::size_t at) {
    return static_cast<std::size_t>(update_at(static_cast<std::int64_t>(at) / world_size));
  };
  std::call_once(summed_, [&] {
    updates_.resize(number_of(batches.size()) + 1);
    for (std::size_t at = 0; at < batches.size(); ++at) {
      if (is_filler(batches[at])) continue;
      updates_[number_of(at)].weight.add(weight(batches[at]));
      updates_[number_of(at)].samples += batches[at].size;
    }
    exact_sum all;
    for (const update_totals& update : updates_) all.merge(update.weight);
    const double updates = update_ends.empty()
                               ? static_cast<double>(batches.size()) / static_cast<double>(world_size * accumulate)
                               : static_cast<double>(update_ends.size());
    mean_update_ = usual_update.value_or(ratio(all.value(), updates));
  });
  return updates_[number_of(position)];
}

}  // namespace snugbatch::detail
