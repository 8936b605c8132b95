#include <snugbatch/checkpoint/sections.hpp>

#include "sampling/scenario.hpp"

namespace {

sb::checkpoint through_text(const sb::checkpoint& state) { return sb::checkpoint::parse(state.to_string()); }

template <class Action>
std::optional<sb::checkpoint_fault> fault_of(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const sb::checkpoint_error& error) {
    return error.fault();
  }
  return std::nullopt;
}

// Samples that some settings on the way were bound to leave out are not looked for.
void check_seen_once(const scenario& last, const seen_steps& steps, bool left_some_out) {
  const std::vector<int> times = times_seen(steps, last.samples.size());
  CHECK(std::ranges::all_of(times, [&](int seen) { return seen == 1 || (seen == 0 && left_some_out); }));
  for (std::size_t number = 0; number < steps.size(); ++number) CHECK(steps[number][0].step == number);
}

}  // namespace

TEST_CASE("stopping at every step and resuming with the same settings changes nothing") {
  for (std::uint64_t seed = 0; seed < seeds(50); ++seed) {
    CAPTURE(seed);
    const scenario given = scenario{seed, 330}
                               .draw_newer_settings()
                               .draw_partition()
                               .draw_sources()
                               .draw_global_batches()
                               .draw_users_parts();
    given.with_sampler([&](const auto& sampler) {
      const auto epoch = sampler.epoch(2);
      const seen_steps whole = steps_of(epoch);
      for (std::int64_t stop = 0; stop <= std::ssize(whole); ++stop) {
        const sb::checkpoint state = through_text(epoch.state(stop));
        std::int64_t updated = stop;
        while (updated > 0 && !whole[static_cast<std::size_t>(updated - 1)].front().ends_update) --updated;
        REQUIRE(state.step() == updated);
        const auto rest = sampler.resume(state);
        CHECK(rest.number() == 2);
        CHECK(steps_of(rest) == seen_steps(whole.begin() + state.step(), whole.end()));
        CHECK(rest.state(std::ssize(whole)) == epoch.state(std::ssize(whole)));
        CHECK(rest.counts() == epoch.counts());
        CHECK_FALSE(rest.replanned());
      }
    });
  }
}

TEST_CASE("stopping at every step and resuming under other settings, again and again, sees each sample once") {
  for (std::uint64_t seed = 0; seed < seeds(15); ++seed) {
    CAPTURE(seed);
    const scenario first = scenario{seed, 330}.draw_newer_settings().draw_partition().draw_global_batches();
    std::size_t steps = 0;
    first.with_sampler([&](const auto& sampler) { steps = steps_of(sampler.epoch(1)).size(); });
    scenario later = first;
    // Each resume of global batches splits them all anew, so long epochs of those stop at fewer steps.
    const std::size_t stride = first.options.update_samples ? 1 + steps / 10 : 1;
    for (std::size_t stop = 0; stop <= steps && steps > 0; stop += stride) {
      CAPTURE(stop);
      seen_steps trained;
      std::optional<sb::checkpoint> state;
      sb::runtime_limits costs{.max_count = 1};
      bool left_some_out = false;
      const auto train = [&](const scenario& given, std::size_t most) {
        return given.with_sampler([&](const auto& sampler) {
          const auto epoch = state ? sampler.resume(*state, costs) : sampler.epoch(1);
          const seen_steps more = joined(trained, steps_of(epoch, most));
          state = through_text(epoch.state(std::ssize(more)));
          trained.assign(more.begin(), more.begin() + state->step());
          left_some_out = left_some_out || epoch.counts().dropped + epoch.counts().skipped > 0;
          if (given.limits.time_model && sb::detail::as_row_time(given.limits.time_model) == nullptr)
            costs.time_model = given.limits.time_model;
          if (given.limits.cost)
            std::tie(costs.cost, costs.max_cost) = std::tie(given.limits.cost, given.limits.max_cost);
        });
      };
      train(first, stop);
      for (const std::size_t most : {stop % 3, std::size_t{4}, SIZE_MAX}) {
        do {
          later.draw_settings();
        } while (!train(later.draw_newer_settings().suit_partition().draw_global_batches(), most));
      }
      check_seen_once(later, trained, left_some_out);
    }
  }
}

TEST_CASE("three of ten steps remain after seven, also after a second save and load") {
  const sb::bucketing_sampler sampler{repeated(80, 5), sb::max_padded(10), {.world_size = 4}};
  REQUIRE(sampler.steps() == 10);
  const sb::epoch_view rest = sampler.resume(through_text(sampler.epoch(0).state(7)));
  CHECK(rest.size() == 3);
  CHECK(rest.first_step() == 7);
  CHECK(steps_of(sampler.resume(through_text(rest.state(7)))) == steps_of(rest));
  CHECK(mentions(refusal([&] { return rest.state(11); }), {"`consumed`", "7 to 10", "got 11"}));
}

