#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/epoch_rest.hpp>
#include <snugbatch/checkpoint/replay.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/sampler_identity.hpp>
#include <snugbatch/samplers/update_counter.hpp>
#include <snugbatch/samplers/warnings.hpp>

namespace snugbatch::detail {

/// What a `sampler` of known lengths holds and does.
class sampler_engine {
 public:
  sampler_engine(const std::shared_ptr<const length_table>& lengths, const settings& config)
      : identity_{std::make_shared<const sampler_identity>(lengths, config)} {
    check_known_lengths(config, *lengths);
    planner_ = plan_epochs(lengths, config);
    counter_ = std::make_unique<const update_counter>(planner_);
    const planner& usual = planner_->usual();
    if (planner_->steps() == 0 && !usual.samples().table->empty()) {
      if (!config.options.update_samples) throw_no_full_step(usual.full_batches(), config.batches_per_update());
      throw refusal{refusal_reason::no_full_step,   "`tail` drop leaves no step: there are ",
                    usual.samples().table->size(),  " samples and `update_samples` is ",
                    *config.options.update_samples, "; set `tail` to split"};
    }
    check_empty_samples(usual);
    const bool varies = config.options.update_samples || (config.mixes() && can(config.kind, free_steps));
    steps_ = varies ? planner_->for_epoch(0)->make(0)->steps() : planner_->steps();
  }

  [[nodiscard]] const epoch_planner& epochs() const noexcept { return *planner_; }
  [[nodiscard]] std::int64_t steps() const noexcept { return steps_; }

  /// The updates before an epoch, in a run that has come by the `marks`.
  [[nodiscard]] std::int64_t updates_before(std::int64_t epoch, std::span<const run_mark> marks,
                                            bool thorough = false) const {
    run_mark from;
    for (const run_mark& mark : marks) from = mark.epoch <= epoch ? mark : from;
    return counter_->count(from.epoch, from.updates, epoch, thorough);
  }

  [[nodiscard]] epoch_view epoch(std::int64_t number, std::span<const run_mark> marks = {}) const {
    epoch_history history{identity_, checked_epoch(number), planner_->config().planner()};
    if (!counter_->always_varies()) history.updates_before = updates_before(number, marks);
    const auto data = counter_->make(number, history.updates_before.value_or(0));
    history.warnings = surprises_of(*data);
    return {plan{data}, std::move(history)};
  }

  [[nodiscard]] epoch_view replay(const position& saved, const std::vector<limit_term>& earlier) const {
    const labelled_data now{planner_->input(), planner_->config()};
    epoch_rest rest{saved.epoch};
    const auto planner_for = [&](const labelled_data& then, const settings& config, bool is_mine) {
      return rest.planner_for(then.lengths, config, [&] {
        if (is_mine && config.planner() == now.config.planner() && then.lengths == now.lengths) return planner_;
        return plan_epochs(then.lengths, config);
      });
    };

    // A last record of no steps says only which planner was to go on.
    std::span<const record> records = saved.records;
    const bool at_start = records.empty() || records.back().steps == 0;
    const bool starts_alike =
        at_start && (records.empty() || same_but_for_planner(records.back().settings, identity_->saved()));
    if (at_start && !records.empty()) records = records.first(records.size() - 1);

    epoch_history history{identity_, saved.epoch};
    history.updates_before = saved.epoch == 0 ? 0 : saved.updates_before;
    if (!records.empty()) history.warnings = describe_change(records.back().settings, identity_->saved());
    if (is_over_elsewhere(saved)) {
      records = {};
      rest.finish(saved.step);
      history.earlier_updates = saved.finished_after.value();
      guess_updates_before(history, history.earlier_updates);
    }
    for (const record& taken : records) {
      const std::int64_t samples = taken.samples > 0 ? taken.samples : saved.samples;
      const labelled_data then = now.first(static_cast<std::size_t>(samples));
      const bool has_grown = then.lengths != now.lengths;
      rest.grow_to(then.lengths->size());
      const replayed found = replay_record(
          taken, saved.epoch, then.config, earlier, then.lengths->longest(),
          [&](const settings& config, bool is_mine) { return planner_for(then, config, is_mine); },
          history.updates_before.value_or(0) + history.earlier_updates);
      guess_updates_before(history, found.data->update_at(found.data->steps()));
      if (found.goes_on && &taken == &records.back() && !starts_alike && !has_grown) {
        history.warnings.clear();
        return going_on(*found.planned_by, plan{found.data, taken.steps}, std::move(history));
      }
      history.earlier.push_back({taken.settings, taken.steps, found.data->digest(), has_grown ? samples : 0});
      history.earlier_updates += found.data->update_at(taken.steps);
      rest.take(*found.planned_by, *found.data, taken.steps, taken.settings.options);
    }
    rest.grow_to(now.lengths->size());
    history.replanned = !rest.is_untouched() && !rest.is_empty();
    if (!history.updates_before && !counter_->always_varies()) history.updates_before = updates_before(saved.epoch, {});
    const std::int64_t version = at_start ? planner_at_start(saved, identity_->saved()) : now.config.planner();
    const auto planned_by = planner_for(now, with_planner(now.config, version), true);
    const std::int64_t updates = history.updates_before.value_or(0) + history.earlier_updates;
    return going_on(*planned_by, plan{planned_by->make(saved.epoch, updates)}, std::move(history));
  }

