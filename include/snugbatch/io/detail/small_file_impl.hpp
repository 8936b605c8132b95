#pragma once

#include <snugbatch/io/detail/json_layout.hpp>
#include <snugbatch/io/detail/small_file.hpp>
#include <snugbatch/io/detail/table_detection.hpp>

#include <sstream>

namespace snugbatch::io::detail {

SNUGBATCH_INLINE std::string read_small_file(const std::string& path) {
  text_input input{name_in_messages(path), file_bytes(path)};
  if (input.reach(std::size_t{16} << 20U)) input.fail(0, "over 16 MiB, too large for such a file; check its name");
  return std::string{input.window()};
}

SNUGBATCH_INLINE std::vector<std::string> column_names(const std::string& text, const read_options& options) try {
  std::istringstream stream{text};
  text_input input{"", stream_bytes(stream)};
  if (find_json(input) == none) {
    const std::optional<table_dialect> dialect = table_detector{input, options}.detect();
    return dialect ? dialect->header : std::vector<std::string>{};
  }
  std::vector<std::string> keys;
  for (std::size_t start = 0, end = 0; (start = input.window().find('"', end)) != none;) {
    end = scan_value(input, start).end;
    const std::string key{input.window().substr(start + 1, end - start - 2)};
    if (byte_at(input, skip_space(input, end)) == ':' && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return keys;
} catch (const read_error&) {
  return {};
}

}  // namespace snugbatch::io::detail
