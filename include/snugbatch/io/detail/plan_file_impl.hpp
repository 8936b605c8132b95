#pragma once

#include <snugbatch/io/detail/json_cursor.hpp>
#include <snugbatch/io/detail/plan_file.hpp>

#include <cmath>
#include <vector>

namespace snugbatch::io::detail {

template <class... Parts>
[[noreturn]] void refuse_batch(const Parts&... problem) {
  snugbatch::detail::throw_invalid_argument(
      problem..., R"(; a plan has one batch a line, such as {"step": 0, "rank": 0, "indices": [4, 17]})");
}

/// 3.0 will do, as pandas writes it.
inline std::int64_t integer_in_batch(json_value value, std::string_view what) {
  if (std::int64_t integer = 0; value.get(integer) == simdjson::SUCCESS) return integer;
  double number = 0;
  if (value.get(number) != simdjson::SUCCESS || number != std::floor(number) || std::abs(number) >= 0x1p53) {
    refuse_batch(what, " is ", quote(simdjson::minify(value)), ", not a whole number in range");
  }
  return static_cast<std::int64_t>(number);
}

/// A record may run over several lines, as jq and `json.dump(indent=2)` write it.
inline void read_batch(text_input& input, json_cursor& cursor, const batch_taker& take) {
  const json_extent extent = scan_value(input, 0);
  const bool ends = extent.fault == json_fault::no_fault && extent.end > 0;
  const std::optional<json_value> record = ends ? cursor.parse(input.window().substr(0, extent.end)) : std::nullopt;
  if (!record) refuse_batch(quote(trim(first_line(input.window()))), " is cut off, or is not JSON");
  input.consume(extent.end);
  const auto member = [&](std::string_view key) { return member_of(*record, key); };
  const auto required = [&](std::string_view key) {
    const std::optional<json_value> value = member(key);
    if (!value) refuse_batch("this line has no '", key, "'");
    return *value;
  };
  // `snugbatch plan --output - --json` ends with its report.
  if (!member("indices") && member("sampler") && member("waste")) return;
  simdjson::dom::array listed;
  if (required("indices").get(listed) != simdjson::SUCCESS) refuse_batch("'indices' is not a list");
  std::vector<std::int64_t> indices;
  indices.reserve(listed.size());
  for (const json_value index : listed) indices.push_back(integer_in_batch(index, "an index"));
  bool filler = false;
  if (const auto flag = member("filler"); flag && !flag->is_null() && flag->get(filler) != simdjson::SUCCESS) {
    refuse_batch("'filler' is ", quote(simdjson::minify(*flag)), ", not true or false");
  }
  const std::int64_t step = integer_in_batch(required("step"), "'step'");
  take(step, integer_in_batch(required("rank"), "'rank'"), indices, filler);
}

SNUGBATCH_INLINE void read_plan_file(const std::string& path, const batch_taker& take) {
  text_input input{path == "-" ? "standard input" : path, file_bytes(path)};
  json_cursor cursor{input};
  const auto read_next = [&] {
    const std::int64_t line = input.line();
    try {
      read_batch(input, cursor, take);
    } catch (const std::invalid_argument& fault) {
      input.fail(line, fault.what());
    }
  };
  while (const std::optional<char> opening = cursor.peek()) {
    const bool in_array = opening == '[' && byte_at(input, skip_space(input, 1)) == '{' && cursor.accept('[');
    in_array ? cursor.for_each_item(']', read_next) : read_next();
  }
}

}  // namespace snugbatch::io::detail
