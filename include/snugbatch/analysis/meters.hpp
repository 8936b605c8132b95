#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/plan.hpp>
#include <snugbatch/planning/rank_table.hpp>

// The parts of the figures that need more than a running sum. Each takes bounded memory, for streams.
namespace snugbatch::detail {

/// The share of `total` that is not `part`.
[[nodiscard]] inline double share_beyond(const exact_sum& part, const exact_sum& total) noexcept {
  return std::max(0.0, ratio(total.value() - part.value(), total.value()));
}

/// How far the running mean of a series strays, in units of the series' spread.
class drift_meter {
 public:
  void add(double value) {
    if (count_ == 0) origin_ = value;
    sum_ += value - origin_;
    squares_ += (value - origin_) * (value - origin_);
    if (++count_ % stride_ == 0) sums_.push_back(sum_);
    if (sums_.size() < (1U << 18U)) return;
    for (std::size_t i = 0; i < sums_.size() / 2; ++i) sums_[i] = sums_[2 * i + 1];  // Every other point will do.
    sums_.resize(sums_.size() / 2);
    stride_ *= 2;
  }

  [[nodiscard]] double value() const {
    const double mean = ratio(sum_, static_cast<double>(count_));
    const double spread = std::sqrt(std::max(0.0, squares_ - sum_ * mean));
    double furthest = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      furthest = std::max(furthest, std::abs(sums_[i] - mean * static_cast<double>((i + 1) * stride_)));
    }
    return spread > 1e-9 * (origin_ + mean) ? ratio(furthest, spread) : 0;
  }

 private:
  std::vector<double> sums_;
  std::size_t count_ = 0;
  std::size_t stride_ = 1;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

/// A lower bound on the batches that some samples need; exact for one padded axis, where longest first is best.
class batch_bound {
 public:
  explicit batch_bound(const limit_set& limits) {
    std::vector<limit_term> padded;
    for (const limit_term& limit : limits.limits()) {
      if (limit.is_padded()) {
        padded.push_back(limit);
      } else {
        summed_.push_back({limit_set{{limit}}, {}});
      }
    }
    if (!padded.empty()) padded_.emplace(std::move(padded));
  }

  void add(const sample_lengths& lengths) {
    if (padded_) ++samples_by_size_[capacity(*padded_, lengths)];
    for (summed_limit& each : summed_) {
      const std::int64_t size =
          each.limit.limits().front().kind == term_kind::total ? 1 : capacity(each.limit, lengths);
      each.batches.add(std::min(1.0, each.limit.load(batch_shape::uniform(size, lengths))) / static_cast<double>(size));
    }
  }

  [[nodiscard]] std::int64_t value() const {
    std::int64_t batches = 0;
    std::int64_t unplaced = 0;  // Below 0 where a batch of longer samples has seats left.
    for (const auto& [size, samples] : samples_by_size_) {
      unplaced += samples;
      const std::int64_t more = divide_up(std::max<std::int64_t>(unplaced, 0), size);
      batches += more;
      unplaced -= more * size;
    }
    for (const summed_limit& each : summed_) {
      batches = std::max(batches, static_cast<std::int64_t>(std::ceil(each.batches.value() * (1 - slack))));
    }
    return batches;
  }

 private:
  struct summed_limit {
    limit_set limit;
    exact_sum batches;
  };

  [[nodiscard]] static std::int64_t capacity(const limit_set& limits, const sample_lengths& lengths) {
    const double load = std::max(limits.load(batch_shape::uniform(1, lengths)), 1.0 / most_samples);
    return limits.capacity(lengths, most_samples, 1.0, static_cast<std::int64_t>(1 / load));
  }

  std::optional<limit_set> padded_;
  std::map<std::int64_t, std::int64_t> samples_by_size_;
  std::vector<summed_limit> summed_;
};

/// A lower bound on the steps. Under `rank_memory` no batch is larger than the largest GPU's, and no step holds more
/// than all the GPUs do together.
class step_bound {
 public:
  step_bound(const limit_set& limits, const rank_table& ranks)
      : ranks_{static_cast<std::int64_t>(ranks.size())},
        most_memory_{std::ranges::max(ranks.memory)},
        largest_{limits.scaled(most_memory_)} {
    if (std::ranges::min(ranks.memory) == most_memory_) return;
    for (const limit_term& limit : limits.limits()) {
      if (limit.is_users()) continue;
      shared_limit& added = shared_.emplace_back(shared_limit{limit});
      for (const double memory : ranks.memory)
        added.room += std::max(limit.budget * memory, limit.kind == term_kind::count ? 1.0 : 0.0);
    }
  }

  void add(const sample_lengths& lengths) {
    largest_.add(lengths);
    for (shared_limit& each : shared_) {
      const double cost = each.limit.cost(batch_shape::uniform(1, lengths));
      each.taken.add(each.limit.kind == term_kind::count ? cost : std::min(cost, each.limit.budget * most_memory_));
    }
  }

  [[nodiscard]] std::int64_t value() const {
    std::int64_t steps = divide_up(largest_.value(), ranks_);
    for (const shared_limit& each : shared_)
      steps = std::max(steps, static_cast<std::int64_t>(std::ceil(each.taken.value() / each.room * (1 - 2 * slack))));
    return steps;
  }

 private:
  struct shared_limit {
    limit_term limit;
    double room = 0;
    exact_sum taken{};
  };

  std::int64_t ranks_;
  double most_memory_;
  batch_bound largest_;
  std::vector<shared_limit> shared_;
};

/// The share of their batch-mates that samples meet again.
class repeat_meter {
 public:
  void add(const plan_data& first, const plan_data& second) {
    const auto none = static_cast<std::uint32_t>(second.batches.size());
    std::vector<std::uint32_t> batch_of(first.lengths->size(), none);
    for (std::uint32_t i = 0; i < none; ++i) {
      for (const std::uint32_t sample : second.batches[i].of(second.order)) batch_of[sample] = i;
    }
    std::vector<std::uint32_t> met(second.batches.size() + 1);
    for (const batch_span batch : first.batches) {
      if (batch.size < 2) continue;
      double pairs = 0;
      for (const std::uint32_t sample : batch.of(first.order))
        pairs += batch_of[sample] != none ? met[batch_of[sample]]++ : 0;
      for (const std::uint32_t sample : batch.of(first.order)) met[batch_of[sample]] = 0;
      again_ += 2 * pairs / (batch.size - 1);
      samples_ += batch.size;
    }
  }

  [[nodiscard]] double value() const noexcept { return ratio(again_, samples_); }

 private:
  double again_ = 0;
  double samples_ = 0;
};

}  // namespace snugbatch::detail
