#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/batch_state.hpp>
#include <snugbatch/core/plan.hpp>

namespace snugbatch {
namespace detail {

class sampler_identity;

struct epoch_history {
  std::shared_ptr<const sampler_identity> identity{};
  std::int64_t epoch = 0;
  std::int64_t planner = newest_planner;
  std::vector<record> earlier{};  ///< What was taken of this epoch under other settings.
  bool replanned = false;
  std::vector<std::string> warnings{};
  std::int64_t earlier_updates = 0;
  std::optional<std::int64_t>
      updates_before{};  ///< Of the run's earlier epochs. The random baseline does not count them.
};

/// A run had taken so many updates when this epoch began.
struct run_mark {
  std::int64_t epoch = 0;
  std::int64_t updates = 0;
};

}  // namespace detail

/// The plan of an epoch, or of the rest of one, which can also say where in it you are.
class epoch_view : public plan {
 public:
  epoch_view() = default;
  epoch_view(plan steps, detail::epoch_history history);

  /// Which epoch this is, counted from 0.
  [[nodiscard]] std::int64_t number() const noexcept { return history_->epoch; }

  /// Whether `resume` found other settings or more data than the checkpoint's, and planned the rest of the epoch
  /// afresh.
  [[nodiscard]] bool replanned() const noexcept { return history_->replanned; }

  /// How many times the optimiser runs in this epoch, before a resume too.
  [[nodiscard]] std::int64_t updates() const noexcept {
    return history_->earlier_updates + data_of(*this).update_at(data_of(*this).steps());
  }

  /// What `resume` has to tell, such as that the size of an update has changed.
  [[nodiscard]] std::vector<std::string> warnings() const { return history_->warnings; }

  /// The position after `consumed` steps, counted from the start of the epoch, also after a resume. Give the steps
  /// really trained on, not those that a loader has read ahead. An unfinished update does not count. A
  /// count before `first_step()` is refused. A batch's or a step's own `state()` needs no count.
  [[nodiscard]] checkpoint state(std::int64_t consumed) const;

  friend const detail::epoch_history& history_of(const epoch_view& steps) noexcept { return *steps.history_; }

 private:
  std::shared_ptr<const detail::epoch_history> history_ = std::make_shared<const detail::epoch_history>();
};

}  // namespace snugbatch

template <>
inline constexpr bool std::ranges::enable_view<snugbatch::epoch_view> = true;

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/samplers/epoch_view_impl.hpp>
#endif
