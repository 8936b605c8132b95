// What a buffer that slides promises beyond planner 1's windows.
#include <set>
#include <sstream>

#include <range/v3/view/istream.hpp>

#include "sampling/scenario.hpp"

namespace {

double mean_waste(const sb::figures& found) { return (found.waste + found.waste_attention + found.waste_overhead) / 3; }

std::vector<double> shuffled(std::vector<double> lengths, std::uint64_t seed) {
  sb::detail::random_engine random{seed};
  sb::detail::shuffle(std::span{lengths}, random);
  return lengths;
}

}  // namespace

TEST_CASE("a stream reads about one update between two, and no sample waits much over five buffers") {
  for (std::uint64_t seed = 0; seed < seeds(24); ++seed) {
    CAPTURE(seed);
    const auto lengths = synthetic_lengths(seed % 2 == 0 ? "long_tailed" : "two_peaked", 12'000, seed);
    const sb::sampler_options options{.world_size = std::array{1, 3, 8}.at(seed % 3),
                                      .seed = seed,
                                      .oversize = sb::oversize_policy::alone,
                                      .accumulate = seed % 5 == 0 ? 2 : 1,
                                      .worst_first = seed % 7 == 0,
                                      .buffer_size = 1000,
                                      .packing = seed % 4 == 3};
    std::int64_t read = 0;
    const auto counted = [&](double length) { return ++read, length; };
    const sb::runtime_limits limits =
        options.packing ? sb::runtime_limits{.max_total = 100} : sb::runtime_limits{.max_padded = 100};
    std::int64_t read_before = 1000;
    std::int64_t most_read = 0;
    std::int64_t longest_wait = 0;
    std::int64_t update = 0;
    std::int64_t largest_update = 0;
    for (const auto& step : sb::streaming_sampler{lengths, counted, limits, options}.epoch(0)) {
      most_read = std::max(most_read, read - std::exchange(read_before, read));
      for (const auto& batch : step) {
        update += std::ssize(batch);
        longest_wait = std::max(longest_wait, read - std::ranges::min(batch.indices()));
      }
      if (step.ends_update()) largest_update = std::max(largest_update, std::exchange(update, 0));
    }
    CHECK(most_read <= 2 * largest_update);
    CHECK(largest_update < 1000);
    CHECK(longest_wait <= 5200);
  }
}

TEST_CASE("sliding wastes much less than windows do, in buckets and in packed rows" * doctest::test_suite("large")) {
  for (const char* name : {"read_speech", "long_tailed"}) {
    CAPTURE(name);
    const auto lengths = synthetic_lengths(name, 20'000);
    const auto waste = [&](const sb::runtime_limits& limits, std::int64_t planner) {
      const sb::sampler_options options{.world_size = 8,
                                        .oversize = sb::oversize_policy::skip,
                                        .buffer_size = 3000,
                                        .packing = limits.max_total.has_value(),
                                        .planner = planner};
      return mean_waste(sb::measure(sb::streaming_sampler{lengths, limits, options}));
    };
    CHECK(waste({.max_padded = 200}, 2) < 0.5 * waste({.max_padded = 200}, 1));
    CHECK(waste({.max_total = 200}, 2) < 0.5 * waste({.max_total = 200}, 1));
  }
}

TEST_CASE("on two axes, sliding wastes no more than windows do") {
  const auto first = between(12'000, 5, 50, 1);
  const auto second = between(12'000, 5, 50, 2);
  std::vector<std::pair<double, double>> pairs;
  for (std::size_t i = 0; i < first.size(); ++i) pairs.emplace_back(first[i], second[i]);
  const auto waste = [&](std::int64_t planner) {
    return mean_waste(sb::measure(
        sb::streaming_sampler{pairs, sb::max_padded(600), {.world_size = 2, .buffer_size = 3000, .planner = planner}}));
  };
  CHECK(waste(2) < waste(1));
}

TEST_CASE("a source in the same order repeats few mates if the buffer is roomy or `max_repeat` is set" *
          doctest::test_suite("large")) {
  const auto lengths = synthetic_lengths("read_speech", 16'000);
  for (const std::int64_t world_size : {1, 3, 8, 16}) {
    CAPTURE(world_size);
    const auto figures_of = [&](std::int64_t buffer_size, std::optional<double> max_repeat) {
      return sb::measure(
          sb::streaming_sampler{lengths,
                                sb::max_padded(100),
                                {.world_size = world_size, .max_repeat = max_repeat, .buffer_size = buffer_size}});
    };
    const sb::figures roomy = figures_of(1500, {});
    CHECK(roomy.repeat < 0.15);
    CHECK(roomy.warnings.empty());
    CHECK(mentions(text_of(figures_of(500, {}).warnings), {"same order", "`buffer_size`"}));
    CHECK(figures_of(500, 0.1).repeat < 0.1);
    CHECK(figures_of(3000, 0.02).repeat < 0.02);
  }
}

TEST_CASE("a stream's `repeat` is that of its next epoch") {
  const auto lengths = between(6000, 1, 20);
  const sb::streaming_sampler stream{lengths, sb::max_padded(100), {.world_size = 2, .buffer_size = 500}};
  std::vector<std::size_t> home(lengths.size());
  const index_lists next = batches_of(stream.epoch(1));
  for (std::size_t batch = 0; batch < next.size(); ++batch) {
    for (const std::int64_t index : next[batch]) home[static_cast<std::size_t>(index)] = batch;
  }
  double again = 0;
  double samples = 0;
  for (const auto& batch : batches_of(stream.epoch(0))) {
    if (batch.size() < 2) continue;
    for (const std::int64_t index : batch) {
      const auto mates = std::ranges::count(batch, home[static_cast<std::size_t>(index)],
                                            [&](std::int64_t other) { return home[static_cast<std::size_t>(other)]; });
      again += static_cast<double>(mates - 1) / static_cast<double>(batch.size() - 1);
      ++samples;
    }
  }
  CHECK(sb::measure(stream).repeat == doctest::Approx(again / samples));
}

TEST_CASE("a count that limits a stream's batches is reached in all but the last") {
  const sb::streaming_sampler stream{between(4000, 1, 20), sb::max_count(10), {.world_size = 4, .buffer_size = 300}};
  const std::vector<std::size_t> sizes = sizes_of(stream.epoch(0));
  CHECK(sizes == std::vector<std::size_t>(400, 10));
}

TEST_CASE("ranks on their own shards stay matched in length whatever their seeds, unless `sync_seed` differs") {
  const auto longest = [](std::uint64_t rank, std::uint64_t sync_seed) {
    const sb::sampler_options options{
        .seed = rank, .buffer_size = 1000, .sharded = true, .steps = 600, .sync_seed = sync_seed};
    std::vector<double> tops;
    for (const auto& step : sb::streaming_sampler{between(9000, 1, 20, rank), sb::max_padded(100), options}.epoch(0)) {
      tops.push_back(step[0].shape().longest());
    }
    return tops;
  };
  const auto apart = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus{},
                                 [](double x, double y) { return std::abs(x - y); }) /
           600;
  };
  CHECK(apart(longest(1, 0), longest(2, 0)) < 0.6);
  CHECK(apart(longest(1, 0), longest(2, 1)) > 2);
}

TEST_CASE("a long stream resumes at any step with the same batches, also with another buffer or other ranks") {
  for (std::uint64_t seed = 0; seed < seeds(30); ++seed) {
    CAPTURE(seed);
    scenario given{seed, 2500};
    if (!given.streams) continue;
    given.draw_partition().with_sampler([&](const auto& sampler) {
      const auto epoch = sampler.epoch(1);
      const seen_steps whole = steps_of(epoch);
      for (const std::int64_t stop : {std::ssize(whole) / 3, std::ssize(whole) * 3 / 4}) {
        const sb::checkpoint state = sb::checkpoint::parse(epoch.state(stop).to_string());
        const seen_steps before(whole.begin(), whole.begin() + state.step());
        CHECK(joined(before, steps_of(sampler.resume(state))) == whole);
        scenario later = given;
        later.options.buffer_size = stop % 2 == 0 ? 90 : 700;
        later.options.world_size += stop % 3 == 0 ? 1 : 0;
        later.with_sampler([&](const auto& other) {
          const auto rest = other.resume(state);
          const std::vector<int> times = times_seen(joined(before, steps_of(rest)), given.samples.size());
          CHECK(std::ranges::count(times, 1) == std::ssize(times) - rest.counts().skipped - rest.counts().dropped);
        });
      }
    });
  }
}

TEST_CASE("`inexact_resume` goes on with a source that replays differently, and says what that costs") {
  const auto lengths = between(6000, 1, 20);
  for (const std::int64_t planner : {1, 2}) {
    sb::sampler_options options{.world_size = 2, .buffer_size = 500, .planner = planner};
    const auto epoch = sb::streaming_sampler{lengths, sb::max_padded(100), options}.epoch(0);
    const std::int64_t steps = std::ssize(steps_of(epoch));
    for (const std::int64_t stop : {steps / 2, steps - 5}) {
      const auto resumed = [&](std::vector<double> other) {
        return sb::streaming_sampler{std::move(other), sb::max_padded(100), options}.resume(epoch.state(stop));
      };
      options.inexact_resume = false;
      CHECK(
          mentions(refusal<sb::checkpoint_error>([&] { return resumed(shuffled(lengths, 1)); }), {"`inexact_resume`"}));
      options.inexact_resume = true;
      CHECK(resumed(lengths).warnings().empty());
      const auto rest = resumed(shuffled(lengths, 1));
      CHECK(mentions(text_of(rest.warnings()), {"replays differently", "may come again", "missed"}));
      const seen_steps more = steps_of(rest);
      CHECK(std::abs(stop + std::ssize(more) - steps) <= 8);
      CHECK((more.empty() || more.front().front().step == stop));
      CHECK(std::ranges::max(times_seen(more, lengths.size())) <= 1);
      CHECK(steps_of(resumed(between(100, 1, 20))).empty());
    }
  }
}

TEST_CASE("a finished state reads nothing, so the next epoch may have another source") {
  const auto epoch = sb::streaming_sampler{between(2000, 1, 20), sb::max_padded(100), {.buffer_size = 500}}.epoch(0);
  const sb::checkpoint finished = epoch.state(std::ssize(steps_of(epoch)));
  const sb::streaming_sampler other{between(900, 1, 20, 7), sb::max_padded(100), {.buffer_size = 500}};
  CHECK(steps_of(other.resume(sb::checkpoint::parse(finished.to_string()))).empty());
}

TEST_CASE("a second epoch of a source that can be read only once is an error") {
  std::istringstream text{"3 9 4"};
  const sb::streaming_sampler stream{ranges::istream_view<int>{text}, sb::max_padded(9)};
  CHECK(each_seen_once(steps_of(stream.epoch(0)), 3));
  CHECK(mentions(refusal([&] { return steps_of(stream.epoch(1)); }), {"read only once"}));
}

TEST_CASE("a stream keeps its shapes from epoch to epoch, and has some for longer samples") {
  std::vector<double> lengths = between(5000, 1, 20);
  const sb::streaming_sampler stream{
      lengths, sb::max_padded(200), {.world_size = 2, .max_shapes = 8, .buffer_size = 1000}};
  std::set<std::pair<std::int64_t, double>> shapes;
  for (std::int64_t epoch = 0; epoch < 5; ++epoch) {
    lengths = shuffled(lengths, static_cast<std::uint64_t>(epoch));
    for (const seen_step& step : steps_of(stream.epoch(epoch))) {
      for (const seen_batch& batch : step) shapes.emplace(batch.padded.size, batch.padded.lengths[0]);
    }
  }
  CHECK(shapes.size() <= 8);

  lengths = between(3000, 2, 10);
  for (const double longer : between(6000, 10, 17)) lengths.push_back(longer);
  const sb::sampler_options options{.world_size = 4, .max_shapes = 16, .buffer_size = 2000};
  const std::int64_t known = sb::bucketing_sampler{lengths, sb::max_padded(200), options}.steps();
  CHECK(sb::measure(sb::streaming_sampler{lengths, sb::max_padded(200), options}).steps < known * 3 / 2);
  lengths.resize(12'000, 40);
  CHECK(mentions(text_of(sb::measure(sb::streaming_sampler{lengths, sb::max_padded(200), options}).warnings),
                 {"`max_shapes`", "padding"}));
}

TEST_CASE("a stream's loss is scaled by the mean update, if that is asked for") {
  const sb::sampler_options options{
      .weight = sb::weight_by::samples, .buffer_size = 2000, .scale_by = sb::loss_scaling::epoch};
  std::vector<double> for_each_sample;
  double scales = 0;
  for (const auto& step : sb::streaming_sampler{between(10'000, 1, 20), sb::max_padded(100), options}.epoch(0)) {
    for_each_sample.push_back(step[0].loss_scale() / static_cast<double>(step[0].size()));
    scales += step[0].loss_scale();
  }
  CHECK(std::ranges::max(for_each_sample) < 1.2 * std::ranges::min(for_each_sample));
  CHECK(scales / static_cast<double>(for_each_sample.size()) == doctest::Approx(1).epsilon(0.05));
}
