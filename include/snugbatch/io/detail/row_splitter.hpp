#pragma once

#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

enum class row_state : std::uint8_t { finished, needs_more, open_quote, too_wide };

struct table_row {
  std::vector<std::string_view> cells;  ///< Trimmed, and without their enclosing quotes.
  std::string_view text;                ///< With its line break.
  bool several_lines = false;
  row_state state = row_state::finished;

  /// The cells up to the last one that is not empty.
  [[nodiscard]] std::size_t filled() const {
    std::size_t size = cells.size();
    while (size > 0 && cells[size - 1].empty()) --size;
    return size;
  }

  /// Only "" alone is not blank: that is how pandas writes a missing value in a file of one column.
  [[nodiscard]] bool blank() const { return filled() == 0 && trim(text) != "\"\""; }

  [[nodiscard]] std::string_view cell(std::size_t column) const { return column < cells.size() ? cells[column] : ""; }

  /// A cell as its writer meant it, with doubled quotes made single.
  [[nodiscard]] std::string unescaped(std::size_t column) const {
    std::string plain = valid_utf8(cell(column));
    if (!contains(plain, "\"\"")) return plain;
    const auto start = static_cast<std::size_t>(cell(column).data() - text.data());
    if (!trim(text.substr(0, start)).ends_with('"')) return plain;
    std::size_t size = 0;
    for (std::size_t at = 0; at < plain.size(); at += plain.compare(at, 2, "\"\"") == 0 ? 2U : 1U)
      plain[size++] = plain[at];
    plain.resize(size);
    return plain;
  }
};

/// Splits rows into cells. Quotes follow RFC 4180, except that with tabs, bars or spaces they may also be plain text:
/// fairseq, Common Voice and speech-synthesis file lists hold sentences as they are, and one may open a quote that it
/// never closes.
class row_splitter {
 public:
  /// As a delimiter, any run of spaces and tabs.
  static constexpr char spaces = ' ';

  /// `width` is the number of cells to expect, or 0 if it is not known.
  explicit row_splitter(char delimiter, std::size_t width = 0) : delimiter_{delimiter}, width_{width} {}

  [[nodiscard]] char delimiter() const { return delimiter_; }

  /// Splits the row that starts `text`. Its first line takes `line_size` bytes; `complete` says that no text follows.
  void split(std::string_view text, std::size_t line_size, bool complete, table_row& row) const {
    const std::string_view line = text.substr(0, line_size);
    if (!split_literally(line, row) || delimiter_ == spaces) return;
    const bool quotes_may_be_text = delimiter_ == '\t' || delimiter_ == '|';
    if (quotes_may_be_text && row.cells.size() == width_ && !std::ranges::any_of(row.cells, leaves_quote_open)) return;
    split_quoted(text, complete, row);
    if (!quotes_may_be_text || row.state == row_state::needs_more) return;
    if (row.state != row_state::finished || (width_ != 0 && row.cells.size() != width_)) split_literally(line, row);
  }

  /// Takes every delimiter as one. Returns whether a cell starts with a quote.
  bool split_literally(std::string_view line, table_row& row) const {
    row.cells.clear();
    row.text = line;
    row.several_lines = false;
    row.state = row_state::finished;
    bool quoted = false;
    for (std::size_t start = 0; start <= line.size() && row.state == row_state::finished;) {
      std::size_t end = start;
      if (delimiter_ == spaces) {
        while (end < line.size() && !is_space(line[end])) ++end;
      } else {
        end = std::min(line.find(delimiter_, start), line.size());
      }
      std::string_view cell = trim({line.data() + start, end - start});
      start = end + 1;
      if (delimiter_ == spaces && cell.empty()) continue;
      if (cell.starts_with('"')) {
        quoted = true;
        if (cell.ends_with('"') && !leaves_quote_open(cell)) cell = trim(cell.substr(1, cell.size() - 2));
      }
      add(cell, row);
    }
    return quoted;
  }

 private:
  static bool leaves_quote_open(std::string_view cell) {
    return cell.starts_with('"') && std::ranges::count(cell, '"') % 2 == 1;
  }

  static void add(std::string_view cell, table_row& row) {
    if (row.cells.size() == max_columns) {
      row.state = row_state::too_wide;
    } else {
      row.cells.push_back(cell);
    }
  }

  void split_quoted(std::string_view text, bool complete, table_row& row) const {
    row.cells.clear();
    row.state = row_state::finished;
    for (std::size_t start = 0; row.state == row_state::finished;) {
      std::size_t open = start;
      while (open < text.size() && text[open] == ' ') ++open;
      if (text.substr(open).starts_with(byte_order_mark)) open += byte_order_mark.size();
      const std::size_t close = text.substr(open).starts_with('"') ? closing_quote(text, open, complete, row) : none;
      std::size_t end = close == none ? start : close;
      while (end < text.size() && text[end] != delimiter_ && text[end] != '\n') ++end;
      if (row.state == row_state::finished && end == text.size()) row.state = row_state::needs_more;
      if (row.state == row_state::needs_more && complete) {
        row.state = close == none && text.substr(open).starts_with('"') ? row_state::open_quote : row_state::finished;
      }
      if (row.state != row_state::finished) return;

      const bool enclosed = close != none && trim(text.substr(close + 1, end - close - 1)).empty();
      const bool several_lines = close != none && contains(text.substr(open, close - open), "\n");
      if (several_lines && !enclosed) {  // The quote that seemed to close this cell opens one in a later row.
        row.state = row_state::open_quote;
        return;
      }
      row.several_lines = row.several_lines || several_lines;
      add(trim(enclosed ? text.substr(open + 1, close - open - 1) : text.substr(start, end - start)), row);
      start = end + 1;
      if (end == text.size() || text[end] == '\n') {
        row.text = text.substr(0, start);
        return;
      }
    }
  }

  /// Sets the row's state if there is none.
  std::size_t closing_quote(std::string_view text, std::size_t open, bool complete, table_row& row) const {
    std::size_t tabs = 0;
    bool several_lines = false;
    for (std::size_t at = open + 1; at < text.size(); ++at) {
      const char next = at + 1 < text.size() ? text[at + 1] : '\n';
      if (text[at] == '"') {
        const bool backslashed = text[at - 1] == '\\' && next != delimiter_ && next != '\r' && next != '\n';
        if (next != '"' && !backslashed) return at;
        if (next == '"') ++at;
      }
      tabs += text[at] == '\t' ? 1U : 0U;
      several_lines = several_lines || text[at] == '\n';
      if (delimiter_ == '\t' && several_lines && tabs + 1 >= (width_ == 0 ? 2 : width_)) {
        row.state = row_state::open_quote;  // It would swallow a whole row.
        return none;
      }
      if (delimiter_ == '|' && text[at] == '\n') {
        const std::string_view line = first_line(text.substr(at + 1));
        if (at + 1 + line.size() == text.size() && !complete) break;
        if (are_rows(first_line(text), line)) {
          row.state = row_state::open_quote;
          return none;
        }
      }
    }
    row.state = row_state::needs_more;
    return none;
  }

  /// Whether each line is a whole row without its quotes. Bars are common in text, so fewer or more prove nothing.
  [[nodiscard]] bool are_rows(std::string_view first, std::string_view later) const {
    const auto cells = [this](std::string_view line) {
      return static_cast<std::size_t>(std::ranges::count(line, delimiter_)) + 1;
    };
    const std::size_t width = cells(later);
    return width > 1 && (width_ == 0 || width == width_) && cells(first) == width;
  }

  char delimiter_;
  std::size_t width_;
};

}  // namespace snugbatch::io::detail
