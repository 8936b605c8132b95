// Rows of samples laid end to end.
#include <set>

#include <snugbatch/planning/form/packed/bundle_builder.hpp>

#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

namespace {

std::vector<double> whole_lengths(std::size_t count, double low, double high) {
  std::vector<double> lengths = between(count, low, high);
  for (double& length : lengths) length = std::floor(length);
  return lengths;
}

// The same samples under planner 2, which packs them one by one, and under the newest.
std::pair<sb::figures, sb::figures> singly_and_now(const std::vector<double>& lengths, const sb::runtime_limits& limits,
                                                   sb::sampler_options options) {
  const sb::packing_sampler sampler{lengths, limits, options};
  const sb::figures now = sb::measure(sampler);
  CHECK(now.over_budget + now.missing + now.duplicated + now.ragged_steps == 0);
  for (const int epoch : {1, 2}) CHECK(std::ssize(sampler.epoch(epoch)) == now.steps);
  options.planner = 2;
  return {sb::measure(sb::packing_sampler{lengths, limits, options}), now};
}

}  // namespace

TEST_CASE("packing takes the fewest steps and keeps ranks level") {
  for (const auto& [name, budget] : {std::pair{"text", 16384.0}, {"read_speech", 200.0}}) {
    const sb::figures found =
        sb::measure(sb::packing_sampler{synthetic_lengths(name, 8000), sb::max_total(budget), {.world_size = 8}});
    CHECK(found.steps == found.fewest_steps);
    CHECK(found.waste < 0.001);
  }
}

TEST_CASE("packing mixes bins of two, where the best fit would always be the same") {
  CHECK(sb::measure(sb::packing_sampler{between(4000, 30, 70), sb::max_total(100)}).repeat < 0.25);
}

TEST_CASE("packing bins of about three is as tight as best fit decreasing") {
  std::vector<double> lengths = synthetic_lengths("read_speech", 4000);
  const sb::packing_sampler sampler{lengths, sb::max_total(37)};
  std::ranges::sort(lengths, std::greater{});
  std::multiset<double> gaps;
  for (const double length : lengths) {
    const auto best = gaps.lower_bound(length);
    gaps.insert((best == gaps.end() ? 37 : gaps.extract(best).value()) - length);
  }
  CHECK(sampler.steps() <= std::ssize(gaps) * 101 / 100);
}

TEST_CASE("packing under a count as well still spreads the samples evenly") {
  const sb::packing_sampler sampler{
      synthetic_lengths("text", 4000), sb::max_total(8192) && sb::max_count(10), {.world_size = 8}};
  const sb::figures found = sb::measure(sampler);
  CHECK(found.steps <= found.fewest_steps * 105 / 100);
  CHECK(found.waste < 0.02);
}

TEST_CASE("a packed batch gives the offsets of its samples") {
  const std::vector<double> lengths{3, 5, 2};
  const sb::batch batch = sb::packing_sampler{lengths, sb::max_total(10)}.epoch(0)[0][0];
  const std::vector<std::int32_t> offsets = batch.offsets();
  CHECK(batch.packed());
  REQUIRE(offsets.size() == 4);
  CHECK(offsets[0] == 0);
  for (std::size_t i = 0; i < 3; ++i) CHECK(offsets[i + 1] - offsets[i] == lengths[batch[i]]);

  const sb::batch seconds = sb::packing_sampler{repeated(2, 0.25), sb::max_total(1)}.epoch(0)[0][0];
  CHECK(seconds.offsets<double>() == std::vector{0.0, 0.25, 0.5});
  CHECK(mentions(refusal([&] { return seconds.offsets(); }), {"0.25", "offsets<double>"}));
}

TEST_CASE("a packed row is a fair sample, and a step's rows are level in attention too") {
  for (const auto& [name, budget] : {std::pair{"text", 32768}, {"text", 12000}, {"read_speech", 200}}) {
    const auto lengths = synthetic_lengths(name, 12'000);
    const sb::sampler_options options{.world_size = 8};
    const sb::figures before =
        sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), under_planner_1(options)});
    const sb::figures now = sb::measure(sb::packing_sampler{lengths, sb::max_total(budget), options});
    CHECK(worst_waste(now) < 0.003);
    CHECK(now.length_bias < 0.01);
    CHECK(now.steps == before.steps);
    CHECK(now.repeat < 0.02);
  }
}

