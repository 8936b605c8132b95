#pragma once

#include <snugbatch/io/detail/byte_source.hpp>
#include <snugbatch/io/detail/cell_list.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/table_detection.hpp>
#include <snugbatch/io/detail/table_layout.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The samples of a text table: plain numbers, Kaldi and ESPnet files, CSV and TSV.
class table_source final : public sample_source {
 public:
  table_source(text_input& input, const read_options& options)
      : input_{&input},
        dialect_{table_detector{input, options}.detect()},
        keep_ids_{options.keep_ids || !options.id_field.empty()},
        trusts_quotes_{options.format == file_format::table} {
    if (!dialect_) return;
    const table_layout& layout = dialect_->layout;
    description.format = layout.format;
    for (const table_field& axis : layout.axes) {
      description.fields.push_back(axis.name);
      meters_.emplace_back(axis.spelling(), "field");
    }
    if (layout.weight) meters_.emplace_back(layout.weight->spelling(), "weight_field");
    if (const table_field& ids = layout.axes.front(); ids.meaning == cell_meaning::tokens) {
      tokens_.emplace(ids.name, layout.mask.value_or(ids).name, layout.count.value_or(ids).name);
      meters_.front() = list_meter{layout.count.value_or(ids).name, "field"};
    }
  }

  bool next(sample_record& sample) override {
    while (dialect_ && input_->reach(0)) {
      sample.line = input_->line();
      if (dialect_->layout.all_axes && take_clean_line(*dialect_, sample)) return true;
      take_row(dialect_->splitter);
      if (row_.blank() || passes_over_row(*dialect_, sample.line)) continue;
      try {
        read_row(*dialect_, sample);
      } catch (const bad_input& fault) {
        input_->fail(sample.line, fault.what());
      }
      return true;
    }
    return false;
  }

 private:
  /// A short cut for a plain file's usual line, which leaves anything else to the full rules.
  bool take_clean_line(const table_dialect& dialect, sample_record& sample) {
    const std::size_t size = input_->line_end(0);
    std::string_view rest = input_->window().substr(0, size);
    while (rest.ends_with('\n') || rest.ends_with('\r')) rest.remove_suffix(1);
    const std::size_t last = dialect.layout.axes.size() - 1;
    for (std::size_t axis = 0; axis <= last; ++axis) {
      const std::size_t end = axis == last ? rest.size() : rest.find(dialect.splitter.delimiter());
      const std::optional<double> value = dialect.numbers.usual_number(rest.substr(0, end));
      if (end == none || !value || *value < 0 || std::isinf(*value)) return false;
      sample.lengths[axis] = *value;
      if (axis < last) rest.remove_prefix(end + 1);
    }
    input_->consume_line(size);
    return true;
  }

  void take_row(const row_splitter& splitter) {
    const std::size_t line_size = input_->line_end(0);
    splitter.split(input_->window(), line_size, input_->at_end(), row_);
    while (row_.state == row_state::needs_more) {
      const std::size_t size = input_->window().size();
      if (size > max_record_bytes) input_->fail_too_long(input_->line(), "row");
      input_->reach(std::min(2 * size, max_record_bytes));
      splitter.split(input_->window(), line_size, input_->at_end(), row_);
    }
    if (row_.state == row_state::open_quote) {
      input_->fail(input_->line(), "a quote in ", quote(trim(input_->window().substr(0, line_size))),
                   " is never closed, so the row is cut off or badly quoted; fix it, or write the file again");
    }
    if (row_.state == row_state::too_wide) {
      input_->fail(input_->line(), "this row runs past the limit of ", max_columns,
                   " columns; write one sample a line");
    }
    if (row_.several_lines) {
      input_->consume(row_.text.size());
    } else {
      input_->consume_line(row_.text.size());
    }
  }

  [[nodiscard]] bool has_right_width(const table_layout& layout) const {
    return row_.cells.size() >= layout.fewest_cells && (row_.filled() <= layout.most_cells || ends_in_tags(layout));
  }

  /// A number among the later cells may be the length, pushed along by a delimiter in the text, or a second row's.
  [[nodiscard]] bool ends_in_tags(const table_layout& layout) const {
    if (layout.tags_after == none || is_comment(row_)) return false;
    return layout.any_tags || std::ranges::none_of(std::span{row_.cells}.subspan(layout.tags_after + 1), is_number);
  }

