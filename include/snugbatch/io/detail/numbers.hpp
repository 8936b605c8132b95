#pragma once

// Numbers as people write them, correctly rounded and the same in every locale.

#include <snugbatch/core/parse.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

using snugbatch::detail::parse_decimal;

/// Drops what spreadsheets put around a number to keep it as text: ="12" and '12.
[[nodiscard]] inline std::string_view bare_number(std::string_view text) {
  if (text.size() > 3 && text.starts_with("=\"") && text.ends_with('"')) return text.substr(2, text.size() - 3);
  if (text.starts_with('\'')) text.remove_prefix(1);
  if (text.ends_with('\'')) text.remove_suffix(1);
  return text;
}

/// Like `parse_decimal`, but the whole part may be in groups of three: 1,234.5 or 1.234,5 or 1 234 or 1'234.
[[nodiscard]] inline std::optional<double> parse_grouped(std::string_view text, char mark) {
  text = bare_number(text);
  if (const auto value = parse_decimal(text, mark)) return value;
  const std::size_t first = text.find_first_not_of("0123456789");
  if (first == 0 || first > 3 || text.front() == '0') return std::nullopt;
  const std::string_view separator = text.substr(first, text.find_first_of("0123456789", first) - first);
  if (!is_one_of(separator, {mark == '.' ? "," : ".", " ", "'", "\xA0", "\xE2\x80\x99"}) &&
      std::ranges::find(wide_spaces, separator) == wide_spaces.end()) {
    return std::nullopt;
  }
  std::string plain{text.substr(0, first)};
  for (text.remove_prefix(first); text.starts_with(separator); text.remove_prefix(separator.size() + 3)) {
    const std::string_view group = text.substr(separator.size(), 3);
    if (group.size() < 3 || !is_digits(group)) return std::nullopt;
    plain += group;
  }
  if (!text.empty() && text.front() != mark) return std::nullopt;
  return parse_decimal(plain.append(text), mark);
}

[[nodiscard]] inline bool is_number(std::string_view text) {
  return parse_grouped(text, '.').has_value() || parse_grouped(text, ',').has_value();
}

/// Python's `round(seconds, 8)`, with which Lhotse clears the noise of a sum of times.
[[nodiscard]] inline double round_seconds(double seconds) {
  if (!(std::abs(seconds) < 1e15)) return seconds;
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), seconds, std::chars_format::fixed, 8).ptr;
  return parse_decimal({text.data(), static_cast<std::size_t>(end - text.data())}, '.').value_or(seconds);
}

/// Returns `value` if it is a length.
inline double checked_length(double value, std::string_view field) {
  if (!(value >= 0) || std::isinf(value)) {
    throw_bad_input(field, " is ", value, ", but a length is finite and not negative; fix or remove this sample");
  }
  return value + 0.0;  // Turns -0 into 0.
}

[[nodiscard]] inline double span_length(double start, double end) {
  if (end < start) throw_bad_input("the segment ends at ", end, ", before its start at ", start, "; fix or remove it");
  return checked_length(round_seconds(end - start), "the end time");
}

/// The seconds in 1:02:03.5 or 02:03,5.
[[nodiscard]] inline std::optional<double> parse_clock(std::string_view text) {
  double minutes = 0;
  for (int part = 0; part < 2 && contains(text, ":"); ++part) {
    const std::string_view digits = text.substr(0, text.find(':'));
    if (!is_digits(digits)) return std::nullopt;
    minutes = (60 * minutes) + parse_decimal(digits, '.').value_or(0);
    text.remove_prefix(digits.size() + 1);
  }
  const std::optional<double> seconds = parse_decimal(text, contains(text, ",") ? ',' : '.');
  return seconds && *seconds >= 0 && *seconds < 60 ? std::optional{(60 * minutes) + *seconds} : std::nullopt;
}

/// Reads the numbers of one file, which must agree on their decimal mark.
class number_reader {
 public:
  /// What to do while no number has shown which mark the file uses.
  struct assumptions {
    bool trust_point = true;          ///< 1.234 is a fraction.
    bool trust_comma = false;         ///< 1,234 is a fraction.
    bool comma_may_separate = false;  ///< 3,5 could be two columns.
  };

  number_reader() = default;
  number_reader(decimal_mark mark, assumptions assumed)
      : mark_{mark == decimal_mark::automatic ? unknown
              : mark == decimal_mark::point   ? '.'
                                              : ','},
        assumed_{assumed} {}

  /// Looks at a number ahead of reading, in case it shows the mark.
  void observe(std::string_view text) {
    if (mark_ != unknown) return;
    const bool point = parse_grouped(text, '.').has_value();
    const bool comma = parse_grouped(text, ',').has_value();
    if (point && !comma) mark_ = '.';
    if (comma && !point && !assumed_.comma_may_separate) mark_ = ',';
  }

  /// A number with no groups and no doubt about its mark.
  [[nodiscard]] std::optional<double> usual_number(std::string_view text) const { return parse_decimal(text, mark_); }

  /// Any number, also a negative one. `field` names it in a message.
  double number(std::string_view text, std::string_view field) {
    if (const auto value = usual_number(text)) return *value;
    return unusual_number(text, field);
  }

  double length(std::string_view text, std::string_view field) { return checked_length(number(text, field), field); }

  /// A start or an end, which may be written as on a clock.
  double time(std::string_view text, std::string_view field) {
    const std::optional<double> seconds = contains(text, ":") ? parse_clock(text) : std::nullopt;
    return seconds ? *seconds : length(text, field);
  }

 private:
  static constexpr char unknown = '0';  // Never taken for a mark, as it is taken for a digit first.

  double unusual_number(std::string_view text, std::string_view field) {
    if (text.empty()) throw_bad_input(field, " is empty; fill in the length or remove this sample");
    const auto point = parse_grouped(text, '.');
    const auto comma = parse_grouped(text, ',');
    if (!point && !comma) {
      throw_bad_input(field, " is ", quote(text), ", which is not a length; it must be a bare number such as 3.25");
    }
    if (point == comma) return *point;
    observe(text);
    if (mark_ == unknown && point && comma) {
      if (contains(text, ".") && assumed_.trust_point) mark_ = '.';
      if (contains(text, ",") && assumed_.trust_comma) mark_ = ',';
    }
    if (mark_ == unknown && point && comma) {
      throw_bad_input(field, " is ", quote(text), ", which could be ", *point, " or ", *comma,
                      "; set `decimal` to point for the first or to comma for the second");
    }
    if (const auto value = mark_ == ',' ? comma : point) return *value;
    throw_bad_input(field, " is ", quote(text), ", but the decimal mark here is taken to be a ",
                    mark_ == ',' ? "comma" : "point", "; fix the number, or set `decimal` to ",
                    mark_ == ',' ? "point" : "comma");
  }

  char mark_ = unknown;
  assumptions assumed_;
};

}  // namespace snugbatch::io::detail
