#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/dispatch/prefetcher.hpp>

namespace snugbatch::detail {

/// One mutex guards everything, and none of the caller's code runs under it.
class prefetcher::queue {
 public:
  struct slot {
    std::unique_ptr<pending_batch> batch;
    std::exception_ptr error{};
    bool loaded = false;
    bool error_was_thrown = false;
  };

  queue(std::unique_ptr<batch_reader> reader, std::int64_t ahead) : reader_{std::move(reader)}, ahead_{ahead} {}
  queue(const queue&) = delete;
  queue& operator=(const queue&) = delete;

  ~queue() {
    {
      const std::scoped_lock lock{mutex_};
      closing_ = true;
    }
    reader_wake_.notify_one();
    loader_wake_.notify_all();
    for (std::thread& each : threads_) each.join();
  }

  /// Apart from the constructor, so that the threads are joined even if one cannot start.
  void start(std::int64_t loaders) {
    threads_.emplace_back([this] { read(); });
    for (std::int64_t count = 0; count < loaders; ++count) threads_.emplace_back([this] { load(); });
  }

  [[nodiscard]] bool at_end() {
    std::unique_lock lock{mutex_};
    loop_wake_.wait(lock, [this] { return !slots_.empty() || all_read_; });
    if (slots_.empty() && read_error_) std::rethrow_exception(read_error_);
    return slots_.empty();
  }

  /// No other thread touches a slot once it is loaded.
  [[nodiscard]] slot& loaded_front() {
    if (at_end()) throw std::out_of_range{"prefetch: there is no batch after the last"};
    std::unique_lock lock{mutex_};
    loop_wake_.wait(lock, [this] { return slots_.front().loaded; });
    return slots_.front();
  }

  [[nodiscard]] slot pop() {
    slot taken = std::move(loaded_front());
    {
      const std::scoped_lock lock{mutex_};
      slots_.pop_front();
      --started_;
    }
    reader_wake_.notify_one();
    return taken;
  }

 private:
  void read() {
    std::unique_lock lock{mutex_};
    while (!all_read_) {
      reader_wake_.wait(lock, [this] { return closing_ || std::ssize(slots_) <= ahead_; });
      if (closing_) return;
      lock.unlock();
      try {
        std::unique_ptr<pending_batch> next = reader_->next();
        lock.lock();
        all_read_ = !next;
        if (next) slots_.push_back({std::move(next)});
      } catch (...) {
        if (!lock) lock.lock();
        read_error_ = std::current_exception();
        all_read_ = true;
      }
      loader_wake_.notify_one();
      loop_wake_.notify_one();
    }
  }

  void load() {
    std::unique_lock lock{mutex_};
    while (true) {
      loader_wake_.wait(lock, [this] { return closing_ || started_ < slots_.size(); });
      if (closing_) return;
      slot& next = slots_[started_++];
      lock.unlock();
      try {
        next.batch->load();
      } catch (...) {
        next.error = std::current_exception();
      }
      lock.lock();
      next.loaded = true;
      loop_wake_.notify_one();
    }
  }

  std::unique_ptr<batch_reader> reader_;
  std::int64_t ahead_;
  std::mutex mutex_;
  std::condition_variable reader_wake_;
  std::condition_variable loader_wake_;
  std::condition_variable loop_wake_;
  std::deque<slot> slots_;   ///< The loop's batch comes first.
  std::size_t started_ = 0;  ///< The slots that a loader has taken.
  std::exception_ptr read_error_;
  bool all_read_ = false;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

SNUGBATCH_INLINE void validate(const prefetch_options& options) {
  constexpr std::int64_t most_loaders = 4096;
  if (options.loaders < 1 || options.loaders > most_loaders) {
    throw_invalid_argument("prefetch: `loaders` must be from 1 to ", most_loaders, ", got ", options.loaders,
                           "; to load on the loop's own thread, call the function there");
  }
  if (options.ahead < 1) throw_invalid_argument("prefetch: `ahead` must be at least 1, got ", options.ahead);
}

SNUGBATCH_INLINE prefetcher::prefetcher(std::unique_ptr<batch_reader> reader, const prefetch_options& options)
    : queue_{std::make_unique<queue>(std::move(reader), std::max(options.ahead, options.loaders))} {
  queue_->start(options.loaders);
}

SNUGBATCH_INLINE prefetcher::~prefetcher() = default;

SNUGBATCH_INLINE bool prefetcher::at_end() { return queue_->at_end(); }

SNUGBATCH_INLINE pending_batch& prefetcher::current() {
  queue::slot& front = queue_->loaded_front();
  front.error_was_thrown = true;
  if (front.error) std::rethrow_exception(front.error);
  return *front.batch;
}

SNUGBATCH_INLINE void prefetcher::advance() {
  const queue::slot left = queue_->pop();
  if (left.error && !left.error_was_thrown) std::rethrow_exception(left.error);
}

}  // namespace snugbatch::detail
