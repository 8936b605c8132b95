#include "cli/output/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include <snugbatch/io/detail/text.hpp>

namespace snugbatch::cli {

std::string fixed(double number, int decimals) {
  const std::string text = fmt::format("{:.{}f}", number, decimals);
  return text.starts_with('-') && text.find_first_not_of("-0.") == std::string::npos ? text.substr(1) : text;
}

std::string rounded(double number, int digits) {
  const bool large = std::abs(number) >= std::pow(10.0, digits - 1) && std::abs(number) < 1e12;
  return large ? fixed(number, 0) : fmt::format("{:.{}g}", number, digits);
}

std::string percent(double share) {
  const bool small = std::abs(share) < 0.00995 && std::abs(share) >= 0.00005;
  return fixed(100 * share, small ? 2 : 1) + '%';
}

std::string with_commas(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string printable(std::string_view text, bool keep_newlines) {
  std::string result;
  while (!text.empty()) {
    const unsigned lead = static_cast<unsigned char>(text[0]);
    const std::size_t size = io::detail::utf8_size(text);
    const bool c1_control = size == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    const bool escaped = size == 0 || (lead < 0x20 && (lead != '\n' || !keep_newlines)) || lead == 0x7F || c1_control;
    result += escaped ? fmt::format("\\x{:02x}", lead) : text.substr(0, size);
    text.remove_prefix(escaped ? 1 : size);
  }
  return result;
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!word.empty() && word.find_first_not_of(plain) == std::string_view::npos) return std::string{word};
  return fmt::format("'{}'", fmt::join(detail::split_list(word, '\''), "'\\''"));
}

}  // namespace snugbatch::cli
