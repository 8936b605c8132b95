#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/planning/options.hpp>
#include <snugbatch/planning/order_function.hpp>
#include <snugbatch/planning/time_model.hpp>
#include <snugbatch/planning/versions.hpp>

namespace snugbatch::detail {

/// Everything but the lengths and the epoch that a plan depends on.
struct settings {
  sampler_kind kind = sampler_kind::bucketing;
  std::shared_ptr<const limit_set> limits;
  sampler_options options;
  order_function order{};

  [[nodiscard]] std::int64_t planner() const noexcept { return options.planner.value_or(newest_planner); }
  [[nodiscard]] const planner_rules& rules() const { return rules_of(planner()); }
  [[nodiscard]] bool mixes() const noexcept { return options.source_labels || options.epoch_samples; }
  /// `checked_settings` empties a list that changes nothing.
  [[nodiscard]] bool has_unequal_ranks() const noexcept {
    return !options.rank_memory.empty() || !options.rank_speed.empty();
  }
  [[nodiscard]] bool ramps() const noexcept { return options.ramp.at(0) < 1; }
  [[nodiscard]] std::int64_t batches_per_update() const noexcept { return options.world_size * options.accumulate; }

  /// The seed of the lengths that an epoch's steps draw.
  [[nodiscard]] std::uint64_t draws_seed(std::uint64_t epoch) const {
    return mix(options.sharded && !rules().streams_in_windows ? options.sync_seed : options.seed, epoch);
  }

  [[nodiscard]] time_model clock(const likely_times& likely) const {
    return {*limits, likely, rules().rounds_times_otherwise};
  }

  [[nodiscard]] batch_sizer sizer(std::size_t samples) const noexcept {
    return {limits.get(), static_cast<std::int64_t>(samples) + options.size_multiple, options.size_multiple};
  }
};

inline constexpr std::int64_t most_batches_per_update = 1 << 24;

/// Gives a function that refuses `option` beside another setting.
[[nodiscard]] inline auto refusals_of(const char* option) {
  return [option](bool given, const char* reason) {
    if (given) throw_invalid_argument('`', option, "` does not work ", reason, "; leave one out");
  };
}

void check_count(std::int64_t value, const char* name, std::int64_t most);

void check_ranges(const sampler_options& options);

void require_planner_2(const settings& config, const char* name);

/// For samples that are `labelled`, or are not.
void check_partition(const settings& config, bool labelled);

void refuse_stream_options(const sampler_options& options);

/// The checks that need to know what the samples are like.
void check_samples(const settings& config, const length_table& samples);

/// Those, and the checks of the labels.
void check_known_lengths(const settings& config, const length_table& samples);

[[noreturn]] void throw_no_full_step(std::int64_t full_batches, std::int64_t needed);

/// A warning if `rate` is above the `max_repeat` that was asked for by more than chance explains.
[[nodiscard]] std::vector<std::string> missed_repeat(double asked, double rate);

[[nodiscard]] settings checked_settings(sampler_kind kind, const limit_set& limits, sampler_options options,
                                        order_function order = {});

[[nodiscard]] settings known_length_settings(sampler_kind kind, const limit_set& limits, sampler_options options,
                                             order_function order = {});

/// The options as that version would have had them. One that matches shards by `seed` has no `sync_seed`.
[[nodiscard]] sampler_options under_planner(sampler_options options, std::int64_t version);

[[nodiscard]] settings with_planner(const settings& config, std::int64_t version);

}  // namespace snugbatch::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/planning/settings_impl.hpp>
#endif
