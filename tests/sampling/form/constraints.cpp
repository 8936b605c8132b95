#include "sampling/scenario.hpp"

namespace {

template <class Limits>
index_lists in_input_order(const std::vector<double>& lengths, const Limits& limits) {
  return batches_of(sb::sequential_sampler{lengths, limits}.epoch(0));
}

// The largest batch that any sampler of known lengths makes.
template <class Limits>
std::size_t largest_batch(const std::vector<double>& lengths, const Limits& limits) {
  using enum sb::sampler_kind;
  std::size_t largest = 0;
  for (const sb::sampler_kind kind : {bucketing, sorted, random, sequential}) {
    largest =
        std::max(largest, std::ranges::max(sizes_of(sb::sampler{kind, sb::length_table{lengths}, limits}.epoch(0))));
  }
  return largest;
}

struct sum_of_squares {
  [[nodiscard]] double cost(const sb::batch_shape& shape) const { return shape.total_squares(); }
};

static_assert(sb::cost_model<sum_of_squares> && sb::cost_model<sb::padded_cost> && !sb::cost_model<int>);
static_assert(sb::constraint<decltype(sb::max_count(1) && sb::max_total(1))> && !sb::constraint<sum_of_squares>);

}  // namespace

TEST_CASE("a sample is added only if the batch would still fit") {
  CHECK(in_input_order({2, 2, 2, 2, 25}, sb::max_padded(40)) == index_lists{{0, 1, 2, 3}, {4}});
  CHECK(in_input_order({7, 7, 7, 11}, sb::max_padded(32)) == index_lists{{0, 1, 2}, {3}});
  CHECK(in_input_order({6, 6, 6}, sb::max_total(10)) == index_lists{{0}, {1}, {2}});
}

TEST_CASE("two limits hold together") {
  const auto limits = sb::max_padded(50) && sb::max_count(8);
  CHECK(sb::bucketing_sampler{repeated(100, 1), limits}.steps() == 13);
  CHECK(sb::sequential_sampler{repeated(100, 1), limits}.steps() == 13);
  CHECK(largest_batch(repeated(100, 1), limits) == 8);
}

TEST_CASE("the quadratic term and the overhead count against the budget") {
  CHECK(largest_batch(repeated(64, 30), sb::max_quadratic(120, 30)) == 2);
  CHECK(largest_batch(repeated(64, 6), sb::max_quadratic(120, 30)) == 16);
  CHECK(largest_batch(repeated(200, 0.5), sb::max_padded(60, {.overhead = 1})) == 40);
  CHECK(sb::max_total(99, {.quadratic = 10, .overhead = 1}).cost(sb::shape_of({10, 20})) == 2 + 30 + 50);
}

TEST_CASE("a summed limit ignores padding and a padded one does not") {
  CHECK(in_input_order({1, 1, 1, 9}, sb::max_total(12)) == index_lists{{0, 1, 2, 3}});
  CHECK(in_input_order({1, 1, 1, 9}, sb::max_padded(12)) == index_lists{{0, 1, 2}, {3}});
}

TEST_CASE("a user's cost can be a class or a lambda") {
  const auto lambda = [](const sb::batch_shape& shape) { return shape.total_squares(); };
  CHECK(in_input_order({3, 4, 5}, sb::at_most(sum_of_squares{}, 25)) == index_lists{{0, 1}, {2}});
  CHECK(in_input_order({3, 4, 5}, sb::at_most(lambda, 25)) == index_lists{{0, 1}, {2}});
}

