#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace snugbatch {
namespace detail {

inline void append(std::string& text, std::string_view part) { text += part; }

/// The shortest digits that read back as the same number, whatever the locale.
inline void append(std::string& text, double number) {
  std::array<char, 64> digits{};
  const double size = number < 0 ? -number : number;
  const auto format = size >= 1e-4 && size < 1e15 ? std::chars_format::fixed : std::chars_format::general;
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, format).ptr);
}

template <std::integral Integer>
void append(std::string& text, Integer number) {
  if constexpr (std::same_as<Integer, char>) {
    text += number;
  } else {
    text += std::to_string(number);
  }
}

/// Text or a number, with its type erased, so that each of the many messages compiles to one call.
class message_part {
 public:
  template <class Part>
  explicit message_part(const Part& part) noexcept
      : part_{&part},
        append_{[](std::string& text, const void* erased) { append(text, *static_cast<const Part*>(erased)); }} {}
  explicit message_part(const char* literal) noexcept
      : part_{literal},
        append_{[](std::string& text, const void* erased) { text += static_cast<const char*>(erased); }} {}

  [[nodiscard, gnu::noinline]] static std::string join(std::initializer_list<message_part> parts) {
    std::string text;
    for (const message_part& each : parts) each.append_(text, each.part_);
    return text;
  }

  [[noreturn, gnu::noinline]] static void refuse(std::initializer_list<message_part> parts) {
    throw std::invalid_argument{join(parts)};
  }

 private:
  const void* part_;
  void (*append_)(std::string&, const void*);
};

/// Joins text and numbers.
template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  return message_part::join({message_part{parts}...});
}

/// Messages put a setting's name in backticks, so that a front end can spell it its own way.
template <class... Parts>
[[noreturn]] void throw_invalid_argument(const Parts&... parts) {
  message_part::refuse({message_part{parts}...});
}

/// The refusals that a front end may want to get round. It tells them by this, never by their words.
enum class refusal_reason : std::uint8_t { buffer_too_small, no_full_step, empty_shard };

class refusal : public std::invalid_argument {
 public:
  template <class... Parts>
  explicit refusal(refusal_reason why, const Parts&... parts) : std::invalid_argument{concat(parts...)}, reason_{why} {}

  [[nodiscard]] refusal_reason reason() const noexcept { return reason_; }

 private:
  refusal_reason reason_;
};

}  // namespace detail

/// One sample is at fault: its length is negative, not finite or above 1e100, or it cannot fit in any batch.
class sample_error : public std::invalid_argument {
 public:
  /// The message is "sample N " and then `problem`.
  sample_error(std::int64_t index, const std::string& problem)
      : std::invalid_argument{detail::concat("sample ", index, ' ', problem)},
        index_{index},
        problem_size_{problem.size()} {}

  /// The sample's position in the input, from 0.
  [[nodiscard]] std::int64_t index() const noexcept { return index_; }

  /// The message without its leading "sample N ".
  [[nodiscard]] std::string_view problem() const noexcept {
    const std::string_view message{what()};
    return message.substr(message.size() - problem_size_);
  }

 private:
  std::int64_t index_;
  std::size_t problem_size_;
};

}  // namespace snugbatch
