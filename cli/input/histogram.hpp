#pragma once

#include <cstdint>
#include <vector>

namespace snugbatch::cli {

/// Bins of one round width, each holding its lower end.
struct length_bins {
  double start = 0;
  double width = 1;
  std::vector<std::int64_t> counts;
  /// Outliers past the last bin, left out so that they do not squeeze the rest.
  std::int64_t beyond = 0;

  [[nodiscard]] double edge(std::size_t bin) const noexcept { return start + static_cast<double>(bin) * width; }
  [[nodiscard]] double end() const noexcept { return edge(counts.size()); }
};

/// The least of 1, 2 or 5 times a power of ten that is at least `least`, which must be positive.
[[nodiscard]] double round_step(double least);

/// Counts the lengths of one axis exactly, in bounded memory, without knowing their range beforehand.
class length_histogram {
 public:
  void add(double length);

  [[nodiscard]] std::int64_t count() const noexcept { return count_; }
  [[nodiscard]] double shortest() const noexcept { return shortest_; }
  [[nodiscard]] double longest() const noexcept { return longest_; }
  [[nodiscard]] double total() const noexcept { return total_; }
  [[nodiscard]] double mean() const noexcept { return count_ > 0 ? total_ / static_cast<double>(count_) : 0; }

  /// At most about `most` bins; none without lengths.
  [[nodiscard]] length_bins bins(int most) const;

 private:
  [[nodiscard]] std::size_t cell_of(double length) const noexcept;
  void coarsen();

  std::vector<std::int64_t> cells_;
  int exponent_ = -9;  ///< A cell is ten to this power wide.
  double cells_per_unit_ = 1e9;
  std::int64_t count_ = 0;
  double shortest_ = 0;
  double longest_ = 0;
  double total_ = 0;
  bool only_integers_ = true;
};

}  // namespace snugbatch::cli
