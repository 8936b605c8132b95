#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <latch>
#include <memory>
#include <numeric>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include <snugbatch/core/random.hpp>
#include <snugbatch/dispatch/dispatcher.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "single_pass.hpp"

namespace sb = snugbatch;

namespace {

using int_callback = std::function<void(int, const sb::dispatch_context&)>;

/// Runs steps of ints, and notes what each device trained on.
struct recorder {
  explicit recorder(std::int64_t devices, const sb::dispatcher_options& options = {}) : gpus{devices, options} {}

  template <class Steps>
  sb::dispatch_result run(Steps& steps) {
    trained.assign(static_cast<std::size_t>(gpus.devices()), {});
    const auto load = [this](int batch, const sb::dispatch_context& where) {
      on_load(batch, where);
      return batch;
    };
    const auto train = [this](int batch, const sb::dispatch_context& where) {
      on_train(batch, where);
      trained[static_cast<std::size_t>(where.device())].push_back(batch);
    };
    if (!lockstep) return gpus.run_free(steps, load, train);
    return with_after_step ? gpus.run(steps, load, train, after_step) : gpus.run(steps, load, train);
  }

  sb::dispatch_result operator()(const int_steps& steps) {
    auto stream = once(steps);
    return streamed ? run(stream) : run(steps);
  }

  sb::dispatcher gpus;
  bool lockstep = true;
  bool streamed = false;
  bool with_after_step = true;
  int_callback on_load = [](int, const sb::dispatch_context&) {};
  int_callback on_train = on_load;
  std::function<bool(const std::vector<int>&)> after_step = [](const std::vector<int>&) { return true; };
  int_steps trained;
};

void in_every_mode(recorder& devices, const std::function<void()>& test) {
  for (const int mode : {0, 1, 2, 3, 4, 5}) {
    devices.lockstep = mode < 4;
    devices.with_after_step = mode < 2;
    devices.streamed = mode % 2 == 1;
    CAPTURE(devices.lockstep);
    CAPTURE(devices.streamed);
    CAPTURE(devices.with_after_step);
    test();
  }
}

int_callback throw_at(int bad) {
  return [bad](int batch, const sb::dispatch_context&) {
    if (batch == bad) throw std::out_of_range{"out of memory"};
  };
}

void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds{50});
}

}  // namespace

TEST_CASE("each device gets its rank's batches in order, and sits out a short last step") {
  recorder devices{3};
  in_every_mode(devices, [&] {
    const sb::dispatch_result result = devices({{0, 1, 2}, {100, 101, 102}, {200}});
    CHECK(devices.trained == int_steps{{0, 100, 200}, {1, 101}, {2, 102}});
    CHECK(result.steps == 3);
    CHECK(!result.stop);
    CHECK(devices({}).steps == 0);
  });
}

TEST_CASE("batches of sizes 3, 1, 2, 4 reach two devices whole, with nested move-only samples") {
  using nested = std::vector<std::unique_ptr<int>>;
  const auto boxed = [](std::initializer_list<int> values) {
    nested batch;
    for (const int value : values) batch.push_back(std::make_unique<int>(value));
    return batch;
  };
  int made = 0;
  single_pass<std::vector<nested>> steps{[&]() -> std::optional<std::vector<nested>> {
    if (made++ == 2) return std::nullopt;
    std::vector<nested> step;
    step.push_back(made == 1 ? boxed({1, 2, 3}) : boxed({5, 6}));
    step.push_back(made == 1 ? boxed({4}) : boxed({7, 8, 9, 10}));
    return step;
  }};
  std::vector<int_steps> seen(2);
  sb::dispatcher{2}.run(
      steps, [](nested& batch) { return std::move(batch); },
      [&](nested batch, const sb::dispatch_context& where) {
        auto& values = seen[static_cast<std::size_t>(where.device())].emplace_back();
        for (const auto& sample : batch) values.push_back(*sample);
      });
  CHECK(seen[0] == int_steps{{1, 2, 3}, {5, 6}});
  CHECK(seen[1] == int_steps{{4}, {7, 8, 9, 10}});
}

