#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include <snugbatch/tuning/batch_model.hpp>

namespace snugbatch::detail {

inline constexpr std::size_t term_count = 4;
using term_values = std::array<double, term_count>;

/// One bit for each of batch_model's terms, in order.
using term_set = unsigned;
inline constexpr term_set all_terms = 0b1111;
inline constexpr term_set batch_terms = 0b1110;

[[nodiscard]] inline term_values terms_at(double count, double longest) noexcept {
  return {1, count, count * longest, count * longest * longest};
}

[[nodiscard]] inline double dot(std::span<const double> left, std::span<const double> right) noexcept {
  double sum = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    sum += left[i] * right[i];
  }
  return sum;
}

/// Least squares on relative errors, over some of the terms and with no regard for signs.
struct subset_fit {
  term_set terms = 0;
  term_values coefficients{};
  double residual = 0;  ///< The sum of the squared relative errors.
  /// Changes of the coefficients that each add 1 to the residual, independently. The rest are zero.
  std::array<term_values, term_count> axes{};
};

[[nodiscard]] inline std::vector<double> relative_column(std::span<const measurement> rows, std::size_t term) {
  std::vector<double> column;
  for (const measurement& row : rows) {
    column.push_back(terms_at(static_cast<double>(row.count), row.longest)[term] / row.value);
  }
  return column;
}

/// Gram-Schmidt, since the normal equations would square a poor condition. Empty if the terms depend on one another.
[[nodiscard]] inline std::optional<subset_fit> fit_subset(std::span<const measurement> rows, term_set terms) {
  const auto subtract = [](std::span<double> from, double factor, std::span<const double> other) {
    for (std::size_t i = 0; i < from.size(); ++i) {
      from[i] -= factor * other[i];
    }
  };
  subset_fit fit{.terms = terms};
  std::array<std::vector<double>, term_count> basis;
  std::vector<double> unexplained(rows.size(), 1.0);
  for (std::size_t term = 0; term < term_count; ++term) {
    if ((terms >> term & 1U) == 0) {
      continue;
    }
    std::vector<double>& column = basis[term] = relative_column(rows, term);
    term_values& axis = fit.axes[term];
    axis[term] = 1;
    const double norm = std::sqrt(dot(column, column));
    for (std::size_t earlier = 0; earlier < term; ++earlier) {
      if (!basis[earlier].empty()) {
        const double overlap = dot(column, basis[earlier]);
        subtract(column, overlap, basis[earlier]);
        subtract(axis, overlap, fit.axes[earlier]);
      }
    }
    const double own = std::sqrt(dot(column, column));
    if (!(own > 1e-7 * norm)) {
      return std::nullopt;
    }
    std::ranges::for_each(column, [own](double& entry) { entry /= own; });
    std::ranges::for_each(axis, [own](double& entry) { entry /= own; });
    const double explained = dot(unexplained, column);
    subtract(unexplained, explained, column);
    subtract(fit.coefficients, -explained, axis);
  }
  fit.residual = dot(unexplained, unexplained);
  return fit;
}

/// Student's t at 99.99%, one-sided, by the Cornish-Fisher series. It falls short below 3 degrees of freedom.
[[nodiscard]] inline double confidence_factor(double freedom) noexcept {
  return 3.719 + (13.79 + (45.74 + 114.2 / freedom) / freedom) / freedom;
}

/// Every model without a negative term that the measurements do not rule out. With only four terms, each question
/// about that set is answered exactly by trying every subset of them, also where the terms cannot be told apart.
class plausible_models {
 public:
  static constexpr double assumed_noise = 0.02;  ///< Where there are too few measurements to show their noise.

