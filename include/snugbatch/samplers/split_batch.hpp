#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/core/plan.hpp>
#include <snugbatch/planning/options.hpp>
#include <snugbatch/samplers/argument_order.hpp>

namespace snugbatch {

/// The settings of `split_batch` other than its limits.
struct split_options {
  /// The number of ranks to split the batch among.
  std::int64_t world_size = 1;
  /// A label for each sample. Those of one label go to one rank, though perhaps in several steps.
  sample_labels groups{};
  /// Gives every rank the same number of samples, to within one.
  bool equal_counts = false;
  /// Makes the number of steps a multiple of this, as a pipeline may need.
  std::int64_t step_multiple = 1;
  /// `oversize`, `length_multiple`, `weight`, `weight_axis` and `min_count` mean what they do in `sampler_options`.
  oversize_policy oversize = oversize_policy::error;
  std::optional<double> length_multiple = std::nullopt;
  weight_by weight = weight_by::length;
  std::int64_t weight_axis = 0;
  std::int64_t min_count = 1;
  /// With `rank_memory` and `rank_speed`, as in `sampler_options`, level steps go before few ones. They refuse
  /// `equal_counts` and `min_count`.
  std::vector<double> rank_memory{};
  std::vector<double> rank_speed{};
};

namespace detail {

[[nodiscard]] plan split_table(length_table lengths, const limit_set& limits, const split_options& options);

}  // namespace detail

/// Splits one given batch into smaller ones for each rank: as few steps as can be found, each within the limits, and
/// with the ranks taking about the same time at each step and over them all. The steps together are one update, which
/// each `loss_scale()` is for. Under summed limits alone, the batches are packed. A rank with no sample left for a step
/// gets a filler. `projection` gives each sample's length.
template <class Samples, class Projection, class Limits>
  requires(!std::same_as<Limits, split_options>)
[[nodiscard]] plan split_batch(Samples&& samples, const Projection& projection, const Limits& limits,
                               const split_options& options = {}) {
  if constexpr (detail::require_argument_order<Samples, Projection, Limits>()) {
    return detail::split_table(detail::collect_lengths(std::forward<Samples>(samples), projection),
                               detail::limit_set_of(limits), options);
  } else {
    return {};
  }
}

/// As above, for a range of the lengths themselves.
template <class Samples, class Limits>
[[nodiscard]] plan split_batch(Samples&& samples, const Limits& limits, const split_options& options = {}) {
  return split_batch(std::forward<Samples>(samples), std::identity{}, limits, options);
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/samplers/split_batch_impl.hpp>
#endif
