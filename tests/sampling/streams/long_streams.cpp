// What must stay true however long a stream runs.
#include <array>

#include "sampling/scenario.hpp"

namespace {

constexpr std::int64_t buffers_run = 40;

// A stream with a random choice of every option.
struct long_stream {
  std::vector<sb::sample_lengths> samples;
  std::vector<double> weights;
  sb::runtime_limits limits;
  sb::sampler_options options;
  std::uint32_t labels = 0;

  explicit long_stream(std::uint64_t seed) : random_{seed} {
    options = {.world_size = 1 + pick(4), .seed = pick(100), .shuffle = !one_in(8), .buffer_size = 400 + pick(300)};
    options.oversize = one_in(2) ? sb::oversize_policy::skip : sb::oversize_policy::alone;
    options.tail = sb::tail_policy{static_cast<std::uint8_t>(pick(3))};
    if (options.tail != sb::tail_policy::uneven && one_in(4)) options.accumulate = 2;
    if (one_in(4)) options.length_multiple = 0.5;
    if (one_in(5)) options.scale_by = sb::loss_scaling::epoch;
    if (one_in(5)) labels = 2 + pick(3);
    options.packing = one_in(5);
    options.worst_first = labels == 0 && one_in(5);
    const int axes = !options.packing && one_in(5) ? 2 : 1;
    draw_limits(axes);
    if (!options.packing) draw_buckets();
    if (one_in(5)) {
      options.sharded = true;
      options.world_size = 1;
      options.sync_seed = pick(3);
    } else if (labels > 0 && options.tail != sb::tail_policy::uneven && one_in(2)) {
      options.partition_by = sb::partition_unit::step;
    }
    if (options.seed % 3 == 0 && options.shuffle && !options.packing &&
        options.partition_by != sb::partition_unit::step)
      options.step_lengths = sb::step_mixing::mixed;
    draw_samples(axes);
  }

 private:
  std::uint32_t pick(std::size_t below) { return random_.below(below); }
  bool one_in(std::uint32_t odds) { return pick(odds) == 0; }

  void draw_limits(int axes) {
    const double budget = (60.0 + pick(60)) * axes;
    const std::uint32_t style = options.packing ? 0 : pick(6);
    if (style == 0) limits.max_total = budget;
    if (style == 1 || one_in(6)) limits.max_count = 8 + pick(16);
    if (style == 2) {
      limits.cost = [](const sb::batch_shape& shape) {
        return 2 + static_cast<double>(shape.size()) * shape.longest();
      };
      limits.max_cost = budget;
    }
    if (style > 2) limits.max_padded = budget;
    if (style > 2 && one_in(3)) limits.quadratic = 60;
    if (style > 2 && one_in(3)) limits.overhead = 0.5;
    if (one_in(8)) limits.time_model = sb::row_time{.quadratic = 40, .overhead = 1, .fixed = 10};
  }

  void draw_buckets() {
    const std::array policies{"mass:12", "count:50", "width:1", "ratio:1.2", "edges:2,4,10"};
    if (one_in(2)) options.size_multiple = std::int64_t{2} << pick(3);
    if (one_in(4)) options.buckets = sb::bucket_policy::parse(policies.at(pick(policies.size())));
    if (one_in(5)) options.max_repeat = 0.1 + pick(4) / 10.0;
    if (labels == 0 && one_in(5)) options.max_shapes = 4 + pick(12);
  }

  void draw_samples(int axes) {
    const std::uint32_t spread = pick(3);
    const std::uint32_t weighing = pick(3);
    if (weighing == 0) options.weight = sb::weight_by::samples;
    while (std::ssize(samples) < buffers_run * options.buffer_size) {
      const double draw = random_.unit();
      const double length = spread == 0   ? 2 + 16 * draw
                            : spread == 1 ? 1 / (0.04 + 0.6 * draw)
                                          : 1.0 + pick(4) * pick(7);
      sb::sample_lengths sample = axes == 1 ? sb::sample_lengths{length} : sb::sample_lengths{length, 1 + pick(9)};
      weights.push_back(weighing == 0 ? 1 : weighing == 1 ? length : 1 + pick(5));
      if (weighing == 2) sample = sample.with_weight(weights.back());
      samples.push_back(labels > 0 ? sample.in_partition(std::min(pick(labels), pick(labels))) : sample);
    }
  }

  sb::detail::random_engine random_;
};

struct trained_batch {
  std::vector<std::int64_t> indices;
  double loss_scale = 0;
  double padded = 0;  // Rows times lengths.
  std::int64_t read = 0;

  bool operator==(const trained_batch& other) const {
    return indices == other.indices && loss_scale == other.loss_scale;
  }
};

struct counting_reads {
  std::int64_t* read = nullptr;

