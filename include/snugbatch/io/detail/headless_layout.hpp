#pragma once

#include <snugbatch/io/detail/id_column.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/table_layout.hpp>
#include <snugbatch/io/detail/table_outline.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// Chooses among the layouts that have no header: plain numbers, Kaldi, ESPnet and fairseq's audio lists.
class headless_layout {
 public:
  /// `file` is the file's name, without its folder. It settles only what the content leaves open.
  headless_layout(const table_outline& outline, std::string_view file, const read_options& options)
      : outline_{&outline}, file_{file}, options_{&options} {
    for (const table_row& row : outline.rows) {
      if (row.filled() == outline.width && !is_comment(row)) rows_.push_back(&row);
    }
  }

  [[nodiscard]] table_layout choose() {
    const std::size_t width = outline_->width;
    layout_.fewest_cells = layout_.most_cells = width;
    add_named_fields(layout_, {}, *options_);
    const bool shapes = holds_shapes();
    layout_.plain = options_->format == file_format::plain ||
                    (outline_->numeric.size() == width && !shapes && !starts_with_numeric_ids());
    layout_.format = layout_.plain ? "plain" : delimited_format(outline_->delimiter);
    if (!layout_.plain && layout_.id == none && width > 1 && (!is_numeric(0) || outline_->numeric.size() == width)) {
      layout_.id = 0;
    }

    if (!layout_.axes.empty()) {
      for (table_field& axis : layout_.axes) {
        if (shapes && axis.column == 1) axis.meaning = cell_meaning::shape;
      }
    } else if (file_.starts_with("utt2spk")) {
      throw_bad_input("this is Kaldi's list of speakers, which holds no lengths; read utt2dur or segments");
    } else if (layout_.plain) {
      choose_plain();
    } else if (width == 2 && is_numeric(1) && !(outline_->delimiter == '|' && may_be_speakers(rows_, 1, '|'))) {
      choose_id_and_length(shapes);
    } else if (ends_in_tags() && !all_integers(rows_, outline_->numeric.front())) {
      layout_.axes.push_back(numbered_field(outline_->numeric.front()));
    } else if (holds_segments()) {
      layout_.format = "Kaldi segments";
      layout_.axes.push_back({3, "end - start", "the end time", cell_meaning::segment});
      layout_.fewest_cells = 4;
      layout_.most_cells = 5;  // The channel is optional.
    } else {
      refuse_columns();
    }
    if (!layout_.plain && layout_.axes.front().meaning != cell_meaning::segment) {
      allow_tags(layout_, *outline_, outline_->numeric.back() + 1, false);
      if (ends_in_tags() && layout_.tags_after != none) {
        layout_.fewest_cells = std::max(outline_->numeric.front(), layout_.tags_after) + 1;
      }
    }
    layout_.any_space = outline_->delimiter == '\t' && (layout_.plain || layout_.format.starts_with("Kaldi"));
    return std::move(layout_);
  }

 private:
  [[nodiscard]] bool is_numeric(std::size_t column) const { return std::ranges::count(outline_->numeric, column) > 0; }
  [[nodiscard]] bool spaced() const {
    return outline_->delimiter == row_splitter::spaces || outline_->delimiter == '\t';
  }

  [[nodiscard]] bool named_for_shapes() const { return file_.ends_with("_shape") || contains(file_, "_shape."); }

  [[nodiscard]] bool known_to_be_kaldi() const {
    return options_->format == file_format::kaldi || contains(file_, "utt2") || contains(file_, "reco2dur") ||
           named_for_shapes() || (outline_->width >= 4 && (file_ == "segments" || file_ == "segments.gz"));
  }

  template <class Test>
  [[nodiscard]] std::size_t count_cells(std::size_t column, Test test) const {
    return static_cast<std::size_t>(std::ranges::count_if(rows_, [&](auto* row) { return test(row->cell(column)); }));
  }

  /// Whether "1409,80" is a shape, as it is where the later dimensions never change, or a decimal comma.
  [[nodiscard]] bool holds_shapes() const {
    if (outline_->width != 2 || !spaced() || count_cells(1, is_shape) == 0 || count_cells(0, is_shape) > 0)
      return false;
    if (options_->decimal == decimal_mark::comma || options_->format == file_format::plain) return false;
    if (named_for_shapes()) return true;
    if (contains(file_, "2dur")) return false;
    std::map<std::string_view, std::size_t> tails;
    for (const table_row* row : rows_) {
      if (is_shape(row->cell(1))) ++tails[row->cell(1).substr(row->cell(1).find(','))];
    }
    const auto [tail, count] = *std::ranges::max_element(tails, {}, [](const auto& entry) { return entry.second; });
    if (tails.begin()->first.starts_with(",0")) return false;
    const bool constant = 2 * count > rows_.size() && tails.size() <= 2 && (tails.size() == 1 || count > 8);
    if (outline_->delimiter == '\t') return constant && rows_.size() > 2 && tail.size() != 4;  // ESPnet writes spaces.
    if (constant || options_->decimal == decimal_mark::point) return true;

    throw_bad_input(quote(rows_.front()->cell(1)), " could be a shape or a number with a decimal comma; set ",
                    "`decimal` to point for a shape, or to comma");
  }

