#include "cli/input/plan_reader.hpp"

#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <snugbatch/io/detail/json_fields.hpp>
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

json_value parsed(simdjson::dom::parser& parser, std::string_view line) {
  json_value record;
  if (parser.parse(line.data(), line.size(), false).get(record) != simdjson::SUCCESS) {
    refuse_line(io::detail::quote(line), " is cut off, or is not JSON");
  }
  return record;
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
  simdjson::dom::parser parser;
  detail::given_plan plan{samples};
  std::vector<std::int64_t> indices;
  while (input.reach(0)) {
    const std::size_t end = input.line_end(0);
    const std::string_view line = io::detail::trim(input.window().substr(0, end));
    try {
      if (!line.empty()) add_batch(parsed(parser, line), indices, plan);
    } catch (const std::invalid_argument& fault) {
      input.fail(input.line(), fault.what());
    }
    input.consume_line(end);
  }
  return plan;
}

}  // namespace snugbatch::cli
