#pragma once

// Works out how to read a table from its first lines.

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/headless_layout.hpp>
#include <snugbatch/io/detail/numbered_header.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/table_layout.hpp>
#include <snugbatch/io/detail/table_outline.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

struct table_dialect {
  row_splitter splitter;
  table_layout layout;
  number_reader numbers;
  std::vector<std::string> header;
};

/// Consumes blank lines, then returns whole lines from the start of the file.
[[nodiscard]] inline std::string_view read_head(text_input& input) {
  constexpr std::size_t enough_bytes = std::size_t{1} << 20U;
  while (input.reach(0)) {
    const std::size_t size = input.line_end(0);
    if (trim(input.window().substr(0, size)).find_first_not_of(",;\t ") != none) break;
    input.consume_line(size);
  }
  std::size_t size = 0;
  for (std::size_t lines = 0; lines < table_outliner::most_rows && size < enough_bytes && input.reach(size);) {
    const std::size_t end = input.line_end(size);
    if (!trim(input.window().substr(size, end - size)).empty()) ++lines;
    size = end;
  }
  return input.window().substr(0, size);
}

/// Excel's "sep=;" line, if the head starts with one, else every delimiter in order of preference.
[[nodiscard]] inline std::string take_delimiters(text_input& input) {
  const std::string_view line = first_line(read_head(input));
  if (line.size() < 5 || folded(line.substr(0, 4)) != "sep=" || !trim(line.substr(5)).empty() ||
      !contains("\t;|,:^~ ", line.substr(4, 1))) {
    return "\t;|, ";
  }
  const char delimiter = line[4];
  input.consume_line(input.line_end(0));
  return std::string(1, delimiter);
}

/// Whether lines such as "3,25" hold one number or two. Nothing if they could be either.
[[nodiscard]] inline std::optional<bool> comma_joins(const table_outline& outline, const read_options& options) {
  if (options.decimal != decimal_mark::automatic) return options.decimal == decimal_mark::comma;
  if (options.format != file_format::automatic || std::ranges::count(named_fields(options), "2") > 0) return false;
  bool ends_in_zero = false;
  std::set<std::size_t> sizes;
  std::size_t long_tails = 0;
  for (const table_row& row : outline.rows) {
    if (row.filled() != 2 || is_comment(row)) continue;
    if (!is_shape(trim(row.text))) return false;
    if (row.cells[1].size() > 1 && row.cells[1].front() == '0') return true;
    ends_in_zero = ends_in_zero || (row.cells[1].size() > 1 && row.cells[1].back() == '0');
    sizes.insert(row.cells[1].size());
    if (row.cells[1].size() > 1) ++long_tails;
  }
  // Fractions are written either to a fixed number of places or without trailing zeros, and one in ten starts with 0.
  return (ends_in_zero && sizes.size() > 1) || long_tails >= 100 ? std::optional{false} : std::nullopt;
}

[[nodiscard]] inline number_reader numbers_for(const table_outline& outline, const table_layout& layout,
                                               decimal_mark mark) {
  std::vector<table_field> fields = layout.axes;
  for (const std::optional<table_field>& other : {layout.weight, layout.count}) {
    if (other) fields.push_back(*other);
  }
  for (const table_field& field : std::vector{fields}) {
    if (field.meaning == cell_meaning::span) fields.insert(fields.end(), field.parts.begin(), field.parts.end());
  }
  const bool counts = layout.counts || std::ranges::any_of(fields, names_a_count, &table_field::name);
  const bool seconds = rank_of(fields.front().name) <= name_rank::seconds;
  const bool semicolons = outline.delimiter == ';';
  const bool one_column = !outline.header && outline.width == 1 && outline.delimiter == row_splitter::spaces;
  const auto zero_after_comma = [](const table_row& row) {
    return contains(row.text, ",0") || row.text.starts_with('"');
  };
  number_reader numbers{mark,
                        {.trust_point = !counts && (!semicolons || seconds),
                         .trust_comma = !counts && semicolons,
                         .comma_may_separate = one_column && std::ranges::none_of(outline.rows, zero_after_comma)}};
  for (const table_row& row : outline.rows) {
    for (const table_field& field : fields) {
      if (field.meaning != cell_meaning::shape) numbers.observe(row.cell(field.column));
    }
  }
  return numbers;
}

class table_detector {
 public:
  table_detector(text_input& input, read_options options)
      : input_{&input}, options_{std::move(options)}, delimiters_{take_delimiters(input)}, head_{read_head(input)} {}

  /// Consumes the titles and the header. Nothing if the file is blank.
  [[nodiscard]] std::optional<table_dialect> detect() {
    if (head_.empty()) return std::nullopt;
    table_outline outline = find_outline();
    if (take_numbered_header(outline)) outline = find_outline();
    const table_row& first = outline.header ? *outline.header : outline.rows.front();
    table_layout layout;
    try {
      layout = outline.header ? headed_layout(outline, *outline.header, options_)
                              : headless_layout{outline, file_name(), options_}.choose();
    } catch (const bad_input& fault) {
      input_->fail(line_of(first), fault.what());
    }
    report_preamble(outline, layout);

    table_dialect dialect{
        row_splitter{outline.delimiter, layout.most_cells}, layout, numbers_for(outline, layout, options_.decimal), {}};
    if (outline.header) dialect.header.assign(first.cells.begin(), first.cells.end());
    input_->consume(offset_of(first) + (outline.header ? first.text.size() : 0));
    return dialect;
  }

