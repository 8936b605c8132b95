#pragma once

// Tells a file's kind from its content.

#include <snugbatch/io/detail/json_columns.hpp>
#include <snugbatch/io/detail/json_layout.hpp>
#include <snugbatch/io/detail/json_source.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/table_source.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace snugbatch::io::detail {

/// Names what the file is instead, and the way from there to a manifest.
inline void refuse_other_formats(const text_input& input) {
  const std::string_view start = input.window().substr(0, 1024);
  const auto refuse_if = [&](bool found, std::string_view kind, std::string_view remedy) {
    if (found) input.fail(1, "this is ", kind, ", which this reader does not take; ", remedy);
  };
  const auto controls = std::ranges::count_if(start, [](char c) { return c >= 0 && c < ' ' && !is_space(c); });
  if (controls > 0) {
    refuse_if(start.starts_with("PAR1"), "a Parquet file",
              "use the snugbatch command of the Python package, or snugbatch.read_lengths");
    refuse_if(start.starts_with("ARROW1"), "an Arrow file", "load it in Python and pass it to snugbatch.read_lengths");
    refuse_if(start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0"),
              "a spreadsheet or a zip archive", "save it as CSV, or unpack it");
    refuse_if(start.starts_with("\x93NUMPY"), "a NumPy file", "load it in Python, or write it with numpy.savetxt");
    refuse_if(start.starts_with("\x28\xB5\x2F\xFD"), "zstd data", "pipe it through zstd -dc and read -");
    refuse_if(start.starts_with("\3757zXZ"), "xz data", "pipe it through xz -dc and read -");
    refuse_if(start.starts_with("BZh"), "bzip2 data", "pipe it through bzip2 -dc and read -");
    refuse_if(start.size() > 262 && start.substr(257, 5) == "ustar", "a tar archive", "unpack the manifest from it");
    refuse_if(controls > 8 && 20 * controls > std::ssize(start), "binary data", "give a file that lists the lengths");
  }
  refuse_if(start.starts_with("- ") && contains(first_line(start), ": "), "YAML", "save it as JSON Lines");
  refuse_if(trim(start).starts_with("```"), "a block of Markdown", "remove the lines of backticks around it");
  refuse_if(start.starts_with("version https://git-lfs"), "a Git LFS pointer", "fetch the file with git lfs pull");
}

/// The JSON begins at `start`; anything before it is a title.
[[nodiscard]] inline std::unique_ptr<sample_source> open_json(text_input& input, std::size_t start,
                                                              const read_options& options) {
  if (const std::string_view title = trim(input.window().substr(0, start)); !title.empty()) {
    input.warn(input.line(), "took ", quote(title), " as a title, not a sample");
  }
  input.consume(start);
  json_layout layout = find_json_layout(input, options);
  input.consume(layout.start);
  if (layout.container == json_container::columns || layout.container == json_container::split) {
    return std::make_unique<json_columns>(input, layout.container == json_container::split, options);
  }
  return std::make_unique<json_source>(input, std::move(layout), options);
}

[[nodiscard]] inline std::unique_ptr<sample_source> open_source(text_input& input, const read_options& options) {
  refuse_other_formats(input);
  const bool json = options.format == file_format::json || options.format == file_format::columns ||
                    options.format == file_format::records;
  if (json || options.format == file_format::automatic) {
    const std::size_t start = find_json(input);
    if (start != none || json) return open_json(input, start == none ? 0 : start, options);
  }
  return std::make_unique<table_source>(input, options);
}

}  // namespace snugbatch::io::detail
