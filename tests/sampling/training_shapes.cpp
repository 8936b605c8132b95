#include <numeric>
#include <set>

#include "scenario.hpp"

namespace {

std::vector<std::pair<double, double>> sentence_pairs(std::size_t count) {
  const auto sources = between(count, 3, 50);
  const auto stretches = between(count, 0.6, 1.6, 1);
  std::vector<std::pair<double, double>> pairs;
  for (std::size_t i = 0; i < count; ++i)
    pairs.emplace_back(std::round(sources[i]), std::round(sources[i] * stretches[i]));
  return pairs;
}

}  // namespace

TEST_CASE("packing takes the fewest steps and keeps ranks level") {
  for (const auto& [name, budget] : {std::pair{"text", 16384.0}, {"read_speech", 200.0}}) {
    const sb::figures found =
        sb::measure(sb::packing_sampler{synthetic_lengths(name, 8000), sb::max_total(budget), {.world_size = 8}});
    CHECK(found.steps == found.fewest_steps);
    CHECK(found.waste < 0.001);
  }
}

TEST_CASE("packing mixes bins of two, where the best fit would always be the same") {
  CHECK(sb::measure(sb::packing_sampler{between(4000, 30, 70), sb::max_total(100)}).repeat < 0.25);
}

TEST_CASE("packing bins of about three is as tight as best fit decreasing") {
  std::vector<double> lengths = synthetic_lengths("read_speech", 4000);
  const sb::packing_sampler sampler{lengths, sb::max_total(37)};
  std::ranges::sort(lengths, std::greater{});
  std::multiset<double> gaps;
  for (const double length : lengths) {
    const auto best = gaps.lower_bound(length);
    gaps.insert((best == gaps.end() ? 37 : gaps.extract(best).value()) - length);
  }
  CHECK(sampler.steps() <= std::ssize(gaps) * 101 / 100);
}

TEST_CASE("packing under a count as well still spreads the samples evenly") {
  const sb::packing_sampler sampler{
      synthetic_lengths("text", 4000), sb::max_total(8192) && sb::max_count(10), {.world_size = 8}};
  const sb::figures found = sb::measure(sampler);
  CHECK(found.steps <= found.fewest_steps * 105 / 100);
  CHECK(found.waste < 0.02);
}

TEST_CASE("a packed batch gives the offsets of its samples") {
  const std::vector<double> lengths{3, 5, 2};
  const sb::batch batch = sb::packing_sampler{lengths, sb::max_total(10)}.epoch(0)[0][0];
  const std::vector<std::int32_t> offsets = batch.offsets();
  CHECK(batch.packed());
  REQUIRE(offsets.size() == 4);
  CHECK(offsets[0] == 0);
  for (std::size_t i = 0; i < 3; ++i) CHECK(offsets[i + 1] - offsets[i] == lengths[batch[i]]);

  const sb::batch seconds = sb::packing_sampler{repeated(2, 0.25), sb::max_total(1)}.epoch(0)[0][0];
  CHECK(seconds.offsets<double>() == std::vector{0.0, 0.25, 0.5});
  CHECK(mentions(refusal([&] { return seconds.offsets(); }), {"0.25", "offsets<double>"}));
}

TEST_CASE("bucketing on both axes beats bucketing on one") {
  const auto pairs = sentence_pairs(8000);
  const sb::figures both = sb::measure(sb::bucketing_sampler{pairs, sb::max_padded(1024), {.world_size = 4}});
  const sb::figures first = sb::measure(
      sb::bucketing_sampler{pairs, sb::max_padded(1024), {.world_size = 4, .buckets = sb::buckets::equal_count(24)}});
  CHECK(both.repeat < 0.055);
  CHECK(both.waste < 0.75 * first.waste);
}

