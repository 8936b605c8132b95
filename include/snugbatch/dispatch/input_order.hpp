#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/plan.hpp>
#include <snugbatch/dispatch/steps.hpp>

namespace snugbatch {

/// What `in_input_order` returns.
template <class Result>
struct ordered_results {
  /// The samples that have a result, ascending.
  std::vector<std::int64_t> indices;
  /// `values[i]` is the result of sample `i`.
  std::vector<Result> values;
};

namespace detail {

struct result_place {
  std::int64_t index;
  std::size_t rank;
  std::ptrdiff_t offset;
};

/// Where each real sample's result lies, given how many results each rank has.
template <class Steps>
[[nodiscard]] std::vector<result_place> result_places(Steps& steps, const std::vector<std::ptrdiff_t>& given) {
  std::vector<result_place> places;
  std::vector<std::ptrdiff_t> needed(given.size());
  for (auto&& step : steps) {
    std::size_t rank = 0;
    for (auto&& batch : step) {
      if (rank == given.size()) {
        throw_invalid_argument("in_input_order: the steps have ", std::ranges::distance(step),
                               " ranks, but there are results from ", given.size(), "; gather those of every rank");
      }
      for (const auto index : batch.indices()) {
        if (!batch.filler()) places.push_back({static_cast<std::int64_t>(index), rank, needed[rank]});
        ++needed[rank];
      }
      ++rank;
    }
  }
  for (std::size_t rank = 0; rank < given.size(); ++rank) {
    if (given[rank] == needed[rank]) continue;
    throw_invalid_argument("in_input_order: rank ", rank, " has ", needed[rank], " samples but ", given[rank],
                           " results; give one for each sample of each batch, fillers included");
  }
  std::sort(places.begin(), places.end(), [](const auto& a, const auto& b) { return a.index < b.index; });
  return places;
}

template <class Gathered>
using result_in = std::ranges::range_value_t<std::ranges::range_value_t<Gathered>>;

/// `fill(values, size)` makes up for the samples below `size` that have no result.
template <class Steps, class Gathered, class Fill>
[[nodiscard]] auto placed_results(Steps& steps, Gathered&& gathered, const Fill& fill) {
  constexpr bool owned = !std::is_lvalue_reference_v<Gathered> && !std::ranges::view<Gathered> &&
                         !std::ranges::view<std::ranges::range_value_t<Gathered>>;
  std::vector<std::ptrdiff_t> given;
  for (auto&& results : gathered) given.push_back(std::ranges::distance(results));

  ordered_results<result_in<Gathered>> ordered;
  for (const auto& [index, rank, offset] : result_places(steps, given)) {
    if (index < std::ssize(ordered.values)) {
      throw_invalid_argument("in_input_order: sample ", index,
                             " has two results; evaluate with a sampler that gives each sample once");
    }
    if (index > std::ssize(ordered.values)) fill(ordered.values, static_cast<std::size_t>(index));
    auto&& results = std::ranges::begin(gathered)[static_cast<std::ptrdiff_t>(rank)];
    ordered.indices.push_back(index);
    if constexpr (owned) {
      ordered.values.push_back(std::ranges::iter_move(std::ranges::begin(results) + offset));
    } else {
      ordered.values.push_back(std::ranges::begin(results)[offset]);
    }
  }
  if constexpr (std::is_base_of_v<plan, std::remove_const_t<Steps>>) {
    const std::size_t samples = data_of(steps).lengths->size();
    if (ordered.values.size() < samples) fill(ordered.values, samples);
  }
  return ordered;
}

}  // namespace detail

/// Puts each evaluation result at its sample's index, without those of fillers. `gathered[rank]` holds one result for
/// each sample of that rank's batches, in the order of `steps`. Results are moved out of an rvalue container. Throws
/// `std::invalid_argument` if a sample has no result, as when it was skipped or dropped.
template <class Steps, std::ranges::random_access_range Gathered>
  requires std::ranges::random_access_range<std::ranges::range_reference_t<Gathered>>
[[nodiscard]] auto in_input_order(Steps&& steps, Gathered&& gathered) {
  if constexpr (detail::require_step_range<Steps>()) {
    return detail::placed_results(steps, std::forward<Gathered>(gathered), [](const auto& values, std::size_t) {
      detail::throw_invalid_argument("in_input_order: sample ", values.size(),
                                     " is in none of the steps, so it has no result; pass a third argument, the "
                                     "value that is to stand in its place");
    });
  }
}

/// As above, but a sample that has no result gets `missing`, and is left out of `indices`.
template <class Steps, std::ranges::random_access_range Gathered>
  requires std::ranges::random_access_range<std::ranges::range_reference_t<Gathered>>
[[nodiscard]] auto in_input_order(Steps&& steps, Gathered&& gathered, const detail::result_in<Gathered>& missing) {
  if constexpr (detail::require_step_range<Steps>()) {
    return detail::placed_results(steps, std::forward<Gathered>(gathered),
                                  [&](auto& values, std::size_t size) { values.resize(size, missing); });
  }
}

}  // namespace snugbatch
