#include "cli/input/plan_reader.hpp"

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <snugbatch/io/detail/json_cursor.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/text_input.hpp>

namespace snugbatch::cli {
namespace {

using io::detail::json_value;
using io::detail::member_of;

template <class... Parts>
[[noreturn]] void refuse_line(const Parts&... problem) {
  detail::throw_invalid_argument(
      problem..., R"(; a plan has one batch a line, such as {"step": 0, "rank": 0, "indices": [4, 17]})");
}

/// 3.0 will do, as pandas writes it.
std::int64_t whole_number(json_value value, std::string_view what) {
  if (std::int64_t whole = 0; value.get(whole) == simdjson::SUCCESS) return whole;
  if (double number = 0;
      value.get(number) == simdjson::SUCCESS && number == std::floor(number) && std::abs(number) < 0x1p53) {
    return static_cast<std::int64_t>(number);
  }
  refuse_line(what, " is ", io::detail::quote(simdjson::minify(value)), ", not a whole number in range");
}

json_value required(json_value record, std::string_view key) {
  const auto value = member_of(record, key);
  if (!value) refuse_line("this line has no '", key, "'");
  return *value;
}

void add_batch(json_value record, std::vector<std::int64_t>& indices, detail::given_plan& plan) {
  // `snugbatch plan --output - --json` ends with its report.
  if (!member_of(record, "indices") && member_of(record, "sampler") && member_of(record, "waste")) return;
  simdjson::dom::array listed;
  if (required(record, "indices").get(listed) != simdjson::SUCCESS) refuse_line("'indices' is not a list");
  indices.clear();
  for (const json_value index : listed) indices.push_back(whole_number(index, "an index"));
  bool filler = false;
  if (const auto flag = member_of(record, "filler");
      flag && !flag->is_null() && flag->get(filler) != simdjson::SUCCESS) {
    refuse_line("'filler' is ", io::detail::quote(simdjson::minify(*flag)), ", not true or false");
  }
  const std::int64_t step = whole_number(required(record, "step"), "'step'");
  plan.add(step, whole_number(required(record, "rank"), "'rank'"), indices, filler);
}

/// A record may run over several lines, as jq and `json.dump(indent=2)` write it.
json_value take_record(io::detail::text_input& input, io::detail::json_cursor& cursor) {
  const io::detail::json_extent extent = io::detail::scan_value(input, 0);
  const std::string_view text = input.window().substr(0, extent.end);
  const bool whole = extent.fault == io::detail::json_fault::sound && !text.empty();
  const std::optional<json_value> record = whole ? cursor.parse(text) : std::nullopt;
  if (!record) {
    refuse_line(io::detail::quote(io::detail::trim(io::detail::first_line(input.window()))),
                " is cut off, or is not JSON");
  }
  input.consume(text.size());
  return *record;
}

std::unique_ptr<io::detail::byte_source> open_plan(const std::string& path) {
  try {
    return std::make_unique<io::detail::file_source>(path);
  } catch (const io::detail::bad_input& fault) {
    throw io::read_error{path, 0, fault.what()};
  }
}

}  // namespace

detail::given_plan read_plan_file(const std::string& path, std::size_t samples) {
  io::detail::text_input input{path == "-" ? "standard input" : path, open_plan(path)};
  io::detail::json_cursor cursor{input};
  detail::given_plan plan{samples};
  std::vector<std::int64_t> indices;
  const auto take_batch = [&] {
    const std::int64_t line = input.line();
    try {
      add_batch(take_record(input, cursor), indices, plan);
    } catch (const std::invalid_argument& fault) {
      input.fail(line, fault.what());
    }
  };
  while (const std::optional<char> opening = cursor.peek()) {
    if (opening == '[' && io::detail::byte_at(input, io::detail::skip_space(input, 1)) == '{') {
      cursor.accept('[');
      cursor.for_each_item(']', take_batch);
    } else {
      take_batch();
    }
  }
  return plan;
}

}  // namespace snugbatch::cli
