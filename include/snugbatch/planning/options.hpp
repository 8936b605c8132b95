#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/buckets/policy.hpp>
#include <snugbatch/core/choices.hpp>
#include <snugbatch/core/labels.hpp>
#include <snugbatch/planning/budget_ramp.hpp>
#include <snugbatch/planning/sampler_kinds.hpp>

namespace snugbatch {

/// What happens to a sample that is over budget even alone.
enum class oversize_policy : std::uint8_t {
  error,  ///< Throw `sample_error`: before training, or on a stream no later than the sample's batch.
  skip,   ///< Leave it out, and count it as `skipped`.
  alone,  ///< It gets a batch to itself, marked `alone()`.
};

/// What happens at the end of an epoch, when the batches do not make whole updates.
enum class tail_policy : std::uint8_t {
  /// Spread the samples over more, smaller batches. Only where there are fewer samples than batches does a rank get a
  /// repeat, marked `filler()`.
  split,
  /// Leave out random samples, as many in each epoch, so that only full steps remain. Leaving no step is an error.
  drop,
  /// Let the last step lack the last ranks' batches. Use it for evaluation, where the ranks do not wait for each other.
  uneven,
};

/// What a sample counts for in the loss.
enum class weight_by : std::uint8_t {
  length,   ///< Its own weight if the samples carry weights, else its real length on `weight_axis`.
  samples,  ///< Each sample counts 1.
};

/// What a batch's weight is divided by, to give its `loss_scale()`.
enum class loss_scaling : std::uint8_t {
  update,  ///< The weight of its own update, which is then a mean over its samples.
  epoch,   ///< That of the mean update, so that a unit of weight counts the same throughout the epoch.
  /// `update` where a unit of weight then counts the same, within 5%, in every tenth of the lengths, and under
  /// `update_samples`. Otherwise it is `epoch`. Planners 1 and 2 take it as `update`.
  automatic,
};

/// What must hold samples of only one label of `partition`.
enum class partition_unit : std::uint8_t {
  batch,  ///< Each batch, though the ranks of a step may hold different labels.
  step,   ///< All batches of a step, as a model needs whose ranks must use the same modules.
};

/// What a mixture's `proportions` count.
enum class proportion_unit : std::uint8_t {
  samples,  ///< The number of samples. Shares are exact to one sample, in each epoch and over all so far.
  length,   ///< Their total length. Shares are within 1% for any but very small sources.
};

/// Which lengths the batches of one step hold.
enum class step_mixing : std::uint8_t {
  /// `mixed` if the time model has a `fixed` part, updates are not fair samples already, and an epoch then takes at
  /// most 8% longer. Otherwise it is `matched`.
  automatic,
  matched,  ///< All hold about the same length, which makes the quickest steps.
  /// They come from across the lengths, so that each step is a fair sample. They are cut to take about equally long,
  /// so some stay under their budget.
  mixed,
};

/// A sampler's settings other than its limits. Name the fields in the order in which they stand here, as in
/// `{.world_size = 8, .seed = 1}`. An option that the sampler could only ignore is refused.
struct sampler_options {
  /// The number of ranks. With tensor or pipeline parallelism, it is the number of data-parallel replicas.
  std::int64_t world_size = 1;
  /// The seed of every random choice. Give every rank the same one.
  std::uint64_t seed = 0;
  /// If it is false, every epoch is the same, and bucketing sorts the samples fully.
  bool shuffle = true;
  /// Where the edges between buckets go. The default chooses them to waste least.
  bucket_policy buckets{};
  /// The share of its batch-mates that a sample may meet again in the next epoch. A lower one takes wider buckets,
  /// which pad more. Left unset it is 5%, relaxed where that would take over 15% more batches than the fewest possible.
  /// A value that you set is never relaxed, and `warnings()` says so if it cannot be met.
  std::optional<double> max_repeat = std::nullopt;
  /// What happens to a sample that is over budget even alone.
  oversize_policy oversize = oversize_policy::error;
  /// What happens to the samples that make no whole update at the end of an epoch.
  tail_policy tail = tail_policy::split;
  /// The steps in one optimiser update. They are taken from across the range of lengths, so that an update is a fair
  /// sample of the data. The baselines refuse it.
  std::int64_t accumulate = 1;
  /// Batch sizes are multiples of this, except where fewer fit, and in one step for the remainder. A remainder with
  /// fewer samples than ranks takes two steps if no batch holds twice the multiple. Packing refuses it.
  std::int64_t size_multiple = 1;
  /// Lengths on all axes are rounded up to a multiple of this before they are priced. From planner 2 on, a `float` that
  /// stands for a decimal of up to six digits is not rounded up past that decimal by its own error.
  std::optional<double> length_multiple = std::nullopt;
  /// For bucketing: the most distinct values that `pad_shape()` may take, for compilers and CUDA graphs. On one axis
  /// they are those that waste least, and on several they are chosen greedily. The ranks of a step share one shape, but
  /// for a few leftover batches. A sample let through `alone` has a shape beyond this number.
  ///
  /// A stream chooses its shapes from its first buffer, keeps them for later epochs, and warns if the data drift away
  /// from them. With one shape or several axes, a later sample may fit none, and then counts as oversize.
  std::optional<std::int64_t> max_shapes = std::nullopt;
  /// Start each epoch with the steps that hold the highest cost under each limit, the longest sample on each axis and
  /// the most samples, so that a job that will run out of memory nearly always does so at once. A later epoch can come
  /// about 1% nearer to the budget. A stream looks only at its first buffer, and the baselines refuse it.
  bool worst_first = false;
  /// What a sample counts for in the loss, and so what `loss_scale()` makes the loss a mean over.
  weight_by weight = weight_by::length;
  /// The axis whose length counts in the loss, from 0.
  std::int64_t weight_axis = 0;

