#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <snugbatch/core/labels.hpp>
#include <snugbatch/planning/form/min_count.hpp>
#include <snugbatch/planning/form/unequal/unequal_split.hpp>
#include <snugbatch/planning/form/updates/bin_filler.hpp>

// Splits the samples of one update into the fewest steps, and makes those level.
namespace snugbatch::detail {

struct split_rules {
  std::size_t ranks = 1;
  std::size_t step_multiple = 1;
  bool equal_counts = false;
  /// Samples that stay on one rank, with a name for messages. None, or every sample in one.
  std::vector<std::pair<std::string, index_vector>> groups{};
};

class splitter {
 public:
  splitter(const length_table& table, const settings& config, split_rules rules)
      : filler_{table, config}, rules_{std::move(rules)}, count_{table.size()} {}

  /// Step by step and rank by rank. A bin is empty only if its rank has too few samples.
  [[nodiscard]] std::vector<split_bin> split() const {
    const index_vector all = first_indices(count_);
    const std::size_t fewest = whole_steps((filler_.fewest(all) + rules_.ranks - 1) / rules_.ranks);
    const bool ranks_first = (rules_.equal_counts || !rules_.groups.empty()) && rules_.ranks > 1;
    std::vector<split_bin> bins = ranks_first ? fill_by_rank(fewest) : fill_freely(all, fewest);
    const between_ranks passes = !ranks_first            ? between_ranks::anything
                                 : rules_.groups.empty() ? between_ranks::equal_sizes
                                                         : between_ranks::nothing;
    const std::span<const split_item> items = filler_.items();
    sample_mover{bins, items.first(filler_.adds_up() ? items.size() : 0), rules_.ranks, filler_.most_items(), passes}
        .level();
    return bins;
  }

 private:
  [[nodiscard]] std::size_t whole_steps(std::size_t steps) const noexcept {
    return (steps + rules_.step_multiple - 1) / rules_.step_multiple * rules_.step_multiple;
  }

  /// The fewest steps from `steps` on at which `fill(steps)` succeeds.
  template <class Fill>
  [[nodiscard]] std::vector<split_bin> in_fewest_steps(std::size_t steps, const Fill& fill) const {
    std::vector<split_bin> best;
    const auto fails = [&](std::size_t tried) {  // Counted from 2, in multiples.
      std::optional<std::vector<split_bin>> bins = fill(steps + (tried - 2) * rules_.step_multiple);
      if (bins) best = std::move(*bins);
      return !bins;
    };
    static_cast<void>(last_allowed(std::size_t{1}, [&](std::size_t tried) { return !fails(tried); }));
    return best;
  }

  [[nodiscard]] std::vector<split_bin> fill_freely(const index_vector& all, std::size_t fewest) const {
    return in_fewest_steps(fewest, [&](std::size_t steps) { return filler_.fill(all, steps * rules_.ranks); });
  }

  /// Ranks that are level in time may not be in load, which can cost a step.
  [[nodiscard]] std::vector<split_bin> fill_by_rank(std::size_t fewest) const {
    const std::vector<index_vector> by_time = share_out(false);
    std::vector<index_vector> by_load;
    return in_fewest_steps(fewest, [&](std::size_t steps) {
      std::optional<std::vector<split_bin>> bins = fill_each(by_time, steps);
      if (!bins && by_load.empty()) by_load = share_out(true);
      return bins ? std::move(bins) : fill_each(by_load, steps);
    });
  }

  [[nodiscard]] std::optional<std::vector<split_bin>> fill_each(const std::vector<index_vector>& shares,
                                                                std::size_t steps) const {
    std::vector<split_bin> all(steps * rules_.ranks);
    for (std::size_t rank = 0; rank < rules_.ranks; ++rank) {
      std::optional<std::vector<split_bin>> own =
          filler_.fewest(shares[rank]) <= steps ? filler_.fill(shares[rank], steps) : std::nullopt;
      if (!own) return std::nullopt;
      for (std::size_t step = 0; step < steps; ++step) all[step * rules_.ranks + rank] = std::move((*own)[step]);
    }
    return all;
  }

  /// Each rank's samples.
  [[nodiscard]] std::vector<index_vector> share_out(bool by_load) const {
    std::vector<split_item> groups;
    for (std::uint32_t group = 0; group < (rules_.groups.empty() ? count_ : rules_.groups.size()); ++group) {
      split_item& together = groups.emplace_back(split_item{.size = members_of(group).size()});
      for (const std::uint32_t sample : members_of(group)) {
        together.time += by_load ? filler_.items()[sample].load.highest() : filler_.items()[sample].time;
      }
    }
    std::vector<split_bin> ranks = deal_groups(groups);
    sample_mover{ranks, groups, rules_.ranks, groups.size(),
                 rules_.equal_counts ? between_ranks::equal_sizes : between_ranks::anything}
        .level();
    std::vector<index_vector> shares;
    for (const split_bin& rank : ranks) {
      index_vector& own = shares.emplace_back();
      for (const std::uint32_t group : rank.members) std::ranges::copy(members_of(group), std::back_inserter(own));
    }
    return shares;
  }

