#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/epoch_rest.hpp>
#include <snugbatch/checkpoint/replay.hpp>
#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/run_view.hpp>
#include <snugbatch/samplers/warnings.hpp>

namespace snugbatch {

/// Plans epochs from lengths that are known up front. No batch is over budget, each sample comes once an epoch, and all
/// ranks take the same number of steps without talking to each other. Most programs make one through
/// `bucketing_sampler` or `packing_sampler`.
///
/// A sampler keeps no position and never changes, so copies are cheap and threads can share one. It takes up to
/// 4,000,000,000 samples. Bad settings throw `std::invalid_argument` and bad samples `sample_error`, both here, before
/// training starts.
class sampler {
 public:
  /// Chooses the kind of sampler at run time. `runtime_limits` does the same for the limits.
  template <class Limits>
  sampler(sampler_kind kind, length_table lengths, const Limits& limits, sampler_options options = {})
      : sampler{std::make_shared<const length_table>(std::move(lengths)),
                detail::known_length_settings(kind, detail::limit_set_of(limits), std::move(options))} {}

  /// Plans one epoch, counted from 0, for all ranks. The same lengths, settings and number give the same plan in every
  /// process.
  [[nodiscard]] epoch_view epoch(std::int64_t number) const {
    const auto data = planner_->for_epoch(detail::checked_epoch(number))->make(number);
    return {plan{data}, {identity_, number, planner_->config().planner(), {}, false, surprises_of(*data)}};
  }

  /// The steps that remain of a checkpoint's epoch, from the planner that began it. Under other settings, such as
  /// another world size or budget, the samples not yet seen are planned afresh. Throws `checkpoint_error`.
  ///
  /// It plans the epoch again to get there, so a late checkpoint takes no longer than an early one.
  [[nodiscard]] epoch_view resume(const checkpoint& state) const { return replay(position_of(state), {}); }

  /// As above, for a checkpoint saved under a cost or time model of your own that this sampler no longer has. A
  /// checkpoint cannot store a function: it recognises one by its answers and by the plan that it gave. A change of
  /// budget alone does not need this.
  template <class Limits>
  [[nodiscard]] epoch_view resume(const checkpoint& state, const Limits& earlier_limits) const {
    return replay(position_of(state), detail::limit_set_of(earlier_limits).terms());
  }

  /// A single-pass view of the steps of the first `count` epochs in turn, or of those that remain of them after a
  /// checkpoint. Each step also has `epoch()` and `state()`.
  template <class Self = sampler>
  [[nodiscard]] detail::run_view<Self> epochs(std::int64_t count, std::optional<checkpoint> from = std::nullopt) const {
    return {*this, count, std::move(from)};
  }

  /// As above, for a checkpoint that needs `earlier_limits`, as in `resume`.
  template <class Limits, class Self = sampler>
  [[nodiscard]] detail::run_view<Self> epochs(std::int64_t count, checkpoint from, const Limits& earlier_limits) const {
    return {*this, count, std::move(from), [earlier_limits](const Self& planned, const checkpoint& state) {
              return planned.resume(state, earlier_limits);
            }};
  }

  /// How many steps every epoch has. The random baseline and `update_samples` vary, and give the number for epoch 0.
  [[nodiscard]] std::int64_t steps() const noexcept { return steps_; }

  /// How many times the optimiser runs in every epoch. The random baseline varies, and gives the number for epoch 0.
  [[nodiscard]] std::int64_t updates() const noexcept { return planner_->steps() / options().accumulate; }

  /// How this sampler forms its batches.
  [[nodiscard]] sampler_kind kind() const noexcept { return planner_->config().kind; }
  /// The options that it was given.
  [[nodiscard]] const sampler_options& options() const noexcept { return planner_->config().options; }
  /// The lengths of all its samples.
  [[nodiscard]] const length_table& lengths() const noexcept { return *planner_->input(); }

  /// What a batch's time is taken to be, in words, and so what `figures::waste` is priced by. That is the model given
  /// to `balance_by`, else a cost of yours that grows with each of several axes, else the padded limit's cost, else the
  /// total under `max_total`, else count x longest.
  [[nodiscard]] std::string time_model() const { return planner_->config().limits->time_name(lengths().axes()); }

  /// The longest length in each bucket, on the first axis, ascending. Empty if there are no buckets.
  [[nodiscard]] std::vector<double> bucket_edges() const {
    std::vector<double> edges;
    if (const detail::grouping* groups = planner_->usual().groups()) {
      for (const detail::bucket& each : groups->buckets) edges.push_back(each.top[0]);
    }
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
  }

