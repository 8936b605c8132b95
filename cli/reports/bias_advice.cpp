#include <optional>

#include "cli/flags/snippets.hpp"
#include "cli/output/text.hpp"
#include "cli/planning/comparison.hpp"
#include "cli/reports/plan_report.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::int64_t advised_steps = 4;

/// The limits, with each budget cut to the part that one of the advised steps gets.
runtime_limits shared_among_steps(const runtime_limits& limits) {
  const auto part = [](std::optional<double> budget) {
    return budget ? std::optional{*budget / advised_steps} : budget;
  };
  runtime_limits parts = limits;
  parts.max_padded = part(limits.max_padded);
  parts.max_total = part(limits.max_total);
  if (limits.max_count) parts.max_count = *limits.max_count / advised_steps;
  for (std::optional<double>& budget : parts.max_padded_per_axis) budget = part(budget);
  for (std::optional<double>& budget : parts.max_total_per_axis) budget = part(budget);
  return parts;
}

bool holds_the_longest(const runtime_limits& limits, const sampler_options& options, const input_summary& input) {
  if (limits.max_count && *limits.max_count < options.size_multiple) return false;
  return detail::limit_set_of(limits).fits(options.min_count,
                                           detail::round_up(input.longest(), options.length_multiple.value_or(0)));
}

std::string mixing_advice(const figures& result, const figures& mixed, const plan_settings& settings) {
  const row_time* rows = detail::as_row_time(settings.limits.time_model);
  return detail::concat(
      " With --step-lengths mixed instead, the bias is ", fixed(mixed.length_bias, 3), " and an epoch takes ",
      fixed(relative_time(mixed, result), 3), " times as long",
      rows != nullptr && rows->fixed ? "." : ", by a guess at the time; snugbatch tune measures a --time-model.");
}

}  // namespace

std::string bias_advice(const figures& result, const plan_settings& settings, const input_summary& input,
                        const figures* mixed) {
  const sampler_options& options = settings.options;
  if (result.length_bias < mostly_one_length || !options.shuffle || options.update_samples ||
      settings.epoch < options.curriculum)
    return {};
  const runtime_limits smaller = shared_among_steps(settings.limits);
  const bool same_size = holds_the_longest(smaller, options, input);
  const bool can_accumulate = !settings.kind || detail::can(*settings.kind, detail::balances);
  return detail::concat(
      "Each update holds samples of about one length, which can raise the loss. For fair updates ",
      same_size ? "of the same size" : "of four times the size", ", use ", can_accumulate ? "" : "--sampler bucketing ",
      same_size ? flags_of({.limits = smaller}) + ' ' : "", "--accumulate ", advised_steps * options.accumulate,
      ", unless the model has batch normalisation.", mixed != nullptr ? mixing_advice(result, *mixed, settings) : "");
}

}  // namespace snugbatch::cli
