#pragma once

#include <cstddef>
#include <cstdint>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/planning/draw/draw.hpp>

namespace snugbatch::detail {

/// For each sample, a number that it shares with just those that it must not meet: its copies, or the others of its
/// label in `keep_apart`. That number is where they would start if the samples were sorted by it.
[[nodiscard]] inline index_vector kin_of(const measured_samples& samples, const sample_labels& keep_apart) {
  const auto key = [&](std::uint32_t sample) {
    return keep_apart ? column_of(keep_apart).codes[samples.origin(sample)] : samples.origin(sample);
  };
  index_vector sorted = first_indices(samples.table->size());
  if (keep_apart) sorted = sorted_by(sorted, [&](std::uint32_t sample) { return static_cast<double>(key(sample)); });
  index_vector kin(sorted.size());
  for (std::uint32_t at = 0; at < sorted.size(); ++at)
    kin[sorted[at]] = at > 0 && key(sorted[at]) == key(sorted[at - 1]) ? kin[sorted[at - 1]] : at;
  return kin;
}

/// Walks an order, and offers the next samples of which no two are kin.
class kin_queue {
 public:
  kin_queue(index_span order, index_span kin)
      : unread_{order}, kin_{kin}, read_(kin.size(), 0), taken_(kin.size(), 0), in_turn_(kin.size()) {}

  [[nodiscard]] bool empty() const noexcept { return offered_.empty() && unread_.empty(); }
  [[nodiscard]] bool has_others() const noexcept { return !unread_.empty(); }

  /// At least `count` samples, if there are as many different ones. It lasts until the next call.
  [[nodiscard]] index_span offer(std::size_t count) {
    for (; offered_.size() < count && !unread_.empty(); unread_ = unread_.subspan(1)) {
      const std::uint32_t kin = kin_[unread_.front()];
      if (read_[kin] == taken_[kin]) offered_.push_back(unread_.front());
      in_turn_[kin + read_[kin]++] = unread_.front();
    }
    return offered_;
  }

  /// Takes the first `count` that were offered. Where kin of one wait, the first of them has its place.
  void take(std::size_t count) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < offered_.size(); ++at) {
      const std::uint32_t kin = kin_[offered_[at]];
      if (at >= count) {
        offered_[kept++] = offered_[at];
      } else if (++taken_[kin] < read_[kin]) {
        offered_[kept++] = in_turn_[kin + taken_[kin]];
      }
    }
    offered_.resize(kept);
  }

 private:
  index_span unread_;
  index_vector offered_;
  index_span kin_;
  index_vector read_;     ///< At each kin's number: how many of them have been read,
  index_vector taken_;    ///< and taken.
  index_vector in_turn_;  ///< From each kin's number on: those that have been read.
};

}  // namespace snugbatch::detail
