#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/context.hpp>
#include <snugbatch/dispatch/feed.hpp>

namespace snugbatch {
namespace detail {
struct crew;
}  // namespace detail

/// The settings of a `dispatcher`.
struct dispatcher_options {
  /// The rank of device 0, where several processes share the ranks. Left unset, the devices must cover all ranks.
  std::optional<std::int64_t> first_rank = std::nullopt;
  /// How many batches a device may have loaded beyond the one that it trains on.
  std::int64_t prefetch = 2;
  /// Runs once on each device's thread, before anything else does. It does not run on the threads that load, so a
  /// `load` that copies to a GPU must select `context.device()` itself.
  std::function<void(std::int64_t device)> setup = nullptr;
  /// The threads that load for each device. Batches are still trained on in order. It raises `prefetch` to match.
  std::int64_t loaders = 1;
  /// Whether the steps are read on a thread of their own, so that a slow source does not hold up `after_step`. Left
  /// unset, a stream's are, and any others are read on the calling thread.
  std::optional<bool> read_ahead = std::nullopt;
};

/// Hands each device one whole batch of each step, for one process with several GPUs.
///
/// A device has one thread that trains and one or more that load, for the dispatcher's whole life. `load(batch)`
/// returns a payload of any type, which `train(payload)` is given as an rvalue; either may take a `dispatch_context` as
/// well. Both are called for several devices at once. The steps are read on one thread alone.
///
/// What `load` or `train` throws reaches the caller as a `dispatch_error`, and what the steps or `after_step` throw
/// as it is. No callback is still running when a run returns or throws, and the dispatcher can be used again.
class dispatcher {
 public:
  /// Starts the threads for this many devices, from 1 to 4,096, and runs `options.setup` on each.
  explicit dispatcher(std::int64_t devices, const dispatcher_options& options = {});

  /// The number of devices.
  [[nodiscard]] std::int64_t devices() const noexcept { return slice_.devices; }

  /// Runs in lockstep. Between steps, while no device trains, the calling thread runs `after_step(step)`, which may
  /// return false to stop. A step starts on all of its devices or on none.
  ///
  /// A batch stays alive until its `train` returns, so `load` may be `std::identity{}`. If `load` throws, the steps
  /// before it finish. If `train` throws, the other devices finish that step, and `after_step` is not called.
  template <class Steps, class Load, class Train, class AfterStep = detail::no_callback>
  dispatch_result run(Steps&& steps, Load&& load, Train&& train, AfterStep&& after_step = {}) {
    return dispatch(true, steps, load, train, after_step);
  }

  /// Runs with no waiting between steps, as Hogwild does. Over a single-pass range, such as a stream, a device can get
  /// no more than `prefetch` steps ahead of the slowest.
  template <class Steps, class Load, class Train>
  dispatch_result run_free(Steps&& steps, Load&& load, Train&& train) {
    detail::no_callback after_step;
    return dispatch(false, steps, load, train, after_step);
  }

  /// Calls `task(device)` on every device's thread at once, and waits. Throws what the lowest failing device threw.
  void for_each_device(const std::function<void(std::int64_t device)>& task);

 private:
  template <class Steps, class Load, class Train, class AfterStep>
  dispatch_result dispatch(bool lockstep, Steps& steps, Load& load, Train& train, AfterStep& after_step) {
    if constexpr (detail::require_callbacks<Steps, Load, Train, AfterStep>()) {
      const auto devices = static_cast<std::size_t>(slice_.devices);
      // Where the steps can be read more than once, each free-running device reads them at its own pace.
      const std::size_t group = !lockstep && std::ranges::forward_range<Steps> ? 1 : devices;
      constexpr bool is_stream = requires(detail::batch_reference<Steps> batch) {
        batch.samples();
        data_of(batch);
      };
      return run_feeds(lockstep, read_ahead_.value_or(is_stream), group,
                       [&](detail::stoppable& run, std::size_t first) {
                         return detail::make_feed(steps, load, train, after_step, run, slice_, first, group);
                       });
    } else {
      return {};
    }
  }

  /// Each `group` of devices has a feed, which `feed_from` makes for the first of them.
  dispatch_result run_feeds(bool lockstep, bool ahead, std::size_t group,
                            const std::function<detail::feed(detail::stoppable&, std::size_t)>& feed_from);

  detail::rank_slice slice_;
  std::int64_t prefetch_;
  std::optional<bool> read_ahead_;
  std::unique_ptr<detail::crew, void (*)(detail::crew*)> crew_{nullptr, nullptr};
};

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/dispatch/dispatcher_impl.hpp>
#endif
