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

#include <snugbatch/checkpoint/replay.hpp>
#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/run_view.hpp>

namespace snugbatch {

/// Plans epochs from known lengths. It keeps no position and never changes, so copies are cheap and threads can share
/// one. Bad settings and bad samples throw here, before training starts.
class sampler {
 public:
  template <class Limits>
  sampler(sampler_kind kind, length_table lengths, const Limits& limits, sampler_options options = {})
      : sampler{std::make_shared<const length_table>(std::move(lengths)),
                detail::checked_settings(kind, detail::limit_set_of(limits), std::move(options))} {}

  /// The steps of one epoch.
  [[nodiscard]] epoch_view epoch(std::int64_t number) const {
    return {plan{planner_->make(detail::checked_epoch(number))}, {identity_, number, planner_->chosen().planner()}};
  }

  /// The steps that remain of a checkpoint's epoch, from the planner that began it. Under other settings, such as
  /// another world size or budget, the samples not yet seen are planned afresh. Throws `checkpoint_error`.
  [[nodiscard]] epoch_view resume(const checkpoint& state) const { return replay(position_of(state), {}); }

  /// As above, for a checkpoint saved under a cost or time model of your own that this sampler no longer has.
  template <class Limits>
  [[nodiscard]] epoch_view resume(const checkpoint& state, const Limits& earlier_limits) const {
    return replay(position_of(state), detail::limit_set_of(earlier_limits).terms());
  }

  /// The steps of the first `count` epochs in turn, or those that remain of them after a checkpoint. Each step also has
  /// `epoch()` and `state()`.
  template <class Self = sampler>
  [[nodiscard]] detail::run_view<Self> epochs(std::int64_t count, std::optional<checkpoint> from = std::nullopt) const {
    return {*this, count, std::move(from)};
  }

  /// The steps in every epoch; for the random baseline, in epoch 0.
  [[nodiscard]] std::int64_t steps() const noexcept { return planner_->steps(); }

  [[nodiscard]] sampler_kind kind() const noexcept { return planner_->chosen().kind; }
  [[nodiscard]] const sampler_options& options() const noexcept { return planner_->chosen().options; }
  [[nodiscard]] const length_table& lengths() const noexcept { return *planner_->input(); }

  /// What is balanced across ranks, in words.
  [[nodiscard]] std::string time_model() const { return planner_->chosen().limits->time_name(); }

  /// The longest length in each bucket, on the first axis, ascending. Empty if there are no buckets.
  [[nodiscard]] std::vector<double> bucket_edges() const {
    std::vector<double> edges;
    if (const detail::grouping* groups = planner_->groups()) {
      for (const detail::bucket& each : groups->buckets) edges.push_back(each.top[0]);
    }
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
  }

  /// Says so if the `max_repeat` that was asked for cannot be met.
  [[nodiscard]] std::vector<std::string> warnings() const {
    const std::optional<double> asked = options().max_repeat;
    if (!asked || !options().shuffle || planner_->groups() == nullptr) return {};
    const double rate = detail::expected_repeat_rate(*planner_->groups(), planner_->chosen().sizer(lengths().size()));
    return detail::missed_repeat(*asked, rate);
  }

  friend const detail::settings& settings_of(const sampler& planned) noexcept { return planned.planner_->chosen(); }

  /// For the library's own use.
  sampler(const std::shared_ptr<const length_table>& lengths, const detail::settings& chosen)
      : identity_{std::make_shared<const detail::sampler_identity>(lengths, chosen)} {
    detail::refuse_stream_options(chosen.options);
    if (!lengths->empty()) detail::check_samples(chosen, *lengths);
    planner_ = std::make_shared<const detail::planner>(lengths, chosen);
    if (steps() == 0 && !planner_->samples().table->empty()) {
      detail::throw_no_full_step(planner_->full_batches(), chosen.batches_per_update());
    }
  }

 private:
  void check_data(const detail::position& saved) const {
    const auto refuse = [](const auto&... difference) {
      throw checkpoint_error{checkpoint_fault::other_data, "the checkpoint is from other data: ", difference...,
                             "; give the same samples in the same order, or start a new epoch"};
    };
    const detail::position mine = identity_->start_of(0);
    if (saved.streams) refuse("it is from a stream, and this sampler has known lengths");
    if (saved.samples != mine.samples) refuse("it has ", saved.samples, " samples and this sampler has ", mine.samples);
    if (saved.axes != mine.axes) refuse("it has ", saved.axes, " axes and this sampler has ", mine.axes);
    if (saved.fingerprint != mine.fingerprint) refuse("the number of samples matches, but not all their lengths");
  }

