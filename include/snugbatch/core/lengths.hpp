#pragma once

#include <snugbatch/core/hide_macros.inc>
#include <snugbatch/core/labels.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/errors.hpp>

namespace snugbatch {

/// The most lengths that one sample can have.
inline constexpr int max_axes = 4;

namespace detail {

template <class Type>
concept number = std::is_arithmetic_v<std::remove_cvref_t<Type>>;

/// A `std::chrono::duration`, told by its members, as <chrono> is slow to compile.
template <class Type>
concept duration = number<typename std::remove_cvref_t<Type>::rep> && requires(const std::remove_cvref_t<Type>& time) {
  time.count();
  std::remove_cvref_t<Type>::period::den;
};

template <class Type>
concept amount = number<Type> || duration<Type>;

/// A duration counts in seconds.
template <amount Amount>
[[nodiscard]] constexpr double value_of(Amount given) noexcept {
  if constexpr (duration<Amount>) {
    return static_cast<double>(given.count()) * static_cast<double>(Amount::period::num) /
           static_cast<double>(Amount::period::den);
  } else {
    return static_cast<double>(given);
  }
}

/// A bit for each axis whose lengths were given as durations.
using timed_axes = std::uint8_t;

/// Far above any real length, and low enough that no sum of squares overflows.
inline constexpr double largest_length = 1e100;

/// Plans hold 32-bit indices; the margin leaves room for fillers.
inline constexpr std::int64_t most_samples = 4'000'000'000;

inline void check_axes(std::int64_t axes) {
  if (axes < 1 || axes > max_axes) {
    throw_invalid_argument("a sample has 1 to ", max_axes, " lengths, got ", axes, "; add up those that pad together");
  }
}

inline void check_sample_count(std::int64_t count) {
  if (count > most_samples) {
    throw_invalid_argument("a plan holds at most ", most_samples, " samples, got ", count,
                           "; the streaming sampler takes any number");
  }
}

[[nodiscard]] inline std::size_t checked_axis(int axis, int axes) {
  if (axis < 0 || axis >= axes) {
    throw_invalid_argument("there is no axis ", axis, ": the samples have ", axes, ", counted from 0");
  }
  return static_cast<std::size_t>(axis);
}

/// Returns a length or a weight with no sign on a zero, or throws if it is neither.
[[nodiscard]] inline double checked_amount(double value, std::int64_t sample, const char* noun) {
  if (bits_of(value) <= bits_of(largest_length)) return value;
  if (bits_of(value) << 1U == 0) return from_bits(0);
  throw sample_error{sample, concat("has ", noun, ' ', value, ", but a ", noun,
                                    " must be a number from 0 to 1e100; correct or remove that sample")};
}

}  // namespace detail

/// One sample's length on each of its axes, such as `{frames, tokens}`. A duration is held in seconds.
class sample_lengths {
 public:
  constexpr sample_lengths() = default;

  /// From one to four numbers or `std::chrono` durations, one for each axis.
  template <detail::amount... Numbers>
    requires(sizeof...(Numbers) >= 1 && sizeof...(Numbers) <= max_axes)
  constexpr sample_lengths(Numbers... lengths) noexcept  // NOLINT(google-explicit-constructor): a number is a length.
      : values_{detail::value_of(lengths)...}, axes_{sizeof...(Numbers)} {
    unsigned axis = 0;
    ((timed_ = static_cast<detail::timed_axes>(timed_ | (detail::duration<Numbers> ? 1U : 0U) << axis++)), ...);
  }

  /// For a number of axes that is known only at run time. Throws `std::invalid_argument` unless it is from 1 to 4.
  explicit sample_lengths(std::span<const double> lengths) : axes_{static_cast<int>(lengths.size())} {
    detail::check_axes(std::ssize(lengths));
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) values_[axis] = lengths[axis];
  }

  /// How many lengths the sample has.
  [[nodiscard]] constexpr int axes() const noexcept { return axes_; }
  /// The length on that axis, which is not checked.
  [[nodiscard]] constexpr double operator[](int axis) const noexcept { return values_[static_cast<std::size_t>(axis)]; }
  [[nodiscard]] constexpr double& operator[](int axis) noexcept { return values_[static_cast<std::size_t>(axis)]; }

