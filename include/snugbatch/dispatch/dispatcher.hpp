#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/context.hpp>
#include <snugbatch/dispatch/feed.hpp>
#include <snugbatch/dispatch/job_scheduler.hpp>
#include <snugbatch/dispatch/worker.hpp>

namespace snugbatch {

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
  explicit dispatcher(std::int64_t devices, const dispatcher_options& options = {})
      : slice_{options.first_rank, devices}, prefetch_{options.prefetch}, read_ahead_{options.read_ahead} {
    if (devices < 1 || devices > most_devices) {
      detail::throw_invalid_argument("dispatcher: `devices` must be from 1 to ", most_devices, ", got ", devices,
                                     "; give the number of GPUs in this process");
    }
    if (prefetch_ < 0) {
      detail::throw_invalid_argument("dispatcher: `prefetch` must be at least 0, got ", prefetch_,
                                     "; 0 loads each batch only when its turn comes");
    }
    if (slice_.first.value_or(0) < 0) {
      detail::throw_invalid_argument("dispatcher: `first_rank` counts from 0, got ", *slice_.first);
    }
    if (options.loaders < 1 || options.loaders > most_devices / devices) {
      detail::throw_invalid_argument("dispatcher: `loaders` must be from 1 to ", most_devices / devices, ", got ",
                                     options.loaders, "; give the threads that are to load for each device");
    }
    if (options.loaders > 1) prefetch_ = std::max(prefetch_, options.loaders);
    crew_ = std::make_unique<crew>(static_cast<std::size_t>(devices), static_cast<std::size_t>(options.loaders));
    if (options.setup) for_each_device(options.setup);
  }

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
  void for_each_device(const std::function<void(std::int64_t device)>& task) {
    shift busy{*crew_, nullptr};
    for (std::size_t device = 0; device < crew_->trainers.size(); ++device) {
      crew_->trainers[device].start([&task, device] { task(static_cast<std::int64_t>(device)); });
    }
    if (const std::exception_ptr error = busy.end()) std::rethrow_exception(error);
  }

 private:
  static constexpr std::int64_t most_devices = 4096;

  struct crew {
    crew(std::size_t devices, std::size_t loaders_each)
        : trainers(devices), loaders(devices * loaders_each), readers(1) {}
    std::vector<detail::worker> trainers;
    std::vector<detail::worker> loaders;
    std::vector<detail::worker> readers;
    std::atomic<bool> busy{false};
  };

  /// Has the crew to itself, and waits for it on every way out.
  class shift {
   public:
    shift(crew& workers, detail::job_scheduler* run) : crew_{workers}, run_{run} {
      if (crew_.busy.exchange(true))
        throw std::logic_error{"dispatcher: already running; it serves one call at a time"};
    }
    shift(const shift&) = delete;
    shift& operator=(const shift&) = delete;
    ~shift() {
      end();
      crew_.busy = false;
    }

    std::exception_ptr end() {
      if (run_ != nullptr) run_->close();
      std::exception_ptr first;
      for (auto* workers : {&crew_.trainers, &crew_.loaders, &crew_.readers}) {
        for (detail::worker& each : *workers) {
          if (const std::exception_ptr error = each.finish(); !first) first = error;
        }
      }
      return first;
    }

   private:
    crew& crew_;
    detail::job_scheduler* run_;
  };

  template <class Steps, class Load, class Train, class AfterStep>
  dispatch_result dispatch(bool lockstep, Steps& steps, Load& load, Train& train, AfterStep& after_step) {
    if constexpr (detail::require_callbacks<Steps, Load, Train, AfterStep>()) {
      const std::size_t devices = crew_->trainers.size();
      detail::job_scheduler run{devices, prefetch_, lockstep};
      std::vector<detail::feed> feeds;  // They outlive the shift, whose reader uses them.
      shift busy{*crew_, &run};
      // Where the steps can be read more than once, each free-running device reads them at its own pace.
      const std::size_t group = !lockstep && std::ranges::forward_range<Steps> ? 1 : devices;
      for (std::size_t first = 0; first < devices; first += group) {
        feeds.push_back(detail::make_feed(steps, load, train, after_step, run, slice_, first, group));
      }
      for (std::size_t device = 0; device < devices; ++device) {
        crew_->trainers[device].start([&run, device] { run.train_on(device); });
      }
      for (std::size_t started = 0; auto& loader : crew_->loaders) {
        loader.start([&run, device = started++ % devices] { run.load_for(device); });
      }
      constexpr bool is_stream = requires(detail::batch_reference<Steps> batch) {
        batch.samples();
        data_of(batch);
      };
      const bool ahead = read_ahead_.value_or(is_stream);
      if (ahead) crew_->readers.front().start([&] { run.read_ahead(feeds); });
      run.direct(feeds, !ahead);
      busy.end();
      return run.result();
    } else {
      return {};
    }
  }

  detail::rank_slice slice_;
  std::int64_t prefetch_;
  std::optional<bool> read_ahead_;
  std::unique_ptr<crew> crew_;
};

}  // namespace snugbatch
