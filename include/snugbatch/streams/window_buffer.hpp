#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/core/collect.hpp>

namespace snugbatch::detail {

/// The lengths of the samples that a stream holds, where they are in the source, and a fingerprint of all it has read.
class window_buffer {
 public:
  [[nodiscard]] std::int64_t read() const noexcept { return read_; }
  [[nodiscard]] std::int64_t size() const noexcept { return std::ssize(entries_); }
  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return fingerprint_; }
  [[nodiscard]] std::int64_t position_of(std::size_t sample) const noexcept { return entries_[sample].position; }

  [[nodiscard]] std::vector<std::int64_t> positions() const {
    std::vector<std::int64_t> all;
    all.reserve(entries_.size());
    for (const entry& each : entries_) all.push_back(each.position);
    return all;
  }

  /// The source's next sample is to be the one at `position`.
  void jump(std::int64_t position, std::uint64_t fingerprint_there) noexcept {
    read_ = position;
    fingerprint_ = fingerprint_there;
  }

  /// Takes the source's next sample, and holds it if `keep`.
  void push(const sample_lengths& lengths, bool keep) {
    if (keep) {
      lengths_.add(lengths, read_);
      entries_.push_back({read_, fingerprint_});
    }
    for (int axis = 0; axis < lengths.axes(); ++axis) {
      fingerprint_ += fingerprint_of(static_cast<std::uint64_t>(read_ * max_axes + axis), lengths[axis]);
    }
    ++read_;
  }

  /// Hands the lengths over. `keep_only` must follow before the next `push`.
  [[nodiscard]] std::shared_ptr<const length_table> take_lengths() {
    return std::make_shared<const length_table>(lengths_.take());
  }

  /// Goes on with the samples of `taken` at `kept` (ascending).
  void keep_only(const length_table& taken, const index_vector& kept) {
    lengths_.reserve(entries_.size());
    for (std::size_t i = 0; i < kept.size(); ++i) {
      entries_[i] = entries_[kept[i]];
      lengths_.add_again(taken, kept[i]);
    }
    entries_.resize(kept.size());
  }

  /// Which stretch of the source is held. The buffer must not be empty.
  [[nodiscard]] window_mark mark() const {
    window_mark made{
        .start = entries_.front().position, .end = read_, .fingerprint_at_start = entries_.front().fingerprint_before};
    const std::int64_t span = made.end - made.start;
    if (span == size()) return made;
    made.seen.assign(static_cast<std::size_t>(divide_up(span, 64)), ~std::uint64_t{0});
    made.seen.back() >>= static_cast<unsigned>((64 - span % 64) % 64);
    for (const entry& each : entries_) {
      const auto bit = static_cast<std::size_t>(each.position - made.start);
      made.seen[bit / 64] &= ~(std::uint64_t{1} << bit % 64);
    }
    return made;
  }

  /// Whether the source's next sample was held when `stored` was made.
  [[nodiscard]] bool next_is_in(const window_mark& stored) const noexcept {
    if (read_ < stored.start) return false;
    const auto bit = static_cast<std::size_t>(read_ - stored.start);
    return bit / 64 >= stored.seen.size() || (stored.seen[bit / 64] >> bit % 64 & 1U) == 0;
  }

  /// Refuses a source that has not given what it had when the checkpoint was saved.
  void check_read_again(const window_mark& stored, std::uint64_t fingerprint_then) const {
    const auto refuse = [](const auto&... difference) {
      throw checkpoint_error{checkpoint_fault::other_data,
                             "the source replays differently from when the checkpoint was saved: ", difference...,
                             "; give the same samples in the same order, or start a new epoch"};
    };
    if (read_ < stored.end) refuse("it ends before sample ", stored.end - 1);
    if (read_ > stored.end) refuse("it ended after ", stored.end, " samples and now goes on");
    if (fingerprint_ != fingerprint_then || empty()) refuse("its first ", stored.end, " samples have other lengths");
  }

 private:
  struct entry {
    std::int64_t position = 0;
    std::uint64_t fingerprint_before = 0;
  };

  length_collector lengths_;
  std::vector<entry> entries_;
  std::int64_t read_ = 0;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace snugbatch::detail