  /// A copy that says what the sample counts for in the loss, such as its number of unmasked labels. A weight costs
  /// nothing in a batch.
  [[nodiscard]] constexpr sample_lengths with_weight(double weight) const noexcept {
    sample_lengths weighted = *this;
    weighted.weight_ = weight;
    weighted.weighted_ = true;
    return weighted;
  }
  /// What `with_weight` set, if anything.
  [[nodiscard]] constexpr std::optional<double> weight() const noexcept {
    return weighted_ ? std::optional{weight_} : std::nullopt;
  }

  /// A copy with a label, an integer or a string. In a stream, that keeps the sample to batches of its own label; see
  /// `sampler_options::partition_by`.
  template <detail::label_like Label>
  [[nodiscard]] sample_lengths in_partition(const Label& label) const {
    sample_lengths labelled = *this;
    labelled.label_ = detail::hash_of(detail::label_text(label)) | 1U;
    return labelled;
  }

  friend constexpr bool operator==(const sample_lengths&, const sample_lengths&) = default;
  /// A hash, or 0 for no label.
  friend constexpr std::uint64_t label_of(const sample_lengths& lengths) noexcept { return lengths.label_; }
  friend constexpr detail::timed_axes timed_axes_of(const sample_lengths& lengths) noexcept { return lengths.timed_; }
  friend constexpr sample_lengths with_timed_axes(sample_lengths lengths, detail::timed_axes timed) noexcept {
    lengths.timed_ = timed;
    return lengths;
  }

 private:
  std::array<double, max_axes> values_{};
  double weight_ = 0;
  std::uint64_t label_ = 0;
  int axes_ = 1;
  bool weighted_ = false;
  detail::timed_axes timed_ = 0;
};

namespace detail {

// A function, since nvcc cannot compile a lambda in a concept.
template <class Tuple, std::size_t... Axis>
consteval bool holds_amounts(std::index_sequence<Axis...> /*axes*/) {
  return sizeof...(Axis) > 0 && sizeof...(Axis) <= max_axes && (amount<std::tuple_element_t<Axis, Tuple>> && ...);
}

template <class Tuple>
concept tuple_of_numbers = requires { std::tuple_size<Tuple>::value; } &&
                           holds_amounts<Tuple>(std::make_index_sequence<std::tuple_size<Tuple>::value>{});

}  // namespace detail

/// What a sample, or its projection, must be: a number or a `std::chrono` duration, a pair, tuple or array of
/// those, or a `sample_lengths`.
template <class Type>
concept length_like = detail::amount<Type> || std::same_as<std::remove_cvref_t<Type>, sample_lengths> ||
                      detail::tuple_of_numbers<std::remove_cvref_t<Type>>;

namespace detail {

template <length_like Lengths>
[[nodiscard]] sample_lengths as_lengths(const Lengths& lengths) {
  if constexpr (tuple_of_numbers<Lengths>) {
    return std::apply([](const auto&... each) { return sample_lengths{each...}; }, lengths);
  } else {
    return lengths;
  }
}

/// The smallest box that holds both.
[[nodiscard]] inline sample_lengths longer_of(sample_lengths a, const sample_lengths& b) noexcept {
  for (int axis = 0; axis < a.axes(); ++axis) a[axis] = std::max(a[axis], b[axis]);
  return a;
}

[[nodiscard]] inline bool holds(const sample_lengths& box, const sample_lengths& sample) noexcept {
  for (int axis = 0; axis < box.axes(); ++axis) {
    if (sample[axis] > box[axis]) return false;
  }
  return true;
}

[[nodiscard]] inline sample_lengths round_up(sample_lengths lengths, double unit) noexcept {
  for (int axis = 0; axis < lengths.axes(); ++axis) lengths[axis] = round_up(lengths[axis], unit);
  return lengths;
}

[[nodiscard]] inline sample_lengths as_written(sample_lengths lengths) noexcept {
  for (int axis = 0; axis < lengths.axes(); ++axis) lengths[axis] = as_written(lengths[axis]);
  return lengths;
}

[[nodiscard]] inline double sum_of_axes(const sample_lengths& lengths) noexcept {
  return lengths[0] + lengths[1] + lengths[2] + lengths[3];
}

[[nodiscard]] inline std::string describe(const sample_lengths& lengths) {
  std::string text = concat(lengths[0]);
  for (int axis = 1; axis < lengths.axes(); ++axis) text += concat(", ", lengths[axis]);
  return lengths.axes() > 1 ? concat('(', text, ')') : text;
}

}  // namespace detail

