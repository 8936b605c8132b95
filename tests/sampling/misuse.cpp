// Slips that are easy to make, and are safe, refused or reported.
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/take.hpp>

#include "sampling/scenario.hpp"

TEST_CASE("what a temporary batch or epoch gives outlives it") {
  const sb::bucketing_sampler sampler{between(300, 1, 9), sb::max_padded(60)};
  const sb::batch kept = sampler.epoch(0)[0][0];
  std::vector<std::uint32_t> read;
  for (const auto index : sampler.epoch(0)[0][0].indices()) read.push_back(index);
  CHECK(std::ranges::equal(read, kept));
  const auto first_two = sampler.epoch(0)[0][0].indices() | ranges::views::take(2);
  CHECK(std::ranges::equal(ranges::to_vector(first_two), kept.indices().first(2)));

  const sb::bucketing_sampler wider{between(300, 1, 9), sb::max_padded(60), {.world_size = 2}};
  std::string said;
  for (const std::string& warning : wider.resume(sampler.epoch(0).state(3)).warnings()) said += warning;
  CHECK(mentions(said, {"an update now has 2"}));
}

TEST_CASE("a resumed epoch refuses a count from before the resume, and a run takes earlier limits") {
  const auto lengths = between(600, 1, 9);
  const auto before = sb::at_most([](const sb::batch_shape& shape) { return shape.total(); }, 60);
  const auto now = sb::at_most([](const sb::batch_shape& shape) { return 1 + shape.total_squares(); }, 400);
  const sb::bucketing_sampler sampler{lengths, before};
  const sb::checkpoint state = sampler.epoch(0).state(10);
  CHECK(mentions(refusal([&] { return sampler.resume(state).state(4); }), {"from 10", "got 4", "also after a resume"}));
  CHECK(sampler.resume(state).state(10) == state);

  const sb::epoch_view in_fours = sb::bucketing_sampler{lengths, before, {.accumulate = 4}}.resume(state);
  CHECK(in_fours.updates() == 10 + std::ssize(in_fours) / 4);

  const sb::bucketing_sampler changed{lengths, now};
  CHECK(steps_of(changed.epochs(2, state, before)) ==
        joined(steps_of(changed.resume(state, before)), steps_of(changed.epoch(1))));
}

TEST_CASE("a sampler says how much it skips, and when most batch-mates meet again") {
  const sb::bucketing_sampler skipping{
      std::vector{1, 2, 3, 4, 90}, sb::max_padded(10), {.oversize = sb::oversize_policy::skip}};
  CHECK(mentions(text_of(skipping.warnings()), {"1 of the 5 samples", "90% of the total length"}));
  CHECK(mentions(text_of(sb::measure(skipping).warnings), {"1 of the 5 samples"}));
  const sb::bucketing_sampler narrow{
      between(400, 1, 9), sb::max_count(16), {.buckets = sb::bucket_policy::parse("mass:24")}};
  CHECK(mentions(text_of(narrow.warnings()), {"% of batch-mates meet again"}));
  CHECK(sb::bucketing_sampler{between(4000, 1, 9), sb::max_count(16)}.warnings().empty());
}

TEST_CASE("samples of length 0 cannot make a batch of any size") {
  std::vector<double> lengths = between(500, 1, 9);
  lengths.resize(600, 0);
  CHECK(sb::bucketing_sampler{lengths, sb::max_padded(100)}.steps() > 0);
  lengths.resize(5000, 0);
  CHECK(mentions(refusal([&] { return sb::bucketing_sampler{lengths, sb::max_padded(100)}; }),
                 {"4500 of the 5000", "length 0", "`max_count`"}));
  CHECK(mentions(refusal([&] { return sb::packing_sampler{repeated(5000, 0), sb::max_total(100)}; }), {"length 0"}));
  CHECK(std::ranges::max(sizes_of(sb::bucketing_sampler{lengths, sb::max_padded(100) && sb::max_count(64)}.epoch(0))) <=
        64);
}
