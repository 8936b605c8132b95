#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <snugbatch/planning/fair_updates.hpp>
#include <snugbatch/planning/formers/bucketing.hpp>
#include <snugbatch/planning/formers/in_order.hpp>
#include <snugbatch/planning/formers/packing_former.hpp>
#include <snugbatch/planning/formers/users_order.hpp>
#include <snugbatch/planning/hedge.hpp>

namespace snugbatch::detail {

using refining_pass = void (*)(index_vector& schedule, const epoch_context& epoch);

/// How one sampler plans, from one version of the planner on.
struct planner_parts {
  sampler_kind kind;
  std::int64_t since;
  chosen_former (*choose_former)(const former_request& request);
  index_vector (*make_steps)(const epoch_context& epoch);
  std::array<refining_pass, 4> passes{};  ///< Run in turn; unused places are null.
};

/// A released row may never change, nor may what its parts do. A sampler's later rows come last.
// clang-format off
inline constexpr std::array parts_table{
    planner_parts{sampler_kind::bucketing,  1, form_in_buckets, steps_by_time, {order_steps, level_ranks}},
    planner_parts{sampler_kind::packing,    1, form_packed,     steps_by_time, {order_steps, level_ranks}},
    planner_parts{sampler_kind::sorted,     1, form_sorted,     steps_as_formed},
    planner_parts{sampler_kind::random,     1, form_shuffled,   steps_as_formed},
    planner_parts{sampler_kind::sequential, 1, form_as_given,   steps_as_formed},
    planner_parts{sampler_kind::bucketing,  2, form_in_buckets, hedged_steps, {order_in_fair_updates, level_ranks}},
    planner_parts{sampler_kind::packing,    2, form_fair_rows,  hedged_steps, {order_in_fair_updates, level_ranks}},
    planner_parts{sampler_kind::custom,     2, form_in_users_order, hedged_steps, {order_in_fair_updates, level_ranks}},
};
// clang-format on

[[nodiscard]] inline const planner_parts& parts_for(const settings& chosen) {
  const auto found = std::find_if(parts_table.rbegin(), parts_table.rend(), [&](const planner_parts& parts) {
    return parts.kind == chosen.kind && parts.since <= chosen.planner();
  });
  if (found == parts_table.rend()) {
    throw_invalid_argument("`planner` ", chosen.planner(), " has no ", to_string(chosen.kind),
                           " sampler; leave `planner` out");
  }
  return *found;
}

}  // namespace snugbatch::detail
