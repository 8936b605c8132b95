#pragma once

// Copies the cluster model's plain data to and from the dataclasses of _cluster_data.py, field by field.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <snugbatch/cluster/fields.hpp>

namespace snugbatch::python::records {

namespace nb = nanobind;
using namespace snugbatch::cluster;
using cluster::detail::maybe_const;

// Each `describe` calls `visit(name, field)` for every field, and returns the name of the Python class.
#define SNUGBATCH_FIELD(name) visit(#name, record.name)
#define SNUGBATCH_RECORD(type, python_class, ...)                    \
  const char* describe(maybe_const<type> auto& record, auto visit) { \
    __VA_ARGS__;                                                     \
    return python_class;                                             \
  }
#define SNUGBATCH_SHARED_FIELDS cluster::detail::for_each_field(record, visit)

SNUGBATCH_RECORD(server_profile, "ServerProfile", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(pipeline_stage, "PipelineStage", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(stage_plan, "StagePlan", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(model_profile, "ModelProfile", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(step_prediction, "StepPrediction", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(epoch_prediction, "EpochPrediction", SNUGBATCH_SHARED_FIELDS)
SNUGBATCH_RECORD(sampler_comparison, "SamplerComparison", SNUGBATCH_SHARED_FIELDS, SNUGBATCH_FIELD(samplers))
SNUGBATCH_RECORD(sampler_prediction, "SamplerPrediction", SNUGBATCH_FIELD(sampler), SNUGBATCH_FIELD(epoch),
                 SNUGBATCH_FIELD(refusal))
SNUGBATCH_RECORD(configuration, "Configuration", SNUGBATCH_FIELD(strategy), SNUGBATCH_FIELD(model),
                 SNUGBATCH_FIELD(plan), SNUGBATCH_FIELD(server), SNUGBATCH_FIELD(nodes), SNUGBATCH_FIELD(gpus_per_node),
                 SNUGBATCH_FIELD(overlap))
SNUGBATCH_RECORD(sweep_point, "SweepPoint", SNUGBATCH_FIELD(global_batch), SNUGBATCH_FIELD(rows),
                 SNUGBATCH_FIELD(winner), SNUGBATCH_FIELD(reason))
SNUGBATCH_RECORD(epoch_options, "EpochOptions", SNUGBATCH_FIELD(sample_length), SNUGBATCH_FIELD(quadratic_share),
                 SNUGBATCH_FIELD(schedule), SNUGBATCH_FIELD(accumulate), SNUGBATCH_FIELD(slowdowns))
SNUGBATCH_RECORD(allreduce_time, "AllreduceTime", SNUGBATCH_FIELD(total_ms), SNUGBATCH_FIELD(tail_ms))
SNUGBATCH_RECORD(batch_time, "BatchTime", SNUGBATCH_FIELD(cost_ms), SNUGBATCH_FIELD(window_ms))
SNUGBATCH_RECORD(rank_work, "RankWork", SNUGBATCH_FIELD(batches), SNUGBATCH_FIELD(slowdown))
SNUGBATCH_RECORD(data_parallel_step, "DataParallelStep", SNUGBATCH_FIELD(step_ms), SNUGBATCH_FIELD(finish_ms),
                 SNUGBATCH_FIELD(wait_ms), SNUGBATCH_FIELD(straggler), SNUGBATCH_FIELD(imbalance),
                 SNUGBATCH_FIELD(speedup), SNUGBATCH_FIELD(efficiency))
SNUGBATCH_RECORD(stage_work, "StageWork", SNUGBATCH_FIELD(forward_ms), SNUGBATCH_FIELD(backward_ms),
                 SNUGBATCH_FIELD(transfer_ms), SNUGBATCH_FIELD(gpus), SNUGBATCH_FIELD(slowdown))
SNUGBATCH_RECORD(pipeline_task, "PipelineTask", SNUGBATCH_FIELD(stage), SNUGBATCH_FIELD(micro_batch),
                 SNUGBATCH_FIELD(backward), SNUGBATCH_FIELD(start_ms), SNUGBATCH_FIELD(end_ms))
SNUGBATCH_RECORD(pipeline_run, "PipelineRun", SNUGBATCH_FIELD(compute_ms), SNUGBATCH_FIELD(utilization),
                 SNUGBATCH_FIELD(peak_in_flight), SNUGBATCH_FIELD(tasks))
SNUGBATCH_RECORD(pipeline_step, "PipelineStep", SNUGBATCH_FIELD(step_ms), SNUGBATCH_FIELD(replicas),
                 SNUGBATCH_FIELD(speedup), SNUGBATCH_FIELD(efficiency))

#undef SNUGBATCH_SHARED_FIELDS
#undef SNUGBATCH_RECORD
#undef SNUGBATCH_FIELD

template <class Type, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

[[nodiscard]] inline nb::object from_data(const char* name) {
  return nb::module_::import_("snugbatch._cluster_data").attr(name);
}

template <class Value>
[[nodiscard]] nb::object to_python(const Value& value) {
  if constexpr (is_a<Value, std::optional>) {
    return value ? to_python(*value) : nb::none();
  } else if constexpr (is_a<Value, std::vector>) {
    nb::list items;
    for (const auto& item : value) items.append(to_python(item));
    return nb::tuple{items};
  } else if constexpr (std::is_enum_v<Value>) {
    return nb::cast(to_string(value));
  } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
    return nb::cast(value);
  } else {
    nb::dict fields;
    const char* name = describe(value, [&](const char* key, const auto& field) { fields[key] = to_python(field); });
    return from_data(name)(**fields);
  }
}

/// A wrong type raises TypeError with the field's `name`, through the checks that the whole package uses.
template <class Value>
[[nodiscard]] Value from_python(nb::handle source, const char* name) {
  const auto checked = [&](const char* check) {
    return nb::module_::import_("snugbatch._arguments").attr(check)(name, source);
  };
  if constexpr (is_a<Value, std::optional>) {
    return source.is_none() ? Value{} : from_python<typename Value::value_type>(source, name);
  } else if constexpr (is_a<Value, std::vector>) {
    Value items;
    for (const nb::handle item : from_data("as_list")(name, source)) {
      items.push_back(from_python<typename Value::value_type>(item, name));
    }
    return items;
  } else if constexpr (std::same_as<Value, strategy_kind>) {
    return parse_strategy_kind(from_python<std::string>(source, name));
  } else if constexpr (std::same_as<Value, schedule_kind>) {
    return parse_schedule_kind(from_python<std::string>(source, name));
  } else if constexpr (std::same_as<Value, std::string>) {
    return nb::cast<Value>(checked("text"));
  } else if constexpr (std::same_as<Value, bool>) {
    return nb::cast<Value>(checked("flag"));
  } else if constexpr (std::integral<Value>) {
    return nb::cast<Value>(checked("integer"));
  } else if constexpr (std::floating_point<Value>) {
    return nb::cast<Value>(checked("number"));
  } else {
    Value record;
    from_data("check_class")(name, source, describe(record, [](const char*, auto&) {}));
    describe(record,
             [&]<class Field>(const char* key, Field& field) { field = from_python<Field>(source.attr(key), key); });
    return record;
  }
}

}  // namespace snugbatch::python::records
