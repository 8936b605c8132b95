#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/core/arithmetic.hpp>
#include <snugbatch/core/choices.hpp>
#include <snugbatch/core/errors.hpp>

// Numbers and lists from text, for files, flags and checkpoints alike: correctly rounded, and the same in every locale.
namespace snugbatch::detail {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The digits in `mantissa`, as a whole number, times ten to the `exponent`.
[[nodiscard]] inline double scaled_digits(std::string_view mantissa, std::int64_t exponent) {
  std::string text;  // It has no decimal mark, which is the one thing that strtod takes from the locale.
  text.reserve(mantissa.size() + 8);
  for (const char c : mantissa) {
    if (is_digit(c)) text += c;
  }
  text += 'e';
  text += std::to_string(exponent);
  return std::strtod(text.c_str(), nullptr);
}

/// A sign, digits with at most one `mark`, and an exponent. libc++ 19 has no `from_chars` for doubles.
[[nodiscard]] inline std::optional<double> parse_decimal(std::string_view text, char mark = '.') {
  static constexpr std::array<double, 23> powers{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                                 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const auto take_sign = [](std::string_view& rest) {
    const bool minus = rest.starts_with('-');
    if (minus || rest.starts_with('+')) rest.remove_prefix(1);
    return minus;
  };
  const bool negative = take_sign(text);

  std::uint64_t integer = 0;
  std::size_t at = 0;
  const auto take_digits = [&] {
    const std::size_t start = at;
    for (; at < text.size() && is_digit(text[at]); ++at) integer = integer * 10 + static_cast<unsigned>(text[at] - '0');
    return static_cast<std::int64_t>(at - start);
  };
  std::int64_t digits = take_digits();
  std::int64_t exponent = 0;
  if (at < text.size() && text[at] == mark) {
    ++at;
    exponent = -take_digits();
    digits -= exponent;
  }
  if (digits == 0) return std::nullopt;

  if (at < text.size()) {
    std::string_view power = text.substr(at + 1);
    const bool minus = take_sign(power);
    if ((text[at] != 'e' && text[at] != 'E') || power.empty() || !std::all_of(power.begin(), power.end(), is_digit))
      return std::nullopt;
    std::int64_t size = 0;
    for (const char c : power) size = std::min<std::int64_t>(size * 10 + (c - '0'), 1'000'000'000);
    exponent += minus ? -size : size;
  }

  // Where both factors are exact doubles, one division or product rounds correctly.
  double value = 0;
  if (digits <= 19 && integer <= std::uint64_t{1} << 53U && std::abs(exponent) < std::ssize(powers)) {
    const double power = powers[static_cast<std::size_t>(std::abs(exponent))];
    value = exponent < 0 ? static_cast<double>(integer) / power : static_cast<double>(integer) * power;
  } else {
    value = scaled_digits(text.substr(0, at), exponent);
  }
  return negative && value != 0 ? -value : value;
}

[[nodiscard]] inline std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view blank = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blank)));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

/// The parts of "a,b,c", empty ones included.
[[nodiscard]] inline std::vector<std::string_view> split_list(std::string_view text, char separator = ',') {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

/// Each `parse_value` reads the whole of `text`, or throws std::invalid_argument saying what it expected.
inline void parse_value(std::string_view text, double& value) {
  const std::optional<double> number = parse_decimal(text);
  if (!number || !is_finite(*number)) {
    throw_invalid_argument("expected a finite number, such as 200 or 0.05, got '", text, "'");
  }
  value = *number;
}

template <std::integral Integer>
  requires(!std::same_as<Integer, bool>)
void parse_value(std::string_view text, Integer& value, int base = 10) {
  const std::string_view digits = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, base);
  if (error == std::errc::result_out_of_range || (error != std::errc{} && text.starts_with('-'))) {
    throw_invalid_argument("expected a whole number from ", std::numeric_limits<Integer>::min(), " to ",
                           std::numeric_limits<Integer>::max(), ", got '", text, "'");
  }
  if (error != std::errc{} || end != last) {
    throw_invalid_argument("expected a whole number, such as 8, got '", text, "'");
  }
}

inline void parse_value(std::string_view text, bool& value) {
  if (text != "0" && text != "1") throw_invalid_argument("expected 0 or 1, got '", text, "'");
  value = text == "1";
}

inline void parse_value(std::string_view text, std::string& value) {
  if (text.empty()) throw_invalid_argument("expected a name, got an empty text");
  value = text;
}

template <named_choice Choice>
void parse_value(std::string_view text, Choice& value) {
  value = parse_choice<Choice>(text);
}

template <class Value>
  requires requires(std::string_view text) { Value::parse(text); }
void parse_value(std::string_view text, Value& value) {
  value = Value::parse(text);
}

template <class Value>
void parse_value(std::string_view text, std::optional<Value>& value) {
  parse_value(text, value.emplace());
}

/// Pairs of a name and a number, as in "read=0.7,noisy=0.3". A name may hold commas and equals signs.
inline void parse_value(std::string_view text, std::map<std::string, double>& values) {
  values.clear();
  std::size_t begin = 0;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find(',', end + 1);
    const std::string_view pair = text.substr(begin, end - begin);
    const std::size_t equals = pair.rfind('=');
    const std::optional<double> number =
        equals == std::string_view::npos ? std::nullopt : parse_decimal(trimmed(pair.substr(equals + 1)));
    if (!number && end != std::string_view::npos) continue;
    if (!number) throw_invalid_argument("expected pairs such as read=0.7,noisy=0.3, got '", pair, "'");
    if (!values.emplace(trimmed(pair.substr(0, equals)), *number).second) {
      throw_invalid_argument("'", pair.substr(0, equals), "' is named twice; give each source one number");
    }
    begin = end + 1;
  }
}

/// A list with commas between its values.
template <class Value>
void parse_value(std::string_view text, std::vector<Value>& values) {
  values.clear();
  for (const std::string_view part : split_list(text)) parse_value(part, values.emplace_back());
}

}  // namespace snugbatch::detail
