#pragma once

// pandas heads columns that have no names with 0, 1, 2 and so on, which looks like a sample.

#include <snugbatch/io/detail/cell_list.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/table_outline.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace snugbatch::io::detail {

enum class numbered_header : std::uint8_t { absent, possible, likely };

/// `file` is the file's name. It settles only what the content leaves open.
[[nodiscard]] inline numbered_header find_numbered_header(const table_outline& outline, std::string_view file) {
  if (outline.header || outline.rows.size() < 2) return numbered_header::absent;
  const table_row& first = outline.rows.front();
  const std::span below = std::span{outline.rows}.subspan(1);
  const std::size_t width = first.filled();
  const std::size_t index = first.cell(0).empty() ? 1 : 0;  // The frame's index has an empty name.
  if (width == 0 || (width > 1 && outline.delimiter == row_splitter::spaces)) return numbered_header::absent;
  for (std::size_t column = index; column < width; ++column) {
    if (first.cell(column) != std::to_string(column - index)) return numbered_header::absent;
  }
  if (std::ranges::all_of(below, &table_row::blank)) return numbered_header::absent;
  if (index == 1) return numbered_header::likely;

  // pandas writes every value of a column of fractions with a point, even 0.0.
  const auto unlike_header = [](std::string_view cell) {
    return is_number(cell) ? cell.find_first_of(".eE") != none : !attempts_number(cell);
  };
  for (std::size_t column = 0; column < width; ++column) {
    if (std::ranges::all_of(below, [&](const table_row& row) { return unlike_header(row.cell(column)); })) {
      return numbered_header::likely;
    }
  }
  const auto zeros = std::ranges::count_if(below, [](const table_row& row) { return row.cell(0) == "0"; });
  const bool counts_up = below.front().cell(0) == "1" && (below.size() == 1 || below[1].cell(0) == "2");
  const bool whole = std::ranges::all_of(below, [](const table_row& row) { return is_digits(row.cell(0)); });
  if (counts_up || (zeros > 0 && whole)) return numbered_header::absent;
  if (file.ends_with(".gz")) file.remove_suffix(3);
  const bool from_a_frame = file.ends_with(".csv") || file.ends_with(".tsv");
  return from_a_frame && whole ? numbered_header::likely : numbered_header::possible;
}

}  // namespace snugbatch::io::detail
