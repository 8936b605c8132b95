#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/planning/assemble.hpp>
#include <snugbatch/planning/batch_target.hpp>
#include <snugbatch/planning/finish.hpp>
#include <snugbatch/planning/measure.hpp>
#include <snugbatch/planning/parts.hpp>
#include <snugbatch/planning/verify.hpp>

namespace snugbatch::detail {

/// Which samples a planner is for: a whole epoch, the rest of one, or a window of a stream.
struct plan_scope {
  std::optional<index_vector> subset = std::nullopt;  ///< Ascending.
  std::int64_t first_step = 0;
  bool carries = false;  ///< More samples follow, so the newest wait for them and only full updates are made.
  bool opens = true;     ///< These are the first steps that a job runs.
  std::vector<padded_shape> shapes{};
};

/// Runs the five stages. The constructor settles what all epochs share, the number of steps above all.
class planner {
 public:
  planner(std::shared_ptr<const length_table> input, settings chosen, const plan_scope& scope = {})
      : input_{std::move(input)},
        settings_{std::move(chosen)},
        parts_{&parts_for(settings_)},
        first_step_{scope.first_step},
        carries_{scope.carries},
        opens_{scope.opens},
        seed_{mix(settings_.options.seed, static_cast<std::uint64_t>(scope.first_step))},
        samples_{measure_samples(input_, scope.subset, settings_, scope.shapes)},
        former_{choose_former({*input_, samples_, settings_, scope.shapes, scope.carries && scope.shapes.empty()})},
        target_{*former_.forms, settings_, *samples_.table, seed_, carries_} {}

  // Its parts point into it.
  planner(const planner&) = delete;
  planner& operator=(const planner&) = delete;

  [[nodiscard]] const settings& chosen() const noexcept { return settings_; }
  [[nodiscard]] const std::shared_ptr<const length_table>& input() const noexcept { return input_; }
  [[nodiscard]] const measured_samples& samples() const noexcept { return samples_; }
  [[nodiscard]] const grouping* groups() const noexcept { return former_.groups.get(); }
  [[nodiscard]] const std::vector<padded_shape>& fixed_shapes() const noexcept { return former_.fixed_shapes; }
  [[nodiscard]] std::int64_t full_batches() const noexcept { return target_.full_batches(); }
  [[nodiscard]] std::int64_t steps() const noexcept {
    return divide_up(target_.batches(), settings_.options.world_size);
  }

  /// The input from here on waits for the next window.
  [[nodiscard]] std::size_t carried_from() const noexcept {
    const std::size_t left_out = carries_ ? target_.left_out() : 0;
    return left_out > 0 ? samples_.origin(samples_.table->size() - left_out) : input_->size();
  }

  [[nodiscard]] std::shared_ptr<const plan_data> make(std::int64_t epoch) const {
    const bool varies = settings_.options.shuffle || settings_.rules().drops_always_vary;
    const auto number = static_cast<std::uint64_t>(varies ? epoch : 0);
    const std::uint64_t seed = mix(seed_, number);
    draft made = target_.form(seed);
    fill_target(made, target_.batches_for(made), settings_.options.size_multiple, *settings_.limits, *samples_.table);
    verify_users_costs(made, samples_, *settings_.limits);

    const index_vector schedule =
        arrange(epoch_context{made, *samples_.table, settings_, mix(seed, order_salt),
                              mix(settings_.options.seed, number), first_step_, opens_, carries_});

    const std::shared_ptr<plan_data> data = assemble(std::move(made), schedule, samples_, settings_);
    const index_vector& skipped = samples_.skipped;
    data->lengths = input_;
    data->first_step = first_step_;
    data->counts.dropped = carries_ ? 0 : static_cast<std::int64_t>(target_.left_out());
    data->counts.skipped = std::lower_bound(skipped.begin(), skipped.end(), carried_from()) - skipped.begin();
    return data;
  }

 private:
  /// Keeps the random numbers of the order apart from those of the draws.
  static constexpr std::uint64_t order_salt = 1U << 20U;

  [[nodiscard]] chosen_former choose_former(const former_request& request) const {
    if (!samples_.table->empty()) return parts_->choose_former(request);
    return {form_as_given(request).forms, nullptr, request.fixed_shapes};
  }

  [[nodiscard]] index_vector arrange(const epoch_context& context) const {
    index_vector schedule = parts_->make_steps(context);
    for (const refining_pass pass : parts_->passes) {
      if (pass != nullptr) pass(schedule, context);
    }
    return schedule;
  }

  std::shared_ptr<const length_table> input_;
  settings settings_;
  const planner_parts* parts_;
  std::int64_t first_step_;
  bool carries_;
  bool opens_;
  std::uint64_t seed_;
  measured_samples samples_;
  chosen_former former_;
  batch_target target_;
};

}  // namespace snugbatch::detail
