#pragma once

#include <snugbatch/io/detail/json_scan.hpp>
#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

/// Takes a JSON text apart, one piece after another. A parsed value lasts until the next is parsed.
class json_cursor {
 public:
  explicit json_cursor(text_input& input) : input_{&input} {
    static_assert(text_input::padding >= simdjson::SIMDJSON_PADDING);
    if (parser_.allocate(4096, max_nesting + 1) != simdjson::SUCCESS) throw std::bad_alloc{};
  }

  /// Consumes space, and returns the byte after it, if any.
  std::optional<char> peek() {
    while (const std::size_t space = skip_space(*input_, 0)) input_->consume(space);
    return input_->reach(0) ? std::optional{input_->window().front()} : std::nullopt;
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    input_->consume(1);
    return true;
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) {
    const std::int64_t line = input_->line();
    if (!peek()) input_->fail(line, "the JSON is cut off here; copy or write the file again");
    input_->fail(input_->line(), "the JSON needs ", wanted, " before ", quote(first_line(input_->window())),
                 "; fix it, or write the file again");
  }

  /// Calls `take` at each item of an array or object that has been opened, and consumes its `closing` bracket.
  template <class Take>
  void for_each_item(char closing, Take take) {
    for (bool separated = true; !accept(closing); separated = accept(',')) {
      if (!separated || !peek()) fail_expecting("a comma");
      take();
    }
  }

  std::string take_key() {
    std::string_view text;
    if (peek() != '"' || take_value().get(text) != simdjson::SUCCESS) fail_expecting("a key in double quotes");
    if (!accept(':')) fail_expecting("a colon");
    peek();
    return std::string{text};
  }

  json_value take_value() {
    const std::string_view text = next_text();
    const std::optional<json_value> value = parse(text);
    if (!value) fail_malformed(text);
    input_->consume(text.size());
    return *value;
  }

  /// A value that is not parsed: only its brackets and quotes are checked. It lasts until more is read.
  std::string_view take_text() {
    const std::string_view text = next_text();
    input_->consume(text.size());
    return text;
  }

  /// `text` must be followed by padding, as the window is.
  std::optional<json_value> parse(std::string_view text) {
    json_value value;
    simdjson::error_code error = parser_.parse(text.data(), text.size(), false).get(value);
    if (error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR) {
      const std::string repaired = repaired_json(text);
      error = parser_.parse(repaired.data(), repaired.size(), true).get(value);
    }
    if (error == simdjson::MEMALLOC) throw std::bad_alloc{};
    if (error == simdjson::DEPTH_ERROR) fail_too_deep();
    return error == simdjson::SUCCESS ? std::optional{value} : std::nullopt;
  }

  [[noreturn]] void fail_too_deep() const {
    input_->fail(input_->line(), "this record is nested past the limit of ", max_nesting,
                 " levels; check that the file is a manifest, and is not cut off here");
  }

  [[noreturn]] void fail_malformed(std::string_view text) const {
    input_->fail(input_->line(), "the record that starts with ", quote(trim(text)),
                 " is cut off or is not valid JSON; fix it, or write the file again");
  }

 private:
  std::string_view next_text() {
    const json_extent extent = scan_value(*input_, 0);
    if (extent.fault == json_fault::too_long) input_->fail_too_long(input_->line(), "record");
    if (extent.fault == json_fault::too_deep) fail_too_deep();
    const std::string_view text = input_->window().substr(0, extent.end);
    if (extent.fault != json_fault::no_fault || text.empty()) fail_malformed(text.empty() ? input_->window() : text);
    return text;
  }

  text_input* input_;
  simdjson::dom::parser parser_;
};

}  // namespace snugbatch::io::detail
