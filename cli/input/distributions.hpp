#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include <snugbatch/core/choices.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::cli {

/// `share` ten-thousandths of the samples are at most `ticks` long.
struct quantile_knot {
  std::uint64_t share;
  std::uint64_t ticks;
};

/// Made-up lengths in the shape of a kind of corpus, for the demo, benchmarks and tests.
struct distribution {
  std::string_view name;
  std::string_view unit;
  /// A usual `max_padded`, which every sample fits.
  double budget;
  double ticks_per_unit;
  std::array<quantile_knot, 12> knots;
};

// clang-format off
inline constexpr std::array<distribution, 4> distributions{{
    {"read_speech", "seconds", 200, 1000,
     {{{0, 1300}, {100, 2200}, {700, 4500}, {1400, 8000}, {2100, 11000}, {3200, 12800}, {5000, 14000},
       {7200, 15000}, {9300, 16000}, {9900, 16800}, {9995, 17400}, {10000, 25000}}}},
    {"long_tailed", "seconds", 200, 1000,
     {{{0, 50}, {1000, 250}, {3000, 550}, {5000, 1500}, {6500, 2900}, {8000, 5600}, {9000, 10000},
       {9500, 15000}, {9800, 23000}, {9950, 38000}, {9995, 70000}, {10000, 130000}}}},
    {"two_peaked", "seconds", 200, 1000,
     {{{0, 500}, {400, 1400}, {1800, 2200}, {4400, 3000}, {5700, 4000}, {6000, 6000}, {6150, 17000},
       {6700, 21000}, {8000, 24000}, {9300, 27000}, {9900, 29000}, {10000, 30000}}}},
    {"text", "tokens", 32768, 1,
     {{{0, 8}, {300, 48}, {1200, 120}, {3000, 260}, {5000, 470}, {6800, 800}, {8200, 1300},
       {9100, 2000}, {9550, 2900}, {9800, 4096}, {9900, 4096}, {10000, 4096}}}},
}};
// clang-format on

[[nodiscard]] inline const distribution& find_distribution(std::string_view name) {
  return distributions.at(detail::index_named(distributions, name, "`demo`", &distribution::name));
}

/// One length. Only integers decide it, so it is the same with every compiler and maths library.
[[nodiscard]] inline double draw_length(const distribution& source, detail::random_engine& random) {
  constexpr std::uint64_t fine = 1U << 16U;
  const std::uint64_t position = random.next() % (10000 * fine);
  const auto high = std::ranges::upper_bound(source.knots, position / fine, {}, &quantile_knot::share);
  const quantile_knot& low = *(high - 1);
  const std::uint64_t along = position - (low.share * fine);
  const std::uint64_t ticks = low.ticks + ((high->ticks - low.ticks) * along / ((high->share - low.share) * fine));
  return static_cast<double>(ticks) / source.ticks_per_unit;
}

/// `count` lengths in random order. `name` is read_speech, long_tailed, two_peaked or text.
[[nodiscard]] inline std::vector<double> synthetic_lengths(std::string_view name, std::size_t count,
                                                           std::uint64_t seed = 0) {
  const distribution& source = find_distribution(name);
  // Samplers are often given the same seed, and must not shuffle with the numbers that made the lengths.
  detail::random_engine random{detail::mix(seed, 0x6C656E67746873)};
  std::vector<double> lengths(count);
  std::ranges::generate(lengths, [&] { return draw_length(source, random); });
  return lengths;
}

}  // namespace snugbatch::cli