  const sb::sample_lengths& operator()(const sb::sample_lengths& sample) const { return ++*read, sample; }
};

using trained_steps = std::vector<std::vector<trained_batch>>;

// Until `most` samples have been read, since a shard never ends.
trained_steps train_on(sb::stream_epoch<sb::sample_lengths> epoch, const std::int64_t& read, std::int64_t most,
                       std::size_t most_steps = SIZE_MAX) {
  trained_steps steps;
  for (const auto& step : epoch) {
    if (read > most || steps.size() == most_steps) break;
    std::vector<trained_batch>& batches = steps.emplace_back();
    for (const auto& batch : step) {
      if (batch.filler()) continue;
      const sb::padded_shape shape = batch.pad_shape();
      const double rows = batch.packed() ? 0 : static_cast<double>(shape.size);
      batches.push_back({{batch.indices().begin(), batch.indices().end()},
                         batch.loss_scale(),
                         batch.packed() ? batch.shape().total() : rows * shape.lengths[0],
                         read});
    }
  }
  return steps;
}

// The share of the ranks' time that is not spent on samples, while the source is between these places.
double waste_between(const long_stream& given, const trained_steps& steps, std::int64_t first, std::int64_t last) {
  double useful = 0;
  double taken = 0;
  for (const auto& step : steps) {
    if (step.front().read < first || step.front().read >= last) continue;
    taken += std::ranges::max(step, {}, &trained_batch::padded).padded * static_cast<double>(given.options.world_size);
    for (const trained_batch& batch : step) {
      for (const std::int64_t index : batch.indices) useful += given.samples[static_cast<std::size_t>(index)][0];
    }
  }
  return 1 - useful / taken;
}

// What a unit of weight counts for in the tenth of the lengths where it counts most, over where it counts least.
double unevenness(const std::vector<sb::sample_lengths>& samples, const std::vector<double>& weights,
                  const trained_steps& steps) {
  std::vector<std::array<double, 3>> counted;
  for (const auto& step : steps) {
    for (const trained_batch& batch : step) {
      double weight = 0;
      for (const std::int64_t index : batch.indices) weight += weights[static_cast<std::size_t>(index)];
      for (const std::int64_t index : batch.indices) {
        const auto at = static_cast<std::size_t>(index);
        counted.push_back({samples[at][0], weights[at], weights[at] * batch.loss_scale / weight});
      }
    }
  }
  std::ranges::stable_sort(counted, {}, [](const auto& each) { return each[0]; });
  std::array<double, 10> given{};
  std::array<double, 10> got{};
  for (std::size_t at = 0; at < counted.size(); ++at) {
    given.at(at * 10 / counted.size()) += counted[at][1];
    got.at(at * 10 / counted.size()) += counted[at][2];
  }
  std::ranges::transform(got, given, got.begin(), std::divides{});
  return std::ranges::max(got) / std::ranges::min(got);
}

trained_steps whole_epoch(const std::vector<sb::sample_lengths>& samples, const sb::runtime_limits& limits,
                          const sb::sampler_options& options) {
  std::int64_t read = 0;
  return train_on(sb::streaming_sampler{samples, counting_reads{&read}, limits, options}.epoch(0), read,
                  std::ssize(samples));
}

std::vector<sb::sample_lengths> as_samples(const std::vector<double>& lengths) {
  return {lengths.begin(), lengths.end()};
}

}  // namespace

TEST_CASE("under any options, a long stream keeps its waste, its waits and its weights, and resumes exactly" *
          doctest::test_suite("large")) {
  for (std::uint64_t seed = 0; seed < seeds(40); ++seed) {
    CAPTURE(seed);
    const long_stream given{seed};
    const std::int64_t buffer = given.options.buffer_size;
    const std::int64_t count = std::ssize(given.samples);
    std::int64_t read = 0;
    const sb::streaming_sampler stream{given.samples, counting_reads{&read}, given.limits, given.options};
    const auto epoch = stream.epoch(1);
    const trained_steps steps = train_on(epoch, read, count);

    std::vector<int> times(given.samples.size());
    std::int64_t longest_wait = 0;
    for (const auto& step : steps) {
      for (const trained_batch& batch : step) {
        for (const std::int64_t index : batch.indices) ++times[static_cast<std::size_t>(index)];
        longest_wait = std::max(longest_wait, batch.read - std::ranges::min(batch.indices));
      }
    }
    CHECK(std::ranges::max(times) == 1);
    CHECK(std::ranges::count(times, 0) <= epoch.counts().skipped + epoch.counts().dropped);
    CHECK(longest_wait <= 6 * buffer);
    CHECK(waste_between(given, steps, 25 * buffer, count) < waste_between(given, steps, 0, 15 * buffer) + 0.04);
    CHECK(unevenness(given.samples, given.weights, steps) < 1.05);

    const sb::checkpoint state = sb::checkpoint::parse(epoch.state(std::ssize(steps) * 2 / 3).to_string());
    read = 0;
    const auto from = steps.begin() + state.step();
    CHECK(train_on(stream.resume(state), read, count, 60) == trained_steps(from, from + 60));
  }
}

