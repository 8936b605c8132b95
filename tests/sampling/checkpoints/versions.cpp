// An epoch is finished under the planner that began it; later epochs and elastic resumes use the sampler's own.
#include "sampling/scenario.hpp"

namespace {

seen_steps from(const seen_steps& steps, std::int64_t first) { return {steps.begin() + first, steps.end()}; }

}  // namespace

TEST_CASE("under the same settings, a resume finishes the epoch under the planner that began it") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto check = [](const auto& make) {
    for (const auto& [before, now] : {std::pair{1, 2}, {2, 1}}) {
      const auto epoch = make({.world_size = 4, .buffer_size = 2000, .planner = before}).epoch(3);
      const seen_steps whole = steps_of(epoch);
      const auto upgraded = make({.world_size = 4, .buffer_size = 2000, .planner = now});
      REQUIRE(steps_of(upgraded.epoch(3)) != whole);
      for (const std::int64_t stop : {0, 5}) {
        const auto rest = upgraded.resume(reloaded(epoch.state(stop)));
        CHECK(steps_of(rest) == from(whole, stop));
        CHECK_FALSE(rest.replanned());
        CHECK(steps_of(upgraded.resume(reloaded(rest.state(20)))) == from(whole, 20));
      }
    }
  };
  check(
      [&](const sb::sampler_options& options) { return sb::bucketing_sampler{lengths, sb::max_padded(200), options}; });
  check([&](const sb::sampler_options& options) { return sb::packing_sampler{lengths, sb::max_total(200), options}; });
  check(
      [&](const sb::sampler_options& options) { return sb::streaming_sampler{lengths, sb::max_padded(200), options}; });
}

TEST_CASE("release 0.1.0's state at step 0 names no settings, and means planner 1") {
  std::vector<double> lengths;
  for (int i = 0; i < 60; ++i) lengths.push_back((10 + i * 37 % 89) / 10.0);
  const auto known = sb::checkpoint::parse(
      "snugbatch-checkpoint format=1 planner=1 epoch=2 step=0 data=2.0.0.3c.1.222c15d0c2c005.0.0 "
      "check=5ebee6bba334b07b end");
  const auto streamed = sb::checkpoint::parse(
      "snugbatch-checkpoint format=1 planner=1 epoch=2 step=0 data=2.0.1.0.1.0.0.0 check=344d4be736bebeb3 end");
  const sb::sampler_options first{.world_size = 3, .planner = 1};
  CHECK(steps_of(sb::packing_sampler{lengths, sb::max_total(60), {.world_size = 3}}.resume(known)) ==
        steps_of(sb::packing_sampler{lengths, sb::max_total(60), first}.epoch(2)));
  CHECK(steps_of(sb::streaming_sampler{lengths, sb::max_padded(30), {.world_size = 3}}.resume(streamed)) ==
        steps_of(sb::streaming_sampler{lengths, sb::max_padded(30), first}.epoch(2)));
  CHECK(reloaded(known) == known);
}

TEST_CASE("an elastic resume plans the rest under the sampler's own planner") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const sb::epoch_view epoch =
      sb::bucketing_sampler{lengths, sb::max_padded(200), {.world_size = 4, .planner = 1}}.epoch(0);
  const sb::bucketing_sampler smaller{lengths, sb::max_padded(200), {.world_size = 3}};
  CHECK(steps_of(smaller.resume(reloaded(epoch.state(0)))) == steps_of(smaller.epoch(0)));
  const sb::epoch_view rest = smaller.resume(reloaded(epoch.state(5)));
  CHECK(each_seen_once(joined(steps_of(epoch, 5), steps_of(rest)), lengths.size()));
  CHECK(mentions(rest.state(7).to_string(),
                 {"format=2 planner=3 ", "world_size=4 planner=1 ", "world_size=3 planner=3 "}));
}

TEST_CASE("an upgrade that changes the number of steps says how to keep it") {
  const auto lengths = synthetic_lengths("read_speech", 20'000);
  const auto by_table = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) / (shape.longest() < 12 ? 16 : 8);
  };
  const sb::bucketing_sampler before{lengths, sb::at_most(by_table, 1), {.planner = 1}};
  const sb::bucketing_sampler now{lengths, sb::at_most(by_table, 1)};
  REQUIRE(before.steps() != now.steps());
  CHECK(mentions(text_of(now.resume(before.epoch(0).state(9)).warnings()), {"later ones take", "planner=1"}));
  CHECK(now.resume(now.epoch(0).state(9)).warnings().empty());
  CHECK(mentions(refusal([&] { return sb::bucketing_sampler{lengths, sb::max_count(1), {.planner = 4}}; }),
                 {"`planner`", "1 to 3"}));
}
