#include <doctest/doctest.h>

#include <snugbatch/tuning/probe.hpp>

#include "helpers.hpp"

namespace sb = snugbatch;

namespace {

auto bytes_on(const sb::batch_model& truth, double capacity = simulated::memory) {
  return [=](std::int64_t count, double longest) {
    const double bytes = truth.predict(static_cast<double>(count), longest);
    return bytes <= capacity ? std::optional{bytes} : std::nullopt;
  };
}

auto fits_on(const sb::batch_model& truth) {
  return [=](std::int64_t count, double longest) { return bytes_on(truth)(count, longest).has_value(); };
}

}  // namespace

TEST_CASE("probing is safe and tight for any model, span of lengths and kind of answer") {
  sb::detail::random_engine random{7};
  for (int round = 0; round < 60; ++round) {
    CAPTURE(round);
    const double longest = std::round(std::pow(10.0, 1 + 3 * random.unit()));
    const double shortest = longest * std::pow(random.unit(), 4);
    const sb::length_profile lengths = round % 2 == 0
                                           ? sb::length_profile{shortest, longest}
                                           : sb::length_profile{static_cast<int>(shortest), static_cast<int>(longest)};
    const auto term = [&] { return std::pow(random.unit(), 3) / 3; };
    const sb::batch_model truth = simulated::true_model({"", 0.7 * random.unit(), term(), term(), term()}, longest,
                                                        0.25 * std::pow(0.02, random.unit()));
    for (const sb::probe_result& found :
         {sb::probe(fits_on(truth), lengths), sb::probe(bytes_on(truth), lengths, {.memory = simulated::memory})}) {
      const double peak = fullest_allowed(found.limits, truth, lengths);
      CHECK(peak <= 1);
      CHECK((peak >= 0.92 || found.limits.max_count == 65536));
      CHECK(found.trials.size() <= (found.trials[0].memory ? 30 : 60));
      for (const sb::trial& seen : found.trials) {
        CHECK((seen.longest > 0 && seen.longest >= lengths.shortest() && seen.longest <= lengths.longest()));
        CHECK((!lengths.whole() || seen.longest == std::floor(seen.longest)));
      }
    }
  }
}

TEST_CASE("probing keeps to max_count") {
  const sb::length_profile lengths{0.1, 30.0};
  const sb::batch_model truth = simulated::true_model(simulated::model_kinds[1], 30, 0.02);
  for (const std::int64_t cap : {1, 16, 200}) {
    for (const sb::probe_result& found :
         {sb::probe(fits_on(truth), lengths, {.max_count = cap}),
          sb::probe(bytes_on(truth), lengths, {.memory = simulated::memory, .max_count = cap})}) {
      CAPTURE(cap);
      CHECK(std::ranges::max(found.trials, {}, &sb::trial::count).count == cap);
      CHECK(found.limits.max_count == cap);
      CHECK(found.limits.fits(sb::batch_shape::uniform(cap, sb::sample_lengths{cap < 40 ? 30.0 : 7.0})));
      CHECK(fullest_allowed(found.limits, truth, lengths) <= 1);
    }
  }
}

TEST_CASE("probing data of one length finds its batch size") {
  const auto run = [](std::int64_t count, double) { return count <= 20; };
  const sb::probe_result found = sb::probe(run, std::vector{512, 512}, {.headroom = 0});
  CHECK(found.limits.fits(sb::batch_shape::uniform(20, sb::sample_lengths{512})));
  CHECK_FALSE(found.limits.fits(sb::batch_shape::uniform(21, sb::sample_lengths{512})));
}

TEST_CASE("running out below the stated memory counts for more than the bytes reported") {
  const sb::length_profile lengths{1.0, 30.0};
  const sb::batch_model truth = simulated::true_model(simulated::model_kinds[1], 30, 0.05);
  for (const double overstated : {1.05, 1.3, 4.0}) {
    const sb::probe_result found = sb::probe(bytes_on(truth), lengths, {.memory = overstated * simulated::memory});
    CHECK(fullest_allowed(found.limits, truth, lengths) <= 1);
    CHECK(fullest_allowed(found.limits, truth, lengths) > 0.9);
    CHECK(found.trials.size() <= 60);
  }
}

TEST_CASE("a peak in the optimiser's step does not mislead probing") {
  const sb::length_profile lengths{1.0, 30.0};
  const sb::batch_model truth = simulated::true_model(simulated::model_kinds[1], 30, 0.02);
  const auto run = [&](std::int64_t count, double longest) {
    return std::max(truth.predict(static_cast<double>(count), longest), 0.3 * simulated::memory);
  };
  const double peak = fullest_allowed(sb::probe(run, lengths, {.memory = simulated::memory}).limits, truth, lengths);
  CHECK(peak == doctest::Approx(0.97).epsilon(0.005));
}

