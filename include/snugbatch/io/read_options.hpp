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
  automatic,  ///< Told from the content.
  plain,      ///< Numbers only, one axis a column.
  kaldi,      ///< An id first, then a length, an ESPnet shape, or a recording with start and end.
  table,      ///< CSV or TSV whose first row is a header, even if it holds numbers.
  json,       ///< JSON or JSON Lines, in any layout.
  columns,    ///< One JSON object that holds a table by columns: each element of an array is a sample.
  records,    ///< JSON in which an object is one sample, even if it is the only one and holds only arrays.
};

/// What separates the whole part of a number from its fraction. The other mark may group thousands.
enum class decimal_mark : std::uint8_t {
  automatic,  ///< Told from the numbers; an error if they leave it open.
  point,      ///< 1,234.5
  comma,      ///< 1.234,5
};

/// The format named "auto", "plain", "kaldi", "table", "json", "columns" or "records"; else `std::invalid_argument`.
[[nodiscard]] inline file_format parse_file_format(std::string_view name) {
  constexpr std::array<std::string_view, 7> names{"auto", "plain", "kaldi", "table", "json", "columns", "records"};
  return static_cast<file_format>(snugbatch::detail::index_named(names, name, "`format`"));
}

/// The mark named "auto", "point" (or ".") or "comma" (or ","); else `std::invalid_argument`.
[[nodiscard]] inline decimal_mark parse_decimal_mark(std::string_view name) {
  if (name == "." || name == ",") name = name == "." ? "point" : "comma";
  constexpr std::array<std::string_view, 3> names{"auto", "point", "comma"};
  return static_cast<decimal_mark>(snugbatch::detail::index_named(names, name, "`decimal`"));
}

/// How far a read has come, for `read_options::progress`.
struct read_progress {
  std::string_view file;         ///< The file being read.
  std::int64_t samples = 0;      ///< Over all files so far.
  std::int64_t bytes = 0;        ///< Over all files so far, as stored (before gunzip).
  std::int64_t total_bytes = 0;  ///< 0 if unknown, as for a pipe.
};

/// What to take from a manifest, and how to read one that could be read in two ways.
struct read_options {
  /// One for each axis: a column's name or number (from 1), or a dotted JSON path. Empty: the format's own length,
  /// which is the first of these groups of names that the file has. Two names from one group are an error.
  ///
  /// 1. `duration`
  /// 2. `durations`, `dur`, `seconds`, `duration_sec`, `duration_secs`, `duration_seconds`, `duration_ms`,
  ///    `audio_duration`
  /// 3. `n_frames`, `num_frames`, `src_n_frames`
  /// 4. `length`, `lengths`, `len`, `frames`, `num_samples`, `n_samples`, `num_tokens`, `n_tokens`, `token_count`,
  ///    `seq_len`, `audio_length`
  /// 5. `input_ids`, `token_ids`, `tokens`, less the zeros of `attention_mask`. These outrank a count of them.
  /// 6. An end less a start: `start` or `begin` and `end`, `start` and `stop`, or `onset` and `offset`, also with
  ///    more around them, as in `clip_start_time`.
  ///
  /// A field may also be worked out: "END - START" from two others, "LIST.length" as the number of elements whatever
  /// they are, and "labelled_tokens" or "predicted_tokens" as the tokens that count in the loss.
  std::vector<std::string> fields{};
  file_format format = file_format::automatic;     ///< Settles what the columns or the JSON mean.
  decimal_mark decimal = decimal_mark::automatic;  ///< Settles what a comma or a point in a number means.
  /// A count for each sample that is not an axis, such as "predicted_tokens". Named like `fields`.
  std::string weight_field{};
  bool keep_ids = false;  ///< Whether to read each sample's id too.
  /// Where the ids are. Empty: the format's own id, else the audio path. Setting it implies `keep_ids`.
  std::string id_field{};
  /// Called after about every megabyte of text. An exception from it ends the read.
  std::function<void(const read_progress&)> progress{};
  /// Columns or JSON paths that hold a label, as for `partition` or `source_labels`.
  std::vector<std::string> label_fields{};
};

}  // namespace snugbatch::io
