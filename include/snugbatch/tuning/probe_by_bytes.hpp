#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/tuning/fit.hpp>
#include <snugbatch/tuning/regression.hpp>
#include <snugbatch/tuning/trial_runner.hpp>

// Probing with a function that reports bytes: fit what is known, aim the next batch with the fit, and repeat.
namespace snugbatch::detail {

/// Small batches are left out once there are enough others: their peak often lies elsewhere, in the optimiser's step.
[[nodiscard]] inline memory_fit fit_trials(const trial_runner& trials, double memory) {
  std::vector<measurement> all;
  for (const trial& seen : trials.log()) {
    if (seen.memory) {
      all.push_back({seen.count, seen.longest, *seen.memory});
    }
  }
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &measurement::value);
  const double heavy = std::lerp(lowest.value, std::min(highest.value, memory), 0.3);
  std::vector<measurement> kept = all;
  std::erase_if(kept, [&](const measurement& row) { return row.value < heavy; });
  return fit_memory(kept.size() >= 8 ? kept : all);
}

/// Runs a batch of this length that takes about `fill` of the room for batches, growing towards it by steps.
inline void measure_near(trial_runner& trials, double length, double fill, double memory, int spare) {
  constexpr double growth = 8;
  for (bool aimed = false; !aimed && trials.left() > spare;) {
    const batch_model model = fit_trials(trials, memory).estimate();
    const double each = model.sample_cost(length);
    const std::int64_t fitted = trials.most_that_fitted(length);
    const std::int64_t failed = trials.fewest_that_failed(length, fitted);
    const double wanted = each > 0 ? fill * (memory - model.fixed) / each : static_cast<double>(trials.max_count());
    std::int64_t count = trials.askable_count(std::min(wanted, growth * static_cast<double>(fitted)));
    aimed = count == trials.askable_count(wanted);
    // Single samples cannot tell the fixed part from their own, so the fit may see no room for a second.
    if (count == 1 && failed > 2 && trials.most_that_fitted(0) == 1) {
      count = 2;
      aimed = false;
    }
    if (count >= failed) {
      count = (fitted + failed) / 2;
      aimed = true;
    }
    if (!trials.fits(count, length) && !trials.log().back().memory && count > fitted + 1) {
      aimed = false;
    }
  }
}

/// Empty if a batch ran out of memory that the measurements say should have fitted: they are then no guide.
[[nodiscard]] inline std::optional<tuned_limits> probe_by_bytes(trial_runner& trials, double longest, double memory,
                                                                double headroom) {
  constexpr int spare = most_trials - 40;
  const length_profile& data = trials.lengths();
  const length_profile covered = longest < data.longest() ? length_profile{data.shortest(), longest} : data;
  const std::vector<double> anchors = trials.anchors(longest);
  if (!trials.fits(1, trials.shortest()) || !trials.log().back().memory) {
    return std::nullopt;
  }
  for (int round = 0; trials.left() > spare; ++round) {
    for (const double length : anchors) {
      measure_near(trials, length, round == 0 ? 0.5 : 0.92, memory, spare);
      const memory_fit fit = fit_trials(trials, memory);
      const auto was_a_surprise = [&](const trial& seen) {
        return !seen.fitted && !seen.memory && fit.upper_bound(static_cast<double>(seen.count), seen.longest) < memory;
      };
      if (std::ranges::any_of(trials.log(), was_a_surprise)) {
        return std::nullopt;
      }
    }
    const memory_fit fit = fit_trials(trials, memory);
    const auto is_settled = [&](double length) {
      const auto count = static_cast<double>(trials.most_that_fitted(length));
      return fit.upper_bound(count, length) < 1.03 * fit.estimate().predict(count, length);
    };
    if (round >= 1 && fit.measurements().size() >= 8 && std::ranges::all_of(anchors, is_settled)) {
      break;
    }
  }
  const memory_fit fit = fit_trials(trials, memory);
  if (fit.upper_bound(1, trials.shortest()) >= memory * (1 - headroom)) {
    return std::nullopt;
  }
  const hushed_warnings hushed;
  tuned_limits limits = fit.limits(covered, memory, headroom);
  limits.warnings.clear();  // They advise on taking measurements, which here was not the caller's job.
  return limits;
}

}  // namespace snugbatch::detail
