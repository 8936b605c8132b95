#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/planning/batch_target.hpp>
#include <snugbatch/planning/finish.hpp>
#include <snugbatch/planning/parts.hpp>

// Stages 2 and 3 together.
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
class drafter {
 public:
  drafter() = default;
  drafter(const drafter&) = delete;
  drafter& operator=(const drafter&) = delete;
  virtual ~drafter() = default;

  [[nodiscard]] virtual draft_size size() const = 0;
  [[nodiscard]] virtual draft make(const epoch_seeds& seeds) const = 0;

  /// Spreads the samples over more batches, or leaves more of them out.
  virtual void change_to(std::int64_t batches) = 0;

  /// Null if the samples do not share one former.
  [[nodiscard]] virtual const chosen_former* only_former() const { return nullptr; }
};

/// For samples that may all be batched together. It points into the request's samples and settings.
class plain_drafter final : public drafter {
 public:
  plain_drafter(const former_request& request, std::uint64_t seed, bool carries,
                std::optional<std::int64_t> unit = std::nullopt)
      : settings_{&request.chosen},
        table_{request.samples.table.get()},
        former_{choose_former(request)},
        target_{*former_.forms, request.chosen, *table_, seed, carries, unit} {}

  [[nodiscard]] draft_size size() const override {
    return {target_.batches(), target_.full_batches(), target_.left_out()};
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override {
    draft made = target_.form(seeds.of_plan);
    fill_target(made, target_.batches_for(made), settings_->options.size_multiple, *settings_->limits, *table_);
    return made;
  }

  void change_to(std::int64_t batches) override { target_.change_to(batches); }
  [[nodiscard]] const chosen_former* only_former() const override { return &former_; }

 private:
  [[nodiscard]] static chosen_former choose_former(const former_request& request) {
    if (!request.samples.table->empty()) return parts_for(request.chosen).choose_former(request);
    return {form_as_given(request).forms, nullptr, request.fixed_shapes};
  }

  const settings* settings_;
  const length_table* table_;
  chosen_former former_;
  batch_target target_;
};

}  // namespace snugbatch::detail
