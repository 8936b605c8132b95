#pragma once

// Text helpers that ignore the locale.

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/parse.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

using snugbatch::detail::concat;
using snugbatch::detail::is_digit;

inline constexpr std::size_t none = std::string_view::npos;

/// A fault found by code that does not know the file and line. Its caller adds them.
class bad_input : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn]] void throw_bad_input(const Parts&... parts) {
  throw bad_input{concat(parts...)};
}

[[nodiscard]] constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
[[nodiscard]] constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

/// Includes Ctrl-Z, with which DOS tools end a file.
[[nodiscard]] constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; }

[[nodiscard]] inline bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != none; }

[[nodiscard]] inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// No-break, narrow, thin, zero-width and ideographic spaces, and the byte-order marks that `cat` leaves mid-file.
inline constexpr std::array<std::string_view, 6> wide_spaces{"\xC2\xA0",     "\xE2\x80\xAF", "\xE2\x80\x89",
                                                             "\xE2\x80\x8B", "\xE3\x80\x80", byte_order_mark};

[[nodiscard]] inline std::string_view trim(std::string_view text) {
  for (;;) {
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    if (text.empty() || (is_ascii(text.front()) && is_ascii(text.back()))) return text;
    const std::size_t size = text.size();
    for (const std::string_view space : wide_spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
    if (text.size() == size) return text;
  }
}

[[nodiscard]] inline std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

/// The bytes in the UTF-8 character that starts `text`, or 0 if it is not one.
[[nodiscard]] std::size_t utf8_size(std::string_view text);

/// Takes each byte that is not UTF-8 as Latin-1.
[[nodiscard]] std::string valid_utf8(std::string_view text);

/// A user's text made fit for a one-line message: short, valid UTF-8, and with nothing that a terminal would obey.
[[nodiscard]] std::string printable(std::string_view text);

[[nodiscard]] inline std::string quote(std::string_view text) { return concat('\'', printable(text), '\''); }

/// "'a', 'b', 'c'", cut short if there are many.
template <class Text>
[[nodiscard]] std::string quote_all(const std::vector<Text>& names) {
  constexpr std::size_t most = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) list += concat(i == 0 ? "" : ", ", quote(names[i]));
  return names.size() > most ? concat(list, " and ", names.size() - most, " more") : list;
}

}  // namespace snugbatch::io::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/detail/text_impl.hpp>
#endif