TEST_CASE("a payload may point into its batch, though the stream has moved on") {
  std::atomic<int> sum = 0;
  sb::dispatcher{2}.run(once(numbered_steps(10, 2)), std::identity{}, [&](const int& batch) { sum += batch; });
  CHECK(sum == 9010);
}

TEST_CASE("after_step runs on the calling thread while no device trains") {
  recorder devices{4};
  int closed = 0;  // Plain ints: ThreadSanitizer checks that the dispatcher orders these accesses.
  std::vector<int> seen(4);
  devices.on_train = [&](int, const sb::dispatch_context& where) {
    seen[static_cast<std::size_t>(where.device())] = closed + 1;
  };
  devices.after_step = [&, caller = std::this_thread::get_id()](const std::vector<int>& step) {
    CHECK(step.front() == 100 * closed++);
    CHECK(seen == std::vector<int>(4, closed));
    CHECK(std::this_thread::get_id() == caller);
    return true;
  };
  CHECK(devices(numbered_steps(50, 4)).steps == 50);
  CHECK(closed == 50);
}

TEST_CASE("without after_step, a step still starts only when every device has finished the one before") {
  recorder devices{4};
  devices.with_after_step = false;
  std::atomic<int> finished = 0;
  std::atomic<int> in_step = 0;
  devices.on_train = [&](int batch, const sb::dispatch_context&) {
    if (finished++ / 4 == batch / 100) ++in_step;
  };
  CHECK(devices(numbered_steps(200, 4)).steps == 200);
  CHECK(in_step == 800);
}

TEST_CASE("loading runs exactly prefetch batches ahead") {
  for (const int prefetch : {0, 1, 3}) {
    recorder devices{2, {.prefetch = prefetch}};
    in_every_mode(devices, [&] {
      std::vector<std::atomic<int>> loaded(2);
      std::atomic<bool> overran = false;
      devices.on_load = [&](int batch, const sb::dispatch_context&) { ++loaded[static_cast<std::size_t>(batch % 2)]; };
      devices.on_train = [&](int batch, const sb::dispatch_context&) {
        const int allowed = std::min(12, batch / 100 + 1 + prefetch);
        const std::atomic<int>& mine = loaded[static_cast<std::size_t>(batch % 2)];
        wait_until([&] { return mine >= allowed; });
        if (mine > allowed) overran = true;
      };
      CHECK(devices(numbered_steps(12, 2)).steps == 12);
      CHECK(!overran);
    });
  }
}

TEST_CASE("a free-running device finishes its epoch while another is stuck in its first batch") {
  recorder devices{2};
  devices.lockstep = false;
  std::latch other_done{1};
  devices.on_train = [&](int batch, const sb::dispatch_context&) {
    if (batch == 0) other_done.wait();
    if (batch == 1901) other_done.count_down();
  };
  CHECK(devices(numbered_steps(20, 2)).steps == 20);
}

TEST_CASE("each device keeps the thread that was set up for it") {
  std::vector<std::thread::id> threads(3);
  recorder devices{3, {.setup = [&](std::int64_t device) {
                     threads[static_cast<std::size_t>(device)] = std::this_thread::get_id();
                   }}};
  CHECK(std::set<std::thread::id>{threads[0], threads[1], threads[2], std::this_thread::get_id()}.size() == 4);
  std::atomic<int> at_home = 0;
  const auto count = [&](std::int64_t device) {
    if (threads[static_cast<std::size_t>(device)] == std::this_thread::get_id()) ++at_home;
  };
  devices.on_train = [&](int, const sb::dispatch_context& where) { count(where.device()); };
  in_every_mode(devices, [&] { devices(numbered_steps(5, 3)); });
  devices.gpus.for_each_device(count);
  CHECK(at_home == 6 * 15 + 3);
  CHECK_THROWS_AS(sb::dispatcher(2, {.setup = [](std::int64_t) { throw std::range_error{"no GPU"}; }}),
                  std::range_error);
}

