// Epochs, steps and ranks under the adaptors of range-v3 and of the standard library.
#include <doctest/doctest.h>

#include <ranges>
#include <sstream>
#include <vector>

#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include <range/v3/view/chunk.hpp>
#include <range/v3/view/drop.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/join.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>

namespace sb = snugbatch;

namespace {

using places = std::vector<std::int64_t>;

const std::vector<double> twenty(20, 1.0);
const sb::sampler_options two_ranks{.world_size = 2, .buffer_size = 8};

/// Each batch as 10 x its step + its rank.
template <class Batches>
places places_of(Batches&& batches) {
  places all;
  for (const auto& batch : batches) all.push_back(10 * batch.step() + batch.rank());
  return all;
}

template <class Run>
std::vector<places> indices_of(Run&& run) {
  std::vector<places> all;
  for (const auto& step : run) {
    places& listed = all.emplace_back(places{step.epoch().number(), step.number()});
    for (const auto& batch : step) listed.insert(listed.end(), batch.indices().begin(), batch.indices().end());
  }
  return all;
}

template <class Sampler>
void check_adaptors(const Sampler& sampler) {
  const auto second = sb::views::for_rank(1);
  const auto odd = [](const auto& step) { return step.number() % 2 == 1; };
  std::size_t counted = 0;
  for (const auto& [at, batch] : sampler.epoch(0) | ranges::views::take(3) | second | ranges::views::enumerate) {
    counted += batch.step() == static_cast<std::int64_t>(at) && batch.rank() == 1 ? 1U : 0U;
  }
  CHECK(counted == 3);
  CHECK(places_of(sampler.epoch(0) | (second | std::views::take(2))) == places{1, 11});
  CHECK(places_of(sampler.epoch(0) | (second | ranges::views::drop(3))) == places{31, 41});
  CHECK(places_of(sampler.epoch(0) | (std::views::drop(3) | second | std::views::take(1))) == places{31});
  CHECK(places_of(sampler.epoch(0) | (ranges::views::filter(odd) | second | ranges::views::take(1))) == places{11});
  CHECK(places_of(sampler.epoch(0) | std::views::filter(odd) | second | std::views::drop(1)) == places{31});
  CHECK(places_of(sampler.epoch(0) | ranges::views::take(2) | ranges::views::join) == places{0, 1, 10, 11});
  CHECK(places_of(sampler.epoch(0) | std::views::take(2) | std::views::join) == places{0, 1, 10, 11});
  CHECK(places_of(sampler.epochs(2) | ranges::views::drop(4) | second | std::views::take(2)) == places{41, 1});
}

template <class Sampler>
void check_run(const Sampler& sampler) {
  const std::vector<places> whole = indices_of(sampler.epochs(3));
  REQUIRE(whole.size() == 15);
  CHECK(whole[7][0] == 1);
  CHECK(whole[7][1] == 2);
  for (auto rest = whole.begin(); const auto& step : sampler.epochs(3)) {
    CHECK(indices_of(sampler.epochs(3, sb::checkpoint::parse(step.state().to_string()))) ==
          std::vector(++rest, whole.end()));
  }
  CHECK(indices_of(sampler.epochs(0)).empty());
  CHECK_THROWS_AS(static_cast<void>(sampler.epochs(1, sampler.epoch(1).state(0))), std::invalid_argument);
}

}  // namespace

TEST_CASE("epochs and for_rank join with both libraries' adaptors, on either side") {
  const sb::bucketing_sampler sampler{twenty, sb::max_count(2), two_ranks};
  check_adaptors(sampler);
  check_adaptors(sb::streaming_sampler{twenty, sb::max_count(2), two_ranks});

  const auto batches = sampler.epoch(0) | ranges::views::take(4) | sb::views::for_rank(0);
  CHECK(batches.size() == 4);
  CHECK(places_of((batches | ranges::views::chunk(3))[1]) == places{30});
  CHECK(places_of(sampler.epoch(0)[2] | std::views::reverse) == places{21, 20});
  CHECK(places_of(sampler.epoch(0)[2] | ranges::views::drop(1)) == places{21});
}

TEST_CASE("one view runs over several epochs, and resumes from any step's state") {
  const sb::bucketing_sampler sampler{twenty, sb::max_count(2), two_ranks};
  check_run(sampler);
  check_run(sb::streaming_sampler{twenty, sb::max_count(2), two_ranks});

  std::istringstream text{"1 2 3"};
  auto read_once = std::views::istream<double>(text);
  const sb::streaming_sampler stream{read_once, sb::max_count(2)};
  CHECK_THROWS_AS(static_cast<void>(stream.epochs(2)), std::invalid_argument);
  CHECK(indices_of(stream.epochs(1)).size() == 2);
}
