#pragma once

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
#include <snugbatch/samplers/warnings.hpp>

namespace snugbatch::detail {

/// What a `sampler` of known lengths holds and does.
class sampler_engine {
 public:
  sampler_engine(const std::shared_ptr<const length_table>& lengths, const settings& config)
      : identity_{std::make_shared<const sampler_identity>(lengths, config)} {
    check_known_lengths(config, *lengths);
    planner_ = plan_epochs(lengths, config);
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

  [[nodiscard]] epoch_view epoch(std::int64_t number) const {
    const auto data = planner_->for_epoch(checked_epoch(number))->make(number);
    return {plan{data}, {identity_, number, planner_->config().planner(), {}, false, surprises_of(*data)}};
  }

  [[nodiscard]] epoch_view replay(const position& saved, const std::vector<limit_term>& earlier) const {
    check_data(saved);
    const settings& mine = planner_->config();
    epoch_rest rest{saved.epoch};
    const auto planner_for = [&](const settings& config, bool is_mine) {
      return rest.planner_for(planner_->input(), config, [&] {
        if (is_mine && config.planner() == mine.planner()) return planner_;
        return plan_epochs(planner_->input(), config);
      });
    };

    // A last record of no steps says only which planner was to go on.
    std::span<const record> records = saved.records;
    const bool at_start = records.empty() || records.back().steps == 0;
    const bool starts_alike =
        at_start && (records.empty() || same_but_for_planner(records.back().settings, identity_->saved()));
    if (at_start && !records.empty()) records = records.first(records.size() - 1);

    epoch_history history{identity_, saved.epoch};
    for (const record& taken : records) {
      const replayed found = replay_record(taken, saved.epoch, mine, earlier, identity_->probe(), planner_for);
      if (found.goes_on && &taken == &records.back() && !starts_alike) {
        return going_on(*found.planned_by, plan{found.data, taken.steps}, std::move(history));
      }
      history.earlier.push_back({taken.settings, taken.steps, found.data->digest()});
      history.earlier_updates += found.data->update_at(taken.steps);
      rest.take(*found.planned_by, *found.data, taken.steps, taken.settings.options);
    }
    history.replanned = !rest.is_untouched() && !rest.is_empty();
    if (!records.empty()) history.warnings = describe_change(records.back().settings, identity_->saved());
    const std::int64_t version = at_start ? planner_at_start(saved, identity_->saved()) : mine.planner();
    const auto planned_by = planner_for(with_planner(mine, version), true);
    return going_on(*planned_by, plan{planned_by->make(saved.epoch)}, std::move(history));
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
    const bool is_fixed = !config.options.update_samples && !can(config.kind, free_steps);
    if (data.drawn && is_fixed && data.first_step == 0 && data.steps() != steps_) {
      found.push_back(concat("this epoch's draw takes ", data.steps(), " steps, where others take ", steps_,
                             "; do not end it by a count, or set `tail` to drop"));
    }
    return found;
  }

  void check_data(const position& saved) const {
    const auto refuse = [](const auto&... difference) {
      throw checkpoint_error{checkpoint_fault::other_data, "the checkpoint is from other data: ", difference...,
                             "; give the same samples in the same order, or start a new epoch"};
    };
    const position mine = identity_->start_of(0);
    if (saved.streams) refuse("it is from a stream, and this sampler has known lengths");
    if (saved.samples != mine.samples) refuse("it has ", saved.samples, " samples and this sampler has ", mine.samples);
    if (saved.axes != mine.axes) refuse("it has ", saved.axes, " axes and this sampler has ", mine.axes);
    if (saved.fingerprint != mine.fingerprint)
      refuse("the number of samples matches, but not all their lengths or labels");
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
  std::int64_t steps_ = 0;
};

}  // namespace snugbatch::detail
