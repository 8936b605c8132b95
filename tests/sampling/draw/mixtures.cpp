// Mixtures and partitions, beyond what promises.cpp checks of every sampler.
#include <map>
#include <set>
#include <span>

#include <range/v3/view/take.hpp>

#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/streams/interleave.hpp>

#include "sampling/scenario.hpp"

namespace {

struct corpora {
  std::vector<double> lengths;
  std::vector<std::string> sources;

  corpora& with(const std::string& name, const std::vector<double>& own) {
    lengths.insert(lengths.end(), own.begin(), own.end());
    sources.resize(lengths.size(), name);
    return *this;
  }

  [[nodiscard]] sb::bucketing_sampler mixed(sb::sampler_options options, double budget = 100) const {
    options.source_labels = sources;
    return {lengths, sb::max_padded(budget), options};
  }

  [[nodiscard]] std::map<std::string, int> counts(const seen_steps& steps) const {
    std::map<std::string, int> found;
    const std::vector<int> times = times_seen(steps, lengths.size());
    for (std::size_t i = 0; i < times.size(); ++i) found[sources[i]] += times[i];
    return found;
  }
};

corpora three_corpora() {
  return corpora{}
      .with("read", between(3000, 8, 16))
      .with("noisy", between(700, 1, 20))
      .with("rare", between(90, 2, 9));
}

}  // namespace

TEST_CASE("each epoch's shares are exact, and its steps the same") {
  const corpora all = three_corpora();
  const auto sampler = all.mixed(
      {.world_size = 4, .proportions = {{"read", 0.5}, {"noisy", 0.3}, {"rare", 0.2}}, .epoch_samples = 2001});
  for (const std::int64_t epoch : {std::int64_t{0}, std::int64_t{1}, std::int64_t{17}, std::int64_t{1} << 60U}) {
    const seen_steps steps = steps_of(sampler.epoch(epoch));
    std::map<std::string, int> counts = all.counts(steps);
    CHECK(counts["read"] + counts["noisy"] + counts["rare"] == 2001);
    CHECK((counts["read"] >= 1000 && counts["noisy"] >= 600 && counts["rare"] >= 400));
    CHECK(std::ssize(steps) == sampler.steps());
  }
  const sb::figures found = sb::measure(sampler);
  REQUIRE(found.sources.size() == 3);
  CHECK(found.sources[2].name == "rare");
  CHECK(found.sources[2].passes == doctest::Approx(400.0 / 90));
  CHECK(found.sources[0].share == doctest::Approx(1001.0 / 2001));
  CHECK(found.missing + found.duplicated == 0);
  CHECK(sb::check_promises(sampler));
}

TEST_CASE("a temperature evens the shares out, and shares may be of the length") {
  const corpora all = corpora{}.with("large", between(6400, 1, 20)).with("small", between(100, 1, 3));
  CHECK(all.counts(steps_of(all.mixed({.temperature = 2, .epoch_samples = 900}).epoch(0))).at("small") == 100);
  CHECK(all.counts(steps_of(all.mixed({.temperature = 3, .epoch_samples = 900}).epoch(0))).at("small") == 180);
  CHECK(each_seen_once(steps_of(all.mixed({}).epoch(3)), 6500));
  const auto by_length = all.mixed({.proportions = {{"large", 3}, {"small", 1}},
                                    .proportions_by = sb::proportion_unit::length,
                                    .epoch_samples = 600});
  for (std::int64_t epoch = 0; epoch < 8; ++epoch) {
    CHECK(sb::measure(by_length, epoch).sources[1].length_share == doctest::Approx(0.25).epsilon(0.002));
  }
}

TEST_CASE("no sample of a source comes twice before all have come once, across epochs too") {
  for (std::uint64_t seed = 0; seed < seeds(120); ++seed) {
    CAPTURE(seed);
    sb::detail::random_engine random{seed};
    const std::size_t size = 1 + random.below(60);
    const std::int64_t each = 1 + random.below(seed % 2 == 0 ? size : 150);
    const sb::bucketing_sampler sampler{synthetic_lengths("long_tailed", size, seed),
                                        sb::max_padded(150),
                                        {.seed = seed, .oversize = sb::oversize_policy::alone, .epoch_samples = each}};
    seen_steps so_far;
    for (std::int64_t epoch = 0; epoch < 14; ++epoch) {
      const seen_steps steps = steps_of(sampler.epoch(epoch));
      CHECK(std::ssize(steps) == sampler.steps());
      so_far = joined(std::move(so_far), steps);
      const std::vector<int> times = times_seen(so_far, size);
      REQUIRE(std::reduce(times.begin(), times.end()) == (epoch + 1) * each);
      REQUIRE(std::ranges::max(times) - std::ranges::min(times) <= 1);
    }
  }
}

