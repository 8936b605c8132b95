#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <snugbatch/planning/form/batch_builder.hpp>
#include <snugbatch/planning/form/packed/packer.hpp>

namespace snugbatch::detail {

/// Dearest first is less random, so it has to be clearly better.
[[nodiscard]] inline bool decreasing_pays(std::size_t decreasing_bins, std::size_t random_bins) noexcept {
  constexpr std::size_t gain_per_thousand = 3;
  return decreasing_bins * (1000 + gain_per_thousand) < random_bins * 1000;
}

/// The samples as the packers see them, under one summed limit and perhaps a count.
struct packing_items {
  index_vector samples;  ///< Dearest first.
  unfilled_vector<double> costs;
  bin_rules rules;

  packing_items(const length_table& table, const limit_set& limits) : samples{longest_first(table)} {
    rules.most_items = table.size();
    for (const limit_term& limit : limits.limits()) {
      if (limit.kind == term_kind::count) {
        rules.most_items =
            static_cast<std::size_t>(std::min(static_cast<double>(rules.most_items), std::max(limit.budget, 1.0)));
        continue;
      }
      rules.room = product(limit.budget, 1 + slack / 2);  // The other half covers sums that round another way.
      costs.resize(samples.size());
      for (std::size_t i = 0; i < costs.size(); ++i) {
        costs[i] =
            std::min(effective_length(limit.options, table.length(samples[i])), std::numeric_limits<double>::max());
      }
    }
  }

  /// Whether a bin holds few of the dearer items. Only then can dearest first help.
  [[nodiscard]] bool few_fit() const noexcept {
    constexpr double few_items = 8;
    return !costs.empty() && costs[costs.size() / 4] * few_items >= rules.room;
  }

  [[nodiscard]] std::size_t bins_needed(bool decreasing, std::uint64_t seed = 0) const {
    return packer{costs, {rules.room, rules.most_items, decreasing}, seed}.pack(0).bins.size();
  }

  void choose_order() { rules.decreasing = decreasing_pays(bins_needed(true), bins_needed(false)); }
};

}  // namespace snugbatch::detail
