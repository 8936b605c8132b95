#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/planning/epoch_planner.hpp>

namespace snugbatch::detail {

/// What is left of an epoch of known lengths, as a checkpoint's records are replayed in turn.
class epoch_rest {
 public:
  explicit epoch_rest(std::int64_t epoch) noexcept : epoch_{epoch} {}

  [[nodiscard]] bool is_whole() const noexcept { return !left_; }
  [[nodiscard]] bool is_empty() const noexcept { return left_ && left_->empty(); }

  /// Where the mixture has changed, as many samples as its epoch still lacks are drawn anew. `own` plans whole epochs
  /// under `chosen`, and is called only if that is needed.
  template <class Own>
  [[nodiscard]] std::shared_ptr<const planner> planner_for(const std::shared_ptr<const length_table>& input,
                                                           const settings& chosen, const Own& own) {
    offered_ = whole_;
    if (is_whole()) return own()->for_epoch(epoch_);
    plan_scope scope{.subset = left_, .first_step = steps_, .whole = whole_};
    if (mixes_as_before(chosen.options) || is_empty()) {
      return chosen.mixes() ? own()->for_samples(scope) : std::make_shared<const planner>(input, chosen, scope);
    }
    if (!chosen.mixes()) {
      index_vector unseen = first_indices(input->size());
      std::erase_if(unseen, [&](std::uint32_t sample) { return times_seen_[sample] > 0; });
      return std::make_shared<const planner>(input, chosen,
                                             plan_scope{.subset = share(std::move(unseen)), .first_step = steps_});
    }
    const auto whole_epochs = own();
    const mixture& mixed = whole_epochs->mixed().value();
    if (chosen.rules().mixes_by_settings) {
      const std::uint64_t salt = mix(static_cast<std::uint64_t>(epoch_), static_cast<std::uint64_t>(steps_));
      offered_ = share(mixed.draw_afresh(std::max<std::int64_t>(mixed.epoch_samples() - samples_, 0), salt));
    } else if (whole_ && mixed.draw(epoch_) == *whole_) {  // The same shares, written another way.
      return whole_epochs->for_samples(scope);
    } else {
      offered_ = share(mixed.draw_rest(epoch_, times_seen_));
    }
    scope.subset = scope.whole = offered_;
    return whole_epochs->for_samples(scope);
  }

  /// Takes a plan's first `steps`. If those are all, nothing is left: what it dropped or skipped does not come back.
  void take(const planner& made_by, const plan_data& data, std::int64_t steps, const sampler_options& options) {
    times_seen_.resize(data.lengths->size(), 0);
    index_vector now(data.lengths->size(), 0);
    for_each_seen(data, steps, [&](std::uint32_t sample) { ++now[sample], ++times_seen_[sample], ++samples_; });
    index_vector left = made_by.subset() ? *made_by.subset() : first_indices(now.size());
    std::erase_if(
        left, [&](std::uint32_t sample) { return steps == data.steps() || (now[sample] > 0 && now[sample]-- > 0); });
    whole_ = is_whole() ? data.drawn : offered_;
    if (!data.drawn) whole_ = nullptr;
    left_ = share(std::move(left));
    steps_ += steps;
    last_ = options;
  }

 private:
  [[nodiscard]] static std::shared_ptr<const index_vector> share(index_vector samples) {
    return std::make_shared<const index_vector>(std::move(samples));
  }
  [[nodiscard]] bool mixes_as_before(const sampler_options& now) const {
    return std::tie(now.proportions, now.temperature, now.proportions_by, now.epoch_samples) ==
           std::tie(last_.proportions, last_.temperature, last_.proportions_by, last_.epoch_samples);
  }

  std::int64_t epoch_;
  std::int64_t steps_ = 0;
  std::int64_t samples_ = 0;
  index_vector times_seen_;
  std::shared_ptr<const index_vector> left_;
  std::shared_ptr<const index_vector> whole_;    ///< The draw that `left_` is the rest of, if any.
  std::shared_ptr<const index_vector> offered_;  ///< That of the last planner given.
  sampler_options last_;
};

}  // namespace snugbatch::detail
