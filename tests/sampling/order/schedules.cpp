// `ramp`, `total_updates` and `curriculum`.
#include <snugbatch/analysis/promises.hpp>

#include "sampling/scenario.hpp"

namespace {

// For each update, the highest load of its batches of several samples, and the mean load of all.
struct update_load {
  double highest = 0;
  double mean = 0;
};

template <class Steps>
std::vector<update_load> loads_of(Steps&& steps, const std::vector<double>& lengths, double budget, bool packed) {
  std::vector<update_load> loads(1);
  double batches = 0;
  for (const seen_step& step : steps_of(steps)) {
    for (const seen_batch& batch : step) {
      double total = 0;
      for (const std::int64_t index : batch.indices) total += lengths[static_cast<std::size_t>(index)];
      const double load = (packed ? total : static_cast<double>(batch.padded.size) * batch.padded.lengths[0]) / budget;
      if (batch.indices.size() > 1) loads.back().highest = std::max(loads.back().highest, load);
      loads.back().mean += (load - loads.back().mean) / ++batches;
    }
    if (!step.front().ends_update) continue;
    loads.emplace_back();
    batches = 0;
  }
  loads.pop_back();
  return loads;
}

// No update is over the line from a quarter to the whole, and each tenth of the ramp comes near it.
void check_follows_ramp(const std::vector<update_load>& loads, std::size_t updates, double least_filled = 0.8) {
  REQUIRE(loads.size() > updates);
  std::vector<double> filled(10);
  for (std::size_t update = 0; update < updates; ++update) {
    const double share = 0.25 + 0.75 * static_cast<double>(update) / static_cast<double>(updates);
    CHECK(loads[update].highest <= share + 1e-9);
    filled[update * 10 / updates] += loads[update].mean / share * 10 / static_cast<double>(updates);
  }
  CHECK(std::ranges::min(filled) > least_filled);
}

std::vector<double> mean_lengths(const seen_steps& steps, const std::vector<double>& lengths) {
  std::vector<double> means;
  for (const seen_step& step : steps) {
    double total = 0;
    double samples = 0;
    for (const seen_batch& batch : step) {
      for (const std::int64_t index : batch.indices) total += lengths[static_cast<std::size_t>(index)];
      samples += static_cast<double>(batch.indices.size());
    }
    means.push_back(total / samples);
  }
  return means;
}

// How far the length ever falls below an earlier step's.
double deepest_fall(const std::vector<double>& means) {
  double highest = 0;
  double deepest = 0;
  for (const double mean : means) deepest = std::max(deepest, (highest = std::max(highest, mean)) - mean);
  return deepest;
}

}  // namespace

TEST_CASE("a ramp of equal samples grows the batches one by one") {
  const sb::bucketing_sampler sampler{repeated(65, 1), sb::max_count(10), {.ramp = {0.5, 5}}};
  CHECK(sizes_of(sampler.epoch(0)) == std::vector<std::size_t>{5, 6, 7, 8, 9, 10, 10, 10});
  CHECK(sampler.epoch(1).size() == 7);
  CHECK(sampler.total_updates(0) == 0);
  CHECK(sampler.total_updates(3) == 8 + 7 + 7);
}

TEST_CASE("budgets follow a ramp within an epoch or across several, in every kind of sampler") {
  for (const std::size_t samples : {30'000U, 3'000U}) {
    CAPTURE(samples);
    const auto lengths = between(samples, 1, 20);
    const auto check = [&](const sb::sampler& sampler, bool packed) {
      const std::vector<update_load> loads = loads_of(sampler.epochs(5), lengths, 400, packed);
      check_follows_ramp(loads, 100);
      CHECK(sampler.total_updates(5) == std::ssize(loads));
      CHECK(times_seen(steps_of(sampler.epochs(5)), samples) == std::vector<int>(samples, 5));
      CHECK(sampler.epoch(6).size() == static_cast<std::size_t>(sampler.steps()));
    };
    sb::sampler_options options{.world_size = 2, .ramp = {0.25, 100}};
    check(sb::bucketing_sampler{lengths, sb::max_padded(400), options}, false);
    options.curriculum = 1;
    check(sb::bucketing_sampler{lengths, sb::max_padded(400), options}, false);
    check(sb::packing_sampler{lengths, sb::max_total(400), {.accumulate = 2, .ramp = {0.25, 100}}}, true);
  }
}

