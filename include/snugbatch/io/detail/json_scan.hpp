#pragma once

// Finds where JSON values end, so that simdjson can take a file of any size one record at a time.

#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

/// The byte at `offset`, or 0 past the end of the file.
inline char byte_at(text_input& input, std::size_t offset) {
  return input.reach(offset) ? input.window()[offset] : '\0';
}

/// The offset of the first byte from `offset` on that is not space. Gives up at the record limit.
inline std::size_t skip_space(text_input& input, std::size_t offset) {
  while (offset <= max_record_bytes) {
    const char c = byte_at(input, offset);
    if (is_space(c)) {
      ++offset;
    } else if (!is_ascii(c) && input.reach(offset + 2) && input.window().substr(offset, 3) == byte_order_mark) {
      offset += byte_order_mark.size();
    } else {
      break;
    }
  }
  return offset;
}

enum class json_fault : std::uint8_t { no_fault, cut_off, too_deep, too_long };

struct json_extent {
  std::size_t end;  ///< Just past the value, or where the fault is.
  json_fault fault;
};

/// Matches brackets and quotes only; simdjson checks the rest. The value must end within the record limit.
inline json_extent scan_value(text_input& input, std::size_t start) {
  const char first = byte_at(input, start);
  const bool bare = first != '{' && first != '[' && first != '"';
  std::size_t depth = 0;
  bool in_string = false;
  std::size_t at = start;
  while (input.reach(at)) {
    if (at > max_record_bytes) return {at, json_fault::too_long};
    const std::string_view text = input.window().substr(0, max_record_bytes + 1);
    for (; at < text.size(); ++at) {
      const char c = text[at];
      if (in_string) {
        if (c == '\\') ++at;
        if (c == '\n') return {at, json_fault::cut_off};
        in_string = c != '"';
        if (!in_string && depth == 0) return {at + 1, json_fault::no_fault};
      } else if (bare) {
        if (is_space(c) || c == ',' || c == ']' || c == '}') return {at, json_fault::no_fault};
      } else if (c == '"') {
        in_string = true;
      } else if (c == '{' || c == '[') {
        if (++depth > max_nesting) return {at, json_fault::too_deep};
      } else if ((c == '}' || c == ']') && --depth == 0) {
        return {at + 1, json_fault::no_fault};
      }
    }
  }
  return {input.window().size(), bare && at > start ? json_fault::no_fault : json_fault::cut_off};
}

struct json_member {
  std::string key;
  std::size_t start;     ///< Of the value.
  char opening;          ///< The value's first byte.
  char inner = 0;        ///< In an array, the first byte after the bracket.
  bool several = false;  ///< It is an array of more than one element.
};

struct object_outline {
  std::vector<json_member> members;
  bool closed = false;    ///< These are all its members.
  bool followed = false;  ///< The object ends, and more JSON comes after it.
  bool too_long = false;  ///< The last member runs past the limit for a record.

  [[nodiscard]] std::vector<std::string_view> keys() const {
    std::vector<std::string_view> all(members.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = members[i].key;
    return all;
  }
};

/// The first members of the object that starts at `start`.
[[nodiscard]] inline object_outline outline_object(text_input& input, std::size_t start, std::size_t most_members) {
  object_outline outline;
  std::size_t at = skip_space(input, start + 1);
  while (byte_at(input, at) == '"' && outline.members.size() < most_members) {
    const json_extent key = scan_value(input, at);
    const std::size_t colon = skip_space(input, key.end);
    if (key.fault != json_fault::no_fault || byte_at(input, colon) != ':') return outline;
    json_member member{std::string{input.window().substr(at + 1, key.end - at - 2)}, skip_space(input, colon + 1), 0};
    member.opening = byte_at(input, member.start);
    if (member.opening == '[') {
      const std::size_t first = skip_space(input, member.start + 1);
      member.inner = byte_at(input, first);
      member.several = byte_at(input, skip_space(input, scan_value(input, first).end)) == ',';
    }
    outline.members.push_back(member);
    const json_extent value = scan_value(input, member.start);
    outline.too_long = value.fault == json_fault::too_long;
    if (value.fault != json_fault::no_fault) return outline;
    at = skip_space(input, value.end);
    if (byte_at(input, at) != ',') break;
    at = skip_space(input, at + 1);
  }
  outline.closed = byte_at(input, at) == '}';
  outline.followed = outline.closed && input.reach(skip_space(input, at + 1));
  return outline;
}

/// Copies the string that starts `text` to `repaired`, and returns its size. Half a surrogate pair becomes U+FFFD.
inline std::size_t repair_string(std::string_view text, std::string& repaired) {
  const auto is_surrogate = [text](std::size_t at, std::string_view second_digits) {
    return at + 6 <= text.size() && text.substr(at, 2) == "\\u" && to_lower(text[at + 2]) == 'd' &&
           second_digits.find(to_lower(text[at + 3])) != none;
  };
  repaired += '"';
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') {
    const bool pair = is_surrogate(at, "89ab") && is_surrogate(at + 6, "cdef");
    const bool half = !pair && is_surrogate(at, "89abcdef");
    const std::size_t size = pair ? 12 : half ? 6 : text[at] == '\\' ? 2 : 1;
    repaired += half ? "\\ufffd" : text[at] == '\t' ? "\\t" : text.substr(at, size);
    at += size;
  }
  if (at < text.size()) repaired += '"';
  return std::min(at + 1, text.size());
}

/// Rewrites what Python's `json` writes and simdjson refuses. NaN, Infinity and huge numbers become strings,
/// which are an error only in a field that is read. Bytes that are not UTF-8 are taken as Latin-1.
[[nodiscard]] inline std::string repaired_json(std::string_view text) {
  std::string repaired;
  repaired.reserve(text.size());
  while (!text.empty()) {
    if (text.front() == '"') {
      text.remove_prefix(repair_string(text, repaired));
      continue;
    }
    const std::string_view word = text.substr(0, std::max<std::size_t>(text.find_first_of("\"[]{},: \t\r\n"), 1));
    const bool huge = word.size() > 18 && is_digits(word.substr(word.starts_with('-') ? 1 : 0));
    repaired += huge || is_one_of(word, {"NaN", "Infinity", "-Infinity"}) ? concat('"', word, '"') : word;
    text.remove_prefix(word.size());
  }
  return valid_utf8(repaired);
}

}  // namespace snugbatch::io::detail
