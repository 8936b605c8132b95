#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/versions.hpp>

// The numbers by which a stream's steps choose their lengths. They depend on nothing but a seed and the step, so ranks
// that plan apart draw alike, and a checkpoint need not hold them.
namespace snugbatch::detail {

/// From 0 to 1, in strides of an irrational number. That is as even as can be, but nearly repeats itself.
[[nodiscard]] inline double strided_draw(std::uint64_t seed, std::uint64_t turn, std::uint64_t stride) noexcept {
  return product(static_cast<double>((seed + turn * stride) >> 11U), 0x1p-53);
}

/// From 0 to 1. Each run of a few turns has evenly spaced draws in a random order, and later runs fall in the gaps.
[[nodiscard]] inline double scattered_draw(std::uint64_t seed, std::uint64_t turn) {
  // With fewer, neighbours would tend to opposite ends; with more, a small buffer would run out of some lengths.
  constexpr std::size_t strata = 8;
  std::array<double, strata> parts{};
  std::iota(parts.begin(), parts.end(), 0.0);
  random_engine random{mix(seed, turn / strata)};
  shuffle(std::span{parts}, random);
  return (parts.at(turn % strata) + strided_draw(seed, turn / strata, golden_step)) / strata;
}

/// For each step of the update that starts at `first_step`, a place in the range of lengths, from 0 to 1. An update's
/// places are spread evenly, and those of later updates fall in the gaps.
[[nodiscard]] inline std::vector<double> step_draws(const planner_rules& rules, std::uint64_t seed,
                                                    std::int64_t first_step, std::size_t accumulate) {
  const std::uint64_t update = static_cast<std::uint64_t>(first_step) / accumulate;
  const double offset =
      rules.draws_have_period ? strided_draw(seed, update, golden_step) : scattered_draw(~seed, update);
  std::vector<double> draws(accumulate);
  for (std::size_t stratum = 0; stratum < accumulate; ++stratum) {
    // Mirrored in every other stratum, so that a long step within one is offset by a short one within the next.
    const double within = stratum % 2 == 0 ? offset : 1 - offset;
    draws[stratum] = (static_cast<double>(stratum) + within) / static_cast<double>(accumulate);
  }
  random_engine random{mix(seed, update)};
  shuffle(std::span{draws}, random);
  return draws;
}

/// As `step_draws`, for the choice among labels. It is never in step with that of the lengths.
[[nodiscard]] inline double label_draw(const planner_rules& rules, std::uint64_t seed, std::uint64_t turn) {
  constexpr std::uint64_t silver_step = 0x6a09e667f3bcc909U;
  return rules.draws_have_period ? strided_draw(seed, turn, silver_step) : scattered_draw(seed + silver_step, turn);
}

}  // namespace snugbatch::detail
