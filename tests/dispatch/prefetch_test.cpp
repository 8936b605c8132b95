#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <latch>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>

#include <snugbatch/collating/collate.hpp>
#include <snugbatch/dispatch/prefetch.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "loop_helpers.hpp"
#include "single_pass.hpp"

namespace sb = snugbatch;

namespace {

std::vector<int> up_to(int count) {
  std::vector<int> all(static_cast<std::size_t>(count));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

int twice(int number) { return 2 * number; }

/// Notes the data of each batch until something throws, and returns what did.
template <class View>
std::string first_error(const View& view, std::vector<int>& seen) {
  try {
    for (const auto& [batch, data] : view) seen.push_back(data);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "none";
}

}  // namespace

TEST_CASE("prefetched batches come in order, though later ones are loaded first") {
  std::latch others_loaded{2};
  const auto load = [&](int number) {
    if (number == 0) others_loaded.wait();
    if (number == 1 || number == 2) others_loaded.count_down();
    return std::make_unique<int>(number);
  };
  std::vector<int> seen;
  for (auto& [number, data] : up_to(200) | sb::views::prefetch(load, {.loaders = 3})) seen.push_back(*data);
  CHECK(seen == up_to(200));
}

TEST_CASE("prefetch joins with range-v3 and the standard's views on either side") {
  const std::vector<int> numbers = up_to(5);
  const auto data_of = [](const auto& loaded) { return loaded.data; };
  const auto view = numbers | ranges::views::transform(twice) | sb::views::prefetch(twice);
  static_assert(ranges::input_range<decltype(view)> && ranges::view_<std::remove_const_t<decltype(view)>>);
  CHECK(view.size() == 5);
  CHECK((view | ranges::views::transform(data_of) | ranges::views::take(3) | ranges::to_vector) ==
        std::vector{0, 4, 8});
  for (auto&& [place, loaded] : view | ranges::views::enumerate) CHECK(loaded.data == 4 * static_cast<int>(place));
  int sum = 0;
  const auto joined = sb::views::prefetch(twice) | std::views::transform(data_of);
  for (const int data : numbers | std::views::drop(3) | joined) sum += data;
  CHECK(sum == 14);
  CHECK(std::ranges::distance(std::vector<int>{} | sb::views::prefetch(twice) | std::views::filter(data_of)) == 0);
}

TEST_CASE("a rank's batches of several epochs may be named and const") {
  const sb::bucketing_sampler sampler{loop::lengths(50), sb::max_padded(60)};
  const auto batches = sampler.epochs(2) | sb::views::for_rank(0);
  const auto epochs = batches | sb::views::prefetch(&sb::batch::epoch);
  for (int again = 0; again < 2; ++again) {
    std::int64_t sum = 0;
    for (const auto& [batch, epoch] : epochs) sum += epoch;
    CHECK(sum == sampler.steps());
  }
}

TEST_CASE("an error reaches the loop at its own batch") {
  const auto fails_from_3 = [](int number) {
    return number < 3 ? number : throw std::runtime_error{"batch " + std::to_string(number)};
  };
  std::vector<int> seen;
  SUBCASE("from loading") {
    CHECK(first_error(up_to(50) | sb::views::prefetch(fails_from_3, {.loaders = 4}), seen) == "batch 3");
    CHECK(seen == up_to(3));
  }
  SUBCASE("from the source") {
    single_pass<int> source{[&, at = 0]() mutable { return std::optional{fails_from_3(at++)}; }};
    CHECK(first_error(source | sb::views::prefetch(twice), seen) == "batch 3");
    CHECK(seen == std::vector{0, 2, 4});
  }
  SUBCASE("even if the loop steps over that batch, but not if it stops before") {
    const auto view = up_to(50) | sb::views::prefetch(fails_from_3);
    CHECK_THROWS_WITH(static_cast<void>(std::ranges::next(view.begin(), 4)), "batch 3");
    CHECK(first_error(view | ranges::views::take(3), seen) == "none");
  }
}

TEST_CASE("leaving the loop ends the threads, which never get further than they may") {
  std::atomic<int> loads = 0;
  const auto load = [&](int number) { return ++loads, number; };
  single_pass<int> endless{[at = 0]() mutable { return std::optional{at++}; }};
  const auto view = endless | sb::views::prefetch(load, {.loaders = 2, .ahead = 3});
  for (const auto& [number, data] : view) {
    while (loads < number + 4) std::this_thread::yield();
    CHECK(loads == number + 4);
    if (number == 10) break;
  }
  CHECK(loads == 14);
  CHECK_THROWS_WITH(static_cast<void>(view.begin()), doctest::Contains("batches that it had read ahead are gone"));
  CHECK_THROWS_WITH(static_cast<void>(up_to(1) | sb::views::prefetch(twice, {.loaders = 0})),
                    doctest::Contains("`loaders` must be"));
}

TEST_CASE("a loop that is stopped anywhere resumes after the batch that it trained on, not after the read-ahead") {
  const auto data = loop::sentences(90);
  const auto resumes = [](const auto& sampler, const auto& load) {
    std::vector<int> whole;
    for (const auto& batch : sampler.epochs(3) | sb::views::for_rank(1)) {
      std::ranges::copy(load(batch).values, std::back_inserter(whole));
    }
    for (const int steps_in_a_run : {1, 7}) {
      std::vector<int> seen;
      std::optional<sb::checkpoint> saved;
      for (int steps = steps_in_a_run; steps == steps_in_a_run;) {
        steps = 0;
        for (auto& [batch, tokens] : sampler.epochs(3, saved) | sb::views::for_rank(1) |
                                         sb::views::prefetch(load, {.loaders = 2, .ahead = 12})) {
          std::ranges::copy(tokens.values, std::back_inserter(seen));
          saved = sb::checkpoint::parse(batch.state().to_string());
          if (++steps == steps_in_a_run) break;
        }
      }
      CHECK(seen == whole);
    }
  };
  const auto limit = sb::max_padded(80);
  resumes(sb::bucketing_sampler{data, std::ranges::size, limit, {.world_size = 2}},
          [&](const sb::batch& batch) { return sb::pad(batch, data); });
  for (const std::optional<std::int64_t> steps : {std::optional<std::int64_t>{}, {5}}) {
    resumes(sb::streaming_sampler{data, std::ranges::size, limit, {.world_size = 2, .buffer_size = 40, .steps = steps}},
            [](const auto& batch) { return sb::pad(batch); });
  }
}
