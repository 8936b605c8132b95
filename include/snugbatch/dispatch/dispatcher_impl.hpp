#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/dispatch/job_scheduler.hpp>
#include <snugbatch/dispatch/worker.hpp>

namespace snugbatch {

namespace detail {

inline constexpr std::int64_t most_devices = 4096;

struct crew {
  crew(std::size_t devices, std::size_t loaders_each)
      : trainers(devices), loaders(devices * loaders_each), readers(1) {}
  std::vector<worker> trainers;
  std::vector<worker> loaders;
  std::vector<worker> readers;
  std::atomic<bool> busy{false};
};

/// Has the crew to itself, and waits for it on every way out.
class shift {
 public:
  shift(crew& workers, job_scheduler* run) : crew_{workers}, run_{run} {
    if (crew_.busy.exchange(true)) throw std::logic_error{"dispatcher: already running; it serves one call at a time"};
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
      for (worker& each : *workers) {
        if (const std::exception_ptr error = each.finish(); !first) first = error;
      }
    }
    return first;
  }

 private:
  crew& crew_;
  job_scheduler* run_;
};

}  // namespace detail

SNUGBATCH_INLINE dispatcher::dispatcher(std::int64_t devices, const dispatcher_options& options)
    : slice_{options.first_rank, devices}, prefetch_{options.prefetch}, read_ahead_{options.read_ahead} {
  if (devices < 1 || devices > detail::most_devices) {
    detail::throw_invalid_argument("dispatcher: `devices` must be from 1 to ", detail::most_devices, ", got ", devices,
                                   "; give the number of GPUs in this process");
  }
  if (prefetch_ < 0) {
    detail::throw_invalid_argument("dispatcher: `prefetch` must be at least 0, got ", prefetch_,
                                   "; 0 loads each batch only when its turn comes");
  }
  if (slice_.first.value_or(0) < 0) {
    detail::throw_invalid_argument("dispatcher: `first_rank` counts from 0, got ", *slice_.first);
  }
  if (options.loaders < 1 || options.loaders > detail::most_devices / devices) {
    detail::throw_invalid_argument("dispatcher: `loaders` must be from 1 to ", detail::most_devices / devices, ", got ",
                                   options.loaders, "; give the threads that are to load for each device");
  }
  if (options.loaders > 1) prefetch_ = std::max(prefetch_, options.loaders);
  crew_ = {new detail::crew{static_cast<std::size_t>(devices), static_cast<std::size_t>(options.loaders)},
           [](detail::crew* workers) { delete workers; }};
  if (options.setup) for_each_device(options.setup);
}

SNUGBATCH_INLINE void dispatcher::for_each_device(const std::function<void(std::int64_t device)>& task) {
  detail::shift busy{*crew_, nullptr};
  for (std::size_t device = 0; device < crew_->trainers.size(); ++device) {
    crew_->trainers[device].start([&task, device] { task(static_cast<std::int64_t>(device)); });
  }
  if (const std::exception_ptr error = busy.end()) std::rethrow_exception(error);
}

SNUGBATCH_INLINE dispatch_result
dispatcher::run_feeds(bool lockstep, bool ahead, std::size_t group,
                      const std::function<detail::feed(detail::stoppable&, std::size_t)>& feed_from) {
  const std::size_t devices = crew_->trainers.size();
  detail::job_scheduler run{devices, prefetch_, lockstep};
  std::vector<detail::feed> feeds;  // They outlive the shift, whose reader uses them.
  detail::shift busy{*crew_, &run};
  for (std::size_t first = 0; first < devices; first += group) {
    feeds.push_back(feed_from(run, first));
  }
  for (std::size_t device = 0; device < devices; ++device) {
    crew_->trainers[device].start([&run, device] { run.train_on(device); });
  }
  for (std::size_t started = 0; auto& loader : crew_->loaders) {
    loader.start([&run, device = started++ % devices] { run.load_for(device); });
  }
  if (ahead) crew_->readers.front().start([&] { run.read_ahead(feeds); });
  run.direct(feeds, !ahead);
  busy.end();
  return run.result();
}

}  // namespace snugbatch
