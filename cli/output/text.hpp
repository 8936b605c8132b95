#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace snugbatch::cli {

/// 3.14159 with 2 decimals is "3.14".
[[nodiscard]] std::string fixed(double number, int decimals);

/// At most that many significant digits after the point, and no trailing zeros: "0.123", "12.3", "12346".
[[nodiscard]] std::string rounded(double number, int digits = 3);

/// 0.1234 is "12.3%". Below 1% there is a second decimal.
[[nodiscard]] std::string percent(double share);

/// 28539 is "28,539".
[[nodiscard]] std::string with_commas(std::int64_t count);

/// "1 step", "1,200 steps", "2 batches".
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

[[nodiscard]] std::string join(std::span<const std::string> parts, std::string_view separator);

/// Users' text made safe to show: control characters and bytes that are not UTF-8 become \xNN.
[[nodiscard]] std::string printable(std::string_view text, bool keep_newlines = false);

/// `word` as one argument of a POSIX shell command, in quotes only where it needs them.
[[nodiscard]] std::string shell_quoted(std::string_view word);

}  // namespace snugbatch::cli