  /// Comments, and the headers that `cat` leaves between files. The first of each kind is reported.
  bool passes_over_row(const table_dialect& dialect, std::int64_t line) {
    const auto pass_over = [&](bool& reported, std::string_view kind) {
      if (!std::exchange(reported, true)) {
        input_->warn(line, "took ", quote(trim(row_.text)), ", and any like it, as ", kind, ", not a sample");
      }
      return true;
    };
    if (row_.cell(0).starts_with('#') && is_comment(row_) &&
        (dialect.layout.plain || dialect.splitter.delimiter() == row_splitter::spaces ||
         !has_right_width(dialect.layout))) {
      return pass_over(reported_comment_, "a comment");
    }
    const std::size_t column = dialect.layout.axes.front().column;
    if (!dialect.header.empty() && row_.cell(column) == dialect.header[column] && !is_number(row_.cell(column)) &&
        std::ranges::equal(row_.cells, dialect.header)) {
      return pass_over(reported_header_, "the header again");
    }
    return false;
  }

  void read_row(table_dialect& dialect, sample_record& sample) {
    const table_layout& layout = dialect.layout;
    if (layout.any_space && !has_right_width(layout))
      row_splitter{row_splitter::spaces}.split_literally(row_.text, row_);
    if (!has_right_width(layout)) {
      const bool few = row_.cells.size() < layout.fewest_cells;
      const std::size_t cells = few ? row_.cells.size() : row_.filled();
      throw_bad_input(quote(trim(row_.text)), " has ", cells, cells == 1 ? " column" : " columns", ", but ",
                      dialect.header.empty() ? "other rows have " : "the header has ",
                      few ? layout.fewest_cells : layout.most_cells,
                      few ? "; the row is cut off or lacks a value, so fix or remove it"
                          : "; write one sample a line, and quote any value that holds the delimiter");
    }
    for (std::size_t axis = 0; axis < layout.axes.size(); ++axis) {
      sample.lengths[axis] = read_field(layout.axes[axis], meters_[axis], dialect);
    }
    if (layout.weight) sample.weight = read_field(*layout.weight, meters_.back(), dialect);
    if (keep_ids_ && layout.id != none) sample.id = row_.unescaped(layout.id);
    sample.labels.clear();
    for (const table_field& field : layout.labels) {
      if (sample.labels.emplace_back(row_.unescaped(field.column)).empty()) {
        throw_bad_input(field.label, " is empty; give every sample a label");
      }
    }
    if (!layout.plain) refuse_total(sample.lengths[0]);
    if (row_.several_lines && !trusts_quotes_) check_quotes(dialect);
  }

  double read_field(const table_field& field, list_meter& meter, table_dialect& dialect) {
    number_reader& numbers = dialect.numbers;
    const std::string_view cell = cell_of(field);
    switch (field.meaning) {
      case cell_meaning::length:
        if (is_list(cell)) return meter.length(cell_list{cell, field.label}, input_->doubts());
        return numbers.length(cell, field.label);
      case cell_meaning::tokens:
        return read_tokens(field, meter, dialect);
      case cell_meaning::span:
        return read_span(field.parts.back(), field.parts.front(), numbers);
      case cell_meaning::elements:
        return static_cast<double>(list_in(cell, field).size());
      case cell_meaning::loss_tokens:
        return read_loss_tokens(field);
      case cell_meaning::shape:
        if (is_shape(cell)) return numbers.length(cell.substr(0, cell.find(',')), field.label);
        throw_bad_input(field.label, " is ", quote(cell),
                        ", but other rows hold shapes such as 1409,80; fix it if it is cut off, or set `decimal` to "
                        "comma if those are fractions");
      case cell_meaning::clip:
        return look_up(common_voice_durations, cell, "Common Voice keeps its durations");
      case cell_meaning::segment:
        break;
    }
    const double start = numbers.length(row_.cell(field.column - 1), "the start time");
    double end = numbers.number(cell, field.label);
    if (end == -1)
      end = look_up(kaldi_durations, row_.cell(field.column - 2), "an end time of -1 needs the recording's length");
    return span_length(start, end);
  }

  static cell_list list_in(std::string_view cell, const table_field& field) {
    if (!is_list(cell)) throw_bad_input(field.label, " is ", quote(cell), ", not a list; fix or remove this sample");
    return cell_list{cell, field.label};
  }

  [[nodiscard]] std::string_view cell_of(const table_field& field) const {
    std::string_view cell = row_.cell(field.column);
    for (const std::size_t step : field.steps) cell = list_in(cell, field).at(step);
    return cell;
  }

  double read_span(const table_field& start, const table_field& end, number_reader& numbers) const {
    const double from = numbers.time(cell_of(start), start.label);
    return span_length(from, numbers.time(cell_of(end), end.label));
  }

  double read_loss_tokens(const table_field& field) {
    loss_lists lists;
    for (std::size_t part = 0; part < lists.size(); ++part) {
      const std::string_view cell = row_.cell(field.parts[part].column);
      if (cell.empty()) continue;
      if (!is_list(cell) ||
          !innermost_alone(cell_list{cell, field.parts[part].label}).copy_numbers(loss_numbers_[part])) {
        throw_no_token_list(loss_columns[part]);
      }
      lists[part] = loss_numbers_[part];
    }
    return count_loss_tokens(lists, loss_count_named(field.name).value_or(loss_count::labelled));
  }

