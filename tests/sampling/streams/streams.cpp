#include <list>
#include <memory>
#include <sstream>

#include <range/v3/view/generate.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/istream.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>

#include "sampling/scenario.hpp"

namespace {

double length_at(std::int64_t position) {
  return 1 + static_cast<double>(sb::detail::scramble(static_cast<std::uint64_t>(position)) % 1900) / 100;
}

// A single-pass source that can seek, and counts what is read from it.
struct tape {
  std::int64_t size = 0;
  std::int64_t start = 0;
  std::int64_t reads = 0;

  struct iterator {
    using value_type = double;
    using difference_type = std::ptrdiff_t;
    tape* source = nullptr;
    std::int64_t at = 0;

    double operator*() const {
      ++source->reads;
      return length_at(at);
    }
    iterator& operator++() {
      ++at;
      return *this;
    }
    void operator++(int) { ++at; }
    bool operator==(std::default_sentinel_t /*end*/) const { return at >= source->size; }
  };

  void seek(std::int64_t position) { start = position; }
  iterator begin() { return {this, start}; }
  static std::default_sentinel_t end() { return {}; }
};

static_assert(ranges::input_range<sb::stream_epoch<double>> && !ranges::forward_range<sb::stream_epoch<double>>);
static_assert(ranges::view_<sb::stream_epoch<double>> && std::ranges::view<sb::stream_epoch<double>>);

}  // namespace

