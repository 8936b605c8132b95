#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <snugbatch/planning/formers/packer.hpp>

namespace snugbatch::detail {

/// Swaps items between the fullest and the emptiest bins, for a bounded number of rounds. No bin gets fuller than the
/// fullest was.
inline void level_bins(packing& packed, std::span<const double> costs, std::size_t first_bin) {
  constexpr std::size_t last_bins = 512;  // Only these are uneven, since earlier ones had many items to choose from.
  constexpr double level_enough = 1e-4;   // Of a bin's load: far below the noise in any step's time.
  constexpr double worst_miss = 0.49;     // Of the difference. At a half, a swap would only mirror the two loads.
  constexpr std::size_t rounds = 12;      // Each about halves the differences.
  constexpr std::size_t partners = 3;     // A pair that has no good swap would otherwise meet in every round.
  const std::size_t count = packed.bins.size() - first_bin;
  if (count < 2) return;
  const std::size_t begin = packed.bins.size() - std::min<std::size_t>(count, last_bins);
  const auto items_of = [&](std::size_t bin) {
    return std::span{packed.items}.subspan(packed.bins[bin].begin, packed.bins[bin].size);
  };
  const auto even_out = [&](std::size_t full, std::size_t empty) {
    const double excess = packed.loads[full] - packed.loads[empty];
    if (excess <= product(packed.loads[full], level_enough)) return;
    const std::span from = items_of(full);
    const std::span to = items_of(empty);
    std::sort(from.begin(), from.end());
    std::sort(to.begin(), to.end());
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
  };
  for (std::size_t round = 0; round < rounds; ++round) {
    const index_vector fullest = largest_first(std::span{packed.loads}.subspan(begin));
    const std::size_t half = fullest.size() / 2;
    for (std::size_t i = 0; i < half; ++i) {
      even_out(begin + fullest[i], begin + fullest[fullest.size() - 1 - (i + round % partners) % half]);
    }
  }
}

}  // namespace snugbatch::detail