TEST_CASE("several axes take a limit each, or a cost of their product") {
  const auto transducer = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) * shape.longest(0) * shape.longest(1);
  };
  const auto limits =
      sb::max_padded(400, {.axis = 0}) && sb::max_padded(500, {.axis = 1}) && sb::at_most(transducer, 9000);
  std::array<double, 3> highest{};
  for (const sb::step& step : sb::bucketing_sampler{sentence_pairs(2000), limits}.epoch(0)) {
    const sb::batch_shape shape = step[0].shape();
    const auto size = static_cast<double>(shape.size());
    highest = {std::max(highest[0], size * shape.longest(0) / 400), std::max(highest[1], size * shape.longest(1) / 500),
               std::max(highest[2], transducer(shape) / 9000)};
  }
  for (const double load : highest) CHECK((load > 0.9 && load <= 1));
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

TEST_CASE("rounded lengths count against the budget, and real ones in the loss") {
  const sb::bucketing_sampler sampler{repeated(6, 9), sb::max_padded(48), {.length_multiple = 8}};
  const sb::batch batch = sampler.epoch(0)[0][0];
  CHECK(batch.pad_shape() == sb::padded_shape{3, 16});
  CHECK(batch.shape().longest() == 9);
  CHECK(batch.weight() == 27);
  CHECK(sb::measure(sampler).padding == doctest::Approx(7.0 / 16));
  CHECK(sb::bucketing_sampler{repeated(3, 1.1), sb::max_padded(3.3), {.length_multiple = 0.1}}.steps() == 1);
}

TEST_CASE("a stream keeps to its first shapes, with one spare for longer samples") {
  std::vector<double> lengths = between(3000, 1, 20);
  lengths[2500] = 150;
  std::vector<sb::padded_shape> shapes;
  for (const auto& step :
       sb::streaming_sampler{lengths, sb::max_padded(200), {.max_shapes = 5, .buffer_size = 500}}.epoch(0)) {
    if (std::ranges::count(shapes, step[0].pad_shape()) == 0) shapes.push_back(step[0].pad_shape());
  }
  CHECK(shapes.size() == 5);
  CHECK(std::ranges::count(shapes, sb::padded_shape{1, 200}) == 1);
}

TEST_CASE("worst first starts with the longest sample, the most samples and the highest cost") {
  std::vector<double> one_long = repeated(999, 5);
  one_long.push_back(30);
  const auto check_worst = [](const auto& sampler, std::size_t samples) {
    std::array<double, 3> early{};
    std::array<double, 3> overall{};
    for (const auto& step : sampler.epoch(2)) {
      for (const auto& batch : step) {
        const sb::batch_shape shape = batch.shape();
        overall = {std::max(overall[0], shape.longest()), std::max(overall[1], static_cast<double>(shape.size())),
                   std::max(overall[2], sb::time_of(batch).cost)};
      }
      if (step.number() < 3) early = overall;
    }
    CHECK(early == overall);
    CHECK(each_seen_once(steps_of(sampler.epoch(2)), samples));
  };
  for (const auto& lengths : {one_long, between(1000, 1, 30)}) {
    for (const auto tail : {sb::tail_policy::split, sb::tail_policy::uneven}) {
      const sb::sampler_options options{.world_size = 3, .tail = tail, .worst_first = true};
      check_worst(sb::bucketing_sampler{lengths, sb::max_padded(100), options}, 1000);
      check_worst(sb::packing_sampler{lengths, sb::max_total(100), options}, 1000);
      check_worst(sb::streaming_sampler{lengths, sb::max_padded(100), options}, 1000);
    }
  }
}

TEST_CASE("under accumulation all updates are about as full, and ranks are level on their sums") {
  const auto lengths = synthetic_lengths("text", 6000);
  const sb::sampler_options options{.world_size = 16, .accumulate = 4};
  const auto check_updates = [](const sb::sampler& sampler) {
    std::vector<double> weights;
    std::vector<double> sums(16);
    for (const sb::step& step : sampler.epoch(0)) {
      for (const sb::batch& batch : step) sums[static_cast<std::size_t>(batch.rank())] += sb::time_of(batch).cost;
      CHECK(step.ends_update() == (step.number() % 4 == 3));
      if (!step.ends_update()) continue;
      weights.push_back(std::accumulate(sums.begin(), sums.end(), 0.0));
      CHECK(std::ranges::min(sums) > 0.93 * std::ranges::max(sums));
      std::ranges::fill(sums, 0);
    }
    CHECK(std::ranges::min(weights) > 0.9 * std::ranges::max(weights));
  };
  check_updates(sb::packing_sampler{lengths, sb::max_total(32768), options});
  check_updates(sb::bucketing_sampler{lengths, sb::max_padded(32768), options});
}