TEST_CASE("a new sampler resumes in the checkpoint's epoch") {
  const auto made = [] { return sb::bucketing_sampler{between(300, 1, 20), sb::max_padded(100), {.world_size = 2}}; };
  const seen_steps whole = steps_of(made().epoch(2));
  const sb::epoch_view rest = made().resume(through_text(made().epoch(2).state(3)));
  CHECK(rest.number() == 2);
  CHECK(steps_of(rest) == seen_steps(whole.begin() + 3, whole.end()));
}

TEST_CASE("a state is small, and restoring it takes the same work early and late") {
  std::size_t calls = 0;
  const auto counted = [&calls](const sb::batch_shape& shape) {
    ++calls;
    return static_cast<double>(shape.size()) * shape.longest();
  };
  const sb::bucketing_sampler sampler{
      synthetic_lengths("read_speech", 120'000), sb::max_padded(200) && sb::balance_by(counted), {.world_size = 8}};
  const sb::epoch_view epoch = sampler.epoch(0);
  std::vector<std::size_t> work;
  for (const std::int64_t stop : {sampler.steps() / 100, sampler.steps() * 9 / 10}) {
    const std::string text = epoch.state(stop).to_string();
    CHECK(text.size() < 300);
    calls = 0;
    const sb::epoch_view rest = sampler.resume(sb::checkpoint::parse(text));
    work.push_back(calls);
    CHECK(steps_of(rest, 1)[0] == steps_of(std::array{epoch[stop]})[0]);
  }
  CHECK(work[0] == work[1]);
}

TEST_CASE("an elastic resume says when the size of an update changes") {
  const auto lengths = between(600, 1, 20);
  const sb::checkpoint state = sb::bucketing_sampler{lengths, sb::max_padded(100), {.world_size = 4}}.epoch(0).state(5);
  const auto resumed = [&](double budget, const sb::sampler_options& options) {
    const sb::epoch_view rest = sb::bucketing_sampler{lengths, sb::max_padded(budget), options}.resume(state);
    CHECK(rest.replanned());
    return text_of(rest.warnings());
  };
  CHECK(mentions(resumed(100, {.world_size = 3}), {"now has 3 batches and had 4"}));
  CHECK(mentions(resumed(50, {.world_size = 4}), {"limits have changed"}));
  CHECK(resumed(100, {.world_size = 2, .accumulate = 2}).empty());
}

TEST_CASE("a cost of the caller's may change its budget, but another cost needs the earlier limits") {
  const auto lengths = between(200, 1, 9);
  const auto squares = [](const sb::batch_shape& shape) { return shape.total_squares(); };
  const sb::epoch_view epoch = sb::bucketing_sampler{lengths, sb::at_most(squares, 300)}.epoch(0);
  const seen_steps before = steps_of(epoch, 5);
  CHECK(each_seen_once(
      joined(before, steps_of(sb::bucketing_sampler{lengths, sb::at_most(squares, 150)}.resume(epoch.state(5)))), 200));

  const sb::bucketing_sampler other{lengths,
                                    sb::at_most([](const sb::batch_shape& shape) { return shape.total(); }, 300)};
  CHECK(fault_of([&] { return other.resume(epoch.state(5)); }) == sb::checkpoint_fault::other_cost);
  CHECK(each_seen_once(joined(before, steps_of(other.resume(epoch.state(5), sb::at_most(squares, 1)))), 200));
}

TEST_CASE("a checkpoint from other data is refused") {
  std::vector<double> lengths = between(1000, 1, 20);
  const sb::checkpoint state = sb::bucketing_sampler{lengths, sb::max_padded(100)}.epoch(0).state(3);
  const auto refused = [&](const std::vector<double>& other) {
    return refusal<sb::checkpoint_error>(
        [&] { return sb::bucketing_sampler{other, sb::max_padded(100)}.resume(state); });
  };
  CHECK(mentions(refused(between(100, 1, 20)), {"other data", "1000 samples", "has 100"}));
  std::swap(lengths[3], lengths[4]);
  CHECK(mentions(refused(lengths), {"other data", "not all their lengths"}));
  std::swap(lengths[3], lengths[4]);
  lengths[999] += 0.001;
  CHECK(mentions(refused(lengths), {"other data", "not all their lengths"}));
  CHECK(fault_of([&] { return sb::streaming_sampler{lengths, sb::max_padded(100)}.resume(state); }) ==
        sb::checkpoint_fault::other_data);
}

TEST_CASE("a checkpoint that is cut off, altered or newer is refused as such") {
  using enum sb::checkpoint_fault;
  const std::string text =
      sb::bucketing_sampler{between(100, 1, 20), sb::max_padded(100)}.epoch(0).state(3).to_string();
  const auto fault = [](const std::string& stored) { return fault_of([&] { return sb::checkpoint::parse(stored); }); };
  const auto replaced = [&](const std::string& old, const std::string& with) {
    return std::string{text}.replace(text.find(old), old.size(), with);
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    CHECK(fault(text.substr(0, at)) == cut_off);
    std::string changed = text;
    changed[at] = changed[at] == '0' ? 'a' : '0';
    CHECK(fault(changed).has_value());
  }
  CHECK(fault(replaced("step=3", "step=4")) == altered);
  CHECK(fault(replaced("format=2", "format=3")) == newer);
  CHECK(fault(replaced("planner=", "planner=1")) == newer);
  CHECK(fault("{\"epoch\": 3}") == not_a_checkpoint);
  CHECK(sb::checkpoint::parse("\xEF\xBB\xBF " + text + "\r\n").to_string() == text);
}

TEST_CASE("a cost that has changed only for short batches is refused, and the earlier one resumes it") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto padded_to = [](double least) {
    return sb::at_most(
        [least](const sb::batch_shape& shape) {
          return static_cast<double>(shape.size()) * std::max(shape.longest(), least);
        },
        200);
  };
  const auto check = [&](const auto& before, const auto& after) {
    const auto epoch = before.epoch(0);
    const seen_steps trained = steps_of(epoch, 20);
    const sb::checkpoint state = through_text(epoch.state(20));
    CHECK(fault_of([&] { return after.resume(state); }) == sb::checkpoint_fault::other_cost);

    const auto rest = after.resume(state, padded_to(0));
    const seen_steps more = joined(trained, steps_of(rest, 10));
    CHECK(rest.replanned());
    CHECK(each_seen_once(joined(more, steps_of(after.resume(through_text(rest.state(30)), padded_to(0)))), 6000));
    CHECK(each_seen_once(steps_of(after.resume(through_text(epoch.state(0)))), 6000));
  };
  check(sb::bucketing_sampler{lengths, padded_to(0), {.world_size = 2}},
        sb::bucketing_sampler{lengths, padded_to(1), {.world_size = 2}});
  check(sb::streaming_sampler{lengths, padded_to(0), {.world_size = 2, .buffer_size = 4000}},
        sb::streaming_sampler{lengths, padded_to(1), {.world_size = 2, .buffer_size = 4000}});
}

TEST_CASE("a state names its settings, and one that this release does not know is refused as newer") {
  const sb::sampler_options options{.world_size = 4096,
                                    .seed = UINT64_MAX,
                                    .buckets = sb::buckets::edges({}),
                                    .max_repeat = 0.1 + 0.2,
                                    .tail = sb::tail_policy::split,
                                    .accumulate = 2,
                                    .size_multiple = 2,
                                    .length_multiple = 0.1,
                                    .max_shapes = 9,
                                    .worst_first = true};
  const sb::checkpoint state =
      sb::bucketing_sampler{between(20'000, 1, 20), sb::max_quadratic(1e300, 30) && sb::max_count(2), options}
          .epoch(0)
          .state(2);
  const std::string text = state.to_string();
  CHECK(mentions(text, {" world_size=4096 ", " max_repeat=0.30000000000000004 ", " count budget=2 "}));
  CHECK(text.size() < 400);
  CHECK(sb::checkpoint::parse(text) == state);

  const auto resealed = [&](const std::string& old, const std::string& with) {
    std::string changed = text.substr(0, text.find(" check=")).replace(text.find(old), old.size(), with);
    std::uint64_t seal = 0;
    for (const char letter : changed) seal = sb::detail::mix(seal, static_cast<unsigned char>(letter));
    return fault_of([&] { return sb::checkpoint::parse(changed + " check=" + sb::detail::to_hex(seal) + " end"); });
  };
  CHECK(resealed("max_shapes=9", "max_shapes=8") == std::nullopt);
  CHECK(resealed("max_shapes=9", "max_colours=9") == sb::checkpoint_fault::newer);
  CHECK(resealed(" count ", " volume ") == sb::checkpoint_fault::newer);
  CHECK(resealed("accumulate=2", "accumulate=0") == sb::checkpoint_fault::altered);
  CHECK(resealed("taken=2", "taken=-2") == sb::checkpoint_fault::altered);
  CHECK(resealed("planner=3 padded", "planner=0 padded") == sb::checkpoint_fault::altered);
  CHECK(resealed("planner=3 padded", "planner=4 padded") == sb::checkpoint_fault::altered);
}
