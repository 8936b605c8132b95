#include "sampling/scenario.hpp"

namespace {

template <class Value>
std::vector<Value> first_of(const std::vector<Value>& all, std::size_t count) {
  return {all.begin(), all.begin() + static_cast<std::ptrdiff_t>(std::min(count, all.size()))};
}

}  // namespace

TEST_CASE("data that grows again and again inside an epoch is seen once, under any settings") {
  std::uint64_t finished = 0;
  for (std::uint64_t seed = 0; seed < seeds(60); ++seed) {
    CAPTURE(seed);
    scenario all = scenario{seed}
                       .draw_newer_settings()
                       .draw_partition()
                       .draw_global_batches()
                       .draw_users_parts()
                       .draw_keep_apart();
    if (all.streams || all.samples.size() < 30) continue;
    all.options.oversize = sb::oversize_policy::alone;
    all.options.tail = sb::tail_policy::split;
    std::vector<int> sources;
    for (std::size_t i = 0; seed % 3 == 0 && !all.options.planner && i < all.samples.size(); ++i)
      sources.push_back(static_cast<int>(i % (1 + i / 100)));

    seen_steps trained;
    std::optional<sb::checkpoint> state;
    bool accepted = true;
    for (const std::size_t thirds : {1U, 2U, 2U, 3U}) {
      scenario now = all;
      const std::size_t size = all.samples.size() * thirds / 3;
      now.samples = first_of(all.samples, size);
      if (!all.labels.empty()) now.options.partition = first_of(all.labels, size);
      if (!all.kin.empty()) now.options.keep_apart = first_of(all.kin, size);
      if (!sources.empty()) now.options.source_labels = first_of(sources, size);
      if (seed % 2 == 0) now.options.world_size += static_cast<std::int64_t>(thirds);
      accepted = accepted && now.with_sampler([&](const auto& sampler) {
        const auto epoch = state ? sampler.resume(*state) : sampler.epoch(1);
        const seen_steps rest = steps_of(epoch);
        const seen_steps whole = joined(trained, rest);
        const seen_steps more = joined(trained, thirds == 3 ? rest : first_of(rest, rest.size() / 3));
        state = reloaded(epoch.state(std::ssize(more)));
        trained = first_of(more, static_cast<std::size_t>(state->step()));
        CHECK(joined(trained, steps_of(sampler.resume(*state))) == whole);
      });
    }
    if (!accepted) continue;
    CHECK(each_seen_once(trained, all.samples.size()));
    ++finished;
  }
  CHECK(finished > seeds(60) / 3);
}

TEST_CASE("a finished epoch's state loads on any data, and so does the next epoch's start") {
  const sb::bucketing_sampler before{between(300, 1, 20), sb::max_padded(100), {.world_size = 2}};
  const sb::checkpoint end = reloaded(before.epoch(1).state(before.steps()));
  for (const auto& lengths : {between(100, 1, 20, 5), between(300, 1, 20, 5), between(400, 1, 20)}) {
    const sb::bucketing_sampler after{lengths, sb::max_padded(80), {.world_size = 3}};
    const sb::epoch_view rest = after.resume(end);
    CHECK((rest.size() == 0 && rest.first_step() == before.steps() && rest.updates() == before.updates()));
    for (const sb::checkpoint& state : {end, reloaded(rest.state(before.steps())), before.epoch(2).state(0)}) {
      CHECK(steps_of(after.epochs(3, state)) == steps_of(after.epoch(2)));
      CHECK(after.total_updates(3, state) == 2 * before.updates() + after.updates());
    }
  }
}

TEST_CASE("inside an epoch, data that has changed in any other way is refused") {
  const auto lengths = between(300, 1, 20);
  std::vector<int> labels(300);
  const sb::checkpoint state =
      sb::bucketing_sampler{first_of(lengths, 200), sb::max_padded(100), {.partition = first_of(labels, 200)}}
          .epoch(0)
          .state(3);
  const auto refused = [&](const std::vector<double>& other) {
    return refusal<sb::checkpoint_error>([&] {
      return sb::bucketing_sampler{other, sb::max_padded(100), {.partition = first_of(labels, other.size())}}.resume(
          state);
    });
  };
  CHECK(refused(lengths) == "nothing was thrown");
  CHECK(mentions(refused(first_of(lengths, 199)), {"other data", "200 samples", "has 199"}));
  CHECK(mentions(refused({lengths.rbegin(), lengths.rend()}), {"other data", "do not start with", "at the end"}));
  labels[199] = 1;
  CHECK(mentions(refused(lengths), {"other data", "do not start with"}));
}

TEST_CASE("a state of format 1, which has been through two changes of settings, goes on with more data") {
  const char* const state =
      "snugbatch-checkpoint format=1 planner=1 epoch=5 step=5 data=5.5.0.3c.1.222c15d0c2c005.3.2.0.2.0.40418000"
      "00000000.1.403e000000000000.3fe0000000000000.0.0.2.4018000000000000.0.0.0.0.2.9.1.5.2.4008000000000000.4"
      "01a000000000000.1.3fc999999999999a.1.1.2.2.1.3fe0000000000000.1.3.1.0.2.3.1.1.4039000000000000.0.0.0.0.1"
      ".4.1.0.0.0.0.0.1.1.0.0.0.0.1.1.1.1.4044000000000000.1.4034000000000000.0.0.0.3.2.1.0.0.0.0.0.1.1.0.0.0.0"
      ".0 check=3d83c9d3a286c828 end";
  std::vector<double> lengths;
  for (int i = 0; i < 64; ++i) lengths.push_back((10 + i * 37 % 89) / 10.0);
  std::vector<std::int64_t> rest;
  for (const auto& batch :
       batches_of(sb::bucketing_sampler{lengths, sb::max_padded(30)}.resume(sb::checkpoint::parse(state))))
    rest.insert(rest.end(), batch.begin(), batch.end());
  std::ranges::sort(rest);
  CHECK(rest == std::vector<std::int64_t>{1,  2,  4,  7,  8,  9,  12, 14, 18, 20, 21, 26, 28,
                                          31, 36, 40, 45, 49, 52, 55, 57, 60, 61, 62, 63});
}
