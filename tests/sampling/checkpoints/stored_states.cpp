// What the releases stored and planned. Users hold such states, so nothing here may ever be edited: a planner that
// plans differently needs a new version, with this one kept for replay.
#include <snugbatch/checkpoint/stored_options.hpp>
#include <snugbatch/planning/option_table.hpp>

#include "sampling/pins/planner_2.hpp"
#include "sampling/scenario.hpp"

namespace {

std::vector<double> stored_lengths() {
  std::vector<double> lengths;
  for (int i = 0; i < 60; ++i) lengths.push_back((10 + i * 37 % 89) / 10.0);
  return lengths;
}

// Batches as "0 1|2;3|4 5": steps end at semicolons and ranks at bars.
template <class Steps>
std::string written_out(Steps&& steps) {
  std::string text;
  for (const seen_step& step : steps_of(steps)) {
    for (const seen_batch& batch : step) {
      for (const std::int64_t index : batch.indices) text += std::to_string(index) + ' ';
      text.back() = '|';
    }
    text.back() = ';';
  }
  return text;
}

sb::sampler plain_sampler() {
  return sb::bucketing_sampler{stored_lengths(), sb::max_padded(30), {.world_size = 2, .seed = 1}};
}

sb::sampler packed_sampler() {
  return sb::packing_sampler{stored_lengths(), sb::max_total(40, {.quadratic = 20}), {.world_size = 3, .seed = 2}};
}

auto stored_stream() {
  const auto cost = [](const sb::batch_shape& shape) { return shape.total() + shape.longest(); };
  return sb::streaming_sampler{
      stored_lengths(), sb::at_most(cost, 30), {.world_size = 2, .max_shapes = 3, .buffer_size = 30}};
}

}  // namespace

TEST_CASE("a state of format 1 is followed by the same batches") {
  const char* const state =
      "snugbatch-checkpoint format=1 planner=1 epoch=2 step=3 data=2.3.0.3c.1.222c15d0c2c005.1.3.0.1.0.403e0000"
      "00000000.0.0.0.0.2.1.1.0.0.0.0.0.1.1.0.0.0.0.0 check=4237f2d0a8c793a3 end";
  CHECK(written_out(plain_sampler().resume(sb::checkpoint::parse(state))) ==
        "2 50 14|42 54 37 30 25;26 38 9|6 59 11 35;23 18 47 49|1 13 8 20 32;36 31 55|19 7 43;");
}

TEST_CASE("a state of format 1 that has been through two changes of settings is followed by the same batches") {
  const char* const state =
      "snugbatch-checkpoint format=1 planner=1 epoch=5 step=5 data=5.5.0.3c.1.222c15d0c2c005.3.2.0.2.0.40418000"
      "00000000.1.403e000000000000.3fe0000000000000.0.0.2.4018000000000000.0.0.0.0.2.9.1.5.2.4008000000000000.4"
      "01a000000000000.1.3fc999999999999a.1.1.2.2.1.3fe0000000000000.1.3.1.0.2.3.1.1.4039000000000000.0.0.0.0.1"
      ".4.1.0.0.0.0.0.1.1.0.0.0.0.1.1.1.1.4044000000000000.1.4034000000000000.0.0.0.3.2.1.0.0.0.0.0.1.1.0.0.0.0"
      ".0 check=3d83c9d3a286c828 end";
  CHECK(written_out(packed_sampler().resume(sb::checkpoint::parse(state))) ==
        "26 36 52|14 57 31|2 45 55;20 40 8 1 21|4 9 12|18 49 28 7;");
}

TEST_CASE("a stream's state of format 1, from just after an elastic resume, is followed by the same batches") {
  const char* const state =
      "snugbatch-checkpoint format=1 planner=1 epoch=1 step=2 data=1.2.1.0.1.9c357816e51b17b2.1.1.0.1.3.403e000"
      "000000000.0.0.0.34be552288107261.2.0.1.0.0.0.0.0.1.1.0.1.3.0.0.1.2.25.0.1.ec0a08edd97d1552.1.0.0.0.0.1.2"
      "4e.0 check=7ffeb538ed477ee1 end";
  CHECK(written_out(stored_stream().resume(sb::checkpoint::parse(state))) ==
        "9 24|26 7;28 21|27 6 17 25;2 14|12 16;20 22|19 31;50 38|57 43;51 58 46 54|44 59 42;48 52|40 45;36 35|55 "
        "33;41 37 39 53|34 47 56 49;");
}

TEST_CASE("planner 1 gives the same plans for the same seeds") {
  std::uint64_t digest = 0;
  const auto add = [&](const auto& sampler) {
    for (const auto& step : sampler.epoch(3)) {
      for (const auto& batch : step) {
        for (const auto index : batch.indices()) digest = sb::detail::mix(digest, static_cast<std::uint64_t>(index));
        digest = sb::detail::mix(digest, batch.size());
      }
    }
  };
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    scenario given{seed};
    given.options.planner = 1;
    given.with_sampler(add);
  }
  add(sb::bucketing_sampler{between(150'000, 1, 20), sb::max_padded(100), {.world_size = 8, .planner = 1}});
  CHECK(digest == 0xe0ed6f84d7644880U);
}

TEST_CASE("planner 2 gives the same plans for the same seeds" * doctest::test_suite("large")) {
  std::uint64_t digest = 0;
  const auto add = [&](const auto& sampler) {
    digest = sb::detail::mix(digest, frozen::digest_with_updates(sampler.epoch(3)));
  };
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    scenario given{seed};
    given.draw_newer_settings().draw_partition().draw_sources().draw_global_batches().draw_users_parts();
    given.options.planner = 2;
    given.with_sampler(add);
  }
  CHECK(digest == 0x6a31759a96c0b6f3U);
}

TEST_CASE(
    "a checkpoint holds every option that changes a plan, and one left out has the default of its first release") {
  std::vector<std::string> replayed;
  sb::detail::for_each_option([&](const sb::detail::option_entry& entry, auto /*field*/) {
    if (entry.replayed) replayed.emplace_back(entry.name);
  });
  std::vector<std::string> names;
  std::string left_out;
  sb::detail::for_each_stored_option([&](const char* name, auto /*field*/, const auto& usual) {
    names.emplace_back(name);
    left_out += std::string{name} + '=' + sb::detail::text_of(usual) + ' ';
  });
  CHECK(std::ranges::is_permutation(names, replayed));
  CHECK(left_out.starts_with(
      "world_size=1 seed=0 shuffle=1 buckets=auto max_repeat= oversize=error tail=split accumulate=1 size_multiple=1 "
      "length_multiple= max_shapes= worst_first=0 sharded=0 planner= sync_seed=0 partition_by=batch proportions= "
      "temperature= proportions_by=samples epoch_samples= update_samples= step_lengths=auto "
      "rank_memory= rank_speed= ramp=1,0 curriculum=0 min_count=1 "));
}
