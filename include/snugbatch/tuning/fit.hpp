#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/tuning/batch_model.hpp>
#include <snugbatch/tuning/bytes.hpp>
#include <snugbatch/tuning/devices.hpp>
#include <snugbatch/tuning/length_profile.hpp>
#include <snugbatch/tuning/tuned_limits.hpp>

namespace snugbatch {
namespace detail {

class plausible_models;

/// What is wrong with a measurement; empty if nothing is. The bounds keep every product in the fit finite.
[[nodiscard]] inline std::string problem_with(const measurement& row, std::string_view quantity) {
  if (row.count < 1) {
    return concat("count must be 1 or more, got ", row.count);
  }
  if (!(row.longest >= 1e-30 && row.longest <= 1e30)) {
    return concat("longest must be a positive length (1e-30 to 1e30), got ", row.longest);
  }
  if (!(row.value >= 1e-30 && row.value <= 1e30)) {
    return concat(quantity, " must be positive (1e-30 to 1e30), got ", row.value);
  }
  return {};
}

}  // namespace detail

/// A batch_model fitted to measurements by least squares on their relative errors, with no negative term.
/// A term that the measurements do not call for is 0. Made by fit_time(), and as a memory_fit by fit_memory().
class model_fit {
 public:
  /// The best guess, which is too low half of the time. It leaves out any term that does not stand two standard errors
  /// clear of the noise.
  [[nodiscard]] const batch_model& estimate() const noexcept;

  /// For a fit of time: the estimate in the form that a checkpoint can store, for `balance_by`.
  [[nodiscard]] row_time time_model() const {
    return detail::as_rows(estimate(), std::ranges::max(rows_, {}, &measurement::longest).longest);
  }

  /// The root mean square of the estimate's relative errors.
  [[nodiscard]] double error() const noexcept { return error_; }
  /// The largest of the estimate's relative errors.
  [[nodiscard]] double worst_error() const noexcept { return worst_error_; }

  /// The measurements that were fitted.
  [[nodiscard]] const std::vector<measurement>& measurements() const noexcept { return rows_; }

  /// What the measurements leave in doubt, whatever the data.
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept { return warnings_; }

 private:
  friend class memory_fit;
  friend model_fit fit_time(std::vector<measurement> measurements);

  model_fit(std::vector<measurement> measurements, std::string_view quantity);

  std::vector<measurement> rows_;
  std::shared_ptr<const detail::plausible_models> models_;
  double error_ = 0;
  double worst_error_ = 0;
  double lift_ = 1;  ///< The factor that raises the estimate to or above every measurement.
  std::vector<std::string> warnings_;
};

/// A fit of memory, which also knows how high the truth may lie.
class memory_fit : public model_fit {
 public:
  /// The most that this batch may need: the highest of any model that the measurements do not rule out (at 99.99%
  /// confidence), and no less than the estimate once that is raised above every measurement.
  [[nodiscard]] double upper_bound(double count, double longest) const noexcept;

  /// Limits under which no batch of these lengths has an upper_bound() above `memory`, or an estimate above `memory`
  /// less its `headroom`, and which take the fewest batches. Throws model_too_large_error if the fixed part leaves no
  /// room.
  [[nodiscard]] tuned_limits limits(const length_profile& lengths, double memory,
                                    double headroom = default_headroom) const;

 private:
  friend memory_fit fit_memory(std::vector<measurement> measurements);

  explicit memory_fit(std::vector<measurement> measurements) : model_fit{std::move(measurements), "memory"} {}

  void add_reach_warnings(tuned_limits& found, const length_profile& lengths, double memory) const;
};

/// Fits peak memory in bytes. Throws std::invalid_argument for fewer than two measurements, or one that is not
/// positive.
[[nodiscard]] inline memory_fit fit_memory(std::vector<measurement> measurements) {
  return memory_fit{std::move(measurements)};
}

/// Fits step times, in any unit, for `balance_by(fit.time_model())`. Throws as fit_memory() does.
[[nodiscard]] inline model_fit fit_time(std::vector<measurement> measurements) {
  return {std::move(measurements), "time"};
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/tuning/fit_impl.hpp>
#endif