TEST_CASE("an up-sampled sample never meets itself, unless there are too few batches, which is then said") {
  const corpora all = three_corpora();
  for (const double share : {0.1, 0.5, 2.0}) {
    const sb::sampler_options options{
        .world_size = 2, .source_labels = all.sources, .proportions = {{"read", 1}, {"noisy", 1}, {"rare", share}}};
    sb::sampler_options apart = options;
    apart.partition = all.sources;
    for (const sb::sampler& sampler :
         std::initializer_list<sb::sampler>{sb::bucketing_sampler{all.lengths, sb::max_padded(100), options},
                                            sb::bucketing_sampler{all.lengths, sb::max_padded(100), apart},
                                            sb::packing_sampler{all.lengths, sb::max_total(100), options},
                                            sb::random_sampler{all.lengths, sb::max_padded(100), options},
                                            sb::sorted_sampler{all.lengths, sb::max_padded(100), options}}) {
      CAPTURE(share);
      CAPTURE(to_string(sampler.kind()));
      for (const auto& batch : batches_of(sampler.epoch(1)))
        CHECK(std::set(batch.begin(), batch.end()).size() == batch.size());
    }
  }
  const sb::bucketing_sampler few{repeated(3, 1), sb::max_padded(10), {.epoch_samples = 100}};
  CHECK(mentions(text_of(few.epoch(0).warnings()), {"copies of themselves"}));
}

TEST_CASE("a mixture resumes on other ranks with the rest of its draw, and under other proportions in those") {
  const corpora all = corpora{three_corpora()}.with("odd, label=é \n", between(50, 1, 5));
  sb::sampler_options options{.world_size = 4,
                              .proportions = {{"read", 1}, {"noisy", 1}, {"rare", 2}, {"odd, label=é \n", 0}},
                              .epoch_samples = 2000};
  const sb::epoch_view whole = all.mixed(options).epoch(2);
  const seen_steps before = steps_of(whole, 20);
  const sb::checkpoint state = sb::checkpoint::parse(whole.state(20).to_string());
  CHECK(state == whole.state(20));
  options.world_size = 3;
  const sb::epoch_view rest = all.mixed(options, 70).resume(state);
  CHECK(times_seen(joined(before, steps_of(rest)), all.lengths.size()) ==
        times_seen(steps_of(whole), all.lengths.size()));

  options.proportions["rare"] = 0;
  const sb::epoch_view changed = all.mixed(options).resume(state);
  const std::map<std::string, int> later = all.counts(steps_of(changed));
  const std::vector<int> times = times_seen(joined(before, steps_of(changed)), all.lengths.size());
  CHECK(std::reduce(times.begin(), times.end()) == 2000);
  CHECK((later.at("rare") == 0 && std::abs(later.at("read") - later.at("noisy")) <= 1));
  options.world_size = 2;
  CHECK(all.counts(joined(steps_of(changed, 5), steps_of(all.mixed(options).resume(changed.state(25))))) == later);

  corpora relabelled = all;
  std::swap(relabelled.sources.front(), relabelled.sources.back());
  CHECK(mentions(refusal<sb::checkpoint_error>([&] { return relabelled.mixed(options).resume(state); }), {"labels"}));
}

TEST_CASE("the rounding of shares carries over, so that every source gets its due, and in as many steps") {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    CAPTURE(seed);
    sb::detail::random_engine random{seed};
    corpora all;
    sb::sampler_options options{.epoch_samples = seed == 0 ? 300 : 20 + random.below(400)};
    double whole = 0;
    for (std::uint64_t source = 0; source < (seed == 0 ? 200 : 2 + 12 * seed); ++source) {
      all.with(std::to_string(source), between(1 + random.below(30), 1, 15, source));
      whole += options.proportions[std::to_string(source)] = seed == 0 ? 1 : std::pow(random.unit(), 4);
    }
    const auto sampler = all.mixed(options);
    seen_steps so_far;
    for (std::int64_t epoch = 0; epoch < 20; ++epoch) {
      const seen_steps steps = steps_of(sampler.epoch(epoch));
      CHECK(std::ssize(steps) == sampler.steps());
      so_far = joined(std::move(so_far), steps);
      const auto drawn = static_cast<double>((epoch + 1) * options.epoch_samples.value_or(0));
      for (const auto& [name, count] : all.counts(so_far))
        REQUIRE(std::abs(count - drawn * options.proportions[name] / whole) < 1);
    }
  }
}

