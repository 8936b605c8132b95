// A sampler that the user writes, the test kit that checks it, and the figures of anyone's plan.
#include <chrono>
#include <sstream>

#include <snugbatch/analysis/printing.hpp>
#include <snugbatch/analysis/score.hpp>

#include "sampling/scenario.hpp"

namespace {

using nested_plan = std::vector<std::vector<std::vector<int>>>;

std::vector<std::size_t> plain_sort(const sb::length_table& lengths, sb::random_source& /*random*/) {
  sb::random_source always_the_same{0};
  return noisy_sort(lengths, always_the_same);
}

sb::order_function always(const std::vector<int>& order) {
  return [order](const sb::length_table&, sb::random_source&) { return order; };
}

template <class Value>
std::string printed(const Value& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

}  // namespace

TEST_CASE("a user's order decides who shares a batch, and the library does the rest") {
  const sb::custom_sampler pairs{always({3, 0, 2, 1}), repeated(4, 5), sb::max_count(2)};
  index_lists batches = batches_of(pairs.epoch(0));
  std::ranges::sort(batches);
  CHECK(batches == index_lists{{2, 1}, {3, 0}});

  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const sb::sampler_options options{.world_size = 4, .accumulate = 4, .worst_first = true};
  const sb::custom_sampler sampler{noisy_sort, lengths, sb::max_padded(200), options};
  CHECK(sb::check_promises(sampler));
  const sb::figures found = sb::measure(sampler);
  CHECK(found.waste < sb::measure(sb::random_sampler{lengths, sb::max_padded(200), {.world_size = 4}}).waste / 2);
  CHECK(found.length_bias < 0.1);
  CHECK(found.repeat < 0.5);
  double longest_first = 0;
  for (const sb::batch& batch : sampler.epoch(0) | std::views::take(3) | std::views::join) {
    longest_first = std::max(longest_first, batch.shape().longest());
  }
  CHECK(longest_first == std::ranges::max(lengths));
  CHECK(sb::measure(sb::custom_sampler{plain_sort, lengths, sb::max_padded(200)}).repeat == doctest::Approx(1));
}

TEST_CASE("an order that is no permutation, or not repeatable, is refused") {
  const auto made = [](const sb::order_function& order) {
    return refusal([&] { return sb::custom_sampler{order, repeated(3, 1), sb::max_count(2)}; });
  };
  CHECK(mentions(made(always({0, 1})), {"`order`", "2 indices for 3 samples", "from 0 to 2"}));
  CHECK(mentions(made(always({0, 1, 2, 0})), {"more than 3"}));
  CHECK(mentions(made(always({0, 1, 1})), {"index 1 for the second time at place 2"}));
  CHECK(mentions(made(always({0, 3, 1})), {"index 3 at place 1"}));
  CHECK(mentions(made(always({0, -1, 1})), {"index -1 at place 1"}));
  CHECK(
      mentions(made([](const sb::length_table&, sb::random_source&) { return std::views::iota(0); }), {"more than 3"}));
  int calls = 0;
  CHECK(
      mentions(made([&](const auto&, auto&) { return ++calls % 2 == 0 ? std::vector{0, 1, 2} : std::vector{2, 1, 0}; }),
               {"two results for one seed"}));
  CHECK(mentions(made({}), {"needs an `order`"}));
  CHECK(mentions(
      refusal([] { return sb::custom_sampler{noisy_sort, repeated(3, 1), sb::max_count(2), {.max_repeat = 0.1}}; }),
      {"`max_repeat`", "custom"}));
}

TEST_CASE("an order always gets all the samples, and resumes on any world size") {
  std::vector<double> lengths = between(400, 1, 20);
  lengths[7] = 500;
  const auto order = [](const sb::length_table& all, sb::random_source& random) {
    CHECK(all.size() == 400);
    return noisy_sort(all, random);
  };
  const auto on = [&](std::int64_t ranks, const sb::order_function& given) {
    return sb::custom_sampler{
        given, lengths, sb::max_padded(100), {.world_size = ranks, .oversize = sb::oversize_policy::skip}};
  };
  const sb::epoch_view first = on(2, order).epoch(1);
  const sb::checkpoint state = sb::checkpoint::parse(first.state(5).to_string());
  const sb::epoch_view second = on(3, order).resume(state);
  const seen_steps trained =
      joined(joined(steps_of(first, 5), steps_of(second, 4)), steps_of(on(5, order).resume(second.state(9))));
  std::vector<int> expected(400, 1);
  expected[7] = 0;
  CHECK(times_seen(trained, 400) == expected);

  const sb::sampler built_in =
      sb::bucketing_sampler{lengths, sb::max_padded(100), {.oversize = sb::oversize_policy::skip}};
  for (const sb::sampler& other : {sb::sampler{on(2, plain_sort)}, sb::sampler{on(3, plain_sort)}, built_in}) {
    try {
      static_cast<void>(other.resume(state));
      FAIL("another order was accepted");
    } catch (const sb::checkpoint_error& error) {
      CHECK(error.fault() == sb::checkpoint_fault::other_cost);
      CHECK(mentions(error.what(), {"`order`"}));
    }
  }
  const sb::epoch_view bucketed = built_in.epoch(0);
  CHECK(times_seen(joined(steps_of(bucketed, 6), steps_of(on(3, order).resume(bucketed.state(6)))), 400) == expected);
}

TEST_CASE("the random source gives the same numbers everywhere") {
  sb::random_source random{0};
  CHECK(random.bits() == 0xe220a8397b1dcdafU);  // SplitMix64's published first output.
  CHECK(random.uniform(2, 4) == 2 + 2 * static_cast<double>(0x6e789e6aa1b965f4U >> 11U) * 0x1p-53);
  CHECK(random.below(1) == 0);
  CHECK(mentions(refusal([&] { return random.below(0); }), {"got 0"}));
  std::vector<int> items{0, 1, 2, 3, 4, 5, 6, 7};
  random.shuffle(items);
  CHECK(std::ranges::is_permutation(items, std::views::iota(0, 8)));
  CHECK_FALSE(std::ranges::is_sorted(items));
}

TEST_CASE("the test kit passes what is sound, and names what is not") {
  const auto lengths = between(2000, 1, 20);
  CHECK(sb::check_promises(
      sb::bucketing_sampler{lengths, sb::max_padded(100), {.world_size = 3, .tail = sb::tail_policy::drop}}));
  CHECK(sb::check_promises(sb::random_sampler{lengths, sb::max_padded(100), {.world_size = 3}}));
  CHECK(sb::check_promises(sb::packing_sampler{std::vector<double>{}, sb::max_total(100)}));
  CHECK(sb::check_promises(sb::max_padded(200) && sb::max_count(9)));
  CHECK(sb::check_promises(sb::max_duration(std::chrono::seconds{200})));
  const auto area = [](const sb::batch_shape& shape) { return shape.total(0) * shape.longest(1); };
  CHECK(sb::check_promises(sb::at_most(area, 1e5), {.axes = 2, .longest = 100}));

  const sb::promise_report frozen = sb::check_promises(sb::custom_sampler{plain_sort, lengths, sb::max_padded(100)});
  CHECK(printed(frozen) == "broke the promise 'random': 100% of batch-mates meet again after epoch 0 (world size 1)");
  const auto mean = [](const sb::batch_shape& shape) { return shape.total() / static_cast<double>(shape.size()); };
  CHECK(mentions(printed(sb::check_promises(sb::at_most(mean, 50))), {"'a sound cost': a cost must not fall"}));
  CHECK(
      mentions(printed(sb::check_promises(sb::max_padded(1, {.overhead = 2}))), {"'a plan': sample 0", "even alone"}));
  // It is repeatable when the sampler is built, but not for long.
  int calls = 0;
  const auto fickle = [&](const sb::length_table& all, sb::random_source& random) {
    for (int skipped = ++calls / 8; skipped > 0; --skipped) static_cast<void>(random.bits());
    return noisy_sort(all, random);
  };
  CHECK_FALSE(sb::check_promises(sb::custom_sampler{fickle, lengths, sb::max_padded(100)}));
}

TEST_CASE("doctest can show shapes, counterexamples and figures") {
  const auto shown = [](const auto& value) { return std::string{doctest::toString(value).c_str()}; };
  CHECK(shown(sb::shape_of({{3, 1}, {4.5, 2}})) == "2 samples: longest 4.5, total 7.5; longest 2, total 3");
  CHECK(shown(sb::padded_shape{8, {300, 20}}) == "8 x (300, 20)");
  const auto mean = [](const sb::batch_shape& shape) { return shape.total() / static_cast<double>(shape.size()); };
  CHECK(mentions(shown(sb::find_counterexample(mean)), {"must not fall"}));
  CHECK(shown(sb::find_counterexample(sb::padded_cost{})) == "no counterexample");
  CHECK(mentions(shown(sb::measure(sb::sorted_sampler{repeated(4, 1), sb::max_count(2)})),
                 {"samples 4, batches 2", "waste 0"}));
}

TEST_CASE("scoring one of our own plans gives its figures") {
  for (std::uint64_t seed = 0; seed < seeds(120); ++seed) {
    CAPTURE(seed);
    scenario given{seed};
    given.streams = false;
    given.options.packing = false;
    given.options.max_shapes = std::nullopt;
    given.options.oversize = sb::oversize_policy::alone;
    given.options.tail = sb::tail_policy::split;
    const sb::sampler sampler = given.known();
    const sb::figures ours = sb::measure(sampler);
    const sb::figures found =
        sb::score(given.samples, sampler.epoch(0), sampler.epoch(1), given.limits,
                  {given.options.world_size, given.options.accumulate, given.options.length_multiple});
    for (const auto field :
         {&sb::figures::padding, &sb::figures::idle, &sb::figures::waste, &sb::figures::waste_attention,
          &sb::figures::waste_overhead, &sb::figures::length_bias, &sb::figures::repeat, &sb::figures::peak}) {
      CHECK(found.*field == doctest::Approx(ours.*field));
    }
    CHECK(std::tie(found.steps, found.fewest_steps, found.fillers) ==
          std::tie(ours.steps, ours.fewest_steps, ours.fillers));
    CHECK(found.missing + found.duplicated + found.ragged_steps == 0);
    CHECK(found.over_budget >= ours.alone);
  }
}

TEST_CASE("broken promises are counted, and an index out of range is an error with its place") {
  const std::vector<double> lengths{2, 4, 3, 9, 1};
  const nested_plan plan{{{0, 1}, {1}}, {{}, {2, 3}}};
  const sb::figures found = sb::score(lengths, plan, sb::max_padded(10));
  CHECK(std::tuple{found.over_budget, found.missing, found.duplicated, found.ragged_steps, found.steps} ==
        std::tuple{1, 1, 1, 1, 2});
  CHECK(found.peak == doctest::Approx(1.8));
  CHECK(found.waste == doctest::Approx(1 - 18.0 / (2 * (8 + 18))));  // The second sample 1 is no useful work.
  CHECK(std::isnan(found.repeat));
  CHECK(sb::score(lengths, plan, nested_plan{{{0, 1, 2}}}, sb::max_padded(10)).repeat == doctest::Approx(0.5));
  CHECK(sb::score(lengths, plan, sb::max_padded(10), {.world_size = 3}).ragged_steps == 2);
  CHECK(sb::score(lengths, nested_plan{}, sb::max_padded(10)).missing == 5);
  CHECK(mentions(refusal([&] { return sb::score(lengths, plan, nested_plan{{{0}}, {{1}, {5}}}, sb::max_count(2)); }),
                 {"`next_plan`: step 1, rank 1 has the index 5", "5 samples"}));

  // These samples are integers too, but not indices.
  const std::vector<int> tokens{90, 70, 80, 60};
  CHECK(sb::score(tokens, sb::streaming_sampler{tokens, sb::max_count(2)}.epoch(0), sb::max_count(2)).missing == 0);
}
