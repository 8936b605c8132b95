#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <snugbatch/planning/form/packed/packer.hpp>

namespace snugbatch::detail {

/// Swaps the two items that bring a fuller and an emptier bin nearest to each other, if any do.
inline void even_out(packing& packed, std::span<const double> costs, std::size_t full, std::size_t empty) {
  constexpr double worst_miss = 0.49;  // Of the difference. At a half, a swap would only mirror the two loads.
  const auto sorted_items = [&](std::size_t bin) {
    const std::span items = std::span{packed.items}.subspan(packed.bins[bin].begin, packed.bins[bin].size);
    for (const std::uint32_t item : items) prefetch(&costs[item]);
    if (!std::is_sorted(items.begin(), items.end())) std::sort(items.begin(), items.end());
    return items;
  };
  const double excess = packed.loads[full] - packed.loads[empty];
  const std::span from = sorted_items(full);
  const std::span to = sorted_items(empty);
  double best = product(excess, worst_miss);
  std::pair<std::uint32_t*, std::uint32_t*> pair{};
  for (std::size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    const double miss = costs[from[i]] - costs[to[j]] - excess / 2;
    if (std::abs(miss) < best) {
      best = std::abs(miss);
      pair = {&from[i], &to[j]};
    }
    ++(miss > 0 ? i : j);
  }
  if (pair.first == nullptr) return;
  const double moved = costs[*pair.first] - costs[*pair.second];
  std::swap(*pair.first, *pair.second);
  packed.loads[full] -= moved;
  packed.loads[empty] += moved;
}

/// Swaps items between the fullest and the emptiest bins, for a bounded number of rounds. No bin gets fuller than the
/// fullest was.
inline void level_bins(packing& packed, std::span<const double> costs, std::size_t first_bin) {
  constexpr std::size_t last_bins = 512;  // Only these are uneven, since earlier ones had many items to choose from.
  constexpr double level_enough = 1e-4;   // Of a bin's load: far below the noise in any step's time.
  constexpr std::size_t rounds = 12;      // Each about halves the differences.
  constexpr std::size_t partners = 3;     // A pair that has no good swap would otherwise meet in every round.
  const std::size_t count = packed.bins.size() - first_bin;
  if (count < 2) return;
  const std::size_t begin = packed.bins.size() - std::min<std::size_t>(count, last_bins);
  for (std::size_t round = 0; round < rounds; ++round) {
    const index_vector fullest = largest_first(std::span{packed.loads}.subspan(begin));
    const std::size_t half = fullest.size() / 2;
    for (std::size_t i = 0; i < half; ++i) {
      const std::size_t full = begin + fullest[i];
      const std::size_t empty = begin + fullest[fullest.size() - 1 - (i + round % partners) % half];
      if (packed.loads[full] - packed.loads[empty] > product(packed.loads[full], level_enough)) {
        even_out(packed, costs, full, empty);
      }
    }
  }
}

/// At most `bins` level bins. It succeeds whenever filling each to the brim takes no more.
[[nodiscard]] inline std::optional<packing> pack_tightly(std::span<const double> costs, const bin_rules& rules,
                                                         std::size_t bins, std::uint64_t seed) {
  packing packed = packer{costs, rules, seed}.pack(bins);
  if (packed.bins.size() > bins) packed = packer{costs, rules, seed}.pack(0);
  if (packed.bins.size() > bins) return std::nullopt;
  const auto fitting =
      std::partition_point(packed.loads.begin(), packed.loads.end(), [&](double load) { return load > rules.room; });
  level_bins(packed, costs, static_cast<std::size_t>(fitting - packed.loads.begin()));
  return packed;
}

}  // namespace snugbatch::detail