 private:
  /// What a mixture's draw may have come to against all that was promised.
  [[nodiscard]] std::vector<std::string> surprises_of(const plan_data& data) const {
    std::vector<std::string> found;
    if (data.copies_together > 0) {
      found.push_back(
          "some samples share a batch with copies of themselves, since they are drawn more often than "
          "there are batches to hold them; lower their source's share, or the budget");
    }
    const settings& config = planner_->config();
    const bool is_fixed = !config.options.update_samples && !can(config.kind, free_steps) && !config.ramps();
    if (data.drawn && is_fixed && data.first_step == 0 && data.steps() != steps_) {
      found.push_back(concat("this epoch's draw takes ", data.steps(), " steps, where others take ", steps_,
                             "; do not end it by a count, or set `tail` to drop"));
    }
    return found;
  }

  /// Whether the checkpoint's epoch was finished on other data, and so cannot be replayed and need not be. It refuses
  /// data on which the epoch cannot go on.
  [[nodiscard]] bool is_over_elsewhere(const position& saved) const {
    if (saved.streams) {
      throw checkpoint_error{checkpoint_fault::other_data,
                             "the checkpoint is from other data: it is from a stream, and this sampler has known "
                             "lengths; resume with the same kind of sampler"};
    }
    const position mine = identity_->start_of(0);
    const bool is_same =
        saved.samples == mine.samples && saved.axes == mine.axes && saved.fingerprint == mine.fingerprint;
    std::int64_t steps = 0;
    bool has_other_kin = false;
    for (const record& taken : saved.records) {
      steps += std::min(taken.steps, saved.step + 1);
      has_other_kin |= taken.settings.kept_apart != 0 && taken.settings.kept_apart != identity_->saved().kept_apart;
    }
    // Such an epoch is saved again without its records.
    if (saved.finished_after && (!is_same || has_other_kin || steps != saved.step)) return true;
    const bool is_between_epochs = saved.step == 0 && steps == 0 && saved.epoch > 0;
    if (!is_same && !is_between_epochs) check_has_grown(saved, {planner_->input(), planner_->config()});
    return false;
  }

  /// Releases 0.1 and 0.2 did not store the count, so the earlier epochs are taken to have been like this one.
  void guess_updates_before(epoch_history& history, std::int64_t each) const {
    if (history.updates_before || counter_->always_varies()) return;
    history.updates_before = each > 0 && history.epoch > most_updates / each ? most_updates : history.epoch * each;
  }

  [[nodiscard]] epoch_view going_on(const planner& planned_by, plan rest, epoch_history history) const {
    history.planner = planned_by.config().planner();
    for (std::string& surprise : surprises_of(data_of(rest))) history.warnings.push_back(std::move(surprise));
    if (history.planner != planner_->config().planner() && history.earlier.empty() && planned_by.steps() != steps()) {
      history.warnings.push_back(concat("this epoch is finished under planner ", history.planner, " in ",
                                        planned_by.steps(), " steps, but later ones take ", steps(), "; set planner=",
                                        history.planner, " to keep the number of steps and the earlier plans"));
    }
    return {std::move(rest), std::move(history)};
  }

  std::shared_ptr<const sampler_identity> identity_;
  std::shared_ptr<const epoch_planner> planner_;
  std::unique_ptr<const update_counter> counter_;
  std::int64_t steps_ = 0;
};

}  // namespace snugbatch::detail