TEST_CASE("`size_multiple` costs a long stream little, and short samples do not pile up" *
          doctest::test_suite("large")) {
  long_stream given{0};
  given.samples = as_samples(synthetic_lengths("long_tailed", 160'000));
  given.options = {.world_size = 4, .oversize = sb::oversize_policy::skip, .buffer_size = 4000};
  const auto late_waste = [&](std::int64_t multiple) {
    given.options.size_multiple = multiple;
    return waste_between(given, whole_epoch(given.samples, {.max_padded = 200}, given.options), 100'000, 160'000);
  };
  CHECK(late_waste(8) < late_waste(1) + 0.04);
}

TEST_CASE("the lengths of a stream's steps have no period, and any few steps cover their range") {
  const auto samples = as_samples(between(12'000, 1, 20));
  for (const bool sharded : {false, true}) {
    for (const std::int64_t buffer_size : {600, 6000}) {
      std::vector<double> lengths;
      for (const auto& step :
           whole_epoch(samples, {.max_padded = 80}, {.buffer_size = buffer_size, .sharded = sharded}))
        lengths.push_back(step[0].padded / static_cast<double>(step[0].indices.size()));
      const double mean = std::reduce(lengths.begin(), lengths.end()) / static_cast<double>(lengths.size());
      for (double& length : lengths) length -= mean;
      const auto at_lag = [&](std::ptrdiff_t lag) {
        return std::transform_reduce(lengths.begin() + lag, lengths.end(), lengths.begin(), 0.0);
      };
      double strongest = 0;
      for (std::ptrdiff_t lag = 1; lag < 400; ++lag) strongest = std::max(strongest, std::abs(at_lag(lag)));
      CHECK(strongest / at_lag(0) < 0.25);

      // Over 32 steps, independent draws would stray by as much as this sum of squares.
      double strayed = 0;
      for (auto first = lengths.begin(); lengths.end() - first >= 32; first += 32)
        strayed += std::pow(std::reduce(first, first + 32), 2);
      if (buffer_size == 600) CHECK(strayed < 0.3 * at_lag(0));
    }
  }
}

TEST_CASE("a stream's samples all count the same, and its mean loss scale is 1") {
  const auto samples = as_samples(synthetic_lengths("long_tailed", 20'000));
  for (const bool sharded : {false, true}) {
    const sb::sampler_options options{.oversize = sb::oversize_policy::skip,
                                      .weight = sb::weight_by::samples,
                                      .buffer_size = 5000,
                                      .sharded = sharded};
    const trained_steps steps = whole_epoch(samples, {.max_padded = 200}, options);
    double scales = 0;
    for (const auto& step : steps) {
      scales += step[0].loss_scale;
      CHECK(step[0].loss_scale / static_cast<double>(step[0].indices.size()) ==
            doctest::Approx(steps[0][0].loss_scale / static_cast<double>(steps[0][0].indices.size())));
    }
    CHECK(scales / static_cast<double>(steps.size()) == doctest::Approx(1).epsilon(0.03).scale(0));
  }
}

TEST_CASE("a stream's updates keep their plain means while those are fair, and no longer") {
  std::vector<double> lengths = between(6000, 4, 6);
  const auto scales_are_1 = [](const trained_steps& steps) {
    return std::ranges::all_of(steps, [](const auto& step) { return step[0].loss_scale == 1; });
  };
  CHECK(scales_are_1(whole_epoch(as_samples(lengths), {.max_total = 100}, {.buffer_size = 500, .packing = true})));
  CHECK(scales_are_1(
      whole_epoch(as_samples(lengths), {.max_count = 8}, {.weight = sb::weight_by::samples, .buffer_size = 500})));

  lengths = repeated(2000, 2);
  lengths.resize(4000, 10);
  const trained_steps drifting = whole_epoch(as_samples(lengths), {.max_count = 8}, {.buffer_size = 500});
  CHECK(scales_are_1({drifting.begin(), drifting.begin() + 100}));
  CHECK(unevenness(as_samples(lengths), lengths, drifting) < 1.05);
}

TEST_CASE("a stream that is resumed with other weights estimates its mean update again") {
  const auto samples = as_samples(between(8000, 1, 20));
  std::int64_t read = 0;
  const auto stream = [&](sb::weight_by weight) {
    return sb::streaming_sampler{samples, counting_reads{&read}, sb::runtime_limits{.max_padded = 100},
                                 sb::sampler_options{.weight = weight, .buffer_size = 1000}};
  };
  const auto first = stream(sb::weight_by::length).epoch(0);
  static_cast<void>(train_on(first, read, INT64_MAX, 200));
  const trained_steps rest = train_on(stream(sb::weight_by::samples).resume(first.state(200)), read, INT64_MAX);
  double scales = 0;
  for (const auto& step : rest) scales += step[0].loss_scale;
  CHECK(scales / static_cast<double>(rest.size()) == doctest::Approx(1).epsilon(0.15).scale(0));
}