TEST_CASE("each rank knows its share of the update without asking the others") {
  const sb::step step = sb::sequential_sampler{std::vector{10, 90}, sb::max_padded(100), {.world_size = 2}}.epoch(0)[0];
  CHECK(step[0].update_weight() == 100);
  CHECK(step[0].share() == 0.1);
  CHECK(step[1].share() == 0.9);
  CHECK(step[0].loss_scale() == 0.2);
  CHECK(step[1].loss_scale() == 1.8);
}

TEST_CASE("the weight is the samples, the length on an axis, or a count of the caller's") {
  const std::vector<sb::sample_lengths> plain{{10, 3}, {30, 1}};
  const auto first_share = [](const auto& samples, sb::sampler_options options) {
    options.world_size = 2;
    return sb::sequential_sampler{samples, sb::max_count(1), options}.epoch(0)[0][0].share();
  };
  CHECK(first_share(plain, {}) == 0.25);
  CHECK(first_share(plain, {.weight_axis = 1}) == 0.75);
  CHECK(first_share(plain, {.weight = sb::weight_by::samples}) == 0.5);
  CHECK(first_share(std::vector{plain[0].with_weight(1), plain[1].with_weight(7)}, {}) == 0.125);
}

TEST_CASE("scaled gradients, averaged over ranks and summed over accumulation, are those of one batch") {
  // A linear model under squared error; token t of sample i has input i + t and target t.
  const auto lengths = synthetic_lengths("text", 300);
  const auto gradient_sum = [&](std::size_t sample) {
    double sum = 0;
    for (int token = 0; token < lengths[sample]; ++token) {
      const double input = static_cast<double>(sample) + token;
      sum += 2 * (0.3 * input - token) * input;
    }
    return sum;
  };
  const sb::bucketing_sampler sampler{
      lengths, sb::max_padded(8192), {.world_size = 3, .accumulate = 2, .scale_by = sb::loss_scaling::update}};
  double accumulated = 0;
  double whole_sum = 0;
  double whole_tokens = 0;
  for (const sb::step& step : sampler.epoch(0)) {
    for (const sb::batch& batch : step) {
      double sum = 0;
      for (const std::uint32_t sample : batch) sum += gradient_sum(sample);
      accumulated += batch.loss_scale() * (sum / batch.shape().total()) / 3;
      whole_sum += sum;
      whole_tokens += batch.shape().total();
    }
    if (!step.ends_update()) continue;
    CHECK(accumulated == doctest::Approx(whole_sum / whole_tokens).epsilon(1e-12));
    accumulated = whole_sum = whole_tokens = 0;
  }
}

TEST_CASE("the figures are those that can be worked out by hand") {
  // Steps: [2, 4] beside [10], then [6] beside [5].
  const sb::figures found =
      sb::measure(sb::sequential_sampler{std::vector{2, 4, 10, 6, 5}, sb::max_padded(10), {.world_size = 2}});
  CHECK(found.steps == 2);
  CHECK(found.fewest_steps == 2);
  CHECK(found.padding == doctest::Approx(1 - 27.0 / 29));
  CHECK(found.idle == doctest::Approx(1 - 29.0 / 32));
  CHECK(found.waste == doctest::Approx(1 - 27.0 / 32));
  CHECK(found.repeat == 1);
  CHECK(found.drift == doctest::Approx(std::sqrt(0.5)));
  CHECK(found.peak == 1);
}
