#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/tuning/probe.hpp>
#include <snugbatch/tuning/probe_by_bytes.hpp>
#include <snugbatch/tuning/probe_by_search.hpp>

namespace snugbatch::detail {

/// The longest length at which one sample fits.
[[nodiscard]] inline double longest_that_fits(trial_runner& trials, std::optional<double> memory) {
  const double longest = trials.lengths().longest();
  if (trials.fits(1, longest)) {
    return longest;
  }
  if (trials.shortest() < longest && trials.fits(1, trials.shortest())) {
    return search_length(trials, 1, trials.shortest(), longest, trials.left() - 9).value_or(trials.shortest());
  }
  const std::optional<double> used = trials.log().back().memory;
  const double base = unit_base_of(memory.value_or(0));
  throw_model_too_large(concat("one sample of the shortest length, ", trials.shortest(),
                               used ? ", needs " + format_bytes(*used, base) : ", runs out of memory",
                               memory ? " and the device has " + format_bytes(*memory, base) : ""));
}

/// Runs the fullest batches that the limits allow, at `checks` lengths, and lowers the budget wherever one fails.
/// This is what keeps the limits safe where memory is noisy or does not follow the model.
inline void confirm(trial_runner& trials, tuned_limits& limits, double longest, int checks) {
  constexpr double golden = 0.381966;  // Steps of this size spread evenly however many there are.
  double cut = 0.01;
  for (int check = 0; check < checks && trials.left() > 0;) {
    const double along = check % 5 == 0 ? 1 : check % 5 == 1 ? 0 : std::fmod(check * golden, 1.0);
    const double aim = trials.real_at_most(std::lerp(trials.shortest(), longest, along * along));
    const std::int64_t count = trials.askable_count(std::floor(room_at(limits, aim)));
    const double reach = longest_for(limits, static_cast<double>(count));
    const double length = trials.askable(std::min(reach, longest));
    if (trials.fits(count, length)) {
      cut = std::max(cut / 2, 0.01);
      ++check;
      continue;
    }
    const double failed_budget = limits.max_padded * static_cast<double>(count) / room_at(limits, length);
    limits.max_padded = std::min(limits.max_padded, failed_budget) * (1 - cut);
    cut = std::min(2 * cut, 0.5);
  }
  if (cut > 0.1) {
    limits.warnings.push_back(concat("full batches still ran out of memory when the ", most_trials,
                                     " trials were used up, so the limits are not confirmed; check that each trial "
                                     "frees its memory, and raise `headroom`"));
  }
}

/// Where even the longest samples fitted `max_count` at a time, the memory was never reached, and nothing is taken.
inline void take_headroom(tuned_limits& limits, const trial_runner& trials, double longest, double headroom) {
  if (trials.most_that_fitted(longest) < trials.max_count() || !std::ranges::all_of(trials.log(), &trial::fitted)) {
    limits.max_padded *= 1 - headroom;
  }
}

/// None unless the trials were long enough to time, varied enough, and near enough to one model; a wrong time model
/// would be trusted.
[[nodiscard]] inline std::optional<row_time> time_model_of(const std::vector<trial>& trials) {
  constexpr std::size_t fewest_trials = 8;
  constexpr double shortest_timed = 1e-3;
  constexpr double largest_error = 0.2;
  std::vector<measurement> rows;
  for (const trial& seen : trials) {
    const bool warms_up = &seen == &trials.front();
    if (seen.fitted && !warms_up && seen.seconds > 0) rows.push_back({seen.count, seen.longest, seen.seconds});
  }
  const auto is_timed = [&](const measurement& row) { return row.value >= shortest_timed; };
  const auto is_valid = [](const measurement& row) { return problem_with(row, "time").empty(); };
  if (rows.size() < fewest_trials || std::ranges::count_if(rows, is_timed) * 2 < std::ssize(rows) ||
      !std::ranges::all_of(rows, is_valid) || confounded_terms(rows) != 0) {
    return std::nullopt;
  }
  const model_fit fit = fit_time(rows);
  // A time that hardly grows with the batch is that of something else, or of a device that was not waited for.
  const auto grows = [&](const measurement& row) {
    return fit.estimate().predict(static_cast<double>(row.count), row.longest) > 2 * fit.estimate().fixed;
  };
  return fit.error() <= largest_error && std::ranges::any_of(rows, grows) ? std::optional{fit.time_model()}
                                                                          : std::nullopt;
}

SNUGBATCH_INLINE probe_result run_probe(trial_function run, const length_profile& lengths, const probe_options& options,
                                        std::span<const double> real_lengths) {
  if (options.memory) {
    require_bytes("memory", *options.memory);
  }
  require_headroom(options.headroom);
  if (options.max_count < 1 || options.max_count > std::int64_t{1} << 32U) {
    throw_invalid_argument("`max_count` must be from 1 to 2^32, got ", options.max_count);
  }
  trial_runner trials{std::move(run), lengths, options.memory, options.max_count, real_lengths};
  const double longest = longest_that_fits(trials, options.memory);
  const bool reports_bytes =
      std::ranges::any_of(trials.log(), [](const trial& seen) { return seen.memory.has_value(); });

  std::optional<tuned_limits> limits;
  if (reports_bytes) {
    limits = probe_by_bytes(trials, longest, *options.memory, options.headroom);
  }
  if (limits) {
    confirm(trials, *limits, longest, 3);
  } else {
    limits = probe_by_search(trials, longest, trials.left() / 4);
    confirm(trials, *limits, longest, 15);
    take_headroom(*limits, trials, longest, options.headroom);
    if (reports_bytes) {
      limits->warnings.emplace_back(
          "the bytes reported do not predict which batches fit in `memory`, so the limits rest on which ones did");
    }
  }
  limits->max_padded = shortened(limits->max_padded * (1 + 1e-12), [](double number) { return std::floor(number); });
  limits->max_count = trials.askable_count(std::floor(room_at(*limits, trials.shortest())));
  if (longest == lengths.longest() && room_at(*limits, longest) < 1) {
    limits->warnings.push_back(
        concat("a sample of the longest length, ", longest,
               ", fitted alone, but with less than the headroom to spare; set `oversize` to alone or skip"));
  } else {
    warn_if_oversize(*limits, lengths.longest());
  }
  limits->time_model = time_model_of(trials.log());
  warning_teller{}.tell(limits->warnings);
  return {std::move(*limits), trials.log()};
}

}  // namespace snugbatch::detail
