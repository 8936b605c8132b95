#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <snugbatch/core/batch_shape.hpp>
#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/lengths.hpp>

namespace snugbatch {

/// The samples that the tail and oversize policies treated specially.
struct policy_counts {
  std::int64_t fillers = 0;  ///< Repeats of weight 0, given to ranks for which no sample was left.
  std::int64_t skipped = 0;  ///< Samples left out by `oversize_policy::skip`.
  std::int64_t dropped = 0;  ///< Samples left out by `tail_policy::drop`.
  std::int64_t alone = 0;    ///< Samples over budget that `oversize_policy::alone` let through.

  friend bool operator==(const policy_counts&, const policy_counts&) = default;
};

namespace detail {

class limit_set;

/// A batch, as a stretch of an order of samples.
struct batch_span {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;

  [[nodiscard]] index_span of(const index_vector& order) const noexcept { return {order.data() + begin, size}; }
};

/// The first of `shapes` that holds a batch, or better one of just its size. Null if none does.
[[nodiscard]] inline const padded_shape* shape_holding(const std::vector<padded_shape>& shapes, std::int64_t size,
                                                       const sample_lengths& longest) noexcept {
  const padded_shape* first = nullptr;
  for (const padded_shape& shape : shapes) {
    if (shape.size < size || !holds(shape.lengths, longest)) continue;
    if (shape.size == size) return &shape;
    if (first == nullptr) first = &shape;
  }
  return first;
}

/// Null if none holds the sample.
[[nodiscard]] inline const padded_shape* shortest_shape_holding(const std::vector<padded_shape>& shapes,
                                                                const sample_lengths& sample) noexcept {
  const padded_shape* best = nullptr;
  for (const padded_shape& shape : shapes) {
    if (!holds(shape.lengths, sample)) continue;
    if (best == nullptr || sum_of_axes(shape.lengths) < sum_of_axes(best->lengths)) best = &shape;
  }
  return best;
}

[[nodiscard]] inline sample_lengths rounded_lengths(const sample_lengths& real, double unit,
                                                    bool floats_are_exact) noexcept {
  return unit == 0 ? real : round_up(floats_are_exact ? real : as_written(real), unit);
}

/// What the views of one plan share. It never changes once planning is over.
class plan_data {
 public:
  std::shared_ptr<const length_table> lengths = std::make_shared<const length_table>();
  std::shared_ptr<const limit_set> limits;
  index_vector order;                ///< The samples of all batches; those of fillers come last.
  std::vector<batch_span> batches;   ///< Step by step, rank by rank.
  std::vector<padded_shape> shapes;  ///< With `max_shapes`; the cheapest comes first.
  index_vector alone;                ///< Ascending.
  /// Under `update_samples`, the steps up to the end of each update. Otherwise each update has `accumulate`.
  std::vector<std::int64_t> update_ends;
  /// Of a mixture: the samples that were to be planned, ascending and with repeats.
  std::shared_ptr<const index_vector> drawn;
  std::int64_t copies_together = 0;  ///< Those that share a batch with another copy of the same sample.
  policy_counts counts;
  std::int64_t world_size = 1;
  std::vector<double> rank_memory;  ///< Empty if all are 1.
  std::vector<double> rank_speed;   ///< Empty if all are the same.
  std::int64_t accumulate = 1;
  std::int64_t first_step = 0;
  double length_multiple = 0;
  std::optional<double> usual_update;  ///< The weight of the mean update, if this plan is too short to tell.
  int weight_axis = 0;
  bool weigh_samples = false;
  bool scales_by_epoch = false;
  bool scales_if_uneven = false;  ///< By the epoch, but only if plain means would favour some lengths.
  bool packed = false;
  bool floats_are_exact = false;

  /// The lengths that a sample, or a batch's longest, is padded to.
  [[nodiscard]] sample_lengths rounded(const sample_lengths& real) const noexcept {
    return rounded_lengths(real, length_multiple, floats_are_exact);
  }

