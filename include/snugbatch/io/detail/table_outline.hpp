#pragma once

// Finds a table's delimiter, header and first row from the start of the file.

#include <snugbatch/io/detail/cell_list.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The first rows of a file, under one delimiter. Blank rows are left out.
struct table_outline {
  char delimiter = row_splitter::spaces;
  std::vector<table_row> titles{};
  std::optional<table_row> header{};
  std::vector<table_row> rows{};
  std::size_t width = 0;               ///< The filled cells of most rows.
  std::vector<std::size_t> numeric{};  ///< The columns in which most rows hold a number.
};

/// An ESPnet shape of several dimensions, such as 1409,80.
[[nodiscard]] inline bool is_shape(std::string_view cell) {
  return contains(cell, ",") && is_digit(cell.front()) && is_digit(cell.back()) &&
         cell.find_first_not_of("0123456789,") == none;
}

[[nodiscard]] inline bool is_value(std::string_view cell) { return is_number(cell) || is_list(cell); }

/// A number, or what stands where one went wrong. A row with one of these is a sample, never a header or a title.
[[nodiscard]] inline bool attempts_number(std::string_view cell) {
  if (cell.empty()) return false;
  const std::string word = folded(cell);
  return is_digit(cell.front()) || contains("+-.,'", cell.substr(0, 1)) || cell.starts_with("\xE2\x88\x92") ||
         cell.starts_with("\xEF\xBC") ||  // Minus sign, full-width digits.

         is_one_of(word, {"nan", "inf", "infinity", "na", "n/a", "<na>", "null", "none", "?", "true", "false"}) ||
         (cell.front() == '#' && (cell.back() == '!' || cell.back() == '?') && !contains(cell, " ")) ||
         is_digit(cell[std::min<std::size_t>(1, cell.size() - 1)]);
}

/// Not a spreadsheet's #N/A, and not an id such as #12.
[[nodiscard]] inline bool is_comment(const table_row& row) {
  const std::string_view line = trim(row.text);
  return line.starts_with("# ") || line.starts_with("##") || line == "#" ||
         (line.starts_with('#') && line[1] >= 'a' && line[1] <= 'z' && !std::ranges::any_of(row.cells, is_number));
}

/// Whether rows may end in any number of tags. A surplus comma is more likely a decimal comma, or a lost quote.
[[nodiscard]] inline bool may_separate_tags(char delimiter) { return delimiter == '\t' || delimiter == '|'; }

/// Whether `row` is the folder that starts a fairseq list of audio files, rather than one of the files.
[[nodiscard]] inline bool is_folder(const table_row& row, const table_row& next) {
  const std::string_view file = next.cell(0);
  const std::size_t dot = file.rfind('.');
  if (row.filled() != 1) return false;
  if (dot == none) return row.cell(0).starts_with('/') && !file.starts_with('/');
  return !row.cell(0).ends_with(file.substr(dot));
}

/// The rows of `text` that are not blank, up to `most`.
[[nodiscard]] inline std::vector<table_row> split_rows(std::string_view text, row_splitter splitter, std::size_t most) {
  std::vector<table_row> rows;
  for (table_row row; !text.empty() && rows.size() < most; text.remove_prefix(row.text.size())) {
    const std::string_view line = text.substr(0, first_line(text).size() + 1);
    splitter.split(text, line.size(), true, row);
    if (row.state != row_state::finished) splitter.split_literally(line, row);
    if (!row.blank()) rows.push_back(row);
  }
  return rows;
}

/// Looks at a file's first lines, which must outlive the outlines.
class table_outliner {
 public:
  /// `delimiters` are tried in order.
  table_outliner(std::string_view head, std::string_view delimiters, const read_options& options)
      : head_{head}, names_{named_fields(options)}, format_{options.format} {
    std::erase_if(names_, is_digits);
    for (const char delimiter : delimiters) {
      if (delimiter == delimiters.front() || delimiter == delimiters.back() || head.find(delimiter) != none) {
        candidates_.push_back({.delimiter = delimiter, .rows = split_rows(head, row_splitter{delimiter}, most_rows)});
      }
    }
  }

