#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/planning/form/batch_target.hpp>
#include <snugbatch/planning/form/builders.hpp>
#include <snugbatch/planning/form/fill_target.hpp>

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
        target_{*choice_.builder, request.config, *table_, request.seed, request.more_input_follows, unit} {}

  [[nodiscard]] draft_size size() const override {
    return {target_.batches(), target_.full_batches(), target_.left_out()};
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override {
    draft formed = target_.form(seeds.of_plan);
    fill_target(formed, target_.batches_for(formed), config_->options.size_multiple, *config_->limits, *table_);
    return formed;
  }

  void change_to(std::int64_t batches) override { target_.change_to(batches); }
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
};

}  // namespace snugbatch::detail
