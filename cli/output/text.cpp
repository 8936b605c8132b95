#include "cli/output/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/io/detail/text.hpp>

namespace snugbatch::cli {
namespace {

std::string formatted(double number, std::chars_format format, int precision) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, format, precision).ptr};
}

}  // namespace

std::string fixed(double number, int decimals) {
  std::string text = formatted(number, std::chars_format::fixed, decimals);
  if (text.find_first_not_of("-0.") == std::string::npos && text.starts_with('-')) {
    text.erase(0, 1);
  }
  return text;
}

std::string rounded(double number, int digits) {
  const double size = std::abs(number);
  if (size >= std::pow(10.0, digits - 1) && size < 1e12) {
    return fixed(number, 0);
  }
  return formatted(number, std::chars_format::general, digits);
}

std::string percent(double share) {
  const bool small = std::abs(share) < 0.00995 && std::abs(share) >= 0.00005;
  return fixed(100 * share, small ? 2 : 1) + '%';
}

std::string with_commas(std::int64_t count) {
  std::string text = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > 3 + sign; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

std::string counted(std::int64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) {
    return detail::concat(with_commas(count), ' ', plural);
  }
  return detail::concat(with_commas(count), ' ', noun, count == 1 ? "" : "s");
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    detail::append(text, &part == parts.data() ? "" : separator);
    text += part;
  }
  return text;
}

std::string printable(std::string_view text, bool keep_newlines) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const unsigned lead = static_cast<unsigned char>(text[0]);
    const std::size_t size = io::detail::utf8_size(text);
    const bool c1_control = size == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    const bool control = (lead < 0x20 && (lead != '\n' || !keep_newlines)) || lead == 0x7F || c1_control;
    if (size == 0 || control) {
      result += {'\\', 'x', hex[lead >> 4U], hex[lead & 0xFU]};
      text.remove_prefix(1);
    } else {
      result += text.substr(0, size);
      text.remove_prefix(size);
    }
  }
  return result;
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!word.empty() && word.find_first_not_of(plain) == std::string_view::npos) {
    return std::string{word};
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string{"'\\''"} : std::string(1, letter);
  }
  return quoted + '\'';
}

}  // namespace snugbatch::cli