  /// `known_noise` is the relative standard deviation of a measurement; without it the residuals tell.
  plausible_models(std::span<const measurement> rows, term_set terms, std::optional<double> known_noise = {}) {
    int rank = 0;
    double least = std::numeric_limits<double>::max();
    for (term_set subset = 1; subset <= all_terms; ++subset) {
      if (const auto fit = (subset & ~terms) == 0 ? fit_subset(rows, subset) : std::nullopt) {
        fits_.push_back(*fit);
        rank = std::max(rank, std::popcount(subset));
        least = has_no_negative(fit->coefficients) ? std::min(least, fit->residual) : least;
      }
    }
    const double freedom = static_cast<double>(rows.size()) - rank;
    noise_is_assumed_ = !known_noise && freedom < 1;
    // The floor keeps rounding errors from deciding anything when the data are exact.
    const double seen = freedom < 1 ? assumed_noise : std::max(std::sqrt(least / freedom), 1e-6);
    const double noise = known_noise.value_or(seen);
    const double margin = noise * confidence_factor(known_noise || freedom < 1 ? 1e9 : freedom);
    most_residual_ = least + margin * margin;

    // A term is kept only if it earns its place by two standard errors. Ties go to the ordinary linear model.
    double best = std::numeric_limits<double>::max();
    for (const subset_fit& fit : fits_) {
      const double terms_used = std::popcount(fit.terms) - ((fit.terms & 0b0100U) != 0 ? 1e-3 : 0);
      const double score = fit.residual / (noise * noise) + 4 * terms_used;
      if (has_no_negative(fit.coefficients) && fit.residual <= most_residual_ && score < best) {
        best = score;
        estimate_ = as_model(fit.coefficients);
      }
    }
  }

  [[nodiscard]] const batch_model& estimate() const noexcept { return estimate_; }
  [[nodiscard]] bool noise_is_assumed() const noexcept { return noise_is_assumed_; }

  /// The smallest fixed part among the best fits of each subset of terms that is plausible.
  [[nodiscard]] double least_fixed() const noexcept {
    double least = estimate_.fixed;
    for (const subset_fit& fit : fits_) {
      if (fit.residual <= most_residual_ && has_no_negative(fit.coefficients)) {
        least = std::min(least, fit.coefficients[0]);
      }
    }
    return least;
  }

  /// The one that charges this batch most.
  [[nodiscard]] batch_model dearest(double count, double longest) const noexcept {
    const term_values at = terms_at(count, longest);
    batch_model found = estimate_;
    double highest = estimate_.predict(count, longest);
    for (const subset_fit& fit : fits_) {
      if (fit.residual > most_residual_) {
        continue;
      }
      term_values slopes{};
      std::ranges::transform(fit.axes, slopes.begin(), [&](const term_values& axis) { return dot(axis, at); });
      const double steepness = dot(slopes, slopes);
      const double stride = steepness > 0 ? std::sqrt((most_residual_ - fit.residual) / steepness) : 0;
      term_values moved = fit.coefficients;
      for (std::size_t axis = 0; axis < term_count; ++axis) {
        for (std::size_t term = 0; term < term_count; ++term) {
          moved[term] += stride * slopes[axis] * fit.axes[axis][term];
        }
      }
      if (const double value = dot(moved, at); value > highest && has_no_negative(moved)) {
        highest = value;
        found = as_model(moved);
      }
    }
    return found;
  }

 private:
  [[nodiscard]] static bool has_no_negative(const term_values& values) noexcept {
    return std::ranges::min(values) >= 0;
  }
  [[nodiscard]] static batch_model as_model(const term_values& values) noexcept {
    return {values[0], values[1], values[2], values[3]};
  }

  std::vector<subset_fit> fits_;
  batch_model estimate_;
  double most_residual_ = 0;
  bool noise_is_assumed_ = false;
};

/// The terms that the others can mimic on these measurements to within 1.5%, which is less than ordinary noise.
[[nodiscard]] inline term_set confounded_terms(std::span<const measurement> rows) {
  term_set confounded = 0;
  for (term_set subset = 1; subset <= all_terms; ++subset) {
    const std::optional<subset_fit> fit = fit_subset(rows, subset);
    for (std::size_t term = 0; term < term_count; ++term) {
      const term_set bit = 1U << term;
      if ((subset & bit) == 0) {
        continue;
      }
      if (fit) {
        const std::vector<double> column = relative_column(rows, term);
        double variance = 0;
        for (const term_values& axis : fit->axes) {
          variance += axis[term] * axis[term];
        }
        confounded |= variance * dot(column, column) * 0.015 * 0.015 > 1 ? bit : 0;
      } else if (fit_subset(rows, subset & ~bit)) {
        confounded |= bit;
      }
    }
  }
  return confounded;
}

}  // namespace snugbatch::detail
