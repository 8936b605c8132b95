#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/buckets/grouping.hpp>

namespace snugbatch::detail {

/// The spread of a set of samples on each axis.
struct length_spread {
  double count = 0;
  std::array<double, max_axes> sum{};
  std::array<double, max_axes> squares{};
  std::array<double, max_axes> top{};

  void add(const double* lengths, std::size_t axes) noexcept {
    ++count;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      sum[axis] += lengths[axis];
      squares[axis] += product(lengths[axis], lengths[axis]);
      top[axis] = std::max(top[axis], lengths[axis]);
    }
  }

  void add(const length_spread& other) noexcept {
    count += other.count;
    for (std::size_t axis = 0; axis < max_axes; ++axis) {
      sum[axis] += other.sum[axis];
      squares[axis] += other.squares[axis];
      top[axis] = std::max(top[axis], other.top[axis]);
    }
  }

  /// About the longest in a batch of these samples: `reach` deviations above the mean, or the top if unset.
  [[nodiscard]] double likely_longest(std::size_t axis, std::optional<double> reach) const noexcept {
    if (!reach) return top[axis];
    const double mean = sum[axis] / count;
    return std::min(top[axis],
                    mean + product(*reach, std::sqrt(std::max(0.0, squares[axis] / count - product(mean, mean)))));
  }
};

/// Buckets on several axes: boxes made by cutting, again and again, where a cut saves most time for its repeats.
class box_tree {
 public:
  /// With `most_boxes`, batches are padded to their box and not to their longest sample.
  box_tree(const length_table& table, const batch_sizer& sizer, const repeat_goal& goal,
           std::optional<std::size_t> most_boxes)
      : table_{&table},
        sizer_{sizer},
        axes_{static_cast<std::size_t>(table.axes())},
        points_{representatives(table.size(), most_points)},
        stands_for_{static_cast<double>(table.size()) / static_cast<double>(points_.size())},
        reach_{most_boxes ? std::nullopt : std::optional{usual_reach}} {
    length_spread all;
    for (const std::uint32_t point : points_) all.add(lengths_of(point), axes_);
    add_node(0, points_.size(), all);
    double repeats = nodes_[0].repeats;
    double batches = nodes_[0].batches;
    const double allowed_repeats = product(goal.rate, static_cast<double>(table.size()));
    const double allowed_batches =
        goal.most_batches ? product(*goal.most_batches, fewest_batches()) : std::numeric_limits<double>::max();

    for (std::size_t boxes = 1; boxes < std::min(most_boxes.value_or(box_limit), box_limit); ++boxes) {
      std::size_t best = 0;
      for (std::size_t i = 1; i < nodes_.size(); ++i) best = nodes_[i].merit > nodes_[best].merit ? i : best;
      if (nodes_[best].merit <= 0) break;
      if (!nodes_[best].must_split && repeats + nodes_[best].repeats > allowed_repeats && batches <= allowed_batches)
        break;
      split(best);
      const node& low = nodes_[nodes_.size() - 2];
      repeats += low.repeats + nodes_.back().repeats - nodes_[best].repeats;
      batches += low.batches + nodes_.back().batches - nodes_[best].batches;
    }
  }

  [[nodiscard]] grouping group() const {
    // A flat copy in which a leaf leads to itself, so that the descent needs no branch.
    struct fork {
      double edge;
      std::uint32_t axis;
      std::uint32_t low;
    };
    std::vector<fork> forks;
    for (const node& each : nodes_) {
      forks.push_back(each.low != 0 ? fork{each.edge, each.axis, each.low}
                                    : fork{largest_length, 0, static_cast<std::uint32_t>(forks.size())});
    }
    const std::vector<std::uint16_t> labels = leaf_labels();
    std::array<std::uint32_t, 64> at{};  // Samples descend together, so that their loads overlap.
    return group_by(*table_, nodes_.size(), [&](std::size_t sample) {
      if (sample % at.size() == 0) {
        const std::size_t count = std::min(at.size(), table_->size() - sample);
        at.fill(0);
        for (std::uint32_t moved = 1; moved != 0;) {
          moved = 0;
          for (std::size_t i = 0; i < count; ++i) {
            const fork& here = forks[at[i]];
            const std::uint32_t next = here.low + (lengths_of(sample + i)[here.axis] > here.edge ? 1U : 0U);
            moved |= next ^ std::exchange(at[i], next);
          }
        }
      }
      return labels[at[sample % at.size()]];
    });
  }

 private:
  /// Cuts are chosen on this many samples, which leaves the smallest box dozens, and among this many places an axis.
  static constexpr std::size_t most_points = 1U << 15U;
  static constexpr std::size_t bins = 48;
  /// More boxes would save next to nothing, and every sample has to descend the tree.
  static constexpr std::size_t box_limit = 512;
  /// The longest of a few dozen samples is about this many deviations above their mean.
  static constexpr double usual_reach = 2;
  /// Enough to estimate the fewest batches to a few per cent, at one question to the limits each.
  static constexpr std::size_t sized_points = 512;
  /// An axis is priced by shortening it to this share. One that takes no time still counts for a little.
  static constexpr double shortened = 0.75;
  static constexpr double least_saving = 0.01;

  struct node {
    std::size_t begin = 0;
    std::size_t end = 0;
    sample_lengths likely{};
    double repeats = 0;
    double batches = 0;
    bool must_split = false;  ///< Its box would be a shape, but not even one row of it fits.
    double merit = 0;         ///< Of its best cut; 0 once it is cut.
    double edge = 0;
    std::uint32_t axis = 0;
    std::uint32_t low = 0;  ///< The child at or below the edge; the other follows it.
  };

