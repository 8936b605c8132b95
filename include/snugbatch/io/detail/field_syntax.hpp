#pragma once

// Fields that are worked out from others: "end - start", "messages.length" and "predicted_tokens". A column or key
// that has the whole name comes first.

#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The list whose elements the field counts, whatever they are.
[[nodiscard]] inline std::optional<std::string> counted_list(std::string_view field) {
  constexpr std::string_view ending = ".length";
  if (!field.ends_with(ending)) return std::nullopt;
  return field == ending ? "." : std::string{field.substr(0, field.size() - ending.size())};
}

/// Each way to read the field as an end less a start. Names may have dashes of their own.
[[nodiscard]] inline std::vector<std::pair<std::string, std::string>> differences_in(std::string_view field) {
  std::vector<std::pair<std::string, std::string>> readings;
  for (std::size_t dash = field.find('-'); dash != none; dash = field.find('-', dash + 1)) {
    const std::string_view end = trim(field.substr(0, dash));
    const std::string_view start = trim(field.substr(dash + 1));
    if (!end.empty() && !start.empty()) readings.emplace_back(end, start);
  }
  return readings;
}

/// The fields, and all others that they may be worked out from.
[[nodiscard]] inline std::vector<std::string> with_parts(std::vector<std::string> fields) {
  for (const std::string& field : std::vector{fields}) {
    for (const auto& [end, start] : differences_in(field)) fields.insert(fields.end(), {end, start});
    if (loss_count_named(field)) fields.insert(fields.end(), loss_columns.begin(), loss_columns.end());
    if (const std::size_t dot = field.find('.'); dot != none && dot > 0) fields.push_back(field.substr(0, dot));
  }
  return fields;
}

/// Every field that the options may need.
[[nodiscard]] inline std::vector<std::string> named_fields(const read_options& options) {
  std::vector<std::string> names = options.fields;
  if (!options.weight_field.empty()) names.push_back(options.weight_field);
  names = with_parts(std::move(names));
  if (!options.id_field.empty()) names.push_back(options.id_field);
  names.insert(names.end(), options.label_fields.begin(), options.label_fields.end());
  return names;
}

}  // namespace snugbatch::io::detail