TEST_CASE("a user's cost is asked about batches, not about every sample") {
  std::size_t calls = 0;
  const auto counted = [&calls](const sb::batch_shape& shape) {
    ++calls;
    return shape.total();
  };
  const auto lengths = between(50'000, 1, 1.1);
  CHECK(sb::bucketing_sampler{lengths, sb::at_most(counted, 1000)}.epoch(0).size() < 60);
  CHECK(sb::random_sampler{lengths, sb::at_most(counted, 1000)}.epoch(0).size() < 60);
  CHECK(calls < lengths.size() / 2);
}

TEST_CASE("a cost equal to its limit fits") {
  CHECK(largest_batch(repeated(6, 1.1), sb::max_padded(3.3)) == 3);
  CHECK(largest_batch(repeated(6, 1.1), sb::max_total(3.3)) == 3);
  CHECK(sizes_of(sb::packing_sampler{repeated(6, 1.1), sb::max_total(3.3)}.epoch(0)) == std::vector<std::size_t>{3, 3});
  CHECK(sb::sequential_sampler{repeated(100'000, 0.1), sb::max_total(10'000)}.steps() == 1);
  CHECK_FALSE(sb::max_total(3.3).fits(sb::shape_of({1.1, 1.1, 1.1000001})));
}

TEST_CASE("the order of the limits, and whether they are chosen at run time, never changes a plan") {
  const auto lengths = synthetic_lengths("two_peaked", 1000);
  const auto planned = [&](const auto& limits) {
    return steps_of(sb::bucketing_sampler{lengths, limits, {.world_size = 3}}.epoch(0));
  };
  const seen_steps expected = planned(sb::max_padded(100) && sb::max_total(90) && sb::max_count(20));
  CHECK(planned(sb::max_count(20) && sb::max_total(90) && sb::max_padded(100)) == expected);
  CHECK(planned(sb::runtime_limits{.max_padded = 100, .max_total = 90, .max_count = 20}) == expected);
}

TEST_CASE("the time model is the caller's, else the padded cost, else the total; planner 1 also takes a user's cost") {
  const auto named = [](const auto& limits) { return sb::bucketing_sampler{repeated(1, 1), limits}.time_model(); };
  const auto own = sb::at_most(sum_of_squares{}, 9);
  CHECK(named(sb::max_padded(9) && sb::balance_by(sum_of_squares{})) == "the caller's time model");
  CHECK(named(own && sb::max_padded(9) && sb::max_quadratic(9, 9)) == "count x longest, quadratic");
  CHECK(named(sb::max_total(9) && own) == "total length");
  CHECK(sb::bucketing_sampler{std::vector{1}, sb::max_total(9) && own, {.planner = 1}}.time_model() ==
        "the caller's cost");
  CHECK(named(sb::max_count(9) && sb::max_total(9)) == "total length");
  CHECK(named(sb::max_count(9)) == "count x longest");
}

TEST_CASE("ranks are balanced on time, which need not be what must fit") {
  std::vector<double> lengths = repeated(40, 2);
  lengths.insert(lengths.end(), 4, 20);
  const auto time = [](const sb::batch_shape& shape) {
    return static_cast<double>(shape.size()) * shape.longest() * shape.longest();
  };
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(40) && sb::balance_by(time), {.world_size = 2}};
  for (const std::int64_t epoch : {0, 1, 2}) {
    double total = 0;
    for (const sb::step& step : sampler.epoch(epoch)) total += std::max(time(step[0].shape()), time(step[1].shape()));
    CHECK(total == 880);
  }
}

TEST_CASE("bad limits are refused with the name and the value") {
  CHECK(mentions(refusal([] { return sb::max_padded(0); }), {"`max_padded`", "positive", "got 0"}));
  CHECK(mentions(refusal([] { return sb::max_total(NAN); }), {"`max_total`", "nan"}));
  CHECK(mentions(refusal([] { return sb::max_padded(INFINITY); }), {"`max_padded`", "inf"}));
  CHECK(mentions(refusal([] { return sb::max_count(-3); }), {"`max_count`", "got -3"}));
  CHECK(mentions(refusal([] { return sb::max_quadratic(9, 0); }), {"`quadratic`", "leave it out"}));
  CHECK(mentions(refusal([] { return sb::max_padded(9, {.overhead = -1}); }), {"`overhead`", "got -1"}));

  const auto refused = [](const auto& limits) {
    return refusal([&] { return sb::bucketing_sampler{repeated(3, 1), limits}; });
  };
  CHECK(mentions(refused(sb::runtime_limits{}), {"nothing limits", "`max_padded`"}));
  CHECK(mentions(refused(sb::balance_by(sum_of_squares{})), {"nothing limits"}));
  CHECK(mentions(refused(sb::runtime_limits{.max_count = 2, .quadratic = 3}), {"`quadratic`", "no length is limited"}));
  CHECK(mentions(refused(sb::max_padded(9, {.axis = 1})), {"axis 1", "have 1 axis"}));
  CHECK(mentions(refused(sb::at_most([](const sb::batch_shape&) { return NAN; }, 1)), {"`cost` returned nan"}));
}