  /// Says how much `oversize_policy::skip` leaves out, if a source is never drawn, and if batch-mates meet again more
  /// than `max_repeat` allows, or more often than not.
  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> found = detail::warnings_of_losses(*planner_);
    for (std::string& repeats : detail::warnings_of_repeats(planner_->usual())) found.push_back(std::move(repeats));
    return found;
  }

  friend const detail::settings& settings_of(const sampler& planned) noexcept { return planned.planner_->config(); }

  friend const detail::epoch_planner& planner_of(const sampler& planned) noexcept { return *planned.planner_; }

  /// For the library's own use.
  sampler(const std::shared_ptr<const length_table>& lengths, const detail::settings& config)
      : identity_{std::make_shared<const detail::sampler_identity>(lengths, config)} {
    detail::check_mixture(config);
    detail::check_labels(config.options.source_labels, lengths->size(), "source_labels");
    detail::check_labels(config.options.partition, lengths->size(), "partition");
    detail::check_labels(config.options.keep_apart, lengths->size(), "keep_apart");
    detail::check_keep_apart(config);
    detail::check_partition(config, static_cast<bool>(config.options.partition));
    if (!lengths->empty()) detail::check_samples(config, *lengths);
    planner_ = std::make_shared<const detail::epoch_planner>(lengths, config);
    const detail::planner& usual = planner_->usual();
    if (planner_->steps() == 0 && !usual.samples().table->empty()) {
      if (!config.options.update_samples) detail::throw_no_full_step(usual.full_batches(), config.batches_per_update());
      throw detail::refusal{detail::refusal_reason::no_full_step, "`tail` drop leaves no step: there are ",
                            usual.samples().table->size(),        " samples and `update_samples` is ",
                            *config.options.update_samples,       "; set `tail` to split"};
    }
    detail::check_empty_samples(usual);
    const bool varies =
        config.options.update_samples || (config.mixes() && detail::can(config.kind, detail::free_steps));
    steps_ = varies ? planner_->for_epoch(0)->make(0)->steps() : planner_->steps();
  }

 private:
  /// What a mixture's draw may have come to against all that was promised.
  [[nodiscard]] std::vector<std::string> surprises_of(const detail::plan_data& data) const {
    std::vector<std::string> found;
    if (data.copies_together > 0) {
      found.push_back(
          "some samples share a batch with copies of themselves, since they are drawn more often than "
          "there are batches to hold them; lower their source's share, or the budget");
    }
    const bool is_fixed = !options().update_samples && !detail::can(kind(), detail::free_steps);
    if (data.drawn && is_fixed && data.first_step == 0 && data.steps() != steps_) {
      found.push_back(detail::concat("this epoch's draw takes ", data.steps(), " steps, where others take ", steps_,
                                     "; do not end it by a count, or set `tail` to drop"));
    }
    return found;
  }

  void check_data(const detail::position& saved) const {
    const auto refuse = [](const auto&... difference) {
      throw checkpoint_error{checkpoint_fault::other_data, "the checkpoint is from other data: ", difference...,
                             "; give the same samples in the same order, or start a new epoch"};
    };
    const detail::position mine = identity_->start_of(0);
    if (saved.streams) refuse("it is from a stream, and this sampler has known lengths");
    if (saved.samples != mine.samples) refuse("it has ", saved.samples, " samples and this sampler has ", mine.samples);
    if (saved.axes != mine.axes) refuse("it has ", saved.axes, " axes and this sampler has ", mine.axes);
    if (saved.fingerprint != mine.fingerprint)
      refuse("the number of samples matches, but not all their lengths or labels");
  }