TEST_CASE("a stream follows a ramp across its buffers, and across epochs of so many steps") {
  const auto lengths = between(20'000, 1, 20);
  sb::sampler_options options{.world_size = 2, .buffer_size = 3000, .ramp = {0.25, 100}};
  const sb::streaming_sampler whole{lengths, sb::max_padded(400), options};
  check_follows_ramp(loads_of(whole.epoch(0), lengths, 400, false), 100);
  CHECK(each_seen_once(steps_of(whole.epoch(0)), lengths.size()));
  CHECK(loads_of(whole.epoch(1), lengths, 400, false).front().mean > 0.9);
  options.steps = 30;
  check_follows_ramp(
      loads_of(sb::streaming_sampler{lengths, sb::max_padded(400), options}.epochs(4), lengths, 400, false), 100);
}

TEST_CASE("a stream says if its first epoch ends inside the ramp") {
  const sb::streaming_sampler sampler{repeated(35, 1), sb::max_count(10), {.ramp = {0.5, 50}}};
  CHECK(mentions(text_of(sb::measure(sampler).warnings), {"the stream ends after", "`ramp`", "`steps`"}));
}

TEST_CASE("without shuffling, samples stay sorted under a ramp") {
  const auto lengths = between(2000, 1, 20);
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(400), {.shuffle = false, .ramp = {0.25, 60}}};
  CHECK(std::ranges::is_sorted(mean_lengths(steps_of(sampler.epoch(0)), lengths), std::greater{}));
  check_follows_ramp(loads_of(sampler.epoch(0), lengths, 400, false), 60, 0.75);  // The first batches hold only five.
}

TEST_CASE("a stream's ramp goes on from its update under another accumulation") {
  const auto lengths = between(20'000, 1, 20);
  const sb::streaming_sampler before{
      lengths, sb::max_padded(400), {.world_size = 2, .buffer_size = 3000, .ramp = {0.25, 100}}};
  const sb::streaming_sampler after{
      lengths, sb::max_padded(400), {.accumulate = 2, .buffer_size = 3000, .ramp = {0.25, 100}}};
  const auto epoch = before.epoch(0);
  const seen_steps trained = steps_of(epoch, 50);
  std::vector<update_load> loads = loads_of(before.epoch(0), lengths, 400, false);
  loads.resize(50);
  for (const update_load& load : loads_of(after.resume(reloaded(epoch.state(50))), lengths, 400, false))
    loads.push_back(load);
  check_follows_ramp(loads, 100);
  CHECK(each_seen_once(joined(trained, steps_of(after.resume(epoch.state(50)))), lengths.size()));
}

TEST_CASE("a sample that fits only the whole budget is not oversize under a ramp") {
  std::vector<double> lengths = between(400, 1, 5);
  std::fill_n(lengths.begin(), 40, 100);
  for (const sb::oversize_policy policy : {sb::oversize_policy::error, sb::oversize_policy::skip}) {
    const sb::epoch_view epoch =
        sb::packing_sampler{lengths, sb::max_total(100), {.oversize = policy, .ramp = {0.1, 1000}}}.epoch(0);
    CHECK(each_seen_once(steps_of(epoch), 400));
    CHECK(epoch.counts() == sb::policy_counts{});
  }
}

TEST_CASE("a resume in the middle of a ramp of 500 updates is exact") {
  const sb::bucketing_sampler sampler{
      between(6000, 1, 20), sb::max_padded(200), {.world_size = 2, .ramp = {0.25, 500}}};
  const seen_steps whole = steps_of(sampler.epochs(4));
  auto run = sampler.epochs(4);
  auto at = run.begin();
  for (std::ptrdiff_t done = 1; done <= 500; ++done, ++at) {
    if (done % 125 != 0) continue;
    const sb::checkpoint state = reloaded((*at).state());
    CHECK(steps_of(sampler.epochs(4, state)) == seen_steps(whole.begin() + done, whole.end()));
    CHECK(sampler.total_updates(4, state) == std::ssize(whole));
  }
}

TEST_CASE("a ramp and the count of updates go on through elastic resumes in several epochs") {
  const auto lengths = between(2000, 1, 20);
  std::vector<update_load> loads;
  std::optional<sb::checkpoint> state;
  std::int64_t promised = 0;
  for (const auto& [ranks, steps] : {std::pair{1, 30U}, {4, 50U}, {2, 1000U}}) {
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(400), {.world_size = ranks, .ramp = {0.25, 150}}};
    promised = state ? sampler.total_updates(9, *state) : sampler.total_updates(9);
    std::vector<update_load> more = loads_of(sampler.epochs(9, state), lengths, 400, false);
    CHECK(std::ssize(loads) + std::ssize(more) == promised);
    if (more.size() > steps) {
      more.resize(steps);
      auto run = sampler.epochs(9, state);
      state = reloaded((*std::ranges::next(run.begin(), steps - 1)).state());
    }
    loads.insert(loads.end(), more.begin(), more.end());
  }
  check_follows_ramp(loads, 150);
  CHECK(std::ssize(loads) == promised);
}

