#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <snugbatch/analysis/meters.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/streams/stream_planner.hpp>

// What the Python package's Lhotse class decides before it plans, so that a recipe runs with the settings it has.
namespace snugbatch::detail {

/// The repeat rate that Lhotse's `num_buckets` allows, where that is above the planner's own choice. On few samples the
/// planner widens its buckets to keep batches random, and would pad more than the recipe did.
[[nodiscard]] inline std::optional<double> repeat_rate_like(std::int64_t num_buckets, const length_table& lengths,
                                                            const runtime_limits& limits,
                                                            std::optional<std::int64_t> planner) {
  // Half as many buckets again make up for the partial batches that Lhotse drops, and for its sliding buffer.
  constexpr std::int64_t most_useful = 1000;
  const std::int64_t count = std::min(std::min(num_buckets, most_useful) * 3 / 2, most_useful);
  const auto rate_with = [&](const bucket_policy& policy) {
    const sampler_options options{.buckets = policy, .oversize = oversize_policy::alone, .planner = planner};
    const sampler planned{sampler_kind::bucketing, length_table{lengths}, limits, options};
    repeat_meter repeats;
    repeats.add(data_of(planned.epoch(0)), data_of(planned.epoch(1)));
    return repeats.value();
  };
  if (lengths.empty()) return std::nullopt;
  const double allowed = rate_with(buckets::equal_mass(count));
  return allowed > rate_with({}) ? std::optional{allowed} : std::nullopt;
}

struct stream_start {
  std::int64_t buffer_size = 0;
  std::optional<double> max_repeat{};
};

/// Lhotse carries on with a buffer of any size, so this doubles ours until it fills an update. Ranks that read the same
/// samples come to the same size. `first(count)` gives the lengths of the source's first samples.
template <class First>
[[nodiscard]] stream_start start_like_lhotse(const runtime_limits& limits, sampler_options options,
                                             std::optional<std::int64_t> num_buckets, const First& first) {
  constexpr std::int64_t largest_buffer = 1'000'000;  // An endless stream of empty samples would never fill one.
  options.scale_by = loss_scaling::update;  // Or the trial would rehearse buffers for a scale that nobody reads.
  for (;; options.buffer_size *= 2) {
    const length_table head = first(options.buffer_size);
    // A buffer that slides keeps batches as tight as Lhotse's by itself.
    const bool in_windows = rules_of(options.planner.value_or(newest_planner)).streams_in_windows;
    const bool planned_whole = in_windows || std::cmp_less(head.size(), options.buffer_size);
    if (num_buckets) {
      options.max_repeat = planned_whole ? repeat_rate_like(*num_buckets, head, limits, options.planner) : std::nullopt;
    }
    const auto trial = plan_stream(stream_settings(limit_set_of(limits), options), 0);
    for (std::size_t sample = 0; sample < head.size(); ++sample) trial->push(head.row(sample));
    try {
      if (!trial->wants_more()) static_cast<void>(trial->next_window());
      return {options.buffer_size, options.max_repeat};
    } catch (const refusal& refused) {
      if (refused.reason() != refusal_reason::buffer_too_small || 2 * options.buffer_size > largest_buffer) throw;
    }
  }
}

}  // namespace snugbatch::detail
