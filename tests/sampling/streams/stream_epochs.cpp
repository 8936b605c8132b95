// Epochs that `steps` cuts out of a stream, and sources that are read again.
#include <set>

#include <range/v3/view/generate.hpp>

#include <snugbatch/streams/interleave.hpp>

#include "sampling/scenario.hpp"

namespace {

struct numbered_sample {
  int number = 0;
  double length = 0;
};

// It shuffles itself by the number that it is given.
struct reshuffled_source {
  std::vector<numbered_sample> samples;
  std::vector<std::int64_t> told;

  explicit reshuffled_source(int count, int first = 0) {
    for (const double length : between(static_cast<std::size_t>(count), 1, 20)) samples.push_back({first++, length});
  }

  void set_epoch(std::int64_t number) {
    told.push_back(number);
    std::ranges::sort(samples, {}, &numbered_sample::number);
    sb::detail::random_engine random{static_cast<std::uint64_t>(number)};
    sb::detail::shuffle(std::span{samples}, random);
  }
  [[nodiscard]] auto begin() const { return samples.begin(); }
  [[nodiscard]] auto end() const { return samples.end(); }
};

template <class Source>
auto stream_over(Source& source, const sb::sampler_options& options) {
  return sb::streaming_sampler{source, &numbered_sample::length, sb::runtime_limits{.max_padded = 100}, options};
}

std::vector<int> numbers_of(sb::stream_epoch<numbered_sample> epoch) {
  std::vector<int> numbers;
  for (const auto& step : epoch) {
    for (const auto& batch : step) {
      for (const numbered_sample& sample : batch) {
        if (!batch.filler()) numbers.push_back(sample.number);
      }
    }
  }
  return numbers;
}

bool comes_in_whole_passes(const std::vector<int>& numbers, std::size_t count) {
  for (std::size_t first = 0; first < numbers.size(); first += count) {
    const auto pass = std::span{numbers}.subspan(first, std::min(count, numbers.size() - first));
    if (std::set(pass.begin(), pass.end()).size() != pass.size()) return false;
  }
  return true;
}

}  // namespace

TEST_CASE("under `steps`, no sample comes twice before all have come, however an epoch is reached") {
  for (std::uint64_t seed = 0; seed < seeds(12); ++seed) {
    CAPTURE(seed);
    const bool sharded = seed % 3 == 0;
    const sb::sampler_options options{.world_size = sharded ? 1 : 2,
                                      .seed = seed,
                                      .accumulate = seed % 5 == 0 ? 2 : 1,
                                      .worst_first = seed % 7 == 3,
                                      .buffer_size = seed % 4 == 0 ? 2000 : 150,
                                      .sharded = sharded,
                                      .steps = seed % 2 == 0 ? 14 : 30};
    reshuffled_source source{600};
    const auto stream = stream_over(source, options);
    std::vector<int> all;
    std::optional<sb::checkpoint> end;
    for (std::int64_t number = 0; number < 7; ++number) {
      CAPTURE(number);
      const auto epoch = stream.epoch(number);
      const sb::checkpoint start = reloaded(epoch.state(0));
      const std::vector<int> numbers = numbers_of(epoch);
      all.insert(all.end(), numbers.begin(), numbers.end());
      CHECK(numbers_of(stream.epoch(number)) == numbers);
      CHECK(numbers_of(stream_over(source, options).resume(start)) == numbers);
      if (number % 3 == 0) CHECK(numbers_of(stream_over(source, options).epoch(number)) == numbers);
      if (end) {
        const auto restarted = stream_over(source, options);
        CHECK(numbers_of(restarted.resume(*end)).empty());
        CHECK(numbers_of(restarted.epoch(number)) == numbers);
      }
      const std::vector<int> rest = numbers_of(stream_over(source, options).resume(reloaded(epoch.state(6))));
      CHECK(std::equal(rest.rbegin(), rest.rend(), numbers.rbegin()));
      end = reloaded(epoch.state(*options.steps));
    }
    CHECK(all.size() > 600);
    CHECK(comes_in_whole_passes(all, 600));
  }
}