TEST_CASE("probing finds where samples stop fitting alone") {
  const sb::length_profile lengths{1.0, 100.0};
  const sb::batch_model truth = simulated::true_model(simulated::model_kinds[0], 40, 0.92);
  for (const sb::probe_result& found :
       {sb::probe(fits_on(truth), lengths), sb::probe(bytes_on(truth), lengths, {.memory = simulated::memory})}) {
    CHECK(found.limits.fits(sb::shape_of({37.0})));
    CHECK(found.limits.fits(sb::batch_shape::uniform(37, sb::sample_lengths{1.0})));
    CHECK(fullest_allowed(found.limits, truth, lengths) <= 1);
    CHECK(mentions(found.limits.warnings, "do not safely fit even alone, and the longest is 100"));
  }
}

TEST_CASE("probing a function that leaks ends, and says that nothing is confirmed") {
  int calls = 0;
  const auto run = [&](std::int64_t count, double longest) {
    return ++calls < 30 && static_cast<double>(count) * longest < 900;
  };
  CHECK(mentions(sb::probe(run, {1.0, 30.0}).limits.warnings, "not confirmed"));
  CHECK(calls <= 60);
}

TEST_CASE("probing reports what stops it") {
  using bad = std::invalid_argument;
  const auto table = [](std::int64_t, double) { return 4e9; };
  CHECK(refusal<sb::model_too_large_error>([&] {
          return sb::probe(table, {1, 30}, {.memory = 3e9});
        }).starts_with("one sample of the shortest length, 1, needs 4 GB and the device has 3 GB, so no batch size"));
  CHECK(refusal<sb::model_too_large_error>([] {
          return sb::probe([](std::int64_t, double) { return false; }, {1, 30});
        }).starts_with("one sample of the shortest length, 1, runs out of memory, so no batch size can help"));
  CHECK(mentions({refusal<bad>([&] { return sb::probe(table, {1, 30}); })}, "`memory` is not set"));
  CHECK(mentions({refusal<bad>([&] { return sb::probe(table, {1, 30}, {.max_count = 0}); })}, "`max_count`"));
  CHECK(mentions(
      {refusal<bad>([] { return sb::probe([](std::int64_t, double) { return -1; }, {1, 30}, {.memory = 9}); })},
      "positive number of bytes, got -1"));
  const auto broken = [](std::int64_t, double) -> bool { throw std::logic_error{"a bug"}; };
  CHECK(refusal<std::logic_error>([&] { return sb::probe(broken, {1, 30}); }) == "a bug");
}

TEST_CASE("probing one length finds room for many samples where the fixed part takes most of the memory") {
  for (const double fixed : {0.3e9, 0.55e9, 0.9e9}) {
    const auto bytes = [&](std::int64_t count, double longest) {
      return fixed + static_cast<double>(count) * longest * 2e4;
    };
    const double room = sb::detail::room_at(sb::probe(bytes, {8, 8}, {.memory = 1e9}).limits, 8);
    CHECK(bytes(static_cast<std::int64_t>(room), 8.0) <= 1e9);
    CHECK(bytes(static_cast<std::int64_t>(room), 8.0) >= 0.95e9);
  }
}

TEST_CASE("probing on real samples asks only about their lengths, and is safe and tight at each of them") {
  const std::vector<double> lengths{3, 8, 20, 21, 22, 90, 95, 4000};
  const sb::batch_model truth{.fixed = 1e5, .per_sample = 12, .linear = 1, .quadratic = 1e-3};
  constexpr double memory = 2e5;
  for (const bool tells_bytes : {false, true}) {
    CAPTURE(tells_bytes);
    const auto run = [&](std::int64_t count, double longest) {
      CHECK(std::ranges::binary_search(lengths, longest));
      const double bytes = truth.predict(static_cast<double>(count), longest);
      return tells_bytes ? sb::detail::as_trial_answer(bytes) : sb::detail::as_trial_answer(bytes <= memory);
    };
    // Without bytes, nothing shows that nearly 5 of the longest fit and not just 4, and no length lies near it.
    const double least_fill = tells_bytes ? 0.9 : 0.7;
    const sb::tuned_limits limits = sb::detail::run_probe(run, lengths, {.memory = memory}, lengths).limits;
    for (const double length : lengths) {
      CAPTURE(length);
      const double count = std::floor(sb::detail::room_at(limits, length));
      CHECK(truth.predict(count, length) <= memory);
      CHECK(count >= std::floor(least_fill * (memory - truth.fixed) / truth.sample_cost(length)));
    }
  }
}
