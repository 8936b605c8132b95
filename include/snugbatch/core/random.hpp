#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <snugbatch/core/large_arrays.hpp>

// The standard library's shuffles and distributions differ between vendors, so plans use these instead.
namespace snugbatch::detail {

/// SplitMix64's output function: every bit of the input reaches every bit of the result.
[[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t bits) noexcept {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

inline constexpr std::uint64_t golden_step = 0x9e3779b97f4a7c15U;

/// Derives a seed from two numbers, or folds a number into a running hash.
[[nodiscard]] constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t value) noexcept {
  return scramble(scramble(seed + golden_step) + value);
}

/// Checkpoints store these, so the formula may never change.
[[nodiscard]] constexpr std::uint64_t hash_of(std::string_view text) noexcept {
  std::uint64_t hash = 0;
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

/// SplitMix64 (Steele, Lea and Flood, 2014).
class random_engine {
 public:
  explicit constexpr random_engine(std::uint64_t seed) noexcept : state_{scramble(seed)} {}

  constexpr std::uint64_t next() noexcept { return scramble(state_ += golden_step); }

  /// Uniform in [0, bound), for a positive bound of up to 2^32.
  constexpr std::uint32_t below(std::uint64_t bound) noexcept {
    // The top word of a 64 x 32-bit product: its bias of 2^-32 needs no rejection loop.
    const std::uint64_t bits = next();
    return static_cast<std::uint32_t>(((bits >> 32U) * bound + ((bits & 0xffffffffU) * bound >> 32U)) >> 32U);
  }

  /// Uniform in [0, 1).
  constexpr double unit() noexcept { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

/// Fisher-Yates, for up to 2^32 items.
template <class Item, std::size_t Extent>
void shuffle(std::span<Item, Extent> items, random_engine& engine) {
  constexpr std::size_t half_draw_items = 0x10000U;  // For this few, half a draw is precise enough.
  using std::swap;
  random_engine random = engine;  // A local copy stays in a register.
  std::size_t left = items.size();
  if (left > half_draw_items) {
    // A second engine runs ahead, so that far items are on their way from memory before they are swapped.
    constexpr std::size_t lead = 32;
    random_engine ahead = random;
    for (std::size_t skipped = 0; skipped < lead; ++skipped) ahead.next();
    for (; left > half_draw_items; --left) {
      prefetch(&items[ahead.below(left - lead)]);
      swap(items[left - 1], items[random.below(left)]);
    }
  }
  for (; left > 2; left -= 2) {
    const std::uint64_t bits = random.next();
    swap(items[left - 1], items[(bits >> 32U) * left >> 32U]);
    swap(items[left - 2], items[(bits & 0xffffffffU) * (left - 1) >> 32U]);
  }
  if (left == 2) swap(items[1], items[random.below(2)]);
  engine = random;
}

}  // namespace snugbatch::detail