TEST_CASE("epochs go on from each other on other ranks too, and each is one pass of a source that is shorter") {
  reshuffled_source source{1000};
  const auto first = stream_over(source, {.world_size = 2, .buffer_size = 200, .steps = 20}).epoch(0);
  std::vector<int> all = numbers_of(first);
  const auto wider = stream_over(source, {.world_size = 3, .buffer_size = 300, .steps = 25});
  for (const auto& step : wider.epochs(3, first.state(20))) {
    for (const auto& batch : step) {
      for (const numbered_sample& sample : batch) all.push_back(sample.number);
    }
  }
  CHECK(all.size() > 1000);
  CHECK(comes_in_whole_passes(all, 1000));

  const auto long_epochs = stream_over(source, {.buffer_size = 200, .steps = 5000});
  for (std::int64_t epoch = 0; epoch < 3; ++epoch) {
    CHECK(numbers_of(long_epochs.epoch(epoch)).size() == 1000);
    CHECK(source.told.back() == epoch);
  }
}

TEST_CASE("without `shuffle`, or under planner 2, every epoch of `steps` starts with the source") {
  const std::vector<numbered_sample> samples = reshuffled_source{1000}.samples;
  const auto fixed = stream_over(samples, {.shuffle = false, .buffer_size = 100, .steps = 20});
  CHECK(numbers_of(fixed.epoch(0)) == numbers_of(fixed.epoch(1)));
  CHECK(std::ranges::max(numbers_of(stream_over(samples, {.buffer_size = 100, .steps = 20, .planner = 2}).epoch(3))) <
        400);
}

TEST_CASE("a source that can be read only once loses no sample between epochs") {
  int made = 0;
  auto endless = ranges::views::generate([&] { return numbered_sample{made++, 1.0 + made % 19}; });
  const auto stream = stream_over(endless, {.buffer_size = 100, .steps = 20});
  std::set<int> seen;
  for (std::int64_t epoch = 0; epoch < 8; ++epoch) {
    for (const int number : numbers_of(stream.epoch(epoch))) CHECK(seen.insert(number).second);
  }
  CHECK(made - std::ssize(seen) <= 101);
}

TEST_CASE("a source that was reordered between epochs begins a new pass, and that is told") {
  std::vector<numbered_sample> samples = reshuffled_source{1000}.samples;
  const auto stream = stream_over(samples, {.buffer_size = 100, .steps = 20});
  static_cast<void>(numbers_of(stream.epoch(0)));
  std::ranges::reverse(samples);
  const auto epoch = stream.epoch(1);
  CHECK(steps_of(epoch).size() == 20);
  CHECK(mentions(text_of(epoch.warnings()), {"replays differently", "may come again"}));
}

TEST_CASE("a shard or a cycled source that is read again gets a new number each time, but not from planner 2") {
  for (const std::int64_t planner : {2, 3}) {
    reshuffled_source shard{100};
    static_cast<void>(
        steps_of(stream_over(shard, {.buffer_size = 50, .sharded = true, .planner = planner}).epoch(4), 60));
    std::vector sources{reshuffled_source{100}, reshuffled_source{900, 100}};
    auto mixed = sb::interleave(sources, {1, 1}, {.cycle = true});
    static_cast<void>(steps_of(stream_over(mixed, {.buffer_size = 50, .planner = planner}).epoch(4), 100));
    for (const std::vector<std::int64_t>& told : {shard.told, sources[0].told}) {
      CHECK(std::set(told.begin(), told.end()).size() == told.size());
      CHECK((planner == 2 ? told.empty() : told.size() > 3 && told.front() == 4));
    }
  }
}

