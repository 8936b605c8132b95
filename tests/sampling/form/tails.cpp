// The end of an epoch, and batch sizes in multiples.
#include "sampling/scenario.hpp"

TEST_CASE("the end of an epoch is split so that every rank has a batch") {
  for_each_sampler(repeated(10, 5), 10, {.world_size = 4}, [](const auto& epoch) {
    CHECK(sizes_of(epoch()).size() == 8);
    CHECK(each_seen_once(steps_of(epoch()), 10));
  });
  for_each_sampler(repeated(3, 5), 10, {.world_size = 4}, [](const auto& epoch) {
    const seen_steps steps = steps_of(epoch());
    REQUIRE(steps.size() == 1);
    CHECK(each_seen_once(steps, 3));
    CHECK(std::ranges::count_if(steps[0], [](const seen_batch& batch) { return batch.filler && batch.share == 0; }) ==
          1);
  });
}

TEST_CASE("ten samples of half the budget take the steps that each tail policy says") {
  using enum sb::tail_policy;
  const auto expect = [](std::int64_t ranks, sb::tail_policy tail, std::size_t steps, std::size_t batches) {
    for_each_sampler(repeated(10, 5), 10, {.world_size = ranks, .tail = tail}, [&](const auto& epoch) {
      CHECK(steps_of(epoch()).size() == steps);
      CHECK(sizes_of(epoch()).size() == batches);
      if (tail != split) CHECK(sizes_of(epoch()) == std::vector<std::size_t>(batches, 2));
    });
  };
  expect(1, split, 5, 5);
  expect(2, split, 3, 6);
  expect(1, drop, 5, 5);
  expect(2, drop, 2, 4);
  expect(2, uneven, 3, 5);
  for_each_sampler(repeated(10, 5), 10, {.world_size = 6, .tail = drop}, [](const auto& epoch) {
    CHECK(mentions(refusal([&] { return steps_of(epoch()); }), {"leaves no step", "5 batches", "needs 6"}));
  });
}

TEST_CASE("dropping takes other samples in each epoch, long ones and short ones alike") {
  const auto lengths = between(203, 1, 10);
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(50), {.world_size = 7, .tail = sb::tail_policy::drop}};
  REQUIRE(sampler.epoch(0).counts().dropped > 5);
  std::vector<int> drops(lengths.size());
  for (std::int64_t epoch = 0; epoch < 200; ++epoch) {
    const std::vector<int> times = times_seen(steps_of(sampler.epoch(epoch)), lengths.size());
    for (std::size_t i = 0; i < times.size(); ++i) drops[i] += 1 - times[i];
  }
  CHECK(std::ranges::max(drops) < 30);
  CHECK(std::ranges::count(drops, 0) < 4);
}

TEST_CASE("without shuffling, every epoch drops the same samples") {
  for (const sb::detail::sampler_entry& entry : sb::detail::sampler_table) {
    if (sb::detail::can(entry.kind, sb::detail::takes_order)) continue;
    const sb::sampler sampler{entry.kind,
                              sb::length_table{between(1000, 1, 20)},
                              sb::max_total(100),
                              {.world_size = 16, .shuffle = false, .tail = sb::tail_policy::drop}};
    REQUIRE(sampler.epoch(0).counts().dropped > 0);
    CHECK(steps_of(sampler.epoch(0)) == steps_of(sampler.epoch(1)));
  }
}

TEST_CASE("a size multiple that long samples cannot reach neither drops more samples nor calls for fillers") {
  std::vector<double> lengths = between(3000, 30, 2048);
  for (std::size_t i = 0; i < lengths.size(); i += 2) lengths[i] = 2048;
  for (const std::int64_t multiple : {8, 16, 64}) {
    sb::sampler_options options{.world_size = 8, .tail = sb::tail_policy::drop, .size_multiple = multiple};
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(8192), options};
    CHECK(sampler.epoch(0).counts().dropped < 1.5 * 3000 / static_cast<double>(sampler.steps()));

    options.tail = sb::tail_policy::split;
    options.buffer_size = 200;
    const sb::figures streamed = sb::measure(sb::streaming_sampler{lengths, sb::max_padded(8192), options});
    CHECK(streamed.fillers == 0);
    CHECK(streamed.steps < 1.25 * static_cast<double>(sampler.steps()));
  }
}

TEST_CASE("19 samples in multiples of 8 make batches of 8, 8 and 3, unless dropping was asked for") {
  const auto lengths = repeated(19, 10);
  const auto sorted_sizes = [](const auto& sampler) {
    std::vector<std::size_t> sizes = sizes_of(sampler.epoch(0));
    std::ranges::sort(sizes, std::greater{});
    return sizes;
  };
  for (const auto tail : {sb::tail_policy::split, sb::tail_policy::drop}) {
    const sb::sampler_options options{.tail = tail, .size_multiple = 8};
    const auto expected =
        tail == sb::tail_policy::split ? std::vector<std::size_t>{8, 8, 3} : std::vector<std::size_t>{8, 8};
    CHECK(sizes_of(sb::sequential_sampler{lengths, sb::max_padded(80), options}.epoch(0)) == expected);
    CHECK(sorted_sizes(sb::bucketing_sampler{lengths, sb::max_padded(80), options}) == expected);
    CHECK(sorted_sizes(sb::streaming_sampler{lengths, sb::max_padded(80), options}) == expected);
  }
}
