// The promises, on every sampler, with settings and samples drawn from seeds.
#include <map>
#include <set>

#include "sampling/scenario.hpp"

namespace {

// The limits worked out the slow, obvious way, with nothing from the library.
bool fits_by_hand(const sb::runtime_limits& limits, const std::vector<sb::sample_lengths>& batch, double memory = 1) {
  const auto count = static_cast<long double>(batch.size());
  const auto within = [&](long double cost, double budget) { return cost <= budget * memory * (1 + 1e-11L); };
  bool fits = !limits.max_count || count == 1 || within(count, static_cast<double>(*limits.max_count));
  long double padded = 0;
  long double total = 0;
  sb::batch_shape shape;
  for (int axis = 0; axis < batch.front().axes(); ++axis) {
    long double longest = 0;
    const long double total_before = total;
    for (const sb::sample_lengths& sample : batch) {
      long double length = sample[axis];
      if (axis == 0) length += limits.overhead + (limits.quadratic ? length * length / *limits.quadratic : 0);
      longest = std::max(longest, length);
      total += length;
    }
    padded += count * longest;
    if (!limits.max_total_per_axis.empty()) {
      fits = fits && within(total - total_before, *limits.max_total_per_axis[static_cast<std::size_t>(axis)]);
    }
    if (!limits.max_padded_per_axis.empty()) {
      fits = fits && within(count * longest, *limits.max_padded_per_axis[static_cast<std::size_t>(axis)]);
    }
  }
  for (const sb::sample_lengths& sample : batch) shape.add(sample);
  return fits && (!limits.max_padded || within(padded, *limits.max_padded)) &&
         (!limits.max_total || within(total, *limits.max_total)) &&
         (!limits.cost || within(limits.cost(shape), *limits.max_cost));
}

std::vector<sb::sample_lengths> priced(const scenario& given, const std::vector<std::int64_t>& indices) {
  std::vector<sb::sample_lengths> batch;
  for (const std::int64_t index : indices) {
    sb::sample_lengths& lengths = batch.emplace_back(given.samples.at(static_cast<std::size_t>(index)));
    if (const auto unit = given.options.length_multiple) {
      for (int axis = 0; axis < lengths.axes(); ++axis) lengths[axis] = std::ceil(lengths[axis] / *unit) * *unit;
    }
  }
  return batch;
}

double memory_of(const scenario& given, std::ptrdiff_t rank) {
  return given.options.rank_memory.empty() ? 1 : given.options.rank_memory.at(static_cast<std::size_t>(rank));
}

double most_memory(const scenario& given) {
  return given.options.rank_memory.empty() ? 1 : std::ranges::max(given.options.rank_memory);
}

// Adds to `shapes` those that are new.
void check_budget_and_shapes(const scenario& given, const seen_steps& steps, std::vector<sb::padded_shape>& shapes) {
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      REQUIRE(!batch.indices.empty());
      const auto samples = priced(given, batch.indices);
      const double memory = memory_of(given, &batch - step.data());
      if (batch.alone) {
        CHECK(memory == most_memory(given));
        CHECK(given.options.oversize == sb::oversize_policy::alone);
        CHECK((!fits_by_hand(given.limits, samples, memory) || (given.streams && given.options.max_shapes)));
        continue;
      }
      CHECK(fits_by_hand(given.limits, samples, memory));
      CHECK(batch.padded.size >= std::ssize(samples));
      CHECK(std::ranges::all_of(samples,
                                [&](const auto& each) { return sb::detail::holds(batch.padded.lengths, each); }));
      if (given.options.max_shapes && std::ranges::count(shapes, batch.padded) == 0) shapes.push_back(batch.padded);
    }
  }
  CHECK(std::ssize(shapes) <= given.options.max_shapes.value_or(0));
  for (const sb::padded_shape& shape : shapes) {
    CHECK(fits_by_hand(given.limits, std::vector(static_cast<std::size_t>(shape.size), shape.lengths)));
  }
}

