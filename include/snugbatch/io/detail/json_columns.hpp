#pragma once

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/json_cursor.hpp>
#include <snugbatch/io/detail/json_fields.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <simdjson.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The samples of a JSON object that holds a table by columns, or in pandas' "split" layout. The columns that may be
/// needed are held as text. Each row of them is then made into a record, so that it is read like any other.
class json_columns final : public sample_source {
 public:
  /// The window must start just inside the object.
  json_columns(text_input& input, bool split, read_options options)
      : input_{&input}, cursor_{input}, options_{std::move(options)}, named_{named_fields(options_)} {
    cursor_.for_each_item('}', [&] { split ? load_split_member() : load_column(); });
    if (cursor_.peek()) cursor_.fail_expecting("to end");
    if (split && names_ != columns_.size()) {
      input.fail(1, "there are ", names_, " names for the ", columns_.size(), " columns in 'data'; fix them");
    }
    resolve_fields();
    count_rows();
  }

  bool next(sample_record& sample) override {
    if (row_ == rows_) return false;
    sample.line = columns_[main_].lines[row_];
    try {
      const json_value record = make_record();
      if (!fields_) {
        description = fields_.emplace(record, false, options_, input_->doubts()).description();
        description.format = "JSON columns";
      }
      if (options_.keep_ids && row_ < index_.size()) sample.id = index_[row_];
      fields_->read(record, sample);
    } catch (const bad_input& fault) {
      input_->fail(sample.line, "in row ", row_, " (from 0), ", fault.what());
    }
    ++row_;
    return true;
  }

 private:
  struct column {
    std::string name{};
    std::string key{};  ///< The name as JSON.
    bool kept = true;
    bool constant = false;  ///< One value for every row.
    std::size_t size = 0;
    std::string text{};
    std::vector<std::size_t> ends{};
    std::vector<std::int64_t> lines{};

    [[nodiscard]] std::string_view cell(std::size_t row) const {
      if (constant) return text;
      return std::string_view{text}.substr(0, ends[row]).substr(row == 0 ? 0 : ends[row - 1]);
    }
  };

  static std::string text_of(json_value value) {
    std::string_view text;
    return value.get(text) == simdjson::SUCCESS ? std::string{text} : simdjson::minify(value);
  }

  [[nodiscard]] bool may_need(std::string_view name, std::size_t position) const {
    const auto names_it = [&](std::string_view field) {
      return starts_path(name, field) || parse_index(field) == position + 1;
    };
    if (std::ranges::any_of(named_, names_it) || (options_.keep_ids && find_id({name}) != none)) return true;
    if (!options_.fields.empty()) return false;
    return rank_of(name) != name_rank::unknown || find_mask({name}) != none || may_bound_span(name);
  }

  void name_column(std::size_t position, json_value name) {
    if (position == max_columns)
      input_->fail(input_->line(), "this table is past the limit of ", max_columns, " columns");
    columns_.resize(std::max(columns_.size(), position + 1));
    column& named = columns_[position];
    named.name = name.is_null() ? "value" : text_of(name);
    named.key = name.is_string() ? simdjson::minify(name) : concat('"', named.name, '"');
    if (name.is_array() || name.is_object()) named.key = concat("\"column ", position + 1, '"');
    named.kept = position == 0 || may_need(named.name, position);  // A table's only column is its length.
    ++names_;
  }

  void load_cell(column& to) {
    const std::int64_t line = input_->line();
    const std::string_view cell = cursor_.take_text();
    ++to.size;
    if (!to.kept) return;
    to.ends.push_back(to.text.append(cell).size());
    to.lines.push_back(line);
  }

  void load_column() {
    if (cursor_.peek() != '"') cursor_.fail_expecting("a key in double quotes");
    name_column(columns_.size(), cursor_.take_value());
    if (!cursor_.accept(':')) cursor_.fail_expecting("a colon");
    column& loaded = columns_.back();
    if (cursor_.accept('[')) {
      cursor_.for_each_item(']', [&] { load_cell(loaded); });
    } else if (cursor_.accept('{')) {
      load_keyed_cells(loaded);
    } else {
      loaded.constant = true;
      load_cell(loaded);
    }
  }

  void load_keyed_cells(column& loaded) {
    const bool first = index_.empty();
    cursor_.for_each_item('}', [&] {
      std::string key = cursor_.take_key();
      if (first) {
        index_.push_back(std::move(key));
      } else if (loaded.kept && loaded.size < index_.size() && key != index_[loaded.size]) {
        input_->fail(input_->line(), "column ", quote(loaded.name), " has the row ", quote(key),
                     " where the first has ", quote(index_[loaded.size]),
                     "; write the same rows in the same order in every column");
      }
      load_cell(loaded);
    });
  }

