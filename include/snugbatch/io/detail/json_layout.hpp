#pragma once

// Tells how a JSON file holds its samples.

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/json_scan.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

enum class json_container : std::uint8_t {
  sequence,  ///< One record after another: JSON Lines, or the output of jq.
  array,
  by_id,    ///< One object whose keys are ids, as SpeechBrain writes.
  columns,  ///< One object whose keys are the names of columns.
  split,    ///< One object with the names of the columns, and the rows as arrays.
};

struct json_layout {
  json_container container = json_container::sequence;
  std::size_t start = 0;  ///< Where the first record or key may begin.
  std::string wrapper{};  ///< The key of the outer object that holds the container, if any.
};

[[nodiscard]] inline bool starts_like_json(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  const std::string_view rest = trim(text.substr(1, 4096));
  if (rest.empty() || trim(first_line(text.substr(1, 4096))).empty()) return true;
  if (text.front() == '{') return contains("\"'}", rest.substr(0, 1));
  return contains("{[]\"-0123456789", rest.substr(0, 1)) || rest.starts_with("NaN") || rest.starts_with("null");
}

/// Where the JSON starts, after at most a few lines of title. `none` if the file is not JSON.
[[nodiscard]] inline std::size_t find_json(text_input& input) {
  constexpr int most_titles = 8;
  std::size_t at = skip_space(input, 0);
  for (int title = 0; title <= most_titles && input.reach(at); ++title) {
    input.reach(at + 4096);
    const std::string_view rest = input.window().substr(at);
    if (starts_like_json(rest) && (title == 0 || rest.front() == '{' || trim(rest.substr(1)).starts_with('{'))) {
      return at;
    }
    const std::string_view line = first_line(rest);  // The tail of a record, or a table's row, is no title.
    if (line.size() == rest.size() || line.find_first_of("\"{}\t") != none || is_digit(line.front())) break;
    at = skip_space(input, at + line.size());
  }
  return none;
}

/// Tells whether a file's one object is a record, holds records, or is a table laid out by columns.
class object_classifier {
 public:
  /// The window must start at the object.
  object_classifier(text_input& input, const read_options& options)
      : input_{&input},
        options_{&options},
        fields_{with_parts(options.fields)},
        outline_{outline_object(input, 0, 2000)} {}

  [[nodiscard]] json_layout layout() const {
    const std::vector<json_member>& members = outline_.members;
    if (outline_.followed && options_->format != file_format::columns) return {};
    if (options_->format != file_format::records) {
      if (is_split()) return {json_container::split, 1};
      if (auto found = as_ids_and_lengths()) return *std::move(found);
      if (options_->format == file_format::columns || holds_keyed_columns()) return {json_container::columns, 1};
      if (auto found = as_listed_columns()) return *std::move(found);
    }
    if (is_numbered_both_ways()) {
      if (options_->format == file_format::records) return {json_container::by_id, 1};
      refuse("each inner object could be a sample or a column; set `format` to records or to columns");
    }
    const auto is_field = [&](const json_member& member) {
      const auto starts = [&](std::string_view path) { return starts_path(member.key, path); };
      return (rank_of(member.key) != name_rank::unknown || std::ranges::any_of(fields_, starts)) &&
             !(many() && member.opening == '{');
    };
    if (std::ranges::any_of(members, is_field)) return {};
    if (auto found = as_wrapper()) return *std::move(found);
    if (outline_.too_long && !many() && !is_record(members.front())) return {json_container::columns, 1};
    const bool empty = members.empty() && outline_.closed;
    if (empty || many() || 2 * count_opening('{') > members.size()) return {json_container::by_id, 1};
    return {};
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... problem) const {
    input_->fail(input_->line(), problem...);
  }

  /// Among this many, "length" is an id like any other.
  [[nodiscard]] bool many() const { return outline_.members.size() >= 50; }

  [[nodiscard]] std::size_t count_opening(char opening) const {
    return static_cast<std::size_t>(std::ranges::count(outline_.members, opening, &json_member::opening));
  }

  [[nodiscard]] const json_member* member(std::string_view key) const {
    const auto found = std::ranges::find(outline_.members, key, &json_member::key);
    return found == outline_.members.end() ? nullptr : &*found;
  }

