#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_options.hpp>

namespace snugbatch::cli {

/// Reads files of a format that the C++ readers lack, or gives nothing if these are not such files.
using host_reader =
    std::function<std::optional<io::manifest>(const std::vector<std::string>&, const io::read_options&)>;

/// Empty, unless the program that runs the command has set it. The Python package reads Parquet this way.
[[nodiscard]] inline host_reader& reader_of_host() {
  static host_reader reader;
  return reader;
}

}  // namespace snugbatch::cli
