#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>

#include "bench/distributions.hpp"

namespace sb = snugbatch;

// What a batch says of itself, in one form for every sampler.
struct seen_batch {
  std::vector<std::int64_t> indices;
  std::int64_t step = 0;
  bool filler = false;
  bool alone = false;
  double share = 0;
  sb::padded_shape padded;
  bool ends_update = true;

  friend bool operator==(const seen_batch&, const seen_batch&) = default;
};
using seen_step = std::vector<seen_batch>;
using seen_steps = std::vector<seen_step>;
using index_lists = std::vector<std::vector<std::int64_t>>;

template <class Steps>
seen_steps steps_of(Steps&& steps, std::size_t most = SIZE_MAX) {
  seen_steps seen;
  for (auto at = steps.begin(); seen.size() < most && at != steps.end(); ++at) {
    seen_step& batches = seen.emplace_back();
    for (const auto& batch : *at) {
      batches.push_back({{batch.indices().begin(), batch.indices().end()},
                         batch.step(),
                         batch.filler(),
                         batch.alone(),
                         batch.share(),
                         batch.pad_shape(),
                         batch.ends_update()});
    }
  }
  return seen;
}

template <class Steps>
index_lists batches_of(Steps&& steps) {
  index_lists lists;
  for (const seen_step& step : steps_of(steps)) {
    for (const seen_batch& batch : step) lists.push_back(batch.indices);
  }
  return lists;
}

template <class Steps>
std::vector<std::size_t> sizes_of(Steps&& steps) {
  std::vector<std::size_t> sizes;
  for (const auto& batch : batches_of(steps)) sizes.push_back(batch.size());
  return sizes;
}

inline std::vector<int> times_seen(const seen_steps& steps, std::size_t samples) {
  std::vector<int> times(samples);
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      for (const std::int64_t index : batch.indices) times.at(static_cast<std::size_t>(index)) += batch.filler ? 0 : 1;
    }
  }
  return times;
}

inline bool each_seen_once(const seen_steps& steps, std::size_t samples) {
  return times_seen(steps, samples) == std::vector<int>(samples, 1);
}

inline seen_steps joined(seen_steps first, const seen_steps& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::vector<double> repeated(std::size_t count, double length) { return std::vector<double>(count, length); }

inline std::vector<double> between(std::size_t count, double low, double high, std::uint64_t seed = 0) {
  sb::detail::random_engine random{seed + 1000};
  std::vector<double> lengths(count);
  for (double& length : lengths) length = low + sb::detail::product(high - low, random.unit());
  return lengths;
}

// The message of what `action` throws.
template <class Error = std::invalid_argument, class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline bool mentions(const std::string& text, std::initializer_list<const char*> parts) {
  const bool all = std::ranges::all_of(parts, [&](const char* part) { return text.find(part) != std::string::npos; });
  if (!all) MESSAGE(text);
  return all;
}

inline std::string text_of(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

// SNUGBATCH_PROPERTY_SCALE=100 runs a hundred times as many seeds.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* scale = std::getenv("SNUGBATCH_PROPERTY_SCALE");
  return scale != nullptr ? static_cast<std::uint64_t>(std::ceil(static_cast<double>(usual) * std::stod(scale)))
                          : usual;
}

// A sampler as a user would write it: by length, blurred by a tenth.
inline std::vector<std::size_t> noisy_sort(const sb::length_table& lengths, sb::random_source& random) {
  std::vector<double> keys(lengths.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = lengths.length(i) * random.uniform(0.9, 1.1);
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return keys[i]; });
  return order;
}

// A sampler of any kind with its samples, drawn from a seed. Pinned plans depend on these draws, so a new setting gets
// a draw of its own.
struct scenario {
  std::vector<sb::sample_lengths> samples;
  std::vector<int> labels;
  std::vector<int> sources;
  std::vector<int> kin;
  sb::sampler_kind kind = sb::sampler_kind::bucketing;
  bool streams = false;
  sb::runtime_limits limits;
  sb::sampler_options options;

  explicit scenario(std::uint64_t seed, std::uint32_t most_samples = 600) : random_{seed} {
    streams = one_in(3);
    axes_ = one_in(4) ? 2 + pick(2) : 1;
    const std::uint32_t count = one_in(6) ? pick(8) : pick(most_samples);
    const std::uint32_t spread = pick(5);
    for (std::uint32_t i = 0; i < count; ++i) {
      std::vector<double> lengths(axes_);
      for (double& length : lengths) length = draw_length(spread);
      samples.emplace_back(lengths);
    }
    draw_settings();
  }

