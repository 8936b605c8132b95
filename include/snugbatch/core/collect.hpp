#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/large_arrays.hpp>
#include <snugbatch/core/lengths.hpp>
#include <snugbatch/core/source_traits.hpp>

namespace snugbatch::detail {

/// Gathers samples' lengths one by one, holding all to the axes of the first and to whether it has a weight.
class length_collector {
 public:
  void add(const sample_lengths& lengths, std::int64_t index) {
    if (label_of(lengths) != 0) {
      throw sample_error{index, "is `in_partition`, which is for streams; give the labels as the option `partition`"};
    }
    add_checked(checked(lengths, index));
  }

  [[nodiscard]] sample_lengths checked(sample_lengths lengths, std::int64_t index) {
    if (axes_ == 0) {
      axes_ = lengths.axes();
      weighted_ = lengths.weight().has_value();
      timed_ = timed_axes_of(lengths);
    }
    if (timed_axes_of(lengths) != timed_) {
      throw sample_error{index,
                         "has a duration where earlier samples have a bare number, or the reverse; give all alike"};
    }
    if (lengths.axes() != axes_) {
      throw sample_error{index, concat("has ", lengths.axes(), " lengths, but earlier samples have ", axes_,
                                       "; give every sample the same axes")};
    }
    if (lengths.weight().has_value() != weighted_) {
      throw sample_error{index,
                         concat(weighted_ ? "has no weight, but earlier samples do" : "is the first with a weight",
                                "; give a weight to every sample or to none")};
    }
    for (int axis = 0; axis < axes_; ++axis) lengths[axis] = checked_amount(lengths[axis], index, "length");
    return weighted_ ? lengths.with_weight(checked_amount(lengths.weight().value_or(0), index, "weight")) : lengths;
  }

  void add_checked(const sample_lengths& lengths) {
    for (int axis = 0; axis < axes_; ++axis) values_.push_back(lengths[axis]);
    if (weighted_) weights_.push_back(lengths.weight().value_or(0));
  }

  void reserve(std::size_t samples) { reserve_large(values_, samples * static_cast<std::size_t>(std::max(axes_, 1))); }

  [[nodiscard]] length_table take() {
    return with_timed_axes(length_table{std::exchange(values_, {}), std::max(axes_, 1), std::exchange(weights_, {})},
                           timed_);
  }

 private:
  std::vector<double> values_;
  std::vector<double> weights_;
  int axes_ = 0;
  bool weighted_ = false;
  timed_axes timed_ = 0;
};

template <class Samples, class Projection>
[[nodiscard]] length_table collect_lengths(Samples&& samples, const Projection& projection) {
  constexpr bool plain = std::same_as<Projection, std::identity>;
  if constexpr (plain && (std::same_as<Samples, length_table> || std::same_as<Samples, std::vector<double>>)) {
    return length_table{std::forward<Samples>(samples)};
  } else if constexpr (plain && std::same_as<std::remove_cvref_t<Samples>, length_table>) {
    return with_timed_axes(length_table{large_copy(samples.values()), samples.axes(), large_copy(samples.weights())},
                           timed_axes_of(samples));
  } else if constexpr (plain && std::convertible_to<Samples&, std::span<const double>>) {
    check_sample_count(std::ssize(samples));
    return length_table{large_copy(samples)};
  } else if constexpr (require_measurable<Samples&, Projection>()) {
    std::int64_t expected = 0;
    if constexpr (sized_source<Samples>) expected = size_of(samples);
    check_sample_count(expected);
    length_collector lengths;
    std::int64_t count = 0;
    for (auto&& sample : samples) {
      lengths.add(as_lengths(std::invoke(projection, sample)), count);
      if (count == 0) lengths.reserve(static_cast<std::size_t>(expected));
      check_sample_count(++count);
    }
    return lengths.take();
  } else {
    return {};
  }
}

}  // namespace snugbatch::detail