  [[nodiscard]] const double* lengths_of(std::size_t sample) const noexcept {
    return &table_->values()[sample * axes_];
  }

  [[nodiscard]] double fewest_batches() const {
    const index_vector some = representatives(table_->size(), sized_points);
    double batches = 0;
    for (const std::uint32_t sample : some) batches += 1 / static_cast<double>(sizer_.size_at(table_->row(sample)));
    return std::ceil(product(batches, static_cast<double>(table_->size()) / static_cast<double>(some.size())));
  }

  void add_node(std::size_t begin, std::size_t end, const length_spread& spread) {
    node box{.begin = begin, .end = end, .likely = table_->longest()};
    for (std::size_t axis = 0; axis < axes_; ++axis)
      box.likely[static_cast<int>(axis)] = spread.likely_longest(axis, reach_);
    const std::int64_t size = sizer_.size_at(box.likely);
    const double samples = product(spread.count, stands_for_);
    box.repeats = expected_repeats(samples, static_cast<double>(size));
    box.batches = samples / static_cast<double>(size);
    box.must_split = !reach_ && !sizer_.limits->fits(1, box.likely);

    // What a unit of length costs on each axis, here.
    std::array<double, max_axes> prices{};
    const double time = sizer_.limits->time_each(size, box.likely);
    for (int axis = 0; axis < table_->axes(); ++axis) {
      sample_lengths shorter = box.likely;
      shorter[axis] = product(shorter[axis], shortened);
      const double saved = std::max(time - sizer_.limits->time_each(size, shorter), product(time, least_saving));
      prices[static_cast<std::size_t>(axis)] = ratio(saved, box.likely[axis] - shorter[axis]);
    }
    for (std::size_t axis = 0; axis < axes_; ++axis) try_cuts(box, spread, axis, prices);
    if (reach_) box.merit /= static_cast<double>(size);  // Another box adds about a batch's worth of repeats.
    if (box.must_split && box.merit > 0) box.merit = std::numeric_limits<double>::max();
    nodes_.push_back(box);
  }

  void try_cuts(node& box, const length_spread& uncut, std::size_t axis,
                const std::array<double, max_axes>& prices) const {
    double bottom = uncut.top[axis];
    for (std::size_t i = box.begin; i < box.end; ++i) bottom = std::min(bottom, lengths_of(points_[i])[axis]);
    const double width = (uncut.top[axis] - bottom) / (bins - 1);
    if (width <= 0) return;
    std::array<length_spread, bins> bin{};
    for (std::size_t i = box.begin; i < box.end; ++i) {
      const double* lengths = lengths_of(points_[i]);
      bin[std::min(bins - 1, static_cast<std::size_t>((lengths[axis] - bottom) / width))].add(lengths, axes_);
    }

    const auto cost = [&](const length_spread& part) {
      double row = 0;
      for (std::size_t each = 0; each < axes_; ++each) row += product(prices[each], part.likely_longest(each, reach_));
      return product(part.count, row);
    };
    std::array<length_spread, bins + 1> above{};
    for (std::size_t i = bins; i-- > 0;) (above[i] = above[i + 1]).add(bin[i]);
    length_spread below;
    for (std::size_t i = 0; above[i + 1].count > 0; ++i) {
      below.add(bin[i]);
      if (bin[i].count == 0) continue;
      const double saving = cost(uncut) - cost(below) - cost(above[i + 1]);
      if (saving <= box.merit) continue;
      box.merit = saving;
      box.edge = below.top[axis];
      box.axis = static_cast<std::uint32_t>(axis);
    }
  }

  void split(std::size_t index) {
    nodes_[index].merit = 0;
    nodes_[index].low = static_cast<std::uint32_t>(nodes_.size());
    const node box = nodes_[index];
    length_spread low;
    length_spread high;
    std::size_t middle = box.begin;
    for (std::size_t i = box.begin; i < box.end; ++i) {  // Not std::partition, whose order differs between vendors.
      const double* lengths = lengths_of(points_[i]);
      const bool is_low = lengths[box.axis] <= box.edge;
      (is_low ? low : high).add(lengths, axes_);
      if (is_low) std::swap(points_[i], points_[middle++]);
    }
    add_node(box.begin, middle, low);
    add_node(middle, box.end, high);
  }

  /// Chains the leaves from the longest down, each to the one most like it, since a batch can straddle two.
  [[nodiscard]] std::vector<std::uint16_t> leaf_labels() const {
    std::vector<std::size_t> left;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].low == 0) left.push_back(i);
    }
    std::vector<std::uint16_t> labels(nodes_.size());
    sample_lengths last = table_->longest();
    for (std::uint16_t label = 0; !left.empty(); ++label) {
      const auto distance = [&](std::size_t leaf) {
        return product(2, sum_of_axes(longer_of(last, nodes_[leaf].likely))) - sum_of_axes(nodes_[leaf].likely);
      };
      const auto nearest = std::min_element(left.begin(), left.end(),
                                            [&](std::size_t a, std::size_t b) { return distance(a) < distance(b); });
      labels[*nearest] = label;
      last = nodes_[*nearest].likely;
      left.erase(nearest);
    }
    return labels;
  }

  const length_table* table_;
  batch_sizer sizer_;
  std::size_t axes_;
  index_vector points_;
  double stands_for_;
  std::optional<double> reach_;
  std::vector<node> nodes_;
};

}  // namespace snugbatch::detail
