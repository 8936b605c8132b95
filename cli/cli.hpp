#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_options.hpp>

namespace snugbatch::cli {

/// Reads files of a format that the C++ readers lack, or gives nothing if these are not such files. The Python package
/// reads Parquet this way.
using host_reader =
    std::function<std::optional<io::manifest>(const std::vector<std::string>&, const io::read_options&)>;

/// Runs the command line. Returns 0, or 2 after one message on standard error. Throws nothing.
int run(int argc, const char* const* argv, const host_reader& read_in_host = {});

}  // namespace snugbatch::cli
