#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <snugbatch/planning/option_table.hpp>
#include <snugbatch/planning/order_function.hpp>

#include "conversions.hpp"
#include "gil.hpp"

namespace snugbatch::python {

/// A sampler's keywords, read from the dict that _settings.py has checked. Absent ones keep the library's defaults.
class sampler_settings {
 public:
  explicit sampler_settings(const nanobind::dict& keywords) {
    const auto read = [&](const char* name, auto& field) {
      if (keywords.contains(name)) convert(keywords[name], field);
    };
    detail::for_each_limit([&](const detail::option_entry& entry, auto field) { read(entry.name, limits.*field); });
    detail::for_each_option([&](const detail::option_entry& entry, auto field) { read(entry.name, options.*field); });
    read("earlier_cost", earlier_limits.cost);
    read("earlier_time_model", earlier_limits.time_model);
    if (earlier_limits.cost) earlier_limits.max_cost = 1;
    read("partition", options.partition);
    read("source_labels", options.source_labels);
    read("keep_apart", options.keep_apart);
    read("groups", groups);
    if (keywords.contains("order")) order = order_of(keywords["order"]);
  }

  /// Each setting that every sampler takes as a keyword, with the name of the check in _settings.py that it needs.
  [[nodiscard]] static nanobind::dict keyword_checks() {
    nanobind::dict checks;
    const auto add = [&]<class Fields, class Value>(const detail::option_entry& entry, Value Fields::*) {
      if (entry.group < detail::option_group::buffer) checks[entry.name] = check_for<Value>();
    };
    detail::for_each_limit(add);
    detail::for_each_option(add);
    return checks;
  }

  [[nodiscard]] bool calls_python() const noexcept {
    const bool timed_in_python = limits.time_model && detail::as_row_time(limits.time_model) == nullptr;
    return order || limits.cost || timed_in_python || earlier_limits.cost || earlier_limits.time_model;
  }

  runtime_limits limits;
  sampler_options options;
  order_function order;
  sample_labels groups;  ///< For `split_batch`.
  /// Only its functions count, as a checkpoint has the budgets.
  runtime_limits earlier_limits{.max_count = 1};

 private:
  template <class Value>
  [[nodiscard]] static const char* check_for() {
    if constexpr (requires(Value value) { value.has_value(); }) return check_for<typename Value::value_type>();
    if (std::same_as<Value, bool>) return "flag";
    if (std::integral<Value>) return std::unsigned_integral<Value> ? "unsigned" : "integer";
    if (std::floating_point<Value>) return "number";
    if (detail::named_choice<Value>) return "text";
    if (std::same_as<Value, cost_function>) return "function";
    if (std::same_as<Value, budget_ramp>) return "ramp";
    if (std::same_as<Value, std::vector<double>>) return "by_rank";
    if (requires { typename Value::mapped_type; }) return "shares";
    return std::same_as<Value, bucket_policy> ? "buckets" : "budgets";
  }

  template <class Value>
  static void convert(const nanobind::object& value, Value& field) {
    if constexpr (detail::named_choice<Value>) {
      field = detail::parse_choice<Value>(nanobind::cast<std::string>(value));
    } else if constexpr (std::same_as<Value, cost_function>) {
      field = nanobind::isinstance<nanobind::tuple>(value) ? rows_of(value) : model_of(value);
    } else if constexpr (std::same_as<Value, bucket_policy>) {
      field = policy_of(value);
    } else if constexpr (std::same_as<Value, budget_ramp>) {
      field = {nanobind::cast<double>(value[0]), nanobind::cast<std::int64_t>(value[1])};
    } else if constexpr (std::same_as<Value, sample_labels>) {
      field = labels_of(value);
    } else {
      field = nanobind::cast<Value>(value);
    }
  }

  /// The result can be copied and destroyed without the GIL.
  [[nodiscard]] static std::shared_ptr<PyObject> share(nanobind::object function) {
    return {function.release().ptr(), [](PyObject* last) {
              const gil_held held;
              Py_DECREF(last);
            }};
  }

  /// `function(seed, samples)` has the lengths already, and returns a contiguous array of int64.
  [[nodiscard]] static order_function order_of(nanobind::object function) {
    return [shared = share(std::move(function))](const length_table& lengths, random_source& random) {
      using index_array = nanobind::ndarray<const std::int64_t, nanobind::ndim<1>, nanobind::c_contig>;
      const gil_held held;
      const auto indices = nanobind::cast<index_array>(
          call(shared.get(), nanobind::int_{random.bits()}, nanobind::int_{lengths.size()}));
      return std::vector<std::int64_t>(indices.data(), indices.data() + indices.size());
    };
  }

  /// `function` returns a float.
  [[nodiscard]] static cost_function model_of(nanobind::object function) {
    return [shared = share(std::move(function))](const batch_shape& shape) {
      const gil_held held;
      return nanobind::cast<double>(call(shared.get(), nanobind::cast(shape, nanobind::rv_policy::copy)));
    };
  }

  [[nodiscard]] static cost_function rows_of(const nanobind::object& parts) {
    using maybe = std::optional<double>;
    return row_time{nanobind::cast<maybe>(parts[0]), nanobind::cast<double>(parts[1]), nanobind::cast<maybe>(parts[2])};
  }

  /// `column` is a `Labels` of _labels.py.
  [[nodiscard]] static sample_labels labels_of(const nanobind::object& column) {
    const auto codes = nanobind::cast<dense_array<const std::uint32_t, 1>>(column.attr("codes"));
    return sample_labels{detail::label_column{{codes.data(), codes.data() + codes.size()},
                                              nanobind::cast<std::vector<std::string>>(column.attr("names"))}};
  }

  [[nodiscard]] static bucket_policy policy_of(const nanobind::object& value) {
    if (nanobind::isinstance<nanobind::str>(value)) return bucket_policy::parse(nanobind::cast<std::string>(value));
    return buckets::edges(nanobind::cast<std::vector<double>>(value));
  }
};

}  // namespace snugbatch::python
