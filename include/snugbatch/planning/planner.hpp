#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/planning/assemble/assemble.hpp>
#include <snugbatch/planning/assemble/small_ranks.hpp>
#include <snugbatch/planning/cost_as_time.hpp>
#include <snugbatch/planning/form/form.hpp>
#include <snugbatch/planning/level/level.hpp>
#include <snugbatch/planning/order/order.hpp>
#include <snugbatch/planning/order/ramp.hpp>

namespace snugbatch::detail {

/// Stages 3 to 5, which every plan goes through: of known lengths, of a stream, or of one split batch.
[[nodiscard]] inline std::shared_ptr<plan_data> finish_plan(draft formed, const measured_samples& samples,
                                                            const std::shared_ptr<const length_table>& input,
                                                            const settings& config, const plan_place& place = {},
                                                            std::uint64_t seed = 0, std::uint64_t shared_seed = 0) {
  const index_vector schedule = [&] {
    step_context context{formed, samples, config, place, seed, shared_seed};
    index_vector batches = level_steps(context);
    order_steps(batches, context);
    level_ranks(batches, context);
    return batches;
  }();
  if (config.limits->least() > 1) widen_fillers(formed);
  std::shared_ptr<plan_data> data = assemble(std::move(formed), schedule, samples, config);
  data->lengths = input;
  data->first_step = place.first_step;
  refit_fillers(*data, config, place);
  return data;
}

/// Runs the five stages on one draw of samples. The constructor does what all epochs share.
class planner {
 public:
  planner(std::shared_ptr<const length_table> input, settings config, const drawn_samples& drawn = {},
          const plan_place& place = {}, settled_terms settled = {})
      : input_{std::move(input)},
        config_{timed_for(std::move(config), *input_)},
        place_{place},
        settled_{std::move(settled)},
        seed_{mix(config_.options.seed, static_cast<std::uint64_t>(place.first_step))},
        samples_{measure_samples(input_, config_, settled_.shapes, drawn)},
        batcher_{prepare_batches({*input_, samples_, config_, settled_, seed_, place.more_input_follows})},
        size_{batcher_->size()},
        has_copies_{config_.mixes() && !config_.options.keep_apart && most_copies(samples_) > 1} {
    if (config_.options.min_count > 1) sure_seed_ = form({seed_, mix(config_.options.seed, 0)}).second;
  }

  // Its parts point into it.
  planner(const planner&) = delete;
  planner& operator=(const planner&) = delete;

  [[nodiscard]] const settings& config() const noexcept { return config_; }
  [[nodiscard]] const measured_samples& samples() const noexcept { return samples_; }

  [[nodiscard]] const grouping* groups() const {
    return batcher_->only_builder() != nullptr ? batcher_->only_builder()->groups.get() : nullptr;
  }

  [[nodiscard]] std::vector<padded_shape> fixed_shapes() const {
    return batcher_->only_builder() != nullptr ? batcher_->only_builder()->fixed_shapes : std::vector<padded_shape>{};
  }

  [[nodiscard]] std::int64_t full_batches() const noexcept { return size_.full_batches; }
  [[nodiscard]] std::int64_t batches() const noexcept { return size_.batches; }
  [[nodiscard]] bool has_copies() const noexcept { return has_copies_; }

  /// Under `update_samples`, the updates.
  [[nodiscard]] std::int64_t steps() const noexcept { return divide_up(size_.batches, config_.options.world_size); }

  /// The input from here on waits for the next window.
  [[nodiscard]] std::size_t waiting_from() const noexcept {
    const std::size_t left_out = place_.more_input_follows ? size_.left_out : 0;
    return left_out > 0 ? samples_.origin(samples_.table->size() - left_out) : input_->size();
  }

  /// How long one epoch's steps take, under the time model.
  [[nodiscard]] double trial_time() const {
    const draft formed = form({seed_}).first;
    const index_vector schedule = level_steps({formed, samples_, config_});
    const auto ranks = static_cast<std::size_t>(config_.options.world_size);
    const std::vector<double> speeds = rank_table::of(config_.options).speed;
    const double fixed = config_.limits->fixed_time().value_or(0);
    double total = 0;
    for (std::size_t first = 0; first < schedule.size(); first += ranks) {
      double slowest = 0;
      for (std::size_t at = first; at < std::min(first + ranks, schedule.size()); ++at)
        slowest = std::max(slowest, (formed.times[schedule[at]] + fixed) / speeds[at - first]);
      total += slowest;
    }
    return total;
  }

