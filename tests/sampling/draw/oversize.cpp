// Samples that are over budget, empty, or no length at all.
#include "sampling/scenario.hpp"

TEST_CASE("a sample over budget is an error, is skipped, or goes alone") {
  const std::vector<double> lengths{10, 201, 12};
  for_each_sampler(lengths, 200, {}, [](const auto& epoch) {
    CHECK(mentions(refusal<sb::sample_error>([&] { return steps_of(epoch()); }),
                   {"sample 1 ", "201", "200", "skip or alone"}));
  });
  for_each_sampler(lengths, 200, {.oversize = sb::oversize_policy::skip}, [](const auto& epoch) {
    const auto steps = epoch();
    CHECK(times_seen(steps_of(steps), 3) == std::vector{1, 0, 1});
    CHECK(steps.counts().skipped == 1);
  });
  for_each_sampler(lengths, 200, {.oversize = sb::oversize_policy::alone}, [](const auto& epoch) {
    const auto steps = epoch();
    const seen_steps seen = steps_of(steps);
    CHECK(each_seen_once(seen, 3));
    for (const seen_step& step : seen) CHECK(step[0].alone == (step[0].indices == std::vector<std::int64_t>{1}));
    CHECK(steps.counts().alone == 1);
  });
}

TEST_CASE("what is not a length is an error that names the sample") {
  for (const double bad : {-1.0, double{NAN}, double{INFINITY}, 1e101}) {
    for_each_sampler({1, 2, bad}, 10, {}, [](const auto& epoch) {
      CHECK(mentions(refusal<sb::sample_error>([&] { return steps_of(epoch()); }), {"sample 2 has length"}));
    });
  }
  const std::vector<sb::sample_lengths> mixed{{1, 2}, {3}};
  CHECK(mentions(refusal([&] { return sb::sorted_sampler{mixed, sb::max_count(1)}; }), {"sample 1 has 1 lengths"}));
}

TEST_CASE("zero lengths and empty inputs are legal") {
  for_each_sampler({}, 10, {.world_size = 4, .tail = sb::tail_policy::drop},
                   [](const auto& epoch) { CHECK(steps_of(epoch()).empty()); });
  for_each_sampler(repeated(1000, -0.0), 10, {.world_size = 2}, [](const auto& epoch) {
    const seen_steps steps = steps_of(epoch());
    REQUIRE(steps.size() == 1);
    CHECK(each_seen_once(steps, 1000));
    CHECK(steps[0][0].share + steps[0][1].share == 1);
  });
  CHECK(sb::bucketing_sampler{repeated(1000, 0), sb::max_padded(10) && sb::max_count(100)}.steps() == 10);
}
