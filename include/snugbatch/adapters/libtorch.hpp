#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <torch/data/samplers/base.h>
#include <torch/serialize/input-archive.h>
#include <torch/serialize/output-archive.h>
#include <torch/types.h>
#include <torch/version.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/collating/collate.hpp>
#include <snugbatch/core/errors.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>

static_assert(TORCH_VERSION_MAJOR > 1 || TORCH_VERSION_MINOR >= 13, "snugbatch needs libtorch 1.13 or later");

namespace snugbatch {
namespace detail {

/// What a worker is given. It converts to whichever of the two the data set's `get_batch` takes.
class libtorch_request : public std::vector<std::size_t> {
 public:
  libtorch_request() = default;
  explicit libtorch_request(const batch& planned) : vector(planned.begin(), planned.end()), planned_{planned} {}

  operator batch() const { return planned_; }  // NOLINT(google-explicit-constructor): libtorch does not ask by name.

 private:
  batch planned_;
};

template <template <class> class Optional, class Indices>
Optional<std::size_t> holding_a_size(Optional<Indices> indices);

// Older versions of libtorch have an optional of their own, and newer ones use the standard's.
using torch_sampler = torch::data::samplers::Sampler<libtorch_request>;
using torch_optional_request = decltype(std::declval<torch_sampler&>().next(1));
using torch_optional_size = decltype(holding_a_size(torch_optional_request{}));

template <class Value>
[[nodiscard]] torch::Tensor tensor_over(std::span<Value> values, c10::IntArrayRef sizes,
                                        const std::shared_ptr<void>& memory) {
  return torch::from_blob(values.data(), sizes, [memory](void* /*values*/) {}, torch::dtype<Value>());
}

}  // namespace detail

/// The arrays of a `collated` batch as tensors.
struct libtorch_tensors {
  torch::Tensor values;     ///< Rows x length, and x features if the samples are frames.
  torch::Tensor mask;       ///< Rows x length, of `bool`.
  torch::Tensor lengths;    ///< Of `int64`.
  torch::Tensor offsets;    ///< Of `int32`.
  torch::Tensor positions;  ///< 1 x length if the samples are packed, and else undefined.
};

/// Wraps what `pad` or `pack` gave, without a copy. Each tensor keeps the memory alive. If it is pinned, keep the
/// tensor until a `non_blocking` copy of it has finished.
template <class Value>
[[nodiscard]] libtorch_tensors as_tensors(const collated<Value>& laid) {
  const std::int64_t sizes[]{laid.rows, laid.length, laid.features};
  const c10::IntArrayRef places{sizes, 2};
  const bool is_packed = laid.positions.size() == laid.mask.size();
  return {detail::tensor_over(laid.values, {sizes, laid.has_frames ? 3U : 2U}, laid.memory),
          detail::tensor_over(laid.mask, places, laid.memory),
          detail::tensor_over(laid.lengths, std::ssize(laid.lengths), laid.memory),
          detail::tensor_over(laid.offsets, std::ssize(laid.offsets), laid.memory),
          is_packed ? detail::tensor_over(laid.positions, places, laid.memory) : torch::Tensor{}};
}

/// Feeds one rank's batches to `torch::data::make_data_loader`. Leave the loader's `batch_size` at 1, and to drop a
/// remainder use `tail_policy::drop`. It needs libtorch 1.13 or later. Build 1.13 with g++, as clang refuses that
/// version's own headers in C++20.
///
/// A data set's `get_batch` may take indices as usual. Or derive it from `BatchDataset<Self, Result,
/// snugbatch::batch>`, and each worker gets the `batch` itself, with its planned shape, loss scale and state, to give
/// to `pad` or `pack`.
///
/// The loader hides its sampler and resets it with no epoch. So copies of this class share one position: give the
/// loader a copy, and keep another to steer it. Use both from the thread that iterates the loader.
class libtorch_sampler : public detail::torch_sampler {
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
    position_->planner = position_->planner.after(position_->steps);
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
  detail::torch_optional_request next(std::size_t batch_size) override {
    if (batch_size != 1) {
      detail::throw_invalid_argument("libtorch_sampler: leave the loader's batch_size at 1, got ", batch_size,
                                     "; limit batches with `max_count`, and drop the remainder with `tail`");
    }
    if (position_->handed_out == size()) {
      position_->exhausted = true;
      position_->just_resumed = false;
      return {};
    }
    return detail::libtorch_request{at(position_->handed_out++)};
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