 private:
  [[nodiscard]] std::size_t offset_of(const table_row& row) const {
    return static_cast<std::size_t>(row.text.data() - head_.data());
  }

  [[nodiscard]] std::int64_t line_of(const table_row& row) const { return input_->line_at(offset_of(row)); }

  [[nodiscard]] std::string_view file_name() const {
    return std::string_view{input_->name()}.substr(input_->name().rfind('/') + 1);
  }

  /// Consumes the header that pandas writes for columns without names, if there is one. That spoils the outline.
  bool take_numbered_header(table_outline outline) {
    const bool announced = options_.format == file_format::table && options_.fields.empty();
    if (announced && outline.header) {
      outline.rows.insert(outline.rows.begin(), *outline.header);
      outline.header.reset();
    } else if (options_.format != file_format::automatic) {
      return false;
    }
    const numbered_header found = find_numbered_header(outline, file_name());
    if (found == numbered_header::absent || (found == numbered_header::sample && !announced)) return false;
    const table_row& row = outline.rows.front();
    if (found == numbered_header::likely_sample && !announced) {
      input_->warn(line_of(row), "took ", quote(trim(row.text)), " as a sample; if it is the header that pandas ",
                   "writes, set `format` to table");
      return false;
    }
    if (found == numbered_header::undecided && !announced) {
      input_->fail(line_of(row), quote(trim(row.text)), " could be a sample or the header that pandas writes; set ",
                   "`format` to plain for a sample, or to table for a header");
    }
    report_titles(outline, outline.titles.size());
    if (!announced) {
      input_->warn(line_of(row), "took ", quote(trim(row.text)), " as the header that pandas writes, not a sample");
    }
    // The rows have no header now. In a frame, only a column that pandas left without a name is the index.
    const bool numbers = std::ranges::all_of(outline.rows[1].cells, is_number) && !row.cells.front().empty();
    options_.format = announced && numbers ? file_format::plain : file_format::automatic;
    if (row.cells.front().empty() && options_.id_field.empty()) options_.id_field = "1";  // The frame's index.
    delimiters_ = std::string(1, outline.delimiter);
    input_->consume(offset_of(row) + row.text.size());
    head_ = read_head(*input_);
    return true;
  }

  [[nodiscard]] table_outline outline_with(std::string_view delimiters) const {
    const table_outliner outliner{head_, delimiters, options_};
    std::optional<table_outline> outline = outliner.outline();
    if (!outline || (!outline->header && outline->rows.empty())) {
      input_->fail(input_->line(), "found no lengths in the lines that start with ", quote_all(outliner.first_cells()),
                   "; give a manifest, a table with a column of numbers, or one number a line");
    }
    return *std::move(outline);
  }

  [[nodiscard]] table_outline find_outline() const {
    table_outline outline = outline_with(delimiters_);
    if (outline.header || outline.delimiter != ',' || outline.width != 2 || outline.numeric.size() != 2 ||
        delimiters_.size() == 1) {
      return outline;
    }
    const std::optional<bool> joins = comma_joins(outline, options_);
    if (!joins) {
      const table_row& row = *std::ranges::find(outline.rows, 2U, &table_row::filled);
      input_->fail(line_of(row), quote(trim(row.text)), " could be two axes or a number with a decimal comma; set ",
                   "`decimal` to point for two axes, or to comma");
    }
    return *joins ? outline_with(" ") : outline;
  }

  void report_titles(const table_outline& outline, std::size_t titles) const {
    if (titles == 0) return;
    const table_row& title = outline.titles.front();
    input_->warn(line_of(title), "took ", quote(trim(title.text)),
                 titles > 1 ? concat(" and ", titles - 1, " more below it") : "", " as a title, not a sample");
  }

  /// Says which lines above the samples were passed over, unless the format explains them.
  void report_preamble(const table_outline& outline, const table_layout& layout) const {
    report_titles(outline, outline.titles.size() - (layout.format == "fairseq audio list" ? 1 : 0));
    const bool named = !std::ranges::all_of(options_.fields, is_digits) || options_.format == file_format::table;
    const auto known = [](std::string_view name) { return rank_of(name) != name_rank::unknown; };
    if (outline.header && !named && layout.axes.front().meaning != cell_meaning::clip &&
        layout.axes.front().meaning != cell_meaning::span && std::ranges::none_of(outline.header->cells, known)) {
      input_->warn(line_of(*outline.header), "took ", quote(trim(outline.header->text)), " as a header, not a sample");
    }
  }

  text_input* input_;
  read_options options_;
  std::string delimiters_;
  std::string_view head_;
};

}  // namespace snugbatch::io::detail
