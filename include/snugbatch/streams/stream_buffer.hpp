#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <snugbatch/checkpoint/saved_settings.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/streams/slot_queue.hpp>

namespace snugbatch::detail {

/// The lengths of the samples that a stream holds, where they are in the source, and a fingerprint of all it has read.
/// Each has a numbered slot, in which the caller keeps the sample itself. No plan may depend on those numbers.
class stream_buffer {
 public:
  [[nodiscard]] std::int64_t read() const noexcept { return read_; }
  [[nodiscard]] std::int64_t size() const noexcept { return by_age_.size; }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return fingerprint_; }
  [[nodiscard]] bool labelled() const noexcept { return labelled_.value_or(false); }

  [[nodiscard]] const sample_lengths& lengths(std::uint32_t slot) const noexcept { return slots_[slot].lengths; }
  [[nodiscard]] std::int64_t position(std::uint32_t slot) const noexcept { return slots_[slot].position; }

  /// The slot of the sample that has waited longest, and of the one read after `slot`; else `no_slot`.
  [[nodiscard]] std::uint32_t oldest() const noexcept { return by_age_.first; }
  [[nodiscard]] std::uint32_t next_oldest(std::uint32_t slot) const noexcept { return links_[slot].after; }

  [[nodiscard]] index_vector oldest_first() const {
    index_vector all;
    all.reserve(by_age_.size);
    for (std::uint32_t slot = oldest(); slot != no_slot; slot = next_oldest(slot)) all.push_back(slot);
    return all;
  }

  /// The source's next sample is to be the one at `position`.
  void jump(std::int64_t position, std::uint64_t fingerprint_there) noexcept {
    read_ = position;
    fingerprint_ = fingerprint_there;
  }

  /// Takes the source's next sample. Returns its slot if it is to be kept, and else `no_slot`.
  std::uint32_t push(const sample_lengths& given, bool keep) {
    const std::uint32_t slot = keep ? hold(given) : no_slot;
    fingerprint_ += fingerprint_at(read_++, given);
    return slot;
  }

  void release(std::uint32_t slot) {
    by_age_.erase(slot, links_);
    free_.push_back(slot);
  }

  [[nodiscard]] std::shared_ptr<const length_table> table_of(index_span slots) {
    collector_.reserve(slots.size());
    for (const std::uint32_t slot : slots) collector_.add_checked(lengths(slot));
    return std::make_shared<const length_table>(collector_.take());
  }

  [[nodiscard]] sample_labels labels_of(index_span slots) const {
    if (!labelled()) return {};
    label_collector<std::uint64_t> labels;
    for (const std::uint32_t slot : slots) labels.add(label_of(lengths(slot)));
    return sample_labels{labels.take()};
  }

  /// Which samples of the source are held, given `all` their slots. The buffer must not be empty.
  [[nodiscard]] window_mark mark(index_span all) const {
    window_mark held_mark{.start = position(oldest()), .end = read_};
    const std::int64_t span = held_mark.end - held_mark.start;
    held_mark.seen.assign(static_cast<std::size_t>(divide_up(span, 64)), ~std::uint64_t{0});
    held_mark.seen.back() >>= static_cast<unsigned>((64 - span % 64) % 64);
    std::uint64_t held = 0;
    for (const std::uint32_t slot : all) {
      const auto bit = static_cast<std::size_t>(position(slot) - held_mark.start);
      held_mark.seen[bit / 64] &= ~(std::uint64_t{1} << bit % 64);
      held += fingerprint_at(position(slot), lengths(slot));
    }
    if (span == size()) held_mark.seen.clear();
    held_mark.held = held;
    return held_mark;
  }

 private:
  struct held_sample {
    sample_lengths lengths;
    std::int64_t position = 0;
  };

  [[nodiscard]] static std::uint64_t fingerprint_at(std::int64_t position, const sample_lengths& lengths) noexcept {
    const auto place = static_cast<std::uint64_t>(position * max_axes);
    std::uint64_t sum = label_of(lengths) != 0 ? mix(label_of(lengths), place) : 0;
    for (int axis = 0; axis < lengths.axes(); ++axis) {
      sum += fingerprint_of(place + static_cast<std::uint64_t>(axis), lengths[axis]);
    }
    return sum;
  }

  std::uint32_t hold(const sample_lengths& given) {
    const bool has_label = label_of(given) != 0;
    if (labelled_.value_or(has_label) != has_label) {
      throw sample_error{read_, concat(has_label ? "is the first with a label" : "has no label, but earlier samples do",
                                       "; put every sample in a partition, or none")};
    }
    const held_sample sample{collector_.checked(given, read_), read_};
    labelled_ = has_label;
    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(slots_.size()));
      slots_.emplace_back();
    }
    const std::uint32_t slot = free_.back();
    free_.pop_back();
    slots_[slot] = sample;
    by_age_.push(slot, links_);
    return slot;
  }

  length_collector collector_;
  std::vector<held_sample> slots_;
  std::vector<slot_links> links_;
  slot_queue by_age_;
  index_vector free_;
  std::optional<bool> labelled_;
  std::int64_t read_ = 0;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace snugbatch::detail
