#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <ranges>
#include <vector>

#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/dispatch/input_order.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace sb = snugbatch;

namespace {

using index_lists = std::vector<std::vector<std::int64_t>>;

std::vector<double> varied_lengths(std::size_t count) {
  std::vector<double> lengths(count);
  for (std::size_t i = 0; i < count; ++i) lengths[i] = static_cast<double>(1 + i * 7 % 20);
  return lengths;
}

template <class Batch>
void note(index_lists& lists, const Batch& batch) {
  const auto& indices = batch.indices();
  lists.emplace_back(indices.begin(), indices.end());
}

template <class Steps>
index_lists batches_for(Steps&& steps, std::int64_t rank) {
  index_lists lists;
  for (const auto& batch : std::forward<Steps>(steps) | sb::views::for_rank(rank)) note(lists, batch);
  return lists;
}

}  // namespace

TEST_CASE("of batches of sizes 3, 1, 2, 4, rank 0 gets 3 and 2, and rank 1 gets 1 and 4") {
  const sb::sequential_sampler sampler{
      std::vector{4, 4, 4, 12, 6, 6, 3, 3, 3, 3}, sb::max_padded(12), {.world_size = 2}};
  CHECK(batches_for(sampler.epoch(0), 0) == index_lists{{0, 1, 2}, {4, 5}});
  CHECK(batches_for(sampler.epoch(0), 1) == index_lists{{3}, {6, 7, 8, 9}});

  SUBCASE("a rank knows its length alone, and its view outlives the epoch") {
    const auto mine = sampler.epoch(0) | sb::views::for_rank(0);
    CHECK(mine.size() == 2);
    CHECK(mine[1].step() == 1);
  }
  SUBCASE("ranks that the sampler was not told of are refused") {
    CHECK_THROWS_WITH(batches_for(sampler.epoch(0), 2), doctest::Contains("below the `world_size` of 2, got 2"));
    sb::dispatcher gpus{2, {.first_rank = 1}};
    CHECK_THROWS_WITH(gpus.run(sampler.epoch(0), std::identity{}, [](const sb::batch&) {}),
                      doctest::Contains("2 devices from rank 1 do not fit in a `world_size` of 2"));
  }
  SUBCASE("a resumed run keeps the epoch's step numbers") {
    const sb::dispatch_result result =
        sb::dispatcher{2}.run(sampler.resume(sampler.epoch(0).state(1)), std::identity{},
                              [](const sb::batch&, const sb::dispatch_context& where) { where.request_stop(); });
    CHECK(result.steps == 1);
    CHECK(result.stop.value().step == 1);
  }
}

TEST_CASE("two processes of two devices get what four rank views do, from a plan and from a stream") {
  const std::vector<double> lengths = varied_lengths(601);
  const auto agree = [](auto&& sampler) {
    std::vector<index_lists> trained(4);
    const auto train = [&](const auto& batch, const sb::dispatch_context& where) {
      note(trained[static_cast<std::size_t>(where.rank())], batch);
    };
    sb::dispatcher{2, {.first_rank = 0}}.run(sampler.epoch(1), std::identity{}, train);
    sb::dispatcher{2, {.first_rank = 2}}.run_free(sampler.epoch(1), std::identity{}, train);
    for (const int rank : {0, 1, 2, 3}) {
      CHECK(trained[static_cast<std::size_t>(rank)] == batches_for(sampler.epoch(1), rank));
    }
  };
  for (const sb::tail_policy tail : {sb::tail_policy::split, sb::tail_policy::uneven}) {
    agree(sb::bucketing_sampler{lengths, sb::max_padded(90), {.world_size = 4, .tail = tail}});
    agree(sb::streaming_sampler{lengths, sb::max_padded(90), {.world_size = 4, .tail = tail, .buffer_size = 200}});
  }
}

