// split_batch, update_samples, and packing under several budgets.
#include <map>
#include <set>

#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/samplers/split_batch.hpp>

#include "sampling/scenario.hpp"

namespace {

index_lists updates_in(const seen_steps& steps) {
  index_lists updates(1);
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      if (!batch.filler) updates.back().insert(updates.back().end(), batch.indices.begin(), batch.indices.end());
    }
    std::ranges::sort(updates.back());
    if (step.front().ends_update) updates.emplace_back();
  }
  updates.pop_back();
  return updates;
}

std::vector<double> rollouts(std::uint64_t seed) {
  std::vector<double> lengths = synthetic_lengths("long_tailed", 512, seed);
  for (double& length : lengths) length = std::min(std::ceil(400 * length), 16'384.0);
  return lengths;
}

}  // namespace

TEST_CASE("split_batch keeps the promises under any mix of limits and options") {
  for (std::uint64_t seed = 0; seed < seeds(300); ++seed) {
    CAPTURE(seed);
    const scenario given = scenario{seed, 200}.draw_newer_settings().draw_global_batches();
    const std::size_t count = given.samples.size();
    sb::split_options options{.world_size = given.options.world_size,
                              .equal_counts = seed % 4 == 1,
                              .step_multiple = seed % 5 == 0 ? 3 : 1,
                              .oversize = sb::oversize_policy::alone};
    std::vector<std::size_t> groups;
    for (std::size_t i = 0; i < count; ++i) groups.push_back(i * i % 13);
    if (seed % 4 == 2) options.groups = groups;
    const sb::plan made = sb::split_batch(given.samples, given.limits, options);
    CHECK(each_seen_once(steps_of(made), count));
    CHECK(std::ssize(made) % options.step_multiple == 0);
    std::vector<std::size_t> counts(static_cast<std::size_t>(options.world_size));
    std::map<std::size_t, std::set<std::int64_t>> ranks_of_group;
    double shares = 0;
    for (const sb::step& step : made) {
      CHECK(std::ssize(step) == options.world_size);
      CHECK(step.ends_update() == (step.number() + 1 == std::ssize(made)));
      for (const sb::batch& batch : step) {
        CHECK((!batch.empty() && (batch.alone() || given.limits.fits(batch.shape()))));
        shares += batch.share();
        if (batch.filler()) continue;
        counts[static_cast<std::size_t>(batch.rank())] += batch.size();
        for (const std::uint32_t sample : batch) ranks_of_group[groups[sample]].insert(batch.rank());
      }
    }
    CHECK(shares == doctest::Approx(count > 0 ? 1 : 0));
    CHECK((!options.equal_counts || std::ranges::max(counts) - std::ranges::min(counts) <= 1));
    CHECK((!options.groups ||
           std::ranges::all_of(ranks_of_group, [](const auto& each) { return each.second.size() == 1; })));
  }
}

TEST_CASE("split_batch takes the fewest steps, and levels the ranks") {
  const auto limits = sb::max_total(16'384) && sb::balance_by(sb::row_time{.quadratic = 24'576});
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    CAPTURE(seed);
    const std::vector<double> lengths = rollouts(seed);
    const sb::plan made = sb::split_batch(lengths, limits, {.world_size = 8});
    CHECK(static_cast<double>(made.size()) == std::ceil(std::reduce(lengths.begin(), lengths.end()) / 16'384 / 8));
    std::vector<double> times(8);
    for (const sb::step& step : made) {
      for (const sb::batch& batch : step) times[static_cast<std::size_t>(batch.rank())] += sb::time_of(batch).cost;
    }
    CHECK(std::ranges::max(times) <= 1.002 * std::reduce(times.begin(), times.end()) / 8);
    CHECK(made[0][0].packed());
  }
  CHECK(std::ranges::max(
            sizes_of(sb::split_batch(std::vector{9, 1, 1, 1, 9, 1}, sb::max_padded(18), {.world_size = 2}))) == 4);
  CHECK(sb::split_batch(std::vector{4, 4, 3, 3, 3, 3}, sb::max_total(10), {.world_size = 2}).size() == 1);
}

TEST_CASE("ranks wait little at each step, even where a few samples each fill a batch") {
  const auto limits = sb::max_total(16'384) && sb::balance_by(sb::row_time{.quadratic = 24'576});
  double slowest = 0;
  double all = 0;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    std::vector<double> lengths = between(512, 0, 1, seed);
    for (double& length : lengths) length = std::min(16'384.0, 400 / (length + 0.015));
    for (const sb::step& step : sb::split_batch(lengths, limits, {.world_size = 8})) {
      double most = 0;
      for (const sb::batch& batch : step) {
        most = std::max(most, sb::time_of(batch).cost);
        all += sb::time_of(batch).cost;
      }
      slowest += most;
    }
  }
  CHECK(slowest / (all / 8) <= 1.035);
}