/// The lengths of a data set, checked and immutable.
class length_table {
 public:
  length_table() = default;

  /// `values` holds each sample's `axes` lengths in turn. `weights` is empty, or has one loss weight a sample. A value
  /// that is negative, not finite or above 1e100 throws `sample_error`.
  explicit length_table(std::vector<double> values, int axes = 1, std::vector<double> weights = {})
      : values_{std::move(values)}, weights_{std::move(weights)} {
    detail::check_axes(axes);
    axes_ = static_cast<std::size_t>(axes);
    size_ = values_.size() / axes_;
    if (size_ * axes_ != values_.size()) {
      detail::throw_invalid_argument(values_.size(), " lengths do not make whole samples of ", axes, " axes");
    }
    if (!weights_.empty() && weights_.size() != size_) {
      detail::throw_invalid_argument("there are ", weights_.size(), " weights for ", size_, " samples; give one each");
    }
    detail::check_sample_count(static_cast<std::int64_t>(size_));
    longest_ = total_ = sample_lengths{std::span<const double>{std::array<double, max_axes>{}}.first(axes_)};
    for (int axis = 0; axis < axes; ++axis) survey(axis);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      weights_[i] = detail::checked_amount(weights_[i], static_cast<std::int64_t>(i), "weight");
    }
  }

  /// The number of samples.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether there are none.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// How many lengths each sample has.
  [[nodiscard]] int axes() const noexcept { return static_cast<int>(axes_); }

  /// One sample's length on one axis. Neither index is checked.
  [[nodiscard]] double length(std::size_t sample, int axis = 0) const noexcept {
    return values_[sample * axes_ + static_cast<std::size_t>(axis)];
  }
  /// One sample's lengths on all axes, without its weight. The index is not checked.
  [[nodiscard]] sample_lengths row(std::size_t sample) const noexcept {
    sample_lengths lengths = longest_;
    for (int axis = 0; axis < axes(); ++axis) lengths[axis] = length(sample, axis);
    return lengths;
  }

  /// Each sample's lengths in turn.
  [[nodiscard]] std::span<const double> values() const noexcept { return values_; }
  /// Each sample's loss weight. It is empty if none were given.
  [[nodiscard]] std::span<const double> weights() const noexcept { return weights_; }

  /// The longest length on each axis.
  [[nodiscard]] const sample_lengths& longest() const noexcept { return longest_; }
  /// The sum of the lengths on each axis.
  [[nodiscard]] const sample_lengths& total() const noexcept { return total_; }

  friend detail::timed_axes timed_axes_of(const length_table& table) noexcept { return table.timed_; }
  friend length_table with_timed_axes(length_table table, detail::timed_axes timed) noexcept {
    table.timed_ = timed;
    return table;
  }

 private:
  void survey(int axis) {
    std::uint64_t longest = 0;
    double total = 0;
    for (auto at = static_cast<std::size_t>(axis); at < values_.size(); at += axes_) {
      if (detail::bits_of(values_[at]) > longest) {  // As bits, every bad value is a new longest.
        values_[at] = detail::checked_amount(values_[at], static_cast<std::int64_t>(at / axes_), "length");
        longest = std::max(longest, detail::bits_of(values_[at]));
      }
      total = detail::opaque(total + values_[at]);
    }
    longest_[axis] = detail::from_bits(longest);
    total_[axis] = total;
  }

  std::vector<double> values_;
  std::vector<double> weights_;
  std::size_t axes_ = 1;
  std::size_t size_ = 0;
  sample_lengths longest_;
  sample_lengths total_;
  detail::timed_axes timed_ = 0;
};

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
