#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

/// An empty optional is null.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(ordered_json& target, const std::optional<Value>& value) {
    target = value ? ordered_json(*value) : ordered_json();
  }
};

namespace snugbatch::cli {

using json = nlohmann::ordered_json;

/// Counts that are held as doubles should reach a script as 16, not 16.0.
inline void write_integers_as_such(json& value) {
  if (value.is_structured()) {
    for (json& part : value) write_integers_as_such(part);
  } else if (const double* number = value.get_ptr<const double*>()) {
    if (*number == std::floor(*number) && std::abs(*number) < 1e15) value = static_cast<std::int64_t>(*number);
  }
}

/// One line of ASCII. NaN and infinity become null, and a byte that is not UTF-8 becomes U+FFFD.
[[nodiscard]] inline std::string json_line(json value) {
  write_integers_as_such(value);
  return value.dump(-1, ' ', true, json::error_handler_t::replace) + '\n';
}

}  // namespace snugbatch::cli
