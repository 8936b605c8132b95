// `keep_apart`, beyond what promises.cpp checks of every sampler.
#include <set>

#include "sampling/scenario.hpp"

namespace {

bool holds_no_label_twice(const seen_steps& steps, const std::vector<std::size_t>& labels) {
  return std::ranges::all_of(steps, [&](const seen_step& step) {
    return std::ranges::all_of(step, [&](const seen_batch& batch) {
      std::set<std::size_t> own;
      for (const std::int64_t index : batch.indices) own.insert(labels[static_cast<std::size_t>(index)]);
      return own.size() == batch.indices.size();
    });
  });
}

}  // namespace

TEST_CASE("equal texts, which are equally long, are kept apart at next to no cost") {
  std::vector<double> lengths;
  std::vector<std::size_t> passages;
  for (const double length : between(2000, 20, 200)) {
    passages.resize(passages.size() + 3, lengths.size());
    lengths.resize(passages.size(), length);
  }
  const sb::sampler_options plain{.world_size = 2};
  const sb::sampler_options apart{.world_size = 2, .keep_apart = passages};
  const auto check = [&](const sb::sampler& without, const sb::sampler& with) {
    CHECK_FALSE(holds_no_label_twice(steps_of(without.epoch(1)), passages));
    CHECK(holds_no_label_twice(steps_of(with.epoch(1)), passages));
    CHECK(each_seen_once(steps_of(with.epoch(1)), lengths.size()));
    CHECK(with.steps() <= without.steps() + without.steps() / 50 + 1);
  };
  check(sb::bucketing_sampler{lengths, sb::max_padded(4000), plain},
        sb::bucketing_sampler{lengths, sb::max_padded(4000), apart});
  check(sb::packing_sampler{lengths, sb::max_total(4000), plain},
        sb::packing_sampler{lengths, sb::max_total(4000), apart});
}

TEST_CASE("`keep_apart` may be added at a resume, but not changed within an epoch") {
  const auto lengths = between(900, 1, 9);
  std::vector<std::size_t> speakers;
  for (std::size_t i = 0; i < lengths.size(); ++i) speakers.push_back(i % 30);
  const auto with = [&](const sb::sampler_options& options) {
    return sb::bucketing_sampler{lengths, sb::max_count(16), options};
  };
  const sb::epoch_view whole = with({.planner = 2}).epoch(0);
  const sb::epoch_view rest = with({.keep_apart = speakers}).resume(whole.state(10));
  const sb::checkpoint state = sb::checkpoint::parse(rest.state(20).to_string());
  const seen_steps last = steps_of(with({.world_size = 3, .keep_apart = speakers}).resume(state));
  CHECK(holds_no_label_twice(joined(steps_of(rest), last), speakers));
  CHECK(each_seen_once(joined(joined(steps_of(whole, 10), steps_of(rest, 10)), last), lengths.size()));
  CHECK(mentions(refusal<sb::checkpoint_error>([&] { return with({}).resume(state); }), {"`keep_apart`"}));

  CHECK(mentions(refusal([&] { return with({.keep_apart = std::vector{1, 2}}); }), {"`keep_apart` has 2 labels"}));
  CHECK(mentions(refusal([&] { return with({.planner = 2, .keep_apart = speakers}); }), {"`planner` 2"}));
  CHECK(mentions(refusal([&] { return with({.max_shapes = 2, .keep_apart = speakers}); }), {"`max_shapes`"}));
  CHECK(mentions(refusal([&] { return with({.update_samples = 9, .keep_apart = speakers}); }), {"`update_samples`"}));
}
