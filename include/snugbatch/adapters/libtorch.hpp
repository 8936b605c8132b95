#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <torch/data/samplers/base.h>
#include <torch/serialize/input-archive.h>
#include <torch/serialize/output-archive.h>
#include <torch/version.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>

static_assert(TORCH_VERSION_MAJOR > 1 || TORCH_VERSION_MINOR >= 13, "snugbatch needs libtorch 1.13 or later");

namespace snugbatch {
namespace detail {

template <template <class> class Optional, class Indices>
Optional<std::size_t> holding_a_size(Optional<Indices> indices);

// Older versions of libtorch have an optional of their own, and newer ones use the standard's.
using torch_optional_indices = decltype(std::declval<torch::data::samplers::Sampler<>&>().next(1));
using torch_optional_size = decltype(holding_a_size(torch_optional_indices{}));

}  // namespace detail

/// Feeds one rank's batches to `torch::data::make_data_loader`. Leave the loader's `batch_size` at 1, and to drop a
/// remainder use `tail_policy::drop`. It needs libtorch 1.13 or later. Build 1.13 with g++, as clang refuses that
/// version's own headers in C++20.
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

  /// The epoch of this pass. After `resume` or `load`, start the loop over epochs here.
  [[nodiscard]] std::int64_t epoch() const { return position_->steps.number(); }

  /// Chooses what the next pass delivers. Naming the epoch that was just resumed keeps the place in it, and naming an
  /// earlier one throws `std::invalid_argument`. Without this call, a whole pass is followed by the next epoch.
  void set_epoch(std::int64_t number) {
    if (position_->just_resumed && number < epoch()) {
      detail::throw_invalid_argument("libtorch_sampler: set_epoch(", number, ") would lose the position in epoch ",
                                     epoch(), " that was just resumed; start the loop at the sampler's epoch()");
    }
    const bool keeps_place = number == epoch() && !position_->exhausted;
    position_->start(keeps_place ? position_->steps : position_->planner.epoch(number));
    position_->just_resumed = position_->just_resumed && keeps_place;
  }

  /// Makes the next pass deliver the rest of the saved epoch.
  void resume(const checkpoint& saved) {
    position_->start(position_->planner.resume(saved));
    position_->just_resumed = true;
  }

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

  /// The loader calls this as a pass begins. A pass that was broken off starts again.
  void reset(detail::torch_optional_size new_size = {}) override {
    if (const std::size_t planned = position_->steps.lengths().size(); new_size && *new_size != planned) {
      detail::throw_invalid_argument("libtorch_sampler: planned for ", planned, " samples and cannot be reset to ",
                                     *new_size, "; make a new sampler from the new lengths");
    }
    set_epoch(position_->exhausted ? epoch() + 1 : epoch());
  }

  /// The loader calls this for each batch's indices. Any `batch_size` but 1 is refused: with `drop_last`, which a
  /// sampler cannot see, the loader would end the whole epoch at the first smaller batch.
  detail::torch_optional_indices next(std::size_t batch_size) override {
    if (batch_size != 1) {
      detail::throw_invalid_argument("libtorch_sampler: leave the loader's batch_size at 1, got ", batch_size,
                                     "; limit batches with `max_count`, and drop the remainder with `tail`");
    }
    if (position_->handed_out == size()) {
      position_->exhausted = true;
      position_->just_resumed = false;
      return {};
    }
    const batch indices = at(position_->handed_out++);
    return std::vector<std::size_t>(indices.begin(), indices.end());
  }

  /// Writes the position once `consumed` batches have been trained on, counted as for `state`.
  void save(torch::serialize::OutputArchive& archive, std::int64_t consumed) const {
    archive.write("snugbatch", c10::IValue{state(consumed).to_string()});
  }

  /// Writes the position at which the next pass starts. Once the loader has taken a batch, this throws
  /// `std::invalid_argument`, because a sampler cannot tell batches that were trained on from those read ahead.
  void save(torch::serialize::OutputArchive& archive) const override {
    if (position_->handed_out > 0) {
      detail::throw_invalid_argument("libtorch_sampler: the loader has taken ", position_->handed_out,
                                     " batches and may have read some ahead; call save(archive, consumed) with the "
                                     "number trained on in this epoch, or between epochs call set_epoch() first");
    }
    save(archive, position_->steps.first_step());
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
    bool exhausted = false;
    bool just_resumed = false;  ///< And that pass is not yet over.

    void start(epoch_view next_steps) {
      steps = std::move(next_steps);
      handed_out = 0;
      exhausted = false;
    }
  };

  std::shared_ptr<position> position_;
};

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
