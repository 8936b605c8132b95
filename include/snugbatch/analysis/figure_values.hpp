#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace snugbatch {

/// What an epoch takes from one source of a mixture.
struct source_figures {
  std::string name{};        ///< The source's label.
  std::int64_t samples = 0;  ///< How many of the epoch's samples come from it.
  double share = 0;          ///< Its share of the epoch's samples.
  double length_share = 0;   ///< Its share of the epoch's length, on `weight_axis`.
  double passes = 0;         ///< How many times one epoch goes through it.
};

/// How good a plan is, over one epoch on all ranks. Shares are fractions from 0 to 1. Costs are those of the time
/// model, and a ratio over zero is 0.
struct figures {
  std::int64_t samples = 0;       ///< The samples that the epoch had to place.
  std::int64_t batches = 0;       ///< The batches of all ranks together.
  std::int64_t steps = 0;         ///< The steps of the epoch.
  std::int64_t fewest_steps = 0;  ///< A lower bound on the steps of any plan.
  double padding = 0;             ///< The share of the batches' cost that is padding: 1 - real length / cost.
  double idle = 0;                ///< The share of time spent waiting for a step's costliest batch.
  double waste = 0;               ///< Both together: 1 - real length / (ranks x the sum of each step's highest cost).
  double repeat = 0;              ///< The share of its batch-mates that a sample meets again next epoch.
  double drift = 0;               ///< How far mean length strays along the epoch; nearly always under 2 if shuffled.
  double peak = 0;                ///< The largest share of a limit that a batch takes.

  /// Batches over a limit. This and the next three count broken promises, and so are 0 for the library's samplers. What
  /// a policy asked for is not among them, but counted below.
  std::int64_t over_budget = 0;
  std::int64_t missing = 0;       ///< Samples that are in no batch.
  std::int64_t duplicated = 0;    ///< How many times a sample came again.
  std::int64_t ragged_steps = 0;  ///< Steps in which some rank has no batch.

  std::int64_t fillers = 0;  ///< Repeats of weight 0, given to ranks for which no sample was left.
  std::int64_t skipped = 0;  ///< Samples left out by `oversize_policy::skip`.
  std::int64_t dropped = 0;  ///< Samples left out by `tail_policy::drop`.
  std::int64_t alone = 0;    ///< Samples over budget that `oversize_policy::alone` let through.

  std::string time_model{};             ///< What a batch's time was taken to be, in words.
  std::vector<std::string> warnings{};  ///< Sentences about what could be better.

  /// `waste` if a row of length d takes d + d * d / Q, where Q is the 99th percentile of the lengths.
  double waste_attention = 0;
  /// `waste` if a row of length d takes d + X, where X is a fifth of the median length.
  double waste_overhead = 0;
  /// The share of the variation in length that lies between updates: 0 if each is a fair sample, 1 if each holds one
  /// length.
  double length_bias = 0;

  std::int64_t updates = 0;               ///< How many times the optimiser runs.
  std::vector<source_figures> sources{};  ///< With `source_labels`, in the order in which they first appear.

  /// `length_bias` over any 8 updates in a row. Updates of one length in a random order give about 0.12.
  double window_bias = 0;
  /// How long the epoch takes under the time model, with its fixed part, in units of length.
  double time = 0;
  bool mixed_steps = false;  ///< Whether `step_lengths` has given each step all lengths.
};

/// What a batch costs under the time model, and how much of that is not padding.
struct batch_cost {
  double real = 0;  ///< The part of `cost` that is real length.
  double cost = 0;  ///< The whole cost, with the padding.
};

namespace detail {

/// Calls `visit(name, value)` for each figure but `sources`, under the name that JSON and Python give it.
template <class Visit>
void for_each_figure(const figures& all, const Visit& visit) {
  visit("samples", all.samples);
  visit("batches", all.batches);
  visit("steps", all.steps);
  visit("updates", all.updates);
  visit("fewest_steps", all.fewest_steps);
  visit("padding", all.padding);
  visit("idle", all.idle);
  visit("waste", all.waste);
  visit("waste_attention", all.waste_attention);
  visit("waste_overhead", all.waste_overhead);
  visit("length_bias", all.length_bias);
  visit("window_bias", all.window_bias);
  visit("repeat", all.repeat);
  visit("drift", all.drift);
  visit("peak", all.peak);
  visit("over_budget", all.over_budget);
  visit("missing", all.missing);
  visit("duplicated", all.duplicated);
  visit("ragged_steps", all.ragged_steps);
  visit("fillers", all.fillers);
  visit("skipped", all.skipped);
  visit("dropped", all.dropped);
  visit("alone", all.alone);
  visit("time", all.time);
  visit("mixed_steps", all.mixed_steps);
  visit("time_model", all.time_model);
  visit("warnings", all.warnings);
}

template <class Visit>
void for_each_figure(const source_figures& source, const Visit& visit) {
  visit("name", source.name);
  visit("samples", source.samples);
  visit("share", source.share);
  visit("length_share", source.length_share);
  visit("passes", source.passes);
}

}  // namespace detail

}  // namespace snugbatch
