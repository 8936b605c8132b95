#pragma once

#include <cstddef>
#include <cstdint>

#include <snugbatch/core/indices.hpp>

namespace snugbatch::detail {

/// Walks an order in which some samples are copies of each other, and offers the next that are all different.
class copy_queue {
 public:
  /// `origins` says what each sample is a copy of, and is ascending.
  copy_queue(index_span order, index_span origins)
      : unread_{order}, first_copy_(origins.size()), waiting_(origins.size(), 0), behind_(origins.size()) {
    for (std::uint32_t at = 0; at < origins.size(); ++at) {
      first_copy_[at] = at > 0 && origins[at] == origins[at - 1] ? first_copy_[at - 1] : at;
    }
  }

  [[nodiscard]] bool empty() const noexcept { return offered_.empty() && unread_.empty(); }
  [[nodiscard]] bool has_others() const noexcept { return !unread_.empty(); }

  /// At least `count` samples, if there are as many different ones. It lasts until the next call.
  [[nodiscard]] index_span offer(std::size_t count) {
    for (; offered_.size() < count && !unread_.empty(); unread_ = unread_.subspan(1)) {
      const std::uint32_t first = first_copy_[unread_.front()];
      if (waiting_[first]++ == 0) {
        offered_.push_back(unread_.front());
      } else {
        behind_[first + waiting_[first] - 1] = unread_.front();
      }
    }
    return offered_;
  }

  /// Takes the first `count` that were offered. Where a copy of one waits, that has its place.
  void take(std::size_t count) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < offered_.size(); ++at) {
      const std::uint32_t first = first_copy_[offered_[at]];
      if (at >= count) {
        offered_[kept++] = offered_[at];
      } else if (--waiting_[first] > 0) {
        offered_[kept++] = behind_[first + waiting_[first]];
      }
    }
    offered_.resize(kept);
  }

 private:
  index_span unread_;
  index_vector offered_;
  index_vector first_copy_;
  index_vector waiting_;  ///< At each first copy: how many have been read and not taken.
  index_vector behind_;   ///< After each first copy: those that wait behind the one that is offered.
};

}  // namespace snugbatch::detail
