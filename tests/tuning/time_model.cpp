#include <doctest/doctest.h>

#include <snugbatch/tuning/probe.hpp>

namespace {

// Probes a device of 1,000 bytes with a function that says how long each step took.
template <class Seconds>
std::optional<snugbatch::row_time> probed_time_model(const Seconds& seconds_of) {
  int calls = 0;
  const auto run = [&](std::int64_t count, double longest) {
    const double warm_up = calls++ == 0 ? 30 : 0;
    const auto rows = static_cast<double>(count);
    return snugbatch::detail::trial_answer{rows * longest <= 1000, std::nullopt, warm_up + seconds_of(rows, longest)};
  };
  return snugbatch::detail::run_probe(run, {1.5, 30.0}, {}).limits.time_model;
}

}  // namespace

TEST_CASE("probing gives the time model of its trials") {
  const auto found =
      probed_time_model([](double rows, double d) { return 0.02 + 0.001 * rows * (2 + d + d * d / 25); });
  REQUIRE(found.has_value());
  CHECK(found->quadratic.value_or(0) == doctest::Approx(25).epsilon(0.001));
  CHECK(found->overhead == doctest::Approx(2).epsilon(0.001));
  CHECK(found->fixed.value_or(0) == doctest::Approx(20).epsilon(0.001));
  CHECK(probed_time_model([](double rows, double d) { return 0.001 * rows * d; }) == snugbatch::row_time{.fixed = 0});
}

TEST_CASE("probing gives no time model from times that are too short, constant or erratic") {
  CHECK_FALSE(probed_time_model([](double rows, double d) { return 1e-8 * rows * d; }));
  CHECK_FALSE(probed_time_model([](double, double) { return 0.5; }));
  int calls = 0;
  CHECK_FALSE(probed_time_model([&](double rows, double d) { return (++calls % 2 == 0 ? 0.001 : 0.004) * rows * d; }));
}
