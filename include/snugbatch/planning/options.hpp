#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <snugbatch/buckets/policy.hpp>
#include <snugbatch/core/choices.hpp>
#include <snugbatch/planning/sampler_kinds.hpp>

namespace snugbatch {

/// What happens to a sample that is over budget even alone.
enum class oversize_policy : std::uint8_t {
  error,
  skip,
  alone,  ///< It gets a batch to itself, marked `alone()`.
};

/// What happens when the batches do not make whole updates.
enum class tail_policy : std::uint8_t {
  split,   ///< Spread the samples over more, smaller batches.
  drop,    ///< Leave out random samples, as many in each epoch.
  uneven,  ///< Let ranks finish one step apart; for evaluation.
};

/// What a sample counts for in the loss.
enum class weight_by : std::uint8_t {
  length,  ///< Its own weight if the samples carry weights, else its real length on `weight_axis`.
  samples,
};

/// What a batch's weight is divided by, to give its `loss_scale()`.
enum class loss_scaling : std::uint8_t {
  update,  ///< The weight of its own update, which is then a mean over its samples.
  epoch,   ///< That of the mean update, so that a unit of weight counts the same throughout the epoch.
};

/// New fields go last, and get a row in planning/option_table.hpp.
struct sampler_options {
  std::int64_t world_size = 1;
  std::uint64_t seed = 0;
  /// Off, bucketing sorts the samples fully and packing gives one plan for all epochs.
  bool shuffle = true;
  bucket_policy buckets{};
  /// The share of its batch-mates that a sample may meet again next epoch. Left unset it is 5%, relaxed where that
  /// would take over 15% more batches than the fewest possible.
  std::optional<double> max_repeat = std::nullopt;
  oversize_policy oversize = oversize_policy::error;
  tail_policy tail = tail_policy::split;
  /// Steps in one optimiser update.
  std::int64_t accumulate = 1;
  /// Batch sizes are multiples of this, except in one step for the remainder and where fewer fit.
  std::int64_t size_multiple = 1;
  /// Lengths on all axes are rounded up to a multiple of this before they are priced.
  std::optional<double> length_multiple = std::nullopt;
  /// The most distinct values that `pad_shape()` may take.
  std::optional<std::int64_t> max_shapes = std::nullopt;
  /// Start with the steps that hold the longest sample, the most samples and the highest cost.
  bool worst_first = false;
  weight_by weight = weight_by::length;
  std::int64_t weight_axis = 0;

  /// Streams only: the most samples held at once.
  std::int64_t buffer_size = 20'000;
  /// Streams only: pack each window instead of bucketing it.
  bool packing = false;
  /// Streams only: this process reads a shard of its own and plans for itself alone, so `world_size` stays 1.
  bool sharded = false;
  /// Streams only: end each epoch after this many steps.
  std::optional<std::int64_t> steps = std::nullopt;

  /// The version of the planner, each of which gives the same plans for good. Left unset, it is the newest.
  std::optional<std::int64_t> planner = std::nullopt;
  loss_scaling scale_by = loss_scaling::update;

  friend bool operator==(const sampler_options&, const sampler_options&) = default;
};

namespace detail {

template <>
struct choice_names<oversize_policy> {
  static constexpr std::string_view setting = "oversize";
  static constexpr std::string_view type = "oversize_policy";
  static constexpr std::array<std::string_view, 3> names{"error", "skip", "alone"};
};

template <>
struct choice_names<tail_policy> {
  static constexpr std::string_view setting = "tail";
  static constexpr std::string_view type = "tail_policy";
  static constexpr std::array<std::string_view, 3> names{"split", "drop", "uneven"};
};

template <>
struct choice_names<weight_by> {
  static constexpr std::string_view setting = "weight";
  static constexpr std::string_view type = "weight_by";
  static constexpr std::array<std::string_view, 2> names{"length", "samples"};
};

template <>
struct choice_names<loss_scaling> {
  static constexpr std::string_view setting = "scale_by";
  static constexpr std::string_view type = "loss_scaling";
  static constexpr std::array<std::string_view, 2> names{"update", "epoch"};
};

}  // namespace detail

[[nodiscard]] inline oversize_policy parse_oversize_policy(std::string_view text) {
  return detail::parse_choice<oversize_policy>(text);
}
[[nodiscard]] inline tail_policy parse_tail_policy(std::string_view text) {
  return detail::parse_choice<tail_policy>(text);
}
[[nodiscard]] inline weight_by parse_weight_by(std::string_view text) { return detail::parse_choice<weight_by>(text); }

[[nodiscard]] inline std::string to_string(oversize_policy policy) { return detail::name_of(policy); }
[[nodiscard]] inline std::string to_string(tail_policy policy) { return detail::name_of(policy); }
[[nodiscard]] inline std::string to_string(weight_by weight) { return detail::name_of(weight); }

}  // namespace snugbatch
