#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <snugbatch/planning/form/unequal/unequal_builder.hpp>

namespace snugbatch::detail {

/// Settles how many steps unequal ranks take.
class unequal_batcher final : public epoch_batcher {
 public:
  explicit unequal_batcher(const form_request& request)
      : ranks_{request.config.options.world_size},
        samples_{request.samples.table->size()},
        builder_{request},
        choice_{nullptr, builder_.groups()},
        target_{target_for(request)} {
    if (request.more_input_follows) hold_back(builder_.samples_for_smallest_rank(), request);
    // A mixture's draw that needs more steps than all were to have gives up some of their levelness.
    const std::int64_t settled = divide_up(request.settled.batches.value_or(target_.batches()), ranks_) * ranks_;
    for (const double scale : {1.1, 1.3, 2.0, 8.0}) {
      if (target_.batches() <= settled || request.config.options.tail == tail_policy::drop) break;
      builder_.stretch_steps(scale);
      target_ = target_for(request);
    }
  }

  [[nodiscard]] draft_size size() const override {
    return {target_.batches(), target_.full_batches(), target_.left_out()};
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override { return target_.form(seeds.of_plan); }

  /// Samples are dropped at random, so nearly all must go where the few that only one rank can hold set the steps.
  void change_to(std::int64_t batches) override {
    const std::size_t left_out_before = target_.left_out();
    target_.change_to(divide_up(batches, ranks_) * ranks_);
    if (target_.left_out() > left_out_before && batches > 0 && 4 * target_.left_out() > 3 * samples_) {
      throw_invalid_argument("`tail` drop would leave out ", target_.left_out(), " of an epoch's ", samples_,
                             " samples, since some fit only the ranks with the most `rank_memory`; set `tail` to "
                             "split, or raise the budget");
    }
  }

  [[nodiscard]] const builder_choice* only_builder() const override { return &choice_; }

 private:
  [[nodiscard]] batch_target target_for(const form_request& request) const {
    return {builder_, request.config, *request.samples.table, request.seed, request.more_input_follows};
  }

  /// Lets at least so many of the newest samples wait, if that is at most half of the buffer.
  void hold_back(std::size_t wanted, const form_request& request) {
    const std::int64_t update = request.config.batches_per_update();
    const auto samples = static_cast<std::int64_t>(request.samples.table->size());
    while (target_.left_out() < wanted && std::cmp_less(2 * wanted, samples) && target_.batches() > update) {
      const std::int64_t updates = target_.batches() / update;
      const auto lacking = static_cast<std::int64_t>(wanted - target_.left_out());
      target_.change_to(std::max<std::int64_t>(updates - divide_up(lacking * updates, samples), 1) * update);
    }
  }

  std::int64_t ranks_;
  std::size_t samples_;
  unequal_builder builder_;
  builder_choice choice_;
  batch_target target_;
};

}  // namespace snugbatch::detail