  void draw_settings() {
    using enum sb::sampler_kind;
    kind = one_in(2) || streams ? bucketing : sb::sampler_kind{static_cast<std::uint8_t>(pick(5))};
    if (streams && one_in(4)) kind = packing;
    if (kind == packing && axes_ > 1) kind = bucketing;
    const double budget = (20.0 + pick(80)) * axes_;
    limits = {};
    const std::uint32_t style = kind == packing ? 1 : pick(7);
    if (style == 0 || style >= 5) limits.max_padded = budget;
    if (style == 1 || style == 6) limits.max_total = budget;
    if (style == 2 || one_in(4)) limits.max_count = 1 + pick(12);
    if (style == 3) limits.max_padded_per_axis.assign(axes_, budget / axes_);
    if (style == 4) {
      limits.cost = [](const sb::batch_shape& shape) {
        return 3 + shape.total_squares() / 8 + shape.longest(shape.axes() - 1);
      };
      limits.max_cost = budget;
    }
    if (style != 2 && style != 4 && one_in(3)) limits.quadratic = 60;
    if (style != 2 && style != 4 && one_in(3)) limits.overhead = 0.5;
    if (one_in(8)) limits.time_model = [](const sb::batch_shape& shape) { return 1 + shape.total_squares(); };

    options = {.world_size = one_in(4) ? 1 : 1 + pick(6), .seed = pick(1000), .shuffle = !one_in(8)};
    options.oversize = one_in(2) ? sb::oversize_policy::skip : sb::oversize_policy::alone;
    options.tail = one_in(2) ? sb::tail_policy::split : sb::tail_policy{static_cast<std::uint8_t>(pick(3))};
    if (one_in(4)) options.weight = sb::weight_by::samples;
    if (kind == bucketing || kind == packing) {
      if (options.tail != sb::tail_policy::uneven && one_in(3)) options.accumulate = 2 + pick(2);
      options.worst_first = one_in(4);
    }
    if (kind != packing && one_in(4)) options.size_multiple = 2 + pick(3);
    if (kind != packing && one_in(5)) options.length_multiple = one_in(2) ? 4 : 0.5;
    if (kind == bucketing) {
      const std::array policies{"mass:5", "count:1000", "width:3", "ratio:1.5", "edges:1,1,5,5.5,1000"};
      if (one_in(3)) options.buckets = sb::bucket_policy::parse(policies.at(pick(policies.size())));
      if (one_in(4)) options.max_repeat = pick(11) / 10.0;
      if (one_in(5)) options.max_shapes = 1 + pick(8);
    }
    options.packing = streams && kind == packing;
    if (streams) options.buffer_size = 100 + pick(200);
  }

  scenario& draw_newer_settings() {
    if (one_in(4)) options.planner = 1;
    if (one_in(6))
      limits.time_model = one_in(2) ? sb::row_time{} : sb::row_time{.quadratic = 9, .overhead = 1, .fixed = 20};
    if (one_in(4)) options.scale_by = sb::loss_scaling::epoch;
    return *this;
  }

  // In some cases, the samples are labelled and kept apart. Labels are part of the data, so this is drawn once.
  scenario& draw_partition() {
    if (!one_in(4)) return *this;
    const std::uint32_t kinds = 1 + pick(one_in(4) ? 40 : 4);
    for (std::size_t i = 0; i < samples.size(); ++i)
      labels.push_back(static_cast<int>(std::min(pick(kinds), pick(kinds))));
    return suit_partition();
  }

  // In some cases, each epoch is a draw from sources. They are part of the data too.
  scenario& draw_sources() {
    if (streams || samples.empty() || !one_in(3)) return *this;
    const std::uint32_t kinds = 1 + pick(4);
    for (std::size_t i = 0; i < samples.size(); ++i)
      sources.push_back(static_cast<int>(std::min(pick(kinds), pick(kinds))));
    return suit_sources();
  }