void check_coverage(const scenario& given, const seen_steps& steps, const sb::policy_counts& counts) {
  const std::vector<int> times = times_seen(steps, given.samples.size());
  if (given.sources.empty()) {
    CHECK(std::ranges::all_of(times, [](int seen) { return seen <= 1; }));
    CHECK(std::ranges::count(times, 0) == counts.skipped + counts.dropped);
  } else {
    CHECK(std::reduce(times.begin(), times.end()) + counts.dropped ==
          given.options.epoch_samples.value_or(std::ssize(times)));
  }
  CHECK((counts.dropped == 0 || given.options.tail == sb::tail_policy::drop));
  if (given.sources.empty() && given.options.oversize == sb::oversize_policy::skip && !given.options.max_shapes) {
    std::int64_t oversize = 0;
    for (std::int64_t index = 0; index < std::ssize(times); ++index)
      oversize += fits_by_hand(given.limits, priced(given, {index}), most_memory(given)) ? 0 : 1;
    CHECK(counts.skipped == oversize);
  }
  CHECK((counts.skipped == 0 || given.options.oversize == sb::oversize_policy::skip));

  sb::policy_counts found{0, counts.skipped, counts.dropped, 0};
  double filled_memory = 0;  // That of the largest GPU which gets a filler.
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      found.fillers += batch.filler ? 1 : 0;
      found.alone += batch.alone && !batch.filler ? 1 : 0;
      if (batch.filler) filled_memory = std::max(filled_memory, memory_of(given, &batch - step.data()));
    }
  }
  CHECK(found == counts);
  // No batch could have spared a sample for it.
  bool all_single = true;
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      for (const sb::sample_lengths& sample : priced(given, batch.indices))
        all_single = all_single && (batch.indices.size() == 1 || !fits_by_hand(given.limits, {sample}, filled_memory));
    }
  }
  const bool is_unequal = !given.options.rank_memory.empty() || !given.options.rank_speed.empty();
  const bool by_step = given.options.partition_by == sb::partition_unit::step;
  CHECK((counts.fillers == 0 || given.streams || by_step || given.options.update_samples ||
         (all_single && (given.options.tail == sb::tail_policy::split || is_unequal))));
}

void check_steps_and_shares(const scenario& given, const seen_steps& steps) {
  const sb::sampler_options& options = given.options;
  CHECK(std::ssize(steps) % options.accumulate == 0);
  double shares = 0;
  for (std::int64_t number = 0; const seen_step& step : steps) {
    const bool may_be_short = options.tail == sb::tail_policy::uneven && &step == &steps.back();
    CHECK((std::ssize(step) == options.world_size || (may_be_short && !step.empty())));
    for (const seen_batch& batch : step) {
      CHECK(batch.step == number);
      CHECK((!batch.filler || batch.share == 0));
      shares += batch.share;
    }
    ++number;
    CHECK((options.update_samples || step.front().ends_update == (number % options.accumulate == 0)));
    if (step.front().ends_update) CHECK(std::exchange(shares, 0) == doctest::Approx(1));
  }
}

void check_labels(const scenario& given, const seen_steps& steps) {
  if (given.labels.empty()) return;
  for (const seen_step& step : steps) {
    std::set<int> labels;
    for (const seen_batch& batch : step) {
      if (given.options.partition_by == sb::partition_unit::batch) labels.clear();
      for (const std::int64_t index : batch.indices) labels.insert(given.labels[static_cast<std::size_t>(index)]);
      CHECK(labels.size() == 1);
    }
  }
}

void check_kin(const scenario& given, const seen_steps& steps) {
  if (given.kin.empty()) return;
  for (const seen_step& step : steps) {
    for (const seen_batch& batch : step) {
      std::set<int> labels;
      for (const std::int64_t index : batch.indices) labels.insert(given.kin[static_cast<std::size_t>(index)]);
      CHECK(labels.size() == batch.indices.size());
    }
  }
}

