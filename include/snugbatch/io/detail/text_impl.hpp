#pragma once

#include <snugbatch/io/detail/text.hpp>

#include <simdjson.h>

#include <bit>

namespace snugbatch::io::detail {

SNUGBATCH_INLINE std::size_t utf8_size(std::string_view text) {
  const auto size = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text.front())));
  if (size == 0) return 1;
  const bool continues = size > 1 && size <= text.size() && !is_ascii(text[1]);  // Spares most Latin-1 the call.
  return continues && simdjson::validate_utf8(text.data(), size) ? size : 0;
}

SNUGBATCH_INLINE std::string valid_utf8(std::string_view text) {
  if (text.empty() || simdjson::validate_utf8(text)) return std::string{text};
  std::string valid;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const unsigned byte = static_cast<unsigned char>(text[at]);
    const std::size_t size = byte < 0x80 ? 1 : utf8_size(text.substr(at));
    if (size == 0) valid += static_cast<char>(0xC0U | (byte >> 6U));
    valid += static_cast<char>(size == 0 ? byte & 0xBFU : byte);
    for (std::size_t more = 1; more < size; ++more) valid += text[++at];
  }
  return valid;
}

SNUGBATCH_INLINE std::string printable(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::size_t size = std::min(text.size(), longest);
  while (size < text.size() && size < longest + 3 && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80) ++size;
  std::string shown;
  for (const char c : valid_utf8(text.substr(0, size))) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0xA0 && shown.ends_with('\xC2')) {
      shown.back() = '?';
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += is_space(c) ? ' ' : '?';
    } else {
      shown += c == '`' ? '\'' : c;  // Backticks mark settings.
    }
  }
  return size < text.size() ? shown + "..." : shown;
}

}  // namespace snugbatch::io::detail
