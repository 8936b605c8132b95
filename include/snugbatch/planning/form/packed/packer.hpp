#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/form/packed/free_positions.hpp>

namespace snugbatch::detail {

/// Bins of items, each item named by its position in the costs, which are sorted dearest first.
struct packing {
  index_vector items;
  std::vector<batch_span> bins;
  std::vector<double> loads;

  void add(index_span bin, double load) {
    bins.push_back({static_cast<std::uint32_t>(items.size()), static_cast<std::uint32_t>(bin.size())});
    items.insert(items.end(), bin.begin(), bin.end());
    loads.push_back(load);
  }
};

struct bin_rules {
  double room = 0;
  std::size_t most_items = 0;
  /// Fill each bin dearest first, with no random middle: tighter where only about three items fit.
  bool decreasing = false;
  /// To vary the bins, one of this many next items stands in for the best fit.
  std::size_t stand_ins = 24;
};

/// Fills bins one by one: the dearest item left, then random ones, then the one or two that close the gap best. The
/// random middle changes the bin-mates; the ends make the fit nearly perfect, in about constant time an item.
class packer {
 public:
  packer(std::span<const double> costs, const bin_rules& rules, std::uint64_t seed)
      : costs_{costs},
        room_{rules.room},
        most_items_{rules.most_items},
        decreasing_{rules.decreasing},
        stand_ins_{rules.stand_ins},
        random_{seed},
        free_{costs.size()},
        draws_{first_indices(costs.size())},
        left_{costs.size()},
        cheap_end_{costs.size()} {
    shuffle(std::span{draws_}, random_);
    cell_ends_.assign(std::min<std::size_t>(costs.size() / 4, 1U << 16U) + 2, 0);
    for (std::size_t item = 0; item < costs.size(); ++item) {
      cost_left_ = opaque(cost_left_ + costs[item]);
      cell_ends_[cell_of(costs[item])] = static_cast<std::uint32_t>(item + 1);
    }
    for (std::size_t cell = cell_ends_.size() - 1; cell-- > 0;) {
      cell_ends_[cell] = std::max(cell_ends_[cell], cell_ends_[cell + 1]);
    }
    typical_ = costs.empty() ? 0 : costs[costs.size() / 2];
    packed_.items.reserve(costs.size());
  }

  /// With `bins` 0, fills every bin to the brim. Otherwise aims at that many equal ones, and may need more.
  /// Flattened, since beside the whole planner g++ stops inlining even the sums.
  [[nodiscard, gnu::flatten]] packing pack(std::size_t bins) && {
    while (left_ > 0) {
      const std::size_t bins_left = bins > packed_.bins.size() ? bins - packed_.bins.size() : 0;
      double goal = room_;
      if (bins_left > 1) {
        const double share = (cost_left_ + product(typical_, aim_high)) / static_cast<double>(bins_left);
        goal = std::min(room_, share);
      }
      const std::size_t others = bins_left > 1 ? std::min(left_ - 1, bins_left - 1) : 0;  // No bin may stay empty.
      fill_bin(goal, std::min(most_items_, left_ - others), quota(bins_left));
    }
    return std::move(packed_);
  }

 private:
  /// A pair that closes a gap to within this share of the room ends the search, and so do this many tries.
  static constexpr double closed_gap = 2e-5;
  static constexpr int pair_tries = 12;
  /// A stand-in for the best fit may lose at most this share of the room.
  static constexpr double stand_in_loss = 0.02;
  /// The last bin cannot choose its items, so the others aim this share of a typical item high, and leave it room.
  static constexpr double aim_high = 0.5;
  /// A count matters once it alone would need this share of the bins.
  static constexpr double tight_count = 0.5;

  void take(std::size_t item) {
    free_.take(item);
    packed_.items.push_back(static_cast<std::uint32_t>(item));
    load_.add(costs_[item]);
    --left_;
    --seats_;
  }

  /// The dearest free item that costs at most `gap`, or the number of items if there is none.
  [[nodiscard]] std::size_t best_fit(double gap) const noexcept {
    if (gap >= costs_.front()) return free_.next(0);
    if (gap < costs_.back()) return costs_.size();
    const std::size_t cell = cell_of(gap);
    const double* first = costs_.data() + cell_ends_[cell + 1];
    const double* const last = costs_.data() + cell_ends_[cell];
    if (first != last && *first > gap) {
      first = last[-1] > gap ? last : std::partition_point(first, last, [&](double cost) { return cost > gap; });
    }
    return free_.next(static_cast<std::size_t>(first - costs_.data()));
  }

  [[nodiscard]] std::size_t cell_of(double cost) const noexcept {
    return static_cast<std::size_t>(product(ratio(cost, costs_.front()), static_cast<double>(cell_ends_.size() - 2)));
  }