// What a unit of weight counts for in the loss, when each batch's mean is multiplied by its scale.
void check_weights(const scenario& given, const sb::plan& epoch) {
  if (given.options.update_samples || given.options.planner) return;
  struct counted_sample {
    double length, weight, counted;
  };
  std::vector<counted_sample> all;
  for (const sb::step& step : epoch) {
    for (const sb::batch& batch : step) {
      const std::size_t first = all.size();
      double whole = 0;
      for (const std::uint32_t index : batch.indices().first(batch.filler() ? 0 : batch.size())) {
        const double length = given.samples[index][0];
        whole +=
            all.emplace_back(counted_sample{length, given.options.weight == sb::weight_by::samples ? 1 : length, 0})
                .weight;
      }
      for (std::size_t at = first; at < all.size() && whole > 0; ++at)
        all[at].counted = batch.loss_scale() * all[at].weight / whole;
    }
  }
  std::ranges::sort(all, {}, &counted_sample::length);
  const auto factor = [&](std::size_t from, std::size_t to) {
    double weight = 0;
    double counted = 0;
    for (const counted_sample& each : all) {
      if (each.length < all[from].length || (to < all.size() && each.length >= all[to].length)) continue;
      weight += each.weight;
      counted += each.counted;
    }
    return weight > 0 ? std::optional{counted / weight} : std::nullopt;
  };
  for (std::size_t tenth = 0; tenth < 10 && !all.empty(); ++tenth) {
    if (const auto own = factor(tenth * all.size() / 10, (tenth + 1) * all.size() / 10))
      CHECK(std::abs(*own / factor(0, all.size()).value_or(0) - 1) <= 0.05);
  }
}

// Over several epochs, each source has had its share, and its samples have come equally often.
void check_mixture(const scenario& given, const sb::sampler& sampler) {
  const sb::sampler_options& options = given.options;
  if (given.sources.empty() || !options.shuffle || options.tail == sb::tail_policy::drop) return;
  constexpr std::int64_t epochs = 5;
  const std::vector<int> times = times_seen(steps_of(sampler.epochs(epochs)), given.samples.size());
  std::map<int, std::vector<int>> by_source;
  for (std::size_t i = 0; i < times.size(); ++i) by_source[given.sources[i]].push_back(times[i]);
  const auto share_of = [&](int source) {
    if (!options.proportions.empty()) return options.proportions.at(std::to_string(source));
    return std::pow(static_cast<double>(by_source[source].size()), 1 / options.temperature.value_or(1));
  };
  double shares = 0;
  for (const auto& [source, own] : by_source) shares += share_of(source);
  const auto drawn = static_cast<double>(epochs * options.epoch_samples.value_or(std::ssize(times)));
  for (const auto& [source, own] : by_source) {
    CHECK(std::abs(std::reduce(own.begin(), own.end()) - drawn * share_of(source) / shares) < 1);
    CHECK(std::ranges::max(own) - std::ranges::min(own) <= 1);
  }
}

// The steps start with the run's `update`, which is counted on.
void check_schedule(const scenario& given, const seen_steps& steps, std::int64_t epoch, std::int64_t& update) {
  const sb::sampler_options& options = given.options;
  const bool is_sorted = epoch < options.curriculum && update >= options.ramp.updates && !options.worst_first &&
                         (!given.limits.max_total || given.limits.max_padded);
  double longest = 0;
  for (const seen_step& step : steps) {
    const double done =
        update < options.ramp.updates ? static_cast<double>(update) / static_cast<double>(options.ramp.updates) : 1;
    const double share = options.ramp.start + (1 - options.ramp.start) * done;
    double length = 0;
    for (const seen_batch& batch : step) {
      const std::int64_t size = std::ssize(batch.indices);
      CHECK(size >= options.min_count);
      // A batch that could not be cut in two may take the whole budget.
      CHECK((size < 2 * options.min_count ||
             fits_by_hand(given.limits, priced(given, batch.indices), share * memory_of(given, &batch - step.data()))));
      length += sb::detail::sum_of_axes(batch.padded.lengths);
    }
    if (is_sorted && std::ssize(step) == options.world_size) CHECK(std::exchange(longest, length) <= length * 1.0001);
    update += step.front().ends_update ? 1 : 0;
  }
  std::vector<sb::padded_shape> shapes;
  check_budget_and_shapes(given, steps, shapes);
  check_labels(given, steps);
  check_kin(given, steps);
}

// Every sample that can fill a batch of the least count has come once, unless it was `dropped`.
void check_none_lost(const scenario& given, const seen_steps& steps, std::int64_t dropped) {
  std::int64_t due = 0;
  const std::vector<int> times = times_seen(steps, given.samples.size());
  for (std::int64_t index = 0; index < std::ssize(times); ++index) {
    const std::vector copies(static_cast<std::size_t>(given.options.min_count), index);
    const bool is_due = given.options.oversize == sb::oversize_policy::alone ||
                        fits_by_hand(given.limits, priced(given, copies), most_memory(given));
    CHECK((times[static_cast<std::size_t>(index)] <= (is_due ? 1 : 0) || (is_due && !given.sources.empty())));
    due += is_due ? 1 : 0;
  }
  if (given.streams && given.options.max_shapes) return;
  CHECK(std::reduce(times.begin(), times.end()) + dropped == (due > 0 ? given.options.epoch_samples.value_or(due) : 0));
}

