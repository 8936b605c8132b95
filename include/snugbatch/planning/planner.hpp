#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/planning/assemble.hpp>
#include <snugbatch/planning/cost_as_time.hpp>
#include <snugbatch/planning/measure.hpp>
#include <snugbatch/planning/mixing/copies.hpp>
#include <snugbatch/planning/partition.hpp>
#include <snugbatch/planning/splitting/update_drafter.hpp>
#include <snugbatch/planning/verify.hpp>

namespace snugbatch::detail {

/// Which samples a planner is for: a whole epoch, the rest of one, or a window of a stream.
struct plan_scope {
  std::shared_ptr<const index_vector> subset{};  ///< Ascending, perhaps with repeats. Null for all.
  std::int64_t first_step = 0;
  bool carries = false;  ///< More samples follow, so the newest wait for them and only full updates are made.
  bool opens = true;     ///< These are the first steps that a job runs.
  std::vector<padded_shape> shapes{};
  repeat_goal usual_goal{};
  std::shared_ptr<const index_vector> whole{};  ///< The mixture's draw that `subset` is, or is the rest of.
  std::optional<std::int64_t> batches{};        ///< As many are made, unless the samples need more.
  bool holds_copies_back = false;
  std::int64_t skipped = 0;  ///< Before the subset was drawn.
};

/// Runs the five stages. The constructor settles what all epochs share, the number of steps above all.
class planner {
 public:
  planner(std::shared_ptr<const length_table> input, settings chosen, const plan_scope& scope = {})
      : input_{std::move(input)},
        settings_{timed_for(std::move(chosen), *input_)},
        parts_{&parts_for(settings_)},
        first_step_{scope.first_step},
        carries_{scope.carries},
        opens_{scope.opens},
        skipped_before_{scope.skipped},
        seed_{mix(settings_.options.seed, static_cast<std::uint64_t>(scope.first_step))},
        samples_{measure_samples(input_, scope.subset.get(), settings_, scope.shapes)},
        drafter_{choose_drafter(scope)},
        subset_{scope.subset},
        holds_copies_back_{scope.holds_copies_back},
        has_copies_{settings_.mixes() && !settings_.options.keep_apart && most_copies(samples_) > 1} {
    const bool may_change =
        scope.batches && (*scope.batches > drafter_->size().batches || settings_.options.tail == tail_policy::drop);
    if (may_change && !samples_.table->empty()) drafter_->change_to(scope.batches.value_or(0));
    size_ = drafter_->size();
  }

  // Its parts point into it.
  planner(const planner&) = delete;
  planner& operator=(const planner&) = delete;

  [[nodiscard]] const settings& chosen() const noexcept { return settings_; }
  [[nodiscard]] const std::shared_ptr<const length_table>& input() const noexcept { return input_; }
  [[nodiscard]] const std::shared_ptr<const index_vector>& subset() const noexcept { return subset_; }
  [[nodiscard]] const measured_samples& samples() const noexcept { return samples_; }
  [[nodiscard]] const grouping* groups() const {
    return drafter_->only_former() != nullptr ? drafter_->only_former()->groups.get() : nullptr;
  }
  [[nodiscard]] std::vector<padded_shape> fixed_shapes() const {
    return drafter_->only_former() != nullptr ? drafter_->only_former()->fixed_shapes : std::vector<padded_shape>{};
  }
  [[nodiscard]] std::int64_t full_batches() const noexcept { return size_.full_batches; }
  [[nodiscard]] std::int64_t batches() const noexcept { return size_.batches; }
  [[nodiscard]] bool has_copies() const noexcept { return has_copies_; }

  /// Under `update_samples`, the updates.
  [[nodiscard]] std::int64_t steps() const noexcept { return divide_up(size_.batches, settings_.options.world_size); }

  /// The input from here on waits for the next window.
  [[nodiscard]] std::size_t carried_from() const noexcept {
    const std::size_t left_out = carries_ ? size_.left_out : 0;
    return left_out > 0 ? samples_.origin(samples_.table->size() - left_out) : input_->size();
  }

  [[nodiscard]] std::shared_ptr<plan_data> make(std::int64_t epoch) const {
    const bool varies = settings_.options.shuffle || settings_.rules().drops_always_vary;
    const auto number = static_cast<std::uint64_t>(varies ? epoch : 0);
    const std::uint64_t seed = mix(seed_, number);
    draft made = drafter_->make({seed, mix(settings_.options.seed, number)});
    const std::size_t crowded =
        has_copies_ && !holds_copies_back_ ? copy_parter{made, samples_, settings_, seed}.part() : 0;
    verify_users_costs(made, samples_, *settings_.limits);

    const index_vector schedule = arrange(epoch_context{made, *samples_.table, settings_, mix(seed, order_salt),
                                                        settings_.draws_seed(number), first_step_, opens_, carries_});

    std::shared_ptr<plan_data> data = assemble(std::move(made), schedule, samples_, settings_);
    const index_vector& skipped = samples_.skipped;
    data->lengths = input_;
    if (settings_.mixes()) data->drawn = subset_;
    data->copies_together = static_cast<std::int64_t>(crowded);
    data->first_step = first_step_;
    data->counts.dropped = carries_ ? 0 : static_cast<std::int64_t>(size_.left_out);
    data->counts.skipped =
        skipped_before_ + (std::lower_bound(skipped.begin(), skipped.end(), carried_from()) - skipped.begin());
    return data;
  }

 private:
  /// Keeps the random numbers of the order apart from those of the draws.
  static constexpr std::uint64_t order_salt = 1U << 20U;

  [[nodiscard]] std::unique_ptr<drafter> choose_drafter(const plan_scope& scope) const {
    const former_request request{*input_,
                                 samples_,
                                 settings_,
                                 scope.shapes,
                                 carries_ && scope.shapes.empty(),
                                 scope.usual_goal,
                                 scope.holds_copies_back};
    if (settings_.options.update_samples) return std::make_unique<update_drafter>(request, scope.whole);
    if (settings_.options.partition) return std::make_unique<partition_drafter>(request, seed_);
    return std::make_unique<plain_drafter>(request, seed_, carries_);
  }

  [[nodiscard]] index_vector arrange(const epoch_context& context) const {
    if (settings_.options.update_samples) return steps_as_formed(context);
    index_vector schedule = context.made.in_steps ? steps_as_formed(context) : parts_->make_steps(context);
    for (const refining_pass pass : parts_->passes) {
      if (pass != nullptr) pass(schedule, context);
    }
    if (settings_.options.partition) interleave_labels(schedule, context, samples_);
    return schedule;
  }

  std::shared_ptr<const length_table> input_;
  settings settings_;
  const planner_parts* parts_;
  std::int64_t first_step_;
  bool carries_;
  bool opens_;
  std::int64_t skipped_before_;
  std::uint64_t seed_;
  measured_samples samples_;
  std::unique_ptr<drafter> drafter_;
  std::shared_ptr<const index_vector> subset_;
  bool holds_copies_back_;
  bool has_copies_;
  draft_size size_;
};

}  // namespace snugbatch::detail
