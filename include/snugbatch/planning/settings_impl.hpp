#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/planning/option_table.hpp>
#include <snugbatch/planning/settings.hpp>
#include <snugbatch/planning/units.hpp>

namespace snugbatch::detail {

SNUGBATCH_INLINE void check_count(std::int64_t value, const char* name, std::int64_t most) {
  if (value < 1 || value > most) {
    throw_invalid_argument('`', name, "` must be from 1 to ", most, ", got ", value, "; give a number in that range");
  }
}

inline void check_by_rank(const std::vector<double>& factors, const char* name, std::int64_t ranks) {
  if (!factors.empty() && std::ssize(factors) != ranks) {
    throw_invalid_argument('`', name, "` has ", factors.size(), factors.size() == 1 ? " number" : " numbers",
                           ", but `world_size` is ", ranks, "; give one for each rank, and the same list to all");
  }
  for (std::size_t rank = 0; rank < factors.size(); ++rank) {
    if (is_finite(factors[rank]) && factors[rank] >= 1e-6 && factors[rank] <= 1e6) continue;
    throw_invalid_argument('`', name, "` must hold numbers from 1e-6 to 1e6, got ", factors[rank], " for rank ", rank,
                           "; give 1 for the best GPU, and 0.5 for one with half as much");
  }
}

inline void check_schedule_ranges(const sampler_options& options) {
  const budget_ramp& ramp = options.ramp;
  if (!is_finite(ramp.start) || ramp.start < 1e-6 || ramp.start > 1) {
    throw_invalid_argument("`ramp` must start at a share of the budget from 1e-6 to 1, got ", ramp.start,
                           "; give the share first and then the updates, as in 0.25 and 500");
  }
  if (ramp.updates < 0) throw_invalid_argument("`ramp` must last at least 0 updates, got ", ramp.updates);
  if (options.curriculum < 0) {
    throw_invalid_argument("`curriculum` is a number of epochs and must be at least 0, got ", options.curriculum);
  }
}

inline void check_ramp(const settings& config) {
  if (!config.ramps()) return;
  const sampler_options& options = config.options;
  const auto refuse = refusals_of("ramp");
  refuse(config.planner() < 3, "with `planner` 1 or 2");
  refuse(options.max_shapes.has_value(), "with `max_shapes`, since every budget has shapes of its own");
  refuse(options.worst_first, "with `worst_first`, since the largest batches come only after the ramp");
  refuse(options.update_samples.has_value(), "with `update_samples`, whose updates are the same under any budget");
  refuse(options.min_count > 1 && !can(config.kind, pads),
         "with `min_count` when packing, whose rows could not keep to both");
  refuse(options.min_count > 1 && options.partition,
         "with both `min_count` and `partition`, since too few samples of a label might be left over");
}

inline void check_curriculum(const settings& config) {
  if (config.options.curriculum == 0) return;
  const auto refuse = refusals_of("curriculum");
  refuse(config.planner() < 3, "with `planner` 1 or 2");
  refuse(!config.options.shuffle, "without `shuffle`, which makes every epoch the same");
  refuse(config.options.update_samples.has_value(), "with `update_samples`, whose order is a plain shuffle");
  const bool mixes = config.options.step_lengths == step_mixing::mixed;
  refuse(mixes && config.options.partition_by == partition_unit::step,
         "with both `step_lengths` mixed and `partition_by` step");
  refuse(mixes && config.has_unequal_ranks(), "with `step_lengths` mixed on unequal ranks");
}

inline void check_min_count(const settings& config) {
  const sampler_options& options = config.options;
  if (options.min_count == 1) return;
  const auto refuse = refusals_of("min_count");
  refuse(config.planner() < 3, "with `planner` 1 or 2");
  refuse(options.oversize == oversize_policy::alone, "with `oversize` alone, which makes batches of one");
  const bool is_plain =
      can(config.kind, pads) && !options.update_samples && !config.ramps() && options.tail != tail_policy::uneven;
  refuse(config.has_unequal_ranks() && !is_plain,
         "with `rank_memory` or `rank_speed` beside packing, `update_samples`, `ramp` or `tail` uneven");
  const auto check_room = [&](double most, const char* name) {
    if (static_cast<double>(options.min_count) <= most) return;
    throw_invalid_argument("`min_count` ", options.min_count, " is more than `", name, "` ", most, "; lower it");
  };
  if (options.update_samples) check_room(static_cast<double>(*options.update_samples), "update_samples");
  for (const limit_term& limit : config.limits->limits()) {
    if (limit.kind == term_kind::count) check_room(limit.budget, "max_count");
    for (const double memory : options.rank_memory) {
      if (limit.kind == term_kind::count)
        check_room(std::floor(limit.budget * memory * (1 + slack)), "max_count` times `rank_memory");
    }
  }
}

SNUGBATCH_INLINE void check_ranges(const sampler_options& options) {
  check_count(options.world_size, "world_size", most_batches_per_update);
  if (options.sharded && options.world_size == 1 && options.rank_memory.size() + options.rank_speed.size() > 0) {
    throw_invalid_argument(options.rank_memory.empty() ? "`rank_speed`" : "`rank_memory`",
                           " does not work with `sharded`, since a rank cannot pass its samples to another; let all "
                           "ranks read one stream, or give each rank a budget of its own");
  }
  check_by_rank(options.rank_memory, "rank_memory", options.world_size);
  check_by_rank(options.rank_speed, "rank_speed", options.world_size);
  check_count(options.accumulate, "accumulate", most_batches_per_update / options.world_size);
  check_count(options.size_multiple, "size_multiple", 1 << 24);
  check_count(options.buffer_size, "buffer_size", most_samples);
  if (options.max_shapes) check_count(*options.max_shapes, "max_shapes", 4096);
  if (options.steps) check_count(*options.steps, "steps", std::int64_t{1} << 62U);
  if (options.planner) check_count(*options.planner, "planner", newest_planner);
  if (options.epoch_samples) check_count(*options.epoch_samples, "epoch_samples", most_samples);
  if (options.update_samples) check_count(*options.update_samples, "update_samples", most_samples);
  check_count(options.min_count, "min_count", 1 << 24);
  check_schedule_ranges(options);
  if (options.temperature)
    checked_positive(*options.temperature, "temperature", "1 keeps the sizes, and more evens them out");
  for (const auto& [label, share] : options.proportions) {
    if (is_finite(share) && share >= 0) continue;
    throw_invalid_argument("`proportions` gives ", quoted_label(label), " the share ", share,
                           "; it must be a finite number of at least 0");
  }
  if (options.length_multiple) {
    const double unit = checked_positive(*options.length_multiple, "length_multiple", "leave it out for no rounding");
    if (unit < 1e-9 || unit > 1e15) {
      throw_invalid_argument("`length_multiple` must be from 1e-9 to 1e15, got ", unit,
                             "; use the unit of the lengths");
    }
  }
  if (const auto rate = options.max_repeat; rate && (!is_finite(*rate) || *rate < 0 || *rate > 1)) {
    throw_invalid_argument("`max_repeat` is a fraction from 0 to 1, got ", *rate, "; write 5% as 0.05");
  }
}

SNUGBATCH_INLINE void require_planner_2(const settings& config, const char* name) {
  if (config.planner() < 2) throw_invalid_argument("`planner` 1 has no `", name, "`; leave `planner` out");
}

inline void check_update_samples(const settings& config) {
  const sampler_options& options = config.options;
  if (!options.update_samples) return;
  require_planner_2(config, "update_samples");
  const auto refuse = [](bool given, const char* name, const char* reason) {
    if (given) throw_invalid_argument(name, " does not work with `update_samples`, ", reason, "; leave one out");
  };
  refuse(options.accumulate != 1, "`accumulate`", "whose updates take as many steps as they need");
  refuse(options.tail == tail_policy::uneven, "`tail` uneven", "which gives every rank a batch in each step");
  refuse(options.worst_first, "`worst_first`", "whose order is a plain shuffle");
  refuse(!options.buckets.optimised(), "`buckets`", "which sorts each update");
  refuse(options.max_repeat.has_value(), "`max_repeat`", "whose updates are drawn at random");
  refuse(options.max_shapes.has_value(), "`max_shapes`", "which cannot choose a batch's samples to suit a shape");
  refuse(options.size_multiple != 1, "`size_multiple`", "which cannot choose a batch's samples to suit a size");
  refuse(static_cast<bool>(options.partition), "`partition`", "whose updates mix all samples");
  refuse(static_cast<bool>(options.keep_apart), "`keep_apart`",
         "which cannot choose a batch's samples by their labels");
}

inline void check_mixed_steps(const settings& config) {
  if (config.options.step_lengths != step_mixing::mixed) return;
  const auto refuse = [](bool given, const char* reason) {
    if (given) throw_invalid_argument("`step_lengths` mixed does not work ", reason, "; leave one out");
  };
  refuse(config.planner() < 3, "with `planner` 1 or 2");
  refuse(!config.options.shuffle, "without `shuffle`, which keeps the samples in order of length");
  refuse(config.options.update_samples.has_value(), "with `update_samples`, whose updates are fair samples already");
}

inline void check_unequal_ranks(const settings& config) {
  if (!config.has_unequal_ranks()) return;
  const auto refuse = refusals_of(config.options.rank_memory.empty() ? "rank_speed" : "rank_memory");
  refuse(config.planner() < 3, "with `planner` 1 or 2");
  refuse(config.options.max_shapes.has_value(), "with `max_shapes`, which gives the ranks of a step one shape");
}

/// Refuses, with the reason, each option that the chosen sampler could only ignore.
inline void check_combination(const settings& config) {
  const sampler_options& options = config.options;
  const auto refuse = [&](bool given, const char* name, const char* reason) {
    if (!given) return;
    throw_invalid_argument('`', name, "` does not work with the ", to_string(config.kind), " sampler, which ", reason,
                           "; leave it out, or use the bucketing sampler");
  };
  for_each_option([&](const option_entry& entry, auto field) {
    refuse(!can(config.kind, entry.needs) && is_set(options, field), entry.name, entry.otherwise);
  });
  if (can(config.kind, takes_order) && !config.order) {
    throw_invalid_argument("the custom sampler needs an `order`; give one, or choose a built-in sampler");
  }
  if (can(config.kind, takes_order) && config.planner() == 1) {
    throw_invalid_argument("`planner` 1 has no custom sampler; leave `planner` out");
  }
  if (!can(config.kind, pads)) {
    int totals = 0;
    for (const limit_term& limit : config.limits->limits()) {
      totals += limit.kind == term_kind::total ? 1 : 0;
      refuse(!limit.suits_packing(), limit.setting().c_str(),
             "takes only `max_total`, `max_total_per_axis` and `max_count`");
    }
    if (totals == 0 || totals > (config.planner() == 1 ? 1 : max_axes)) {
      throw_invalid_argument("packing needs one `max_total`, or from planner 2 on one for each axis, got ", totals,
                             "; set it to a batch's room");
    }
  }
  check_update_samples(config);
  check_mixed_steps(config);
  check_ramp(config);
  check_curriculum(config);
  check_min_count(config);
  check_unequal_ranks(config);
  if (options.tail == tail_policy::uneven && options.accumulate > 1) {
    throw_invalid_argument("`tail` uneven is for evaluation and cannot give every update ", options.accumulate,
                           " batches on each rank; leave out `accumulate`, or set `tail` to split");
  }
}

SNUGBATCH_INLINE void check_partition(const settings& config, bool labelled) {
  const sampler_options& options = config.options;
  const bool by_step = options.partition_by == partition_unit::step;
  if (!labelled) {
    if (by_step) throw_invalid_argument("`partition_by` needs labels; give `partition`, or leave it out");
    return;
  }
  require_planner_2(config, "partition");
  if (options.max_shapes) {
    throw_invalid_argument(
        "`max_shapes` cannot be shared among the labels of `partition`; leave it out, and bound the shapes with "
        "`length_multiple` and `size_multiple`");
  }
  if (by_step && options.tail == tail_policy::uneven) {
    throw_invalid_argument(
        "`partition_by` step would leave each label a ragged step, and `tail` uneven allows only one; set `tail` to "
        "split, or partition by batch");
  }
}

inline void check_keep_apart(const settings& config) {
  const sampler_options& options = config.options;
  if (!options.keep_apart) return;
  if (config.planner() < 3)
    throw_invalid_argument("`planner` ", config.planner(), " has no `keep_apart`; leave `planner` out");
  if (options.max_shapes) {
    throw_invalid_argument(
        "`keep_apart` cannot fill the batches of `max_shapes`; leave that out, and bound the shapes with "
        "`length_multiple` and `size_multiple`");
  }
}

inline void check_mixture(const settings& config) {
  const sampler_options& options = config.options;
  if (config.mixes()) require_planner_2(config, options.source_labels ? "source_labels" : "epoch_samples");
  if (!options.proportions.empty() && options.temperature) {
    throw_invalid_argument("`proportions` and `temperature` both set the sources' shares; give only one");
  }
  const char* unlabelled = !options.proportions.empty()                         ? "proportions"
                           : options.temperature                                ? "temperature"
                           : options.proportions_by != proportion_unit::samples ? "proportions_by"
                                                                                : nullptr;
  if (unlabelled != nullptr && !options.source_labels) {
    throw_invalid_argument('`', unlabelled, "` needs to know each sample's source; give `source_labels`");
  }
}

SNUGBATCH_INLINE void refuse_stream_options(const sampler_options& options) {
  for_each_option([&](const option_entry& entry, auto field) {
    if (entry.group != option_group::streams || !is_set(options, field)) return;
    throw_invalid_argument('`', entry.name, "` is for streams only; leave it out, or use the streaming sampler");
  });
}

SNUGBATCH_INLINE void check_samples(const settings& config, const length_table& samples) {
  const int axes = samples.axes();
  const bool weighted = !samples.weights().empty();
  const sampler_options& options = config.options;
  const auto check_axis = [&](std::int64_t axis, const std::string& name) {
    if (axis >= 0 && axis < axes) return;
    throw_invalid_argument('`', name, "` refers to axis ", axis, ", but the samples have ", axes,
                           axes == 1 ? " axis" : " axes", "; count axes from 0");
  };
  check_axis(options.weight_axis, "weight_axis");
  for (const limit_term& limit : config.limits->limits()) check_axis(limit.options.axis.value_or(0), limit.setting());
  check_units(*config.limits, options, samples);
  const auto adds_axes = [](const limit_term& limit) { return limit.kind == term_kind::total && !limit.options.axis; };
  if (!can(config.kind, pads) && axes > 1 &&
      (config.planner() == 1 || std::ranges::any_of(config.limits->limits(), adds_axes))) {
    throw_invalid_argument("packing lays samples end to end on one axis, but they have ", axes,
                           "; give one length a sample, or a budget for each axis in `max_total_per_axis`");
  }
  if (weighted && (options.weight == weight_by::samples || options.weight_axis != 0)) {
    throw_invalid_argument(
        "the samples carry their own weights, so `weight` and `weight_axis` would be ignored; "
        "leave out one or the other");
  }
}

SNUGBATCH_INLINE void check_known_lengths(const settings& config, const length_table& samples) {
  check_mixture(config);
  check_labels(config.options.source_labels, samples.size(), "source_labels");
  check_labels(config.options.partition, samples.size(), "partition");
  check_labels(config.options.keep_apart, samples.size(), "keep_apart");
  check_keep_apart(config);
  check_partition(config, static_cast<bool>(config.options.partition));
  if (!samples.empty()) check_samples(config, samples);
}

SNUGBATCH_INLINE void throw_no_full_step(std::int64_t full_batches, std::int64_t needed) {
  throw refusal{refusal_reason::no_full_step,
                "`tail` drop leaves no step: the samples fill ",
                full_batches,
                " batches and an update needs ",
                needed,
                "; set `tail` to split, or lower the budget"};
}

SNUGBATCH_INLINE std::vector<std::string> missed_repeat(double asked, double rate) {
  if (rate <= asked * 1.1 + 0.001) return {};
  return {concat("`max_repeat` ", asked, " is missed: about ", std::round(rate * 1000) / 10,
                 "% of batch-mates meet again; it takes more samples, smaller batches or wider buckets")};
}

SNUGBATCH_INLINE settings checked_settings(sampler_kind kind, const limit_set& limits, sampler_options options,
                                           order_function order) {
  const auto all_are = [](const std::vector<double>& factors, double value) {
    return std::ranges::count(factors, value) == std::ssize(factors);
  };
  // A shard plans for one rank, but may be given the lists of all.
  if (options.sharded && all_are(options.rank_memory, 1) && all_are(options.rank_speed, 1))
    options.rank_memory = options.rank_speed = {};
  check_ranges(options);
  if (all_are(options.rank_memory, 1)) options.rank_memory.clear();
  if (!options.rank_speed.empty() && all_are(options.rank_speed, options.rank_speed[0])) options.rank_speed.clear();
  settings config{kind, nullptr, std::move(options), std::move(order)};
  config.limits = std::make_shared<const limit_set>(
      limit_set{limits.terms(), config.rules().cost_is_time}.with_least(config.options.min_count));
  check_combination(config);
  return config;
}

SNUGBATCH_INLINE settings known_length_settings(sampler_kind kind, const limit_set& limits, sampler_options options,
                                                order_function order) {
  refuse_stream_options(options);
  return checked_settings(kind, limits, std::move(options), std::move(order));
}

SNUGBATCH_INLINE sampler_options under_planner(sampler_options options, std::int64_t version) {
  options.planner = version;
  if (rules_of(version).streams_in_windows) options.sync_seed = 0;
  return options;
}

SNUGBATCH_INLINE settings with_planner(const settings& config, std::int64_t version) {
  return checked_settings(config.kind, *config.limits, under_planner(config.options, version), config.order);
}

}  // namespace snugbatch::detail
