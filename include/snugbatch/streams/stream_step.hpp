#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/batch_state.hpp>

namespace snugbatch {
namespace detail {

template <class Sample>
struct batch_contents {
  std::vector<Sample> samples;
  std::vector<std::int64_t> positions;
};

}  // namespace detail

/// A stream's batch: a range of the samples themselves, which may be moved out. Copies share them. So does a filler
/// with the batch that it repeats, if the samples cannot be copied.
template <class Sample>
class stream_batch : public detail::batch_facts {
 public:
  /// The type of a sample.
  using value_type = Sample;

  stream_batch() = default;
  stream_batch(batch_facts facts, std::shared_ptr<detail::batch_contents<Sample>> contents) noexcept
      : batch_facts{std::move(facts)}, contents_{std::move(contents)} {}

  /// The samples themselves. A temporary batch gives copies, or hands over those that cannot be copied.
  [[nodiscard]] std::vector<Sample>& samples() const& noexcept { return contents_->samples; }
  [[nodiscard]] std::vector<Sample> samples() const&& {
    if constexpr (std::copy_constructible<Sample>) {
      return contents_->samples;
    } else {
      return std::move(contents_->samples);
    }
  }

  /// Where the samples are in the source, counted from 0.
  [[nodiscard]] std::span<const std::int64_t> indices() const& noexcept { return contents_->positions; }
  [[nodiscard]] std::vector<std::int64_t> indices() const&& { return contents_->positions; }

  /// `begin()` and `end()` go over the samples.
  [[nodiscard]] auto begin() const noexcept { return samples().begin(); }
  [[nodiscard]] auto end() const noexcept { return samples().end(); }
  /// One of the samples. The position is not checked.
  [[nodiscard]] Sample& operator[](std::size_t position) const noexcept { return samples()[position]; }

 private:
  std::shared_ptr<detail::batch_contents<Sample>> contents_;
};

/// A stream's step: one batch for each rank.
template <class Sample>
class stream_step {
 public:
  /// The type of a batch.
  using value_type = stream_batch<Sample>;

  stream_step() = default;
  /// For the library's own use.
  stream_step(step planned, std::vector<value_type> batches) noexcept
      : planned_{std::move(planned)}, batches_{std::move(batches)} {}

  /// The number of batches.
  [[nodiscard]] std::size_t size() const noexcept { return batches_.size(); }
  /// `begin()` and `end()` go over the batches, in the order of the ranks.
  [[nodiscard]] auto begin() const noexcept { return batches_.begin(); }
  [[nodiscard]] auto end() const noexcept { return batches_.end(); }

  /// That rank's batch. Throws `std::out_of_range` if it has none.
  template <std::integral Rank>
  [[nodiscard]] const value_type& operator[](Rank rank) const& {
    return batches_[detail::checked_index(rank, size(), "batch for rank")];
  }
  template <std::integral Rank>
  [[nodiscard]] value_type operator[](Rank rank) const&& {
    return (*this)[rank];
  }

  /// Which step this is, counted from 0 at the start of the epoch, also after a resume.
  [[nodiscard]] std::int64_t number() const noexcept { return planned_.number(); }
  /// The number of ranks, including any that have no batch here.
  [[nodiscard]] std::int64_t world_size() const noexcept { return planned_.world_size(); }
  /// Whether the optimiser steps after this step: always, unless gradients are accumulated.
  [[nodiscard]] bool ends_update() const { return planned_.ends_update(); }
  /// The position once this step has been trained on. Inside an update, it is that update's start.
  [[nodiscard]] checkpoint state() const { return planned_.state(); }

 private:
  step planned_;
  std::vector<value_type> batches_;
};

}  // namespace snugbatch
