#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_options.hpp>

namespace snugbatch::cli {

/// How to measure data that holds no lengths, such as audio or text.
struct measure_flags {
  bool asked_for = false;  ///< By the command `measure`. Other commands measure only what they cannot read.
  std::string tokenizer{};
  std::optional<std::int64_t> jobs{};
  bool cache = true;
};

/// What the Python package adds to the C++ readers. Each gives nothing if the files are not of its kind.
struct host_readers {
  using paths = std::vector<std::string>;
  std::function<std::optional<io::manifest>(const paths&, const io::read_options&)> read_parquet{};
  std::function<std::optional<io::manifest>(const paths&, const io::read_options&, const measure_flags&)> measure{};
};

/// Runs the command line. Returns 0, or 2 after one message on standard error. Throws nothing.
int run(int argc, const char* const* argv, const host_readers& host = {});

}  // namespace snugbatch::cli