  [[nodiscard]] index_span members_of(const std::uint32_t& group) const noexcept {
    return rules_.groups.empty() ? index_span{&group, 1} : index_span{rules_.groups[group].second};
  }

  /// The slowest first, each to the rank with the least time. Under `equal_counts` the largest go first, and each to a
  /// rank with the most room, or failing that with the least that is enough.
  [[nodiscard]] std::vector<split_bin> deal_groups(const std::vector<split_item>& groups) const {
    index_vector order =
        sorted_by(first_indices(groups.size()), [&](std::uint32_t group) { return groups[group].time; });
    if (rules_.equal_counts)
      order = sorted_by(order, [&](std::uint32_t group) { return static_cast<double>(groups[group].size); });
    std::uint32_t unplaced = 0;
    for (const bool tightest : {false, true}) {
      std::vector<split_bin> ranks(rules_.ranks);
      std::vector<std::size_t> seats(rules_.ranks, rules_.equal_counts ? count_ / rules_.ranks : count_);
      for (std::size_t rank = 0; rules_.equal_counts && rank < count_ % rules_.ranks; ++rank) ++seats[rank];
      const auto place = [&](std::uint32_t group) {
        const auto cost = [&](std::size_t rank) {
          const auto room = static_cast<double>(rules_.equal_counts && !rules_.groups.empty() ? seats[rank] : 0);
          return std::tuple{seats[rank] < groups[group].size, tightest ? room : -room, ranks[rank].time,
                            ranks[rank].members.size()};
        };
        const std::size_t rank = std::ranges::min(std::views::iota(std::size_t{0}, rules_.ranks), {}, cost);
        unplaced = group;
        if (seats[rank] < groups[group].size) return false;
        seats[rank] -= groups[group].size;
        ranks[rank].add(group, groups[group]);
        return true;
      };
      if (std::ranges::all_of(order, place)) return ranks;
    }
    throw_invalid_argument(
        "with `equal_counts` each rank gets ", count_ / rules_.ranks, " of the ", count_, " samples, and the group ",
        quoted_label(rules_.groups[unplaced].first), " of ", groups[unplaced].size,
        " finds no rank with room; make the groups equal and their number a multiple of `world_size`, "
        "or leave out `equal_counts`");
  }

  bin_filler filler_;
  split_rules rules_;
  std::size_t count_;
};

/// Gathers updates into a draft. An empty bin becomes a filler, which repeats its update's shortest sample.
class update_list {
 public:
  /// `members` are the update's samples in the table that the draft is of, and `table` has their lengths alone.
  void add(const length_table& table, index_span members, const settings& config, split_rules rules) {
    const std::size_t ranks = rules.ranks;
    std::optional<std::uint32_t> shortest;
    std::vector<split_bin> bins = config.has_unequal_ranks()
                                      ? unequal_splitter{table, config, rules.step_multiple}.split(rules.groups)
                                      : splitter{table, config, std::move(rules)}.split();
    if (config.limits->least() > 1) mend(bins, table, config);
    for (const split_bin& bin : bins) {
      if (bin.members.empty() && !shortest) shortest = members[longest_first(table).back()];
      if (bin.members.empty()) fillers_.emplace_back(formed_.batches.size(), shortest.value_or(0));
      formed_.batches.push_back(
          {static_cast<std::uint32_t>(formed_.order.size()), static_cast<std::uint32_t>(bin.members.size())});
      formed_.times.push_back(bin.time);
      for (const std::uint32_t sample : bin.members) formed_.order.push_back(members[sample]);
    }
    formed_.update_ends.push_back(static_cast<std::int64_t>(formed_.batches.size() / ranks));
  }

  [[nodiscard]] draft take() && {
    for (const auto& [batch, sample] : fillers_) formed_.make_filler(batch, sample);
    formed_.in_steps = formed_.in_order = true;
    return std::move(formed_);
  }

 private:
  static void mend(std::vector<split_bin>& bins, const length_table& table, const settings& config) {
    std::vector<index_vector> batches;
    for (split_bin& bin : bins) batches.push_back(std::move(bin.members));
    batch_mender{table, config, {}}.mend(batches);
    for (std::size_t at = 0; at < bins.size(); ++at) bins[at].members = std::move(batches[at]);
  }

  draft formed_;
  std::vector<std::pair<std::size_t, std::uint32_t>> fillers_;
};

}  // namespace snugbatch::detail
