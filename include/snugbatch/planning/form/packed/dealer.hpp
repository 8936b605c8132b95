#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/packed/level_bins.hpp>

namespace snugbatch::detail {

/// Packs so that every bin is a fair sample of the items: deals them, dearest first, each to the emptiest bin, and then
/// swaps items of nearly the same cost until no bin is too full. Where bins hold few items, that may fail.
class dealer {
 public:
  /// With fewer items to a bin, those that fit together are no fair sample however they are dealt.
  static constexpr std::size_t fewest_items = 4;
  /// Loads within this share of the mean are level: far below the noise in any step's time.
  static constexpr double level_enough = 2e-4;

  /// `costs` are sorted, dearest first.
  dealer(std::span<const double> costs, const bin_rules& rules, std::size_t bins, std::uint64_t seed)
      : costs_{costs}, rules_{rules}, bins_{std::min(bins, costs.size())}, random_{seed} {
    const auto too_dear = [&](double cost) { return cost > rules.room; };
    alone_ = static_cast<std::size_t>(std::partition_point(costs.begin(), costs.end(), too_dear) - costs.begin());
  }

  [[nodiscard]] std::optional<packing> pack() && {
    if (bins_ <= alone_ || costs_.size() < fewest_items * bins_ || !deal()) return std::nullopt;
    level();
    return repack_overfull() ? std::optional{std::move(packed_)} : std::nullopt;
  }

 private:
  /// Items within this share of each other's cost, and at least this many, come in random order; that varies the bins.
  static constexpr double jitter = 0.03;
  static constexpr std::size_t least_jittered = 32;
  /// At most this many are shuffled together, which stays in the cache.
  static constexpr std::size_t most_jittered = 1U << 14U;
  /// Bins whose loads differ by less than the room over this count as equally empty; the swaps do the rest.
  static constexpr std::size_t load_levels = 1024;
  /// Levelling gives up after this many rounds, or once it has looked at every item this often, or at this many if
  /// more.
  static constexpr std::size_t most_rounds = 64;
  static constexpr std::size_t most_looks = 6;
  static constexpr std::size_t least_work = 2'000'000;
  static constexpr std::size_t fitting_rounds = 8;
  /// The partners that one bin may try in a round, once few are left to mend.
  static constexpr std::size_t most_partners = 16;

  [[nodiscard]] index_vector jittered_items() {
    index_vector items = first_indices(costs_.size());
    const std::size_t least = std::min(least_jittered, bins_ - alone_);
    for (std::size_t first = alone_, last = 0; first < items.size(); first = last) {
      const std::span rest = costs_.subspan(first, std::min(most_jittered, items.size() - first));
      const double lowest = product(rest.front(), 1 - jitter);
      const auto alike = std::partition_point(rest.begin(), rest.end(), [&](double cost) { return cost >= lowest; });
      last = first + std::min(rest.size(), std::max(least, static_cast<std::size_t>(alike - rest.begin())));
      shuffle(std::span{items}.subspan(first, last - first), random_);
    }
    return items;
  }

  /// Loads only grow, so a queue for each level of load finds the emptiest bin in constant time.
  [[nodiscard]] bool deal() {
    packed_.bins.assign(bins_, {});
    packed_.loads.assign(bins_, 0);
    std::vector<index_vector> queues(load_levels + 1);
    for (auto bin = static_cast<std::uint32_t>(alone_); bin < bins_; ++bin) queues[0].push_back(bin);
    std::size_t level = 0;
    std::size_t next = 0;
    index_vector bin_of(costs_.size());
    index_vector items = jittered_items();
    for (const std::uint32_t item : items) {
      while (item >= alone_ && next == queues[level].size()) {
        queues[level] = {};
        next = 0;
        if (++level == queues.size()) return false;
      }
      const std::uint32_t bin = bin_of[item] = item < alone_ ? item : queues[level][next++];
      const double load = packed_.loads[bin] += costs_[item];
      if (++packed_.bins[bin].size == rules_.most_items || item < alone_) continue;
      const double share = std::min(load / rules_.room, 1.0);
      queues[static_cast<std::size_t>(product(share, load_levels))].push_back(bin);
    }

    std::uint32_t begin = 0;
    for (batch_span& bin : packed_.bins) begin += std::exchange(bin, {begin, 0}).size;
    for (std::uint32_t item = 0; item < items.size(); ++item) {
      batch_span& bin = packed_.bins[bin_of[item]];
      items[bin.begin + bin.size++] = item;
    }
    packed_.items = std::move(items);
    return true;
  }

  /// The running loads gather rounding errors, which many cheap items could take past the slack.
  [[nodiscard]] std::size_t count_overfull() {
    std::size_t overfull = 0;
    for (std::size_t bin = alone_; bin < bins_; ++bin) {
      exact_sum load;
      for (const std::uint32_t item : packed_.bins[bin].of(packed_.items)) load.add(costs_[item]);
      packed_.loads[bin] = load.value();
      overfull += load.value() > rules_.room ? 1U : 0U;
    }
    return overfull;
  }