// False if the sampler refuses the settings for these samples.
bool check_promises_of(const scenario& given) {
  const auto check_epochs = [&](const auto& sampler) {
    std::set<std::pair<std::size_t, std::int64_t>> steps_and_drops;
    std::vector<sb::padded_shape> shapes;
    for (const std::int64_t number : {0, 1, 7}) {
      const auto epoch = sampler.epoch(number);
      const seen_steps steps = steps_of(epoch);
      if (given.streams) shapes.clear();  // A stream chooses them from each epoch's first buffer.
      check_budget_and_shapes(given, steps, shapes);
      check_coverage(given, steps, epoch.counts());
      check_steps_and_shares(given, steps);
      check_labels(given, steps);
      check_kin(given, steps);
      const auto ends = [](const seen_step& step) { return step.front().ends_update; };
      // A mixture fills the same steps from another draw each time.
      steps_and_drops.emplace(std::ranges::count_if(steps, ends), given.sources.empty() ? epoch.counts().dropped : 0);
      if (number == 0) CHECK(steps == steps_of(sampler.epoch(0)));
    }
    CHECK((steps_and_drops.size() == 1 || given.kind == sb::sampler_kind::random || given.streams));
    if constexpr (requires { sampler.steps(); }) {
      CHECK(sampler.steps() == std::ssize(sampler.epoch(0)));
      check_weights(given, sampler.epoch(1));
      check_mixture(given, sampler);
    }

    const sb::figures found = sb::measure(sampler);
    CHECK(found.samples == given.options.epoch_samples.value_or(std::ssize(given.samples)));
    CHECK(found.over_budget + std::abs(found.missing) + found.duplicated + found.ragged_steps == 0);
    CHECK(found.fewest_steps <= found.steps);
  };
  return given.with_sampler(check_epochs);
}

}  // namespace

TEST_CASE("every sampler keeps the promises under any mix of settings") {
  std::uint64_t accepted = 0;
  for (std::uint64_t seed = 0; seed < seeds(500); ++seed) {
    CAPTURE(seed);
    const scenario given = scenario{seed}
                               .draw_newer_settings()
                               .draw_partition()
                               .draw_sources()
                               .draw_global_batches()
                               .draw_users_parts()
                               .draw_keep_apart();
    if (check_promises_of(given)) ++accepted;
  }
  CHECK(accepted > seeds(500) * 8 / 10);
}

TEST_CASE("unequal GPUs keep the promises under any mix of settings") {
  std::uint64_t accepted = 0;
  for (std::uint64_t seed = 0; seed < seeds(100); ++seed) {
    CAPTURE(seed);
    const scenario given = scenario{seed, 400}
                               .draw_newer_settings()
                               .draw_partition()
                               .draw_sources()
                               .draw_global_batches()
                               .draw_keep_apart()
                               .draw_unequal_ranks();
    if (check_promises_of(given)) ++accepted;
  }
  CHECK(accepted > seeds(100) * 7 / 10);
}

