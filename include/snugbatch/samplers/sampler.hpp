#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/collect.hpp>
#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/planning/settings.hpp>
#include <snugbatch/samplers/argument_order.hpp>
#include <snugbatch/samplers/epoch_view.hpp>
#include <snugbatch/samplers/run_view.hpp>

namespace snugbatch {
namespace detail {
class sampler_engine;
}  // namespace detail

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
  [[nodiscard]] epoch_view epoch(std::int64_t number) const;

  /// The steps that remain of a checkpoint's epoch, from the planner that began it. Under other settings, such as
  /// another world size or budget, the samples not yet seen are planned afresh. Throws `checkpoint_error`.
  ///
  /// The checkpoint of a finished epoch is accepted on any data, and no steps remain. One from inside an epoch needs
  /// the same data, or data that has only grown at its end; the new samples then join the rest of the epoch.
  ///
  /// It plans the epoch again to get there, so a late checkpoint takes no longer than an early one.
  [[nodiscard]] epoch_view resume(const checkpoint& state) const { return replay(state, {}); }

  /// As above, for a checkpoint saved under a cost or time model of your own that this sampler no longer has. A
  /// checkpoint cannot store a function: it recognises one by its answers and by the plan that it gave. A change of
  /// budget alone does not need this.
  template <class Limits>
  [[nodiscard]] epoch_view resume(const checkpoint& state, const Limits& earlier_limits) const {
    return replay(state, detail::limit_set_of(earlier_limits).terms());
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

  /// This sampler for the epochs that follow one from `resume`. It counts on from the updates that were really taken,
  /// which a `ramp` and `total_updates` need after a change of ranks, limits or data. `epochs()` does so by itself.
  [[nodiscard]] sampler after(const epoch_view& resumed) const;

  /// How many times the optimiser runs in the first `count` epochs, exactly, also under a `ramp`: the length of a
  /// learning-rate schedule. Under a ramp, and in the random baseline, it has to plan the epochs that vary.
  [[nodiscard]] std::int64_t total_updates(std::int64_t count) const;

  /// The same for a run that goes on from a checkpoint: the updates taken until then, and those still to come.
  [[nodiscard]] std::int64_t total_updates(std::int64_t count, const checkpoint& from) const {
    return after(resume(from)).total_updates(count);
  }

  /// How many steps every epoch has, once any `ramp` is over. The random baseline and `update_samples` vary, and give
  /// the number for epoch 0.
  [[nodiscard]] std::int64_t steps() const noexcept;

  /// How many times the optimiser runs in every epoch, once any `ramp` is over. The random baseline varies, and gives
  /// the number for epoch 0.
  [[nodiscard]] std::int64_t updates() const noexcept;

  /// How this sampler forms its batches.
  [[nodiscard]] sampler_kind kind() const noexcept;
  /// The options that it was given.
  [[nodiscard]] const sampler_options& options() const noexcept;
  /// The lengths of all its samples.
  [[nodiscard]] const length_table& lengths() const noexcept;

  /// What a batch's time is taken to be, in words, and so what `figures::waste` is priced by. That is the model given
  /// to `balance_by`, else a cost of yours that grows with each of several axes, else the padded limit's cost, else the
  /// total under `max_total`, else count x longest.
  [[nodiscard]] std::string time_model() const;

  /// The longest length in each bucket, on the first axis, ascending. Empty if there are no buckets.
  [[nodiscard]] std::vector<double> bucket_edges() const;

  /// Says how much `oversize_policy::skip` leaves out, if a source is never drawn, and if batch-mates meet again more
  /// than `max_repeat` allows, or more often than not. The first epoch also gives these to `on_warning`.
  [[nodiscard]] std::vector<std::string> warnings() const;

  friend const detail::sampler_engine& engine_of(const sampler& planned) noexcept { return *planned.engine_; }

  /// For the library's own use.
  sampler(const std::shared_ptr<const length_table>& lengths, const detail::settings& config);

 private:
  [[nodiscard]] epoch_view replay(const checkpoint& state, const detail::term_list& earlier) const;
  [[nodiscard]] epoch_view told(epoch_view planned) const;

  std::shared_ptr<const detail::sampler_engine> engine_;
  std::array<detail::run_mark, 2> marks_{};  ///< The start and the end of the epoch that it comes `after`.
  detail::warning_teller teller_;
};

namespace detail {

template <class Samples, class Projection, class Limits>
[[nodiscard]] sampler make_sampler(sampler_kind kind, Samples&& samples, const Projection& projection,
                                   const Limits& limits, sampler_options&& options, order_function order = {}) {
  if constexpr (require_argument_order<Samples, Projection, Limits>()) {
    return {std::make_shared<const length_table>(collect_lengths(std::forward<Samples>(samples), projection)),
            known_length_settings(kind, limit_set_of(limits), std::move(options), std::move(order))};
  } else {
    return never_made<sampler>();
  }
}

/// The class behind `bucketing_sampler`, `packing_sampler` and the baselines. It adds only these constructors to
/// `sampler`.
template <sampler_kind Kind>
class sampler_of_kind : public sampler {
 public:
  /// `samples` is any range of lengths, each of them `length_like`. They are copied, unless you move in a
  /// `std::vector<double>` or a `length_table`.
  template <class Samples, class Limits>
  sampler_of_kind(Samples&& samples, const Limits& limits, sampler_options options = {})
      : sampler{make_sampler(Kind, std::forward<Samples>(samples), std::identity{}, limits, std::move(options))} {}

