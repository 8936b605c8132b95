#pragma once

// pandas heads columns that have no names with 0, 1, 2 and so on, which looks like a sample.

#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/paths.hpp>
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

enum class numbered_header : std::uint8_t {
  absent,         ///< The first row does not count from 0.
  sample,         ///< It does, in a file that is sorted or has other zeros.
  likely_sample,  ///< It does, among a few whole numbers in a file that is not named as a table.
  undecided,      ///< Either reading is likely.
  present,
};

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
  if (index == 1) return numbered_header::present;

  const auto fills_a_column = [&](auto test) {
    for (std::size_t column = 0; column < width; ++column) {
      if (std::ranges::all_of(below, [&](const table_row& row) { return test(row.cell(column)); })) return true;
    }
    return false;
  };
  if (fills_a_column([](std::string_view cell) { return !is_number(cell) && !attempts_number(cell); })) {
    return numbered_header::present;
  }
  // pandas writes every value of a column of fractions with a point, even 0.0.
  if (fills_a_column([](std::string_view cell) { return !is_digits(cell); })) return numbered_header::undecided;
  if (without_gz(file).ends_with(".csv") || without_gz(file).ends_with(".tsv")) return numbered_header::undecided;

  const auto holds_integers = [](const table_row& row) { return std::ranges::all_of(row.cells, is_digits); };
  if (width == 1 && !std::ranges::all_of(below, holds_integers)) return numbered_header::sample;

  // That the only 0 among many lengths should come first is unlikely, unless they are sorted.
  const auto value = [](const table_row& row) { return parse_decimal(row.cell(0), '.').value_or(0); };
  if (std::ranges::count(below, 0.0, value) > 0 || std::ranges::is_sorted(below, {}, value))
    return numbered_header::sample;
  return below.size() < 20 ? numbered_header::likely_sample : numbered_header::undecided;
}

}  // namespace snugbatch::io::detail
