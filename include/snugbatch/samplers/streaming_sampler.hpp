#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/samplers/argument_order.hpp>
#include <snugbatch/samplers/run_view.hpp>
#include <snugbatch/streams/source_pass.hpp>

namespace snugbatch {

/// Batches any input range in one pass, endless ones included, holding at most `buffer_size` samples. It mixes samples
/// only within that buffer, so shuffle the source in each epoch.
///
/// It borrows an lvalue source and owns an rvalue. Samples are copied out of the source, or moved if they cannot be
/// copied; a container of those then lasts for one epoch.
///
/// Every epoch reads the source from its `begin()`, or under `steps` goes on where the one before it ended. It keeps
/// the shapes that `max_shapes` chose in an earlier one. A source that has a `set_epoch(number)` is given a new number
/// to shuffle by before each pass. A resume skips forward, unless the source is a sized random-access range or has a
/// `seek(position)` that sets where `begin()` starts.
template <class Source, class Projection = std::identity>
class streaming_sampler {
  static constexpr bool usable = detail::require_measurable<Source&, Projection>();
  using checked_source = std::conditional_t<usable, Source, std::vector<double>>;

 public:
  /// The type of the samples that its batches hold.
  using sample_type = detail::source_sample<checked_source>;

  /// For a source of the lengths themselves.
  template <class Limits>
  streaming_sampler(Source&& source, const Limits& limits, const sampler_options& options = {})
      : streaming_sampler{std::forward<Source>(source), Projection{}, limits, options} {}

  /// For a source of anything, with a `projection` that gives each sample's length.
  template <class Limits>
    requires(!std::same_as<Limits, sampler_options>)
  streaming_sampler(Source&& source, Projection projection, const Limits& limits, const sampler_options& options = {})
      : config_{detail::stream_settings(detail::limit_set_of(limits), options)},
        source_{new held{std::forward<Source>(source), std::move(projection)}} {}

  /// The steps of one epoch. Nothing is read until the first is asked for.
  [[nodiscard]] stream_epoch<sample_type> epoch(std::int64_t number) const {
    const auto after_earlier = detail::joins_epochs(config_) ? source_->memory.start_of(number) : std::nullopt;
    return after_earlier ? start(false, *after_earlier) : start(false, number, source_->memory.shapes_for(number));
  }

  /// The steps that remain of a checkpoint's epoch, under the same settings or others. It reads the source up to the
  /// checkpoint, and throws `checkpoint_error` if that replays differently. The checkpoint of a finished epoch reads
  /// nothing.
  [[nodiscard]] stream_epoch<sample_type> resume(const checkpoint& state) const { return start(true, state); }

  /// As above, for a checkpoint saved under a cost or time model of your own that this sampler no longer has.
  template <class Limits>
  [[nodiscard]] stream_epoch<sample_type> resume(const checkpoint& state, const Limits& earlier_limits) const {
    return start(true, state, detail::limit_set_of(earlier_limits).terms());
  }

  /// The steps of the first `count` epochs in turn, or those that remain of them after a checkpoint. Each step also has
  /// `epoch()` and `state()`.
  [[nodiscard]] auto epochs(std::int64_t count, std::optional<checkpoint> from = std::nullopt) const {
    check_rereading(count - (from ? from->epoch() : 0));
    return detail::run_view<streaming_sampler>{*this, count, std::move(from)};
  }

  /// As above, for a checkpoint that needs `earlier_limits`, as in `resume`.
  template <class Limits>
  [[nodiscard]] auto epochs(std::int64_t count, checkpoint from, const Limits& earlier_limits) const {
    check_rereading(count - from.epoch());
    const auto resumed = [earlier_limits](const streaming_sampler& planned, const checkpoint& state) {
      return planned.resume(state, earlier_limits);
    };
    return detail::run_view<streaming_sampler>{*this, count, std::move(from), resumed};
  }

  /// The options that it was given.
  [[nodiscard]] const sampler_options& options() const noexcept { return config_.options; }

  /// What is balanced across ranks, in words.
  [[nodiscard]] std::string time_model() const { return config_.limits->time_name(); }

 private:
  using held = detail::stream_source<Source, Projection>;

  void check_rereading(std::int64_t epochs) const {
    if (detail::restartable_source<Source> || epochs <= 1 || detail::joins_epochs(config_)) return;
    detail::throw_invalid_argument(
        "the source may be readable only once, which would leave later `epochs` empty; "
        "call epoch(e) for each, or give the source a seek(position)");
  }

  template <class... Start>
  [[nodiscard]] stream_epoch<sample_type> start(bool reads_now, const Start&... from) const {
    if constexpr (usable) {
      auto pass = std::make_shared<detail::source_pass<Source, Projection>>(source_, config_, from...);
      if (reads_now) pass->catch_up();
      return stream_epoch<sample_type>{std::move(pass)};
    } else {
      return {};
    }
  }

  detail::settings config_;
  std::shared_ptr<held> source_;
};

template <class Source, class Limits>
streaming_sampler(Source&&, const Limits&, const sampler_options& = {})
    -> streaming_sampler<detail::source_if_in_order<Source, std::identity, Limits>>;

template <class Source, class Projection, class Limits>
  requires(!std::same_as<Limits, sampler_options>)
streaming_sampler(Source&&, Projection, const Limits&, const sampler_options& = {})
    -> streaming_sampler<detail::source_if_in_order<Source, Projection, Limits>, Projection>;

/// \cond
// The rest only says what is wrong with a call.
template <class Source, class First, class Second, class Limits>
  requires(!std::same_as<Limits, sampler_options>)
streaming_sampler(Source&&, First, Second, const Limits&, const sampler_options& = {})
    -> streaming_sampler<detail::refused_call<Source, Second, Limits, true>>;

template <class Source, class Limits>
streaming_sampler(Source&&, sampler_options, const Limits&)
    -> streaming_sampler<detail::source_if_in_order<Source, sampler_options, Limits>>;

template <class Source, class Second, class Limits, bool HasExtra, class Projection>
class streaming_sampler<detail::refused_call<Source, Second, Limits, HasExtra>, Projection>
    : public streaming_sampler<std::vector<double>> {
  static_assert(!detail::refused_call<Source, Second, Limits, HasExtra>::complain());

 public:
  using any = detail::anything;
  streaming_sampler(any, any, const sampler_options& = {});
  streaming_sampler(any, any, any, const sampler_options& = {});
  streaming_sampler(any, any, any, any, const sampler_options& = {});
  streaming_sampler(any, const sampler_options&, any);
};
/// \endcond

}  // namespace snugbatch