TEST_CASE("the random baseline's updates are counted too") {
  const sb::random_sampler sampler{between(500, 1, 20), sb::max_padded(60)};
  CHECK(sampler.total_updates(6) == std::ssize(steps_of(sampler.epochs(6))));
  CHECK(sampler.total_updates(6, sampler.epoch(3).state(5)) == sampler.total_updates(6));
}

TEST_CASE("a curriculum sorts the first epochs' steps, and leaves the later ones as they were") {
  const auto lengths = between(20'000, 1, 20);
  for (const sb::step_mixing mixing : {sb::step_mixing::matched, sb::step_mixing::mixed}) {
    sb::sampler_options options{.world_size = 4, .accumulate = 2, .step_lengths = mixing};
    const sb::bucketing_sampler plain{lengths, sb::max_padded(200), options};
    options.curriculum = 2;
    const sb::bucketing_sampler sampler{lengths, sb::max_padded(200), options};
    for (const std::int64_t epoch : {0, 1}) {
      const std::vector<double> means = mean_lengths(steps_of(sampler.epoch(epoch)), lengths);
      CHECK(std::ssize(means) == plain.steps());
      CHECK((means.front() < 2 && means.back() > 19 && deepest_fall(means) < 1));
    }
    CHECK(sb::measure(sampler).repeat < 0.06);
    CHECK(steps_of(sampler.epoch(2)) == steps_of(plain.epoch(2)));
  }
  const sb::bucketing_sampler both{
      lengths, sb::max_padded(200), {.world_size = 4, .ramp = {0.25, 200}, .curriculum = 1}};
  CHECK(deepest_fall(mean_lengths(steps_of(both.epoch(0)), lengths)) < 1);
  CHECK(sb::check_promises(both).broken == std::vector<std::string>{});
}

TEST_CASE("what a ramp or a curriculum cannot do is refused by name") {
  const auto refused = [](const sb::sampler_options& options, sb::sampler_kind kind = sb::sampler_kind::bucketing) {
    return refusal([&] { return sb::sampler{kind, sb::length_table{repeated(9, 1)}, sb::max_total(4), options}; });
  };
  CHECK(mentions(refused({.ramp = {500, 1}}), {"`ramp`", "got 500"}));
  CHECK(mentions(refused({.ramp = {0, 5}}), {"`ramp`", "got 0"}));
  CHECK(mentions(refused({.planner = 2, .ramp = {0.5, 5}}), {"`ramp`", "`planner`"}));
  CHECK(mentions(refused({.max_shapes = 2, .ramp = {0.5, 5}}), {"`ramp`", "`max_shapes`"}));
  CHECK(mentions(refused({.worst_first = true, .ramp = {0.5, 5}}), {"`ramp`", "`worst_first`"}));
  CHECK(mentions(refused({.update_samples = 3, .ramp = {0.5, 5}}), {"`ramp`", "`update_samples`"}));
  CHECK(mentions(refused({.ramp = {0.5, 5}}, sb::sampler_kind::sorted), {"`ramp`", "sorted"}));
  CHECK(mentions(refused({.curriculum = -1}), {"`curriculum`", "got -1"}));
  CHECK(mentions(refused({.planner = 1, .curriculum = 1}), {"`curriculum`", "`planner`"}));
  CHECK(mentions(refused({.shuffle = false, .curriculum = 1}), {"`curriculum`", "`shuffle`"}));
  CHECK(mentions(refused({.curriculum = 1}, sb::sampler_kind::packing), {"`curriculum`", "packing"}));
  CHECK(mentions(refusal([] { return sb::streaming_sampler{repeated(9, 1), sb::max_total(4), {.curriculum = 1}}; }),
                 {"`curriculum`", "stream"}));
}
