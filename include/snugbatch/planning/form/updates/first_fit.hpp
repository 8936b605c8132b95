#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include <snugbatch/planning/loads.hpp>

namespace snugbatch::detail {

/// Finds the first bin with room, without a look at each. A tree holds the least load of every stretch of bins.
class first_fit {
 public:
  /// All start empty.
  explicit first_fit(std::size_t bins) : leaves_{std::bit_ceil(bins)}, least_(2 * leaves_) {}

  /// The number of leaves, which is no bin, if the item fits nowhere.
  [[nodiscard]] std::size_t find(const loads& item) const noexcept {
    std::size_t node = 1;
    while (node > 0) {
      if (!(least_[node] + item).fit()) {
        node = (node >> static_cast<unsigned>(std::countr_one(node)));  // Up to the next stretch on the right.
        node += node > 0 ? 1 : 0;
      } else if (node >= leaves_) {
        return node - leaves_;
      } else {
        node *= 2;
      }
    }
    return leaves_;
  }

  void set(std::size_t bin, const loads& load) noexcept {
    least_[leaves_ + bin] = load;
    for (std::size_t node = (leaves_ + bin) / 2; node > 0; node /= 2) {
      for (std::size_t at = 0; at < load.shares.size(); ++at)
        least_[node].shares[at] = std::min(least_[2 * node].shares[at], least_[2 * node + 1].shares[at]);
    }
  }

  void close(std::size_t bin) noexcept { set(bin, {{2, 2, 2, 2}}); }

 private:
  std::size_t leaves_;
  std::vector<loads> least_;
};

}  // namespace snugbatch::detail
