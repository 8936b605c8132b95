#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/streams/epoch_memory.hpp>
#include <snugbatch/streams/stream_epoch.hpp>

namespace snugbatch::detail {

/// A source, borrowed if `Source` is a reference and else owned.
template <class Source, class Projection>
struct stream_source {
  Source range;
  Projection projection;
  bool emptied = false;    ///< Samples that cannot be copied have been moved out of it.
  bool has_given = false;  ///< Kept only for a source that may be readable just once.
  epoch_memory memory{};
  warning_teller teller{};

  /// Such a source cannot be read up to an epoch's end again, so the next epoch takes over from there.
  struct rest {
    std::shared_ptr<stream_remains> planned;
    std::vector<std::optional<source_sample<Source>>> samples;
    source_iterator<Source> at;
    bool used = false;
  };
  std::unique_ptr<rest> left{};
};

template <class Source, class Projection>
class source_pass final : public stream_pass<source_sample<Source>> {
  using sample = source_sample<Source>;
  using buffer_type = typename stream_pass<sample>::buffer_type;
  using rest = typename stream_source<Source, Projection>::rest;
  static constexpr bool moves_out = !std::constructible_from<sample, source_reference<Source>>;

 public:
  template <class... Start>
  source_pass(std::shared_ptr<stream_source<Source, Projection>> source, const settings& config, const Start&... start)
      : stream_pass<sample>{source->teller, config, start...}, source_{std::move(source)} {}

 private:
  void open(std::int64_t position, std::optional<std::int64_t> pass) {
    if constexpr (moves_out && (multi_pass_source<Source> || starts_again<std::remove_cvref_t<Source>>)) {
      if (std::exchange(source_->emptied, true)) {
        throw_invalid_argument(
            "the samples cannot be copied, and an earlier pass moved them out of the source; make a "
            "new sampler for each epoch, or give a source that makes its samples afresh");
      }
    }
    if constexpr (can_seek) source_->range.seek(position);
    at_.emplace(begin_pass(source_->range, pass));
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

  void ended() override {
    const stream_planner& planner = this->planner();
    if (!planner.config().options.steps || this->is_measured()) return;
    source_->memory.note_end(planner.log().last_state());
    if constexpr (!restartable_source<Source>) {
      if (std::shared_ptr<stream_remains> remains = at_ ? planner.remains() : nullptr) {
        source_->left.reset(new rest{std::move(remains), this->take_rest(), std::move(*at_), used_});
      }
    }
  }

  void begin(stream_planner& planner, buffer_type& buffer) {
    if constexpr (requires { source_->range.mixture_fingerprint(); }) {
      planner.source_mixes(source_->range.mixture_fingerprint());
    }
    if constexpr (!restartable_source<Source>) {
      planner.source_cannot_restart();
      const std::unique_ptr<rest> left = std::move(source_->left);
      if (left && planner.is_behind()) {
        planner.take_over(std::move(*left->planned));
        buffer = std::move(left->samples);
        at_.emplace(std::move(left->at));
        used_ = left->used;
        return;
      }
      if (source_->has_given && planner.is_behind()) planner.begin_afresh();
    }
    const std::int64_t start = can_seek || can_jump ? planner.first_needed() : 0;
    open(start, planner.pass());
    planner.seek(start);
  }

  void read(stream_planner& planner, buffer_type& buffer) override {
    if (planner.rounds() != rounds_seen_ && !this->is_measured()) {
      rounds_seen_ = planner.rounds();
      source_->memory.note_shapes(planner.epoch(), planner.log().shapes());
    }
    if (planner.wants_restart()) {
      if constexpr (!restartable_source<Source>) {
        throw_invalid_argument(
            "this rank's shard has ended and cannot be read again, which would leave the other ranks "
            "waiting; with `sharded`, give an endless source or one that can restart, or lower `steps`");
      }
      planner.restart();
      open(0, planner.pass());
    }
    if (!at_) begin(planner, buffer);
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

}  // namespace snugbatch::detail