TEST_CASE("rows of few samples are as full, as level and as varied as if packed one by one") {
  std::vector<double> capped = whole_lengths(6001, 20, 4000);
  for (double& length : capped) length = std::min(length, 2048.0);
  const std::vector<double> speech = synthetic_lengths("read_speech", 9003);
  const std::vector<std::pair<std::vector<double>, sb::runtime_limits>> cases{
      {capped, {.max_total = 4096}},
      {capped, {.max_total = 4096, .max_count = 3}},
      {capped, {.max_total = 2000}},  // Half are over budget.
      {speech, {.max_total = 37}},
      {speech, {.max_total = 70}},
      {between(8000, 30, 70), {.max_total = 100}},
      {repeated(4099, 60), {.max_total = 100}},
  };
  double waste_saved = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (const int ranks : {1, 3, 8, 16}) {
      CAPTURE(i);
      CAPTURE(ranks);
      const auto [singly, now] = singly_and_now(cases[i].first, cases[i].second,
                                                {.world_size = ranks, .oversize = sb::oversize_policy::alone});
      CHECK(now.steps <= singly.steps);
      // Chance decides whether a few odd rows share a step, which is worth a fraction of one.
      CHECK(worst_waste(now) <= worst_waste(singly) + 0.2 / static_cast<double>(now.steps));
      waste_saved += worst_waste(singly) - worst_waste(now);
      CHECK(now.repeat <= singly.repeat + 0.02);
    }
  }
  CHECK(waste_saved > 0);
}

TEST_CASE("rows of few samples keep their promises under every way to end an epoch") {
  const std::vector<double> lengths = whole_lengths(5003, 500, 4000);
  std::vector<int> sources(lengths.size());
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = i % 5 == 0 ? 1 : 0;
  for (const sb::sampler_options& options : {sb::sampler_options{.world_size = 8, .tail = sb::tail_policy::drop},
                                             {.world_size = 8, .tail = sb::tail_policy::uneven},
                                             {.world_size = 8, .shuffle = false},
                                             {.world_size = 4, .accumulate = 5},
                                             {.world_size = 8, .source_labels = sources, .temperature = 2}}) {
    const auto [singly, now] = singly_and_now(lengths, {.max_total = 7000}, options);
    CHECK(now.dropped == singly.dropped);
    if (!options.source_labels) CHECK(now.steps <= singly.steps);  // Planner 2 draws other samples.
  }
}

TEST_CASE("where rows hold few samples, those of a step hold nearly the same lengths") {
  const std::vector<double> lengths = whole_lengths(64'000, 30, 70);
  for (const seen_step& step : steps_of(sb::packing_sampler{lengths, sb::max_total(128), {.world_size = 8}}.epoch(0))) {
    std::set<std::size_t> sizes;
    std::set<double> longest;
    for (const seen_batch& row : step) {
      sizes.insert(row.indices.size());
      longest.insert(row.padded.lengths[0]);
    }
    REQUIRE(sizes.size() == 1);
    REQUIRE(*longest.rbegin() - *longest.begin() <= 1);
  }
}

TEST_CASE("an epoch whose draws all need too many rows reuses the trial's bundles, with other batch-mates") {
  namespace detail = sb::detail;
  const auto table = std::make_shared<const sb::length_table>(synthetic_lengths("read_speech", 4000), 1);
  const auto config = detail::checked_settings(sb::sampler_kind::packing, detail::limit_set_of(sb::max_total(37)), {});
  const detail::measured_samples samples = detail::measure_samples(table, config);
  const detail::settled_terms settled;
  const detail::packing_items items{*table, *config.limits};
  // The trial is in decreasing order, and the draws in random order, which is much looser here.
  detail::bundles bundled{items.costs, {items.rules.room, items.rules.most_items, true}, 8};
  bundled.rules.decreasing = false;
  REQUIRE(items.bins_needed(false) > bundled.rows() + 16);

  const detail::bundle_builder builder{{*table, samples, config, settled}, items, bundled};
  const std::int64_t target = builder.count(0, {}).batches;
  const detail::draft first = builder.form(1, {}, target).value();
  const detail::draft second = builder.form(2, {}, target).value();
  CHECK(std::ssize(first.batches) == target);
  CHECK(std::ranges::max(first.times) <= items.rules.room);
  CHECK(std::set(first.order.begin(), first.order.end()).size() == table->size());
  CHECK(first.times != second.times);
}
