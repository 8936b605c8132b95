#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <snugbatch/analysis/meters.hpp>
#include <snugbatch/streams/stream_planner.hpp>

namespace snugbatch::detail {

/// The share of batch-mates that meet again if a stream's next epoch comes in the same order. It plans that epoch from
/// the source's first lengths, and so takes bounded memory.
class stream_repeats {
 public:
  /// Well over the longest that a sample waits.
  explicit stream_repeats(const sampler_options& options)
      : compared_{std::max<std::size_t>(1U << 17U, 2 * static_cast<std::size_t>(options.buffer_size))},
        recorded_{compared_ + 5 * static_cast<std::size_t>(options.buffer_size)} {}

  /// How many of the source's lengths `value` needs.
  [[nodiscard]] std::size_t samples_needed() const noexcept { return recorded_; }

  void add(const window& next_steps) { add_to(first_, next_steps); }

  [[nodiscard]] double value(const stream_planner& planned, std::int64_t next_epoch) {
    settings config = planned.config();
    config.options.steps = std::nullopt;
    config.options.scale_by = loss_scaling::update;  // No scale is read, so none need be estimated.
    if (config.options.oversize == oversize_policy::error) config.options.oversize = oversize_policy::skip;
    const std::vector<sample_lengths>& lengths = planned.recorded();
    const auto again = plan_stream(config, next_epoch, planned.log().shapes());
    batches second;
    for (auto next = lengths.begin(); !first_.all.batches.empty() && !again->finished() && !again->wants_restart();) {
      while (again->wants_more() && next != lengths.end()) again->push(*next++);
      add_to(second, again->next_window());
    }
    first_.all.lengths =
        std::make_shared<const length_table>(std::vector<double>(std::max(first_.seen.size(), second.seen.size())));
    repeat_meter meter;
    meter.add(first_.all, second.all);
    return meter.value();
  }

 private:
  struct batches {
    plan_data all;
    std::vector<bool> seen;
  };

  /// Those batches that hold an early sample, on a shard's first pass.
  void add_to(batches& kept, const window& next_steps) const {
    if (next_steps.step_count == 0) return;
    const plan_data& data = data_of(next_steps.steps);
    const auto taken = std::min(data.batches.size(), static_cast<std::size_t>(next_steps.step_count * data.world_size));
    for (const batch_span each : std::span{data.batches}.first(taken)) {
      const auto place_of = [&](std::uint32_t sample) {
        return static_cast<std::size_t>(next_steps.positions[sample]);
      };
      const auto [low, high] = std::ranges::minmax(each.of(data.order), {}, place_of);
      const bool again = place_of(low) < kept.seen.size() && kept.seen[place_of(low)];
      if (data.is_filler(each) || again || place_of(low) >= compared_ || place_of(high) >= recorded_) continue;
      kept.seen.resize(std::max(kept.seen.size(), place_of(high) + 1));
      kept.all.batches.push_back({static_cast<std::uint32_t>(kept.all.order.size()), each.size});
      for (const std::uint32_t sample : each.of(data.order)) {
        kept.all.order.push_back(static_cast<std::uint32_t>(place_of(sample)));
        kept.seen[place_of(sample)] = true;
      }
    }
  }

  std::size_t compared_;
  std::size_t recorded_;
  batches first_;
};

}  // namespace snugbatch::detail
