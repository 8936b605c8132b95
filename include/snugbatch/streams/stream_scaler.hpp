#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/weight_by_tenth.hpp>
#include <snugbatch/streams/rounds.hpp>

// A unit of weight counts the same throughout a stream only if all updates are divided by the same number, which must
// be known before the first. So a stream rehearses on the lengths in its first buffer, and keeps what it finds.
namespace snugbatch::detail {

/// Plans a made-up stream of some samples, over and over. `Planner` is `stream_engine`, which needs this in turn.
template <class Planner>
class rehearsal {
 public:
  /// The samples are those at `slots`, which is not empty.
  rehearsal(stream_buffer& buffer, index_vector slots, const settings& config, const std::vector<padded_shape>& shapes)
      : buffer_{&buffer},
        slots_{std::move(slots)},
        table_{buffer.table_of(slots_)},
        planner_{unscaled(config), 0, shapes},
        times_(slots_.size()),
        factors_(slots_.size()) {}

  [[nodiscard]] stream_scale run() {
    try {
      while (!planner_.finished() && !planner_.wants_restart()) {
        while (planner_.wants_more() && (!coming_.empty() || deal_again())) push_next();
        add(planner_.next_window());
      }
    } catch (const refusal&) {  // These samples fill no update, so one takes all that the buffer holds.
      const sampler_options& options = planner_.config().options;
      return {.mean_update = weight_of(*table_, options) / static_cast<double>(slots_.size()) *
                             static_cast<double>(options.buffer_size)};
    }
    return {.mean_update = ratio(weight_.value(), updates_), .level = is_even() ? 1.0 : 0.0};
  }

 private:
  [[nodiscard]] static settings unscaled(settings config) {
    config.options.scale_by = loss_scaling::update;
    config.options.steps = std::nullopt;
    config.options.tail = config.options.min_count > 1 ? tail_policy::drop : tail_policy::split;
    config.options.ramp = {};
    config.options.worst_first = false;
    config.options.seed = 0;  // Shards that are alike should find the same.
    if (config.options.oversize == oversize_policy::error) config.options.oversize = oversize_policy::skip;
    return config;
  }

  /// The last buffer is planned in another way, and the last update is not full, so neither may count for much.
  [[nodiscard]] bool deal_again() {
    constexpr std::int64_t least_buffers = 4;
    constexpr std::int64_t most_buffers = 32;
    constexpr double least_updates = 48;
    const std::int64_t buffers = std::ssize(read_) / planner_.config().options.buffer_size;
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

  void add(const window& next_steps) {
    if (next_steps.step_count == 0) return;
    const plan_data& data = data_of(next_steps.steps);
    updates_ += static_cast<double>(data.steps() / data.accumulate);  // NOLINT(bugprone-integer-division): it is whole.
    for (std::size_t at = 0; at < data.batches.size(); ++at) {
      weight_.add(data.weight(data.batches[at]));
      if (planner_.source_has_ended() || data.is_filler(data.batches[at])) continue;
      const double factor = ratio(1, data.update_weight(at));
      for (const std::uint32_t member : data.batches[at].of(data.order)) {
        const std::uint32_t sample = read_[static_cast<std::size_t>(next_steps.positions[member])];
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
                    product(times_[sample], weight_of(*table_, sample, planner_.config().options)),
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

template <class Planner>
struct stream_scaler {
  stream_scale scale{};
  std::function<double(double)> agree{};

  /// Unless there is an estimate. A source that ends within its first buffer needs none: it is like known lengths.
  void estimate(stream_buffer& buffer, const buffer_contents& held, const settings& config, const round_start& at) {
    if (scale.mean_update > 0 || held.slots.empty() || !is_needed(config) || (at.source_ended && !agree)) return;
    // Once steps have been taken, only the newest samples are still a fair sample of the lengths.
    const std::int64_t fair = buffer.read() == buffer.size() ? buffer.size() : divide_up(buffer.size(), 4);
    scale =
        rehearsal<Planner>{buffer, index_vector(held.slots.end() - fair, held.slots.end()), config, at.shapes}.run();
    const double for_all = agree ? agree(scale.mean_update) : 0;
    if (for_all > 0) scale = {for_all, scale.level > 0 ? scale.mean_update / for_all : 0};
  }

  void save(window_mark& mark, const buffer_contents& held, const settings& config) const {
    mark.scale = scale;
    if (scale.mean_update > 0) mark.held_weight = weight_of(*held.table, config.options);
  }

  void restore(const window_mark& mark, const buffer_contents& held, const settings& config) {
    const bool same_unit = mark.held_weight == weight_of(*held.table, config.options);
    scale = same_unit && is_needed(config) ? mark.scale : stream_scale{};
  }

  [[nodiscard]] static bool is_needed(const settings& config) {
    return !config.rules().scales_by_update && config.options.scale_by != loss_scaling::update;
  }
};

}  // namespace snugbatch::detail
