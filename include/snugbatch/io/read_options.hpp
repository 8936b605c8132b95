#pragma once

#include <snugbatch/core/choices.hpp>
#include <snugbatch/core/errors.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io {

/// The longest line, table row or JSON record.
inline constexpr std::size_t max_record_bytes = std::size_t{64} << 20U;
/// The deepest nesting of JSON arrays and objects within a record.
inline constexpr std::size_t max_nesting = 256;
/// The most columns in a table.
inline constexpr std::size_t max_columns = 65536;
/// The most `fields` read at once.
inline constexpr std::size_t max_fields = 5;

/// How to take a file whose content could be read in two ways.
enum class file_format : std::uint8_t {
  automatic,
  plain,  ///< Numbers only, one axis a column.
  kaldi,  ///< An id first, then a length, an ESPnet shape, or a recording with start and end.
  table,  ///< CSV or TSV whose first row is a header, even if it holds numbers.
  json,
};

/// What separates the whole part of a number from its fraction. The other mark may group thousands.
enum class decimal_mark : std::uint8_t { automatic, point, comma };

[[nodiscard]] inline file_format parse_file_format(std::string_view name) {
  constexpr std::array<std::string_view, 5> names{"auto", "plain", "kaldi", "table", "json"};
  return static_cast<file_format>(snugbatch::detail::index_named(names, name, "`format`"));
}

[[nodiscard]] inline decimal_mark parse_decimal_mark(std::string_view name) {
  if (name == "." || name == ",") name = name == "." ? "point" : "comma";
  constexpr std::array<std::string_view, 3> names{"auto", "point", "comma"};
  return static_cast<decimal_mark>(snugbatch::detail::index_named(names, name, "`decimal`"));
}

struct read_progress {
  std::string_view file;
  std::int64_t samples = 0;      ///< Over all files so far.
  std::int64_t bytes = 0;        ///< Over all files so far, as stored (before gunzip).
  std::int64_t total_bytes = 0;  ///< 0 if unknown, as for a pipe.
};

struct read_options {
  /// One for each axis: a column's name or number (from 1), or a dotted JSON path. Empty: the format's own length.
  std::vector<std::string> fields{};
  file_format format = file_format::automatic;
  decimal_mark decimal = decimal_mark::automatic;
  /// A count for each sample that is not an axis, such as its unmasked labels. Named like `fields`.
  std::string weight_field{};
  bool keep_ids = false;
  /// Where the ids are. Empty: the format's own id, else the audio path. Setting it implies `keep_ids`.
  std::string id_field{};
  /// Called after about every megabyte of text. An exception from it ends the read.
  std::function<void(const read_progress&)> progress{};
};

}  // namespace snugbatch::io
