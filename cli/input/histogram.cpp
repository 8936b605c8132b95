#include "cli/input/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace snugbatch::cli {
namespace {

constexpr std::size_t cell_count = 100'000;

}  // namespace

double round_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (factor * power >= least * (1 - 1e-9)) return factor * power;
  }
  return 10 * power;
}

std::size_t length_histogram::cell_of(double length) const noexcept {
  // The nudge keeps a length such as 0.29, which is stored a little low, out of the cell below.
  return static_cast<std::size_t>(length * cells_per_unit_ + 1e-7);
}

void length_histogram::coarsen() {
  for (std::size_t cell = 1; count_ > 0 && cell < cells_.size(); ++cell) {
    cells_[cell / 10] += std::exchange(cells_[cell], 0);
  }
  cells_per_unit_ = std::pow(10.0, -++exponent_);
}

void length_histogram::add(double length) {
  if (count_ == 0) {
    cells_.resize(cell_count);
    shortest_ = length;
  }
  while (length * cells_per_unit_ >= cell_count - 1) coarsen();
  ++cells_[cell_of(length)];
  ++count_;
  shortest_ = std::min(shortest_, length);
  longest_ = std::max(longest_, length);
  total_ += length;
  only_integers_ = only_integers_ && length == std::floor(length);
}

length_bins length_histogram::bins(int most) const {
  if (count_ == 0) return {};
  if (longest_ == 0) return {.counts = {count_}};
  const std::size_t first = cell_of(shortest_);
  std::size_t last = cell_of(longest_);
  std::size_t bulk_end = first;
  for (std::int64_t below = cells_[first]; below < count_ - count_ / 200;) below += cells_[++bulk_end];
  if (2 * (last - first) > 3 * (bulk_end - first) && bulk_end > first) last = bulk_end;

  const double least = std::max({static_cast<double>(last - first) / most, only_integers_ ? cells_per_unit_ : 0, 1.0});
  const auto span = static_cast<std::size_t>(std::llround(round_step(least)));
  const std::size_t start = first - first % span;
  length_bins result{.start = static_cast<double>(start) / cells_per_unit_,
                     .width = static_cast<double>(span) / cells_per_unit_,
                     .counts = std::vector<std::int64_t>((last - start) / span + 1)};
  for (std::size_t cell = first; cell < cells_.size(); ++cell) {
    const std::size_t bin = (cell - start) / span;
    (bin < result.counts.size() ? result.counts[bin] : result.beyond) += cells_[cell];
  }
  return result;
}

}  // namespace snugbatch::cli
