// Rows of samples laid end to end.
#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

TEST_CASE("packing takes the fewest steps and keeps ranks level") {
  for (const auto& [name, budget] : {std::pair{"text", 16384.0}, {"read_speech", 200.0}}) {
    const sb::figures found =
        sb::measure(sb::packing_sampler{synthetic_lengths(name, 8000), sb::max_total(budget), {.world_size = 8}});
    CHECK(found.steps == found.fewest_steps);
    CHECK(found.waste < 0.001);
  }
}

TEST_CASE("packing mixes bins of two, where the best fit would always be the same") {
  CHECK(sb::measure(sb::packing_sampler{between(4000, 30, 70), sb::max_total(100)}).repeat < 0.25);
}

TEST_CASE("packing bins of about three is as tight as best fit decreasing") {
  std::vector<double> lengths = synthetic_lengths("read_speech", 4000);
  const sb::packing_sampler sampler{lengths, sb::max_total(37)};
  std::ranges::sort(lengths, std::greater{});
  std::multiset<double> gaps;
  for (const double length : lengths) {
    const auto best = gaps.lower_bound(length);
    gaps.insert((best == gaps.end() ? 37 : gaps.extract(best).value()) - length);
  }
  CHECK(sampler.steps() <= std::ssize(gaps) * 101 / 100);
}

TEST_CASE("packing under a count as well still spreads the samples evenly") {
  const sb::packing_sampler sampler{
      synthetic_lengths("text", 4000), sb::max_total(8192) && sb::max_count(10), {.world_size = 8}};
  const sb::figures found = sb::measure(sampler);
  CHECK(found.steps <= found.fewest_steps * 105 / 100);
  CHECK(found.waste < 0.02);
}

TEST_CASE("a packed batch gives the offsets of its samples") {
  const std::vector<double> lengths{3, 5, 2};
  const sb::batch batch = sb::packing_sampler{lengths, sb::max_total(10)}.epoch(0)[0][0];
  const std::vector<std::int32_t> offsets = batch.offsets();
  CHECK(batch.packed());
  REQUIRE(offsets.size() == 4);
  CHECK(offsets[0] == 0);
  for (std::size_t i = 0; i < 3; ++i) CHECK(offsets[i + 1] - offsets[i] == lengths[batch[i]]);

  const sb::batch seconds = sb::packing_sampler{repeated(2, 0.25), sb::max_total(1)}.epoch(0)[0][0];
  CHECK(seconds.offsets<double>() == std::vector{0.0, 0.25, 0.5});
  CHECK(mentions(refusal([&] { return seconds.offsets(); }), {"0.25", "offsets<double>"}));
}

TEST_CASE("a packed row is a fair sample, and a step's rows are level in attention too") {
  for (const auto& [name, budget] : {std::pair{"text", 32768}, {"text", 12000}, {"read_speech", 200}}) {
    const auto lengths = synthetic_lengths(name, 12'000);
    const sb::sampler_options options{.world_size = 8};
    const sb::figures before =
        sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), under_planner_1(options)});
    const sb::figures now = sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), options});
    CHECK(worst_waste(now) < 0.003);
    CHECK(now.length_bias < 0.01);
    CHECK(now.steps == before.steps);
    CHECK(now.repeat < 0.02);
  }
}