  scenario& suit_sources() {
    if (sources.empty()) return *this;
    options.source_labels = sources;
    options.planner = std::nullopt;
    options.oversize = sb::oversize_policy::alone;
    if (one_in(2)) options.epoch_samples = 1 + pick(2 * samples.size());
    if (one_in(2)) {
      options.temperature = 0.5 + pick(5);
    } else if (one_in(2)) {
      for (const int source : sources) options.proportions[std::to_string(source)] = 1 + source % 3;
    }
    return *this;
  }

  // In some cases, updates hold a fixed number of samples, and packing rounds lengths or has several budgets.
  scenario& draw_global_batches() {
    if (kind == sb::sampler_kind::packing && options.planner != 1 && one_in(3)) options.length_multiple = 0.5;
    const bool packs =
        kind == sb::sampler_kind::bucketing && axes_ > 1 && !options.max_shapes && options.planner != 1 && one_in(3);
    if (packs) {
      kind = sb::sampler_kind::packing;
      options.packing = streams;
      limits = {.max_count = limits.max_count,
                .max_total_per_axis = std::vector<std::optional<double>>(axes_, 20.0 + pick(60))};
    }
    const bool splits = !streams && labels.empty() && sb::detail::can(kind, sb::detail::splits) && one_in(4);
    if (!packs && !splits) return *this;
    options.buckets = {};
    options.max_repeat = std::nullopt;
    options.max_shapes = std::nullopt;
    options.size_multiple = 1;
    if (!splits) return *this;
    options.update_samples = 1 + pick(80);
    options.planner = std::nullopt;
    options.accumulate = 1;
    options.worst_first = false;
    if (options.tail == sb::tail_policy::uneven) options.tail = sb::tail_policy::split;
    return *this;
  }

  // To be called whenever the settings have been drawn.
  scenario& suit_partition() {
    if (labels.empty()) return *this;
    if (!streams) options.partition = labels;
    if (one_in(2) && options.tail != sb::tail_policy::uneven) options.partition_by = sb::partition_unit::step;
    options.planner = std::nullopt;
    options.max_shapes = std::nullopt;
    options.worst_first = options.worst_first && !streams;
    return *this;
  }

  // In some cases, a sampler of the user's takes the place of what was drawn.
  scenario& draw_users_parts() {
    if (kind == sb::sampler_kind::bucketing && !streams && options.planner != 1 && !options.update_samples &&
        one_in(3)) {
      kind = sb::sampler_kind::custom;
      options.buckets = {};
      options.max_repeat = std::nullopt;
      options.max_shapes = std::nullopt;
    }
    return *this;
  }

  // In some cases, samples of one label must not meet. Some labels are rare, and some common.
  scenario& draw_keep_apart() {
    if (streams || options.planner || options.max_shapes || options.update_samples || !one_in(3)) return *this;
    const std::uint32_t kinds = 1 + pick(samples.size() + 1);
    for (std::size_t i = 0; i < samples.size(); ++i) kin.push_back(static_cast<int>(pick(1 + pick(kinds))));
    options.keep_apart = kin;
    return *this;
  }

  // The GPUs differ in memory, in speed or in both, wherever the settings allow that.
  scenario& draw_unequal_ranks() {
    if (!sb::detail::can(kind, sb::detail::splits)) return *this;
    options.planner = std::nullopt;
    options.max_shapes = std::nullopt;
    const std::array factors{1.0, 1.0, 0.5, 0.6, 0.25, 2.0};
    const std::uint32_t which = pick(4);
    for (std::int64_t rank = 0; rank < options.world_size; ++rank) {
      if (which != 0) options.rank_memory.push_back(factors.at(pick(factors.size())));
      if (which != 1) options.rank_speed.push_back(factors.at(pick(factors.size())));
    }
    return *this;
  }

  // Most cases get a ramp, a curriculum or a least count, and some all three.
  scenario& draw_schedule() {
    using sb::detail::can;
    if (options.planner || (streams && !labels.empty())) return *this;
    if (can(kind, sb::detail::balances) && !options.update_samples && !(streams && !options.rank_memory.empty()) &&
        !one_in(3)) {
      options.ramp = {(1 + pick(8)) / 10.0, 1 + pick(80)};
      options.max_shapes = std::nullopt;
      options.worst_first = false;
    }
    if (!streams && can(kind, sb::detail::balances | sb::detail::pads) && options.shuffle && !options.update_samples &&
        one_in(3))
      options.curriculum = 1 + pick(2);
    const bool ramps = options.ramp.updates > 0;
    const bool is_unequal = !options.rank_memory.empty() || !options.rank_speed.empty();
    if (is_unequal || (ramps && (!can(kind, sb::detail::pads) || !labels.empty())) || (ramps && one_in(2)))
      return *this;
    options.min_count =
        std::min<std::int64_t>({2 + pick(3), limits.max_count.value_or(9), options.update_samples.value_or(9)});
    options.oversize = sb::oversize_policy::skip;
    if (streams) options.max_shapes = std::nullopt;
    return *this;
  }