TEST_CASE("a job resumes on the same unequal GPUs exactly, and onto or off any others with each sample once") {
  for (std::uint64_t seed = 0; seed < seeds(30); ++seed) {
    CAPTURE(seed);
    scenario given = scenario{seed, 330}.draw_newer_settings().draw_partition().draw_global_batches();
    seen_steps trained;
    std::optional<sb::checkpoint> state;
    sb::runtime_limits costs{.max_count = 1};
    bool left_some_out = false;
    const auto train = [&](std::size_t most) {
      return given.with_sampler([&](const auto& sampler) {
        const auto epoch = state ? sampler.resume(*state, costs) : sampler.epoch(1);
        const seen_steps all = joined(trained, steps_of(epoch));
        std::vector<sb::padded_shape> shapes;
        if (!given.options.max_shapes)
          check_budget_and_shapes(given, {all.begin() + std::ssize(trained), all.end()}, shapes);
        const sb::checkpoint stop =
            reloaded(epoch.state(static_cast<std::int64_t>(std::min(all.size(), trained.size() + most))));
        if (given.limits.time_model && sb::detail::as_row_time(given.limits.time_model) == nullptr)
          costs.time_model = given.limits.time_model;
        if (given.limits.cost)
          std::tie(costs.cost, costs.max_cost) = std::tie(given.limits.cost, given.limits.max_cost);
        CHECK(steps_of(sampler.resume(stop, costs)) == seen_steps(all.begin() + stop.step(), all.end()));
        trained.assign(all.begin(), all.begin() + stop.step());
        state = stop;
        left_some_out = left_some_out || epoch.counts().dropped + epoch.counts().skipped > 0;
      });
    };
    for (std::uint64_t job = 0; job < 4; ++job) {
      for (bool is_accepted = false; !is_accepted;) {
        given.draw_settings();
        given.draw_newer_settings().suit_partition().draw_global_batches();
        if ((seed + job) % 3 != 0) given.draw_unequal_ranks();
        is_accepted = train(job < 3 ? 1 + (seed + job) % 7 : 1'000'000);
      }
    }
    for (const int times : times_seen(trained, given.samples.size()))
      CHECK((times == 1 || (times == 0 && left_some_out)));
  }
}

TEST_CASE("ramps, curricula and least counts keep the promises under any mix of settings, also through resumes") {
  std::uint64_t accepted = 0;
  for (std::uint64_t seed = 0; seed < seeds(120); ++seed) {
    CAPTURE(seed);
    scenario given = scenario{seed, 400}.draw_partition().draw_sources().draw_global_batches();
    seed % 4 == 0 ? given.draw_unequal_ranks() : given.draw_users_parts();
    given.draw_keep_apart().draw_schedule();
    if (given.options.min_count > 1) given.options.proportions.clear();  // A source may have only oversize samples.
    const std::int64_t stop_in = given.streams ? 0 : 1;
    seen_steps trained;
    std::optional<sb::checkpoint> state;
    std::int64_t update_at_stop = 0;
    const auto check_run = [&](const auto& sampler) {
      std::int64_t update = 0;
      for (const std::int64_t number : {0, 1, 2}) {
        CAPTURE(number);
        const auto epoch = sampler.epoch(number);
        const seen_steps steps = steps_of(epoch);
        const sb::checkpoint stop = reloaded(epoch.state(std::ssize(steps) / 2));
        CHECK(steps_of(sampler.resume(stop)) == seen_steps(steps.begin() + stop.step(), steps.end()));
        if (number == stop_in) {
          state = stop;
          trained.assign(steps.begin(), steps.begin() + stop.step());
          update_at_stop =
              update + std::ranges::count_if(trained, [](const seen_step& step) { return step[0].ends_update; });
        }
        check_schedule(given, steps, number, update);
        check_steps_and_shares(given, steps);
        check_none_lost(given, steps, epoch.counts().dropped);
        if constexpr (requires { sampler.steps(); }) {
          CHECK(sampler.total_updates(number + 1) == update);
          if (number == 0) check_weights(given, epoch);
        } else {
          update = given.options.ramp.updates;
        }
      }
    };
    if (!given.with_sampler(check_run)) continue;
    ++accepted;

    given.options.world_size += 1;
    given.options.rank_memory.clear();
    given.options.rank_speed.clear();
    if (seed % 4 == 0) continue;  // The largest GPU says which samples are oversize.
    given.with_sampler([&](const auto& sampler) {
      const auto rest = sampler.resume(*state);
      const seen_steps steps = steps_of(rest);
      check_schedule(given, steps, stop_in, update_at_stop);
      if (given.options.tail != sb::tail_policy::drop) check_none_lost(given, joined(trained, steps), 0);
      if constexpr (requires { sampler.steps(); }) {
        check_schedule(given, steps_of(sampler.after(rest).epoch(2)), 2, update_at_stop);
        if (given.kind != sb::sampler_kind::random) CHECK(sampler.total_updates(3, *state) == update_at_stop);
      }
    });
  }
  CHECK(accepted > seeds(120) * 6 / 10);
}