  /// `samples` is a range of anything, and `projection` is a function or a pointer to a member, such as
  /// `&Cut::duration`, that gives each one's length.
  template <class Samples, class Projection, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  sampler_of_kind(Samples&& samples, const Projection& projection, const Limits& limits, sampler_options options = {})
      : sampler{make_sampler(Kind, std::forward<Samples>(samples), projection, limits, std::move(options))} {}

  /// \cond
  // These only say what is wrong with the call.
  template <class Samples, class First, class Second, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  sampler_of_kind(Samples&&, const First&, const Second&, const Limits&, const sampler_options& = {})
      : sampler{never_made<sampler>()} {
    static_cast<void>(std::bool_constant<require_one_projection<Second>()>{});
  }

  template <class Samples, class Limits>
  sampler_of_kind(Samples&& samples, sampler_options options, const Limits& limits)
      : sampler{make_sampler(Kind, samples, options, limits, {})} {}

  template <class Samples>
  sampler_of_kind(Samples&& samples, sampler_options options)
      : sampler{make_sampler(Kind, samples, std::identity{}, options, {})} {}
  /// \endcond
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
      : sampler{detail::make_sampler(sampler_kind::custom, std::forward<Samples>(samples), projection, limits,
                                     std::move(options), std::move(order))} {}

  /// \cond
  // These only say what is wrong with the call.
  template <class Samples, class Second, class Third>
    requires detail::input_source<const Samples>
  custom_sampler(const Samples&, Second&&, const Third&, const sampler_options& = {})
      : sampler{detail::never_made<sampler>()} {
    constexpr bool order_is_first = !detail::input_source<const Samples>;
    static_assert(order_is_first, "snugbatch: give the order first, then the samples, then the limits");
  }

  template <class Samples, class First, class Second, class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  custom_sampler(const order_function&, Samples&&, const First&, const Second&, const Limits&,
                 const sampler_options& = {})
      : sampler{detail::never_made<sampler>()} {
    static_cast<void>(std::bool_constant<detail::require_one_projection<Second>()>{});
  }
  /// \endcond
};

/// A baseline to compare with. It fills batches from the longest sample down, and does not balance the ranks.
using sorted_sampler = detail::sampler_of_kind<sampler_kind::sorted>;
/// A baseline to compare with. It fills batches along a shuffle, and does not balance the ranks. Each epoch takes as
/// many steps as it happens to need.
using random_sampler = detail::sampler_of_kind<sampler_kind::random>;
/// A baseline to compare with. It fills batches in the order given, and does not balance the ranks.
using sequential_sampler = detail::sampler_of_kind<sampler_kind::sequential>;

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/samplers/sampler_impl.hpp>
#endif
