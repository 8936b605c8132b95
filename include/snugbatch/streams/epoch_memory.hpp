#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <snugbatch/streams/passes.hpp>

namespace snugbatch::detail {

/// What a stream's later epochs need of its earlier ones. Epochs may run on several threads.
class epoch_memory {
 public:
  /// Those that `max_shapes` has chosen.
  [[nodiscard]] std::vector<padded_shape> shapes_for(std::int64_t epoch) const {
    const std::scoped_lock lock{mutex_};
    return epoch > shapes_epoch_ ? shapes_ : std::vector<padded_shape>{};
  }

  void note_shapes(std::int64_t epoch, const std::vector<padded_shape>& shapes) {
    const std::scoped_lock lock{mutex_};
    if (shapes.empty() || shapes == shapes_) return;
    shapes_ = shapes;
    shapes_epoch_ = epoch;
  }

  /// The nearest end of an earlier epoch, as the start of this one.
  [[nodiscard]] std::optional<checkpoint> start_of(std::int64_t epoch) const {
    const std::scoped_lock lock{mutex_};
    const auto later = ends_.lower_bound(epoch);
    return later == ends_.begin() ? std::nullopt : std::optional{as_start_of(epoch, std::prev(later)->second)};
  }

  /// The end before it is kept too, so that an epoch can be asked for again.
  void note_end(const checkpoint& end) {
    if (!position_of(end).window) return;
    const std::scoped_lock lock{mutex_};
    ends_.erase(ends_.lower_bound(end.epoch()), ends_.end());
    ends_.emplace(end.epoch(), end);
    if (ends_.size() > 2) ends_.erase(ends_.begin());
  }

 private:
  mutable std::mutex mutex_;
  std::vector<padded_shape> shapes_;
  std::int64_t shapes_epoch_ = 0;
  std::map<std::int64_t, checkpoint> ends_;
};

}  // namespace snugbatch::detail
