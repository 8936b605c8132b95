// What a sampler takes and gives, as C++ types.
#include <list>
#include <thread>

#include <range/v3/view/iota.hpp>
#include <range/v3/view/join.hpp>
#include <range/v3/view/transform.hpp>

#include "sampling/scenario.hpp"

static_assert(ranges::random_access_range<sb::epoch_view> && ranges::view_<sb::epoch_view>);
static_assert(std::ranges::random_access_range<sb::epoch_view> && std::ranges::view<sb::epoch_view>);
static_assert(ranges::random_access_range<sb::step> && std::ranges::contiguous_range<sb::batch>);

TEST_CASE("samples can be any range, with a projection") {
  struct cut {
    std::string id;
    float seconds;
  };
  const std::list<cut> cuts{{"a", 3}, {"b", 9}, {"c", 4}};
  const index_lists expected{{1}, {2, 0}};
  CHECK(batches_of(sb::sorted_sampler{cuts, &cut::seconds, sb::max_padded(9)}.epoch(0)) == expected);
  CHECK(batches_of(sb::sorted_sampler{cuts | ranges::views::transform(&cut::seconds), sb::max_padded(9)}.epoch(0)) ==
        expected);
  CHECK(mentions(refusal([] { return sb::sorted_sampler{ranges::views::iota(0LL, 1LL << 33), sb::max_count(1)}; }),
                 {"streaming"}));
}

TEST_CASE("an epoch is a range-v3 view whose batches outlive it and its sampler") {
  const auto lengths = between(200, 1, 10);
  const auto epoch = [&] { return sb::bucketing_sampler{lengths, sb::max_padded(50), {.world_size = 2}}.epoch(3); };
  std::vector<sb::batch> kept;
  for (const sb::batch& batch : epoch() | ranges::views::join) kept.push_back(batch);
  index_lists lists;
  for (const sb::batch& batch : kept) lists.emplace_back(batch.begin(), batch.end());
  CHECK(lists == batches_of(epoch()));
}

TEST_CASE("threads can share a sampler and an epoch") {
  const sb::bucketing_sampler sampler{between(500, 1, 10), sb::max_padded(50), {.world_size = 2}};
  const sb::epoch_view shared = sampler.epoch(1);
  std::array<seen_steps, 4> seen;
  std::array<std::string, 4> states;
  std::vector<std::thread> threads;
  for (std::size_t i = 0; i < seen.size(); ++i) {
    threads.emplace_back([&, i] {
      seen[i] = steps_of(i % 2 == 0 ? shared : sampler.epoch(1));
      states[i] = shared.state(3).to_string();
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(std::ranges::count(seen, seen[0]) == 4);
  CHECK(std::ranges::count(states, states[0]) == 4);
}

TEST_CASE("bad options and options that a sampler would ignore are refused") {
  using enum sb::sampler_kind;
  const auto refused = [](sb::sampler_kind kind, const sb::sampler_options& options) {
    return refusal([&] { return sb::sampler{kind, sb::length_table{repeated(4, 1)}, sb::max_total(9), options}; });
  };
  CHECK(mentions(refused(bucketing, {.world_size = 0}), {"`world_size`", "got 0"}));
  CHECK(mentions(refused(bucketing, {.max_repeat = 5}), {"`max_repeat`", "got 5", "0.05"}));
  CHECK(mentions(refused(bucketing, {.accumulate = -1}), {"`accumulate`", "got -1"}));
  CHECK(mentions(refused(bucketing, {.tail = sb::tail_policy::uneven, .accumulate = 2}), {"uneven", "`accumulate`"}));
  CHECK(mentions(refused(bucketing, {.weight_axis = 1}), {"`weight_axis`", "axis 1"}));
  CHECK(mentions(refused(bucketing, {.sharded = true}), {"`sharded`", "streams only"}));
  CHECK(mentions(refused(packing, {.size_multiple = 8}), {"`size_multiple`", "packing"}));
  CHECK(mentions(refused(packing, {.max_shapes = 8}), {"`max_shapes`", "packing"}));
  CHECK(mentions(refused(sorted, {.worst_first = true}), {"`worst_first`", "sorted"}));
  CHECK(mentions(refused(random, {.accumulate = 2}), {"`accumulate`", "random"}));
  CHECK(mentions(refusal([] { return sb::packing_sampler{repeated(4, 1), sb::max_padded(9)}; }),
                 {"`max_padded`", "`max_total`"}));
  CHECK(mentions(refusal([] { return sb::packing_sampler{std::vector{std::pair{1, 2}}, sb::max_total(9)}; }),
                 {"one axis"}));
  CHECK(mentions(refusal([] { return sb::sorted_sampler{repeated(4, 1), sb::max_padded(9)}.epoch(-1); }),
                 {"`epoch`", "-1"}));
}
