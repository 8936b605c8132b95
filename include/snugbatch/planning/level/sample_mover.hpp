#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/level/ranks.hpp>
#include <snugbatch/planning/loads.hpp>

namespace snugbatch::detail {

/// A sample, or a group of them.
struct split_item {
  double time = 0;
  loads load{};
  std::size_t size = 1;
};

/// A micro-batch in the making, or all that a rank gets.
struct split_bin {
  index_vector members{};
  double time = 0;
  loads load{};

  void add(std::uint32_t member, const split_item& item) {
    members.push_back(member);
    time += item.time;
    load = load + item.load;
  }

  std::uint32_t remove(std::size_t place, std::span<const split_item> items) {
    const std::uint32_t member = std::exchange(members[place], members.back());
    members.pop_back();
    time = members.empty() ? 0 : std::max(time - items[member].time, 0.0);
    load = load - items[member].load;
    return member;
  }
};

/// What may pass from one rank to another.
enum class between_ranks : std::uint8_t { anything, equal_sizes, nothing };

/// Makes bins, which are listed step by step and rank by rank, level at each step and over each rank's steps.
class sample_mover {
 public:
  /// Without `items`, times do not add up, and only whole bins are moved.
  sample_mover(std::vector<split_bin>& bins, std::span<const split_item> items, std::size_t ranks,
               std::size_t most_items, between_ranks passes)
      : bins_{&bins},
        items_{items},
        ranks_{ranks},
        steps_{bins.size() / ranks},
        most_items_{most_items},
        passes_{passes} {}

  void level() {
    constexpr std::size_t work_each = 80;
    constexpr int rounds = 6;
    const std::size_t work = work_each * items_.size() + 20'000;
    for (int round = 0; round < rounds && ranks_ > 1; ++round) {
      sort_into_steps();
      if (items_.empty() || waiting() < level_enough) break;
      level_steps(work / rounds);
    }
    if (ranks_ == 1) return;
    sort_into_steps();
    if (passes_ == between_ranks::anything) deal_to_ranks();
    if (!items_.empty() && passes_ != between_ranks::nothing) level_ranks(4 * work);
    if (!items_.empty() && steps_ > 1 && waiting() > worth_easing) ease_steps(work / 2);
  }

 private:
  /// Far below the noise in any step's time.
  static constexpr double level_enough = 1e-4;
  static constexpr double worth_easing = 1e-2;
  static constexpr std::size_t most_looked_at = 48;

  [[nodiscard]] split_bin& bin(std::size_t at) const noexcept { return (*bins_)[at]; }

  void add_up() {
    step_times_.assign(steps_, 0);
    rank_times_.assign(ranks_, 0);
    total_time_ = 0;
    for (std::size_t at = 0; at < bins_->size(); ++at) note(at, bin(at).time);
    for (const double time : rank_times_) total_time_ += time;
    floors_.assign(steps_, 0);
    for (std::size_t at = 0; at < bins_->size() && !items_.empty(); ++at) {
      for (const std::uint32_t item : bin(at).members)
        floors_[at / ranks_] = std::max(floors_[at / ranks_], items_[item].time);
    }
  }

  void note(std::size_t at, double more) noexcept {
    step_times_[at / ranks_] += more;
    rank_times_[at % ranks_] += more;
  }

  /// Over the time that its step would take if it were as level as it can be.
  [[nodiscard]] double over_step(std::size_t at) const noexcept {
    return bin(at).time - std::max(step_times_[at / ranks_] / static_cast<double>(ranks_), floors_[at / ranks_]);
  }

  /// As a share of all the time.
  [[nodiscard]] double waiting() const noexcept {
    double slowest = 0;
    for (std::size_t step = 0; step < steps_; ++step) slowest += bin(extreme_in(step, 1)).time;
    return ratio(product(slowest, static_cast<double>(ranks_)) - total_time_, total_time_);
  }

  /// The step's slowest bin if `sign` is 1, and its quickest if -1.
  [[nodiscard]] std::size_t extreme_in(std::size_t step, double sign) const noexcept {
    std::size_t found = step * ranks_;
    for (std::size_t at = found + 1; at < (step + 1) * ranks_; ++at) {
      if (sign * bin(at).time > sign * bin(found).time) found = at;
    }
    return found;
  }

