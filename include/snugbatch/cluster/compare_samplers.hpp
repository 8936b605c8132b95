#pragma once

// One epoch on one configuration, with each sampler in turn.

#include <concepts>
#include <ranges>
#include <utility>

#include <snugbatch/cluster/comparison.hpp>
#include <snugbatch/core/lengths.hpp>

namespace snugbatch::cluster {
namespace detail {

/// Options that price a length count too: without a limit they are the sampler's to refuse.
[[nodiscard]] inline bool has_limits(const runtime_limits& limits) noexcept {
  return limits.max_padded || limits.max_total || limits.max_count || limits.max_cost || limits.quadratic ||
         limits.overhead != 0 || !limits.max_padded_per_axis.empty();
}

/// A template, so that only its callers compile a streaming sampler. It has no constraint, since compilers differ in
/// whether one is part of the name that is linked.
template <class Table>
[[nodiscard]] sampler_comparison compare_on(const configuration& config, const Table& lengths,
                                            comparison_settings settings);

}  // namespace detail

/// Plans `lengths` with every sampler, under the same budget and with as many steps to an update, and times each plan.
/// So samplers that pad more take more updates. Packing takes a padded budget as its total, and options for buckets go
/// only to the samplers that have them. Settings that bucketing refuses throw; another sampler's refusal is recorded in
/// its place.
template <std::same_as<length_table> Table>
[[nodiscard]] sampler_comparison compare_samplers(const configuration& config, const Table& lengths,
                                                  comparison_settings settings = {}) {
  return detail::compare_on(config, lengths, std::move(settings));
}

}  // namespace snugbatch::cluster

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/cluster/compare_samplers_impl.hpp>
#endif