TEST_CASE("a dispatcher serves its slice of the ranks") {
  recorder devices{2, {.first_rank = 2}};
  std::atomic<int> right_ranks = 0;
  devices.on_train = [&](int batch, const sb::dispatch_context& where) {
    if (where.rank() == batch % 100 && where.device() == where.rank() - 2) ++right_ranks;
  };
  in_every_mode(devices, [&] {
    CHECK(devices({{0, 1, 2, 3, 4}, {100, 101, 102, 103, 104}, {200}}).steps == 3);
    CHECK(devices.trained == int_steps{{2, 102}, {3, 103}});
  });
  CHECK(right_ranks == 6 * 4);
}

TEST_CASE("an exception reaches the caller with its step and rank, and the dispatcher works again") {
  recorder devices{3};
  const int_callback quiet = devices.on_load;
  for (int_callback* failing : {&devices.on_load, &devices.on_train}) {
    in_every_mode(devices, [&] {
      *failing = throw_at(401);
      try {
        devices(numbered_steps(30, 3));
        FAIL("nothing was thrown");
      } catch (const sb::dispatch_error& error) {
        const std::string activity = failing == &devices.on_load ? "loading" : "training";
        CHECK(error.what() == activity + " failed at step 4 on rank 1: out of memory");
        CHECK(error.step() == 4);
        CHECK(error.rank() == 1);
        CHECK_THROWS_AS(error.rethrow_nested(), std::out_of_range);
      }
      // A step starts on all devices or on none.
      if (devices.lockstep) CHECK(devices.trained[2].size() == (failing == &devices.on_load ? 4 : 5));
      *failing = quiet;
      CHECK(devices(numbered_steps(3, 3)).steps == 3);
    });
  }
}

TEST_CASE("a device that waits for a failed one learns of it, and the step is not closed") {
  recorder devices{2};
  devices.on_train = [](int batch, const sb::dispatch_context& where) {
    if (batch == 1) throw 7;
    wait_until([&] { return where.stop_requested(); });
  };
  devices.after_step = [](const std::vector<int>&) -> bool { throw std::logic_error{"closed a failed step"}; };
  in_every_mode(devices, [&] { CHECK_THROWS_AS(devices(numbered_steps(9, 2)), sb::dispatch_error); });
}

TEST_CASE("what the source or after_step throws reaches the caller as it is") {
  recorder devices{1};
  int read = 0;
  single_pass<std::vector<int>> broken{[&] {
    if (read == 3) throw std::range_error{"bad line"};
    return std::optional{std::vector{read++}};
  }};
  CHECK_THROWS_AS(devices.run(broken), std::range_error);
  CHECK(devices.trained == int_steps{{0, 1, 2}});

  devices.after_step = [](const std::vector<int>&) -> bool { throw std::domain_error{"disk full"}; };
  CHECK_THROWS_AS(devices(numbered_steps(9, 1)), std::domain_error);
  CHECK(devices.trained == int_steps{{0}});
}

TEST_CASE("after_step stops the run, and a later batch that failed to load does not matter") {
  recorder devices{2};
  devices.on_load = throw_at(300);
  devices.after_step = [](const std::vector<int>& step) { return step.front() != 200; };
  const sb::dispatch_result result = devices(numbered_steps(9, 2));
  CHECK(devices.trained == int_steps{{0, 100, 200}, {1, 101, 201}});
  CHECK(result.steps == 3);
  CHECK(result.stop.value().step == 2);
  CHECK(!result.stop.value().rank);
}

