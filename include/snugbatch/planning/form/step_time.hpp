#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/planning/draw/draw.hpp>

// Batches of different lengths make a level step only if they are cut to one time.
namespace snugbatch::detail {

struct step_time {
  double time = 0;
  double slowdown = 1;  ///< About how many times as long as with matched steps an epoch then takes.
};

/// The time to cut batches to, for the quickest epoch. A shorter one makes more steps, each with its fixed part, and a
/// longer one leaves the ranks with quick batches waiting. It tries the times of full batches, on a survey of lengths.
[[nodiscard]] inline step_time best_step_time(const settings& config, const length_table& input) {
  constexpr std::size_t most_surveyed = 2048;
  constexpr std::size_t most_tried = 96;
  struct full_batch {
    double size;
    double time;
  };
  const limit_set& limits = *config.limits;
  const batch_sizer sizer = config.sizer(input.size());
  std::vector<full_batch> surveyed;
  std::vector<double> times;
  for (const std::uint32_t sample : representatives(input.size(), most_surveyed)) {
    const sample_lengths priced = rounded_lengths(input.row(sample), config.options.length_multiple.value_or(0), false);
    if (!limits.fits(limits.least(), priced)) continue;
    const std::int64_t size = sizer.full_size_at(priced);
    times.push_back(limits.time(batch_shape::uniform(size, priced)));
    surveyed.push_back({static_cast<double>(size), times.back()});
  }
  const auto multiple = static_cast<double>(config.options.size_multiple);
  const auto epoch_time = [&](double step_time) {
    double total = 0;
    for (const full_batch& full : surveyed) {
      const double in_time = full.time <= step_time
                                 ? full.size
                                 : product(std::floor(product(full.size, step_time / full.time) / multiple), multiple);
      const double size =
          std::max(in_time, std::min(std::max(multiple, static_cast<double>(limits.least())), full.size));
      total += (limits.fixed_time().value_or(0) + std::max(step_time, product(full.time, size / full.size))) / size;
    }
    return total;
  };
  const index_vector slowest = largest_first(times);
  std::pair<double, double> best{std::numeric_limits<double>::max(), 0};
  for (const std::uint32_t place : representatives(slowest.size(), most_tried)) {
    const double tried = times[slowest[place]];
    best = std::min(best, std::pair{epoch_time(tried), tried});
  }
  double matched = 0;
  for (const full_batch& full : surveyed) matched += (limits.fixed_time().value_or(0) + full.time) / full.size;
  return {best.second, ratio(best.first, matched)};
}

/// How many times as long an epoch may take, for `step_mixing::automatic` to mix.
inline constexpr double most_slowdown = 1.08;

[[nodiscard]] inline bool may_mix_steps(const settings& config) {
  const sampler_options& options = config.options;
  if ((options.world_size == 1 && !options.sharded) || options.step_lengths == step_mixing::matched) return false;
  // These steps are settled as their batches are formed, and so could not be sorted for a curriculum.
  if (options.curriculum > 0 && (options.partition_by == partition_unit::step || config.has_unequal_ranks()))
    return false;
  const bool has_biased_updates =
      can(config.kind, balances | pads) && options.shuffle && options.accumulate == 1 && !options.update_samples;
  return options.step_lengths == step_mixing::mixed ||
         (has_biased_updates && config.limits->fixed_time() && config.planner() >= 3);
}

/// The settings for mixed steps. Every builder then keeps to the time as it does to a limit.
[[nodiscard]] inline settings with_step_time(settings config, double time) {
  config.limits = std::make_shared<const limit_set>(config.limits->within_time(time, config.options.size_multiple));
  return config;
}

}  // namespace snugbatch::detail