  /// Slowest first: all the bins, or each rank's own if they must stay with it.
  void sort_into_steps() {
    const std::size_t stride = passes_ == between_ranks::anything ? 1 : ranks_;
    for (std::size_t first = 0; first < stride; ++first) {
      std::vector<split_bin> own;
      std::vector<double> times;
      for (std::size_t at = first; at < bins_->size(); at += stride)
        times.push_back(own.emplace_back(std::move(bin(at))).time);
      std::size_t at = first;
      for (const std::uint32_t slowest : largest_first(times))
        bin(std::exchange(at, at + stride)) = std::move(own[slowest]);
    }
    add_up();
  }

  /// Each step's slowest bin goes to the rank with the least so far, the most uneven steps first. Then each step is
  /// dealt again, knowing all the others.
  void deal_to_ranks() {
    constexpr int passes = 3;
    std::vector<double> spreads;
    for (std::size_t step = 0; step < steps_; ++step)
      spreads.push_back(bin(step * ranks_).time - bin(step * ranks_ + ranks_ - 1).time);
    std::vector<double> sums(ranks_);
    for (int pass = 0; pass < passes; ++pass) {
      for (const std::uint32_t step : largest_first(spreads)) {
        std::vector<split_bin> dealt;
        std::vector<double> times;
        for (std::size_t rank = 0; rank < ranks_; ++rank) {
          times.push_back(dealt.emplace_back(std::move(bin(step * ranks_ + rank))).time);
          if (pass > 0) sums[rank] = std::max(sums[rank] - times.back(), 0.0);
        }
        const index_vector of_rank = deal_to_idlest(times, sums);
        for (std::size_t rank = 0; rank < ranks_; ++rank) bin(step * ranks_ + rank) = std::move(dealt[of_rank[rank]]);
      }
    }
    add_up();
  }

  /// One item of a bin, for some of another's: a bit for each place.
  struct exchange {
    double miss = 0;  ///< How far it is from passing the time that was wanted.
    std::optional<std::size_t> out{};
    std::uint64_t back = 0;
  };

  [[nodiscard]] exchange best_exchange(const split_bin& from, const split_bin& to, double wanted,
                                       bool same_size) const {
    exchange best{product(wanted, 1 - 1e-9)};
    const std::size_t offered = std::min(to.members.size(), most_looked_at);
    for (std::size_t out = 0; out < std::min(from.members.size(), most_looked_at); ++out) {
      const split_item& leaving = items_[from.members[out]];
      const loads without = from.load - leaving.load;
      const loads with = to.load + leaving.load;
      const auto consider = [&](std::uint64_t back, const split_item& coming) {
        const double miss = std::abs(leaving.time - coming.time - wanted);
        if (miss >= best.miss || (same_size && leaving.size != coming.size)) return;
        const auto count = static_cast<std::size_t>(std::popcount(back));
        const std::size_t left = from.members.size() - 1 + count;
        if (left == 0 || left > most_items_ || to.members.size() + 1 - count > most_items_) return;
        if ((with - coming.load).fit() && (without + coming.load).fit()) best = {miss, out, back};
      };
      split_item several{.size = 0};
      std::uint64_t taken = 0;
      consider(taken, several);
      for (std::size_t place = 0; place < offered; ++place) {
        const split_item& coming = items_[to.members[place]];
        consider(std::uint64_t{1} << place, coming);
        // One long sample takes more time than short ones of its load, so full bins can still pass time.
        if (same_size || several.time + coming.time >= leaving.time || !(without + several.load + coming.load).fit())
          continue;
        several = {several.time + coming.time, several.load + coming.load};
        consider(taken |= std::uint64_t{1} << place, several);
      }
    }
    return best;
  }

