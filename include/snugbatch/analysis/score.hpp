#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/analysis/given_plan.hpp>

namespace snugbatch {

/// How the batches that `score` is given are trained on.
struct score_options {
  /// The number of ranks. Left unset, it is the most batches that a step has.
  std::optional<std::int64_t> world_size = std::nullopt;
  /// The steps in one optimiser update.
  std::int64_t accumulate = 1;
  /// Lengths are rounded up to a multiple of this before they are priced.
  std::optional<double> length_multiple = std::nullopt;
  /// With `rank_memory` and `rank_speed`, as in `sampler_options`, a batch is judged by its own rank's.
  std::vector<double> rank_memory{};
  std::vector<double> rank_speed{};
};

namespace detail {

/// The figures of a given plan. It shows each step to `on_step`, if that is set.
[[nodiscard]] figures score_given(std::shared_ptr<const length_table> lengths, const given_plan& given,
                                  const given_plan* next, const limit_set& limits, const score_options& options,
                                  const std::function<void(const given_step&)>& on_step = {});

/// A stream's batch is a range of samples, so `indices()` comes first.
template <class Batch>
[[nodiscard]] decltype(auto) indices_in(Batch& given) {
  if constexpr (requires { given.indices(); }) {
    return given.indices();
  } else {
    return (given);
  }
}

template <class Plan>
using given_indices = decltype(indices_in(std::declval<source_reference<source_reference<Plan>>&>()));

template <class Plan>
concept nested_indices = input_source<Plan> && input_source<source_reference<Plan>> &&
                         input_source<given_indices<Plan>> && std::integral<source_sample<given_indices<Plan>>>;

template <class Plan>
[[nodiscard]] given_plan read_plan(Plan&& steps, std::size_t samples, const char* name) {
  constexpr bool given_steps = nested_indices<Plan>;  // Named, to keep the compiler's message short.
  static_assert(
      given_steps,
      "snugbatch: a plan must be a range of steps, each a range of one batch a rank, each a range of indices");
  given_plan read{samples};
  if constexpr (given_steps) {
    std::vector<std::int64_t> indices;
    std::int64_t step = 0;
    for (auto&& batches : steps) {
      std::int64_t rank = 0;
      for (auto&& each : batches) {
        indices.clear();
        for (const auto index : indices_in(each)) indices.push_back(static_cast<std::int64_t>(index));
        bool filler = false;
        if constexpr (requires { each.filler(); }) filler = each.filler();
        try {
          read.add(step, rank++, indices, filler);
        } catch (const std::invalid_argument& error) {
          throw_invalid_argument(name, ": ", error.what());
        }
      }
      ++step;
    }
  }
  return read;
}

}  // namespace detail

/// The figures of batches that anyone has made: `plan[step][rank]` lists indices into `lengths`. Broken promises are
/// counted, not refused. `repeat` is NaN, since it takes a second epoch to tell.
///
/// An index out of range is an error. A step is ragged unless each rank has one batch that is not empty. A sample that
/// comes again is lost time in `waste`, but real work in the other two wastes. Under `max_total` alone, batches count
/// as packed.
template <class Lengths, class Plan, class Limits>
[[nodiscard]] figures score(Lengths&& lengths, Plan&& plan, const Limits& limits, const score_options& options = {}) {
  const auto table =
      std::make_shared<const length_table>(detail::collect_lengths(std::forward<Lengths>(lengths), std::identity{}));
  const detail::given_plan given = detail::read_plan(plan, table->size(), "`plan`");
  return detail::score_given(table, given, nullptr, detail::limit_set_of(limits), options);
}

/// As above, with the next epoch's plan for `repeat`.
template <class Lengths, class Plan, class NextPlan, class Limits>
  requires(!constraint<std::remove_cvref_t<NextPlan>> && !std::same_as<Limits, score_options>)
[[nodiscard]] figures score(Lengths&& lengths, Plan&& plan, NextPlan&& next_plan, const Limits& limits,
                            const score_options& options = {}) {
  const auto table =
      std::make_shared<const length_table>(detail::collect_lengths(std::forward<Lengths>(lengths), std::identity{}));
  const detail::given_plan given = detail::read_plan(plan, table->size(), "`plan`");
  const detail::given_plan next = detail::read_plan(next_plan, table->size(), "`next_plan`");
  return detail::score_given(table, given, &next, detail::limit_set_of(limits), options);
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/analysis/score_impl.hpp>
#endif
