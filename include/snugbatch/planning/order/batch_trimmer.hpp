#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/loads.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

/// Finds the part of a planned batch that fits a share of the budgets.
class batch_trimmer {
 public:
  /// `planned` says how samples are priced.
  batch_trimmer(const plan_data& planned, const settings& config)
      : planned_{&planned}, config_{&config}, summed_{*config.limits}, only_padded_{config.limits->only_padded()} {}

  /// Moves that part to the front, and returns its size. The batch was cut for about the share `worth`.
  [[nodiscard]] std::size_t trim(std::span<std::uint32_t> samples, double share, double worth) {
    // On unequal ranks, a batch's load is all that tells of its rank's memory and speed.
    const double room = config_->has_unequal_ranks() ? product(std::min(share / worth, 1.0), load(samples)) : share;
    if (planned_->packed) return trim_row(samples, room);
    const auto guess = static_cast<std::size_t>(product(static_cast<double>(samples.size()), share / worth));
    std::size_t kept = fitting_start(samples, room, std::max<std::size_t>(guess, 1));
    const auto multiple = static_cast<std::size_t>(config_->options.size_multiple);
    if (kept > multiple) kept -= kept % multiple;
    return std::min(std::max(kept, static_cast<std::size_t>(config_->limits->least())), samples.size());
  }

  [[nodiscard]] double load(index_span samples) const { return config_->limits->load(shape_of(samples)); }

 private:
  [[nodiscard]] sample_lengths priced(std::uint32_t sample) const noexcept {
    return planned_->rounded(planned_->lengths->row(sample));
  }

  [[nodiscard]] sample_lengths longest_of(index_span samples) const noexcept {
    return planned_->rounded(longest_at(*planned_->lengths, samples));
  }

  [[nodiscard]] batch_shape shape_of(index_span samples) const noexcept {
    if (only_padded_) return batch_shape::uniform(std::ssize(samples), longest_of(samples));
    if (planned_->length_multiple == 0) return shape_at(*planned_->lengths, samples);
    batch_shape shape;
    for (const std::uint32_t sample : samples) shape.add(priced(sample));
    return shape;
  }

  /// How many samples from the first on fit.
  [[nodiscard]] std::size_t fitting_start(index_span samples, double room, std::size_t guess) const {
    const limit_set& limits = *config_->limits;
    if (only_padded_) {  // The samples are alike, so one pass for their longest will do.
      const index_span first = samples.first(std::min(2 * guess + 2, samples.size()));
      return static_cast<std::size_t>(
          limits.capacity(longest_of(first), std::ssize(first), room, static_cast<std::int64_t>(guess)));
    }
    return last_allowed(guess, [&](std::size_t size) {
      return size > samples.size() || !limits.fits(shape_of(samples.first(size)), room);
    });
  }

  /// Fills the room from each of a few places in the row on, and keeps the fullest. If none fits, the shortest stays.
  [[nodiscard]] std::size_t trim_row(std::span<std::uint32_t> samples, double room) {
    constexpr std::size_t most_starts = 8;
    constexpr double full = 0.99;
    loads_.clear();
    for (const std::uint32_t sample : samples) loads_.push_back(summed_.of(priced(sample)));
    double fullest = -1;
    for (std::size_t start = 0; start < std::min(samples.size(), most_starts) && fullest < product(full, room);
         ++start) {
      if (const double filled = fill_from(start, room); filled > fullest) {
        fullest = filled;
        std::swap(best_, tried_);
      }
    }
    if (best_.empty()) {
      const auto lightest = std::ranges::min_element(loads_, {}, &loads::highest);
      best_.push_back(static_cast<std::size_t>(lightest - loads_.begin()));
    }
    std::ranges::sort(best_);
    for (std::size_t at = 0; at < best_.size(); ++at) std::swap(samples[at], samples[best_[at]]);
    return best_.size();
  }

  /// Lists the places of the samples that fit in `tried_`, and returns the share of the budgets that they take.
  [[nodiscard]] double fill_from(std::size_t start, double room) {
    const double allowed = product(room, 1 + slack / 2);
    const auto most_items = static_cast<double>(summed_.most_items());
    loads taken;
    tried_.clear();
    for (std::size_t turn = 0; turn < loads_.size(); ++turn) {
      if (static_cast<double>(tried_.size() + 1) > product(most_items, allowed)) return room;
      const std::size_t at = start + turn - (start + turn < loads_.size() ? 0 : loads_.size());
      if ((taken + loads_[at]).highest() > allowed) continue;
      taken = taken + loads_[at];
      tried_.push_back(at);
    }
    return taken.highest();
  }

  const plan_data* planned_;
  const settings* config_;
  summed_limits summed_;
  bool only_padded_;
  // Kept only so as not to be allocated for each row.
  std::vector<loads> loads_;
  std::vector<std::size_t> tried_;
  std::vector<std::size_t> best_;
};

}  // namespace snugbatch::detail
