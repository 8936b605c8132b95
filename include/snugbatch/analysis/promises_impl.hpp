#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures_meter.hpp>
#include <snugbatch/analysis/promises.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/planning/units.hpp>
#include <snugbatch/samplers/sampler_engine.hpp>

namespace snugbatch::detail {

/// As they were given, without what the sampler has worked out from its lengths.
[[nodiscard]] inline settings settings_of(const sampler& planned) {
  const settings& config = engine_of(planned).epochs().config();
  return with_planner(config, config.planner());
}

class promise_checker {
 public:
  void check(const sampler& planned) {
    const settings config = settings_of(planned);
    setting_ = concat(" (world size ", config.options.world_size, ')');
    lengths_ = std::make_shared<const length_table>(planned.lengths());
    attempt("a plan", [&] {
      for (const std::int64_t epoch : {0, 1, 2}) check_epoch(planned, epoch);
      const sampler again{lengths_, config};
      expect(data_of(again.epoch(1)).digest() == data_of(planned.epoch(1)).digest(), "reproducible",
             "a second sampler with the same settings gives other batches");
    });
    attempt("resumable", [&] { check_resumes(planned); });
  }

  void check_costs(const limit_set& limits, const check_options& options) {
    setting_.clear();
    if (const auto found = first_fault(limits.terms(), options)) expect(false, "a sound cost", found->message);
  }

  /// Whatever the library refuses to plan or to resume is a failure too. The caller's own exceptions pass through.
  template <class Action>
  void attempt(const char* promise, const Action& action) {
    try {
      action();
    } catch (const std::invalid_argument& error) {
      expect(false, promise, error.what());
    } catch (const checkpoint_error& error) {
      expect(false, promise, error.what());
    }
  }

  promise_report report;

 private:
  /// Shuffled steps pass 2 now and then, but next to never this.
  static constexpr double clear_drift = 3;
  static constexpr double hardly_changing = 0.9;

  /// Each promise is reported once.
  template <class... Parts>
  void expect(bool holds, const char* promise, const Parts&... otherwise) {
    const std::string name = concat(promise, ": ");
    const auto names_it = [&](const std::string& line) { return line.starts_with(name); };
    if (holds || std::any_of(report.broken.begin(), report.broken.end(), names_it)) return;
    report.broken.push_back(concat(name, otherwise..., setting_));
  }

  void check_epoch(const sampler& planned, std::int64_t epoch) {
    const figures found = measure(planned, epoch);
    expect(found.over_budget == 0, "never over budget", found.over_budget, " batches of epoch ", epoch, " are over");
    expect(found.missing == 0 && found.duplicated == 0, "exactly once", "epoch ", epoch, " misses ", found.missing,
           " samples and repeats ", found.duplicated);
    expect(found.ragged_steps == 0, "equal steps", found.ragged_steps, " steps of epoch ", epoch, " lack a batch");
    const sampler_options& options = planned.options();
    const std::int64_t updates = planned.total_updates(epoch + 1) - planned.total_updates(epoch);
    const bool varies = options.update_samples || can(planned.kind(), free_steps) || settings_of(planned).ramps();
    expect(found.updates == updates, "known length", "epoch ", epoch, " has ", found.updates, " updates, not ",
           updates);
    expect(varies || found.steps == planned.steps(), "known length", "epoch ", epoch, " has ", found.steps,
           " steps, not ", planned.steps());
    if (options.min_count > 1 || settings_of(planned).ramps()) check_sizes(planned, epoch);
    if (!options.shuffle || !can(planned.kind(), balances)) return;
    expect(found.drift < clear_drift || options.worst_first || epoch < options.curriculum, "random",
           "length drifts along epoch ", epoch, " by ", found.drift);
    // Where a batch holds much of the data, its samples meet again under any sampler.
    constexpr std::int64_t enough_batches = 8;
    const double allowed = std::max(hardly_changing, options.max_repeat.value_or(0));
    expect(found.repeat <= allowed || found.batches < enough_batches, "random", std::round(100 * found.repeat),
           "% of batch-mates meet again after epoch ", epoch);
  }

