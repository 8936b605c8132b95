#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <snugbatch/constraints/cost_models.hpp>
#include <snugbatch/constraints/size_table.hpp>
#include <snugbatch/core/batch_shape.hpp>
#include <snugbatch/core/indices.hpp>

namespace snugbatch::detail {

/// Checkpoints store these numbers.
enum class term_kind : std::uint8_t { padded = 0, total = 1, count = 2, user = 3, time = 4, row_time = 5, table = 6 };

[[nodiscard]] inline bool within_budget(double load) noexcept { return load <= 1 + slack; }

/// One limit, or the time model.
struct limit_term {
  term_kind kind = term_kind::padded;
  double budget = 1;
  cost_options options{};
  cost_function function{};
  size_table sizes{};
  bool timed = false;             ///< Its lengths were given as durations.
  std::optional<double> fixed{};  ///< Of a `row_time`. It is the same for all batches, so `cost` leaves it out.

  [[nodiscard]] bool is_users() const noexcept { return kind == term_kind::user || kind == term_kind::time; }
  /// Whether only a batch's size and longest lengths are known to matter to it.
  [[nodiscard]] bool is_padded() const noexcept {
    return kind == term_kind::padded || kind == term_kind::count || kind == term_kind::table;
  }
  [[nodiscard]] bool suits_packing() const noexcept { return kind == term_kind::total || kind == term_kind::count; }
  [[nodiscard]] bool is_limit() const noexcept { return kind != term_kind::time && kind != term_kind::row_time; }

  [[nodiscard]] double cost(const batch_shape& shape) const {
    if (kind == term_kind::padded || kind == term_kind::row_time) return padded_cost_of(options, shape);
    if (kind == term_kind::total) return total_cost_of(options, shape);
    if (kind == term_kind::count) return static_cast<double>(shape.size());
    if (kind == term_kind::table) return sizes.cost(shape);
    const double price = function(shape);
    if (!is_finite(price) || price < 0) {
      throw_invalid_argument(kind == term_kind::time ? "`time_model`" : "`cost`", " returned ", price, " for ",
                             shape.size(), " samples of up to ", shape.longest(),
                             "; it must return a finite number of at least 0");
    }
    return price > 0 ? price : 0;  // Costs are sorted by their bits, so a zero must have no sign.
  }

  [[nodiscard]] std::string setting() const {
    if (kind == term_kind::padded) return options.axis ? "max_padded_per_axis" : "max_padded";
    if (kind == term_kind::total) return options.axis ? "max_total_per_axis" : "max_total";
    if (kind == term_kind::table) return "max_count_by_length";
    return kind == term_kind::count ? "max_count" : "max_cost";
  }

  /// Among the terms, those with the strongest claim say how long a batch takes.
  [[nodiscard]] int claim_to_time(bool cost_is_time) const noexcept {
    switch (kind) {
      case term_kind::time:
      case term_kind::row_time:
        return 6;
      case term_kind::padded:
        if (options.axis) return 3;
        return options.quadratic ? 5 : 4;
      case term_kind::user:
        return cost_is_time ? 2 : 0;
      default:
        return kind == term_kind::total ? 1 : 0;
    }
  }
};

/// A constraint as the planner holds it. It is asked about batches and buckets, never about each sample.
class limit_set {
 public:
  explicit limit_set(std::vector<limit_term> terms, bool cost_is_time = false);

  [[nodiscard]] const std::vector<limit_term>& terms() const noexcept { return terms_; }
  [[nodiscard]] const std::vector<limit_term>& limits() const noexcept { return limits_; }
  [[nodiscard]] const std::vector<limit_term>& timers() const noexcept { return timers_; }

  /// Whether a batch's samples are taken to lie end to end: their total is limited, and their padded size is not.
  [[nodiscard]] bool unpadded() const noexcept { return unpadded_; }

  /// Whether the caller has said how long a batch takes. Otherwise `time` is only a guess from the limits.
  [[nodiscard]] bool time_is_stated() const noexcept { return limits_.size() < terms_.size() || timed_by_cost_; }

  /// These limits, with one of the caller's costs as if it had been given as the time model too.
  [[nodiscard]] limit_set timed_by(const limit_term& cost) const {
    limit_set timed = *this;
    timed.timers_ = {cost};
    timed.timed_by_cost_ = true;
    return timed;
  }

  /// What every step takes beyond its slowest batch, if the caller has said.
  [[nodiscard]] std::optional<double> fixed_time() const noexcept { return timers_.front().fixed; }

  /// These limits for mixed steps: a batch of over `free_size` samples fits only if it takes at most `time`.
  [[nodiscard]] limit_set within_time(double time, std::int64_t free_size) const {
    limit_set clocked = *this;
    clocked.most_time_ = time;
    clocked.free_size_ = free_size;
    return clocked;
  }

  /// These limits under `min_count`.
  [[nodiscard]] limit_set with_least(std::int64_t least) const {
    limit_set floored = *this;
    floored.least_ = least;
    return floored;
  }

  /// The fewest samples that a batch may have.
  [[nodiscard]] std::int64_t least() const noexcept { return least_; }