  // A third of the cases that can mix their steps do.
  [[nodiscard]] sb::sampler_options with_mixing() const {
    const bool can_mix = sb::detail::can(kind, sb::detail::balances | sb::detail::pads) && options.shuffle &&
                         !options.planner && !options.update_samples &&
                         !(streams && options.partition_by == sb::partition_unit::step);
    sb::sampler_options mixing = options;
    const bool sorts_whole_steps =
        options.curriculum > 0 && (options.partition_by == sb::partition_unit::step || !options.rank_memory.empty() ||
                                   !options.rank_speed.empty());
    if (can_mix && !sorts_whole_steps && options.seed % 3 == 0) mixing.step_lengths = sb::step_mixing::mixed;
    return mixing;
  }

  [[nodiscard]] sb::sampler known() const {
    if (kind == sb::sampler_kind::custom) return sb::custom_sampler{noisy_sort, samples, limits, with_mixing()};
    return {kind, sb::detail::collect_lengths(samples, std::identity{}), limits, with_mixing()};
  }
  [[nodiscard]] auto stream() const {
    std::vector<sb::sample_lengths> labelled = samples;
    for (std::size_t i = 0; i < labels.size(); ++i) labelled[i] = samples[i].in_partition(labels[i]);
    return sb::streaming_sampler{std::move(labelled), limits, with_mixing()};
  }

  // Calls `use` with the sampler. False if it refuses these settings for these samples, which some must.
  template <class Use>
  bool with_sampler(const Use& use) const {
    try {
      streams ? use(stream()) : use(known());
      return true;
    } catch (const std::invalid_argument& error) {
      const std::string message = error.what();
      const auto reasons = {"`min_count`",
                            "with `min_count`",
                            "`tail` drop leaves no step",
                            "`tail` drop would leave out",
                            "`buffer_size`",
                            "with this `max_shapes`",
                            "`rank_memory` leaves",
                            "`tail` uneven cannot give every rank"};
      if (std::ranges::none_of(reasons, [&](const char* reason) { return message.starts_with(reason); })) throw;
      return false;
    }
  }

 private:
  std::uint32_t pick(std::size_t below) { return random_.below(below); }
  bool one_in(std::uint32_t odds) { return pick(odds) == 0; }

  double draw_length(std::uint32_t spread) {
    if (spread == 0) return 5;
    if (spread == 1) return pick(12);
    if (spread == 2) return one_in(50) ? 150 : 1 + pick(4);
    if (spread == 3) return 1 / (0.01 + random_.unit());
    return random_.unit() * 18;
  }

  sb::detail::random_engine random_;
  std::uint32_t axes_ = 1;
};

/// A state as it comes back from a file.
inline sb::checkpoint reloaded(const sb::checkpoint& state) { return sb::checkpoint::parse(state.to_string()); }

inline double worst_waste(const sb::figures& found) {
  return std::max({found.waste, found.waste_attention, found.waste_overhead});
}

inline sb::sampler_options under_planner_1(sb::sampler_options options) {
  options.planner = 1;
  return options;
}

// Runs `check` on a sampler of each kind, streams included.
template <class Check>
void for_each_sampler(const std::vector<double>& lengths, double budget, const sb::sampler_options& options,
                      const Check& check) {
  using enum sb::sampler_kind;
  for (const sb::sampler_kind kind : {bucketing, packing, sorted, random, sequential}) {
    CAPTURE(sb::to_string(kind));
    const sb::runtime_limits limits =
        kind == packing ? sb::runtime_limits{.max_total = budget} : sb::runtime_limits{.max_padded = budget};
    check([&] { return sb::sampler{kind, sb::length_table{lengths}, limits, options}.epoch(0); });
  }
  check([&] { return sb::streaming_sampler{lengths, sb::max_padded(budget), options}.epoch(0); });
}
