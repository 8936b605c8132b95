#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/mixture.hpp>
#include <snugbatch/planning/form/step_time.hpp>
#include <snugbatch/planning/planner.hpp>

namespace snugbatch::detail {

/// Gives the planner of each epoch of known lengths. That is the same one for all, unless each epoch is a mixture's
/// draw. Then every draw is spread over as many steps as the longest possible draw needs.
class epoch_planner {
 public:
  epoch_planner(std::shared_ptr<const length_table> input, settings config)
      : input_{std::move(input)}, config_{timed_for(std::move(config), *input_)} {
    if (!config_.mixes()) {
      usual_ = std::make_shared<const planner>(input_, config_);
      return;
    }
    const measured_samples samples = measure_samples(input_, config_);
    skipped_ = samples.skipped;
    const auto longest =
        std::make_shared<const index_vector>(mixture_.emplace(input_, samples, config_).longest_draw());
    if (config_.options.max_shapes) settled_.shapes = shapes_for_all(*longest, samples);
    usual_ = for_samples({longest, longest});
    if (must_hold_copies_back()) {
      settled_.holds_copies_back = true;
      usual_ = for_samples({longest, longest});
    }
    if (!config_.options.update_samples && !can(config_.kind, free_steps))
      batches_ = with_margin(usual_->batches(), std::ssize(*longest));
  }

  [[nodiscard]] const settings& config() const noexcept { return config_; }
  [[nodiscard]] const std::shared_ptr<const length_table>& input() const noexcept { return input_; }
  [[nodiscard]] const std::optional<mixture>& mixed() const noexcept { return mixture_; }

  [[nodiscard]] const index_vector& skipped() const noexcept { return mixture_ ? skipped_ : usual_->samples().skipped; }

  /// One that stands for every epoch's, in its buckets.
  [[nodiscard]] const planner& usual() const noexcept { return *usual_; }

  /// Under `update_samples`, the updates.
  [[nodiscard]] std::int64_t steps() const noexcept {
    return batches_ ? divide_up(*batches_, config_.options.world_size) : usual_->steps();
  }

  /// Whether a mixture's draw may, by rare chance, need more steps than those.
  [[nodiscard]] bool may_stray() const { return batches_ && !is_bound(); }

  [[nodiscard]] std::shared_ptr<const planner> for_epoch(std::int64_t epoch) const {
    if (!mixture_) return usual_;
    const auto samples = std::make_shared<const index_vector>(mixture_->draw(epoch));
    const drawn_samples drawn{samples, samples, std::ssize(skipped_)};
    settled_terms settled = settled_;
    settled.batches = batches_;
    auto of_draw = std::make_shared<const planner>(input_, config_, drawn, plan_place{}, settled);
    if (!batches_ || of_draw->batches() <= *batches_ || !can(config_.kind, has_buckets) || config_.options.max_shapes)
      return of_draw;
    // Chance has widened the buckets, or held copies back, more than the margin allows for.
    settings tighter = config_;
    tighter.options.buckets = {};
    tighter.options.max_repeat = 1;
    return std::make_shared<const planner>(input_, std::move(tighter), drawn, plan_place{},
                                           settled_terms{.batches = batches_});
  }

  [[nodiscard]] std::shared_ptr<const planner> for_samples(const drawn_samples& drawn,
                                                           const plan_place& place = {}) const {
    return std::make_shared<const planner>(input_, config_, drawn, place, settled_);
  }

 private:
  /// Every epoch has the same shapes, so they must hold any sample that may be drawn.
  [[nodiscard]] std::vector<padded_shape> shapes_for_all(index_vector drawn, const measured_samples& samples) const {
    for (std::size_t sample = 0; sample < samples.table->size(); ++sample) drawn.push_back(samples.origin(sample));
    std::sort(drawn.begin(), drawn.end());
    return planner{input_, config_, {std::make_shared<const index_vector>(std::move(drawn))}}.fixed_shapes();
  }

