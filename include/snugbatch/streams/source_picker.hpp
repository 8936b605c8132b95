#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::detail {

/// Says which of several streams gives each sample. Any stretch of picks is within a few samples of the proportions.
class source_picker {
 public:
  source_picker(std::vector<double> proportions, std::size_t sources, std::uint64_t seed)
      : proportions_{std::move(proportions)}, phase_{mix(seed, 0)} {
    if (proportions_.size() != sources) {
      throw_invalid_argument("there are ", proportions_.size(), " `proportions` for ", sources,
                             " sources; give one for each");
    }
    for (std::size_t source = 0; source < sources; ++source) {
      if (is_finite(proportions_[source]) && proportions_[source] >= 0) continue;
      throw_invalid_argument("`proportions` gives source ", source, " the share ", proportions_[source],
                             "; it must be a finite number of at least 0");
    }
    add_up();
    if (is_spent()) throw_invalid_argument("`proportions` gives no source a share; give at least one");
  }

  [[nodiscard]] bool is_spent() const noexcept { return ends_.empty() || ends_.back() == 0; }

  /// The source of the sample at `position`. It must not be spent.
  [[nodiscard]] std::size_t pick(std::uint64_t position) const noexcept {
    const double draw =
        product(product(static_cast<double>((phase_ + position * golden_step) >> 11U), 0x1p-53), ends_.back());
    const auto found = std::min(std::ranges::upper_bound(ends_, draw), std::ranges::lower_bound(ends_, ends_.back()));
    return static_cast<std::size_t>(found - ends_.begin());
  }

  /// Of the proportions, to about seven digits, and the seed.
  [[nodiscard]] std::uint64_t fingerprint() const noexcept {
    std::uint64_t hash = phase_;
    for (const double end : ends_) hash = mix(hash, (bits_of(end) + (1U << 27U)) >> 28U);
    return hash;
  }

  /// The others keep their proportions to each other.
  void retire(std::size_t source) {
    proportions_.at(source) = 0;
    add_up();
  }

 private:
  void add_up() {
    const double largest = proportions_.empty() ? 0 : std::ranges::max(proportions_);
    ends_.clear();
    for (const double share : proportions_) ends_.push_back((ends_.empty() ? 0 : ends_.back()) + ratio(share, largest));
  }

  std::vector<double> proportions_;
  std::vector<double> ends_;
  std::uint64_t phase_;
};

[[noreturn]] inline void throw_empty_source(std::size_t source) {
  throw_invalid_argument(
      "source ", source,
      " of `interleave` has no sample; give it some, or a share of 0. With `cycle`, it must be able to start again");
}

}  // namespace snugbatch::detail
