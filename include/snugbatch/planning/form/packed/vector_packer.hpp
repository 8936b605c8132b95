#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/form/packed/free_positions.hpp>
#include <snugbatch/planning/loads.hpp>

namespace snugbatch::detail {

/// Packs under several budgets at once. A bin takes the largest item left, and then, of a few candidates at a time,
/// the one that leaves the least room and the most evenly. Exchanges with the items left then close its gaps.
class vector_packer {
 public:
  vector_packer(std::span<const loads> items, std::size_t most_items, std::uint64_t seed)
      : most_items_{most_items}, free_{items.size()}, random_{seed} {
    loads total;
    for (const loads& item : items) total = total + item;
    for (std::size_t at = 0; at < weights_.shares.size(); ++at) {
      // Room under a budget that the items hardly strain is worth little.
      const double strain = ratio(total.shares[at], total.highest());
      weights_.shares[at] = product(product(strain, strain), product(strain, strain));
    }
    origins_ = first_indices(items.size());
    shuffle(std::span{origins_}, random_);  // Equal items meet other mates in each epoch.
    for (const std::uint32_t item : origins_) sizes_.push_back(size_of(items[item]));
    index_vector largest = largest_first(sizes_);
    for (std::size_t at = 0; at < largest.size(); ++at) {
      sizes_[at] = size_of(items_.emplace_back(items[largest[at] = origins_[largest[at]]]));
    }
    origins_ = std::move(largest);
  }

  /// Each bin's items.
  [[nodiscard]] std::vector<index_vector> pack() && {
    std::vector<index_vector> bins;
    for (std::size_t first = 0; (first = free_.next(0)) < items_.size();) {
      index_vector& bin = bins.emplace_back();
      load_ = {};
      add(bin, first);
      fill(bin);
      for (int tries = 0; tries < exchanges && bin.size() > 1; ++tries) exchange(bin);
      for (std::uint32_t& item : bin) item = origins_[item];
    }
    return bins;
  }

 private:
  static constexpr int candidates = 24;
  static constexpr int exchanges = 12;

  [[nodiscard]] double size_of(const loads& some) const noexcept {
    double size = 0;
    for (std::size_t at = 0; at < some.shares.size(); ++at) size += product(weights_.shares[at], some.shares[at]);
    return size;
  }

  [[nodiscard]] double room_left(const loads& taken) const noexcept {
    double squares = 0;
    for (std::size_t at = 0; at < taken.shares.size(); ++at) {
      squares += product(weights_.shares[at], product(1 - taken.shares[at], 1 - taken.shares[at]));
    }
    return squares;
  }

  void add(index_vector& bin, std::size_t item) {
    free_.take(item);
    load_ = load_ + items_[item];
    bin.push_back(static_cast<std::uint32_t>(item));
  }

  /// Of the largest items that may fit and some smaller ones, the best beside `taken`; or the number of items.
  [[nodiscard]] std::size_t best_beside(const loads& taken) {
    const double room = size_of(loads{{1, 1, 1, 1}} - taken);
    const auto fitting = std::ranges::partition_point(sizes_, [&](double size) { return size > room + slack; });
    const std::size_t first = free_.next(static_cast<std::size_t>(fitting - sizes_.begin()));
    std::size_t best = items_.size();
    double least = 0;
    // With much room, the largest would always win, and leave only small items for the last bins.
    const bool closes = first > free_.next(0);
    std::size_t next_largest = first;
    for (int tries = 0; tries < candidates && first < items_.size(); ++tries) {
      std::size_t item =
          closes && tries % 2 == 0 ? next_largest : free_.next(first + random_.below(items_.size() - first));
      if (item == next_largest && item < items_.size()) next_largest = free_.next(item + 1);
      if (item == items_.size()) item = first;
      const loads reached = taken + items_[item];
      if (!reached.fit() || (best < items_.size() && room_left(reached) >= least)) continue;
      best = item;
      least = room_left(reached);
    }
    return best;
  }

  void fill(index_vector& bin) {
    while (bin.size() < most_items_) {
      const std::size_t item = best_beside(load_);
      if (item == items_.size()) return;
      add(bin, item);
    }
  }

  void exchange(index_vector& bin) {
    const std::size_t place = 1 + random_.below(bin.size() - 1);
    const loads without = load_ - items_[bin[place]];
    const std::size_t item = best_beside(without);
    if (item == items_.size() || room_left(without + items_[item]) >= room_left(load_)) return;
    free_.put_back(bin[place]);
    bin.erase(bin.begin() + static_cast<std::ptrdiff_t>(place));
    load_ = without;
    add(bin, item);
    fill(bin);
  }

  std::size_t most_items_;
  free_positions free_;
  random_engine random_;
  loads weights_;
  std::vector<loads> items_;  ///< Largest first.
  std::vector<double> sizes_;
  index_vector origins_;
  loads load_;  ///< Of the open bin.
};

/// As `vector_packer`, a random part of the items at a time. It looks at items all over its input, which takes ever
/// longer as that outgrows the cache. The emptiest bins of each part are packed again with the next.
[[nodiscard]] inline std::vector<index_vector> pack_in_parts(std::span<const loads> items, std::size_t most_items,
                                                             std::uint64_t seed) {
  constexpr std::size_t part_size = 1U << 15U;
  constexpr std::size_t bins_packed_again = 4;
  if (items.size() <= 2 * part_size) return vector_packer{items, most_items, seed}.pack();
  index_vector order = first_indices(items.size());
  random_engine random{seed};
  shuffle(std::span{order}, random);
  const std::size_t parts = items.size() / part_size;
  std::vector<index_vector> bins;
  index_vector members;
  for (std::size_t part = 0; part < parts; ++part) {
    for (std::size_t at = part * items.size() / parts; at < (part + 1) * items.size() / parts; ++at)
      members.push_back(order[at]);
    std::vector<loads> own;
    for (const std::uint32_t item : members) own.push_back(items[item]);
    std::vector<index_vector> packed = vector_packer{own, most_items, random.next()}.pack();
    for (index_vector& bin : packed) {
      for (std::uint32_t& item : bin) item = members[item];
    }
    members.clear();
    // The last bins are the emptiest. Where one holds much of a part, it alone is.
    for (std::size_t again = 0; part + 1 < parts && again < bins_packed_again && !packed.empty(); ++again) {
      if (again > 0 && members.size() + packed.back().size() > part_size / 4) break;
      members.insert(members.end(), packed.back().begin(), packed.back().end());
      packed.pop_back();
    }
    std::ranges::move(packed, std::back_inserter(bins));
  }
  return bins;
}

}  // namespace snugbatch::detail
