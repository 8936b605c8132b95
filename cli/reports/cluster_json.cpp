#include <type_traits>

#include "cli/flags/flags.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/cluster_report.hpp"

#include <snugbatch/cluster/fields.hpp>

namespace snugbatch::cli {
namespace {
namespace cluster_objects {

template <class Record>
json_object& add_fields(json_object& object, const Record& record) {
  cluster::detail::for_each_field(record, [&]<class Field>(const char* name, const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      object.add(name, to_string(field));
    } else if constexpr (std::is_same_v<Field, std::optional<cluster::schedule_kind>>) {
      object.add(name, field ? std::optional{to_string(*field)} : std::nullopt);
    } else {
      object.add(name, field);
    }
  });
  return object;
}

json_object setting_of(const cluster::configuration& config) {
  json_object object;
  object.add("model", config.model.name).add("server", config.server.name);
  return object.add("nodes", config.nodes).add("gpus_per_node", config.gpus_per_node);
}

json_object row_of(const cluster::configuration& config, const cluster::step_prediction& row) {
  json_object object = setting_of(config);
  object.add("overlap", row.plan ? std::nullopt : std::optional{config.overlap ? 1 : 0});
  return add_fields(object, row);
}

json_object sweep_of(const cluster_report& report) {
  std::vector<json_object> rows;
  std::vector<json_object> winners;
  for (const auto& point : report.points) {
    for (std::size_t i = 0; i < point.rows.size(); ++i) rows.push_back(row_of(report.candidates[i], point.rows[i]));
    const cluster::step_prediction winner = point.winner ? point.rows[*point.winner] : cluster::step_prediction{};
    winners.emplace_back()
        .add("global_batch", point.global_batch)
        .add("strategy", point.winner ? std::optional{to_string(winner.strategy)} : std::nullopt)
        .add("plan", winner.plan)
        .add("step_ms", winner.step_ms)
        .add("reason", point.reason);
  }
  json_object object = setting_of(report.candidates.front());
  return report.points.empty() ? object : object.add("rows", rows).add("winners", winners);
}

json_object comparison_of(const cluster::sampler_comparison& comparison) {
  std::vector<json_object> samplers;
  for (const auto& [sampler, epoch, refusal] : comparison.samplers) {
    json_object& object = samplers.emplace_back().add("sampler", sampler);
    epoch ? add_fields(object, *epoch) : object.add("refusal", with_flag_names(*refusal));
  }
  json_object object;
  return add_fields(object, comparison).add("samplers", samplers);
}

}  // namespace cluster_objects
}  // namespace

std::string cluster_json(const cluster_report& report) {
  json_object object = report.is_sweep || report.points.empty()
                           ? cluster_objects::sweep_of(report)
                           : cluster_objects::row_of(report.candidates.front(), report.points.front().rows.front());
  std::vector<json_object> epochs;
  for (const auto& comparison : report.epochs) epochs.push_back(cluster_objects::comparison_of(comparison));
  if (!epochs.empty()) object.add("epochs", epochs);
  return object.text() + '\n';
}

}  // namespace snugbatch::cli
