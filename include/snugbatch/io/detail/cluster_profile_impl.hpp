#pragma once

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include <snugbatch/cluster/fields.hpp>
#include <snugbatch/io/detail/cluster_profile.hpp>
#include <snugbatch/io/detail/small_file.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_error.hpp>

namespace snugbatch::io::detail {

namespace profile_file {

using snugbatch::detail::throw_invalid_argument;
using json_value = simdjson::dom::element;

[[noreturn]] inline void refuse(const std::string& key, std::string_view wanted, json_value value) {
  throw_invalid_argument(key.empty() ? "the file" : key, " must be ", wanted, ", got ",
                         printable(simdjson::minify(value)));
}

inline void read(json_value value, const std::string& key, std::string& text) {
  if (!value.is_string()) refuse(key, "text in quotes", value);
  text = value.get_string().value();
}

inline void read(json_value value, const std::string& key, bool& flag) {
  if (!value.is_bool()) refuse(key, "true or false", value);
  flag = value.get_bool().value();
}

inline void read(json_value value, const std::string& key, double& number) {
  if (!value.is_number()) refuse(key, "a number, without quotes or a unit", value);
  number = value.get_double().value();
}

inline void read(json_value value, const std::string& key, std::int64_t& count) {
  double number = 0;
  read(value, key, number);
  if (number != std::floor(number) || std::abs(number) > 1e15) refuse(key, "a whole number up to 1e15", value);
  count = static_cast<std::int64_t>(number);
}

template <class Record>
void read(json_value value, const std::string& key, Record& record);

template <class Record>
void read(json_value value, const std::string& key, std::optional<Record>& record) {
  read(value, key, record.emplace());
}

template <class Record>
void read(json_value value, const std::string& key, std::vector<Record>& records) {
  if (!value.is_array()) refuse(key, "a list", value);
  const simdjson::dom::array items = value.get_array().value();
  for (const json_value item : items) {
    const std::string place = concat(key, '[', records.size(), ']');
    read(item, place, records.emplace_back());
  }
}

using cluster::detail::for_each_field;

void for_each_field(cluster_profile& profile, auto visit) {
  visit("server", profile.server);
  visit("model", profile.model);
  visit("plan", profile.plan);
}

template <class Record>
bool may_be_absent(std::string_view name) {
  return std::is_same_v<Record, cluster_profile> ||
         (std::is_same_v<Record, cluster::pipeline_stage> && name == "gpus") ||
         is_one_of(name, {"name", "tail_mb", "backward_ms", "plans", "scaled", "test_only"});
}

template <class Record>
void read(json_value value, const std::string& key, Record& record) {
  if (!value.is_object()) refuse(key, "an object in { }", value);
  const simdjson::dom::object object = value.get_object().value();
  const std::string owner = key.empty() ? "the file" : key;
  std::vector<std::string> known;
  for_each_field(record, [&](const char* name, auto&) { known.emplace_back(name); });
  std::vector<std::string_view> seen;
  for (const auto member : object) {
    // A misspelt key would otherwise leave a default in place without a word.
    if (std::ranges::find(known, member.key) == known.end()) {
      throw_invalid_argument(owner, " has the unknown key ", quote(member.key),
                             "; the known ones are: ", snugbatch::detail::list_names(known));
    }
    if (std::ranges::find(seen, member.key) != seen.end()) throw_invalid_argument(owner, " has ", member.key, " twice");
    seen.push_back(member.key);
  }
  if constexpr (requires { record.name; }) record.name = "custom";
  for_each_field(record, [&](const char* name, auto& field) {
    json_value member;
    if (object[name].get(member) == simdjson::SUCCESS && !member.is_null()) {
      read(member, concat(key, key.empty() ? "" : ".", name), field);
    } else if (!may_be_absent<Record>(name)) {
      throw_invalid_argument(owner, " needs the key ", name);
    }
  });
}

inline cluster_profile parse(std::string_view text) {
  simdjson::dom::parser parser;
  json_value root;
  if (const auto error = parser.parse(simdjson::padded_string{trim(text)}).get(root)) {
    throw_invalid_argument("not valid JSON, which allows no comments and no comma before ] or } (",
                           simdjson::error_message(error), ')');
  }
  cluster_profile profile;
  read(root, "", profile);
  if (!profile.server && !profile.model && !profile.plan) throw_invalid_argument("holds no server, model or plan");
  if (profile.server) cluster::detail::validate(*profile.server);
  if (profile.plan) cluster::detail::validate(*profile.plan);
  if (profile.model) {
    cluster::detail::validate(*profile.model);
    const auto& plans = profile.model->plans;
    for (auto plan = plans.begin(); plan != plans.end(); ++plan) {
      cluster::detail::validate(*plan);
      if (std::ranges::find(plans.begin(), plan, plan->name, &cluster::stage_plan::name) != plan) {
        throw_invalid_argument("model.plans has two plans called \"", plan->name, "\"; give each its own name");
      }
    }
  }
  return profile;
}

}  // namespace profile_file

SNUGBATCH_INLINE cluster_profile read_cluster_profile(const std::string& path) {
  try {
    return profile_file::parse(valid_utf8(read_small_file(path)));
  } catch (const std::invalid_argument& error) {
    snugbatch::detail::throw_invalid_argument(path, ": ", error.what());
  } catch (const read_error& error) {
    throw std::invalid_argument{error.what()};
  }
}

}  // namespace snugbatch::io::detail
