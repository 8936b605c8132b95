#pragma once

#include <algorithm>
#include <cstddef>

namespace snugbatch::detail {

/// The ranks of a mixed step, in groups that each take from one stratum of the lengths.
class rank_strata {
 public:
  static constexpr std::size_t most = 4;

  explicit rank_strata(std::size_t ranks) noexcept : ranks_{ranks} {}

  [[nodiscard]] std::size_t size() const noexcept { return std::min(ranks_, most); }
  [[nodiscard]] std::size_t first_rank(std::size_t stratum) const noexcept { return stratum * ranks_ / size(); }
  [[nodiscard]] std::size_t ranks_of(std::size_t stratum) const noexcept {
    return first_rank(stratum + 1) - first_rank(stratum);
  }

 private:
  std::size_t ranks_;
};

}  // namespace snugbatch::detail
