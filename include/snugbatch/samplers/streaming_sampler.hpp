#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/samplers/run_view.hpp>
#include <snugbatch/streams/stream_epoch.hpp>

namespace snugbatch {
namespace detail {

/// The shapes that `max_shapes` has chosen, which later epochs keep. Epochs may run on several threads.
class shape_memory {
 public:
  [[nodiscard]] std::vector<padded_shape> for_epoch(std::int64_t epoch) const {
    const std::scoped_lock lock{mutex_};
    return epoch > chosen_in_ ? shapes_ : std::vector<padded_shape>{};
  }

  void note(std::int64_t epoch, const std::vector<padded_shape>& shapes) {
    const std::scoped_lock lock{mutex_};
    if (shapes.empty() || shapes == shapes_) return;
    shapes_ = shapes;
    chosen_in_ = epoch;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<padded_shape> shapes_;
  std::int64_t chosen_in_ = 0;
};

/// A source, borrowed if `Source` is a reference and else owned.
template <class Source, class Projection>
struct stream_source {
  Source range;
  Projection projection;
  bool emptied = false;    ///< Samples that cannot be copied have been moved out of it.
  bool has_given = false;  ///< Kept only for a source that may be readable just once.
  shape_memory shapes{};
};

template <class Source, class Projection>
class source_pass final : public stream_pass<source_sample<Source>> {
  using sample = source_sample<Source>;
  static constexpr bool moves_out = !std::constructible_from<sample, source_reference<Source>>;

 public:
  template <class... Start>
  source_pass(std::shared_ptr<stream_source<Source, Projection>> source, const settings& chosen, const Start&... start)
      : stream_pass<sample>{chosen, start...}, source_{std::move(source)} {}

 private:
  void open(std::int64_t position) {
    if constexpr (moves_out && (multi_pass_source<Source> || starts_again<std::remove_cvref_t<Source>>)) {
      if (std::exchange(source_->emptied, true)) {
        throw_invalid_argument(
            "the samples cannot be copied, and an earlier pass moved them out of the source; make a "
            "new sampler for each epoch, or give a source that makes its samples afresh");
      }
    }
    if constexpr (can_seek) source_->range.seek(position);
    at_.emplace(begin_of(source_->range));
    used_ = false;
    if constexpr (!restartable_source<Source>) {
      if (source_->has_given && *at_ == end_of(source_->range)) {
        at_.reset();
        throw_invalid_argument(
            "the source is empty now that it has been read before, so it can be read only once; give a source that "
            "starts again, or make a new sampler for each epoch");
      }
    }
    if constexpr (!can_seek && can_jump) {
      *at_ += static_cast<decltype(*at_ - *at_)>(std::min(position, size_of(source_->range)));
    }
  }

  void read(stream_planner& planner, typename stream_pass<sample>::buffer_type& buffer) override {
    if (planner.rounds() != rounds_seen_ && !this->is_measured()) {
      rounds_seen_ = planner.rounds();
      source_->shapes.note(planner.epoch(), planner.log().shapes());
    }
    if (planner.wants_restart()) {
      if constexpr (!restartable_source<Source>) {
        throw_invalid_argument(
            "this rank's shard has ended and cannot be read again, which would leave the other ranks "
            "waiting; with `sharded`, give an endless source or one that can restart, or lower `steps`");
      }
      open(0);
      planner.restart();
    }
    if (!at_) {
      const std::int64_t start = can_seek || can_jump ? planner.first_needed() : 0;
      open(start);
      planner.seek(start);
    }
    auto& at = at_.value();
    while (planner.wants_more()) {
      if (used_) ++at;  // Not sooner: the next sample may be slow to come, or fail.
      used_ = false;
      if (at == end_of(source_->range)) return;
      auto&& item = *at;
      const std::uint32_t slot = planner.push(as_lengths(std::invoke(std::as_const(source_->projection), item)));
      used_ = true;
      if constexpr (!restartable_source<Source>) source_->has_given = true;
      if (slot == no_slot) continue;
      if (slot == buffer.size()) buffer.emplace_back();
      if constexpr (moves_out) {
        buffer[slot].emplace(std::move(item));  // NOLINT(bugprone-move-forwarding-reference): it cannot be copied.
      } else {
        buffer[slot].emplace(std::forward<decltype(item)>(item));
      }
    }
  }

