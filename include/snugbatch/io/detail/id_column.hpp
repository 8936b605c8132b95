#pragma once

// Tells a column of lengths from one of numbers that name things, where no header does.

#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

using row_pointers = std::span<const table_row* const>;

[[nodiscard]] inline bool all_integers(row_pointers rows, std::size_t column) {
  return std::ranges::all_of(rows, [column](const table_row* row) { return is_digits(row->cell(column)); });
}

[[nodiscard]] inline std::size_t count_distinct(row_pointers rows, std::size_t column) {
  std::set<std::string_view> cells;
  for (const table_row* row : rows) cells.insert(row->cell(column));
  return cells.size();
}

/// Whether the first column grows with the last by more than chance would have it, as two lengths of a sample do.
[[nodiscard]] inline bool grow_together(row_pointers rows, std::size_t last) {
  std::vector<std::pair<double, double>> points;
  for (const table_row* row : rows) {
    const std::string_view cell = row->cell(last);
    points.emplace_back(parse_decimal(row->cell(0), '.').value_or(0),
                        parse_decimal(cell, contains(cell, ",") ? ',' : '.').value_or(0));
  }
  double agreement = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const double product = (points[i].first - points[j].first) * (points[i].second - points[j].second);
      agreement += product > 0 ? 1 : product < 0 ? -1 : 0;
    }
  }
  const auto count = static_cast<double>(points.size());
  const double kendalls_tau = agreement / (count * (count - 1) / 2);
  return kendalls_tau > std::max(0.2, 2.3 / std::sqrt(count));  // Three standard deviations.
}

/// Whether the first column of a file of numbers may be ids. Those are whole and never repeat. Among a few small
/// numbers that proves little, so it takes more rows, large numbers, a rising order, or seconds beside them.
[[nodiscard]] inline bool may_be_ids(row_pointers rows, std::size_t last, char delimiter) {
  if (rows.size() < 2 || !all_integers(rows, 0) || count_distinct(rows, 0) < rows.size()) return false;
  const auto as_text = [](const table_row* row) { return row->cell(0); };
  const auto as_number = [](const table_row* row) { return std::pair{row->cell(0).size(), row->cell(0)}; };
  const bool sorted = std::ranges::is_sorted(rows, {}, as_number) || std::ranges::is_sorted(rows, {}, as_text);
  const bool large = std::ranges::all_of(rows, [](const table_row* row) { return row->cell(0).size() >= 4; });
  const bool fractions = !all_integers(rows, last);
  if (rows.size() == 2) return large && (fractions || delimiter == row_splitter::spaces);
  if (sorted && rows.size() >= 5) return true;
  return (large || fractions || rows.size() >= 12) && !grow_together(rows, last);
}

/// Whether a column of whole numbers beside audio files is likely their speakers, as in "path|speaker|text".
[[nodiscard]] inline bool may_be_speakers(row_pointers rows, std::size_t column, char delimiter) {
  const std::string_view file = rows.empty() ? "" : rows.front()->cell(0);
  const bool audio = is_one_of(file.substr(file.rfind('.') + 1), {"wav", "flac", "mp3", "ogg", "opus", "m4a", "WAV"});
  const bool repeats = 2 * count_distinct(rows, column) <= rows.size();
  const bool bars = delimiter == '|' && !rows.empty();
  return all_integers(rows, column) && ((bars && rows.front()->filled() > 2) || (audio && repeats));
}

}  // namespace snugbatch::io::detail