TEST_CASE("a resume notices other proportions of equally long samples") {
  std::vector sources{reshuffled_source{500}, reshuffled_source{500, 500}};
  const auto over = [&](std::vector<double> proportions) {
    return sb::streaming_sampler{sb::interleave(sources, std::move(proportions)),
                                 [](const numbered_sample& /*sample*/) { return 5; },
                                 sb::runtime_limits{.max_padded = 100},
                                 {.buffer_size = 100}};
  };
  const auto epoch = over({0.75, 0.25}).epoch(0);
  const seen_steps whole = steps_of(epoch);
  CHECK(steps_of(over({75, 25}).resume(epoch.state(20))) == seen_steps(whole.begin() + 20, whole.end()));
  CHECK(mentions(refusal<sb::checkpoint_error>([&] { return over({1, 1}).resume(epoch.state(20)); }),
                 {"`interleave` has other `proportions`"}));
}

TEST_CASE("after a resume with another `accumulate`, `steps` still ends with an update") {
  reshuffled_source source{3000};
  const auto first = stream_over(source, {.world_size = 4, .accumulate = 2, .buffer_size = 500, .steps = 24}).epoch(0);
  static_cast<void>(steps_of(first));
  const auto later = stream_over(source, {.world_size = 2, .accumulate = 4, .buffer_size = 500, .steps = 24});
  const auto rest = later.resume(first.state(6));
  const seen_steps steps = steps_of(rest);
  CHECK(steps.size() == 16);
  CHECK(steps.back().front().ends_update);
  CHECK(steps_of(later.resume(rest.state(22))).empty());
  CHECK(mentions(refusal([&] { return rest.state(5); }), {"`consumed` must be from 6"}));
}

TEST_CASE("a state that was saved after the buffer shrank resumes under other settings") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    std::vector<double> lengths = between(2100, -100, 100, seed);
    for (double& length : lengths) length = std::floor(std::max(length, 0.0));
    std::optional<sb::checkpoint> state;
    for (const auto& [world_size, buffer_size] : {std::pair{4, 5000}, {4, 20}, {2, 20}}) {
      sb::runtime_limits limits{.max_padded = 600};
      if (!state) limits.max_count = 2;
      const sb::streaming_sampler stream{lengths, limits, {.world_size = world_size, .buffer_size = buffer_size}};
      const auto epoch = state ? stream.resume(*state) : stream.epoch(0);
      state = epoch.state(steps_of(epoch, 4).back().front().step + 1);
    }
    CHECK(state->step() == 12);
  }
}

TEST_CASE("a stream refuses what it cannot do, and tells what it skips") {
  const auto refused = [](const std::vector<sb::sample_lengths>& samples, const sb::sampler_options& options) {
    return refusal([&] { return steps_of(sb::streaming_sampler{samples, sb::max_padded(100), options}.epoch(0), 1); });
  };
  const std::vector labelled(50, sb::sample_lengths{5}.in_partition(1));
  CHECK(mentions(refused(labelled, {.sharded = true, .partition_by = sb::partition_unit::step}),
                 {"`sharded`", "`partition_by` step"}));
  CHECK(mentions(refused(labelled, {.keep_apart = std::vector<int>(50)}), {"`keep_apart` is for known lengths"}));
  CHECK(mentions(refused(std::vector(5000, sb::sample_lengths{0}), {}), {"have length 0", "`max_count`"}));

  std::vector<double> lengths = repeated(1000, 1);
  lengths[700] = 999;
  const auto epoch =
      sb::streaming_sampler{lengths, sb::max_padded(10), {.oversize = sb::oversize_policy::skip, .buffer_size = 100}}
          .epoch(0);
  static_cast<void>(steps_of(epoch));
  CHECK(mentions(text_of(epoch.warnings()), {"skip has left out 1 samples", "50% of the length"}));
}

TEST_CASE("the samples and indices of a temporary batch outlive it") {
  const std::vector<double> lengths{3, 4};
  const sb::streaming_sampler stream{lengths, sb::max_padded(10)};
  double sum = 0;
  for (const double length : (*stream.epoch(0).begin())[0].samples()) sum += length;
  for (const std::int64_t index : (*stream.epoch(0).begin())[0].indices()) sum += static_cast<double>(index);
  CHECK(sum == 8);
}
