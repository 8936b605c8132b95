#pragma once

#include <array>
#include <cstdint>

#include <snugbatch/planning/form/packed/bundle_builder.hpp>
#include <snugbatch/planning/form/padded/bucketing.hpp>
#include <snugbatch/planning/form/padded/in_order.hpp>
#include <snugbatch/planning/form/padded/users_order.hpp>
#include <snugbatch/planning/pass.hpp>

namespace snugbatch::detail {

template <sampler_kind Kind, std::int64_t FirstPlanner = 1>
bool is_kind(const settings& config) {
  return config.kind == Kind && config.planner() >= FirstPlanner;
}

using builder_pass = pass<builder_choice(const form_request&)>;

/// How each sampler fills batches. The first that applies is run.
inline constexpr std::array builder_passes{
    builder_pass{is_kind<sampler_kind::bucketing>, form_in_buckets},
    builder_pass{is_kind<sampler_kind::packing, 3>, form_bundled_rows},
    builder_pass{is_kind<sampler_kind::packing, 2>, form_fair_rows},
    builder_pass{is_kind<sampler_kind::packing>, form_planner_1_rows},
    builder_pass{is_kind<sampler_kind::custom>, form_in_users_order},
    builder_pass{is_kind<sampler_kind::sorted>, form_sorted},
    builder_pass{is_kind<sampler_kind::random>, form_shuffled},
    builder_pass{always, form_as_given},
};

}  // namespace snugbatch::detail
