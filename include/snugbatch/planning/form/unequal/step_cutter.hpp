#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/unequal/batch_filler.hpp>
#include <snugbatch/planning/level/strata.hpp>

// Cuts each step's batches to one clock: a rank gets what it can hold, and finish in that time at its speed.
namespace snugbatch::detail {

/// The places of the samples that may share a batch: all, or those of one label.
struct order_section {
  std::size_t begin = 0;
  std::size_t end = 0;
  /// In mixed steps, where each stratum of the ranks starts to look.
  std::array<std::size_t, rank_strata::most> homes{};
};

/// The samples in the order in which batches take them.
struct cutting_order {
  index_vector samples;
  std::vector<order_section> sections;
  bool section_each_step = false;  ///< Else each batch keeps to one.
};

struct cut_step {
  std::vector<cut_batch> batches;  ///< By rank. One is empty if no sample was left that its rank can hold.
  std::size_t section = 0;         ///< That of the first free sample as the step began.
  double clock = 0;                ///< How long the slowest rank takes.
};

class step_cutter {
 public:
  /// The terms and the ranks must outlive it.
  step_cutter(const cutting_terms& terms, const rank_table& ranks, cutting_order order, std::uint64_t seed)
      : ranks_{&ranks},
        best_first_{ranks.best_first()},
        fixed_{terms.limits->fixed_time().value_or(0)},
        multiple_{terms.multiple},
        least_{static_cast<double>(terms.least)},
        packs_{terms.packs},
        sections_{std::move(order.sections)},
        section_each_step_{order.section_each_step},
        pool_{std::move(order.samples), terms.needs},
        filler_{terms, pool_, seed},
        sizes_(ranks.size(), 1) {}

  // Its parts point into it.
  step_cutter(const step_cutter&) = delete;
  step_cutter& operator=(const step_cutter&) = delete;

  [[nodiscard]] const sample_pool& pool() const noexcept { return pool_; }

  [[nodiscard]] std::size_t section_at(std::size_t place) const noexcept {
    return static_cast<std::size_t>(std::ranges::upper_bound(sections_, place, {}, &order_section::end) -
                                    sections_.begin());
  }

  /// Steps for all the free samples, or as soon as there are over `most`, those so far. A step takes about `scale`
  /// times as long as the first rank to be full would.
  [[nodiscard]] std::vector<cut_step> cut_rest(double scale, std::size_t most = SIZE_MAX) {
    std::vector<cut_step> steps;
    for (head_ = 0; steps.size() <= most && (head_ = pool_.first(head_, pool_.size())) < pool_.size();)
      steps.push_back(best_step(scale));
    return steps;
  }

  void put_back(const cut_step& step) noexcept {
    for (const cut_batch& batch : step.batches) {
      for (const std::uint32_t place : batch.places) pool_.put_back(place);
    }
  }

  void take(const cut_step& step) noexcept {
    for (const cut_batch& batch : step.batches) {
      for (const std::uint32_t place : batch.places) pool_.take(place);
    }
  }

 private:
  /// The samples of a bucket differ a little, which should not cost a padded batch its last one.
  static constexpr double leeway = 1.005;
  static constexpr double level_enough = 0.992;
  static constexpr std::size_t most_pivots = 4;

  [[nodiscard]] double clock_of(std::size_t rank, double time) const noexcept {
    return (fixed_ + time) / ranks_->speed[rank];
  }

  [[nodiscard]] std::size_t end_of_step() const noexcept {
    return section_each_step_ ? sections_[section_at(head_)].end : pool_.size();
  }

  /// Where a rank's batch starts: at the first sample that it can finish in time, or failing that at a quick one.
  [[nodiscard]] std::optional<std::size_t> opening(std::size_t home, sample_need most) {
    constexpr double quicker = 0.8;
    const std::size_t end = end_of_step();
    const std::size_t section_end = sections_[section_at(head_)].end;
    if (const std::size_t place = pool_.first(std::max(home, head_), section_end, most); place < section_end)
      return place;
    if (const std::size_t place = pool_.first(head_, end, most); place < end) return place;
    std::optional<std::size_t> found;
    most.time = unbounded;
    for (std::size_t place = pool_.first(head_, end, most); place < end; place = pool_.first(place + 1, end, most)) {
      found = place;
      most.time = product(pool_.need(place).time, quicker);
    }
    return found;
  }

  [[nodiscard]] cut_step cut_to(double clock) {
    cut_step step{std::vector<cut_batch>(ranks_->size()), section_at(head_)};
    const rank_strata strata{ranks_->size()};
    for (std::size_t turn = 0, stratum = 0; turn < best_first_.size(); ++turn) {
      if (turn == strata.first_rank(stratum + 1)) ++stratum;
      const std::size_t rank = best_first_[turn];
      const double memory = ranks_->memory[rank];
      const double allowed = product(product(clock, ranks_->speed[rank]), packs_ ? 1 + slack : leeway);
      const double time = std::clamp(allowed - fixed_, 0.0, unbounded);
      const std::optional<std::size_t> first =
          opening(sections_[step.section].homes.at(stratum), {time / least_, memory});
      if (!first) continue;
      cut_batch& batch = step.batches[rank];
      batch = filler_.fill({*first, sections_[section_at(*first)].end, memory, time}, sizes_[rank]);
      sizes_[rank] = batch.places.size();
      step.clock = std::max(step.clock, clock_of(rank, batch.time));
    }
    return step;
  }

