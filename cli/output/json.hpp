#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace snugbatch::cli {

/// Writes one JSON object on one line: `json_object{}.add("steps", 3).add("edges", edges).text()`.
/// A value is text, a bool, a number, an optional (null if empty), another object, or a range of any of these.
class json_object {
 public:
  template <class Value>
  json_object& add(std::string_view key, const Value& value) {
    text_ += text_.size() > 1 ? ", " : "";
    write_text(key);
    text_ += ": ";
    write(value);
    return *this;
  }

  [[nodiscard]] std::string text() const { return text_ + '}'; }

 private:
  template <class Value>
  void write(const Value& value) {
    if constexpr (std::same_as<Value, json_object>) {
      text_ += value.text();
    } else if constexpr (std::convertible_to<const Value&, std::string_view>) {
      write_text(std::string_view{value});
    } else if constexpr (std::same_as<Value, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::integral<Value>) {
      text_ += std::to_string(value);
    } else if constexpr (std::floating_point<Value>) {
      write_number(static_cast<double>(value));
    } else {
      write_list(value);
    }
  }

  template <class Value>
  void write(const std::optional<Value>& value) {
    if (value) {
      write(*value);
    } else {
      text_ += "null";
    }
  }

  template <class Range>
  void write_list(const Range& values) {
    text_ += '[';
    bool first = true;
    for (const auto& value : values) {
      text_ += first ? "" : ", ";
      first = false;
      write(value);
    }
    text_ += ']';
  }

  /// Bytes that are not UTF-8 become lone surrogates, as in Python's file names, so distinct texts stay distinct.
  void write_text(std::string_view text);

  /// JSON has no NaN or infinity: they become null.
  void write_number(double number);

  std::string text_ = "{";
};

}  // namespace snugbatch::cli
