#pragma once

// The inputs and the digest of the pinned plans. They share nothing with the library or with other tests, and may never
// change: users hold checkpoints that only these very plans can resume.
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/core/lengths.hpp>

namespace frozen {

enum class spread : std::uint8_t { even, humped, long_tailed, tokens };

/// Lengths from a linear congruential generator. Only integers decide them.
struct samples {
  spread shape = spread::even;
  std::size_t count = 0;
  int axes = 1;
  /// How far, in hundredths, each later axis may stray from the first.
  std::uint64_t stray = 50;

  [[nodiscard]] snugbatch::length_table table() const {
    std::uint64_t state = count;
    const auto below = [&state](std::uint64_t bound) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      return (state >> 33U) % bound;
    };
    std::vector<double> values;
    for (std::size_t sample = 0; sample < count; ++sample) {
      const std::uint64_t first = below(10'000);
      const std::uint64_t second = below(10'000);
      std::uint64_t ticks = 500 + 2 * first;
      if (shape == spread::humped) ticks = 1000 + first + second;
      if (shape == spread::long_tailed) ticks = 100 + 6'000'000 / (100 + first) + second / 100;
      if (shape == spread::tokens) ticks = 1000 * (8 + first * second / 25'000);
      values.push_back(static_cast<double>(ticks) / 1000);
      for (int axis = 1; axis < axes; ++axis) {
        const std::uint64_t other = ticks * (100 + below(stray + 1)) / 100;
        values.push_back(static_cast<double>(other) / 1000);
      }
    }
    return snugbatch::length_table{std::move(values), axes};
  }
};

/// FNV-1a over 64-bit words: each batch's place, samples, padded shape and marks.
class digest {
 public:
  template <class Steps>
  digest& add(Steps&& steps) {
    for (const auto& step : steps) {
      for (const auto& batch : step) {
        add_word(batch.step());
        add_word(batch.rank());
        for (const auto index : batch.indices()) add_word(index);
        const auto padded = batch.pad_shape();
        add_word(padded.size);
        add_word(std::bit_cast<std::int64_t>(padded.lengths[0]));
        add_word((batch.filler() ? 1 : 0) + (batch.alone() ? 2 : 0));
      }
    }
    return *this;
  }

  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  void add_word(std::int64_t word) {
    hash_ = (hash_ ^ static_cast<std::uint64_t>(word)) * 0x100000001b3U;
    hash_ ^= hash_ >> 32U;
  }

  std::uint64_t hash_ = 0xcbf29ce484222325U;
};

}  // namespace frozen