  [[nodiscard]] epoch_view replay(const detail::position& saved, const std::vector<detail::limit_term>& earlier) const {
    check_data(saved);
    const detail::settings& mine = planner_->config();
    detail::epoch_rest rest{saved.epoch};
    const auto planner_for = [&](const detail::settings& config, bool is_mine) {
      return rest.planner_for(planner_->input(), config, [&] {
        if (is_mine && config.planner() == mine.planner()) return planner_;
        return std::make_shared<const detail::epoch_planner>(planner_->input(), config);
      });
    };

    // A last record of no steps says only which planner was to go on.
    std::span<const detail::record> records = saved.records;
    const bool at_start = records.empty() || records.back().steps == 0;
    const bool starts_alike =
        at_start && (records.empty() || same_but_for_planner(records.back().settings, identity_->saved()));
    if (at_start && !records.empty()) records = records.first(records.size() - 1);

    detail::epoch_history history{identity_, saved.epoch};
    for (const detail::record& taken : records) {
      const detail::replayed found = replay_record(taken, saved.epoch, mine, earlier, identity_->probe(), planner_for);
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

  [[nodiscard]] epoch_view going_on(const detail::planner& planned_by, plan rest, detail::epoch_history history) const {
    history.planner = planned_by.config().planner();
    for (std::string& surprise : surprises_of(data_of(rest))) history.warnings.push_back(std::move(surprise));
    if (history.planner != planner_->config().planner() && history.earlier.empty() && planned_by.steps() != steps()) {
      history.warnings.push_back(detail::concat("this epoch is finished under planner ", history.planner, " in ",
                                                planned_by.steps(), " steps, but later ones take ", steps(),
                                                "; set planner=", history.planner,
                                                " to keep the number of steps and the earlier plans"));
    }
    return {std::move(rest), std::move(history)};
  }

  std::shared_ptr<const detail::sampler_identity> identity_;
  std::shared_ptr<const detail::epoch_planner> planner_;
  std::int64_t steps_ = 0;
};

namespace detail {

/// The class behind `bucketing_sampler`, `packing_sampler` and the baselines. It adds only these constructors to
/// `sampler`.
template <sampler_kind Kind>
class sampler_of_kind : public sampler {
 public:
  /// `samples` is any range of lengths, each of them `length_like`. They are copied, unless you move in a
  /// `std::vector<double>` or a `length_table`.
  template <class Samples, class Limits>
  sampler_of_kind(Samples&& samples, const Limits& limits, sampler_options options = {})
      : sampler{Kind, collect_lengths(std::forward<Samples>(samples), std::identity{}), limits, std::move(options)} {}

  /// `samples` is a range of anything, and `projection` is a function or a pointer to a member, such as
  /// `&Cut::duration`, that gives each one's length.
  template <class Samples, class Projection, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  sampler_of_kind(Samples&& samples, const Projection& projection, const Limits& limits, sampler_options options = {})
      : sampler{Kind, collect_lengths(std::forward<Samples>(samples), projection), limits, std::move(options)} {}
};

}  // namespace detail

/// The sampler for padded batches. It sorts the samples into buckets of similar length, draws batches at random within
/// each, and gives the ranks of a step batches that take about the same time.
///
/// Make one as `bucketing_sampler{lengths, limits, options}`, or with a projection after the samples. Its members are
/// those of `sampler`.
using bucketing_sampler = detail::sampler_of_kind<sampler_kind::bucketing>;

/// The sampler for batches with no padding. It lays whole samples end to end under `max_total`, and `max_count` if you
/// give one, in about the fewest steps possible. Nothing is truncated. With several axes, each needs a `max_total` of
/// its own. It is made and used as `bucketing_sampler` is.
using packing_sampler = detail::sampler_of_kind<sampler_kind::packing>;

/// Fills batches along an order that you write, and does the rest as the bucketing sampler does. It has no buckets, so
/// it refuses `buckets`, `max_repeat` and `max_shapes`.
///
/// A checkpoint cannot store the order. It resumes on any world size and budget, but under another order it is refused
/// as `checkpoint_fault::other_cost`.
class custom_sampler : public sampler {
 public:
  /// `samples` is any range of lengths.
  template <class Samples, class Limits>
  custom_sampler(order_function order, Samples&& samples, const Limits& limits, sampler_options options = {})
      : custom_sampler{std::move(order), std::forward<Samples>(samples), std::identity{}, limits, std::move(options)} {}

  /// `samples` is a range of anything, and `projection` gives each one's length.
  template <class Samples, class Projection, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  custom_sampler(order_function order, Samples&& samples, const Projection& projection, const Limits& limits,
                 sampler_options options = {})
      : sampler{
            std::make_shared<const length_table>(detail::collect_lengths(std::forward<Samples>(samples), projection)),
            detail::known_length_settings(sampler_kind::custom, detail::limit_set_of(limits), std::move(options),
                                          std::move(order))} {}
};

/// A baseline to compare with. It fills batches from the longest sample down, and does not balance the ranks.
using sorted_sampler = detail::sampler_of_kind<sampler_kind::sorted>;
/// A baseline to compare with. It fills batches along a shuffle, and does not balance the ranks. Each epoch takes as
/// many steps as it happens to need.
using random_sampler = detail::sampler_of_kind<sampler_kind::random>;
/// A baseline to compare with. It fills batches in the order given, and does not balance the ranks.
using sequential_sampler = detail::sampler_of_kind<sampler_kind::sequential>;

}  // namespace snugbatch
