#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/buckets/grouping.hpp>

namespace snugbatch::detail {

/// The lowest of a set of lines, which arrive with falling slopes and are asked at rising points.
class lower_envelope {
 public:
  struct line {
    double slope;
    double offset;
    std::uint32_t owner;

    [[nodiscard]] double at(double x) const noexcept { return offset + product(slope, x); }
  };

  explicit lower_envelope(std::size_t most_lines) : lines_(most_lines) {}

  void add(const line& added) noexcept {
    if (end_ > begin_ && lines_[end_ - 1].slope == added.slope) {
      if (lines_[end_ - 1].offset <= added.offset) return;
      --end_;
    }
    while (end_ - begin_ >= 2 && hides(lines_[end_ - 2], lines_[end_ - 1], added)) --end_;
    lines_[end_++] = added;
  }

  [[nodiscard]] const line& lowest_at(double x) noexcept {
    while (end_ - begin_ >= 2 && lines_[begin_ + 1].at(x) <= lines_[begin_].at(x)) ++begin_;
    return lines_[begin_];
  }

 private:
  [[nodiscard]] static bool hides(const line& before, const line& middle, const line& after) noexcept {
    return product(after.offset - before.offset, before.slope - middle.slope) <=
           product(middle.offset - before.offset, before.slope - after.slope);
  }

  unfilled_vector<line> lines_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

/// Chooses which neighbouring buckets to merge. A bucket takes its count x the time of a sample at its top edge, which
/// is a line in the running count; so the best edges come from a dynamic programme in linear time.
class edge_optimiser {
 public:
  using starts = std::vector<std::size_t>;

  edge_optimiser(const grouping& groups, const batch_sizer& sizer, double scale) : first_{groups.first_shared} {
    cells_.reserve(groups.buckets.size() + 1);
    double before = 0;
    std::int64_t size = 1;
    for (std::size_t i = first_; i < groups.buckets.size(); ++i) {
      const bucket& cell = groups.buckets[i];
      size = sizer.size_at(cell.top, scale, size);
      const double time = sizer.limits->time_each(size, cell.top);
      cells_.push_back({before, static_cast<double>(size), i == first_ ? time : std::min(time, cells_.back().time)});
      before += static_cast<double>(cell.count);
    }
    cells_.push_back({before, 0, 0});
  }

  /// The edges that waste least while the goal holds.
  [[nodiscard]] starts for_goal(const repeat_goal& goal) const {
    if (count() == 0) return {};
    // Each bucket is charged for its repeats at a price; a higher price gives fewer, wider buckets. The lowest price
    // merges only what adds next to no padding, which keeps shuffling fast on large data sets.
    const double unit = cells_.front().time > 0 ? cells_.front().time : 1;
    const auto level_of = [](double price) { return bits_of(price) >> level_shift; };
    const auto at_level = [&](std::uint64_t level) { return at_price(from_bits(level << level_shift)); };
    const candidate& middle = *std::partition_point(cells_.begin(), cells_.end() - 2, [&](const candidate& cell) {
      return cell.before < cells_.back().before / 2;
    });
    const double negligible = product(product(middle.time, cells_.back().before), negligible_padding) / middle.size;
    const std::uint64_t lowest = level_of(std::max(product(unit, lowest_price), negligible));
    std::uint64_t level = level_of(product(unit, highest_price * cells_.back().before));

    starts finest = at_level(lowest);
    if (repeat_rate(finest) <= goal.rate) return numbered(std::move(finest));
    level = bisect(lowest, level, [&](std::uint64_t tried) { return repeat_rate(at_level(tried)) <= goal.rate; });
    starts edges = at_level(level);

    const double allowed = goal.most_batches ? product(*goal.most_batches, batches(finest)) : 0;
    if (goal.most_batches && batches(edges) > allowed) {
      edges =
          at_level(bisect(lowest, level, [&](std::uint64_t tried) { return batches(at_level(tried)) > allowed; }) - 1);
    }
    return numbered(std::move(edges));
  }

