#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/tuning/cover.hpp>
#include <snugbatch/tuning/fit.hpp>
#include <snugbatch/tuning/regression.hpp>

namespace snugbatch {

namespace detail {

[[nodiscard]] inline std::vector<measurement> checked(std::vector<measurement> rows, std::string_view quantity) {
  if (rows.size() < 2) {
    throw_invalid_argument("a fit needs at least 2 measurements, got ", rows.size(),
                           "; take about 30, of small and large batches at lengths from the shortest to the longest");
  }
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (const std::string problem = problem_with(rows[index], quantity); !problem.empty()) {
      throw_invalid_argument("measurement ", index, ": ", problem);
    }
  }
  return rows;
}

[[nodiscard]] inline std::string confounded_warning(term_set confounded) {
  constexpr std::array<std::string_view, term_count> names{"fixed", "per-sample", "linear", "quadratic"};
  std::string listed;
  for (std::size_t term = 0; term < term_count; ++term) {
    if ((confounded >> term & 1U) != 0) {
      listed += concat(listed.empty() ? "" : (confounded >> term) == 1 ? " and " : ", ", names[term]);
    }
  }
  return concat("the measurements cannot tell the terms apart (", listed,
                "); measure a small and a large batch at each of three or more very different lengths");
}

/// The share of a batch that one sample may take, if no plausible model is to need more than `memory`.
/// Each round moves to the count at which the dearest model so far fills the memory (Dinkelbach's method).
/// Negative if not even a sliver of a sample is sure to fit.
[[nodiscard]] inline double safe_share(const plausible_models& models, double memory, double length) {
  double share = 1e-15;
  for (int round = 0; round < 50; ++round) {
    const batch_model dearest = models.dearest(1 / share, length);
    if (dearest.fixed >= memory) {
      return -1;
    }
    const double next = dearest.sample_cost(length) / (memory - dearest.fixed);
    if (next <= share * (1 + 1e-6)) {
      break;
    }
    share = next;
  }
  return share;
}

}  // namespace detail

SNUGBATCH_INLINE model_fit::model_fit(std::vector<measurement> measurements, std::string_view quantity)
    : rows_{detail::checked(std::move(measurements), quantity)},
      models_{std::make_shared<const detail::plausible_models>(rows_, detail::all_terms)} {
  measurement worst;
  for (const measurement& row : rows_) {
    const double miss = estimate().predict(static_cast<double>(row.count), row.longest) / row.value - 1;
    error_ += miss * miss;
    lift_ = std::max(lift_, 1 / (1 + miss));
    if (std::abs(miss) >= worst_error_) {
      worst_error_ = std::abs(miss);
      worst = row;
    }
  }
  error_ = std::sqrt(error_ / static_cast<double>(rows_.size()));
  if (const detail::term_set confounded = detail::confounded_terms(rows_); confounded != 0) {
    warnings_.push_back(detail::confounded_warning(confounded));
  }
  if (rows_.size() < 8) {
    warnings_.push_back(detail::concat(rows_.size(), " measurements are too few to show how noisy they are",
                                       models_->noise_is_assumed() ? ", so 2% is assumed" : "", "; take about 30"));
  }
  if (worst_error_ > 0.15) {
    warnings_.push_back(detail::concat("the model misses the measurement at count ", worst.count, " and longest ",
                                       worst.longest, " by ", detail::percent(worst_error_),
                                       "; measure it again, after a warm-up step"));
  }
}

SNUGBATCH_INLINE const batch_model& model_fit::estimate() const noexcept { return models_->estimate(); }

SNUGBATCH_INLINE double memory_fit::upper_bound(double count, double longest) const noexcept {
  return std::max(models_->dearest(count, longest).predict(count, longest), lift_ * estimate().predict(count, longest));
}

SNUGBATCH_INLINE tuned_limits memory_fit::limits(const length_profile& lengths, double memory, double headroom) const {
  detail::require_bytes("memory", memory);
  detail::require_headroom(headroom);
  if (models_->least_fixed() >= memory) {
    check_fits(estimate().fixed, memory);
  }
  const batch_model lifted = detail::scaled(estimate(), std::max(lift_, 1 / (1 - headroom)));
  const auto share_at = [&](double length) {
    const double plausible = detail::safe_share(*models_, memory, length);
    if (plausible < 0 || lifted.fixed >= memory) {
      detail::throw_invalid_argument(
          "no batch is sure to fit: the fixed part may be as much as ", detail::format_bytes(upper_bound(0, 0)),
          ", and `memory` less `headroom` is ", detail::format_bytes(memory * (1 - headroom)),
          "; add measurements of single short samples, or use a device that fits, the CPU or a smaller model");
    }
    return std::max(plausible, lifted.sample_cost(length) / (memory - lifted.fixed));
  };
  const batch_model share = detail::tightest_cover(lengths, lengths.shortest(), lengths.longest(), share_at, true);
  tuned_limits found = detail::limits_from_share(share, lengths.longest());
  found.warnings = warnings();
  add_reach_warnings(found, lengths, memory);
  detail::warn_if_oversize(found, lengths.longest());
  detail::warning_teller{}.tell(found.warnings);
  return found;
}

SNUGBATCH_INLINE void memory_fit::add_reach_warnings(tuned_limits& found, const length_profile& lengths,
                                                     double memory) const {
  const auto [shortest, longest] = std::ranges::minmax(rows_, {}, &measurement::longest);
  if (longest.longest < lengths.longest() * (1 - 1e-3)) {
    found.warnings.push_back(detail::concat("the measurements do not reach the data's longest sample: they stop at ",
                                            longest.longest, " and it is ", lengths.longest(),
                                            "; the limits extrapolate, so measure a batch of that length"));
  }
  if (shortest.longest > lengths.longest()) {
    found.warnings.push_back(detail::concat("every measurement is longer than the data's longest sample, ",
                                            lengths.longest(), "; check that both are in the same unit"));
  }
  if (const double highest = std::ranges::max(rows_, {}, &measurement::value).value; highest < memory / 3) {
    found.warnings.push_back(detail::concat("the largest measurement, ", detail::format_bytes(highest), ", is only ",
                                            detail::percent(highest / memory),
                                            " of `memory`; check that it is in bytes, and measure fuller batches"));
  }
  for (const double length : {lengths.mean(), lengths.shortest_positive()}) {
    const double count = detail::room_at(found, length);
    const double expected = estimate().predict(count, length);
    if (upper_bound(count, length) > 1.25 * expected) {
      found.warnings.push_back(detail::concat("the measurements say little about full batches of length ",
                                              detail::rounded(length), ", so those are held to about ",
                                              detail::percent(expected / memory), " of `memory`; measure some"));
      break;
    }
  }
}

}  // namespace snugbatch
