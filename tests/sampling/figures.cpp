// The figures, where they can be worked out by hand.
#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

TEST_CASE("the figures are those that can be worked out by hand") {
  // Steps: [2, 4] beside [10], then [6] beside [5].
  const sb::figures found =
      sb::measure(sb::sequential_sampler{std::vector{2, 4, 10, 6, 5}, sb::max_padded(10), {.world_size = 2}});
  CHECK(found.steps == 2);
  CHECK(found.fewest_steps == 2);
  CHECK(found.padding == doctest::Approx(1 - 27.0 / 29));
  CHECK(found.idle == doctest::Approx(1 - 29.0 / 32));
  CHECK(found.waste == doctest::Approx(1 - 27.0 / 32));
  CHECK(found.repeat == 1);
  CHECK(found.drift == doctest::Approx(std::sqrt(0.5)));
  CHECK(found.peak == 1);
}

TEST_CASE("the other two wastes and the bias can be worked out by hand") {
  // The 99th percentile is 5 and the median 5, so a row takes d + d * d / 5, or d + 1.
  const sb::figures found =
      sb::measure(sb::sequential_sampler{std::vector{5, 5, 10, 0}, sb::max_count(2), {.world_size = 2}});
  CHECK(found.waste == doctest::Approx(1 - 20.0 / 40));
  CHECK(found.waste_attention == doctest::Approx(1 - 50.0 / 120));
  CHECK(found.waste_overhead == doctest::Approx(1 - 24.0 / 44));
  CHECK(found.length_bias == doctest::Approx(0));

  const auto bias_of = [](const std::vector<int>& lengths) {
    return sb::measure(sb::sequential_sampler{lengths, sb::max_count(2)}).length_bias;
  };
  CHECK(bias_of({1, 1, 3, 3}) == doctest::Approx(1));
  CHECK(bias_of({1, 3, 1, 3}) == doctest::Approx(0));
  CHECK(bias_of({2, 2, 2, 2}) == 0);
  CHECK(bias_of({}) == 0);
}

TEST_CASE("a long stream's figures are estimates, and say so" * doctest::test_suite("large")) {
  const auto lengths = synthetic_lengths("read_speech", 600'000);
  const sb::figures streamed = sb::measure(sb::streaming_sampler{lengths, sb::max_padded(200), {.world_size = 8}});
  CHECK(mentions(text_of(streamed.warnings), {"estimates", "one update in"}));
  const sb::figures exact =
      sb::measure(sb::streaming_sampler{std::span{lengths}.first(200'000), sb::max_padded(200), {.world_size = 8}});
  CHECK(exact.warnings.empty());
  CHECK(std::abs(streamed.waste_attention - exact.waste_attention) < 0.003);
  CHECK(streamed.length_bias == doctest::Approx(1).epsilon(0.01));
}
