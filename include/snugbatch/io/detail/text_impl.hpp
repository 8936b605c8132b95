#pragma once

#include <snugbatch/io/detail/text.hpp>

#include <simdjson.h>

namespace snugbatch::io::detail {

SNUGBATCH_INLINE std::size_t utf8_size(std::string_view text) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(text.size(), 4); ++size) {
    if (is_ascii(text.front()) || simdjson::validate_utf8(text.data(), size)) return size;
  }
  return 0;
}

SNUGBATCH_INLINE std::string valid_utf8(std::string_view text) {
  if (text.empty() || simdjson::validate_utf8(text)) return std::string{text};
  std::string valid;
  while (!text.empty()) {
    const std::size_t size = utf8_size(text);
    const unsigned byte = static_cast<unsigned char>(text.front());
    if (size == 0) valid += {static_cast<char>(0xC0U | (byte >> 6U)), static_cast<char>(byte & 0xBFU)};
    valid += text.substr(0, size);
    text.remove_prefix(std::max<std::size_t>(size, 1));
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
