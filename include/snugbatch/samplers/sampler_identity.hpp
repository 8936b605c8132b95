#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include <snugbatch/checkpoint/earlier_data.hpp>

namespace snugbatch::detail {

/// What tells one sampler's checkpoints from another's. It is worked out on first use, as most epochs never need it.
class sampler_identity {
 public:
  sampler_identity(std::shared_ptr<const length_table> lengths, settings config)
      : lengths_{std::move(lengths)}, config_{std::move(config)} {}

  [[nodiscard]] const sample_lengths& probe() const noexcept { return lengths_->longest(); }
  [[nodiscard]] const saved_settings& saved() const { return known().records.front().settings; }

  /// The start of an epoch.
  [[nodiscard]] position start_of(std::int64_t epoch) const {
    position start = known();
    start.epoch = epoch;
    start.records.clear();
    return start;
  }

 private:
  [[nodiscard]] const position& known() const {
    // The caller's cost may throw or wait for a lock of its own, so nothing is held while it runs.
    if (const std::scoped_lock lock{mutex_}; !known_.records.empty()) return known_;
    position found{.samples = std::ssize(*lengths_), .axes = lengths_->axes()};
    found.fingerprint = fingerprint_of(*lengths_, config_.options);
    found.records.push_back({save_settings(config_, probe())});
    const std::scoped_lock lock{mutex_};
    if (known_.records.empty()) known_ = std::move(found);
    return known_;
  }

  std::shared_ptr<const length_table> lengths_;
  settings config_;
  mutable std::mutex mutex_;
  mutable position known_;
};

}  // namespace snugbatch::detail