  /// The members that the options name, else those that are named like a length.
  [[nodiscard]] std::vector<const json_member*> wanted() const {
    const std::vector<std::string_view> keys = outline_.keys();
    std::vector<const json_member*> found;
    for (const std::string& field : options_->fields) {
      const std::size_t before = found.size();
      for (const std::string& part : find_named(keys, field).empty() ? with_parts({field}) : std::vector{field}) {
        const std::vector<std::size_t> named = find_named(keys, part);
        if (!named.empty()) found.push_back(&outline_.members[named.front()]);
      }
      if (found.size() == before) return {};
    }
    if (!found.empty()) return found;
    for (const json_member& each : outline_.members) {
      if (rank_of(each.key) != name_rank::unknown) found.push_back(&each);
    }
    if (const auto spans = found.empty() ? find_spans(keys) : std::vector<span_fields>{}; !spans.empty()) {
      found = {&outline_.members[spans.front().start], &outline_.members[spans.front().end]};
    }
    return found;
  }

  /// Whether a member's value has a length of its own among its first keys.
  [[nodiscard]] bool is_record(const json_member& outer) const {
    if (outer.opening != '{') return false;
    const object_outline inner = outline_object(*input_, outer.start, 50);
    return std::ranges::any_of(inner.members, [&](const json_member& each) {
      const auto starts = [&](std::string_view path) { return starts_path(each.key, path); };
      return rank_of(each.key) != name_rank::unknown || each.key == "input" || std::ranges::any_of(fields_, starts);
    });
  }

  /// pandas' "split" layout, of a frame or of a Series.
  [[nodiscard]] bool is_split() const {
    const json_member* data = member("data");
    const json_member* columns = member("columns");
    if (data == nullptr || data->opening != '[' || data->inner == '{') return false;
    if (columns != nullptr) return columns->opening == '[' && (data->inner == '[' || data->inner == ']');
    const bool series = member("name") != nullptr && outline_.members.size() == (member("index") == nullptr ? 2 : 3);
    return series && std::ranges::count(options_->fields, "data") == 0;
  }

  /// {"utt1": 3.5, "utt2": 2}
  [[nodiscard]] std::optional<json_layout> as_ids_and_lengths() const {
    const std::vector<json_member>& members = outline_.members;
    if (members.empty() || !options_->fields.empty()) return std::nullopt;
    const auto numbered = static_cast<std::size_t>(std::ranges::count_if(
        members, [](const json_member& each) { return each.key.find_first_of("0123456789./") != none; }));
    const auto is_value = [&](const json_member& each) {
      return is_digit(each.opening) || (numbered == members.size() && each.opening != '{' && each.opening != '[');
    };
    if (!std::ranges::all_of(members, is_value)) return std::nullopt;
    json_layout layout{json_container::by_id, 1};
    if (options_->format == file_format::columns) return layout;
    const bool named = !wanted().empty();
    if (named ? !many() || 2 * numbered < members.size() : members.size() < 10 && !outline_.closed) return std::nullopt;
    if (named || (members.size() < 10 && numbered < members.size())) {
      if (!named && std::ranges::any_of(members, names_a_number, &json_member::key)) return std::nullopt;
      refuse(
          "each key could be a sample's id, or the file could be one sample; set `format` to columns for ids, or "
          "name the one sample's length with `field`");
    }
    return layout;
  }

  /// {"duration": {"0": 3.5, "1": 2}}, which pandas writes by default.
  [[nodiscard]] bool holds_keyed_columns() const {
    if (outline_.members.empty() || count_opening('{') < outline_.members.size()) return false;
    const json_member& first = outline_.members.front();
    const std::vector<const json_member*> lengths = wanted();
    if (!lengths.empty()) return !is_record(*lengths.front()) || (!is_record(first) && numbers_its_rows(first));
    return options_->fields.empty() && numbers_its_rows(first) && !is_record(first);
  }

  /// {"0": {"0": 1, "1": 2}, "1": {"0": 3, "1": 4}}: a frame without names, by rows or by columns.
  [[nodiscard]] bool is_numbered_both_ways() const {
    const std::vector<json_member>& members = outline_.members;
    return !members.empty() && count_opening('{') == members.size() && members.front().key == "0" &&
           numbers_its_rows(members.front()) && std::ranges::all_of(options_->fields, is_digits);
  }

  [[nodiscard]] bool numbers_its_rows(const json_member& column) const {
    const object_outline rows = outline_object(*input_, column.start, 1);
    return !rows.members.empty() && is_digits(rows.members.front().key);
  }

