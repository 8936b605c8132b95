#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/steps.hpp>

namespace snugbatch {

/// What `in_input_order` returns.
template <class Result>
struct ordered_results {
  /// The sample behind each value, ascending: 0, 1, 2 and so on, unless samples were skipped or dropped.
  std::vector<std::int64_t> indices;
  /// One result for each of `indices`.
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

}  // namespace detail

/// Puts evaluation results back in the order of the input, without those of fillers. `gathered[rank]` holds one result
/// for each sample of that rank's batches, in the order of `steps`. Results are moved out of an rvalue container.
template <class Steps, std::ranges::random_access_range Gathered>
  requires std::ranges::random_access_range<std::ranges::range_reference_t<Gathered>>
[[nodiscard]] auto in_input_order(Steps&& steps, Gathered&& gathered) {
  if constexpr (detail::require_step_range<Steps>()) {
    using rank_results = std::ranges::range_value_t<Gathered>;
    constexpr bool owned =
        !std::is_lvalue_reference_v<Gathered> && !std::ranges::view<Gathered> && !std::ranges::view<rank_results>;
    std::vector<std::ptrdiff_t> given;
    for (auto&& results : gathered) given.push_back(std::ranges::distance(results));

    ordered_results<std::ranges::range_value_t<rank_results>> ordered;
    for (const auto& [index, rank, offset] : detail::result_places(steps, given)) {
      auto&& results = std::ranges::begin(gathered)[static_cast<std::ptrdiff_t>(rank)];
      ordered.indices.push_back(index);
      if constexpr (owned) {
        ordered.values.push_back(std::ranges::iter_move(std::ranges::begin(results) + offset));
      } else {
        ordered.values.push_back(std::ranges::begin(results)[offset]);
      }
    }
    return ordered;
  }
}

}  // namespace snugbatch