  [[nodiscard]] bool starts_with_numeric_ids() const {
    const auto no_length = [](std::string_view cell) {
      return is_digits(cell) && (cell.size() > 11 || (cell.size() > 1 && cell.front() == '0'));
    };
    return outline_->width > 1 && (known_to_be_kaldi() || count_cells(0, no_length) > 0);
  }

  /// Whether one column holds numbers, and rows differ in how many cells follow it.
  [[nodiscard]] bool ends_in_tags() const {
    if (!may_separate_tags(outline_->delimiter) || outline_->numeric.size() != 1) return false;
    return std::ranges::any_of(outline_->rows, [&](const table_row& row) {
      const bool wider = row.filled() > outline_->width;
      const bool differs = outline_->delimiter == '\t' ? wider || row.cells.size() < outline_->width : wider;
      return differs && is_number(row.cell(outline_->numeric.front()));
    });
  }

  [[nodiscard]] bool holds_segments() const {
    const std::size_t width = outline_->width;
    if (!spaced() || width < 4 || width > 5 || !is_numeric(2) || !is_numeric(3)) return false;
    if (known_to_be_kaldi()) return true;
    const bool integer_times = count_cells(2, is_digits) == rows_.size() && count_cells(3, is_digits) == rows_.size();
    const bool names_recording = !is_numeric(1) || (count_cells(1, is_digits) == rows_.size() && !integer_times);
    if (!names_recording || (width == 5 && count_cells(4, [](auto cell) { return cell.size() > 1; }) > 0)) return false;
    const auto backwards = std::ranges::count_if(rows_, [](const table_row* row) {
      const double end = parse_decimal(row->cell(3), '.').value_or(-1);
      return end != -1 && end < parse_decimal(row->cell(2), '.').value_or(0);
    });
    return outline_->delimiter == '\t' || is_numeric(1) ? backwards == 0 : 2 * backwards <= std::ssize(rows_);
  }

  [[noreturn]] void refuse_columns() const {
    std::string columns;
    for (std::size_t i = 0; i < std::min(outline_->numeric.size(), 2 * max_fields); ++i) {
      const std::size_t column = outline_->numeric[i];
      if (!may_be_speakers(rows_, column, outline_->delimiter))
        columns += concat(columns.empty() ? "" : ", ", column + 1);
    }
    if (columns.empty()) {
      throw_bad_input("this looks like a list of files with their speakers, and no lengths; measure the audio, write ",
                      "the durations in a column, and name that with `field`");
    }
    const bool may_be_segments = spaced() && (outline_->width == 4 || outline_->width == 5);
    throw_bad_input("there is no header to tell which column is the length, if any is; set `field` to its number ",
                    "(these hold numbers: ", columns, ')',
                    may_be_segments ? ", or `format` to kaldi for segments" : "");
  }

  void choose_id_and_length(bool shapes) {
    table_field& axis = layout_.axes.emplace_back(numbered_field(1));
    if (shapes || named_for_shapes()) {
      layout_.format = "ESPnet shapes";
      axis.name = "first dimension";
      if (shapes) axis.meaning = cell_meaning::shape;
    } else if (!outline_->titles.empty() && !rows_.empty() && is_folder(outline_->titles.back(), *rows_.front())) {
      layout_.format = "fairseq audio list";
      layout_.counts = true;
    } else if (spaced()) {
      const bool integers = count_cells(1, is_digits) == rows_.size();
      layout_.counts = contains(file_, "frames");
      layout_.format = contains(file_, "2dur") || !integers ? "Kaldi utt2dur"
                       : layout_.counts                     ? "Kaldi utt2num_frames"
                                                            : "ids and lengths";
    }
  }

  void choose_plain() {
    constexpr std::size_t most_axes = 4;
    for (std::size_t column = 0; column < outline_->width; ++column) {
      const bool is_label = std::ranges::count(layout_.labels, column, &table_field::column) > 0;
      if (column != layout_.id && !is_label && !(layout_.weight && layout_.weight->column == column)) {
        layout_.axes.push_back(numbered_field(column));
      }
    }
    if (layout_.axes.empty()) layout_.axes.push_back(numbered_field(0));
    if (layout_.axes.size() > most_axes) {
      throw_bad_input("this line has ", outline_->width, " numbers, but a sample has at most ", most_axes,
                      " axes; write one sample a line, or choose columns by number with `field`");
    }
    layout_.all_axes = !layout_.weight && layout_.labels.empty() && layout_.id == none && outline_->delimiter != ',';
    if (outline_->width == 1) layout_.axes.front().label = "this line";
    if (options_->format != file_format::plain && layout_.axes.size() > 1 && layout_.id == none &&
        layout_.axes.front().column == 0 && may_be_ids(rows_, layout_.axes.back().column, outline_->delimiter)) {
      throw_bad_input("column 1 could be ids or an axis; set `format` to kaldi for ids or to plain for an axis, or ",
                      "choose columns by number with `field`");
    }
  }

  const table_outline* outline_;
  std::string_view file_;
  const read_options* options_;
  std::vector<const table_row*> rows_;  ///< Those of the usual width.
  table_layout layout_;
};

}  // namespace snugbatch::io::detail