TEST_CASE("a stream saved between steps resumes after the last step trained, not the last one loaded") {
  const std::vector<double> lengths = varied_lengths(600);
  sb::streaming_sampler stream{lengths, sb::max_padded(90), {.buffer_size = 50}};
  const index_lists whole = batches_for(stream.epoch(0), 0);
  auto epoch = stream.epoch(0);
  index_lists trained;
  const sb::dispatch_result done = sb::dispatcher{1, {.prefetch = 20}}.run(
      epoch, std::identity{}, [&](const auto& batch) { note(trained, batch); },
      [](const auto& step) { return step.number() < 29; });
  for (const auto& batch : batches_for(stream.resume(epoch.state(done.steps)), 0)) trained.push_back(batch);
  CHECK(trained == whole);
}

TEST_CASE("devices may plan epochs and read shares from one sampler at once") {
  const sb::bucketing_sampler sampler{varied_lengths(500), sb::max_padded(90), {.world_size = 4}};
  const auto shared = sampler.epoch(0);
  std::vector<index_lists> planned(4);
  std::vector<double> shares(4);
  sb::dispatcher{4}.for_each_device([&](std::int64_t device) {
    planned[static_cast<std::size_t>(device)] = batches_for(sampler.epoch(3), 0);
    shares[static_cast<std::size_t>(device)] = shared[0][device].share();
  });
  CHECK(planned == std::vector(4, batches_for(sampler.epoch(3), 0)));
  CHECK(std::accumulate(shares.begin(), shares.end(), 0.0) == doctest::Approx(1));
}

TEST_CASE("results come back in input order, without fillers") {
  const auto results_of = [](const sb::plan& steps) {
    index_lists gathered(static_cast<std::size_t>(steps.world_size()));
    for (const sb::step& step : steps) {
      for (const sb::batch& batch : step) {
        for (const std::int64_t index : batch) {
          gathered[static_cast<std::size_t>(batch.rank())].push_back(batch.filler() ? -1 : 10 * index);
        }
      }
    }
    return gathered;
  };
  const auto epoch_of = [](const std::vector<double>& lengths, const sb::sampler_options& options) {
    return sb::bucketing_sampler{lengths, sb::max_padded(40), options}.epoch(0);
  };

  SUBCASE("with fewer samples than ranks, and with more") {
    for (const std::size_t count : {0U, 3U, 101U}) {
      for (const sb::tail_policy tail : {sb::tail_policy::split, sb::tail_policy::uneven}) {
        const auto steps = epoch_of(varied_lengths(count), {.world_size = 4, .tail = tail});
        std::vector<std::int64_t> expected(count);
        for (std::size_t i = 0; i < count; ++i) expected[i] = 10 * static_cast<std::int64_t>(i);
        CHECK(sb::in_input_order(steps, results_of(steps)).values == expected);
      }
    }
  }
  SUBCASE("results keep their places where samples were skipped") {
    const auto steps = epoch_of({10, 201, 12, 201}, {.oversize = sb::oversize_policy::skip});
    CHECK_THROWS_WITH(static_cast<void>(sb::in_input_order(steps, results_of(steps))),
                      doctest::Contains("sample 1 is in none of the steps"));
    const auto ordered = sb::in_input_order(steps, results_of(steps), -1);
    CHECK(ordered.indices == std::vector<std::int64_t>{0, 2});
    CHECK(ordered.values == std::vector<std::int64_t>{0, -1, 20, -1});
  }
  SUBCASE("results may be move-only") {
    std::vector<std::vector<std::unique_ptr<int>>> gathered(1);
    gathered[0].push_back(std::make_unique<int>(7));
    CHECK(*sb::in_input_order(epoch_of({1}, {}), std::move(gathered)).values[0] == 7);
  }
  SUBCASE("missing results are refused") {
    const auto steps = epoch_of({30, 30}, {.world_size = 2});
    CHECK_THROWS_WITH(static_cast<void>(sb::in_input_order(steps, index_lists{{0}})),
                      doctest::Contains("the steps have 2 ranks, but there are results from 1"));
    CHECK_THROWS_WITH(static_cast<void>(sb::in_input_order(steps, index_lists{{0}, {}})),
                      doctest::Contains("rank 1 has 1 samples but 0 results"));
  }
}
