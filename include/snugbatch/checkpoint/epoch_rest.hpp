#pragma once

#include <algorithm>
#include <cstddef>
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

  [[nodiscard]] bool is_untouched() const noexcept { return !left_; }
  [[nodiscard]] bool is_empty() const noexcept { return left_ && left_->empty(); }

  /// New samples at the end of the data join the epoch, unless that is over.
  void grow_to(std::size_t samples) {
    if (is_untouched() || is_empty() || samples == times_seen_.size()) return;
    index_vector left = *left_;
    for (std::size_t sample = times_seen_.size(); sample < samples; ++sample)
      left.push_back(static_cast<std::uint32_t>(sample));
    left_ = share(std::move(left));
    times_seen_.resize(samples, 0);
    has_grown_ = true;
  }

  /// For an epoch that is known to have ended after these `steps`.
  void finish(std::int64_t steps) {
    left_ = share({});
    steps_ = steps;
  }

  /// Where the mixture or its data has changed, as many samples as its epoch still lacks are drawn anew. `own` plans
  /// whole epochs under `config`, and is called only if that is needed.
  template <class Own>
  [[nodiscard]] std::shared_ptr<const planner> planner_for(const std::shared_ptr<const length_table>& input,
                                                           const settings& config, const Own& own) {
    offered_ = epoch_draw_;
    if (is_untouched()) return own()->for_epoch(epoch_);
    const drawn_samples rest{left_, epoch_draw_};
    const plan_place place{.first_step = steps_};
    const auto planner_of = [&](const drawn_samples& drawn) {
      if (config.mixes() || may_mix_steps(config)) return own()->for_samples(drawn, place);
      return std::make_shared<const planner>(input, config, drawn, place);
    };
    const bool as_before = mixes_as_before(config.options);
    if ((as_before && !(has_grown_ && config.mixes())) || is_empty()) return planner_of(rest);
    if (!config.mixes()) {
      index_vector unseen = first_indices(input->size());
      std::erase_if(unseen, [&](std::uint32_t sample) { return times_seen_[sample] > 0; });
      return planner_of({share(std::move(unseen))});
    }
    const auto of_epochs = own();
    const mixture& mixed = of_epochs->mixed().value();
    if (has_grown_) {
      offered_ = share(mixed.draw_rest(epoch_, times_seen_, as_before));
    } else if (config.rules().mixes_by_settings) {
      const std::uint64_t salt = mix(static_cast<std::uint64_t>(epoch_), static_cast<std::uint64_t>(steps_));
      offered_ = share(mixed.draw_afresh(std::max<std::int64_t>(mixed.epoch_samples() - samples_, 0), salt));
    } else if (epoch_draw_ && mixed.draw(epoch_) == *epoch_draw_) {  // The same shares, written another way.
      return of_epochs->for_samples(rest, place);
    } else {
      offered_ = share(mixed.draw_rest(epoch_, times_seen_));
    }
    return of_epochs->for_samples({offered_, offered_}, place);
  }

  /// Takes a plan's first `steps`. If those are all, nothing is left: what it dropped or skipped does not come back.
  void take(const planner& planned_by, const plan_data& data, std::int64_t steps, const sampler_options& options) {
    times_seen_.resize(data.lengths->size(), 0);
    index_vector now(data.lengths->size(), 0);
    for_each_seen(data, steps, [&](std::uint32_t sample) { ++now[sample], ++times_seen_[sample], ++samples_; });
    const auto& planned = planned_by.samples().drawn.remaining;
    index_vector left = planned ? *planned : first_indices(now.size());
    std::erase_if(
        left, [&](std::uint32_t sample) { return steps == data.steps() || (now[sample] > 0 && now[sample]-- > 0); });
    epoch_draw_ = is_untouched() ? data.drawn : offered_;
    if (!data.drawn) epoch_draw_ = nullptr;
    left_ = share(std::move(left));
    steps_ += steps;
    last_ = options;
    has_grown_ = false;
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
  std::shared_ptr<const index_vector> epoch_draw_;  ///< The draw that `left_` is the rest of, if any.
  std::shared_ptr<const index_vector> offered_;     ///< That of the last planner given.
  sampler_options last_;
  bool has_grown_ = false;  ///< Since the last steps were taken.
};

}  // namespace snugbatch::detail