TEST_CASE("a stop from any batch ends an endless stream, and the count of steps is true") {
  sb::detail::random_engine random{1};
  for (int trial = 0; trial < 60; ++trial) {
    const int ranks = 1 + static_cast<int>(random.below(4));
    const int last = 100 * static_cast<int>(random.below(6)) + static_cast<int>(random.below(4)) % ranks;
    recorder devices{ranks, {.prefetch = random.below(4)}};
    devices.lockstep = trial % 2 == 0;
    devices.with_after_step = trial % 4 == 0;
    (trial % 3 == 0 ? devices.on_load : devices.on_train) = [&](int batch, const sb::dispatch_context& where) {
      if (batch == last) where.request_stop();
    };
    single_pass<std::vector<int>> endless{[ranks, first = 0]() mutable {
      std::vector<int> step(static_cast<std::size_t>(ranks));
      std::iota(step.begin(), step.end(), std::exchange(first, first + 100));
      return std::optional{step};
    }};
    const sb::dispatch_result result = devices.run(endless);
    CHECK(result.stop.value().step == last / 100);
    CHECK(result.stop.value().rank == last % 100);
    std::set<std::int64_t> counts;
    for (const auto& batches : devices.trained) counts.insert(std::ssize(batches));
    CHECK(result.steps == *counts.begin());
    if (devices.lockstep) CHECK(counts == std::set<std::int64_t>{last / 100 + 1});
  }
}

TEST_CASE("a dispatcher refuses what would lose batches or hang") {
  CHECK_THROWS_WITH(sb::dispatcher{0}, doctest::Contains("`devices` must be from 1 to 4096, got 0"));
  CHECK_THROWS_WITH(sb::dispatcher(1, {.prefetch = -1}), doctest::Contains("`prefetch` must be at least 0, got -1"));
  CHECK_THROWS_WITH(sb::dispatcher(1, {.first_rank = -1}), doctest::Contains("`first_rank` counts from 0, got -1"));
  recorder devices{2};
  in_every_mode(devices, [&] {
    CHECK_THROWS_WITH(devices(numbered_steps(2, 3)), doctest::Contains("have 3 ranks, but there are 2 devices"));
  });
  devices.on_train = [&](int, const sb::dispatch_context&) { devices.gpus.for_each_device([](std::int64_t) {}); };
  CHECK_THROWS_WITH(devices(numbered_steps(1, 2)), doctest::Contains("already running"));
}

TEST_CASE("several loaders load at once, and each device still trains in order") {
  int_steps steps;
  for (int step = 0; step < 30; ++step) steps.push_back({2 * step, 2 * step + 1});
  for (const bool read_ahead : {false, true}) {
    recorder devices{2, {.prefetch = 0, .loaders = 3, .read_ahead = read_ahead}};
    in_every_mode(devices, [&] {
      std::latch all_loading{6};  // Fewer loaders would wait here for ever.
      devices.on_load = [&](int batch, const sb::dispatch_context& /*where*/) {
        if (batch < 6) all_loading.arrive_and_wait();
      };
      CHECK(devices(steps).steps == 30);
      for (const std::vector<int>& own : devices.trained) CHECK((own.size() == 30 && std::ranges::is_sorted(own)));

      devices.on_load = [](int batch, const sb::dispatch_context& /*where*/) {
        if (batch == 21) throw std::runtime_error{"bad file"};
      };
      CHECK_THROWS_AS(devices(steps), sb::dispatch_error);
      CHECK(devices.trained[1].size() <= 10);
      CHECK((!devices.lockstep || devices.trained[0].size() == 10));
    });
  }
  CHECK_THROWS_WITH(sb::dispatcher(2, {.loaders = 0}), doctest::Contains("`loaders`"));
}

TEST_CASE("a stream is read while after_step runs, and a slow source does not hold after_step up") {
  std::latch step_closed{1};
  int read = 0;
  const auto slow = [&](double length) {
    if (++read == 9) step_closed.wait();  // For the second step. On the calling thread it would wait for ever.
    return length;
  };
  const sb::streaming_sampler stream{std::vector<double>(40, 1), slow, sb::max_count(2), {.buffer_size = 8}};
  const auto after_step = [&](const auto& step) {
    if (step.number() == 0) step_closed.count_down();
  };
  sb::dispatcher gpus{1};
  CHECK(gpus.run(
                stream.epoch(0), [](const auto& batch) { return batch.size(); }, [](std::size_t) {}, after_step)
            .steps == 20);
}
