#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/batch_shape.hpp>
#include <snugbatch/core/epoch_origin.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/core/range_v3.hpp>

namespace snugbatch {
namespace detail {

/// What batches of indices and a stream's batches of samples have in common.
class batch_facts {
 public:
  batch_facts() = default;
  batch_facts(std::shared_ptr<const plan_data> data, std::size_t position, shared_origin origin = {}) noexcept
      : data_{std::move(data)}, origin_{std::move(origin)}, position_{position} {}

  /// The number of samples.
  [[nodiscard]] std::size_t size() const noexcept { return members().size(); }
  /// Whether there are none. A sampler never gives an empty batch.
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// The epoch, counted from 0.
  [[nodiscard]] std::int64_t epoch() const { return checked_origin(origin_).epoch(); }
  /// The position once every rank has trained on this batch's step, however far a loader has read ahead. Inside an
  /// update, it is that update's start.
  [[nodiscard]] inline checkpoint state() const;

  /// The step, counted from the start of the epoch.
  [[nodiscard]] std::int64_t step() const noexcept {
    return data_->first_step + static_cast<std::int64_t>(position_) / data_->world_size;
  }
  /// The rank that trains on it, counted from 0.
  [[nodiscard]] std::int64_t rank() const noexcept { return static_cast<std::int64_t>(position_) % data_->world_size; }

  /// Whether the optimiser steps after this batch: always, unless gradients are accumulated.
  [[nodiscard]] bool ends_update() const noexcept { return data_->ends_update(step() - data_->first_step); }

  /// The shape of the real lengths, before any rounding.
  [[nodiscard]] batch_shape shape() const noexcept { return shape_at(*data_->lengths, members()); }

  /// What to pad to. It has more rows than the batch only under `max_shapes`, in a batch that is not full. Add masked
  /// rows there.
  [[nodiscard]] padded_shape pad_shape() const noexcept {
    return data_->padded(std::ssize(members()), longest_at(*data_->lengths, members()));
  }

  /// Whether the samples are meant to be laid end to end, with no padding.
  [[nodiscard]] bool packed() const noexcept { return data_->packed; }

  /// 0 and then where each sample ends, as variable-length attention kernels take them. An integer type needs whole
  /// lengths; use `offsets<double>()` for seconds. In a packed batch, each sample is rounded up to `length_multiple`.
  template <number Offset = std::int32_t>
  [[nodiscard]] std::vector<Offset> offsets(int axis = 0) const {
    static_cast<void>(checked_axis(axis, data_->lengths->axes()));
    std::vector<Offset> ends(1);
    ends.reserve(size() + 1);
    exact_sum end;
    for (const std::uint32_t sample : members()) {
      end.add(packed() ? data_->rounded(data_->lengths->row(sample))[axis] : data_->lengths->length(sample, axis));
      if constexpr (std::is_integral_v<Offset>) {
        const double past_largest = std::ldexp(1.0, std::numeric_limits<Offset>::digits);
        if (end.value() != std::floor(end.value()) || end.value() >= past_largest) {
          throw_invalid_argument("offsets: the integer type cannot hold ", end.value(), "; use offsets<double>()");
        }
      }
      ends.push_back(static_cast<Offset>(end.value()));
    }
    return ends;
  }

  /// What the batch counts for in the loss: by default, the sum of its real lengths on the first axis.
  [[nodiscard]] double weight() const noexcept { return data_->weight(data_->batches[position_]); }
  /// What all batches of its update count for together, on all ranks.
  [[nodiscard]] double update_weight() const { return data_->update_weight(position_); }

  /// The batch's part of its update's weight; the shares of an update add up to 1. Multiply the batch's mean loss by
  /// this where gradients are summed over ranks. A filler's is 0, and an update that weighs nothing is shared out by
  /// samples.
  [[nodiscard]] double share() const { return data_->share(position_); }

  /// Multiply the batch's mean loss by this, where gradients are averaged over ranks and summed over accumulation. It
  /// includes the division by `accumulate`. It is `share()` times the world size, which gives the update the gradient
  /// of one large batch. Where that would favour some lengths, it is also multiplied by the update's weight over that
  /// of the mean update: see `loss_scaling`.
  [[nodiscard]] double loss_scale() const { return data_->loss_scale(position_); }

  /// A repeat of weight 0, given to a rank for which no sample was left.
  [[nodiscard]] bool filler() const noexcept { return data_->is_filler(data_->batches[position_]); }

  /// One sample that is over budget, let through by `oversize_policy::alone`.
  [[nodiscard]] bool alone() const noexcept {
    return size() == 1 && std::binary_search(data_->alone.begin(), data_->alone.end(), members().front());
  }

  friend const plan_data& data_of(const batch_facts& batch) noexcept { return *batch.data_; }
  friend index_span members_of(const batch_facts& batch) noexcept { return batch.members(); }

 protected:
  [[nodiscard]] const std::shared_ptr<const plan_data>& owner() const noexcept { return data_; }
  [[nodiscard]] index_span members() const noexcept {
    return data_ ? data_->batches[position_].of(data_->order) : index_span{};
  }

 private:
  std::shared_ptr<const plan_data> data_;
  shared_origin origin_;
  std::size_t position_ = 0;
};

/// A span that keeps what it points into alive, for a batch that is gone before its indices are read.
template <class Element>
class kept_span : public std::span<const Element> {
 public:
  kept_span() = default;
  kept_span(std::span<const Element> elements, std::shared_ptr<const void> owner) noexcept
      : std::span<const Element>{elements}, owner_{std::move(owner)} {}

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace detail

/// The samples that one rank trains on in one step, as a range of their indices. It keeps its plan alive.
class batch : public detail::batch_facts {
 public:
  /// A sample's index.
  using value_type = std::uint32_t;
  using batch_facts::batch_facts;

  /// The samples' positions in the input, counted from 0.
  [[nodiscard]] std::span<const std::uint32_t> indices() const& noexcept { return members(); }
  /// Those of a temporary batch keep its plan alive.
  [[nodiscard]] detail::kept_span<std::uint32_t> indices() const&& noexcept { return {members(), owner()}; }
  /// The first of the indices, which lie next to each other in memory.
  [[nodiscard]] const std::uint32_t* data() const noexcept { return members().data(); }
  /// `begin()` and `end()` go over the indices.
  [[nodiscard]] const std::uint32_t* begin() const noexcept { return data(); }
  [[nodiscard]] const std::uint32_t* end() const noexcept { return data() + size(); }
  /// One of the indices. The position is not checked.
  [[nodiscard]] std::uint32_t operator[](std::size_t position) const noexcept { return members()[position]; }
};

}  // namespace snugbatch

template <class Element>
inline constexpr bool std::ranges::enable_view<snugbatch::detail::kept_span<Element>> = true;
template <class Element>
inline constexpr bool ranges::enable_view<snugbatch::detail::kept_span<Element>> = true;
