#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <snugbatch/io/length_reader.hpp>
#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_error.hpp>
#include <snugbatch/io/read_options.hpp>

#include <initializer_list>
#include <istream>
#include <string>
#include <utility>
#include <vector>

namespace snugbatch::io {
namespace detail {

[[nodiscard]] manifest read_all(length_reader reader, const read_options& options);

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

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/read_lengths_impl.hpp>
#endif

#include <snugbatch/core/restore_macros.inc>