TEST_CASE("groups of equal size are shared out equally, and one that cannot fit is named") {
  std::vector<std::string> prompts;
  for (int i = 0; i < 512; ++i) prompts.push_back("prompt " + std::to_string(i / 8));
  sb::split_options options{.world_size = 8, .groups = prompts, .equal_counts = true};
  std::vector<std::size_t> counts(8);
  for (const sb::step& step : sb::split_batch(rollouts(0), sb::max_total(16'384), options)) {
    for (const sb::batch& batch : step) counts[static_cast<std::size_t>(batch.rank())] += batch.size();
  }
  CHECK(counts == std::vector<std::size_t>(8, 64));
  std::fill_n(prompts.begin(), 70, "large");
  options.groups = prompts;
  CHECK(mentions(refusal([&] { return sb::split_batch(rollouts(0), sb::max_total(16'384), options); }),
                 {"'large' of 70", "64 of the 512"}));
  CHECK(mentions(refusal([&] { return sb::split_batch(repeated(3, 1), sb::max_total(9), options); }),
                 {"`groups` has 512 labels for 3"}));
}

TEST_CASE("updates of `update_samples` are the same on any cluster, also after a resume on another") {
  const auto lengths = between(1000, 1, 20);
  for (const bool mixes : {false, true}) {
    const auto on = [&](std::int64_t world_size, double budget, bool packs) {
      const sb::sampler_options options{.world_size = world_size,
                                        .seed = 3,
                                        .epoch_samples = mixes ? std::optional<std::int64_t>{2500} : std::nullopt,
                                        .update_samples = 96};
      return packs ? sb::sampler{sb::packing_sampler{lengths, sb::max_total(budget), options}}
                   : sb::sampler{sb::bucketing_sampler{lengths, sb::max_padded(budget), options}};
    };
    const sb::epoch_view whole = on(4, 100, false).epoch(1);
    const index_lists updates = updates_in(steps_of(whole));
    REQUIRE(std::ssize(updates) == on(4, 100, false).updates());
    CHECK(updates.size() == (mixes ? 27 : 11));
    CHECK(std::ranges::all_of(updates | std::views::take(updates.size() - 1),
                              [](const auto& each) { return each.size() == 96; }));
    CHECK(updates == updates_in(steps_of(on(3, 45, true).epoch(1))));
    CHECK(updates != updates_in(steps_of(on(4, 100, false).epoch(2))));

    const sb::checkpoint state = sb::checkpoint::parse(whole.state(10).to_string());
    const sb::epoch_view rest = on(1, 300, true).resume(state);
    CHECK(rest.warnings().empty());
    const sb::checkpoint later = rest.state(state.step() + 9);
    const seen_steps trained = joined(steps_of(whole, static_cast<std::size_t>(state.step())),
                                      steps_of(rest, static_cast<std::size_t>(later.step() - state.step())));
    CHECK(updates_in(joined(trained, steps_of(on(7, 30, false).resume(later)))) == updates);
    CHECK(sb::measure(on(4, 100, false)).length_bias < 0.03);
    CHECK(sb::check_promises(on(4, 100, false)));
  }
}

TEST_CASE("`update_samples` refuses what it cannot honour") {
  const auto refused = [](sb::sampler_options options, sb::sampler_kind kind = sb::sampler_kind::bucketing) {
    options.update_samples = options.update_samples.value_or(4);
    return refusal([&] { return sb::sampler{kind, sb::length_table{repeated(9, 1)}, sb::max_count(2), options}; });
  };
  CHECK(mentions(refused({.accumulate = 2}), {"`accumulate`", "`update_samples`"}));
  CHECK(mentions(refused({.size_multiple = 2}), {"`size_multiple`"}));
  CHECK(mentions(refused({.tail = sb::tail_policy::drop, .update_samples = 10}), {"leaves no step", "9 samples"}));
  CHECK(mentions(refused({.update_samples = 0}), {"`update_samples` must be from 1"}));
  CHECK(mentions(refused({}, sb::sampler_kind::sorted), {"`update_samples`", "sorted"}));
}

TEST_CASE("packing under two independent budgets comes within 5% of the lower bound") {
  const auto tokens = between(4000, 1, 3000, 1);
  const auto patches = between(4000, 0, 750, 2);
  std::vector<std::pair<double, double>> samples;
  for (std::size_t i = 0; i < tokens.size(); ++i) samples.emplace_back(tokens[i], patches[i]);
  const auto limits = sb::max_total(16'384, {.axis = 0}) && sb::max_total(4096, {.axis = 1});
  const sb::figures found = sb::measure(sb::packing_sampler{samples, limits});
  CHECK(static_cast<double>(found.steps) < 1.05 * static_cast<double>(found.fewest_steps));
  CHECK(found.over_budget == 0);
  CHECK(found.repeat < 0.05);
}

TEST_CASE("packing rounds each sample up to `length_multiple`") {
  const sb::packing_sampler sampler{std::vector{5, 5, 5, 5}, sb::max_total(20), {.length_multiple = 8}};
  CHECK(sampler.steps() == 2);
  CHECK(sampler.epoch(0)[0][0].offsets() == std::vector<std::int32_t>{0, 8, 16});
  CHECK(sampler.epoch(0)[0][0].weight() == 10);
}