  /// {"duration": [3.5, 2]}, as against one record with a list of tokens. Nothing if it is plainly not columns.
  [[nodiscard]] std::optional<json_layout> as_listed_columns() const {
    const std::vector<const json_member*> lengths = wanted();
    const auto lists_numbers = [&](const json_member* each) {
      const bool in_span = lengths.size() > options_->fields.size() && may_bound_span(each->key);
      const bool named_so = names_a_number(each->key) || in_span;
      const bool pictures = folded(each->key) == "frames" && !is_digit(each->inner);
      return each->opening == '[' && each->inner != '{' && named_so && !pictures;
    };
    if (const auto found = std::ranges::find_if(lengths, lists_numbers); found != lengths.end()) {
      return as_column_of_numbers(**found);
    }
    return lengths.empty() || !only_arrays() ? std::nullopt : as_column_of_lists(*lengths.front());
  }

  [[nodiscard]] bool only_arrays() const { return count_opening('[') == outline_.members.size(); }

  /// One sample either way, but as columns its ids and labels are unwrapped too.
  [[nodiscard]] bool is_one_row() const {
    return only_arrays() && std::ranges::none_of(outline_.members, &json_member::several);
  }

  [[nodiscard]] json_layout as_columns(const json_member& length, bool sure) const {
    return sure ? json_layout{json_container::columns, 1} : as_undecided(length);
  }

  /// The name of a JSON Lines file settles what its one line leaves open.
  [[nodiscard]] json_layout as_undecided(const json_member& length) const {
    if (names_json_lines(input_->name())) return {};
    refuse("the file could be one sample, or each element of ", quote(length.key),
           " could be one; set `format` to records for the first, or to columns for the second");
  }

  /// The member's name promises one number for a sample.
  [[nodiscard]] std::optional<json_layout> as_column_of_numbers(const json_member& length) const {
    if (!length.several) {
      return is_one_row() || length.inner == ']' ? std::optional{as_columns(length, true)} : std::nullopt;
    }
    const auto is_own_length = [](const json_member& each) {
      return is_digit(each.opening) && rank_of(each.key) != name_rank::unknown;
    };
    if (std::ranges::any_of(outline_.members, is_own_length)) return as_undecided(length);
    const auto describes_one = [](const json_member& each) {
      return each.opening == '"' || (each.opening != '[' && find_id({each.key}) != none);
    };
    return as_columns(length, std::ranges::none_of(outline_.members, describes_one));
  }

  /// The member's name is that of tokens, or unknown, and every member is an array.
  [[nodiscard]] std::optional<json_layout> as_column_of_lists(const json_member& length) const {
    const bool ids = folded(length.key).ends_with("ids");
    if (length.inner == '[' && (length.several || is_one_row())) return as_columns(length, ids || !length.several);
    if (!length.several || ids || !is_digit(length.inner)) return std::nullopt;
    const json_member* names = member("id");
    if (names != nullptr && names->inner == '"') return as_columns(length, false);
    return rank_of(length.key) == name_rank::unknown ? std::optional{as_undecided(length)} : std::nullopt;
  }

  [[nodiscard]] std::optional<json_layout> as_wrapper() const {
    for (const json_member& each : outline_.members) {
      if (many() || !is_one_of(each.key, {"data", "utts", "rows", "records", "items", "samples", "cuts"})) continue;
      const bool empty_table = each.inner == ']' && member("schema") != nullptr;
      if (each.opening == '{' && each.key == "utts")
        return json_layout{json_container::by_id, each.start + 1, each.key};
      if (each.opening == '[' && (each.inner == '{' || empty_table)) {
        return json_layout{json_container::array, each.start + 1, each.key};
      }
    }
    return std::nullopt;
  }

  text_input* input_;
  const read_options* options_;
  std::vector<std::string> fields_;  ///< With their parts.
  object_outline outline_;
};

/// The window must start at the JSON. Only the first value is looked at.
[[nodiscard]] inline json_layout find_json_layout(text_input& input, const read_options& options) {
  if (byte_at(input, 0) == '{') return object_classifier{input, options}.layout();
  if (byte_at(input, 0) != '[') return {};
  if (byte_at(input, skip_space(input, 1)) != '{') {
    const json_extent first = scan_value(input, 0);
    if (first.fault == json_fault::no_fault && input.reach(skip_space(input, first.end))) return {};
  }
  return {json_container::array, 1};
}

}  // namespace snugbatch::io::detail