  /// The next free item in the random order; there must be one.
  [[nodiscard]] std::size_t drawn() noexcept {
    while (!free_.has(draws_[next_draw_])) ++next_draw_;
    prefetch(&costs_[draws_[std::min(next_draw_ + 12, draws_.size() - 1)]]);
    return draws_[next_draw_];
  }

  /// Of a few random items and the best partner for each, takes the pair that leaves the least of `gap`.
  void close_with_pair(double gap) {
    const std::size_t none = costs_.size();
    const double good_enough = product(room_, closed_gap);
    std::size_t best = best_fit(gap);
    if (best == none) return;
    std::size_t best_partner = none;
    double least = gap - costs_[best];
    const std::size_t affordable = best;
    for (int tries = 0; tries < pair_tries && least > good_enough && seats_ > 1; ++tries) {
      const std::size_t item = free_.next(affordable + random_.below(none - affordable));
      if (item == none) continue;
      std::size_t partner = best_fit(gap - costs_[item]);
      if (partner == item) partner = free_.next(item + 1);
      if (partner == none || gap - costs_[item] - costs_[partner] >= least) continue;
      best = item;
      best_partner = partner;
      least = gap - costs_[item] - costs_[partner];
    }
    take(best);
    if (best_partner != none) take(best_partner);
  }

  /// Where two or three items fill a bin, always taking the best fit would give the same bins in every epoch.
  [[nodiscard]] std::size_t nearly(std::size_t best) noexcept {
    const std::size_t other = free_.next(best + random_.below(stand_ins_));
    return other < costs_.size() && costs_[best] - costs_[other] <= product(room_, stand_in_loss) ? other : best;
  }

  [[nodiscard]] std::size_t cheapest() noexcept {
    while (!free_.has(cheap_end_ - 1)) --cheap_end_;
    return cheap_end_ - 1;
  }

  /// Where the count is nearly as tight as the cost, the items that a bin must take so as not to strand cheap ones.
  [[nodiscard]] std::size_t quota(std::size_t bins_left) const noexcept {
    const double by_count = static_cast<double>(left_) / static_cast<double>(most_items_);
    const double bins = bins_left > 0 ? static_cast<double>(bins_left) : std::max(by_count, cost_left_ / room_);
    if (most_items_ >= costs_.size() || by_count < product(bins, tight_count)) return 0;
    return static_cast<std::size_t>(std::ceil(static_cast<double>(left_) / bins));
  }

  void fill_bin(double goal, std::size_t seats, std::size_t least_items) {
    const std::size_t begin = packed_.items.size();
    load_ = {};
    seats_ = seats;
    take(free_.next(0));
    const auto open = [&] { return left_ > 0 && seats_ > 0; };
    const auto best = [&] { return open() ? best_fit(goal - load_.value()) : costs_.size(); };
    while (decreasing_ && best() < costs_.size()) take(nearly(best()));
    while (!decreasing_ && left_ > 0 &&
           seats_ > 1) {  // The last seat, and room for a typical item, are kept for closing.
      const std::size_t owed = least_items - std::min(least_items, packed_.items.size() - begin + 1);
      const double kept = owed > 1 ? product(static_cast<double>(owed - 1), costs_[cheapest()]) : 0;
      if (costs_[drawn()] <= goal - load_.value() - typical_ - kept) {
        take(drawn());
      } else if (owed > 0 && costs_[cheapest()] <= goal - load_.value()) {
        take(cheapest());
      } else {
        break;
      }
    }
    if (const std::size_t item = packed_.items.size() == begin + 1 ? best() : costs_.size(); item < costs_.size()) {
      close_with_pair(goal - load_.value() - (costs_[item] - costs_[nearly(item)]));
    }
    for (std::size_t before = 0; open() && before != left_;) {
      before = left_;
      close_with_pair(goal - load_.value());
    }
    packed_.bins.push_back(
        {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(packed_.items.size() - begin)});
    packed_.loads.push_back(load_.value());
    cost_left_ -= load_.value();
  }

  std::span<const double> costs_;
  double room_;
  std::size_t most_items_;
  bool decreasing_;
  std::size_t stand_ins_;
  random_engine random_;
  free_positions free_;
  index_vector cell_ends_;  ///< For equal ranges of cost, from 0 up: where the items of that range or dearer end.
  index_vector draws_;
  std::size_t next_draw_ = 0;
  std::size_t left_;
  std::size_t cheap_end_;
  double cost_left_ = 0;
  double typical_ = 0;
  packing packed_;
  exact_sum load_;
  std::size_t seats_ = 0;
};

}  // namespace snugbatch::detail