  /// Streams only: the most samples held at once. A larger buffer gives batches of closer lengths.
  std::int64_t buffer_size = 20'000;
  /// Streams only: pack the samples instead of bucketing them.
  bool packing = false;
  /// Streams only: this process reads a shard of its own and plans for itself alone, so `world_size` stays 1. A shard
  /// that ends is read again, if it is a forward range or has a `seek(position)`. So the epoch is endless unless you
  /// set `steps`. Loss scales and checkpoints are each rank's own.
  bool sharded = false;
  /// Streams only: end each epoch after this many steps. The next goes on from there, unless `shuffle` is false or
  /// `planner` is 1 or 2.
  std::optional<std::int64_t> steps = std::nullopt;

  /// The version of the planner, each of which gives the same plans for good. Left unset, it is the newest. 1 gives the
  /// plans of release 0.1, and 2 those of 0.2.
  std::optional<std::int64_t> planner = std::nullopt;
  /// By default, a sample counts the same in a small update as in a large one. It changes only `loss_scale()`, and not
  /// its mean. A stream estimates the mean update, and a replanned epoch takes that of its remaining steps.
  loss_scaling scale_by = loss_scaling::automatic;

  /// Streams only: `sharded` ranks with the same one draw similar lengths at each step, whatever their `seed`.
  std::uint64_t sync_seed = 0;
  /// Streams only: where the source replays differently, `resume` warns and goes on, and does not throw. Samples may
  /// then be repeated or missed in that epoch.
  bool inexact_resume = false;

  /// A label for each sample; no batch mixes labels. A stream's samples carry theirs, by `in_partition`. A
  /// `custom_sampler` asks for its order once for each label. It cannot be combined with `max_shapes`.
  sample_labels partition{};
  /// Whether each batch keeps to one label of `partition`, or each whole step does. `sharded` refuses `step`.
  partition_unit partition_by = partition_unit::batch;

  /// The source of each sample, which makes the data a mixture. Each epoch is then a draw from the sources. No sample
  /// comes twice before all of its source have come once, also across epochs. Under `tail_policy::drop`, all epochs
  /// have the same steps, and the number of dropped samples varies.
  sample_labels source_labels{};
  /// Each source's share of an epoch, by its label. Name every source, with 0 for one that is not to be used. The
  /// shares need not add up to 1. Left empty, they follow the sources' sizes.
  std::map<std::string, double> proportions{};
  /// In place of `proportions`, makes shares proportional to size^(1 / temperature). 1 follows the sizes, and a higher
  /// value evens them out.
  std::optional<double> temperature = std::nullopt;
  /// Whether the shares count samples or their length.
  proportion_unit proportions_by = proportion_unit::samples;
  /// How many samples an epoch draws. Left unset, as many as there are.
  std::optional<std::int64_t> epoch_samples = std::nullopt;

