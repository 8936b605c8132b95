#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/planning/options.hpp>

// The one list of settings. The flags, the Python keywords, the snippets that reports offer, and the refusal of an
// option that a sampler cannot honour all come from it.
namespace snugbatch::detail {

enum class option_group : std::uint8_t {
  limits,
  sampling,
  shapes,
  labels,
  buffer,   ///< For streams; the other samplers overlook it, so that one set of options can serve to compare them.
  streams,  ///< The other samplers refuse it.
};

struct option_entry {
  const char* name = "";
  option_group group = option_group::sampling;
  /// What stands for the value in `--help`, and the help itself. An option without help has no flag.
  const char* value_name = "";
  const char* help = "";
  /// The abilities that a sampler needs for it, and what a sampler without them does instead.
  unsigned needs = 0;
  const char* otherwise = "";
  /// False if it changes no batch of a plan, or of a window that is already read; a checkpoint then leaves it out.
  /// Any other needs a row in checkpoint/stored_options.hpp.
  bool replayed = true;
};

// clang-format off

/// Calls `visit(entry, member)` for each field of `runtime_limits`.
template <class Visit>
void for_each_limit(const Visit& visit) {
  using enum option_group;
  using fields = runtime_limits;
  visit({"max_padded", limits, "B", "Count x longest: Lhotse's max_duration, fairseq's max_tokens"}, &fields::max_padded);
  visit({"max_total", limits, "B", "The sum of the lengths"}, &fields::max_total);
  visit({"max_count", limits, "N", "The number of samples"}, &fields::max_count);
  visit({"max_padded_per_axis", limits, "A,B", "Count x longest on each axis; leave one empty for no limit"},
        &fields::max_padded_per_axis);
  visit({"max_total_per_axis", limits, "A,B", "The sum of the lengths on each axis; leave one empty for no limit"},
        &fields::max_total_per_axis);
  visit({"quadratic", limits, "Q", "Price a length d on the first axis as d + d*d/Q"}, &fields::quadratic);
  visit({"overhead", limits, "X", "Add X to each length on the first axis"}, &fields::overhead);
  visit({"cost", limits}, &fields::cost);
  visit({"max_cost", limits}, &fields::max_cost);
  visit({"time_model", sampling, "MODEL",
         "What to balance: linear, or Q,X,F for a batch that takes F + count x (X + d + d*d/Q); F may be left out"}, &fields::time_model);
}

/// Calls `visit(entry, member)` for each field of `sampler_options`, in their order, but for the columns of labels.
template <class Visit>
void for_each_option(const Visit& visit) {
  using enum option_group;
  using fields = sampler_options;
  visit({"world_size", sampling, "W", "GPUs, each with one batch a step (default 1)"}, &fields::world_size);
  visit({"seed", sampling, "S", "The seed of every random choice (default 0)"}, &fields::seed);
  visit({"shuffle", sampling, "", "The same plan in every epoch; bucketing sorts fully"}, &fields::shuffle);
  visit({"buckets", sampling, "POLICY", "auto (default), mass:N, count:N, width:X, ratio:R or edges:A,B,...",
         has_buckets, "has no buckets"}, &fields::buckets);
  visit({"max_repeat", sampling, "R", "The fraction of batch-mates that may meet again next epoch (default 0.05)",
         has_buckets, "has no buckets to widen"}, &fields::max_repeat);
  visit({"oversize", sampling, "POLICY", "For a sample over budget: error (default), skip or alone"}, &fields::oversize);
  visit({"tail", sampling, "POLICY", "At the end of the epoch: split (default), drop or uneven"}, &fields::tail);
  visit({"accumulate", sampling, "K", "Steps in one optimiser update (default 1)",
         balances, "does not balance ranks"}, &fields::accumulate);
  visit({"size_multiple", shapes, "M", "Make batch sizes multiples of M",
         pads, "makes one row of any number of samples"}, &fields::size_multiple);
  visit({"length_multiple", shapes, "L", "Round padded lengths, or each packed sample's, up to a multiple of L"}, &fields::length_multiple);
  visit({"max_shapes", shapes, "K", "Pad to at most K distinct shapes",
         has_buckets, "has no buckets to take shapes from"}, &fields::max_shapes);
  visit({"worst_first", sampling, "", "Start with the steps most likely to run out of memory",
         balances, "keeps its own order"}, &fields::worst_first);
  visit({.name = "weight", .group = shapes, .value_name = "BY",
         .help = "What counts in the loss: length (default) or samples", .replayed = false}, &fields::weight);
  visit({.name = "weight_axis", .group = shapes, .value_name = "A",
         .help = "The axis whose length counts in the loss, from 0", .replayed = false}, &fields::weight_axis);
  visit({.name = "buffer_size", .group = buffer, .value_name = "N",
         .help = "The most samples that a stream holds at once (default 20000)", .replayed = false}, &fields::buffer_size);
  visit({.name = "packing", .group = streams,
         .help = "Pack the stream instead of bucketing it", .replayed = false}, &fields::packing);
  visit({"sharded", streams}, &fields::sharded);
  visit({.name = "steps", .group = streams, .value_name = "N",
         .help = "Stop after N steps", .replayed = false}, &fields::steps);
  visit({"planner", sampling, "V", "The planner's version; 1 and 2 give the plans of snugbatch 0.1 and 0.2 (default: the newest)"},
        &fields::planner);
  visit({.name = "scale_by", .group = shapes, .value_name = "MEAN",
         .help = "Scale losses by the weight of each update, or of the epoch's mean update: auto (default), update or epoch",
         .replayed = false}, &fields::scale_by);
  visit({"sync_seed", streams}, &fields::sync_seed);
  visit({.name = "inexact_resume", .group = streams, .replayed = false}, &fields::inexact_resume);
  visit({"partition_by", labels, "UNIT", "What holds one label of the partition: a batch (default) or a whole step"},
        &fields::partition_by);
  visit({"proportions", labels, "A=P,B=Q", "Each source's share of an epoch"}, &fields::proportions);
  visit({"temperature", labels, "T", "Make the sources' shares proportional to size^(1/T)"}, &fields::temperature);
  visit({"proportions_by", labels, "UNIT", "What shares count: samples (default) or length"}, &fields::proportions_by);
  visit({"epoch_samples", labels, "N", "The samples that an epoch draws (default: as many as there are)"},
        &fields::epoch_samples);
  visit({"update_samples", labels, "N", "Make each update N samples of a plain shuffle, in as many steps as they need",
         splits, "forms its batches from the whole epoch"}, &fields::update_samples);
  visit({"step_lengths", sampling, "KIND", "A step's batches hold one length (matched) or all (mixed); auto (default) chooses by --time-model",
         balances | pads, "makes no steps of one length"}, &fields::step_lengths);
  visit({"rank_memory", sampling, "A,B,...", "Multiply each rank's budgets by its number, for GPUs of unequal memory",
         splits, "gives every rank the same kind of batch"}, &fields::rank_memory);
  visit({"rank_speed", sampling, "A,B,...", "Each rank's relative speed; a slow one gets smaller batches",
         splits, "gives every rank the same kind of batch"}, &fields::rank_speed);
  visit({"ramp", sampling, "START,N", "Grow the budgets from this share to the whole over the first N updates",
         balances, "keeps its own order"}, &fields::ramp);
  visit({"curriculum", sampling, "N", "Go from short to long samples in the first N epochs",
         balances | pads, "makes no steps of one length"}, &fields::curriculum);
  visit({"min_count", shapes, "N", "The fewest samples in a batch (default 1)"}, &fields::min_count);
}

// clang-format on

template <class Fields, class Value>
[[nodiscard]] bool is_set(const Fields& given, Value Fields::* field) {
  if constexpr (std::same_as<Value, cost_function>) {
    return static_cast<bool>(given.*field);
  } else {
    return given.*field != Fields{}.*field;
  }
}

/// A value as `parse_value` reads it.
template <class Value>
[[nodiscard]] std::string text_of(const Value& value) {
  if constexpr (named_choice<Value>) {
    return name_of(value);
  } else if constexpr (requires { value.to_string(); }) {
    return value.to_string();
  } else if constexpr (requires { value.has_value(); }) {
    return value ? text_of(*value) : std::string{};
  } else if constexpr (requires { typename Value::mapped_type; }) {
    std::string text;
    for (const auto& [name, each] : value) text += concat(text.empty() ? "" : ",", name, '=', each);
    return text;
  } else if constexpr (requires { value.front(); }) {
    std::string text;
    for (const auto& each : value) text += concat(&each == &value.front() ? "" : ",", text_of(each));
    return text;
  } else {
    return concat(value);
  }
}

}  // namespace snugbatch::detail
