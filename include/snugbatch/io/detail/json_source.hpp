#pragma once

#include <snugbatch/io/detail/json_cursor.hpp>
#include <snugbatch/io/detail/json_fields.hpp>
#include <snugbatch/io/detail/json_layout.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace snugbatch::io::detail {

/// The samples of a JSON or JSON Lines file. Each record is parsed whole and alone: simdjson's streaming
/// interfaces drop a cut-off line without an error, and its lazy one misses some cuts.
class json_source final : public sample_source {
 public:
  /// The window must start at the first record.
  json_source(text_input& input, json_layout layout, read_options options)
      : input_{&input}, options_{std::move(options)}, cursor_{input}, layout_{std::move(layout)} {}

  bool next(sample_record& sample) override {
    try {
      if (!advance_to_record()) {
        if (fields_) fields_->finish();
        return false;
      }
      sample.line = input_->line();
      if (layout_.container == json_container::by_id) sample.id = cursor_.take_key();
      const json_value record = layout_.container == json_container::sequence ? take_line() : cursor_.take_value();
      if (!fields_) choose_fields(record);
      fields_->read(record, sample);
    } catch (const bad_input& fault) {
      input_->fail(sample.line, fault.what());
    }
    return true;
  }

 private:
  void choose_fields(json_value first) {
    description =
        fields_.emplace(first, layout_.container == json_container::by_id, options_, input_->doubts()).description();
    if (description.format.empty()) {
      description.format = layout_.container == json_container::sequence ? "JSON Lines" : "JSON";
    }
    if (!layout_.wrapper.empty()) description.format += concat(" under ", quote(layout_.wrapper));
  }

  bool advance_to_record() {
    if (layout_.container == json_container::sequence) return cursor_.peek().has_value();
    const char closing = layout_.container == json_container::array ? ']' : '}';
    while (!closed_) {
      const std::int64_t line = input_->line();
      const bool separated = !std::exchange(after_record_, true) || cursor_.accept(',');
      if (!cursor_.peek()) input_->fail(line, "the JSON is cut off here; copy or write the file again");
      if (!cursor_.accept(closing)) {
        if (!separated) cursor_.fail_expecting("a comma");
        return true;
      }
      if (!layout_.wrapper.empty()) skip_rest_of_wrapper();
      after_record_ = false;
      closed_ = !layout_.wrapper.empty() || closing != ']' || !cursor_.accept('[');  // Arrays may be joined by `cat`.
    }
    if (cursor_.peek()) cursor_.fail_expecting("to end");
    return false;
  }

  void skip_rest_of_wrapper() {
    while (cursor_.accept(',')) {
      if (cursor_.take_key() == layout_.wrapper) cursor_.fail_expecting("to end");
      cursor_.take_value();
    }
    if (!cursor_.accept('}')) cursor_.fail_expecting("a closing brace");
  }

  /// Nearly always a record is one line, and simdjson is quicker than any scan for its end.
  json_value take_line() {
    if (one_a_line_) {
      const std::size_t size = input_->line_end(0);
      const std::string_view line = input_->window().substr(0, size);
      if (const auto record = cursor_.parse(line)) {
        input_->consume_line(size);
        return *record;
      }
      if (fields_) cursor_.fail_malformed(line);
      one_a_line_ = false;
    }
    return cursor_.take_value();
  }

  text_input* input_;
  read_options options_;
  json_cursor cursor_;
  json_layout layout_;
  std::optional<json_fields> fields_;
  bool one_a_line_ = true;
  bool after_record_ = false;
  bool closed_ = false;
};

}  // namespace snugbatch::io::detail