  /// These limits under a ramp: a batch of over `least()` samples fits only if it takes this `share` of every budget.
  [[nodiscard]] limit_set scaled(double share) const {
    limit_set smaller = *this;
    for (limit_term& limit : smaller.limits_) {
      limit.budget = product(limit.budget, share);
    }
    if (most_time_) smaller.most_time_ = product(*most_time_, share);
    smaller.headroom_ = headroom_ / share;
    return smaller;
  }

  /// How many times larger the whole budgets are than these.
  [[nodiscard]] double headroom() const noexcept { return headroom_; }

  /// These limits for matched steps.
  [[nodiscard]] limit_set at_any_time() const {
    limit_set unclocked = *this;
    unclocked.most_time_.reset();
    return unclocked;
  }

  /// It is set if steps are mixed.
  [[nodiscard]] std::optional<double> most_time() const noexcept { return most_time_; }

  /// The share that a batch takes of its tightest limit.
  [[nodiscard]] double load(const batch_shape& shape) const {
    double highest = 0;
    for (const limit_term& limit : limits_) highest = std::max(highest, limit.cost(shape) / limit.budget);
    return highest;
  }

  /// The same on a rank whose budgets are multiplied by `memory`. A count stays at least 1, and a table ends where it
  /// did.
  [[nodiscard]] double load(const batch_shape& shape, double memory) const {
    double highest = 0;
    for (const limit_term& limit : limits_) {
      double budget = product(limit.budget, memory);
      if (limit.kind == term_kind::count) budget = std::max(budget, 1.0);
      if (limit.kind == term_kind::table && product(limit.sizes.lengths.back(), 1 + slack) < shape.longest())
        budget = 1;
      highest = std::max(highest, limit.cost(shape) / budget);
    }
    return highest;
  }

  [[nodiscard]] bool fits_rank(const batch_shape& shape, double memory) const {
    return within_budget(load(shape, shape.size() <= least_ ? product(memory, headroom_) : memory));
  }

  /// The share that a batch takes of the whole budgets, but for a count.
  [[nodiscard]] double length_load(const batch_shape& shape) const {
    double highest = 0;
    for (const limit_term& limit : limits_) {
      if (limit.kind != term_kind::count) highest = std::max(highest, limit.cost(shape) / limit.budget);
    }
    return highest / headroom_;
  }

  /// Whether a batch fits once every budget is multiplied by `scale`.
  [[nodiscard]] bool fits(const batch_shape& shape, double scale = 1) const {
    const double allowed = product(shape.size() <= least_ ? product(scale, headroom_) : scale, 1 + slack);
    return load(shape) <= allowed && (!most_time_ || shape.size() <= std::max(free_size_, least_) ||
                                      time(shape) <= product(*most_time_, allowed));
  }
  [[nodiscard]] bool fits(std::int64_t count, const sample_lengths& lengths, double scale = 1) const {
    return fits(batch_shape::uniform(count, lengths), scale);
  }

  [[nodiscard]] double time(const batch_shape& shape) const {
    double sum = 0;
    for (const limit_term& timer : timers_) sum += timer.cost(shape);
    return sum;
  }

  /// The time of one sample in a batch of `count` like it.
  [[nodiscard]] double time_each(std::int64_t count, const sample_lengths& lengths) const {
    return time(batch_shape::uniform(count, lengths)) / static_cast<double>(count);
  }

  [[nodiscard]] term_kind time_kind() const noexcept { return timers_.front().kind; }

  [[nodiscard]] std::string time_name(int axes = 1) const;

  /// Whether each sample adds its own amount under every limit, whatever else is in the batch.
  [[nodiscard]] bool only_summed() const noexcept {
    return unpadded_ &&
           std::all_of(limits_.begin(), limits_.end(), [](const limit_term& limit) { return limit.suits_packing(); });
  }

  [[nodiscard]] bool only_padded() const noexcept {
    return (!most_time_ || timers_.front().is_padded()) &&
           std::all_of(limits_.begin(), limits_.end(), [](const limit_term& limit) { return limit.is_padded(); });
  }

  /// How many samples of these lengths fit, from 1 to `most`. A good `guess` makes it two questions.
  [[nodiscard]] std::int64_t capacity(const sample_lengths& lengths, std::int64_t most, double scale = 1,
                                      std::int64_t guess = 1) const {
    const auto too_many = [&](std::int64_t count) { return count > most || !fits(count, lengths, scale); };
    return last_allowed(std::clamp<std::int64_t>(guess, 1, std::max<std::int64_t>(most, 1)), too_many);
  }

  /// On one axis, the greatest length up to `longest` of which `count` samples fit; -1 if not even zeros do.
  [[nodiscard]] double longest_fitting(std::int64_t count, double longest) const {
    if (fits(count, longest)) return longest;
    if (!fits(count, 0.0)) return -1;
    const auto too_long = [&](std::uint64_t bits) { return !fits(count, from_bits(bits)); };
    return from_bits(bisect(std::uint64_t{0}, bits_of(longest), too_long) - 1);
  }

 private:
  std::vector<limit_term> terms_;
  std::vector<limit_term> limits_;
  std::vector<limit_term> timers_;
  std::optional<double> most_time_;
  std::int64_t free_size_ = 1;
  std::int64_t least_ = 1;
  double headroom_ = 1;
  bool unpadded_ = false;
  bool timed_by_cost_ = false;
};

}  // namespace snugbatch::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/constraints/limit_set_impl.hpp>
#endif
