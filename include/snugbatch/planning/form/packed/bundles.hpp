#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/planning/form/packed/packer.hpp>

namespace snugbatch::detail {

/// Sorted items in runs of `size`, each priced as its dearest, so that a bin of bundles stands for `size` alike rows of
/// items. The overpricing adds up to less than `size` times the dearest item, however many there are.
struct bundles {
  std::size_t size;
  std::vector<double> costs;
  bin_rules rules;
  packing trial;  ///< With every bin filled to the brim.

  bundles(std::span<const double> item_costs, const bin_rules& item_rules, std::size_t run)
      : size{run}, rules{item_rules} {
    for (std::size_t first = 0; first < item_costs.size(); first += size) costs.push_back(item_costs[first]);
    rules.stand_ins = (rules.stand_ins + size - 1) / size;
    trial = packer{costs, rules, 0}.pack(0);
  }

  [[nodiscard]] std::size_t rows() const noexcept { return trial.bins.size() * size; }

  /// Gives each of a bin's rows a random item of each of its bundles.
  [[nodiscard]] packing unbundled(const packing& packed, std::span<const double> item_costs, std::uint64_t seed) const {
    random_engine random{seed};
    index_vector items = first_indices(costs.size() * size);  // Those past the end pad the last bundle.
    for (std::size_t first = 0; first < items.size(); first += size) shuffle(std::span{&items[first], size}, random);
    packing spread{index_vector(item_costs.size()), {}, {}};
    spread.bins.reserve(packed.bins.size() * size);
    spread.loads.reserve(packed.bins.size() * size);
    std::uint32_t end = 0;
    for (const batch_span bin : packed.bins) {
      for (std::size_t row = 0; row < size; ++row) {
        const std::uint32_t begin = end;
        double load = 0;
        for (const std::uint32_t bundle : bin.of(packed.items)) {
          const std::uint32_t item = items[bundle * size + row];
          if (item >= item_costs.size()) continue;
          spread.items[end++] = item;
          load = opaque(load + item_costs[item]);
        }
        if (end == begin) continue;
        spread.bins.push_back({begin, end - begin});
        spread.loads.push_back(load);
      }
    }
    return spread;
  }
};

}  // namespace snugbatch::detail