  /// Nothing if no row holds a number and none is a known header.
  [[nodiscard]] std::optional<table_outline> outline() const {
    const bool may_have_header = format_ == file_format::automatic || format_ == file_format::table;
    if (auto found = may_have_header ? by_header(true) : std::nullopt) return found;
    std::optional<table_outline> numbers = by_numbers();
    if (!may_have_header || (numbers && numbers->header)) return numbers;
    // A known header that its rows do not match is still a header, so that the fault is named.
    std::optional<table_outline> named = by_header(false);
    const bool delimited = named && named->delimiter != row_splitter::spaces && named->header->filled() > 1 &&
                           std::ranges::none_of(named->header->cells, is_number);
    return !numbers || delimited ? named : numbers;
  }

  /// For a message about a file without numbers.
  [[nodiscard]] std::vector<std::string_view> first_cells() const {
    for (const table_outline& candidate : candidates_) {
      if (!candidate.rows.empty() && candidate.rows.front().filled() > 1) return candidate.rows.front().cells;
    }
    return {first_line(trim(head_))};
  }

  static constexpr std::size_t most_rows = 400;

 private:
  static constexpr std::size_t most_titles = 50;

  /// The columns of a row that are named like a length, or as the caller asked.
  [[nodiscard]] std::vector<std::size_t> wanted_columns(const table_row& row) const {
    std::vector<std::size_t> columns;
    for (const std::string& name : names_) {
      for (const std::size_t column : find_named(row.cells, name)) columns.push_back(column);
    }
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      if (rank_of(row.cells[column]) != name_rank::unknown) columns.push_back(column);
    }
    if (columns.empty() && row.cells.size() > 1) {
      for (const span_fields& span : find_spans(row.cells)) columns.push_back(span.end);
    }
    constexpr std::size_t most = 16;
    columns.resize(std::min(columns.size(), most));
    return columns;
  }

  /// Whether `row` has the shape that `header` calls for, with a value in `column`.
  static bool fits_under(const table_row& header, std::size_t column, char delimiter, const table_row& row) {
    const bool narrow = delimiter == row_splitter::spaces && row.cells.size() < header.cells.size();
    return row.filled() <= header.cells.size() && !narrow && is_value(row.cell(column));
  }

  /// The first row that names a length, with no sample above it and, if `confirmed`, with numbers below it.
  [[nodiscard]] std::optional<table_outline> by_header(bool confirmed) const {
    for (std::size_t at = 0; at < most_titles; ++at) {
      for (const table_outline& candidate : candidates_) {
        const std::span rows{candidate.rows};
        if (at >= rows.size()) continue;
        for (const std::size_t column : wanted_columns(rows[at])) {
          const auto fits = [&](const table_row& row) {
            return fits_under(rows[at], column, candidate.delimiter, row);
          };
          const auto nearly_fits = [&](const table_row& row) {
            const bool tagged = may_separate_tags(candidate.delimiter) && row.cells.size() > rows[at].cells.size();
            return fits(row) || (rows[at].filled() > 1 && (tagged || row.cells.size() == rows[at].cells.size()) &&
                                 attempts_number(row.cell(column)));
          };
          const auto below = rows.subspan(at + 1);
          if (std::ranges::any_of(rows.first(at), fits)) continue;
          if (confirmed && (below.empty() || 2 * std::ranges::count_if(below, nearly_fits) < std::ssize(below)))
            continue;
          // A title can be a length's name too, but then the real header follows.
          if (confirmed && !fits(below.front()) && !wanted_columns(below.front()).empty()) continue;
          return with_header(candidate, at);
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] table_outline with_header(const table_outline& candidate, std::size_t at) const {
    table_outline outline{.delimiter = candidate.delimiter, .header = candidate.rows[at]};
    outline.titles.assign(candidate.rows.begin(), candidate.rows.begin() + static_cast<std::ptrdiff_t>(at));
    const std::string_view text = candidate.rows[at].text;
    const auto end = static_cast<std::size_t>(text.data() - head_.data()) + text.size();
    outline.rows =
        split_rows(head_.substr(end), row_splitter{outline.delimiter, outline.header->cells.size()}, most_rows);
    return outline;
  }

  /// Fills in `width` and `numeric`, and returns the number of rows of that width.
  static std::size_t measure(table_outline& outline) {
    std::map<std::size_t, std::size_t> widths;
    std::size_t agreeing = 0;
    for (const table_row& row : outline.rows) {
      const bool has_value = std::ranges::any_of(row.cells, [](auto cell) { return is_value(cell) || is_shape(cell); });
      if (has_value && !is_comment(row) && ++widths[row.filled()] > agreeing) {
        outline.width = row.filled();
        agreeing = widths[outline.width];
      }
    }
    for (std::size_t column = 0; column < outline.width; ++column) {
      const auto numbers = std::ranges::count_if(outline.rows, [&](const table_row& row) {
        return row.filled() == outline.width && (is_value(row.cell(column)) || is_shape(row.cell(column)));
      });
      if (2 * static_cast<std::size_t>(numbers) >= agreeing) outline.numeric.push_back(column);
    }
    return agreeing;
  }

  /// Spaces split nearly anything, so they need more than the larger vote.
  static bool spaces_beat(const table_outline& rival, std::size_t rival_votes, const table_outline& spaced,
                          std::size_t votes) {
    if (spaced.numeric.size() == spaced.width && spaced.width > 1 && votes > rival_votes) return true;
    // In "id 1409,80" a comma is part of the value; in "id, 3.5" it is a delimiter.
    const bool commas_inside =
        rival.delimiter == ',' && spaced.width > 1 && !contains(rival.rows.back().text, ", ") &&
        spaced.numeric.back() + 1 == spaced.width &&
        std::ranges::any_of(spaced.rows, [&](const table_row& row) { return is_shape(row.cell(spaced.width - 1)); });
    return commas_inside ? votes >= rival_votes : votes > 2 * rival_votes;
  }

  /// The delimiter under which most rows agree on a width and hold numbers. The earlier one wins a tie.
  [[nodiscard]] std::optional<table_outline> by_numbers() const {
    std::optional<table_outline> best;
    std::size_t most_agreeing = 0;
    for (table_outline outline : candidates_) {
      const auto splits = [](const table_row& row) { return row.cells.size() > 1; };
      const bool spaced = outline.delimiter == row_splitter::spaces;
      if (!spaced && candidates_.size() > 1 &&
          2 * std::ranges::count_if(outline.rows, splits) < std::ssize(outline.rows)) {
        continue;
      }
      const std::size_t agreeing = measure(outline);
      if (outline.numeric.empty()) continue;
      if (!best || (spaced ? spaces_beat(*best, most_agreeing, outline, agreeing) : agreeing > most_agreeing)) {
        best = std::move(outline);
        most_agreeing = agreeing;
      }
    }
    if (best) separate_preamble(*best);
    return best;
  }

  /// Moves the rows above the first sample to `titles` and `header`.
  void separate_preamble(table_outline& outline) const {
    std::size_t at = 0;
    for (; at < outline.rows.size() && at < most_titles; ++at) {
      const table_row& row = outline.rows[at];
      if (is_comment(row)) continue;
      const bool full = row.cells.size() >= outline.width && row.filled() > outline.numeric.back();
      const auto attempted = [&](std::size_t column) { return attempts_number(row.cell(column)); };
      const bool above_blank =
          at + 1 < outline.rows.size() && outline.rows[at + 1].text.data() != row.text.data() + row.text.size();
      const bool spaced = outline.delimiter == row_splitter::spaces;
      const bool word_and_number = spaced && row.filled() == outline.width + 1 && is_number(row.cells.back());
      const bool sample = std::ranges::any_of(outline.numeric, attempted) ||
                          is_list(row.cell(outline.numeric.front())) || row.filled() == 0 ||
                          (spaced && row.cells.back().empty()) || (word_and_number && !above_blank);
      const bool prose = spaced && (row.filled() > outline.width || above_blank);
      const bool may_be_header = format_ == file_format::automatic ? !sample && !prose : format_ == file_format::table;
      if (full && may_be_header) {
        table_outline headed = with_header(outline, at);
        headed.width = outline.width;
        headed.numeric = outline.numeric;
        outline = std::move(headed);
        return;
      }
      if (sample || !(above_blank || may_be_title(outline, at))) break;
    }
    const auto first_sample = outline.rows.begin() + static_cast<std::ptrdiff_t>(at);
    outline.titles.assign(outline.rows.begin(), first_sample);
    outline.rows.erase(outline.rows.begin(), first_sample);
  }

  /// Where samples start with an id, a lone word may be a sample that lost its length.
  static bool may_be_title(const table_outline& outline, std::size_t at) {
    const table_row& row = outline.rows[at];
    if (outline.numeric.front() == 0 || at + 1 == outline.rows.size()) return true;
    const table_row& next = outline.rows[at + 1];

    const bool above_header = !std::ranges::any_of(next.cells, attempts_number);
    return above_header || contains(trim(row.text), " ") || is_folder(row, next);
  }

  std::string_view head_;
  std::vector<std::string> names_;
  file_format format_;
  std::vector<table_outline> candidates_;
};

}  // namespace snugbatch::io::detail