  /// Whether swaps fail to part the copies, although there are batches enough.
  [[nodiscard]] bool must_hold_copies_back() const {
    const sampler_options& options = config_.options;
    const auto copies = static_cast<std::int64_t>(usual_->has_copies() ? most_copies(usual_->samples()) : 1);
    if (copies == 1 || copies > usual_->batches() || options.update_samples || options.max_shapes ||
        (!can(config_.kind, pads) && config_.rules().mixes_by_settings))
      return false;
    // A few copies among very many batches are always parted, and a trial would take long.
    constexpr std::int64_t many_batches = 20'000;
    if (usual_->batches() > many_batches && copies < usual_->batches() / 1000) return false;
    if (config_.rules().mixes_by_settings) return usual_->make(0)->copies_together > 0;
    // With so many, swaps that succeed for one draw may well fail for the next. The longest draw is no fair trial: it
    // lacks copies of the shortest samples, which are the hardest to part.
    constexpr std::int64_t many_copies = 10;
    return copies >= many_copies || for_epoch(0)->make_whole(0)->copies_together > 0 ||
           for_epoch(1)->make_whole(1)->copies_together > 0;
  }

  /// On one axis, the longest draw bounds the count of batches that are sized by their longest sample alone. Elsewhere
  /// the count strays by chance too.
  [[nodiscard]] bool is_bound() const {
    const sampler_options& options = config_.options;
    const bool sized_by_longest =
        options.max_shapes || (config_.limits->only_padded() && !settled_.holds_copies_back && !options.keep_apart);
    return options.tail == tail_policy::drop || (input_->axes() == 1 && sized_by_longest && !options.partition &&
                                                 can(config_.kind, has_buckets) && !config_.has_unequal_ranks());
  }

  [[nodiscard]] std::int64_t with_margin(std::int64_t batches, std::int64_t samples) const {
    if (is_bound()) return batches;
    const sampler_options& options = config_.options;
    const auto labels = static_cast<double>(options.partition ? column_of(options.partition).names.size() : 0);
    const auto unit = static_cast<double>(options.partition_by == partition_unit::step ? options.world_size : 1);
    const double stray = std::sqrt(static_cast<double>(batches)) / 2 + product(2 * unit, std::sqrt(labels));
    const std::int64_t update = options.tail == tail_policy::uneven ? 1 : config_.batches_per_update();
    const std::int64_t wanted = batches + static_cast<std::int64_t>(std::ceil(stray));
    // Fillers complete a label's step, so such a step needs only one sample.
    const std::int64_t least = options.min_count;
    const std::int64_t most =
        std::max<std::int64_t>(samples - static_cast<std::int64_t>(labels) * (least - 1), 0) / least;
    return std::max(batches, divide_up(std::min(wanted, most * static_cast<std::int64_t>(unit)), update) * update);
  }

  std::shared_ptr<const length_table> input_;
  settings config_;
  std::optional<mixture> mixture_;
  std::shared_ptr<const planner> usual_;
  settled_terms settled_;
  std::optional<std::int64_t> batches_;
  index_vector skipped_;  ///< Of a mixture.
};

/// Settles `step_lengths`, once for all epochs. Where it is automatic, it tries both kinds of step.
[[nodiscard]] inline std::shared_ptr<const epoch_planner> plan_epochs(const std::shared_ptr<const length_table>& input,
                                                                      const settings& config) {
  const auto planner_of = [&](settings own) { return std::make_shared<const epoch_planner>(input, std::move(own)); };
  if (input->empty() || !may_mix_steps(config)) return planner_of(config);
  const settings timed = timed_for(config, *input);
  auto mixed = planner_of(with_step_time(timed, best_step_time(timed, *input).time));
  if (config.options.step_lengths == step_mixing::mixed) return mixed;
  auto matched = planner_of(config);
  return mixed->usual().trial_time() <= product(matched->usual().trial_time(), most_slowdown) ? mixed : matched;
}

}  // namespace snugbatch::detail
