#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/dispatch/context.hpp>
#include <snugbatch/dispatch/steps.hpp>

// Turns a caller's steps and callbacks into the jobs of a `job_scheduler`.
namespace snugbatch::detail {

/// One batch on its way to one device.
class job {
 public:
  explicit job(const dispatch_context& where) noexcept : where_{where} {}
  job(const job&) = delete;
  job& operator=(const job&) = delete;
  virtual ~job() = default;

  virtual void load() = 0;
  virtual void train() = 0;
  [[nodiscard]] const dispatch_context& where() const noexcept { return where_; }
  [[nodiscard]] std::int64_t position() const noexcept { return position_of(where_); }

 protected:
  dispatch_context where_;
};

/// A step as read from the source: a job for each of the first devices of a feed.
struct step_jobs {
  std::int64_t number = 0;
  std::vector<std::unique_ptr<job>> jobs;
  /// Runs between this step and the next, if it is set; false stops the run.
  std::function<bool()> after;
};

/// One reading of the source, for a stretch of the devices. `next(position)` gives nothing at the end.
struct feed {
  std::size_t first_device = 0;
  std::size_t devices = 0;
  std::function<std::optional<step_jobs>(std::int64_t)> next;
  std::int64_t position = 0;
};

template <class Callback, class Argument>
concept takes = std::invocable<Callback&, Argument, const dispatch_context&> || std::invocable<Callback&, Argument>;

template <class Callback, class Argument>
decltype(auto) call(Callback& callback, Argument&& argument, const dispatch_context& where) {
  if constexpr (std::invocable<Callback&, Argument, const dispatch_context&>) {
    return std::invoke(callback, std::forward<Argument>(argument), where);
  } else {
    return std::invoke(callback, std::forward<Argument>(argument));
  }
}

template <class Steps>
using held_step = decltype(hold_step<Steps>(std::declval<const std::ranges::iterator_t<Steps>&>()));
template <class Steps>
using step_reference = decltype(*std::declval<held_step<Steps>>());
template <class Steps>
using batch_reference = std::ranges::range_reference_t<step_reference<Steps>>;
template <class Steps, class Load>
using payload_of = decltype(call(std::declval<Load&>(), std::declval<batch_reference<Steps>&>(),
                                 std::declval<const dispatch_context&>()));

template <class Steps, class Load, class Train, class AfterStep>
consteval bool require_callbacks() {
  if constexpr (!require_step_range<Steps>()) {
    return false;
  } else if constexpr (constexpr bool loads = takes<Load, batch_reference<Steps>&>; !loads) {
    static_assert(loads, "snugbatch: load must take (batch) or (batch, context)");
    return false;
  } else {
    constexpr bool trains = takes<Train, payload_of<Steps, Load>>;
    static_assert(trains,
                  "snugbatch: train must take (payload) or (payload, context), where the payload is what load returns, "
                  "by value or by const reference");
    constexpr bool closes = std::invocable<AfterStep&, step_reference<Steps>> || std::invocable<AfterStep&>;
    static_assert(closes, "snugbatch: after_step must take (step) or nothing");
    return trains && closes;
  }
}

/// Keeps the step and the batch alive until training is over, so that a payload may point into them.
template <class Steps, class Load, class Train>
class batch_job final : public job {
 public:
  template <class Iterator>
  batch_job(const dispatch_context& where, held_step<Steps> step, const Iterator& at, Load& load, Train& train)
      : job{where}, step_{std::move(step)}, batch_(*at), load_{load}, train_{train} {
    if constexpr (std::derived_from<std::remove_cvref_t<batch_reference<Steps>>, batch_facts>)
      set_batch(where_, batch_);
  }

  void load() override { payload_.emplace(*this); }
  void train() override { call(train_, std::forward<payload_of<Steps, Load>>(payload_->value), where()); }

 private:
  struct payload {
    explicit payload(batch_job& self) : value(call(self.load_, self.batch_, self.where())) {}
    payload_of<Steps, Load> value;
  };

  held_step<Steps> step_;
  batch_reference<Steps> batch_;
  Load& load_;
  Train& train_;
  std::optional<payload> payload_;
};

/// The `after_step` of a caller who gave none.
struct no_callback {
  void operator()() const noexcept {}
};

template <class AfterStep, class... Step>
[[nodiscard]] bool goes_on(AfterStep& after_step, Step&... step) {
  if constexpr (!std::invocable<AfterStep&, Step&...>) {
    return goes_on(after_step);
  } else if constexpr (std::same_as<std::invoke_result_t<AfterStep&, Step&...>, bool>) {
    return std::invoke(after_step, step...);
  } else {
    std::invoke(after_step, step...);
    return true;
  }
}

/// The ranks that a dispatcher serves.
struct rank_slice {
  std::optional<std::int64_t> first;
  std::int64_t devices = 0;

  void check(std::int64_t batches, std::optional<std::int64_t> world_size) const {
    const std::int64_t ranks = world_size.value_or(batches);
    if (!first && ranks > devices) {
      throw_invalid_argument("dispatcher: the steps have ", ranks, " ranks, but there are ", devices,
                             " devices; make `world_size` match, or set `first_rank` to serve some of the ranks");
    }
    if (world_size && first.value_or(0) > ranks - devices) {
      throw_invalid_argument("dispatcher: ", devices, " devices from rank ", first.value_or(0),
                             " do not fit in a `world_size` of ", ranks,
                             "; give the sampler the number of all devices");
    }
  }
};

template <class Steps, class Load, class Train, class AfterStep>
[[nodiscard]] feed make_feed(Steps& steps, Load& load, Train& train, AfterStep& after_step, stoppable& run,
                             rank_slice slice, std::size_t first_device, std::size_t devices) {
  // Shared only because std::function wants a copyable callable, and a stream's iterator may not be.
  const auto cursor = std::make_shared<std::ranges::iterator_t<Steps>>(std::ranges::begin(steps));
  auto next = [&, cursor, slice, first_device, devices](std::int64_t position) -> std::optional<step_jobs> {
    if (position > 0) ++*cursor;
    if (*cursor == std::ranges::end(steps)) return std::nullopt;
    const held_step<Steps> step = hold_step<Steps>(*cursor);
    slice.check(std::ranges::distance(*step), stated_world_size(*step));

    step_jobs read{position, {}, {}};
    if constexpr (!std::same_as<AfterStep, no_callback>) {
      read.after = [step, &after_step] { return goes_on(after_step, *step); };
    }
    if constexpr (requires { step->number(); }) read.number = step->number();
    const std::int64_t first_rank = slice.first.value_or(0);
    auto device = static_cast<std::int64_t>(first_device);
    auto at = std::ranges::next(std::ranges::begin(*step), first_rank + device, std::ranges::end(*step));
    for (; read.jobs.size() < devices && at != std::ranges::end(*step); ++at, ++device) {
      const dispatch_context where{run, device, first_rank + device, read.number, position};
      read.jobs.push_back(std::make_unique<batch_job<Steps, Load, Train>>(where, step, at, load, train));
    }
    return read;
  };
  return {first_device, devices, std::move(next)};
}

}  // namespace snugbatch::detail