TEST_CASE("on one padded axis, only one step may miss the size multiple where it fits") {
  for (std::uint64_t seed = 0; seed < seeds(40); ++seed) {
    CAPTURE(seed);
    const auto lengths = synthetic_lengths(seed % 2 == 0 ? "long_tailed" : "two_peaked", 1000 + 7 * (seed % 100), seed);
    const auto multiple = static_cast<std::int64_t>(2 + seed % 11);
    const sb::sampler_options options{.world_size = static_cast<std::int64_t>(1 + seed % 5), .size_multiple = multiple};
    const auto irregular_steps = [&](const seen_steps& steps) {
      return std::ranges::count_if(steps, [&](const seen_step& step) {
        return std::ranges::any_of(step, [&](const seen_batch& batch) {
          return batch.padded.size % multiple != 0 && batch.padded.lengths[0] * static_cast<double>(multiple) <= 200;
        });
      });
    };
    CHECK(irregular_steps(steps_of(sb::bucketing_sampler{lengths, sb::max_padded(200), options}.epoch(0))) <= 1);
    sb::sampler_options buffered = options;
    buffered.buffer_size = 500;
    CHECK(irregular_steps(steps_of(sb::streaming_sampler{lengths, sb::max_padded(200), buffered}.epoch(0))) <= 1);
  }
}

TEST_CASE("batch-mates change from epoch to epoch, and length does not drift") {
  for (const char* name : {"read_speech", "two_peaked"}) {
    const auto lengths = synthetic_lengths(name, 8000);
    const sb::sampler_options options{.world_size = 4};
    for (const sb::figures& found : {sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(120), options}),
                                     sb::measure(sb::packing_sampler{lengths, sb::max_total(120), options}),
                                     sb::measure(sb::random_sampler{lengths, sb::max_padded(120), options}),
                                     sb::measure(sb::streaming_sampler{lengths, sb::max_padded(120), options})}) {
      CHECK(found.repeat < 0.055);
      CHECK(found.drift < 2);
    }
    CHECK(sb::measure(sb::sorted_sampler{lengths, sb::max_padded(120)}).repeat == 1);
  }
}

TEST_CASE("few of 1,000 distinct lengths within a second of each other share a batch twice") {
  CHECK(sb::measure(sb::bucketing_sampler{between(1000, 5, 6), sb::max_padded(60)}).repeat < 0.07);
}

TEST_CASE("a plan depends on the seed and the epoch, and on no other random numbers") {
  const auto lengths = between(100, 1, 100);
  const auto planned = [&](std::uint64_t seed, std::int64_t epoch, unsigned global_seed) {
    std::srand(global_seed);
    return steps_of(sb::bucketing_sampler{lengths, sb::max_padded(200), {.world_size = 2, .seed = seed}}.epoch(epoch));
  };
  CHECK(planned(0, 0, 1) == planned(0, 0, 2));
  CHECK(planned(0, 0, 1) != planned(1, 0, 1));
  CHECK(planned(0, 0, 1) != planned(0, 1, 1));
  CHECK(planned(1, 0, 1) != planned(0, 1, 1));
}

TEST_CASE("with shuffling off, samples are fully sorted and every epoch is the same") {
  const auto lengths = between(50, 1, 20);
  const sb::bucketing_sampler sampler{lengths, sb::max_padded(60), {.world_size = 2, .shuffle = false}};
  std::vector<double> in_order;
  for (const auto& batch : batches_of(sampler.epoch(0))) {
    for (const std::int64_t index : batch) in_order.push_back(lengths[static_cast<std::size_t>(index)]);
  }
  CHECK(std::ranges::is_sorted(in_order, std::greater{}));
  CHECK(steps_of(sampler.epoch(0)) == steps_of(sampler.epoch(5)));
}

TEST_CASE("the number of steps is known before training, under a summed limit too") {
  const auto check_epochs = [](const sb::sampler& sampler, std::int64_t epochs) {
    for (std::int64_t epoch = 0; epoch < epochs; ++epoch) {
      const sb::figures found = sb::measure(sampler, epoch);
      CHECK(found.steps == sampler.steps());
      CHECK(found.over_budget + found.missing + found.duplicated + found.ragged_steps == 0);
    }
  };
  check_epochs(sb::bucketing_sampler{between(1000, 1, 20), sb::max_padded(100)}, 5);
  check_epochs(sb::bucketing_sampler{between(10000, 50, 2000), sb::max_total(4096), {.world_size = 8}}, 3);
  check_epochs(sb::packing_sampler{between(10000, 50, 2000), sb::max_total(4096), {.world_size = 8}}, 3);
}