  /// What to pad a batch of this size and these longest lengths to.
  [[nodiscard]] padded_shape padded(std::int64_t size, const sample_lengths& longest) const noexcept {
    const padded_shape own{size, rounded(longest)};
    const padded_shape* fixed = shape_holding(shapes, size, own.lengths);
    if (fixed == nullptr && !shapes.empty() && !floats_are_exact) {
      fixed = shape_holding(shapes, size, as_written(own.lengths));
    }
    return fixed != nullptr ? *fixed : own;
  }

  /// Whether each batch was cut for its own rank, so that no other may take it.
  [[nodiscard]] bool has_unequal_ranks() const noexcept { return !rank_memory.empty() || !rank_speed.empty(); }
  [[nodiscard]] double memory_of(std::size_t rank) const { return rank_memory.empty() ? 1 : rank_memory.at(rank); }
  [[nodiscard]] double speed_of(std::size_t rank) const { return rank_speed.empty() ? 1 : rank_speed.at(rank); }

  [[nodiscard]] std::int64_t steps() const noexcept { return divide_up(std::ssize(batches), world_size); }

  /// The update that a step is in, both counted from the start of this plan.
  [[nodiscard]] std::int64_t update_at(std::int64_t step) const noexcept {
    if (update_ends.empty()) return step / accumulate;
    return std::upper_bound(update_ends.begin(), update_ends.end(), step) - update_ends.begin();
  }

  /// The first step of the update that a step is in.
  [[nodiscard]] std::int64_t update_start(std::int64_t step) const noexcept {
    const std::int64_t update = update_at(step);
    if (update_ends.empty() || update == 0) return update * accumulate;
    return update_ends[static_cast<std::size_t>(update - 1)];
  }

  [[nodiscard]] bool ends_update(std::int64_t step) const noexcept { return update_start(step + 1) == step + 1; }

  [[nodiscard]] bool is_filler(batch_span batch) const noexcept {
    return batch.begin >= std::ssize(order) - counts.fillers;
  }

  [[nodiscard]] double weight(batch_span batch) const noexcept {
    if (is_filler(batch)) return 0;
    if (weigh_samples) return batch.size;
    exact_sum weight;
    for (const std::uint32_t sample : batch.of(order)) weight.add(weight_of(sample));
    return weight.value();
  }

  [[nodiscard]] double update_weight(std::size_t position) const { return update_of(position).weight.value(); }

  [[nodiscard]] double share(std::size_t position) const {
    const batch_span batch = batches[position];
    if (is_filler(batch)) return 0;
    const update_totals& update = update_of(position);
    // An update that weighs nothing is shared out by samples, so that its shares still add up to 1.
    return update.weight.value() > 0 ? weight(batch) / update.weight.value() : batch.size / update.samples;
  }

  [[nodiscard]] double loss_scale(std::size_t position) const {
    const double own_update = update_weight(position);
    const double against_mean = (scales_by_epoch || is_uneven()) && mean_update_ > 0 ? own_update / mean_update_ : 1;
    return share(position) * static_cast<double>(world_size) * against_mean;
  }

  /// Which samples each batch holds, in one number. Checkpoints store it, so the formula may never change.
  [[nodiscard]] std::uint64_t digest() const;

 private:
  struct update_totals {
    exact_sum weight;
    double samples = 0;
  };

  [[nodiscard]] double weight_of(std::uint32_t sample) const noexcept {
    if (weigh_samples) return 1;
    return lengths->weights().empty() ? lengths->length(sample, weight_axis) : lengths->weights()[sample];
  }

  /// It takes a pass over the samples, so it is worked out on first use.
  [[nodiscard]] bool is_uneven() const;

  /// Summed on first use and for the whole plan, so that a batch's share takes no longer on more ranks.
  [[nodiscard]] const update_totals& update_of(std::size_t position) const;

  mutable std::once_flag digested_;
  mutable std::uint64_t digest_ = 0;
  mutable std::once_flag summed_;
  mutable std::vector<update_totals> updates_;
  mutable double mean_update_ = 0;
  mutable std::once_flag compared_;
  mutable bool uneven_ = false;
};

}  // namespace detail
}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/core/plan_data_impl.hpp>
#endif
