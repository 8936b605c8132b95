#pragma once

#include <cstdint>
#include <utility>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/sampler_identity.hpp>

namespace snugbatch {

SNUGBATCH_INLINE checkpoint epoch_view::state(std::int64_t consumed) const {
  if (!history_->identity) detail::throw_invalid_argument("this epoch_view is not from a sampler and has no state");
  const detail::plan_data& data = data_of(*this);
  detail::check_consumed(consumed, first_step(), data.first_step + data.steps());
  const std::int64_t steps = data.update_start(consumed - data.first_step);
  detail::position saved = history_->identity->start_of(number());
  saved.step = data.first_step + steps;
  saved.records = history_->earlier;
  detail::record& taken = saved.records.emplace_back(detail::record{history_->identity->saved(), steps});
  taken.settings.options.planner = history_->planner;
  if (steps > 0) taken.digest = data.digest();
  return checkpoint{std::move(saved)};
}

}  // namespace snugbatch
