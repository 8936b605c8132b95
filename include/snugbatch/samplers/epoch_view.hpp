#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/core/plan.hpp>

namespace snugbatch {
namespace detail {

/// What tells one sampler's checkpoints from another's. It is worked out on first use, as most epochs never need it.
class sampler_identity {
 public:
  sampler_identity(std::shared_ptr<const length_table> lengths, settings config)
      : lengths_{std::move(lengths)}, config_{std::move(config)} {}

  [[nodiscard]] const sample_lengths& probe() const noexcept { return lengths_->longest(); }
  [[nodiscard]] const saved_settings& saved() const { return known().records.front().settings; }

  /// The start of an epoch.
  [[nodiscard]] position start_of(std::int64_t epoch) const {
    position start = known();
    start.epoch = epoch;
    start.records.clear();
    return start;
  }

 private:
  [[nodiscard]] const position& known() const {
    // The caller's cost may throw or wait for a lock of its own, so nothing is held while it runs.
    if (const std::scoped_lock lock{mutex_}; !known_.records.empty()) return known_;
    position found{.samples = std::ssize(*lengths_), .axes = lengths_->axes()};
    std::uint64_t at = 0;
    for (const double length : lengths_->values()) found.fingerprint += fingerprint_of(at++, length);
    found.fingerprint +=
        fingerprint_of(config_.options.partition, 1) + fingerprint_of(config_.options.source_labels, 2);
    found.records.push_back({save_settings(config_, probe())});
    const std::scoped_lock lock{mutex_};
    if (known_.records.empty()) known_ = std::move(found);
    return known_;
  }

  std::shared_ptr<const length_table> lengths_;
  settings config_;
  mutable std::mutex mutex_;
  mutable position known_;
};

struct epoch_history {
  std::shared_ptr<const sampler_identity> identity{};
  std::int64_t epoch = 0;
  std::int64_t planner = newest_planner;
  std::vector<record> earlier{};  ///< What was taken of this epoch under other settings.
  bool replanned = false;
  std::vector<std::string> warnings{};
  std::int64_t earlier_updates = 0;
};

}  // namespace detail

/// The plan of an epoch, or of the rest of one, which can also say where in it you are.
class epoch_view : public plan {
 public:
  epoch_view() = default;
  epoch_view(plan steps, detail::epoch_history history)
      : plan{std::move(steps)}, history_{std::make_shared<const detail::epoch_history>(std::move(history))} {}

  /// Which epoch this is, counted from 0.
  [[nodiscard]] std::int64_t number() const noexcept { return history_->epoch; }

  /// Whether `resume` found other settings than the checkpoint's, and planned the rest of the epoch afresh.
  [[nodiscard]] bool replanned() const noexcept { return history_->replanned; }

  /// How many times the optimiser runs in this epoch, before a resume too.
  [[nodiscard]] std::int64_t updates() const noexcept {
    return history_->earlier_updates + data_of(*this).update_at(data_of(*this).steps());
  }

  /// What `resume` has to tell, such as that the size of an update has changed.
  [[nodiscard]] std::vector<std::string> warnings() const { return history_->warnings; }

  /// The position after `consumed` steps, counted from the start of the epoch, also after a resume. Give the steps
  /// really trained on, not those that a loader has read ahead. An unfinished update does not count. A
  /// count before `first_step()` is refused. In a loop over `epochs()`, each step's own `state()` needs no count.
  [[nodiscard]] checkpoint state(std::int64_t consumed) const {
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

 private:
  std::shared_ptr<const detail::epoch_history> history_ = std::make_shared<const detail::epoch_history>();
};

}  // namespace snugbatch

template <>
inline constexpr bool std::ranges::enable_view<snugbatch::epoch_view> = true;
