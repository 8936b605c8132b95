#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/checkpoint_error.hpp>
#include <snugbatch/core/parse.hpp>
#include <snugbatch/planning/option_table.hpp>

// The syntax of format 2: words with spaces between them. A bare word opens a section, and `name=value` is one of its
// fields. A field at its default is left out, so that a new one needs no new format.
namespace snugbatch::detail {

[[nodiscard]] inline std::string to_hex(std::uint64_t word) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), word, 16).ptr};
}

[[noreturn]] inline void throw_unknown_word(std::string_view word) {
  throw checkpoint_error{checkpoint_fault::newer, "the checkpoint is from a newer snugbatch: it has '", word,
                         "', which this release does not know; upgrade snugbatch"};
}

class section_writer {
 public:
  void open(std::string_view title) { text_ += concat(' ', title); }

  template <class Value>
  void field(std::string_view name, const Value& value, const std::type_identity_t<Value>& usual = {}) {
    if (value != usual) text_ += concat(' ', name, '=', text_of(value));
  }

  /// A label is any text, so its bytes are written in hex.
  void field(std::string_view name, const std::map<std::string, double>& shares,
             const std::map<std::string, double>& usual) {
    std::map<std::string, double> in_hex;
    for (const auto& [label, share] : shares) {
      std::string digits;
      for (const char letter : label) digits += to_hex(0x100U | static_cast<unsigned char>(letter)).substr(1);
      in_hex[digits] = share;
    }
    if (shares != usual) text_ += concat(' ', name, '=', text_of(in_hex));
  }

  void hex(std::string_view name, const std::vector<std::uint64_t>& words) {
    for (const std::uint64_t& word : words) {
      text_ += (&word == &words.front() ? concat(' ', name, '=') : ",") + to_hex(word);
    }
  }
  void hex(std::string_view name, std::optional<std::uint64_t> word) {
    if (word) hex(name, std::vector{*word});
  }
  void hex(std::string_view name, std::uint64_t word) {
    if (word != 0) hex(name, std::vector{word});
  }

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string text_;
};

/// It has the writer's `field` and `hex`, so that one list of fields serves both ways.
class section_reader {
 public:
  /// The first word opens the first section.
  [[nodiscard]] static std::vector<section_reader> split(std::string_view text) {
    std::vector<section_reader> sections;
    for (const std::string_view word : split_list(text, ' ')) {
      const std::size_t equals = word.find('=');
      if (equals == std::string_view::npos || sections.empty()) {
        sections.emplace_back().title_ = word;
      } else {
        sections.back().unread_.emplace_back(word.substr(0, equals), word.substr(equals + 1));
      }
    }
    return sections;
  }

  [[nodiscard]] std::string_view title() const noexcept { return title_; }

  template <class Value>
  void field(std::string_view name, Value& value, const std::type_identity_t<Value>& usual = {}) {
    value = usual;
    if (const auto text = take(name)) parse_stored(*text, value);
    if constexpr (std::signed_integral<Value>) {
      if (value < 0) throw_altered();
    }
  }

  void hex(std::string_view name, std::vector<std::uint64_t>& words) {
    const auto text = take(name);
    if (!text) return;
    for (const std::string_view digits : split_list(*text)) parse_value(digits, words.emplace_back(), 16);
  }
  void hex(std::string_view name, std::optional<std::uint64_t>& word) {
    if (const auto text = take(name)) parse_value(*text, word.emplace(), 16);
  }
  void hex(std::string_view name, std::uint64_t& word) { parse_value(take(name).value_or("0"), word, 16); }

  /// A field that nobody asked for may change the plan, so it cannot be passed over.
  void finish() const {
    if (!unread_.empty()) throw_unknown_word(unread_.front().first);
  }

 private:
  template <class Value>
  static void parse_stored(std::string_view text, Value& value) {
    parse_value(text, value);
  }

  static void parse_stored(std::string_view text, std::map<std::string, double>& shares) {
    std::map<std::string, double> in_hex;
    parse_value(text, in_hex);
    for (const auto& [digits, share] : in_hex) {
      std::string label;
      for (std::size_t at = 0; at < digits.size(); at += 2) {
        std::uint8_t letter = 0;
        parse_value(std::string_view{digits}.substr(at, 2), letter, 16);
        label += static_cast<char>(letter);
      }
      shares[label] = share;
    }
  }

  /// A list of no edges can be made in code, though a user's text must name some.
  static void parse_stored(std::string_view text, bucket_policy& policy) {
    policy = text == "edges" ? buckets::edges({}) : bucket_policy::parse(text);
  }

  [[nodiscard]] std::optional<std::string_view> take(std::string_view name) {
    const auto found =
        std::find_if(unread_.begin(), unread_.end(), [&](const auto& each) { return each.first == name; });
    if (found == unread_.end()) return std::nullopt;
    const std::string_view text = found->second;
    unread_.erase(found);
    return text;
  }

  std::string_view title_;
  std::vector<std::pair<std::string_view, std::string_view>> unread_;
};

}  // namespace snugbatch::detail
