#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <snugbatch/planning/formers/greedy_former.hpp>
#include <snugbatch/planning/formers/request.hpp>

// The formers that fill batches along one order of all the samples.
namespace snugbatch::detail {

[[nodiscard]] inline chosen_former form_along(const former_request& request, greedy_former::arrangement arrange,
                                              greedy_former::traits how = {}) {
  const sample_labels& keep_apart = request.chosen.options.keep_apart;
  if (keep_apart || (request.holds_copies_back && request.samples.origins))
    how.kin = std::make_shared<const index_vector>(kin_of(request.samples, keep_apart));
  return {std::make_unique<const greedy_former>(request.samples.table, request.sizer(), std::move(arrange),
                                                std::move(how))};
}

[[nodiscard]] inline chosen_former form_as_given(const former_request& request) {
  return form_along(request,
                    [count = request.samples.table->size()](std::uint64_t /*seed*/) { return first_indices(count); });
}

[[nodiscard]] inline chosen_former form_shuffled(const former_request& request) {
  const auto shuffled = [count = request.samples.table->size()](std::uint64_t seed) {
    index_vector order = first_indices(count);
    random_engine random{seed};
    shuffle(std::span{order}, random);
    return order;
  };
  return form_along(request, shuffled, {.varies = true});
}

[[nodiscard]] inline chosen_former form_sorted(const former_request& request) {
  return form_along(request,
                    [sorted = longest_first(*request.samples.table)](std::uint64_t /*seed*/) { return sorted; },
                    {.spreads = can(request.chosen.kind, balances)});
}

}  // namespace snugbatch::detail