TEST_CASE("an endless stream holds at most its buffer, and no sample waits for ever") {
  const auto alive = std::make_shared<int>();
  struct sample {
    std::shared_ptr<int> witness;
    double length;
  };
  std::int64_t made = 0;
  // The first sample is the only short one, which bucketing alone would keep waiting for mates.
  auto endless = ranges::views::generate([&] { return sample{alive, made++ == 0 ? 0.01 : length_at(made)}; });
  const sb::streaming_sampler stream{
      endless, &sample::length, sb::max_padded(100), {.world_size = 2, .buffer_size = 500}};
  std::vector<int> times(40'000);
  for (const auto& step : stream.epoch(0) | ranges::views::take(1000)) {
    CHECK(alive.use_count() <= 500 + 2);
    for (const auto& batch : step) {
      for (const std::int64_t position : batch.indices()) {
        ++times.at(static_cast<std::size_t>(position));
        CHECK(made - position <= 5 * 500);
      }
    }
  }
  CHECK(std::ranges::count(times.begin(), times.begin() + made - 2500, 1) == made - 2500);
}

TEST_CASE("a stream yields the samples themselves, move-only ones too") {
  for (const int count : {3, 700}) {
    std::vector<std::unique_ptr<int>> samples;
    for (int i = 0; i < count; ++i) samples.push_back(std::make_unique<int>(i));
    const sb::streaming_sampler stream{std::move(samples),
                                       [](const auto& each) { return length_at(*each); },
                                       sb::max_padded(60),
                                       {.world_size = 4, .buffer_size = 200}};
    int seen = 0;
    for (const auto& step : stream.epoch(0)) {
      for (const auto& batch : step) {
        for (std::size_t i = 0; i < batch.size(); ++i) CHECK(*batch[i] == batch.indices()[i]);
        seen += batch.filler() ? 0 : static_cast<int>(batch.size());
      }
    }
    CHECK(seen == count);
    CHECK(mentions(refusal([&] { return steps_of(stream.epoch(1)); }), {"moved them out"}));
  }
}

TEST_CASE("a stream reads a single-pass source, and leaves a borrowed one as it was") {
  std::istringstream text{"3 9 4"};
  CHECK(
      each_seen_once(steps_of(sb::streaming_sampler{ranges::istream_view<int>{text}, sb::max_padded(9)}.epoch(0)), 3));

  std::vector<std::string> words{"a long enough word to be on the heap", "b"};
  const std::vector<std::string> before = words;
  const sb::streaming_sampler stream{words, [](const std::string& word) { return word.size(); }, sb::max_count(1)};
  CHECK(steps_of(stream.epoch(0)).size() == 2);
  CHECK(words == before);
}

TEST_CASE("hardly a batch before the end of a stream is under-filled, also when its lengths change along it") {
  std::vector<double> lengths = between(3000, 1, 2);
  for (const double length : between(3000, 20, 40)) lengths.push_back(length);
  const sb::streaming_sampler stream{lengths, sb::max_padded(100), {.world_size = 2, .buffer_size = 1000}};
  std::size_t seen = 0;
  int underfilled = 0;
  for (const auto& step : stream.epoch(0)) {
    for (const auto& batch : step) {
      underfilled += seen < 5000 && sb::time_of(batch).cost + batch.shape().longest() <= 80 ? 1 : 0;
      seen += batch.size();
    }
  }
  const sb::figures found = sb::measure(stream);
  CHECK(underfilled < found.batches / 40);  // Where the last short samples meet long ones.
  CHECK(found.waste < 0.08);
  CHECK(mentions(text_of(found.warnings), {"too ordered", "`buffer_size`"}));
  CHECK(
      text_of(
          sb::measure(sb::streaming_sampler{between(6000, 1, 40), sb::max_padded(100), {.buffer_size = 1000}}).warnings)
          .find("ordered") == std::string::npos);
}

TEST_CASE("a buffer of few batches keeps emitting, and one that cannot fill a step is refused") {
  const auto lengths = between(20'000, 7.5, 8.5);
  for (const auto tail : {sb::tail_policy::split, sb::tail_policy::drop}) {
    sb::sampler_options options{
        .world_size = 4, .buckets = sb::buckets::equal_mass(30), .tail = tail, .buffer_size = 2000};
    const sb::figures found = sb::measure(sb::streaming_sampler{lengths, sb::max_padded(2000), options});
    CHECK(found.missing == 0);
    CHECK(found.dropped < 1000);
    CHECK(found.steps <= 22);
    options.world_size = 16;
    CHECK(mentions(
        refusal([&] { return steps_of(sb::streaming_sampler{lengths, sb::max_padded(2000), options}.epoch(0)); }),
        {"`buffer_size` 2000 is too small", "needs 16"}));
  }
}

TEST_CASE("a stream that turns too short for its buffer carries on and says so") {
  std::vector<double> lengths = repeated(100, 50);
  lengths.resize(2000, 0.001);
  const auto epoch =
      sb::streaming_sampler{lengths, sb::max_padded(100), {.world_size = 2, .buffer_size = 100}}.epoch(0);
  CHECK(each_seen_once(steps_of(epoch), 2000));
  CHECK(mentions(text_of(epoch.warnings()), {"under-filled"}));
}

TEST_CASE("a resume seeks where it can, and reads only a few buffers") {
  tape source{.size = 20'000};
  const sb::streaming_sampler stream{source, sb::max_padded(100), {.world_size = 2, .buffer_size = 500}};
  const auto epoch = stream.epoch(0);
  const seen_steps whole = steps_of(epoch);
  const std::int64_t stop = std::ssize(whole) * 8 / 10;
  source.reads = 0;
  const auto rest = stream.resume(epoch.state(stop));
  CHECK(source.reads < 6 * 500);
  CHECK(steps_of(rest) == seen_steps(whole.begin() + stop, whole.end()));
}

TEST_CASE("a source that replays differently is noticed") {
  const auto original = between(2000, 1, 20);
  const auto over = [](const std::vector<double>& lengths) {
    return sb::streaming_sampler{std::list(lengths.begin(), lengths.end()), sb::max_padded(100), {.buffer_size = 500}};
  };
  const auto epoch = over(original).epoch(0);
  const std::int64_t steps = std::ssize(steps_of(epoch));
  const auto refused = [&](const std::vector<double>& lengths, std::int64_t stop) {
    return refusal<sb::checkpoint_error>([&] { return over(lengths).resume(epoch.state(stop)); });
  };
  std::vector<double> changed = original;
  std::swap(changed[3], changed[4]);
  CHECK(mentions(refused(changed, steps / 2), {"replays differently", "other lengths"}));
  CHECK(mentions(refused(between(300, 1, 20), steps / 2), {"replays differently", "ends before"}));
  CHECK(mentions(refused(between(2001, 1, 20), steps - 1), {"replays differently", "goes on"}));
}

TEST_CASE("an error from the source reaches the caller, and the last state resumes with nothing lost") {
  bool broken = true;
  auto source =
      ranges::views::iota(std::int64_t{0}, std::int64_t{3000}) | ranges::views::transform([&](std::int64_t position) {
        if (broken && position == 1700) throw std::runtime_error{"disk gone"};
        return length_at(position);
      });
  const sb::streaming_sampler stream{source, sb::max_padded(100), {.world_size = 2, .buffer_size = 500}};
  const auto epoch = stream.epoch(0);
  seen_steps trained;
  CHECK(refusal<std::runtime_error>([&] {
          for (;;) trained.push_back(steps_of(epoch, 1).at(0));
        }) == "disk gone");
  broken = false;
  CHECK(trained.size() > 50);
  CHECK(joined(trained, steps_of(stream.resume(epoch.state(std::ssize(trained))))) == steps_of(stream.epoch(0)));
}

TEST_CASE("a bad sample is named by its place in the source, and the epoch can resume past it") {
  std::vector<double> lengths = between(2000, 1, 20);
  lengths[1234] = 500;
  const auto epoch = sb::streaming_sampler{lengths, sb::max_padded(100), {.buffer_size = 300}}.epoch(0);
  seen_steps trained;
  CHECK(mentions(refusal([&] {
                   for (;;) trained.push_back(steps_of(epoch, 1).at(0));
                 }),
                 {"sample 1234 has length 500"}));
  const sb::streaming_sampler lenient{
      lengths, sb::max_padded(100), {.oversize = sb::oversize_policy::alone, .buffer_size = 300}};
  CHECK(each_seen_once(joined(trained, steps_of(lenient.resume(epoch.state(std::ssize(trained))))), 2000));
}

TEST_CASE("ranks on their own shards take the same steps, and draw similar lengths at each") {
  const sb::sampler_options options{.seed = 5, .buffer_size = 2000, .sharded = true, .steps = 700};
  const auto shard = [&](std::size_t count, std::uint64_t seed) {
    return sb::streaming_sampler{between(count, 1, 20, seed), sb::max_padded(100), options};
  };
  const auto epoch = shard(2600, 1).epoch(0);
  const seen_steps first = steps_of(epoch);
  const seen_steps second = steps_of(shard(9000, 2).epoch(0));
  REQUIRE(first.size() == 700);
  REQUIRE(second.size() == 700);
  double apart = 0;
  for (std::size_t i = 0; i < 700; ++i)
    apart += std::abs(first[i][0].padded.lengths[0] - second[i][0].padded.lengths[0]);
  CHECK(apart / 700 < 1.5);  // Independent draws are 5 apart.

  const std::vector<int> times = times_seen(first, 2600);
  CHECK(std::ranges::min(times) >= 1);
  CHECK(std::ranges::max(times) - std::ranges::min(times) <= 1);
  for (const std::int64_t stop : {10, 290, 500, 700}) {
    CHECK(steps_of(shard(2600, 1).resume(epoch.state(stop))) == seen_steps(first.begin() + stop, first.end()));
  }
  CHECK(mentions(refusal([&] { return steps_of(shard(0, 1).epoch(0)); }), {"shard has none"}));

  sb::sampler_options skipping = options;
  skipping.oversize = sb::oversize_policy::skip;
  const sb::streaming_sampler too_long{repeated(5000, 10), sb::max_padded(9), skipping};
  CHECK(mentions(refusal([&] { return steps_of(too_long.epoch(0)); }), {"shard has none"}));

  std::istringstream text{"3 9 4"};
  const sb::streaming_sampler once{ranges::istream_view<int>{text}, sb::max_padded(9), options};
  CHECK(mentions(refusal([&] { return steps_of(once.epoch(0)); }), {"shard has ended", "endless"}));
}
