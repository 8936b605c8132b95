#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <snugbatch/planning/form/padded/greedy_builder.hpp>
#include <snugbatch/planning/form/request.hpp>

// The builders that fill batches along one order of all the samples.
namespace snugbatch::detail {

[[nodiscard]] inline builder_choice form_along(const form_request& request, greedy_builder::arrangement arrange,
                                               greedy_builder::traits how = {}) {
  const sample_labels& keep_apart = request.config.options.keep_apart;
  if (keep_apart || (request.settled.holds_copies_back && request.samples.origins))
    how.kin = std::make_shared<const index_vector>(kin_of(request.samples, keep_apart));
  return {std::make_unique<const greedy_builder>(request.samples.table, request.sizer(), std::move(arrange),
                                                 std::move(how))};
}

[[nodiscard]] inline builder_choice form_as_given(const form_request& request) {
  return form_along(request,
                    [count = request.samples.table->size()](std::uint64_t /*seed*/) { return first_indices(count); });
}

[[nodiscard]] inline builder_choice form_shuffled(const form_request& request) {
  const auto shuffled = [count = request.samples.table->size()](std::uint64_t seed) {
    index_vector order = first_indices(count);
    random_engine random{seed};
    shuffle(std::span{order}, random);
    return order;
  };
  return form_along(request, shuffled, {.varies = true});
}

[[nodiscard]] inline builder_choice form_sorted(const form_request& request) {
  return form_along(request,
                    [sorted = longest_first(*request.samples.table)](std::uint64_t /*seed*/) { return sorted; },
                    {.spreads = can(request.config.kind, balances)});
}

}  // namespace snugbatch::detail