  static constexpr bool can_seek = seekable_source<Source>;
  static constexpr bool can_jump = indexed_source<Source>;

  std::shared_ptr<stream_source<Source, Projection>> source_;
  std::optional<source_iterator<Source>> at_;
  bool used_ = false;
  std::int64_t rounds_seen_ = 0;
};

}  // namespace detail

/// Batches any input range in one pass, endless ones included, holding at most `buffer_size` samples. It mixes samples
/// only within that buffer, so shuffle the source in each epoch.
///
/// It borrows an lvalue source and owns an rvalue. Samples are copied out of the source, or moved if they cannot be
/// copied; a container of those then lasts for one epoch.
///
/// Every epoch reads the source from its `begin()`, and keeps the shapes that `max_shapes` chose in an earlier one. A
/// resume skips forward, unless the source is a sized random-access range or has a `seek(position)` that sets where
/// `begin()` starts.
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
      : settings_{detail::stream_settings(detail::limit_set_of(limits), options)},
        source_{new held{std::forward<Source>(source), std::move(projection)}} {}

  /// The steps of one epoch. Nothing is read until the first is asked for.
  [[nodiscard]] stream_epoch<sample_type> epoch(std::int64_t number) const {
    return start(number, source_->shapes.for_epoch(number));
  }

  /// The steps that remain of a checkpoint's epoch, under the same settings or others. It reads the source up to the
  /// checkpoint, and throws `checkpoint_error` if that replays differently. The checkpoint of a finished epoch reads
  /// nothing.
  [[nodiscard]] stream_epoch<sample_type> resume(const checkpoint& state) const { return start(state); }

  /// As above, for a checkpoint saved under a cost or time model of your own that this sampler no longer has.
  template <class Limits>
  [[nodiscard]] stream_epoch<sample_type> resume(const checkpoint& state, const Limits& earlier_limits) const {
    return start(state, detail::limit_set_of(earlier_limits).terms());
  }

  /// The steps of the first `count` epochs in turn, or those that remain of them after a checkpoint. Each step also has
  /// `epoch()` and `state()`.
  [[nodiscard]] auto epochs(std::int64_t count, std::optional<checkpoint> from = std::nullopt) const {
    if constexpr (!detail::restartable_source<Source>) {
      if (count - (from ? from->epoch() : 0) > 1) {
        detail::throw_invalid_argument(
            "the source may be readable only once, which would leave later `epochs` empty; "
            "call epoch(e) for each, or give the source a seek(position)");
      }
    }
    return detail::run_view<streaming_sampler>{*this, count, std::move(from)};
  }

  /// The options that it was given.
  [[nodiscard]] const sampler_options& options() const noexcept { return settings_.options; }

  /// What is balanced across ranks, in words.
  [[nodiscard]] std::string time_model() const { return settings_.limits->time_name(); }

 private:
  using held = detail::stream_source<Source, Projection>;

  template <class... Start>
  [[nodiscard]] stream_epoch<sample_type> start(const Start&... from) const {
    if constexpr (usable) {
      auto pass = std::make_shared<detail::source_pass<Source, Projection>>(source_, settings_, from...);
      pass->catch_up();
      return stream_epoch<sample_type>{std::move(pass)};
    } else {
      return {};
    }
  }

  detail::settings settings_;
  std::shared_ptr<held> source_;
};

template <class Source, class Limits>
streaming_sampler(Source&&, const Limits&, const sampler_options& = {}) -> streaming_sampler<Source>;

template <class Source, class Projection, class Limits>
  requires(!std::same_as<Limits, sampler_options>)
streaming_sampler(Source&&, Projection, const Limits&, const sampler_options& = {})
    -> streaming_sampler<Source, Projection>;

}  // namespace snugbatch