  /// With known lengths, the run has taken `updates_before` until this plan.
  [[nodiscard]] std::shared_ptr<plan_data> make(std::int64_t epoch, std::int64_t updates_before = 0) const {
    std::shared_ptr<plan_data> data = make_whole(epoch);
    const std::int64_t first_update = place_.first_update + updates_before;
    if (config_.options.ramp.at(first_update) == 1) return data;
    const bool parts_copies = has_copies_ && data->copies_together == 0;
    const auto replan = [&](ramp_round round) {
      return planner_of(std::move(round), epoch, parts_copies).make_whole(epoch, place_.more_input_follows);
    };
    ramp_pass{*data, config_, first_update, replan}.run(epoch < config_.options.curriculum || !config_.options.shuffle);
    return data;
  }

  /// At the whole budget, whatever the ramp. If `others_wait`, the rest of the input is a stream's, and may not be
  /// touched.
  [[nodiscard]] std::shared_ptr<plan_data> make_whole(std::int64_t epoch, bool others_wait = false) const {
    const bool varies = config_.options.shuffle || config_.rules().drops_always_vary;
    const auto number = static_cast<std::uint64_t>(varies ? epoch : 0);
    const std::uint64_t seed = mix(seed_, number);
    draft formed = form({seed, mix(config_.options.seed, number)}).first;
    const std::size_t crowded =
        has_copies_ && !settled_.holds_copies_back ? copy_separator{formed, samples_, config_, seed}.part() : 0;
    plan_place place = place_;
    place.short_to_long = epoch < config_.options.curriculum;
    place.more_input_follows = place.more_input_follows || others_wait;
    settings config = config_;
    if (place.short_to_long) config.limits = std::make_shared<const limit_set>(config_.limits->at_any_time());
    std::shared_ptr<plan_data> data = finish_plan(std::move(formed), samples_, input_, config, place,
                                                  mix(seed, order_salt), config_.draws_seed(number));
    const index_vector& skipped = samples_.skipped;
    if (config_.mixes()) data->drawn = samples_.drawn.remaining;
    data->copies_together = static_cast<std::int64_t>(crowded);
    data->counts.dropped = place_.more_input_follows ? 0 : static_cast<std::int64_t>(size_.left_out);
    data->counts.skipped =
        samples_.drawn.skipped + (std::ranges::lower_bound(skipped, waiting_from()) - skipped.begin());
    return data;
  }

 private:
  /// Keeps the random numbers of the order apart from those of the batches.
  static constexpr std::uint64_t order_salt = 1U << 20U;

  /// A draft and its seed. Whether `min_count` can be kept may depend on the shuffle, so a few are tried, and then one
  /// that is known to work. A sampler that has been made therefore fails in no later epoch.
  [[nodiscard]] std::pair<draft, std::uint64_t> form(epoch_seeds seeds) const {
    constexpr int most_tries = 8;
    for (int tries = 1;; ++tries) {
      try {
        return {batcher_->make(seeds), seeds.of_plan};
      } catch (const too_few_samples&) {
        if (tries > most_tries) throw;
        seeds.of_plan = tries == most_tries && sure_seed_ ? *sure_seed_ : mix(seeds.of_plan, order_salt + 2);
      }
    }
  }

  [[nodiscard]] planner planner_of(ramp_round round, std::int64_t epoch, bool parts_copies) const {
    settings smaller = config_;
    sampler_options& options = smaller.options;
    smaller.limits = std::make_shared<const limit_set>(config_.limits->scaled(round.share));
    options.oversize = oversize_policy::alone;  // What is to be left out has been.
    if (options.tail == tail_policy::drop || place_.more_input_follows) options.tail = tail_policy::split;
    settled_terms settled{.usual_goal = settled_.usual_goal,
                          .holds_copies_back = settled_.holds_copies_back || parts_copies};
    // A small part of the samples, drawn at random, has new batch-mates even in the narrowest buckets.
    settled.is_small_part = 2 * round.samples.size() <= samples_.table->size() && epoch >= options.curriculum;
    if (settled.is_small_part) settled.usual_goal = {1, std::nullopt};
    return {input_,
            std::move(smaller),
            {std::make_shared<const index_vector>(std::move(round.samples))},
            {.first_step = place_.first_step + round.steps_before, .starts_job = false, .is_small_part = true},
            std::move(settled)};
  }

  std::shared_ptr<const length_table> input_;
  settings config_;
  plan_place place_;
  settled_terms settled_;
  std::uint64_t seed_;
  measured_samples samples_;
  std::unique_ptr<epoch_batcher> batcher_;
  draft_size size_;
  bool has_copies_;
  std::optional<std::uint64_t> sure_seed_;
};

}  // namespace snugbatch::detail