  void check_sizes(const sampler& planned, std::int64_t epoch) {
    const sampler_options& options = planned.options();
    const std::int64_t first_update = planned.total_updates(epoch);
    for (const step& batches : planned.epoch(epoch)) {
      const double share = options.ramp.at(first_update + batches.number() / options.accumulate);
      for (const batch& each : batches) {
        expect(std::ssize(each) >= options.min_count, "never too few", "a batch of epoch ", epoch, " has ", each.size(),
               " samples");
        // `min_count` goes before the ramp, and a sample that needs the whole budget gets it.
        if (share == 1 || options.min_count > 1 || each.size() == 1) continue;
        const double memory =
            options.rank_memory.empty() ? 1 : options.rank_memory.at(static_cast<std::size_t>(each.rank()));
        expect(data_of(each).limits->fits_rank(priced_shape(each), product(share, memory)), "never over budget",
               "step ", batches.number(), " of epoch ", epoch, " is over its share of the `ramp`");
      }
    }
  }

  void check_resumes(const sampler& planned) {
    const epoch_view first_epoch = planned.epoch(0);
    const checkpoint state = checkpoint::parse(first_epoch.state(std::ssize(first_epoch) / 2).to_string());
    const epoch_view rest = planned.resume(state);
    expect(data_of(rest).digest() == data_of(first_epoch).digest() && rest.first_step() == state.step(), "resumable",
           "the rest of the epoch differs after step ", state.step());

    settings other = settings_of(planned);
    other.options.world_size += 1;
    for (std::vector<double>* by_rank : {&other.options.rank_memory, &other.options.rank_speed}) {
      if (!by_rank->empty()) by_rank->push_back(by_rank->front());
    }
    if (other.options.tail == tail_policy::drop && other.options.min_count == 1)
      other.options.tail = tail_policy::split;
    const epoch_view elsewhere = sampler{lengths_, other}.resume(state);
    const plan_data& data = data_of(first_epoch);
    std::vector<std::int64_t> due(lengths_->size(), data.drawn ? 0 : 1);
    for (const std::uint32_t sample : data.drawn ? index_span{*data.drawn} : index_span{}) ++due[sample];
    const auto take = [&](std::uint32_t sample) { --due[sample]; };
    for_each_seen(data, state.step(), take);
    for_each_seen(data_of(elsewhere), data_of(elsewhere).steps(), take);
    std::int64_t again = 0;
    std::int64_t missing = (data.drawn ? 0 : -first_epoch.counts().skipped) - elsewhere.counts().dropped;
    for (const std::int64_t left : due) (left > 0 ? missing : again) += std::abs(left);
    expect(again == 0 && missing == 0, "resumable", "on one more rank, ", missing, " samples are missed and ", again,
           " repeated");
  }

  std::shared_ptr<const length_table> lengths_;
  std::string setting_;
};

/// Lengths from a twentieth of the longest up to it, as durations where the limits are.
[[nodiscard]] inline length_table lengths_to_check(const limit_set& limits, const check_options& options) {
  constexpr int samples = 2000;
  sample_lengths top{std::vector<double>(static_cast<std::size_t>(options.axes), options.longest)};
  // Halved until a few fit, as batches of one would test little.
  for (int halvings = 0; halvings < 64 && !limits.fits(2, top); ++halvings) {
    for (int axis = 0; axis < top.axes(); ++axis) top[axis] /= 2;
  }
  random_source random{options.seed};
  std::vector<double> values;
  for (int i = 0; i < samples * options.axes; ++i) values.push_back(random.uniform(top[0] / 20, top[0]));
  unsigned timed = 0;
  for (const limit_term& limit : limits.limits()) {
    if (limit.timed) timed |= axes_priced(limit, options.axes);
  }
  return with_timed_axes(length_table{std::move(values), options.axes}, static_cast<timed_axes>(timed));
}

SNUGBATCH_INLINE promise_report check_sampler(const sampler& planned, const check_options& options) {
  promise_checker checker;
  checker.check(planned);
  if (const length_table& lengths = planned.lengths(); !lengths.empty()) {
    check_options like_data = options;
    like_data.axes = lengths.axes();
    like_data.longest = lengths.longest()[0];
    for (int axis = 1; axis < lengths.axes(); ++axis)
      like_data.longest = std::max(like_data.longest, lengths.longest()[axis]);
    if (like_data.longest > 0) checker.check_costs(*settings_of(planned).limits, like_data);
  }
  return checker.report;
}

SNUGBATCH_INLINE promise_report check_limits(const limit_set& limits, const check_options& options) {
  promise_checker checker;
  checker.check_costs(limits, options);
  if (!checker.report) return checker.report;
  const auto lengths = std::make_shared<const length_table>(lengths_to_check(limits, options));
  for (const std::int64_t ranks : {1, 4}) {
    checker.attempt("a plan", [&] {
      checker.check(
          {lengths, checked_settings(sampler_kind::bucketing, limits, {.world_size = ranks, .seed = options.seed})});
    });
  }
  return checker.report;
}

}  // namespace snugbatch::detail