  /// Asks for the next bins in the order of levelling, first for where their items are and then for those.
  void prefetch_bins(const index_vector& fullest, std::size_t place, std::size_t uneven) const noexcept {
    constexpr std::size_t lead = 4;
    if (place + 3 * lead >= uneven) return;
    for (const bool from_end : {false, true}) {
      const auto bin = [&](std::size_t at) { return alone_ + fullest[from_end ? fullest.size() - 1 - at : at]; };
      prefetch(&packed_.bins[bin(place + 3 * lead)]);
      prefetch(&packed_.loads[bin(place + 3 * lead)]);
      prefetch(packed_.bins[bin(place + 2 * lead)].of(packed_.items).data());
    }
  }

  void level() {
    const std::span<const double> loads = std::span{packed_.loads}.subspan(alone_);
    exact_sum total;
    for (const double load : loads) total.add(load);
    const double mean = total.value() / static_cast<double>(loads.size());
    const double ceiling = std::min(rules_.room, product(mean, 1 + level_enough));
    const double floor = product(mean, 1 - level_enough);
    const std::size_t half = loads.size() / 2;
    std::size_t work = std::max(least_work, most_looks * costs_.size());
    for (std::size_t round = 0; round < most_rounds && work > 0; ++round) {
      const index_vector fullest = largest_first(loads);
      const auto emptiest = [&](std::size_t place) { return fullest[fullest.size() - 1 - place]; };
      // Once all fit, levelling gets a few rounds only, as some items allow no better.
      const bool fit = loads[fullest.front()] <= rules_.room;
      std::size_t uneven = 0;
      while (uneven < half && (loads[fullest[uneven]] > ceiling || loads[emptiest(uneven)] < floor)) ++uneven;
      if (uneven == 0 || (fit && round >= fitting_rounds)) break;
      const std::size_t partners = std::min(half / uneven, most_partners);
      for (std::size_t place = 0; place < uneven; ++place) {
        const std::size_t full = fullest[place];
        prefetch_bins(fullest, place, uneven);
        for (std::size_t tried = 0; tried < partners && (tried == 0 || loads[full] > rules_.room); ++tried) {
          const std::size_t other = tried == 0 && round % 2 == 0 ? place : random_.below(tried == 0 ? uneven : half);
          const std::size_t empty = emptiest(other);
          even_out(packed_, costs_, alone_ + full, alone_ + empty);
          work -= std::min<std::size_t>(work, packed_.bins[alone_ + full].size + packed_.bins[alone_ + empty].size);
        }
      }
      work -= std::min(work, loads.size());
    }
  }

  /// Packs the bins that are still too full tightly, together with ever more of the emptiest. The rest stay fair.
  [[nodiscard]] bool repack_overfull() {
    const std::size_t overfull = count_overfull();
    if (overfull == 0) return true;
    const index_vector fullest = largest_first(std::span{packed_.loads}.subspan(alone_));
    for (std::size_t helpers = overfull; overfull + helpers <= fullest.size() * 2 / 3; helpers *= 3) {
      std::vector<bool> pooled(bins_);
      index_vector items;
      for (std::size_t place = 0; place < overfull + helpers; ++place) {
        const std::size_t bin = alone_ + fullest[place < overfull ? place : fullest.size() - 1 - (place - overfull)];
        pooled[bin] = true;
        const index_span held = packed_.bins[bin].of(packed_.items);
        items.insert(items.end(), held.begin(), held.end());
      }
      std::sort(items.begin(), items.end());
      std::vector<double> costs;
      for (const std::uint32_t item : items) costs.push_back(costs_[item]);
      std::optional<packing> mended = pack_tightly(costs, rules_, overfull + helpers, random_.next());
      if (!mended) continue;
      for (std::uint32_t& item : mended->items) item = items[item];
      for (std::size_t bin = 0; bin < bins_; ++bin) {
        if (!pooled[bin]) mended->add(packed_.bins[bin].of(packed_.items), packed_.loads[bin]);
      }
      packed_ = std::move(*mended);
      return true;
    }
    return false;
  }

  std::span<const double> costs_;
  bin_rules rules_;
  std::size_t bins_;
  std::size_t alone_ = 0;  ///< Items that are over the room by themselves. Each has one of the first bins.
  random_engine random_;
  packing packed_;
};

/// Fair bins if they can be dealt, and else tight ones.
[[nodiscard]] inline std::optional<packing> deal_or_pack(std::span<const double> costs, const bin_rules& rules,
                                                         std::size_t bins, std::uint64_t seed) {
  if (std::optional<packing> dealt = dealer{costs, rules, bins, seed}.pack()) return dealt;
  return pack_tightly(costs, rules, bins, seed);
}

}  // namespace snugbatch::detail
