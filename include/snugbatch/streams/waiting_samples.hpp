#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include <snugbatch/streams/round_rules.hpp>
#include <snugbatch/streams/slot_queue.hpp>

namespace snugbatch::detail {

/// Samples of nearly the same length, oldest first.
struct cell : cell_terms {
  std::uint32_t number = 0;
  slot_queue waiting{};

  [[nodiscard]] double batches() const noexcept { return product(share, waiting.size); }
};

/// The samples that may be batched together.
struct lane {
  std::uint64_t label = 0;
  std::uint32_t shape_class = 0;
  std::vector<cell> cells{};  ///< From the shortest. Some may be empty.
  index_vector members{};     ///< In no order, for drawing at random.
  double batches = 0;
  mutable std::array<std::uint16_t, 512> hints{};  ///< Where cells were last found.

  /// The first cell whose number is not below this one.
  [[nodiscard]] std::size_t place_of(std::uint32_t number) const noexcept {
    std::uint16_t& hint = hints[number % hints.size()];
    if (hint < cells.size() && cells[hint].number == number) return hint;
    const auto place =
        static_cast<std::size_t>(std::ranges::lower_bound(cells, number, {}, &cell::number) - cells.begin());
    if (place < cells.size() && cells[place].number == number) hint = static_cast<std::uint16_t>(place);
    return place;
  }
};

/// A sliding buffer's samples, filed by lane and by length.
class waiting_samples {
 public:
  struct entry {
    sample_lengths priced;
    lane* home = nullptr;  ///< Null once the sample has been taken.
    std::uint32_t cell = 0;
    std::uint32_t member = 0;
    bool alone = false;
  };

  waiting_samples(const round_rules& rules, std::size_t slots) : rules_{&rules}, entries_(slots), links_(slots) {}

  [[nodiscard]] const entry& operator[](std::uint32_t slot) const noexcept { return entries_[slot]; }
  [[nodiscard]] std::uint32_t behind(std::uint32_t slot) const noexcept { return links_[slot].after; }
  [[nodiscard]] std::deque<lane>& lanes() noexcept { return lanes_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  void file(std::uint32_t slot, const sample_lengths& priced, bool alone, std::uint64_t label, std::int64_t position) {
    if (slot >= entries_.size()) entries_.resize(std::size_t{slot} + 1);
    entry& coming = entries_[slot];
    coming.priced = priced;
    coming.cell = rules_->cell_of(priced);
    coming.alone = alone;
    put(slot, lane_for(label, rules_->class_of(priced), rules_->random_lane_of(position)));
  }

  void take(std::uint32_t slot) {
    entry& leaving = entries_[slot];
    lane& from = *std::exchange(leaving.home, nullptr);
    cell& length_cell = from.cells[from.place_of(leaving.cell)];
    length_cell.waiting.erase(slot, links_);
    entries_[from.members[leaving.member] = from.members.back()].member = leaving.member;
    from.members.pop_back();
    from.batches = from.members.empty() ? 0 : from.batches - length_cell.share;
    --size_;
  }

  /// Moves a sample to this place among its lane's members, so that draws from those after it give others.
  void set_aside(std::uint32_t slot, std::size_t place) {
    index_vector& members = entries_[slot].home->members;
    const std::uint32_t other = members[place];
    std::swap(members[place], members[entries_[slot].member]);
    std::swap(entries_[slot].member, entries_[other].member);
  }

  /// Empties the smaller of two lanes into the other, and returns that.
  lane& merge(lane& one, lane& other) {
    lane& from = one.members.size() < other.members.size() ? one : other;
    lane& to = &from == &one ? other : one;
    for (const cell& length_cell : from.cells) {
      while (length_cell.waiting.size > 0) {
        const std::uint32_t slot = length_cell.waiting.first;
        take(slot);
        put(slot, to);
      }
    }
    return to;
  }

 private:
  lane& lane_for(std::uint64_t label, std::uint32_t shape_class, std::uint32_t random_lane) {
    std::vector<lane*>& own = by_label_[label];
    const std::size_t at = shape_class * rules_->random_lanes() + random_lane;
    if (at >= own.size()) own.resize(at + 1);
    if (own[at] == nullptr) own[at] = &lanes_.emplace_back(lane{label, shape_class});
    return *own[at];
  }

  void put(std::uint32_t slot, lane& to) {
    entry& coming = entries_[slot];
    auto length_cell = to.cells.begin() + static_cast<std::ptrdiff_t>(to.place_of(coming.cell));
    if (length_cell == to.cells.end() || length_cell->number != coming.cell) {
      length_cell = to.cells.insert(length_cell, cell{rules_->terms_of(coming.priced), coming.cell});
    }
    length_cell->waiting.push(slot, links_);
    coming.home = &to;
    coming.member = static_cast<std::uint32_t>(to.members.size());
    to.members.push_back(slot);
    to.batches += length_cell->share;
    ++size_;
  }

  const round_rules* rules_;
  std::vector<entry> entries_;
  std::vector<slot_links> links_;
  std::deque<lane> lanes_;
  std::map<std::uint64_t, std::vector<lane*>> by_label_;
  std::size_t size_ = 0;
};

/// What a step's builder is asked for: some batches from one lane.
struct step_request {
  lane* from = nullptr;
  std::size_t batches = 1;  ///< It gives fewer if the samples run out.
  std::size_t most_samples = 1;
  double draw = 0;                  ///< Where in the lane's range of lengths, from 0 to 1.
  std::uint32_t overdue = no_slot;  ///< A sample that must be taken, wherever it is.
};

/// Batches of a buffer's slots.
using slot_batches = std::vector<index_vector>;

}  // namespace snugbatch::detail