TEST_CASE("what a mixture has seen stays seen under other settings, in this epoch and the next") {
  corpora all = corpora{}.with("a", between(3000, 1, 20)).with("b", between(1000, 1, 20, 1));
  all.lengths[0] = 90;
  const auto distinct = [&](const seen_steps& steps) {
    return std::ranges::count_if(times_seen(steps, all.lengths.size()), [](int times) { return times > 0; });
  };
  const sb::epoch_view whole = all.mixed({.proportions = {{"a", 0.75}, {"b", 0.25}}}).epoch(5);
  const auto with_rest = [&](const std::map<std::string, double>& shares) {
    return joined(steps_of(whole, 200), steps_of(all.mixed({.proportions = shares}).resume(whole.state(200))));
  };
  CHECK(each_seen_once(with_rest({{"a", 75}, {"b", 25}}), 4000));
  CHECK(each_seen_once(with_rest({}), 4000));
  CHECK(distinct(with_rest({{"a", 0.749}, {"b", 0.251}})) == 3996);

  const sb::sampler_options quarters{.oversize = sb::oversize_policy::skip, .epoch_samples = 1000};
  const sb::epoch_view first = all.mixed(quarters).epoch(0);
  sb::sampler_options rounded = quarters;
  rounded.length_multiple = 1;
  for (const auto& [later, least] : {std::pair{all.mixed(rounded), 4000}, {all.mixed(quarters, 80), 3998}}) {
    seen_steps steps = joined(steps_of(first, 10), steps_of(later.resume(first.state(10))));
    for (const std::int64_t epoch : {1, 2, 3}) steps = joined(std::move(steps), steps_of(later.epoch(epoch)));
    CHECK(distinct(steps) >= least);
  }
}

TEST_CASE("shares of the second axis's length resume on other ranks, and a state holds its proportions once") {
  std::vector<sb::sample_lengths> lengths;
  std::vector<std::string> sources;
  for (const double length : between(900, 1, 9)) {
    sources.emplace_back(lengths.size() % 3 == 0 ? "a" : "b");
    lengths.push_back({length, sources.back() == "a" ? 10.0 : 2.0});
  }
  for (const std::int64_t planner : {2, 3}) {
    const auto on = [&](std::int64_t ranks) {
      return sb::bucketing_sampler{lengths,
                                   sb::max_padded(100),
                                   {.world_size = ranks,
                                    .weight_axis = 1,
                                    .planner = planner,
                                    .source_labels = sources,
                                    .proportions = {{"a", 1}, {"b", 1}},
                                    .proportions_by = sb::proportion_unit::length}};
    };
    const sb::epoch_view whole = on(4).epoch(0);
    const sb::epoch_view rest = on(2).resume(whole.state(3));
    const std::string text = rest.state(5).to_string();
    CHECK(text.find(" proportions=") == text.rfind(" proportions="));
    const seen_steps last = steps_of(on(3).resume(sb::checkpoint::parse(text)));
    CHECK(times_seen(joined(joined(steps_of(whole, 3), steps_of(rest, 2)), last), 900) ==
          times_seen(steps_of(whole), 900));
  }
}

TEST_CASE("a mixture or a partition that cannot be honoured is refused") {
  const corpora all = corpora{}.with("a", {1, 2}).with("b", {500});
  const auto refused = [&](const sb::sampler_options& options) {
    return refusal([&] { return all.mixed(options, 1000); });
  };
  CHECK(mentions(refused({.proportions = {{"a", 1}, {"b", 1}, {"c", 1}}}), {"'c'", "no sample has", "'a', 'b'"}));
  CHECK(mentions(refused({.proportions = {{"a", 1}}}), {"leaves out", "'b'"}));
  CHECK(mentions(refused({.proportions = {{"a", 1}, {"b", -1}}}), {"'b'", "-1"}));
  CHECK(mentions(refused({.proportions = {{"a", 0}, {"b", 0}}}), {"all 0"}));
  CHECK(mentions(refused({.proportions = {{"a", 1}, {"b", 1}}, .temperature = 2}), {"only one"}));
  CHECK(mentions(refused({.temperature = 0}), {"`temperature`"}));
  CHECK(mentions(refused({.planner = 1}), {"`planner` 1", "`source_labels`"}));
  CHECK(mentions(refused({.partition = std::vector{1, 2}}), {"`partition` has 2 labels for 3 samples"}));
  CHECK(mentions(refused({.partition_by = sb::partition_unit::step}), {"`partition_by` needs labels"}));
  CHECK(mentions(
      refusal([&] { return all.mixed({.oversize = sb::oversize_policy::skip, .proportions = {{"a", 1}, {"b", 1}}}); }),
      {"'b' is empty", "over budget"}));
  CHECK(mentions(refusal([&] { return sb::bucketing_sampler{all.lengths, sb::max_count(1), {.temperature = 2}}; }),
                 {"`source_labels`"}));
  CHECK(mentions(refusal([&] { return sb::streaming_sampler{all.lengths, sb::max_count(1), {.epoch_samples = 2}}; }),
                 {"`interleave`"}));
  CHECK(
      mentions(text_of(all.mixed({.proportions = {{"a", 1}, {"b", 1e-3}}}, 1000).warnings()), {"'b'", "never drawn"}));
}

