#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/planning/form/batch_target.hpp>
#include <snugbatch/planning/form/builders.hpp>
#include <snugbatch/planning/form/fill_target.hpp>
#include <snugbatch/planning/form/min_count.hpp>

namespace snugbatch::detail {

/// What every epoch's draft comes to.
struct draft_size {
  std::int64_t batches = 0;
  std::int64_t full_batches = 0;  ///< With no sample left out.
  std::size_t left_out = 0;
};

struct epoch_seeds {
  std::uint64_t of_plan = 0;
  std::uint64_t of_whole_epoch = 0;  ///< The same after an elastic resume.
};

/// Turns measured samples into the batches of whole updates.
class epoch_batcher {
 public:
  epoch_batcher() = default;
  epoch_batcher(const epoch_batcher&) = delete;
  epoch_batcher& operator=(const epoch_batcher&) = delete;
  virtual ~epoch_batcher() = default;

  [[nodiscard]] virtual draft_size size() const = 0;
  [[nodiscard]] virtual draft make(const epoch_seeds& seeds) const = 0;

  /// Spreads the samples over more batches, or leaves more of them out.
  virtual void change_to(std::int64_t batches) = 0;

  /// Null if the samples do not share one builder.
  [[nodiscard]] virtual const builder_choice* only_builder() const { return nullptr; }
};

/// For samples that may all be batched together. It points into the request's samples and settings.
class plain_batcher final : public epoch_batcher {
 public:
  explicit plain_batcher(const form_request& request, std::optional<std::int64_t> unit = std::nullopt)
      : config_{&request.config},
        table_{request.samples.table.get()},
        choice_{choose_builder(request)},
        target_{*choice_.builder, request.config, *table_, request.seed, request.more_input_follows, unit} {
    const sampler_options& options = config_->options;
    if (options.min_count == 1) return;
    if (options.keep_apart || request.settled.holds_copies_back) kin_ = kin_of(request.samples, options.keep_apart);
    if (options.tail == tail_policy::drop || target_.left_out() > 0 || table_->empty()) return;
    const std::int64_t most = std::ssize(*table_) / options.min_count;
    if (most == 0) throw too_few_samples{table_->size(), options};
    const bool is_ragged = options.tail == tail_policy::uneven && !request.more_input_follows;
    const std::int64_t whole = is_ragged ? 1 : unit.value_or(config_->batches_per_update());
    most_batches_ = divide_up(most, whole) * whole;
  }

  [[nodiscard]] draft_size size() const override {
    return {std::min(target_.batches(), most_batches_), target_.full_batches(), target_.left_out()};
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override {
    draft formed = target_.form(seeds.of_plan);
    const std::int64_t wanted = std::min(target_.batches_for(formed), most_batches_);
    fill_target(formed, std::max<std::int64_t>(wanted, std::ssize(formed.batches)), config_->options.size_multiple,
                *config_->limits, *table_);
    if (has_short_batch(formed, *config_->limits))
      mend_draft(formed, static_cast<std::size_t>(wanted), *table_, *config_, kin_);
    return formed;
  }

  void change_to(std::int64_t batches) override {
    if (most_batches_ >= target_.batches() || batches > target_.batches()) target_.change_to(batches);
    if (most_batches_ != INT64_MAX) most_batches_ = std::max(most_batches_, batches);
  }

  [[nodiscard]] const builder_choice* only_builder() const override { return &choice_; }

 private:
  [[nodiscard]] static builder_choice choose_builder(const form_request& request) {
    if (!request.samples.table->empty()) return first_that_applies(builder_passes, request.config)(request);
    return {form_as_given(request).builder, nullptr, request.settled.shapes};
  }

  const settings* config_;
  const length_table* table_;
  builder_choice choice_;
  batch_target target_;
  // For `min_count`.
  std::int64_t most_batches_ = INT64_MAX;  ///< More would make whole updates of fillers.
  index_vector kin_;
};

}  // namespace snugbatch::detail
