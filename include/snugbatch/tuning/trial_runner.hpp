#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/tuning/length_profile.hpp>
#include <snugbatch/tuning/trials.hpp>

namespace snugbatch::detail {

/// Runs the user's function and remembers what it said.
class trial_runner {
 public:
  trial_runner(trial_function run, const length_profile& lengths, std::optional<double> memory, std::int64_t max_count,
               std::span<const double> real_lengths)
      : run_{std::move(run)}, lengths_{lengths}, memory_{memory}, max_count_{max_count}, real_lengths_{real_lengths} {}

  bool fits(std::int64_t count, double longest) {
    const auto start = std::chrono::steady_clock::now();
    const trial_answer answer = run_(count, longest);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (answer.memory && !memory_) {
      throw_invalid_argument("the probed function returned ", *answer.memory,
                             " bytes, but `memory` is not set; set it, or return whether the batch fitted");
    }
    if (answer.memory && !(*answer.memory >= 1e-30 && *answer.memory <= 1e30)) {
      throw_invalid_argument("the probed function must return a positive number of bytes, got ", *answer.memory,
                             " for count ", count, " and longest ", longest);
    }
    log_.push_back({count, longest, answer.memory ? *answer.memory <= *memory_ : answer.ran, answer.memory,
                    answer.seconds.value_or(took.count())});
    return log_.back().fitted;
  }

  [[nodiscard]] const std::vector<trial>& log() const noexcept { return log_; }
  [[nodiscard]] int left() const noexcept { return most_trials - static_cast<int>(log_.size()); }
  [[nodiscard]] const length_profile& lengths() const noexcept { return lengths_; }
  [[nodiscard]] std::int64_t max_count() const noexcept { return max_count_; }
  [[nodiscard]] double shortest() const noexcept { return lengths_.shortest_positive(); }

  /// The nearest length, no longer than `length`, that the function can be asked about.
  [[nodiscard]] double askable(double length) const noexcept {
    return std::max(real_at_most(lengths_.whole() ? std::floor(length) : length), shortest());
  }

  /// The next length that the function can be asked about. It is `length` itself if there is no gap between them.
  [[nodiscard]] double askable_above(double length) const noexcept {
    if (real_lengths_.empty()) return lengths_.whole() ? std::floor(length) + 1 : length;
    const auto above = std::ranges::upper_bound(real_lengths_, length);
    return above == real_lengths_.end() ? std::numeric_limits<double>::max() : *above;
  }

  /// Where trials run on real samples, the nearest of their lengths that is no longer.
  [[nodiscard]] double real_at_most(double length) const noexcept {
    const auto above = std::ranges::upper_bound(real_lengths_, length);
    return above == real_lengths_.begin() ? length : *std::prev(above);
  }

  [[nodiscard]] std::int64_t askable_count(double count) const noexcept {
    return static_cast<std::int64_t>(std::clamp(count, 1.0, static_cast<double>(max_count_)));
  }

  /// Lengths from `longest` down, spread so that each term of the model leads at one of them.
  [[nodiscard]] std::vector<double> anchors(double longest) const {
    std::vector<double> found{longest};
    for (const double along : {0.45, 0.15, 0.03, 0.0}) {
      const double length = askable(std::lerp(shortest(), longest, along));
      if (length < found.back()) {
        found.push_back(length);
      }
    }
    return found;
  }

  /// The most samples that have fitted at this length or a longer one.
  [[nodiscard]] std::int64_t most_that_fitted(double length) const noexcept {
    std::int64_t most = 0;
    for (const trial& seen : log_) {
      most = seen.fitted && seen.longest >= length ? std::max(most, seen.count) : most;
    }
    return most;
  }

  /// The fewest samples above `count` that have failed at this length or a shorter one; past max_count if none has.
  [[nodiscard]] std::int64_t fewest_that_failed(double length, std::int64_t count) const noexcept {
    std::int64_t fewest = max_count_ + 1;
    for (const trial& seen : log_) {
      fewest = !seen.fitted && seen.longest <= length && seen.count > count ? std::min(fewest, seen.count) : fewest;
    }
    return fewest;
  }

 private:
  trial_function run_;
  length_profile lengths_;
  std::optional<double> memory_;
  std::int64_t max_count_;
  std::span<const double> real_lengths_;
  std::vector<trial> log_;
};

}  // namespace snugbatch::detail
