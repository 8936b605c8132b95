#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/tuning/cover.hpp>
#include <snugbatch/tuning/regression.hpp>
#include <snugbatch/tuning/trial_runner.hpp>
#include <snugbatch/tuning/tuned_limits.hpp>

// Probing with fits-or-not answers. At a few lengths it finds a batch that only just fits. All of those take the same
// memory, so they are measurements of one value, and the ordinary fit draws the boundary through them.
namespace snugbatch::detail {

/// A search stops once the batch that failed is no more than this much bigger than the one that fitted.
inline constexpr double search_precision = 1.015;

/// The longest length in (low, high) at which `count` samples are seen to fit, while more than `spare` trials are left.
[[nodiscard]] inline std::optional<double> search_length(trial_runner& trials, std::int64_t count, double low,
                                                         double high, int spare) {
  std::optional<double> found;
  while (trials.left() > spare && high > low * search_precision) {
    const double middle = std::max(trials.askable(std::sqrt(low * high)), trials.askable_above(low));
    if (middle >= high) {
      break;
    }
    if (trials.fits(count, middle)) {
      found = low = middle;
    } else {
      high = middle;
    }
  }
  return found;
}

/// A batch of about this length that only just fits. It strides from `guess` until the answer changes, then bisects.
[[nodiscard]] inline measurement search_count(trial_runner& trials, double length, double guess, double stride,
                                              int spare) {
  std::int64_t low = std::max<std::int64_t>(trials.most_that_fitted(length), 1);
  std::int64_t high = trials.fewest_that_failed(length, low);
  const auto gap = [&] { return static_cast<double>(high) / static_cast<double>(low); };
  while (trials.left() > spare && high > low + 1 && (gap() > search_precision || high > trials.max_count())) {
    if (high <= trials.max_count() && !(guess > static_cast<double>(low) && guess < static_cast<double>(high))) {
      guess = static_cast<double>(low) * std::sqrt(gap());
      stride = gap();
    }
    const std::int64_t count = std::clamp(trials.askable_count(std::round(guess)), low + 1, high - 1);
    const bool fitted = trials.fits(count, length);
    (fitted ? low : high) = count;
    guess = static_cast<double>(count) * (fitted ? stride : 1 / stride);
    stride = high > trials.max_count() ? std::min(stride * stride, 4.0) : stride * stride;
  }
  // Between small counts the boundary is found by length instead: one more sample, a little shorter.
  if (high == low + 1 && high <= trials.max_count()) {
    const double from = std::max(length / (gap() * gap()), trials.shortest());
    if (const auto shorter =
            gap() > 2 * search_precision - 1 ? search_length(trials, high, from, length, spare) : std::nullopt) {
      return {high, *shorter, 1};
    }
  }
  return {low, length, 1};
}

/// Limits with no headroom for lengths up to `longest`, at which one sample is known to fit.
[[nodiscard]] inline tuned_limits probe_by_search(trial_runner& trials, double longest, int spare) {
  constexpr double boundary_noise = 0.001;  // Small, since every point errs on the safe side already.
  const std::vector<double> anchors = trials.anchors(longest);
  std::vector<measurement> boundary;
  double shortest = trials.shortest();
  for (std::size_t index = 0; index < anchors.size(); ++index) {
    const double length = anchors[index];
    // Later searches start from a good guess, and are sure of this many trials each.
    const int keep = spare + std::min(7, (trials.left() - spare) / 6) * static_cast<int>(anchors.size() - 1 - index);
    if (boundary.empty()) {
      boundary.push_back(search_count(trials, length, 4, 4, keep));
    } else {
      const batch_model so_far = plausible_models{boundary, batch_terms, boundary_noise}.estimate();
      boundary.push_back(search_count(trials, length, 1 / so_far.sample_cost(length), index < 3 ? 1.2 : 1.06, keep));
    }
    if (measurement& last = boundary.back(); last.count == trials.max_count()) {
      // From here down the count is the limit, and memory is not.
      const double failed = index == 0 ? last.longest : anchors[index - 1];
      shortest = last.longest = search_length(trials, last.count, last.longest, failed, spare).value_or(last.longest);
      break;
    }
  }
  if (longest < trials.lengths().longest()) {
    boundary.push_back({1, longest, 1});
  }
  const plausible_models models{boundary, batch_terms, boundary_noise};
  double lift = 1;
  for (const measurement& point : boundary) {
    lift = std::max(lift, 1 / models.estimate().predict(static_cast<double>(point.count), point.longest));
  }
  const auto share_at = [&](double length) {
    const double fitted =
        std::max(models.dearest(1, length).sample_cost(length), lift * models.estimate().sample_cost(length));
    // What was seen to fit needs no margin, only enough slack to outlast the rounding of the limits.
    return std::min(fitted, (1 - 1e-3) / static_cast<double>(trials.most_that_fitted(length)));
  };
  return limits_from_share(tightest_cover(trials.lengths(), shortest, longest, share_at, false), longest);
}

}  // namespace snugbatch::detail
