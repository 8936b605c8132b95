#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/dispatch/feed.hpp>

namespace snugbatch::detail {

/// Moves the jobs of one run from the reader through each device's loaders to its trainer. One mutex guards
/// everything, and no callback runs under it.
///
/// In lockstep a step starts only once all its batches are loaded, and then on every device, whatever fails meanwhile:
/// devices that wait for each other inside `train` are never left short of a partner by the dispatcher.
class job_scheduler final : public stoppable {
 public:
  job_scheduler(std::size_t devices, std::int64_t prefetch, bool lockstep)
      : lanes_(devices), prefetch_{prefetch}, lockstep_{lockstep} {}

  /// The calling thread's part: runs the callbacks between the steps, and `reads` the steps unless `read_ahead` does.
  void direct(std::vector<feed>& feeds, bool reads) {
    std::unique_lock lock{mutex_};
    while (current_ < limit_) {
      if (lockstep_ && !open_.empty() && open_.front().untrained == 0) {
        close_step(lock);
      } else if (feed* hungry = reads ? hungriest(feeds) : nullptr) {
        read_step(*hungry, lock);
      } else if (is_idle() && (reads || all_read_)) {
        return;
      } else {
        director_wake_.wait(lock);
      }
    }
  }

  void read_ahead(std::vector<feed>& feeds) noexcept {
    std::unique_lock lock{mutex_};
    const auto has_more = [&](const feed& each) { return each.next && each.position < limit_; };
    while (!over_ && std::ranges::any_of(feeds, has_more)) {
      if (feed* hungry = hungriest(feeds)) {
        read_step(*hungry, lock);
        director_wake_.notify_one();  // A step with no batch for these devices is over already.
      } else {
        reader_wake_.wait(lock);
      }
    }
    all_read_ = true;
    director_wake_.notify_one();
  }

  void load_for(std::size_t device) noexcept {
    lane& way = lanes_[device];
    std::unique_lock lock{mutex_};
    while (true) {
      way.loader_wake.wait(lock, [&] { return over_ || (!way.unloaded.empty() && wanted(*way.unloaded.front())); });
      if (over_) return;
      std::unique_ptr<job> next = pop(way.unloaded);
      std::unique_ptr<job>& place = way.loaded.emplace_back();  // Several loaders may finish in any order.
      lock.unlock();
      const bool loaded = attempt("loading", *next, &job::load, 0);
      if (!loaded) next.reset();
      lock.lock();
      if (!loaded) return;
      const std::int64_t position = next->position();
      place = std::move(next);
      if (!lockstep_) {
        way.trainer_wake.notify_one();
      } else if (--open_[static_cast<std::size_t>(position - current_)].unloaded == 0) {
        release_step(lock);
      }
    }
  }

  void train_on(std::size_t device) noexcept {
    lane& way = lanes_[device];
    std::unique_lock lock{mutex_};
    while (true) {
      way.trainer_wake.wait(
          lock, [&] { return over_ || (!way.loaded.empty() && way.loaded.front() && startable(*way.loaded.front())); });
      if (over_) return;
      std::unique_ptr<job> next = pop(way.loaded);
      const std::int64_t position = next->position();
      lock.unlock();
      attempt("training", *next, &job::train, 1);
      next.reset();
      lock.lock();
      --way.held;
      way.finished = position + 1;
      if (!lockstep_) reader_wake_.notify_one();
      if (lockstep_ && --open_.front().untrained > 0) continue;
      // With nothing to run between the steps, the next need not wait for the calling thread to wake.
      if (lockstep_ && !open_.front().after) next_step(lock);
      lock.unlock();
      director_wake_.notify_one();
      lock.lock();
    }
  }

  /// Sends every worker home, once it has finished the job that it is on.
  void close() {
    const std::scoped_lock lock{mutex_};
    over_ = true;
    flagged_from_ = 0;
    reader_wake_.notify_one();
    for (lane& way : lanes_) {
      way.loader_wake.notify_all();
      way.trainer_wake.notify_one();
    }
  }

  /// Call it once the workers have finished.
  [[nodiscard]] dispatch_result result() const {
    // A batch that failed to load beyond an earlier stop was never going to be used.
    if (error_ && !(lockstep_ && stop_ && stop_position_ < error_position_)) std::rethrow_exception(error_);
    std::int64_t steps = lockstep_ ? current_ : never;
    for (const lane& way : lanes_) steps = std::min(steps, lockstep_ || way.held == 0 ? way.offered : way.finished);
    return {steps, stop_};
  }

  void stop_at(const dispatch_context& where) override {
    const std::scoped_lock lock{mutex_};
    note_stop({where.step(), where.rank()}, position_of(where));
  }

  [[nodiscard]] bool stops_by(const dispatch_context& where) const noexcept override {
    return position_of(where) >= flagged_from_;
  }

 private:
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();
  using job_queue = std::deque<std::unique_ptr<job>>;

  struct lane {
    job_queue unloaded;
    job_queue loaded;           ///< Null for a job that is being loaded.
    std::int64_t held = 0;      ///< Jobs that were read and are not yet trained.
    std::int64_t offered = 0;   ///< Steps read, with or without a batch for this device.
    std::int64_t finished = 0;  ///< Steps up to the last one trained.
    std::condition_variable loader_wake;
    std::condition_variable trainer_wake;
  };