  /// Each update is this many samples of a plain shuffle, in as many steps as they need, so the updates are the same
  /// for any world size and budget. The last may have fewer. It refuses the options that would choose an update's
  /// samples: `accumulate`, `buckets`, `max_repeat`, `max_shapes`, `size_multiple`, `worst_first`, `partition` and
  /// `tail_policy::uneven`.
  std::optional<std::int64_t> update_samples = std::nullopt;

  /// A label for each sample; no batch holds a label twice. Use it for samples that must not be each other's negatives,
  /// such as equal texts or one speaker's recordings. An epoch has at least as many batches as the commonest label has
  /// samples. It needs known lengths, and refuses `max_shapes` and `update_samples`.
  sample_labels keep_apart{};

  /// Steps of one length can raise the loss, and mixed ones need a time model to be level. Mixing needs `shuffle`. It
  /// refuses packing and `update_samples`, whose updates are fair already. Ranks that are `sharded` each draw a length
  /// at random, which mixes less evenly.
  step_mixing step_lengths = step_mixing::automatic;

  /// For GPUs of unequal memory, a number for each rank that multiplies all its budgets: `{1, 1, 0.5, 0.5}` halves
  /// those of the last two. `max_count` is scaled too, though never below 1. A long sample goes only to a rank that can
  /// hold it, and is oversize only if it fits none. Give every rank the whole list.
  std::vector<double> rank_memory{};
  /// For GPUs of unequal speed, a number for each rank that divides its time. Only their ratios matter. A slow rank
  /// gets smaller batches, so that it keeps no other waiting, and `loss_scale()` makes up for their size.
  std::vector<double> rank_speed{};

  /// Grows every budget in a straight line over the first updates of the run, which may span epochs. Those epochs have
  /// more steps, so take a learning-rate schedule's length from `total_updates`. A sample that fits only the whole
  /// budget gets a batch to itself. A stream without `steps` cannot count its earlier epochs, so its ramp ends with the
  /// first. It refuses `max_shapes`, `worst_first` and `update_samples`.
  budget_ramp ramp{};
  /// This many epochs, from the first, go from short samples to long ones. Their batches are drawn as usual, and only
  /// the steps are sorted. It needs known lengths and `shuffle`, and refuses packing and `update_samples`.
  std::int64_t curriculum = 0;
  /// No batch has fewer samples, as batch normalisation and contrastive losses need; fillers have this many too. A
  /// sample of which this many cannot fit is oversize. It goes before `size_multiple` and `ramp`. Samples that cannot
  /// all be batched so, as 10 in batches of just 4, are an error unless `tail` is `drop`.
  std::int64_t min_count = 1;

  // New fields go here, last, and get a row in planning/option_table.hpp and in docs/reference/options.md.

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
  static constexpr std::array<std::string_view, 3> names{"update", "epoch", "auto"};
};

template <>
struct choice_names<partition_unit> {
  static constexpr std::string_view setting = "partition_by";
  static constexpr std::string_view type = "partition_unit";
  static constexpr std::array<std::string_view, 2> names{"batch", "step"};
};

template <>
struct choice_names<proportion_unit> {
  static constexpr std::string_view setting = "proportions_by";
  static constexpr std::string_view type = "proportion_unit";
  static constexpr std::array<std::string_view, 2> names{"samples", "length"};
};

template <>
struct choice_names<step_mixing> {
  static constexpr std::string_view setting = "step_lengths";
  static constexpr std::string_view type = "step_mixing";
  static constexpr std::array<std::string_view, 3> names{"auto", "matched", "mixed"};
};

}  // namespace detail

/// The enumerator's name, as Python and the command line spell it.
[[nodiscard]] inline std::string to_string(oversize_policy policy) { return detail::name_of(policy); }
[[nodiscard]] inline std::string to_string(tail_policy policy) { return detail::name_of(policy); }
[[nodiscard]] inline std::string to_string(weight_by weight) { return detail::name_of(weight); }

}  // namespace snugbatch