  /// The stored count stands in for ids that are missing, or that NumPy printed with a gap.
  double read_tokens(const table_field& ids, list_meter& meter, table_dialect& dialect) {
    const table_layout& layout = dialect.layout;
    const std::string_view cell = row_.cell(ids.column);
    if (!tokens_ || !is_list(cell) || (layout.count && contains(cell, "..."))) {
      if (cell.empty() && std::ranges::any_of(row_.cells, says_total)) throw_total();
      const table_field& stored = layout.count ? *layout.count : ids;
      const std::string_view text = row_.cell(stored.column);
      if (is_list(text)) return meter.length(cell_list{text, stored.label}, input_->doubts());
      return dialect.numbers.length(text, stored.label);
    }
    std::optional<cell_list> mask;
    if (layout.mask && is_list(row_.cell(layout.mask->column))) {
      mask.emplace(row_.cell(layout.mask->column), layout.mask->label);
    }
    std::string_view count = layout.count ? row_.cell(layout.count->column) : "";
    if (is_list(count)) count = trim(count.substr(1, count.size() - 2));
    return tokens_->length(cell_list{cell, ids.label}, mask, parse_decimal(count, '.'), input_->doubts());
  }

  /// A length from the file of ids and lengths that lies beside this one.
  double look_up(std::string_view file, std::string_view id, std::string_view reason) {
    const std::string path = beside(input_->name(), file);
    if (!neighbour_) {
      byte_source bytes;
      try {
        if (input_->name().starts_with('<')) throw read_error{input_->name(), 0, "a stream has no folder"};
        bytes = file_bytes(path);
      } catch (const read_error& fault) {
        throw_bad_input(reason, " in ", file, ", in the same folder (", fault.what() + fault.file().size() + 2,
                        "); put it there, or read a file that holds the lengths");
      }
      text_input input{path, std::move(bytes)};
      table_source lengths{input, {.fields = {"2"}, .id_field = "1"}};
      neighbour_.emplace();
      for (sample_record sample; lengths.next(sample);) (*neighbour_)[sample.id] = sample.lengths[0];
    }
    const auto found = neighbour_->find(valid_utf8(id));
    if (found == neighbour_->end()) throw_bad_input(quote(id), " is not in ", path, "; add it, or remove this sample");
    return found->second;
  }

  static bool says_total(std::string_view cell) {
    return is_one_of(folded(cell), {"total", "total:", "totals", "sum", "grandtotal", "subtotal"});
  }

  [[noreturn]] void throw_total() const {
    throw_bad_input(quote(trim(row_.text)), " is the total of the rows above, not a sample; remove it");
  }

  /// Spreadsheets and `wc` end a table with its total, which would pass for one long sample.
  void refuse_total(double length) {
    if (++rows_ > 2 && total_ > 0 && std::abs(length - total_) <= 0.01 * total_ &&
        std::ranges::any_of(row_.cells, says_total)) {
      throw_total();
    }
    total_ += length;
  }

  /// Two stray quotes can enclose whole rows, and make valid CSV of them.
  void check_quotes(const table_dialect& dialect) const {
    table_row inner;
    const std::size_t column = dialect.layout.axes.front().column;
    std::size_t samples = 0;
    bool hides_one = false;
    for (std::string_view rest = row_.text; !rest.empty();) {
      const std::string_view text = rest.substr(0, first_line(rest).size() + 1);
      dialect.splitter.split_literally(text, inner);
      if (inner.cells.size() == row_.cells.size() && is_number(inner.cell(column))) {
        ++samples;
        hides_one =
            hides_one || (rest.size() < row_.text.size() && inner.cell(column).data() != row_.cell(column).data());
      }
      rest.remove_prefix(text.size());
    }
    if (!hides_one && samples <= 1) return;
    throw_bad_input("a quoted value runs over lines that look like samples; fix its quotes, or if they are right, set ",
                    "`format` to table");
  }

  text_input* input_;
  std::optional<table_dialect> dialect_;
  bool keep_ids_;
  bool trusts_quotes_;
  table_row row_;
  std::vector<list_meter> meters_;  ///< For each axis, and then for the weight.
  std::optional<token_meter> tokens_;
  std::array<std::vector<double>, loss_columns.size()> loss_numbers_;
  std::optional<std::unordered_map<std::string, double>> neighbour_;
  std::int64_t rows_ = 0;
  double total_ = 0;
  bool reported_comment_ = false;
  bool reported_header_ = false;
};

}  // namespace snugbatch::io::detail