  /// The soonest that any rank can finish the first free sample, which must not be put off for ever.
  [[nodiscard]] double least_clock() const {
    double least = unbounded;
    for (std::size_t rank = 0; rank < ranks_->size(); ++rank) {
      if (pool_.need(head_).load <= ranks_->memory[rank])
        least = std::min(least, clock_of(rank, product(pool_.need(head_).time, least_)));
    }
    return least;
  }

  /// The work that a step does in a unit of time. Every step has some cost that no model has stated, so a clock below
  /// the `usual` one counts for a little more than it is.
  [[nodiscard]] double pace_of(const cut_step& step, double usual) const {
    constexpr double unstated_cost = 0.15;
    double work = 0;
    for (const cut_batch& batch : step.batches) work = opaque(work + filler_.work_of(batch));
    return ratio(work, step.clock + product(unstated_cost, std::max(usual - step.clock, 0.0)));
  }

  [[nodiscard]] bool is_level(const cut_step& step) const {
    double busy = 0;
    for (const cut_batch& batch : step.batches) busy = opaque(busy + batch.time);
    return busy >= product(product(step.clock, ranks_->total_speed()), level_enough);
  }

  /// Batches hold whole samples, so the clocks at which a rank has one more or less may suit the others better.
  [[nodiscard]] std::vector<double> other_clocks(const cut_step& step, const cut_step& full, double scale) const {
    std::vector<double> clocks;
    for (const std::uint32_t turn : representatives(ranks_->size(), most_pivots)) {
      const std::size_t rank = best_first_[turn];
      const cut_batch& batch = step.batches[rank];
      const double more = ratio(product(batch.time, static_cast<double>(multiple_)),  //
                                static_cast<double>(batch.places.size()));
      const double most = full.batches[rank].time;
      for (const double time : {batch.time + more, batch.time, batch.time - more, product(most, scale)}) {
        const double clock = clock_of(rank, std::min(time, most));
        const auto is_near = [&](double other) {
          return std::max(clock, other) <= product(std::min(clock, other), leeway);
        };
        if (time > 0 && !is_near(step.clock) && std::ranges::none_of(clocks, is_near)) clocks.push_back(clock);
      }
    }
    return clocks;
  }

  [[nodiscard]] bool has_run_out() { return pool_.first(head_, end_of_step()) == end_of_step(); }

  [[nodiscard]] cut_step best_step(double scale) {
    const cut_step full = cut_to(unbounded);
    put_back(full);
    double usual = full.clock;
    for (std::size_t rank = 0; rank < ranks_->size(); ++rank) {
      if (full.batches[rank].is_full) usual = std::min(usual, clock_of(rank, full.batches[rank].time));
    }
    const double least = least_clock();
    usual = std::max(product(usual, scale), least);
    cut_step best = cut_to(usual);
    if (!has_run_out() && !is_level(best)) {
      double best_pace = pace_of(best, usual);
      put_back(best);
      for (const double clock : other_clocks(best, full, scale)) {
        if (clock < least) continue;
        cut_step tried = cut_to(clock);
        put_back(tried);
        if (const double pace = pace_of(tried, usual); pace > product(best_pace, 1 + 1e-9)) {
          best_pace = pace;
          best = std::move(tried);
        }
      }
      take(best);
    }
    return has_run_out() ? shortest_last_step(std::move(best), least) : best;
  }

  /// Shares the last samples among all the ranks.
  [[nodiscard]] cut_step shortest_last_step(cut_step best, double low) {
    constexpr int halvings = 12;
    put_back(best);
    double high = best.clock;
    for (int halving = 0; halving < halvings && low < high; ++halving) {
      const double middle = (low + high) / 2;
      cut_step tried = cut_to(middle);
      const bool takes_all = has_run_out();
      put_back(tried);
      (takes_all ? high : low) = middle;
      if (takes_all && tried.clock <= best.clock) best = std::move(tried);
    }
    take(best);
    return best;
  }

  const rank_table* ranks_;
  index_vector best_first_;
  double fixed_;
  std::size_t multiple_;
  double least_;  ///< `min_count`.
  bool packs_;
  std::vector<order_section> sections_;
  bool section_each_step_;
  sample_pool pool_;
  batch_filler filler_;
  std::vector<std::size_t> sizes_;  ///< Of each rank's last batch.
  std::size_t head_ = 0;            ///< The first free place as the step began.
};

}  // namespace snugbatch::detail
