#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/parse.hpp>

namespace snugbatch {
namespace detail {

/// `number` to so many significant digits, for messages.
[[nodiscard]] inline std::string rounded(double number, int digits = 3) {
  if (number == 0 || !std::isfinite(number)) {
    return concat(number);
  }
  const int decimals = digits - 1 - static_cast<int>(std::floor(std::log10(std::abs(number))));
  if (decimals > 12 || decimals < -12) {
    std::array<char, 32> text{};
    return {text.data(),
            std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::general, digits).ptr};
  }
  const double scale = std::pow(10.0, std::abs(decimals));
  return concat(decimals > 0 ? std::round(number * scale) / scale : std::round(number / scale) * scale);
}

[[nodiscard]] inline std::string percent(double fraction) { return rounded(100 * fraction, 2) + '%'; }

/// In the kind of unit that the size was most likely given in: 4 GB and 24 GiB, not 3.73 GiB and 25.8 GB.
[[nodiscard]] inline double unit_base_of(double bytes) {
  return bytes >= 1e6 && std::fmod(bytes, 1e6) == 0 && std::fmod(bytes, 0x1p20) != 0 ? 1000 : 1024;
}

[[nodiscard]] inline std::string format_bytes(double bytes, double base = 1024) {
  constexpr std::string_view prefixes = "KMGTP";
  std::size_t power = 0;
  for (; bytes >= base && power < prefixes.size(); ++power) {
    bytes /= base;
  }
  const std::string number = rounded(bytes, 4);
  if (power == 0) {
    return number + (bytes == 1 ? " byte" : " bytes");
  }
  return concat(number, ' ', prefixes[power - 1], base == 1024 ? "iB" : "B");
}

/// The bytes in one of `unit`, which is in lower case; 0 if it is no unit.
[[nodiscard]] inline double bytes_in_unit(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") {
    return 1;
  }
  const std::size_t prefix = std::string_view{"kmgtp"}.find(unit.front());
  const std::string_view rest = unit.substr(1);
  const bool binary = rest == "i" || rest == "ib";
  if (prefix == std::string_view::npos || !(binary || rest.empty() || rest == "b")) {
    return 0;
  }
  return std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(prefix + 1));
}

inline void require_bytes(std::string_view setting, double bytes) {
  if (!(bytes > 0 && std::isfinite(bytes))) {
    throw_invalid_argument('`', setting, "` must be a positive number of bytes, got ", bytes);
  }
}

}  // namespace detail

/// Reads a size such as "24GiB", "1.5 GB", "81920MiB" or "2e9", in any case. GiB and Gi are 1024^3 bytes; GB and G are
/// 1000^3. Throws std::invalid_argument for anything else, and for a size that is not positive.
[[nodiscard]] inline double parse_bytes(std::string_view text) {
  std::string lower;
  for (const char letter : text) {
    lower += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  const std::size_t unit_at = lower.find_first_not_of(" \t0123456789.e+-");
  std::string unit = unit_at == std::string::npos ? "" : lower.substr(unit_at);
  unit.erase(unit.find_last_not_of(" \t") + 1);

  const double number = detail::parse_decimal(detail::trimmed(std::string_view{lower}.substr(0, unit_at))).value_or(0);
  const double bytes = number * detail::bytes_in_unit(unit);
  if (!(bytes > 0 && std::isfinite(bytes))) {
    detail::throw_invalid_argument("a memory size must be a positive number with an optional unit, got \"", text,
                                   "\"; write it like 24GiB, 16GB, 81920MiB or 2e9");
  }
  return bytes;
}

}  // namespace snugbatch
