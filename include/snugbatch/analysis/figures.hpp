#pragma once

#include <cstdint>
#include <functional>

#include <snugbatch/analysis/figure_values.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace snugbatch {

namespace detail {

/// A baseline knows nothing of updates, but a training loop can still take `accumulate` of its steps at a time.
[[nodiscard]] figures measure_in_updates(const sampler& planned, std::int64_t epoch, std::int64_t accumulate);

/// It is given a window, and the number of one of its steps.
using step_visitor = std::function<void(const window&, std::int64_t)>;

/// `walk` goes through the stream that `planned` plans, and shows each step to the visitor.
[[nodiscard]] figures measure_stream(stream_planner& planned, const std::function<void(const step_visitor&)>& walk);

}  // namespace detail

/// The cost of a batch of any sampler under that sampler's time model, and the part of it that is not padding.
[[nodiscard]] batch_cost time_of(const detail::batch_facts& batch);

/// The figures of one epoch; `repeat` compares it with the next. Under a summed limit alone, a batch's time is its
/// total length, so `padding` is 0. Add `balance_by(padded_cost{})` to the limits if you pad those batches.
[[nodiscard]] inline figures measure(const sampler& planned, std::int64_t epoch = 0) {
  return detail::measure_in_updates(planned, epoch, planned.options().accumulate);
}

/// The figures of one epoch of a stream, in one pass and bounded memory, showing each step to `on_step`. `repeat`
/// supposes that the source gives the same order next epoch, which is the worst case. Past 262,144 samples,
/// `waste_attention`, `waste_overhead` and the two biases are estimates, and a warning says so.
template <class Source, class Projection, class Visitor>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch,
                              Visitor&& on_step) {
  if (stream.options().sharded && !stream.options().steps) {
    detail::throw_invalid_argument("a `sharded` stream is endless and cannot be measured; set `steps`");
  }
  const auto steps = stream.epoch(epoch);
  return detail::measure_stream(pass_of(steps).planner_to_measure(), [&](const detail::step_visitor& add) {
    for (const auto& each : steps) {
      add(pass_of(steps).current_window(), each.number());
      on_step(each);
    }
  });
}

/// As above, without looking at the steps.
template <class Source, class Projection>
[[nodiscard]] figures measure(const streaming_sampler<Source, Projection>& stream, std::int64_t epoch = 0) {
  return measure(stream, epoch, [](const auto& /*step*/) {});
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/analysis/figures_impl.hpp>
#endif
