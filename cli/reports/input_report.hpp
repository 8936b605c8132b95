#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <snugbatch/io/manifest.hpp>

#include "cli/output/json.hpp"
#include "cli/reports/histogram.hpp"

namespace snugbatch::cli {

/// What a report says about the lengths that were read.
struct input_summary {
  std::string name;
  std::string format;
  std::vector<std::string> fields;
  std::vector<length_histogram> axes;

  [[nodiscard]] std::int64_t samples() const { return axes.front().count(); }
};

[[nodiscard]] input_summary summarise(std::string name, const io::manifest& read);

/// "28,539 samples, read as Lhotse cuts (duration)".
[[nodiscard]] std::string describe_input(const input_summary& input);

/// "1.41 to 24.5, mean 12.7".
[[nodiscard]] std::string describe_lengths(const length_histogram& lengths);

/// The name, format and fields, and a small histogram of each axis.
[[nodiscard]] std::string input_text(const input_summary& input);

/// Adds "format" and "fields".
void add_input(json_object& json, const input_summary& input);

}  // namespace snugbatch::cli
