#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <c10/util/Exception.h>
#include <torch/data/samplers/base.h>
#include <torch/serialize/input-archive.h>
#include <torch/serialize/output-archive.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>

namespace snugbatch {

/// Feeds one rank's batches to `torch::data::make_data_loader`. Leave the loader's `batch_size` at 1, and to drop a
/// remainder use `tail_policy::drop`.
///
/// The loader hides its sampler and resets it with no epoch. So copies of this class share one position: give the
/// loader a copy, and keep another to steer it. Use both from the thread that iterates the loader.
class libtorch_sampler : public torch::data::samplers::Sampler<> {
 public:
  /// Starts at epoch 0 of `planner`. Throws `std::invalid_argument` unless `rank` is below its world size.
  explicit libtorch_sampler(sampler planner, std::int64_t rank = 0) {
    epoch_view first = planner.epoch(0);
    if (rank < 0 || rank >= first.world_size()) {
      detail::throw_invalid_argument("libtorch_sampler: `rank` must be from 0 to below the `world_size` of ",
                                     first.world_size(), ", got ", rank);
    }
    position_ = std::make_shared<position>(position{std::move(planner), rank, std::move(first)});
  }

  /// Chooses what the next pass delivers. Naming the epoch that was just resumed keeps the place in it.
  void set_epoch(std::int64_t epoch) {
    if (epoch != position_->steps.number() || position_->used) {
      position_->start(position_->planner.epoch(epoch));
    }
  }

  /// Makes the next pass deliver the rest of the saved epoch.
  void resume(const checkpoint& saved) { position_->start(position_->planner.resume(saved)); }

  /// The position once `consumed` batches have been trained on, counted from the start of the epoch, also after a
  /// resume. The loader's workers read further ahead.
  [[nodiscard]] checkpoint state(std::int64_t consumed) const { return position_->steps.state(consumed); }

  /// The number of batches in this pass.
  [[nodiscard]] std::size_t size() const { return (position_->steps | views::for_rank(position_->rank)).size(); }

  /// Batch `index` of this pass, for its loss scale or pad shape. The loader keeps this order unless told not to.
  [[nodiscard]] batch at(std::size_t index) const {
    if (index >= size()) {
      detail::throw_invalid_argument("libtorch_sampler: this pass has ", size(), " batches, so there is no batch ",
                                     index);
    }
    return position_->steps[index][static_cast<std::size_t>(position_->rank)];
  }

  /// The loader calls this as a pass begins. With no set_epoch() since the last pass, it warns and repeats the epoch.
  void reset(std::optional<std::size_t> new_size = std::nullopt) override {
    if (const std::size_t planned = position_->steps.lengths().size(); new_size && *new_size != planned) {
      detail::throw_invalid_argument("libtorch_sampler: planned for ", planned, " samples and cannot be reset to ",
                                     *new_size, "; make a new sampler from the new lengths");
    }
    if (position_->used) {
      TORCH_WARN("snugbatch: epoch ", position_->steps.number(),
                 " starts again with the same batches; call set_epoch() before each pass");
      set_epoch(position_->steps.number());
    }
  }

  /// The loader calls this for each batch's indices. Any `batch_size` but 1 is refused: with `drop_last`, which a
  /// sampler cannot see, the loader would end the whole epoch at the first smaller batch.
  std::optional<std::vector<std::size_t>> next(std::size_t batch_size) override {
    if (batch_size != 1) {
      detail::throw_invalid_argument("libtorch_sampler: leave the loader's batch_size at 1, got ", batch_size,
                                     "; limit batches with `max_count`, and drop the remainder with `tail`");
    }
    position_->used = true;
    if (position_->handed_out == size()) {
      return std::nullopt;
    }
    const batch indices = at(position_->handed_out++);
    return std::vector<std::size_t>(indices.begin(), indices.end());
  }

  /// Writes the position. Like libtorch's own samplers, this counts what the loader has read ahead as done; `state()`
  /// need not.
  void save(torch::serialize::OutputArchive& archive) const override {
    const std::int64_t consumed = position_->steps.first_step() + static_cast<std::int64_t>(position_->handed_out);
    archive.write("snugbatch", c10::IValue{state(consumed).to_string()});
  }

  /// Resumes from what `save` wrote.
  void load(torch::serialize::InputArchive& archive) override {
    c10::IValue text;
    archive.read("snugbatch", text);
    resume(checkpoint::parse(text.toStringRef()));
  }

 private:
  struct position {
    sampler planner;
    std::int64_t rank;
    epoch_view steps;
    std::size_t handed_out = 0;
    bool used = false;

    void start(epoch_view next_steps) {
      steps = std::move(next_steps);
      handed_out = 0;
      used = false;
    }
  };

  std::shared_ptr<position> position_;
};

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
