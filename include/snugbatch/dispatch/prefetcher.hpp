#pragma once

#include <cstdint>
#include <memory>

namespace snugbatch {

/// The settings of `views::prefetch`.
struct prefetch_options {
  /// The threads that load, from 1 to 4,096. With more than one, `load` is called for several batches at once.
  std::int64_t loaders = 1;
  /// How many batches may be read and loaded beyond the one that the loop has. It is at least `loaders`.
  std::int64_t ahead = 4;
};

namespace detail {

/// A batch that has been read, and is to be loaded.
class pending_batch {
 public:
  virtual ~pending_batch() = default;
  virtual void load() = 0;
};

class batch_reader {
 public:
  virtual ~batch_reader() = default;
  /// Null at the end.
  [[nodiscard]] virtual std::unique_ptr<pending_batch> next() = 0;
};

void validate(const prefetch_options& options);

/// Reads on one thread and loads on others, for a loop that takes the batches in order. Whatever either throws waits
/// for its turn. The destructor waits for the calls that are under way, and starts no others.
class prefetcher {
 public:
  prefetcher(std::unique_ptr<batch_reader> reader, const prefetch_options& options);
  prefetcher(const prefetcher&) = delete;
  prefetcher& operator=(const prefetcher&) = delete;
  ~prefetcher();

  /// Waits until the batch at hand has been read.
  [[nodiscard]] bool at_end();
  /// Waits until it has been loaded.
  [[nodiscard]] pending_batch& current();
  /// Throws the batch's error if `current` has not, so that none is lost.
  void advance();

 private:
  class queue;
  std::unique_ptr<queue> queue_;
};

}  // namespace detail
}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/dispatch/prefetcher_impl.hpp>
#endif
