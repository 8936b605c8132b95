#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/core/labels.hpp>
#include <snugbatch/planning/form/unequal/unequal_builder.hpp>
#include <snugbatch/planning/level/sample_mover.hpp>

// Splits the samples of one update among unequal ranks.
namespace snugbatch::detail {

class unequal_splitter {
 public:
  using group_list = std::vector<std::pair<std::string, index_vector>>;

  unequal_splitter(const length_table& table, const settings& config, std::size_t step_multiple)
      : ranks_{rank_table::of(config.options)},
        terms_{table, config, config.limits->only_summed()},
        step_multiple_{step_multiple} {}

  /// Step by step and rank by rank. A bin is empty only if its rank has too few samples that it can hold.
  [[nodiscard]] std::vector<split_bin> split(const group_list& groups) const {
    if (groups.empty()) return cut(first_indices(terms_.table->size()), ranks_, 0);
    const std::vector<index_vector> shares = share_out(groups);
    const auto cut_own = [&](std::size_t rank, std::size_t steps) {
      return cut(shares[rank], {{ranks_.memory[rank]}, {ranks_.speed[rank]}}, steps);
    };
    std::size_t steps = 0;
    for (std::size_t rank = 0; rank < shares.size(); ++rank) steps = std::max(steps, cut_own(rank, 0).size());
    std::vector<split_bin> bins(steps * shares.size());
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      std::vector<split_bin> own = cut_own(rank, steps);
      std::ranges::stable_sort(own, std::greater{}, &split_bin::time);
      for (std::size_t step = 0; step < own.size(); ++step) bins[step * shares.size() + rank] = std::move(own[step]);
    }
    return bins;
  }

 private:
  [[nodiscard]] std::vector<split_bin> cut(index_span samples, const rank_table& ranks, std::size_t least_steps) const {
    if (samples.empty()) return {};
    const auto length_of = [&](std::uint32_t sample) { return sum_of_axes(terms_.table->row(sample)); };
    index_vector order = terms_.packs ? packing_order(samples, terms_, 0) : sorted_by(samples, length_of);
    step_cutter cutter{terms_, ranks, {std::move(order), {{0, samples.size()}}}, 0};
    std::vector<cut_step> steps = cutter.cut_rest(1);
    const std::size_t wanted =
        (std::max(steps.size(), least_steps) + step_multiple_ - 1) / step_multiple_ * step_multiple_;
    spread_last_steps(steps, wanted, cutter);
    halve_steps(steps, wanted, 1);
    const std::vector<index_vector*> batches = batches_in(steps);
    seat_empty_ranks(batches, batches.size(), ranks, cutter.pool());
    fill_empty_steps(steps);
    std::vector<split_bin> bins(batches.size());
    for (std::size_t at = 0; at < bins.size(); ++at) {
      for (const std::uint32_t place : *batches[at]) bins[at].members.push_back(cutter.pool().sample(place));
      if (!bins[at].members.empty()) bins[at].time = terms_.time_of(shape_at(*terms_.table, bins[at].members));
    }
    return bins;
  }

  /// Each rank's samples. The groups that the fewest ranks can hold go first, and of those the slowest, each to the
  /// rank that will finish it soonest.
  [[nodiscard]] std::vector<index_vector> share_out(const group_list& groups) const {
    std::vector<sample_need> needs;
    for (const auto& [name, members] : groups) {
      sample_need& together = needs.emplace_back(sample_need{0, 0});
      for (const std::uint32_t sample : members) {
        together = {together.time + terms_.needs[sample].time, std::max(together.load, terms_.needs[sample].load)};
      }
    }
    const auto ranks_too_small = [&](std::uint32_t group) {
      return static_cast<double>(
          std::ranges::count_if(ranks_.memory, [&](double own) { return own < needs[group].load; }));
    };
    const index_vector slowest =
        sorted_by(first_indices(groups.size()), [&](std::uint32_t group) { return needs[group].time; });
    std::vector<index_vector> shares(ranks_.size());
    std::vector<double> times(ranks_.size());
    for (const std::uint32_t group : sorted_by(slowest, ranks_too_small)) {
      const auto cost = [&](std::size_t rank) {
        return std::pair{ranks_.memory[rank] < needs[group].load,
                         (times[rank] + needs[group].time) / ranks_.speed[rank]};
      };
      const std::size_t rank = std::ranges::min(std::views::iota(std::size_t{0}, ranks_.size()), {}, cost);
      times[rank] += needs[group].time;
      shares[rank].insert(shares[rank].end(), groups[group].second.begin(), groups[group].second.end());
    }
    return shares;
  }

  rank_table ranks_;
  cutting_terms terms_;
  std::size_t step_multiple_;
};

}  // namespace snugbatch::detail
