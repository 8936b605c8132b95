#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/batch_shape.hpp>
#include <snugbatch/core/errors.hpp>

namespace snugbatch {
namespace detail {

/// Not `bool`: "it fits" would be taken for a cost of 1, and "it does not" for 0.
template <class Type>
concept price = number<Type> && !std::same_as<std::remove_cvref_t<Type>, bool>;

template <class Model>
concept has_cost = requires(const Model& model, const batch_shape& shape) {
  { model.cost(shape) } -> price;
};

template <class Model>
concept callable_cost = requires(const Model& model, const batch_shape& shape) {
  { model(shape) } -> price;
};

inline double checked_positive(double value, const char* name, const char* advice) {
  if (!is_finite(value) || value <= 0) {
    throw_invalid_argument('`', name, "` must be a positive, finite number, got ", value, "; ", advice);
  }
  return value;
}

}  // namespace detail

/// Prices a batch, through `cost(shape)` or by being called with the shape. The price must be finite and at least 0,
/// must not fall when a sample is added or grows, and must depend on nothing but the shape. Expect calls in any order,
/// from several threads, and for batches that are never formed. `find_counterexample` tests these rules.
template <class Model>
concept cost_model = std::copy_constructible<Model> && (detail::has_cost<Model> || detail::callable_cost<Model>);

/// A cost model that is chosen at run time.
using cost_function = std::function<double(const batch_shape&)>;

/// What `model` charges for a batch of this shape, whichever of the two forms it has.
template <cost_model Model>
[[nodiscard]] double cost_of(const Model& model, const batch_shape& shape) {
  if constexpr (detail::has_cost<Model>) {
    return static_cast<double>(model.cost(shape));
  } else {
    return static_cast<double>(model(shape));
  }
}

/// Turns each length d into `overhead + d + d * d / quadratic`, on `axis` if one is named and else on the first.
struct cost_options {
  /// The length at which attention costs as much as the rest of the model.
  std::optional<double> quadratic = std::nullopt;
  /// What a sample costs whatever its length, in units of length.
  double overhead = 0;
  /// The one axis to price. Left unset, the costs of all axes add up.
  std::optional<int> axis = std::nullopt;

  friend bool operator==(const cost_options&, const cost_options&) = default;
};

namespace detail {

inline const cost_options& checked(const cost_options& options) {
  if (options.quadratic) checked_positive(*options.quadratic, "quadratic", "leave it out for no attention term");
  if (!is_finite(options.overhead) || options.overhead < 0) {
    throw_invalid_argument("`overhead` must be finite and at least 0, got ", options.overhead,
                           "; give what one sample costs, in units of length");
  }
  if (options.axis) static_cast<void>(checked_axis(*options.axis, max_axes));
  return options;
}

[[nodiscard]] inline double effective_length(const cost_options& options, double length) noexcept {
  return options.overhead + length + (options.quadratic ? product(length, length) / *options.quadratic : 0);
}

[[nodiscard]] inline double padded_cost_of(const cost_options& options, const batch_shape& shape) {
  double row = effective_length(options, shape.longest(options.axis.value_or(0)));
  for (int axis = 1; !options.axis && axis < shape.axes(); ++axis) row += shape.longest(axis);
  return product(static_cast<double>(shape.size()), row);
}

[[nodiscard]] inline double total_cost_of(const cost_options& options, const batch_shape& shape) {
  const int first = options.axis.value_or(0);
  double cost = product(static_cast<double>(shape.size()), options.overhead) + shape.total(first);
  if (options.quadratic) cost += shape.total_squares(first) / *options.quadratic;
  for (int axis = 1; !options.axis && axis < shape.axes(); ++axis) cost += shape.total(axis);
  return cost;
}

}  // namespace detail

/// Count x longest: the size of the padded tensor.
class padded_cost {
 public:
  /// `options` can add a quadratic term or an overhead to each length, or choose one axis.
  explicit padded_cost(const cost_options& options = {}) : options_{detail::checked(options)} {}
  /// The number of samples times what the longest costs.
  [[nodiscard]] double cost(const batch_shape& shape) const { return detail::padded_cost_of(options_, shape); }
  /// The options that it was given.
  [[nodiscard]] const cost_options& options() const noexcept { return options_; }

 private:
  cost_options options_;
};

/// The sum of the lengths: the size of the samples laid end to end.
class total_cost {
 public:
  /// `options` can add a quadratic term or an overhead to each length, or choose one axis.
  explicit total_cost(const cost_options& options = {}) : options_{detail::checked(options)} {}
  /// The sum of what each sample costs.
  [[nodiscard]] double cost(const batch_shape& shape) const { return detail::total_cost_of(options_, shape); }
  /// The options that it was given.
  [[nodiscard]] const cost_options& options() const noexcept { return options_; }

 private:
  cost_options options_;
};

/// A time model for `balance_by`, and the only kind that a checkpoint can store: a row of length d takes
/// `overhead + d + d * d / quadratic`, and so by default its length, and a batch takes `fixed` more. In a sampler,
/// every row is as long as its batch's longest, unless the batches are unpadded. With several axes, this applies to the
/// first, and the others add their length.
struct row_time {
  /// The length at which attention takes as long as the rest of the model. Left unset, there is no such term.
  std::optional<double> quadratic = std::nullopt;
  /// What a row takes whatever its length, in units of length.
  double overhead = 0;
  /// What a batch takes whatever its rows, in units of length. It tells what smaller batches would cost, and so lets
  /// `step_lengths` choose mixed steps.
  std::optional<double> fixed = std::nullopt;

  /// The time of a padded batch.
  [[nodiscard]] double operator()(const batch_shape& shape) const {
    return fixed.value_or(0) + detail::padded_cost_of({quadratic, overhead}, shape);
  }

  friend bool operator==(const row_time&, const row_time&) = default;
};

/// The number of samples.
struct count_cost {
  /// The batch's size, whatever its lengths.
  [[nodiscard]] static double cost(const batch_shape& shape) noexcept { return static_cast<double>(shape.size()); }
};

}  // namespace snugbatch
