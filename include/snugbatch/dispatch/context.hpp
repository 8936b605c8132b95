#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include <snugbatch/checkpoint/batch_state.hpp>
#include <snugbatch/core/errors.hpp>

namespace snugbatch {

class dispatch_context;

namespace detail {

class stoppable {
 public:
  virtual void stop_at(const dispatch_context& where) = 0;
  [[nodiscard]] virtual bool stops_by(const dispatch_context& where) const noexcept = 0;

 protected:
  ~stoppable() = default;
};

[[nodiscard]] inline std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace detail

/// Tells `load` and `train` which batch they have. It is valid during the call.
class dispatch_context {
 public:
  dispatch_context(detail::stoppable& run, std::int64_t device, std::int64_t rank, std::int64_t step,
                   std::int64_t position) noexcept
      : run_{&run}, device_{device}, rank_{rank}, step_{step}, position_{position} {}

  /// The device that has the batch, counted from 0 within this dispatcher.
  [[nodiscard]] std::int64_t device() const noexcept { return device_; }
  /// Its rank, counted over all processes.
  [[nodiscard]] std::int64_t rank() const noexcept { return rank_; }
  /// The step's `number()`, or its place in the range if it has none.
  [[nodiscard]] std::int64_t step() const noexcept { return step_; }

  /// What the batch knows besides its samples, such as its `epoch()`, `state()` and `loss_scale()`, whatever `load` has
  /// made of it. Throws `std::invalid_argument` if the steps are not a sampler's.
  [[nodiscard]] const detail::batch_facts& batch() const {
    if (batch_ == nullptr) detail::throw_invalid_argument("dispatcher: these steps do not hold a sampler's batches");
    return *batch_;
  }

  /// In lockstep, makes this step the last. Free-running, lets each device finish only the batch that it is on.
  void request_stop() const { run_->stop_at(*this); }

  /// Whether the run goes no further than this step, through a stop or an error. Poll it in a wait on other devices.
  [[nodiscard]] bool stop_requested() const noexcept { return run_->stops_by(*this); }

  friend std::int64_t position_of(const dispatch_context& where) noexcept { return where.position_; }
  friend void set_batch(dispatch_context& where, const detail::batch_facts& facts) noexcept { where.batch_ = &facts; }

 private:
  detail::stoppable* run_;
  std::int64_t device_;
  std::int64_t rank_;
  std::int64_t step_;
  std::int64_t position_;
  const detail::batch_facts* batch_ = nullptr;
};

/// Where a callback stopped a run.
struct dispatch_stop {
  /// The step at which it asked to stop.
  std::int64_t step = 0;
  /// The rank that asked; none if it was `after_step`.
  std::optional<std::int64_t> rank = std::nullopt;
};

/// How a run ended, if nothing threw.
struct dispatch_result {
  /// How many of this run's steps every device finished. Steps that were only loaded do not count.
  std::int64_t steps = 0;
  /// Set if a callback stopped the run.
  std::optional<dispatch_stop> stop = std::nullopt;
};

/// `load` or `train` threw. `rethrow_nested()` throws the original exception.
class dispatch_error : public std::runtime_error, public std::nested_exception {
 public:
  /// Wraps the exception that is being handled.
  dispatch_error(const char* activity, const dispatch_context& where)
      : std::runtime_error{detail::concat(activity, " failed at step ", where.step(), " on rank ", where.rank(), ": ",
                                          detail::current_exception_text())},
        step_{where.step()},
        rank_{where.rank()} {}

  /// The step whose callback threw.
  [[nodiscard]] std::int64_t step() const noexcept { return step_; }
  /// The rank whose callback threw.
  [[nodiscard]] std::int64_t rank() const noexcept { return rank_; }

 private:
  std::int64_t step_;
  std::int64_t rank_;
};

}  // namespace snugbatch