  void load_split_member() {
    const std::string key = cursor_.take_key();
    if (key == "name") {
      name_column(0, cursor_.take_value());
    } else if (!is_one_of(key, {"columns", "index", "data"}) || !cursor_.accept('[')) {
      cursor_.take_text();
    } else if (key == "columns") {
      has_columns_ = true;
      cursor_.for_each_item(']', [&] { name_column(names_, cursor_.take_value()); });
    } else if (key == "index") {
      cursor_.for_each_item(']', [&] { index_.push_back(text_of(cursor_.take_value())); });
    } else {
      cursor_.for_each_item(']', [&] { load_split_row(); });
    }
  }

  /// A Series has a name in place of columns, and a value in place of each row.
  void load_split_row() {
    const std::int64_t line = input_->line();
    std::size_t position = 0;
    const auto load = [&] {
      if (position == max_columns) input_->fail(line, "this row is past the limit of ", max_columns, " columns");
      if (position == columns_.size()) columns_.emplace_back();
      load_cell(columns_[position++]);
    };
    if ((has_columns_ || names_ == 0) && cursor_.accept('[')) {
      cursor_.for_each_item(']', load);
    } else {
      load();
    }
    if (position != columns_.size() || columns_.back().size != columns_.front().size) {
      input_->fail(line, "a row of 'data' has ", position, " values, unlike the others or 'columns'; fix it");
    }
  }

  /// A field may be a column's number. Finds the column that the others must match.
  void resolve_fields() {
    std::vector<std::string_view> names;
    for (const column& each : columns_) names.push_back(each.name);
    const auto resolve = [&](std::string& field) {
      const std::size_t number = parse_index(field);
      if (number >= 1 && number <= names.size() && std::ranges::count(names, field) == 0) field = names[number - 1];
    };
    std::ranges::for_each(options_.fields, resolve);
    std::ranges::for_each(options_.label_fields, resolve);
    resolve(options_.weight_field);
    resolve(options_.id_field);
    if (options_.fields.empty() && names.size() == 1 && rank_of(names[0]) == name_rank::unknown &&
        !names_a_label(names[0])) {
      if (!is_digits(names[0]) && names[0] != "value") {
        input_->warn(1, "took the only column, ", quote(names[0]), ", as the length; name it with `field` if it is");
      }
      options_.fields.emplace_back(names[0]);
    }
    if (names.size() > 1) columns_[0].kept = may_need(names[0], 0);
    // One number beside columns, such as "num_samples", describes the file and is no sample's length.
    const auto is_length = [](const column& each) {
      return !each.constant && rank_of(each.name) != name_rank::unknown;
    };
    if (options_.fields.empty() && std::ranges::any_of(columns_, is_length)) {
      std::erase_if(columns_,
                    [](const column& each) { return each.constant && rank_of(each.name) != name_rank::unknown; });
    }
  }

  void count_rows() {
    const auto is_column = [](const column& each) { return each.kept && !each.constant; };
    const auto found = std::ranges::find_if(columns_, is_column);
    if (found == columns_.end()) {
      if (columns_.empty()) return;
      std::vector<std::string_view> names;
      for (const column& each : columns_) names.push_back(each.name);
      input_->fail(1, no_length_problem(names, "column"));
    }
    main_ = static_cast<std::size_t>(found - columns_.begin());
    rows_ = found->size;
    for (const column& other : columns_) {
      if (other.constant || other.size == rows_) continue;
      const std::string problem = concat(quote(found->name), " has ", rows_, " values but ", quote(other.name), " has ",
                                         other.size, "; if this is one sample, set `format` to records");
      if (other.kept) input_->fail(1, "column ", problem, ", or else give every column a value for each sample");
      if (options_.format != file_format::columns) input_->fail(1, problem, ", or to columns if each value is one");
    }
  }

  /// The first record has every column's name, since the fields are chosen from it.
  json_value make_record() {
    record_.clear();
    for (const column& each : columns_) {
      if (!each.kept && row_ > 0) continue;
      record_.append(record_.empty() ? "{" : ",").append(each.key).append(":");
      record_.append(each.kept ? each.cell(row_) : "null");
    }
    const std::size_t size = record_.append("}").size();
    record_.resize(size + text_input::padding);
    const std::string_view text{record_.data(), size};
    const std::optional<json_value> record = cursor_.parse(text);
    if (!record) throw_bad_input("a value in ", quote(text), " is not valid JSON; fix it, or write the file again");
    return *record;
  }

  text_input* input_;
  json_cursor cursor_;
  read_options options_;
  std::vector<std::string> named_;
  std::vector<column> columns_;
  std::vector<std::string> index_;  ///< The rows' own names, if they have any.
  std::size_t names_ = 0;
  bool has_columns_ = false;
  std::size_t main_ = 0;
  std::size_t rows_ = 0;
  std::size_t row_ = 0;
  std::string record_;
  std::optional<json_fields> fields_;
};

}  // namespace snugbatch::io::detail
