#pragma once

// Finds and reads the values in a parsed JSON record.

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <simdjson.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

using json_value = simdjson::dom::element;

[[nodiscard]] inline std::vector<std::string_view> keys_of(json_value value) {
  std::vector<std::string_view> keys;
  if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
    for (const auto member : object) keys.push_back(member.key);
  }
  return keys;
}

/// Of a repeated key the last counts, as in Python.
[[nodiscard]] inline std::optional<json_value> member_of(json_value value, std::string_view key) {
  std::optional<json_value> found;
  if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
    for (auto member = object.begin(), end = object.end(); member != end; ++member) {
      if (member.key_equals(key)) found = member.value();
    }
  }
  return found;
}

/// Nothing if the member is missing, or is no `Type`.
template <class Type>
[[nodiscard]] std::optional<Type> member_as(json_value value, std::string_view key) {
  const std::optional<json_value> member = member_of(value, key);
  Type found{};
  return member && member->get(found) == simdjson::SUCCESS ? std::optional{found} : std::nullopt;
}

/// An array's element, counted from 0, or an object's member, whatever its letter case. `other_key` gets the member's
/// key if that has a unit which `name` lacks.
[[nodiscard]] inline std::optional<json_value> child_of(json_value value, std::string_view name,
                                                        std::string* other_key = nullptr) {
  if (simdjson::dom::array array; value.get(array) == simdjson::SUCCESS) {
    json_value element;
    return array.at(parse_index(name)).get(element) == simdjson::SUCCESS ? std::optional{element} : std::nullopt;
  }
  if (const auto exact = member_of(value, name)) return exact;
  const std::vector<std::string_view> keys = keys_of(value);
  const std::vector<std::size_t> found = find_named(keys, name);
  if (found.size() != 1) return std::nullopt;
  if (other_key != nullptr && folded(keys[found.front()]) != folded(name)) *other_key = keys[found.front()];
  return member_of(value, keys[found.front()]);
}

/// A key, or a path such as "features.num_frames" or "supervisions[0].duration". "." is the record itself.
class json_path {
 public:
  explicit json_path(std::string_view text) : text_{text}, label_{quote(text)} {
    while (!text.empty()) {
      const std::string_view step = text.substr(0, text.find_first_of(".[]"));
      if (!step.empty()) steps_.emplace_back(step);
      text.remove_prefix(std::min(step.size() + 1, text.size()));
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::string& label() const { return label_; }

  [[nodiscard]] std::optional<json_value> find(json_value record, std::string* other_key = nullptr) const {
    if (record.is_array() && is_digits(text_)) {  // A record that is an array is a row, with columns from 1.
      return child_of(record, std::to_string(parse_index(text_) - 1));
    }
    std::optional<json_value> found = member_of(record, text_);
    if (found) return found;
    found = record;
    for (std::size_t i = 0; i < steps_.size() && found; ++i) found = child_of(*found, steps_[i], other_key);
    return found;
  }

  [[noreturn]] void throw_missing(json_value record, std::string_view setting) const {
    const std::vector<std::string_view> keys = keys_of(record);
    throw_bad_input("this record has no ", label_, keys.empty() ? "" : ", only " + quote_all(keys),
                    "; add it, or choose another with `", setting, '`');
  }

 private:
  std::string text_;
  std::string label_;
  std::vector<std::string> steps_;
};

/// An array, as the rules for lists need it.
class json_list {
 public:
  [[nodiscard]] static std::optional<json_list> of(const std::optional<json_value>& value) {
    simdjson::dom::array array;
    return value && value->get(array) == simdjson::SUCCESS ? std::optional{json_list{array}} : std::nullopt;
  }

  [[nodiscard]] std::size_t size() const {
    constexpr std::size_t saturated = 0xFFFFFF;  // simdjson's own count stops here.
    if (array_.size() < saturated) return array_.size();
    std::size_t size = 0;
    for (auto element = array_.begin(); element != array_.end(); ++element) ++size;
    return size;
  }

  [[nodiscard]] std::size_t count_except(double uncounted) const {
    std::size_t count = 0;
    for (const json_value element : array_) {
      const bool integer = element.type() == simdjson::dom::element_type::INT64;  // Nearly always, and quick.
      if (integer ? static_cast<double>(element.get_int64().value_unsafe()) != uncounted
                  : number_in(element, true) != uncounted)
        ++count;
    }
    return count;
  }

  /// False if an element is no number.
  [[nodiscard]] bool copy_numbers(std::vector<double>& numbers) const {
    numbers.clear();
    for (const json_value element : array_) {
      const std::optional<double> number = number_in(element, true);
      if (!number) return false;
      numbers.push_back(*number);
    }
    return true;
  }

  [[nodiscard]] list_content content() const {
    if (array_.size() == 0) return list_content::values;
    const json_value first = *array_.begin();
    if (first.is_object()) return list_content::records;
    if (std::string_view text; first.get(text) == simdjson::SUCCESS && is_sentence(text))
      return list_content::sentences;
    const std::optional<json_list> inner = of(first);
    if (!inner) return list_content::values;
    for (const json_value element : array_) {
      const std::optional<json_list> other = of(element);
      if (!other || other->size() != inner->size()) return list_content::uneven_lists;
    }
    return inner->content();
  }

  [[nodiscard]] std::optional<json_list> first_list() const {
    return array_.size() == 0 ? std::nullopt : of(*array_.begin());
  }

  [[nodiscard]] std::optional<double> first_number() const {
    return array_.size() == 0 ? std::nullopt : number_in(*array_.begin(), false);
  }

 private:
  explicit json_list(simdjson::dom::array array) : array_{array} {}

  static std::optional<double> number_in(json_value value, bool or_flag) {
    if (double number = 0; value.get(number) == simdjson::SUCCESS) return number;
    if (bool flag = false; or_flag && value.get(flag) == simdjson::SUCCESS) return flag ? 1 : 0;
    std::string_view text;
    return value.get(text) == simdjson::SUCCESS ? parse_decimal(text, '.') : std::nullopt;
  }

  simdjson::dom::array array_;
};

/// A number, also in a string. `label` names it in a message.
[[nodiscard]] inline double length_of(json_value value, std::string_view label, number_reader& numbers) {
  if (double number = 0; value.get(number) == simdjson::SUCCESS) return checked_length(number, label);
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) return numbers.length(trim(text), label);
  throw_bad_input(label, " is ", printable(simdjson::minify(value)),
                  ", which is not a length; it must be a number or an array");
}

}  // namespace snugbatch::io::detail
