// What batches are padded to.
#include "sampling/scenario.hpp"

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
