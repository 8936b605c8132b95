#include <doctest/doctest.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/printing.hpp>
#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/split_batch.hpp>

#include "loop_helpers.hpp"

namespace sb = snugbatch;

TEST_CASE("each batch knows its epoch and its state, after for_rank and in the dispatcher") {
  const std::vector<double> lengths = loop::lengths(120);
  const auto knows = [](const auto& sampler) {
    std::vector<std::pair<std::int64_t, std::int64_t>> expected;
    for (const auto& step : sampler.epochs(2)) expected.emplace_back(step.epoch().number(), step.number());

    std::size_t at = 0;
    for (const auto& batch : sampler.epochs(2) | sb::views::for_rank(1)) {
      const auto [epoch, step] = expected.at(at++);
      CHECK(batch.epoch() == epoch);
      CHECK(batch.state().epoch() == epoch);
      CHECK(batch.state().step() == (step + 1) / 2 * 2);
    }
    CHECK(at == expected.size());

    std::vector<std::vector<sb::checkpoint>> states(3);
    sb::dispatcher{2}.run(
        sampler.epochs(2), [](const auto& /*batch*/) { return 0; },
        [&](int /*payload*/, const sb::dispatch_context& where) {
          states[static_cast<std::size_t>(where.device())].push_back(where.batch().state());
        },
        [&](const auto& step) { states[2].push_back(step[0].state()); });
    for (const auto& seen : states) {
      REQUIRE(seen.size() == expected.size());
      for (at = 0; at < seen.size(); ++at) {
        CHECK(std::pair{seen[at].epoch(), seen[at].step()} ==
              std::pair{expected[at].first, (expected[at].second + 1) / 2 * 2});
      }
    }
  };
  knows(sb::bucketing_sampler{lengths, sb::max_padded(60), {.world_size = 2, .accumulate = 2}});
  knows(sb::streaming_sampler{lengths, sb::max_padded(60), {.world_size = 2, .accumulate = 2, .buffer_size = 80}});
}

TEST_CASE("a batch keeps its state when its sampler is gone, and one from no epoch says so") {
  const auto sampler = [] { return sb::bucketing_sampler{loop::lengths(50), sb::max_padded(60)}; };
  const sb::batch kept = sampler().resume(sampler().epoch(4).state(2))[1][0];
  CHECK(kept.state() == sampler().epoch(4).state(4));
  CHECK(sampler().epoch(4)[3].state() == kept.state());
  CHECK_THROWS_WITH(static_cast<void>(sb::split_batch(loop::lengths(5), sb::max_padded(60))[0][0].state()),
                    doctest::Contains("not from a sampler's epoch"));
}

TEST_CASE("a small device never gets the batch of a large one, even if it is free first") {
  const sb::bucketing_sampler sampler{
      loop::lengths(400), sb::max_padded(160), {.world_size = 3, .rank_memory = {1, 0.25, 0.5}}};
  const std::vector<double> budgets{160, 40, 80};
  std::atomic<int> wrong = 0;
  const auto train = [&](const sb::batch& batch, const sb::dispatch_context& where) {
    const double cost = static_cast<double>(batch.size()) * batch.shape().longest();
    wrong += batch.rank() != where.rank() || cost > budgets[static_cast<std::size_t>(where.rank())] ? 1 : 0;
  };
  CHECK(sb::dispatcher{3, {.loaders = 2}}.run_free(sampler.epoch(0), std::identity{}, train).steps == sampler.steps());
  CHECK(sb::dispatcher{2, {.first_rank = 1}}.run(sampler.epoch(0), std::identity{}, train).steps == sampler.steps());
  CHECK(wrong == 0);
}

TEST_CASE("warnings come unasked, and once for each sampler") {
  const loop::heard_warnings heard;
  std::vector<double> lengths = loop::lengths(300);
  for (std::size_t at = 0; at < lengths.size(); at += 30) lengths[at] = 1000;
  const sb::sampler_options skips{.oversize = sb::oversize_policy::skip};
  const auto go_through = [](const auto& sampler) {
    for (const auto& step : sampler.epochs(3)) CHECK(step.size() == 1);
  };

  SUBCASE("of known lengths, and of a resume") {
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(60), skips};
    go_through(sampler);
    CHECK(heard.texts == sampler.warnings());
    CHECK(heard.count("leaves out 10 of the 300") == 1);

    const sb::bucketing_sampler wider{lengths, sb::max_padded(60), {.world_size = 2, .oversize = skips.oversize}};
    for (int twice = 0; twice < 2; ++twice) static_cast<void>(wider.resume(sampler.epoch(0).state(3)));
    CHECK(heard.count("an update now has 2 batches") == 1);
    CHECK(heard.count("leaves out 10 of the 300") == 2);
  }
  SUBCASE("of a stream, though the count in it grows") {
    go_through(sb::streaming_sampler{lengths, sb::max_padded(60), {.oversize = skips.oversize, .buffer_size = 40}});
    CHECK(heard.count("skip has left out") == 1);
  }
  SUBCASE("but not of the samplers that a check makes up") {
    CHECK(sb::check_promises(sb::bucketing_sampler{loop::lengths(300), sb::max_padded(60)}));
    CHECK(heard.texts.empty());
  }
  SUBCASE("and a handler can make errors of them") {
    sb::on_warning([](const std::string& text) { throw std::runtime_error{text}; });
    CHECK_THROWS_WITH(go_through(sb::bucketing_sampler{lengths, sb::max_padded(60), skips}),
                      doctest::Contains("leaves out 10"));
  }
}

TEST_CASE("a failed check of a constraint reads as a failure, and shows its counterexample") {
  const auto shown = [](const auto& value) { return std::string{doctest::toString(value).c_str()}; };
  const auto mean = [](const sb::batch_shape& shape) { return shape.total() / static_cast<double>(shape.size()); };
  const std::string fault = "a cost must not fall when a sample is added, but [1] costs 1 and [1, 0] costs 0.5";
  CHECK_FALSE(!sb::find_counterexample(mean));
  CHECK(shown(!sb::find_counterexample(mean, {.longest = 1})) == "found a counterexample: " + fault);
  CHECK(shown(sb::find_counterexample(mean, {.longest = 1})) == "found a counterexample: " + fault);
  CHECK(shown(sb::check_promises(sb::at_most(mean, 5), {.longest = 1})) ==
        "broke the promise 'a sound cost': " + fault);
}
