#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/core/weight_by_tenth.hpp>
#include <snugbatch/streams/window.hpp>

// A unit of weight counts the same throughout a stream only if all updates are divided by the same number, which must
// be known before the first. So a stream rehearses on the lengths in its first buffer, and keeps what it finds.
namespace snugbatch::detail {

[[nodiscard]] inline bool needs_rehearsal(const settings& chosen) {
  return !chosen.rules().scales_by_update && chosen.options.scale_by != loss_scaling::update;
}

[[nodiscard]] inline double weight_of(const length_table& held, std::size_t sample, const sampler_options& options) {
  if (options.weight == weight_by::samples) return 1;
  return held.weights().empty() ? held.length(sample, static_cast<int>(options.weight_axis)) : held.weights()[sample];
}

[[nodiscard]] inline double weight_of(const length_table& held, const sampler_options& options) {
  if (options.weight == weight_by::samples) return static_cast<double>(held.size());
  exact_sum weight{held.weights().empty() ? held.total()[static_cast<int>(options.weight_axis)] : 0};
  for (const double each : held.weights()) weight.add(each);
  return weight.value();
}

/// Plans a made-up stream of some samples, over and over. `Planner` is `stream_planner`, which needs this in turn.
template <class Planner>
class rehearsal {
 public:
  /// The samples are those at `slots`, which is not empty.
  rehearsal(stream_buffer& buffer, index_vector slots, const settings& chosen, const std::vector<padded_shape>& shapes)
      : buffer_{&buffer},
        slots_{std::move(slots)},
        table_{buffer.table_of(slots_)},
        planner_{unscaled(chosen), 0, shapes},
        times_(slots_.size()),
        factors_(slots_.size()) {}

  [[nodiscard]] stream_scale run() {
    try {
      while (!planner_.finished() && !planner_.wants_restart()) {
        while (planner_.wants_more() && (!coming_.empty() || deal_again())) push_next();
        add(planner_.next_window());
      }
    } catch (const refusal&) {  // These samples fill no update, so one takes all that the buffer holds.
      const sampler_options& options = planner_.chosen().options;
      return {.mean_update = weight_of(*table_, options) / static_cast<double>(slots_.size()) *
                             static_cast<double>(options.buffer_size)};
    }
    return {.mean_update = ratio(weight_.value(), updates_), .level = is_even() ? 1.0 : 0.0};
  }

 private:
  [[nodiscard]] static settings unscaled(settings chosen) {
    chosen.options.scale_by = loss_scaling::update;
    chosen.options.steps = std::nullopt;
    chosen.options.tail = tail_policy::split;
    chosen.options.worst_first = false;
    chosen.options.seed = 0;  // Shards that are alike should find the same.
    if (chosen.options.oversize == oversize_policy::error) chosen.options.oversize = oversize_policy::skip;
    return chosen;
  }

  /// The last buffer is planned in another way, and the last update is not full, so neither may count for much.
  [[nodiscard]] bool deal_again() {
    constexpr std::int64_t least_buffers = 4;
    constexpr std::int64_t most_buffers = 32;
    constexpr double least_updates = 48;
    const std::int64_t buffers = std::ssize(read_) / planner_.chosen().options.buffer_size;
    if (buffers >= most_buffers || (buffers >= least_buffers && updates_ >= least_updates)) return false;
    coming_ = first_indices(slots_.size());
    shuffle(std::span{coming_}, random_);
    return true;
  }

  void push_next() {
    read_.push_back(coming_.back());
    coming_.pop_back();
    planner_.push(buffer_->lengths(slots_[read_.back()]));
  }

  void add(const window& made) {
    if (made.step_count == 0) return;
    const plan_data& data = data_of(made.steps);
    updates_ += static_cast<double>(data.steps() / data.accumulate);  // NOLINT(bugprone-integer-division): it is whole.
    for (std::size_t at = 0; at < data.slots.size(); ++at) {
      weight_.add(data.weight(data.slots[at]));
      if (planner_.source_has_ended() || data.is_filler(data.slots[at])) continue;
      const double factor = ratio(1, data.update_weight(at));
      for (const std::uint32_t member : data.slots[at].of(data.order)) {
        const std::uint32_t sample = read_[static_cast<std::size_t>(made.positions[member])];
        ++times_[sample];
        factors_[sample] += factor;
      }
    }
  }

  /// Under plain means. A rehearsal is short and the stream may differ a little, so departures count double.
  [[nodiscard]] bool is_even() const {
    const double mean_update = ratio(weight_.value(), updates_);
    const index_vector all = first_indices(slots_.size());
    for (int axis = 0; axis < table_->axes(); ++axis) {
      weight_by_tenth counted{*table_, all, axis};
      for (const std::uint32_t sample : all) {
        const double factor = product(mean_update, ratio(factors_[sample], times_[sample]));
        counted.add(table_->length(sample, axis),
                    product(times_[sample], weight_of(*table_, sample, planner_.chosen().options)),
                    product(2, factor) - 1);
      }
      if (!counted.is_even()) return false;
    }
    return true;
  }

  const stream_buffer* buffer_;
  index_vector slots_;
  std::shared_ptr<const length_table> table_;
  Planner planner_;
  random_engine random_{0};
  index_vector coming_;
  index_vector read_;  ///< The sample at each place in the made-up stream.
  std::vector<double> times_;
  std::vector<double> factors_;
  exact_sum weight_;
  double updates_ = 0;
};

/// How far the weight of updates may be from that in the rehearsal, while they keep their plain means.
inline constexpr double most_drift = 0.025;

/// For a stream that is to share its mean update with others, unless that is 0.
[[nodiscard]] inline stream_scale agreed(const stream_scale& own, double mean_update) noexcept {
  if (mean_update == 0) return own;
  return {mean_update, own.level > 0 ? own.mean_update / mean_update : 0};
}

[[nodiscard]] inline double weight_of(const plan_data& data) {
  exact_sum weight;
  for (const slot batch : data.slots) weight.add(data.weight(batch));
  return weight.value();
}

/// For a sliding buffer's update. A source that drifts ends plain means for good.
inline void scale_update(stream_scale& scale, plan_data& update) {
  constexpr double updates_remembered = 32;
  if (scale.level > 0) scale.level += (weight_of(update) / scale.mean_update - scale.level) / updates_remembered;
  if (std::abs(scale.level - 1) > most_drift) scale.level = 0;
  update.usual_update = scale.mean_update;
  update.scales_by_epoch = update.scales_by_epoch || scale.level == 0;
  update.scales_if_uneven = false;
}

/// For a buffer that was planned whole, and holds this `share` of the samples read. Its updates may be a little light,
/// since the samples make no whole number of them.
inline void scale_whole(const stream_scale& scale, plan_data& whole, double share) {
  const double updates = static_cast<double>(whole.steps()) / static_cast<double>(whole.accumulate);
  const double lack = 1 - weight_of(whole) / updates / scale.mean_update;
  const double most_lack = std::max(most_drift, std::min(most_drift + 1 / updates, most_drift / share));
  whole.usual_update = scale.mean_update;
  whole.scales_by_epoch = whole.scales_by_epoch || scale.level == 0 || lack < -most_drift || lack > most_lack;
}

}  // namespace snugbatch::detail
