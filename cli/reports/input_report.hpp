#pragma once

#include <string>

#include "cli/input/input.hpp"

namespace snugbatch::cli {

/// "28,539 samples, read as Lhotse cuts (duration)".
[[nodiscard]] std::string describe_input(const input_summary& input);

/// "1.41 to 24.5, mean 12.7".
[[nodiscard]] std::string describe_lengths(const length_histogram& lengths);

/// The name, format and fields, and a small histogram of each axis.
[[nodiscard]] std::string input_text(const input_summary& input);

}  // namespace snugbatch::cli