  struct open_step {
    std::int64_t number;
    std::size_t unloaded;
    std::size_t untrained;
    std::function<bool()> after;
  };

  [[nodiscard]] static std::unique_ptr<job> pop(job_queue& queue) {
    std::unique_ptr<job> first = std::move(queue.front());
    queue.pop_front();
    return first;
  }

  [[nodiscard]] bool is_idle() const {
    return open_.empty() && std::ranges::all_of(lanes_, [](const lane& way) { return way.held == 0; });
  }
  [[nodiscard]] bool wanted(const job& next) const { return next.position() < limit_; }
  [[nodiscard]] bool startable(const job& next) const {
    return wanted(next) && (!lockstep_ || next.position() < released_);
  }

  /// The feed that is furthest behind, among those whose devices have room.
  [[nodiscard]] feed* hungriest(std::vector<feed>& feeds) const {
    feed* furthest_behind = nullptr;
    for (feed& each : feeds) {
      if (!each.next || each.position >= limit_ || std::ssize(open_) > prefetch_) continue;
      const auto first = lanes_.begin() + static_cast<std::ptrdiff_t>(each.first_device);
      const bool room = std::all_of(first, first + static_cast<std::ptrdiff_t>(each.devices),
                                    [this](const lane& way) { return way.held <= prefetch_; });
      if (room && (furthest_behind == nullptr || each.position < furthest_behind->position)) furthest_behind = &each;
    }
    return furthest_behind;
  }

  void read_step(feed& source, std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    std::optional<step_jobs> step;
    std::exception_ptr error;
    try {
      step = source.next(source.position);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) note_error(std::move(error), source.position, 0);
    if (!step) {
      source.next = nullptr;
      return;
    }
    ++source.position;
    for (std::size_t at = 0; at < source.devices; ++at) {
      lane& way = lanes_[source.first_device + at];
      way.offered = source.position;
      if (at >= step->jobs.size()) continue;
      way.unloaded.push_back(std::move(step->jobs[at]));
      ++way.held;
    }
    if (lockstep_) open_.push_back({step->number, step->jobs.size(), step->jobs.size(), std::move(step->after)});
    lock.unlock();
    for (std::size_t at = 0; at < step->jobs.size(); ++at) lanes_[source.first_device + at].loader_wake.notify_one();
    step.reset();
    lock.lock();
  }

  void close_step(std::unique_lock<std::mutex>& lock) {
    const std::int64_t number = open_.front().number;
    std::function<bool()> after = std::exchange(open_.front().after, nullptr);
    const bool failed = error_ && error_position_ == current_;
    lock.unlock();
    const bool go_on = failed || !after || after();
    after = nullptr;
    lock.lock();
    if (!go_on) note_stop({number}, current_);
    next_step(lock);
  }

  void next_step(std::unique_lock<std::mutex>& lock) {
    open_.pop_front();
    ++current_;
    reader_wake_.notify_one();
    release_step(lock);
  }

  void release_step(std::unique_lock<std::mutex>& lock) {
    if (open_.empty() || open_.front().unloaded > 0 || released_ > current_) return;
    released_ = current_ + 1;
    lock.unlock();  // Else each trainer would wake only to wait for the mutex.
    for (lane& way : lanes_) way.trainer_wake.notify_one();
    lock.lock();
  }

  bool attempt(const char* activity, job& next, void (job::*work)(), std::int64_t steps_left) {
    std::exception_ptr error;
    try {
      (next.*work)();
      return true;
    } catch (...) {
      error = std::make_exception_ptr(dispatch_error{activity, next.where()});
    }
    const std::scoped_lock lock{mutex_};
    note_error(std::move(error), next.position(), steps_left);
    return false;
  }

  void note_error(std::exception_ptr&& error, std::int64_t position, std::int64_t steps_left) {
    if (!error_ || (lockstep_ && position < error_position_)) {
      std::swap(error_, error);
      error_position_ = position;
    }
    wind_down(position, steps_left);
  }

  void note_stop(const dispatch_stop& stop, std::int64_t position) {
    if (!stop_ || (lockstep_ && position < stop_position_)) {
      stop_ = stop;
      stop_position_ = position;
    }
    wind_down(position, 1);
  }

  void wind_down(std::int64_t position, std::int64_t steps_left) {
    limit_ = lockstep_ ? std::min(limit_, position + steps_left) : 0;
    flagged_from_ = lockstep_ ? std::min(flagged_from_.load(), position) : 0;
    director_wake_.notify_one();
    reader_wake_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable director_wake_;
  std::condition_variable reader_wake_;
  std::vector<lane> lanes_;
  std::deque<open_step> open_;  ///< In lockstep: the current step and those read ahead.
  std::int64_t prefetch_;
  bool lockstep_;
  bool over_ = false;
  bool all_read_ = false;
  std::int64_t current_ = 0;    ///< In lockstep: the steps closed.
  std::int64_t released_ = 0;   ///< In lockstep: the steps allowed to start.
  std::int64_t limit_ = never;  ///< No job from this position on is started.
  std::atomic<std::int64_t> flagged_from_{never};
  std::exception_ptr error_;
  std::int64_t error_position_ = 0;
  std::optional<dispatch_stop> stop_;
  std::int64_t stop_position_ = 0;
};

}  // namespace snugbatch::detail