  /// The edges of at most `most` buckets that waste least.
  [[nodiscard]] starts for_at_most(std::size_t most) const {
    std::vector<double> best(count() + 1);
    for (std::size_t end = 0; end <= count(); ++end) best[end] = product(cells_[end].before, cells_[0].time);
    // Layer k says where the last bucket starts when there are at most k + 1; layer 0 is all zeros.
    std::vector<std::vector<std::uint16_t>> layers(most, std::vector<std::uint16_t>(count() + 1));
    for (std::size_t layer = 1; layer < most; ++layer) {
      std::vector<double> next(count() + 1);
      lower_envelope envelope{count()};
      for (std::size_t i = 0; i < count(); ++i) {
        envelope.add(bucket_from(i, best[i]));
        const lower_envelope::line& lowest = envelope.lowest_at(cells_[i + 1].before);
        next[i + 1] = lowest.at(cells_[i + 1].before);
        layers[layer][i + 1] = static_cast<std::uint16_t>(lowest.owner);
      }
      best = std::move(next);
    }
    starts edges;
    for (std::size_t end = count(); end > 0; edges.push_back(end)) end = layers[--most][end];
    std::reverse(edges.begin(), edges.end());
    return numbered(std::move(edges));
  }

 private:
  /// Prices are tried at 64 levels to a doubling, which the leading bits of a double give without a logarithm.
  static constexpr unsigned level_shift = 46;
  /// The share of the epoch's time that one bucket fewer may always cost.
  static constexpr double negligible_padding = 5e-7;
  /// In the time of the longest sample, and of all samples at that length: no bucket merges below, and all do above.
  static constexpr double lowest_price = 1e-6;
  static constexpr double highest_price = 4;

  struct candidate {
    double before;  ///< Samples in the cells before this one.
    double size;    ///< Of a batch at its top edge.
    double time;    ///< Of one sample at its top edge.
  };

  [[nodiscard]] std::size_t count() const noexcept { return cells_.size() - 1; }

  [[nodiscard]] lower_envelope::line bucket_from(std::size_t i, double cost_before) const noexcept {
    return {cells_[i].time, cost_before - product(cells_[i].before, cells_[i].time), static_cast<std::uint32_t>(i)};
  }

  [[nodiscard]] starts at_price(double price) const {
    index_vector start_of(count() + 1);
    lower_envelope envelope{count()};
    double best = 0;
    for (std::size_t i = 0; i < count(); ++i) {
      envelope.add(bucket_from(i, best + product(price, cells_[i].size - 1)));
      const double end = cells_[i + 1].before;
      const lower_envelope::line& lowest = envelope.lowest_at(end);
      // A cell with less than a batch, such as an outlier, can stand alone: at worst all its samples meet again.
      const double apart = best + product(end - cells_[i].before, cells_[i].time + price);
      best = std::min(apart, lowest.at(end));
      start_of[i + 1] = best == apart ? static_cast<std::uint32_t>(i) : lowest.owner;
    }
    starts edges;
    for (std::size_t end = count(); end > 0; edges.push_back(end)) end = start_of[end];
    std::reverse(edges.begin(), edges.end());
    return edges;
  }

  [[nodiscard]] double end_of(const starts& edges, std::size_t i) const noexcept {
    return cells_[i + 1 < edges.size() ? edges[i + 1] : count()].before;
  }

  [[nodiscard]] double repeat_rate(const starts& edges) const noexcept {
    double repeats = 0;
    double with_mates = 0;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const candidate& top = cells_[edges[i]];
      repeats += expected_repeats(end_of(edges, i) - top.before, top.size);
      if (top.size > 1) with_mates += end_of(edges, i) - top.before;
    }
    return ratio(repeats, with_mates);
  }

  [[nodiscard]] double batches(const starts& edges) const noexcept {
    double batch_total = 0;
    double placed = 0;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const double size = cells_[edges[i]].size;
      const double more = std::ceil(std::max(0.0, end_of(edges, i) - placed) / size);
      batch_total += more;
      placed += product(more, size);
    }
    return batch_total;
  }

  [[nodiscard]] starts numbered(starts edges) const {
    for (std::size_t& start : edges) start += first_;
    return edges;
  }

  std::size_t first_;
  std::vector<candidate> cells_;  ///< Longest first, and one past the end.
};

}  // namespace snugbatch::detail
