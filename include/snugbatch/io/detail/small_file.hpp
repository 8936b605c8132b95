#pragma once

#include <snugbatch/io/read_options.hpp>

#include <string>
#include <vector>

namespace snugbatch::io::detail {

/// All the text of a file of settings or measurements; "-" is standard input. Faults throw `read_error`.
[[nodiscard]] std::string read_small_file(const std::string& path);

/// A table's header, or each key of a JSON text once. Empty if the text has a fault, which reading it then names.
[[nodiscard]] std::vector<std::string> column_names(const std::string& text, const read_options& options);

}  // namespace snugbatch::io::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/detail/small_file_impl.hpp>
#endif
