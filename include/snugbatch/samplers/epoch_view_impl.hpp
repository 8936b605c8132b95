#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/sampler_identity.hpp>

namespace snugbatch {
namespace detail {

class planned_origin final : public epoch_origin {
 public:
  explicit planned_origin(epoch_view steps) noexcept : steps_{std::move(steps)} {}

  [[nodiscard]] std::int64_t epoch() const noexcept override { return steps_.number(); }
  [[nodiscard]] checkpoint state(std::int64_t consumed) const override { return steps_.state(consumed); }

 private:
  epoch_view steps_;
};

}  // namespace detail

SNUGBATCH_INLINE epoch_view::epoch_view(plan steps, detail::epoch_history history)
    : plan{std::move(steps)}, history_{std::make_shared<const detail::epoch_history>(std::move(history))} {
  set_origin(*this, std::make_shared<const detail::planned_origin>(*this));
}

SNUGBATCH_INLINE checkpoint epoch_view::state(std::int64_t consumed) const {
  if (!history_->identity) detail::throw_invalid_argument("this epoch_view is not from a sampler and has no state");
  const detail::plan_data& data = data_of(*this);
  detail::check_consumed(consumed, first_step(), data.first_step + data.steps());
  const std::int64_t steps = data.update_start(consumed - data.first_step);
  detail::position saved = history_->identity->start_of(number());
  saved.step = data.first_step + steps;
  if (number() > 0) saved.updates_before = history_->updates_before;
  if (steps == data.steps()) saved.finished_after = updates();
  saved.records = history_->earlier;
  detail::record& taken = saved.records.emplace_back(detail::record{history_->identity->saved(), steps});
  taken.settings.options.planner = history_->planner;
  if (steps > 0) taken.digest = data.digest();
  return checkpoint{std::move(saved)};
}

}  // namespace snugbatch