  [[nodiscard]] epoch_view replay(const detail::position& saved, const std::vector<detail::limit_term>& earlier) const {
    check_data(saved);
    const detail::settings& mine = planner_->chosen();
    detail::plan_scope rest;
    const auto planner_for = [&](const detail::settings& chosen, bool is_mine) {
      if (is_mine && chosen.planner() == mine.planner() && !rest.subset) return planner_;
      return std::make_shared<const detail::planner>(planner_->input(), chosen, rest);
    };

    // A last record of no steps says only which planner was to go on.
    std::span<const detail::record> records = saved.records;
    const bool at_start = records.empty() || records.back().steps == 0;
    const bool starts_alike =
        at_start && (records.empty() || same_but_for_planner(records.back().settings, identity_->saved()));
    if (at_start && !records.empty()) records = records.first(records.size() - 1);

    detail::epoch_history history{identity_, saved.epoch};
    std::vector<bool> seen;
    for (const detail::record& taken : records) {
      const detail::replayed found = replay_record(taken, saved.epoch, mine, earlier, identity_->probe(), planner_for);
      if (found.goes_on && &taken == &records.back() && !starts_alike) {
        return going_on(*found.made_by, plan{found.data, taken.steps}, std::move(history));
      }
      history.earlier.push_back({taken.settings, taken.steps, found.data->digest()});
      rest.first_step += taken.steps;
      rest.subset = unseen_after(*found.data, taken.steps, true, seen);
    }
    history.replanned = rest.subset && !rest.subset->empty();
    if (!records.empty()) history.warnings = describe_change(records.back().settings, identity_->saved());
    const std::int64_t version = at_start ? planner_at_start(saved, identity_->saved()) : mine.planner();
    const auto made_by = planner_for(with_planner(mine, version), true);
    return going_on(*made_by, plan{made_by->make(saved.epoch)}, std::move(history));
  }

  [[nodiscard]] epoch_view going_on(const detail::planner& made_by, plan rest, detail::epoch_history history) const {
    history.planner = made_by.chosen().planner();
    if (history.planner != planner_->chosen().planner() && history.earlier.empty() && made_by.steps() != steps()) {
      history.warnings.push_back(detail::concat("this epoch is finished under planner ", history.planner, " in ",
                                                made_by.steps(), " steps, but later ones take ", steps(),
                                                "; set planner=", history.planner,
                                                " to keep the number of steps and the earlier plans"));
    }
    return {std::move(rest), std::move(history)};
  }

  std::shared_ptr<const detail::sampler_identity> identity_;
  std::shared_ptr<const detail::planner> planner_;
};

namespace detail {

/// A sampler of one kind, over any range of lengths, or of samples with a projection to their lengths.
template <sampler_kind Kind>
class sampler_of_kind : public sampler {
 public:
  template <class Samples, class Limits>
  sampler_of_kind(Samples&& samples, const Limits& limits, sampler_options options = {})
      : sampler{Kind, collect_lengths(std::forward<Samples>(samples), std::identity{}), limits, std::move(options)} {}

  template <class Samples, class Projection, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  sampler_of_kind(Samples&& samples, const Projection& projection, const Limits& limits, sampler_options options = {})
      : sampler{Kind, collect_lengths(std::forward<Samples>(samples), projection), limits, std::move(options)} {}
};

}  // namespace detail

/// Batches samples of similar length, at random within buckets, and balances each step across ranks.
using bucketing_sampler = detail::sampler_of_kind<sampler_kind::bucketing>;

/// Lays whole samples end to end under `max_total`, with no padding.
using packing_sampler = detail::sampler_of_kind<sampler_kind::packing>;

/// Fills batches along an order that you write, and does the rest as the bucketing sampler does.
class custom_sampler : public sampler {
 public:
  template <class Samples, class Limits>
  custom_sampler(order_function order, Samples&& samples, const Limits& limits, sampler_options options = {})
      : custom_sampler{std::move(order), std::forward<Samples>(samples), std::identity{}, limits, std::move(options)} {}

  template <class Samples, class Projection, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  custom_sampler(order_function order, Samples&& samples, const Projection& projection, const Limits& limits,
                 sampler_options options = {})
      : sampler{
            std::make_shared<const length_table>(detail::collect_lengths(std::forward<Samples>(samples), projection)),
            detail::checked_settings(sampler_kind::custom, detail::limit_set_of(limits), std::move(options),
                                     std::move(order))} {}
};

/// The baselines fill batches in one order and do not balance: longest first, shuffled, or as given.
using sorted_sampler = detail::sampler_of_kind<sampler_kind::sorted>;
using random_sampler = detail::sampler_of_kind<sampler_kind::random>;
using sequential_sampler = detail::sampler_of_kind<sampler_kind::sequential>;

}  // namespace snugbatch