  /// Passes about `wanted` time from one bin to another, if some exchange is better than none.
  bool pass_time(std::size_t from_at, std::size_t to_at, double wanted) {
    split_bin& from = bin(from_at);
    split_bin& to = bin(to_at);
    const bool crosses = from_at % ranks_ != to_at % ranks_;
    if (wanted <= 0 || from_at == to_at || (crosses && passes_ == between_ranks::nothing)) return false;
    if (from.members.size() > most_looked_at) shuffle(std::span{from.members}, random_);
    shuffle(std::span{to.members}, random_);
    const exchange best = best_exchange(from, to, wanted, crosses && passes_ == between_ranks::equal_sizes);
    work_ += 4 + std::min(from.members.size(), most_looked_at) * std::min(to.members.size() + 1, most_looked_at);
    if (!best.out) return false;
    const double before = from.time;
    const std::uint32_t leaving = from.remove(*best.out, items_);
    for (std::size_t place = most_looked_at; place-- > 0;) {
      if ((best.back >> place & 1U) == 0) continue;
      const std::uint32_t coming = to.remove(place, items_);
      from.add(coming, items_[coming]);
    }
    to.add(leaving, items_[leaving]);
    note(from_at, from.time - before);
    note(to_at, before - from.time);
    return true;
  }

  /// A step's slowest bin gives time to other bins, and its quickest takes time from them.
  void level_steps(std::size_t work) {
    constexpr int partners = 6;
    const bool stays = passes_ == between_ranks::nothing;
    for (work += work_; work_ < work; work_ += ranks_) {
      const std::size_t step = random_.below(steps_);
      const double sign = random_.below(3) == 0 ? -1 : 1;
      const std::size_t own = random_.below(2) == 0 ? extreme_in(step, sign) : step * ranks_ + random_.below(ranks_);
      for (int tries = 0; tries < partners; ++tries) {
        const std::size_t other_step = tries == 0 && !stays ? step : random_.below(steps_);
        const std::size_t other = stays            ? other_step * ranks_ + own % ranks_
                                  : tries % 2 == 0 ? extreme_in(other_step, -sign)
                                                   : other_step * ranks_ + random_.below(ranks_);
        const double gap = (over_step(own) - over_step(other)) / 2;
        if (gap > 0 ? pass_time(own, other, gap) : pass_time(other, own, -gap)) break;
      }
    }
  }

  /// The busiest rank gives time to the others, at the steps where it is slower than they are if it can.
  void level_ranks(std::size_t work) {
    const double mean = total_time_ / static_cast<double>(ranks_);
    for (const std::size_t begin = work_; work_ < begin + work; work_ += ranks_) {
      const auto [idlest, busiest] = std::ranges::minmax_element(rank_times_);
      if (*busiest - mean <= product(mean, 2 * level_enough)) return;
      const auto from_rank = static_cast<std::size_t>(busiest - rank_times_.begin());
      const auto to_rank =
          random_.below(2) == 0 ? static_cast<std::size_t>(idlest - rank_times_.begin()) : random_.below(ranks_);
      const std::size_t step = random_.below(steps_);
      const std::size_t from = step * ranks_ + from_rank;
      const bool is_early = work_ < begin + work / 16;
      const std::size_t to = (random_.below(2) == 0 ? step : random_.below(steps_)) * ranks_ + to_rank;
      const double wanted = (*busiest - rank_times_[to_rank]) / 2;
      const double free_of_waiting = (bin(extreme_in(to / ranks_, 1)).time - bin(to).time) / 2;
      pass_time(from, to, is_early ? std::min(wanted, free_of_waiting) : wanted);
    }
  }

  /// A step's slowest bin gives time to steps at which its own rank waits, so the ranks stay as level as they are.
  void ease_steps(std::size_t work) {
    for (work += work_; work_ < work; work_ += ranks_) {
      const std::size_t from = extreme_in(random_.below(steps_), 1);
      const std::size_t step = random_.below(steps_);
      const std::size_t to = step * ranks_ + from % ranks_;
      const double waits = bin(extreme_in(step, 1)).time - bin(to).time;
      pass_time(from, to, waits / 2);
    }
  }

  std::vector<split_bin>* bins_;
  std::span<const split_item> items_;
  std::size_t ranks_;
  std::size_t steps_;
  std::size_t most_items_;
  between_ranks passes_;
  std::vector<double> step_times_;
  std::vector<double> floors_;  ///< Each step takes at least as long as its slowest item.
  std::vector<double> rank_times_;
  double total_time_ = 0;
  std::size_t work_ = 0;
  random_engine random_{0};
};

}  // namespace snugbatch::detail
