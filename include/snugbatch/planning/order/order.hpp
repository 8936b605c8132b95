#pragma once

#include <array>

#include <snugbatch/planning/order/curriculum.hpp>
#include <snugbatch/planning/order/fair_updates.hpp>
#include <snugbatch/planning/order/labels.hpp>
#include <snugbatch/planning/order/shared_draws.hpp>
#include <snugbatch/planning/order/shuffle.hpp>
#include <snugbatch/planning/order/spread.hpp>
#include <snugbatch/planning/order/worst_first.hpp>
#include <snugbatch/planning/pass.hpp>

// Stage 4, order: choose the order of the steps, and so which share an update. A last step that lacks some ranks'
// batches stays last. A sliding buffer cannot reorder its steps, so it forms them in the order of step_draws.hpp.
namespace snugbatch::detail {

/// A baseline's steps stay in the order that it formed them in.
inline bool shuffles_steps(const settings& config) { return can(config.kind, balances) && config.options.shuffle; }
inline bool shuffles_alone(const settings& config) { return shuffles_steps(config) && !config.options.sharded; }
inline bool shuffles_with_shards(const settings& config) { return shuffles_steps(config) && config.options.sharded; }

using order_pass = pass<void(index_vector& schedule, step_context&)>;

/// All that apply are run, in turn.
// clang-format off
inline constexpr std::array order_passes{
    order_pass{shuffles_alone, order_at_random},
    order_pass{[](const settings& config) { return shuffles_with_shards(config) && config.planner() == 1; },
               follow_planner_1_draws},
    order_pass{[](const settings& config) { return shuffles_with_shards(config) && config.planner() >= 2; },
               follow_step_draws},
    order_pass{[](const settings& config) { return config.options.worst_first; },
               put_worst_first},
    order_pass{[](const settings& config) {
                 return shuffles_alone(config) && config.options.accumulate > 1 && config.planner() >= 2;
               },
               make_updates_fair},
    order_pass{[](const settings& config) { return static_cast<bool>(config.options.partition); },
               interleave_labels},
    order_pass{[](const settings& config) { return shuffles_alone(config) && config.planner() >= 3; },
               spread_updates},
    order_pass{[](const settings& config) { return config.options.curriculum > 0; },
               put_short_first},
};
// clang-format on

inline void order_steps(index_vector& schedule, step_context& context) {
  if (context.formed.in_order) return;
  for (const order_pass& row : order_passes) {
    if (row.applies(context.config)) row.run(schedule, context);
  }
}

}  // namespace snugbatch::detail
