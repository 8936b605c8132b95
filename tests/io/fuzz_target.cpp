// The readers' fuzz target. mutation_test.cpp runs it in every test run. Under libFuzzer, from a folder of manifests:
//
//   clang++-19 -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Iinclude
//       tests/io/fuzz_target.cpp -lsimdjson -lz -o fuzz_readers
//   ./fuzz_readers FOLDER -max_len=600 -max_total_time=300

#include <snugbatch/io/read_lengths.hpp>

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

/// Any input gives true lengths or a `read_error` with a line; anything else throws. The last byte picks the options.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace io = snugbatch::io;
  const auto require = [](bool holds, const char* promise) {
    if (!holds) throw std::logic_error{promise};
  };
  static const std::array<io::read_options, 11> choices{{
      {.fields = {"duration"}},
      {.fields = {"2", "1"}, .weight_field = "2", .id_field = "1"},
      {.fields = {"recording.sources.0", "."}},
      {.format = io::file_format::plain, .decimal = io::decimal_mark::point},
      {.format = io::file_format::kaldi, .decimal = io::decimal_mark::comma},
      {.format = io::file_format::table},
      {.format = io::file_format::json},
      {.weight_field = "1"},
      {.format = io::file_format::columns},
      {.fields = {"3 - 2", "2.0", "2.length"}},
      {.weight_field = "predicted_tokens"},
  }};
  const bool picks_options = size > 0 && data[size - 1] < choices.size();
  io::read_options options = picks_options ? choices[data[--size]] : io::read_options{};
  options.keep_ids = true;

  const std::string text(data, data + size);
  std::istringstream stream{text};
  try {
    const io::manifest read = io::read_lengths(stream, options);
    const auto is_length = [](double value) { return std::isfinite(value) && !std::signbit(value); };
    require(std::ranges::all_of(read.values, is_length) && std::ranges::all_of(read.weights, is_length),
            "true lengths");
    require(read.values.size() == read.size() * static_cast<std::size_t>(read.axes), "whole samples");
    require(read.ids.empty() || read.ids.size() == read.size(), "an id for each sample");
    for (const std::string& id : read.ids) require(simdjson::validate_utf8(id), "ids in UTF-8");

    // In a plain file, each line that holds a digit is a sample or has been reported.
    if (read.format == "plain" && read.warnings.empty() &&
        text.find_first_of(std::string{"\"\r\x1f\xFF\0", 5}) == std::string::npos) {
      std::istringstream lines{text};
      std::size_t numbered = 0;
      for (std::string line; std::getline(lines, line);) {
        if (line.find_first_of("0123456789") != std::string::npos && line.find('=') == std::string::npos) ++numbered;
      }
      require(read.size() >= numbered, "no line is skipped in silence");
    }
  } catch (const io::read_error& error) {
    const std::string message = error.what();
    require(error.line() >= 1, "an error has a line");
    require(simdjson::validate_utf8(message) && message.find_first_of("\n\x1b") == std::string::npos,
            "a clean message");
  }
  return 0;
}