TEST_CASE("labels are spread evenly along the epoch, for known lengths and for streams") {
  const auto lengths = between(12'000, 1, 20);
  std::vector<int> labels;
  std::vector<sb::sample_lengths> labelled;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    labelled.push_back(sb::sample_lengths{lengths[i]}.in_partition(labels.emplace_back(i % 10 == 0 ? 1 : 0)));
  }
  const auto longest_gap = [&](const seen_steps& steps) {
    std::size_t gap = 0;
    std::size_t longest = 0;
    for (const seen_step& step : steps) {
      gap = labels[static_cast<std::size_t>(step[0].indices[0])] == 1 ? 0 : gap + 1;
      longest = std::max(longest, gap);
    }
    return longest;
  };
  sb::sampler_options options{.world_size = 2, .buffer_size = 2000, .partition_by = sb::partition_unit::step};
  CHECK(longest_gap(steps_of(sb::streaming_sampler{labelled, sb::max_padded(100), options}.epoch(0))) < 40);
  options.partition = labels;
  CHECK(longest_gap(steps_of(sb::bucketing_sampler{lengths, sb::max_padded(100), options}.epoch(0))) <= 10);
  CHECK(sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(100), options}).waste < 0.04);
}

TEST_CASE("the remainder of each label follows `tail`") {
  std::vector<std::string> labels(21, "many");
  labels.resize(23, "few");
  const auto sizes = [&](sb::tail_policy tail) {
    auto found = sizes_of(
        sb::bucketing_sampler{repeated(23, 1), sb::max_count(4), {.tail = tail, .partition = labels}}.epoch(0));
    std::ranges::sort(found);
    return found;
  };
  CHECK(sizes(sb::tail_policy::drop) == std::vector<std::size_t>(5, 4));
  CHECK(sizes(sb::tail_policy::split).size() == 7);
}

TEST_CASE("interleave keeps its proportions over any stretch, and a stream over it resumes") {
  const std::vector<std::vector<double>> sources{between(3000, 1, 5), between(500, 10, 20)};
  std::vector<double> once;
  for (const double length : sb::interleave(sources, {0.7, 0.3}, {.seed = 1})) once.push_back(length);
  CHECK(once.size() == 3500);
  for (std::size_t first = 0; first < 1500; first += 77) {
    const auto longer =
        std::ranges::count_if(std::span{once}.subspan(first, 100), [](double each) { return each > 9; });
    CHECK(std::abs(longer - 30) <= 2);
  }
  std::int64_t longer = 0;
  for (const double length : sb::interleave(sources, {0.7, 0.3}, {.cycle = true}) | ranges::views::take(10'000))
    longer += length > 9 ? 1 : 0;
  CHECK(std::abs(longer - 3000) <= 3);

  const sb::streaming_sampler stream{sb::interleave(sources, {0.7, 0.3}), sb::max_padded(100), {.buffer_size = 300}};
  const auto epoch = stream.epoch(0);
  const seen_steps whole = steps_of(epoch);
  CHECK(each_seen_once(whole, 3500));
  CHECK(steps_of(stream.resume(epoch.state(90))) == seen_steps(whole.begin() + 90, whole.end()));
  CHECK(steps_of(stream.epochs(2)).size() > 2 * whole.size() - 10);

  CHECK(mentions(refusal([&] { return sb::interleave(sources, {1}); }), {"1 `proportions` for 2 sources"}));
  CHECK(mentions(refusal([&] { return sb::interleave(sources, {1, -1}); }), {"source 1", "-1"}));
  const std::vector<std::vector<double>> one_empty{{1}, {}};
  CHECK(mentions(refusal([&] { return ranges::distance(sb::interleave(one_empty, {1, 1})); }),
                 {"source 1", "no sample"}));
}
