#pragma once

// The hours of an epoch, from the batches that a sampler really made.

#include <concepts>
#include <cstdint>
#include <functional>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include <snugbatch/cluster/epoch.hpp>
#include <snugbatch/core/plan.hpp>

namespace snugbatch::cluster {

namespace detail {

/// It is given a step's batches, its world size, and whether it ends an update.
using step_visitor = std::function<void(std::span<const snugbatch::detail::batch_facts>, std::int64_t, bool)>;

[[nodiscard]] epoch_prediction predict_plan(const configuration& config, const plan& steps,
                                            const epoch_options& options);
[[nodiscard]] epoch_prediction predict_stream(const configuration& config, const epoch_options& options,
                                              const std::function<void(const step_visitor&)>& walk);

}  // namespace detail

/// Times `steps`, an epoch of any sampler, in one pass. It must have been planned with `replicas_of(config)` ranks.
/// Each update is one step of the model: a rank's batches in it are accumulated, or are a pipeline's micro-batches.
/// Only a packed batch is timed without padding, whatever the limit.
/// One GPU, tiny batches and few micro-batches are all legal here; a pipeline that does not fit the cluster throws.
template <std::ranges::input_range Steps>
[[nodiscard]] epoch_prediction predict_epoch(const configuration& config, Steps&& steps,
                                             const epoch_options& options = {}) {
  if constexpr (std::derived_from<std::remove_cvref_t<Steps>, plan>) {
    return detail::predict_plan(config, steps, options);
  } else {
    return detail::predict_stream(config, options, [&](const detail::step_visitor& add) {
      std::vector<snugbatch::detail::batch_facts> batches;
      for (const auto& step : steps) {
        batches.clear();
        for (const auto& batch : step) batches.push_back(batch);
        add(batches, step.world_size(), step.ends_update());
      }
    });
  }
}

}  // namespace snugbatch::cluster

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/cluster/predict_epoch_impl.hpp>
#endif
