#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/padded/in_order.hpp>

// The builder of a sampler that the caller has written.
namespace snugbatch::detail {

[[nodiscard]] inline std::vector<std::int64_t> checked_order(const order_function& order, const length_table& lengths,
                                                             std::uint64_t seed) {
  random_source random{seed};
  std::vector<std::int64_t> indices = order(lengths, random);
  const auto refuse = [&](const std::string& problem) {
    throw_invalid_argument("`order` returned ", problem, "; it must return each index from 0 to ", lengths.size() - 1,
                           " exactly once");
  };
  if (indices.size() > lengths.size()) refuse(concat("more than ", lengths.size(), " indices"));
  if (indices.size() < lengths.size()) refuse(concat(indices.size(), " indices for ", lengths.size(), " samples"));
  std::vector<bool> seen(lengths.size());
  for (std::size_t place = 0; place < indices.size(); ++place) {
    const auto sample = static_cast<std::uint64_t>(indices[place]);
    if (sample >= seen.size()) refuse(concat("the index ", indices[place], " at place ", place));
    if (seen[sample]) refuse(concat("the index ", sample, " for the second time at place ", place));
    seen[sample] = true;
  }
  return indices;
}

/// The order is of all the input, so skipped samples, and those seen before an elastic resume, are filtered out.
[[nodiscard]] inline builder_choice form_in_users_order(const form_request& request) {
  const order_function& order = request.config.order;
  const length_table& input = request.input;
  const std::uint64_t any_seed = request.config.options.seed;
  if (checked_order(order, input, any_seed) != checked_order(order, input, any_seed)) {
    throw_invalid_argument(
        "`order` gave two results for one seed, so the ranks would not agree on a plan; take all random numbers from "
        "its second argument, and keep no state");
  }
  // The planner owns all three, and outlives its builder.
  auto arrange = [&order, &input, &samples = request.samples](std::uint64_t seed) {
    index_vector kept;
    kept.reserve(samples.table->size());
    for (const std::int64_t index : checked_order(order, input, seed)) {
      const auto [first, last] = samples.copies_of(static_cast<std::uint32_t>(index));
      for (std::uint32_t at = first; at < last; ++at) kept.push_back(at);
    }
    return kept;
  };
  return form_along(request, std::move(arrange), {.varies = true, .spreads = true});
}

}  // namespace snugbatch::detail
