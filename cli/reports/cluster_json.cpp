#include <type_traits>

#include <snugbatch/cluster/fields.hpp>

#include "cli/flags/settings.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/cluster_report.hpp"

namespace snugbatch::cli {
namespace {

template <class Record>
json with_fields(json object, const Record& record) {
  cluster::detail::for_each_field(record, [&]<class Field>(const char* name, const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      object[name] = to_string(field);
    } else if constexpr (std::is_same_v<Field, std::optional<cluster::schedule_kind>>) {
      object[name] = field ? std::optional{to_string(*field)} : std::nullopt;
    } else {
      object[name] = field;
    }
  });
  return object;
}

json configuration_json(const cluster::configuration& config) {
  return {{"model", config.model.name},
          {"server", config.server.name},
          {"nodes", config.nodes},
          {"gpus_per_node", config.gpus_per_node}};
}

json step_json(const cluster::configuration& config, const cluster::step_prediction& row) {
  json object = configuration_json(config);
  object["overlap"] = row.plan ? std::nullopt : std::optional{config.overlap ? 1 : 0};
  return with_fields(object, row);
}

json sweep_json(const cluster_report& report) {
  json object = configuration_json(report.candidates.front());
  for (const auto& point : report.points) {
    for (std::size_t i = 0; i < point.rows.size(); ++i) {
      object["rows"].push_back(step_json(report.candidates[i], point.rows[i]));
    }
    const cluster::step_prediction winner = point.winner ? point.rows[*point.winner] : cluster::step_prediction{};
    object["winners"].push_back({{"global_batch", point.global_batch},
                                 {"strategy", point.winner ? std::optional{to_string(winner.strategy)} : std::nullopt},
                                 {"plan", winner.plan},
                                 {"step_ms", winner.step_ms},
                                 {"reason", point.reason}});
  }
  return object;
}

json epoch_json(const cluster::sampler_comparison& comparison) {
  json object = with_fields({}, comparison);
  json& samplers = object["samplers"] = json::array();
  for (const auto& [sampler, epoch, refusal] : comparison.samplers) {
    samplers.push_back(epoch ? with_fields({{"sampler", sampler}}, *epoch)
                             : json{{"sampler", sampler}, {"refusal", with_flag_names(*refusal)}});
  }
  return object;
}

}  // namespace

std::string cluster_json(const cluster_report& report) {
  json object = report.is_sweep || report.points.empty()
                    ? sweep_json(report)
                    : step_json(report.candidates.front(), report.points.front().rows.front());
  for (const auto& comparison : report.epochs) object["epochs"].push_back(epoch_json(comparison));
  return json_line(object);
}

}  // namespace snugbatch::cli
