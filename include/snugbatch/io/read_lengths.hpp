#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <snugbatch/io/length_reader.hpp>
#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_error.hpp>
#include <snugbatch/io/read_options.hpp>

#include <cstddef>
#include <initializer_list>
#include <istream>
#include <string>
#include <utility>
#include <vector>

namespace snugbatch::io {
namespace detail {

[[nodiscard]] inline manifest read_all(length_reader reader, const read_options& options) {
  const bool keep_ids = options.keep_ids || !options.id_field.empty();
  manifest all;
  bool has_ids = false;
  std::vector<snugbatch::detail::label_collector<std::string>> labels(options.label_fields.size());
  for (std::size_t count = 0; reader.next(); ++count) {
    for (const double length : reader.lengths()) all.values.push_back(length);
    if (!options.weight_field.empty()) all.weights.push_back(reader.weight());
    has_ids = has_ids || (keep_ids && !reader.id().empty());
    if (has_ids) {
      all.ids.resize(count);
      all.ids.emplace_back(reader.id());
    }
    for (std::size_t field = 0; field < labels.size(); ++field) labels[field].add(reader.labels()[field]);
    all.lines.add(reader.file(), reader.line());
  }
  for (auto& column : labels) all.labels.emplace_back(column.take());
  all.axes = reader.axes();
  all.format = reader.format();
  all.fields = reader.fields();
  all.warnings = reader.warnings();
  return all;
}

}  // namespace detail

/// The lengths in the files, in order; "-" is standard input. Each file's format is told from its content.
/// A path may also be a pattern such as `shard_{0..7}.json` or `part_*.jsonl`, or a folder of shards.
/// Throws `read_error` for a fault in a file, and `std::invalid_argument` for one in the options.
[[nodiscard]] inline manifest read_lengths(std::vector<std::string> paths, const read_options& options = {}) {
  return detail::read_all(length_reader{std::move(paths), options}, options);
}

/// The same for paths in braces. Without this, two literals in braces would be taken for the ends of one string.
[[nodiscard]] inline manifest read_lengths(std::initializer_list<std::string> paths, const read_options& options = {}) {
  return read_lengths(std::vector<std::string>{paths}, options);
}

/// The lengths in one file, pattern or folder.
[[nodiscard]] inline manifest read_lengths(const std::string& path, const read_options& options = {}) {
  return read_lengths(std::vector<std::string>{path}, options);
}

/// The lengths in a stream, which must be opened in binary mode if it is gzip or UTF-16.
[[nodiscard]] inline manifest read_lengths(std::istream& stream, const read_options& options = {}) {
  return detail::read_all(length_reader{stream, options}, options);
}

}  // namespace snugbatch::io

#include <snugbatch/core/restore_macros.inc>
