#pragma once

#include <snugbatch/core/errors.hpp>
#include <snugbatch/core/labels.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

namespace snugbatch::io {
namespace detail {

/// The file and line of every sample, stored as runs of evenly spaced lines: one run for a regular file.
class line_index {
 public:
  void add(const std::string& file, std::int64_t line) {
    const bool new_file = files_.empty() || files_.back() != file;
    if (new_file) files_.push_back(file);
    if (!new_file && size_ - runs_.back().first == 1) {
      runs_.back().stride = line - runs_.back().line;
    } else if (new_file || line != runs_.back().line_of(size_)) {
      runs_.push_back({.first = size_, .line = line, .stride = 1, .file = files_.size() - 1});
    }
    ++size_;
  }

  [[nodiscard]] std::string where(std::int64_t index) const {
    if (index < 0 || index >= size_) {
      snugbatch::detail::throw_invalid_argument("there is no sample ", index, " among ", size_);
    }
    const run& found = *std::prev(std::ranges::upper_bound(runs_, index, {}, &run::first));
    return snugbatch::detail::concat(files_[found.file], ':', found.line_of(index));
  }

 private:
  struct run {
    std::int64_t first;
    std::int64_t line;
    std::int64_t stride;
    std::size_t file;

    [[nodiscard]] std::int64_t line_of(std::int64_t index) const { return line + ((index - first) * stride); }
  };

  std::vector<std::string> files_;
  std::vector<run> runs_;
  std::int64_t size_ = 0;
};

}  // namespace detail

/// The lengths in one or more files, in order. `length_table{values, axes, weights}` takes them without a copy.
struct manifest {
  std::vector<double> values{};         ///< Row-major: `axes` numbers for each sample, finite and not negative.
  int axes = 1;                         ///< The number of lengths that each sample has.
  std::vector<double> weights{};        ///< One for each sample with `weight_field`, else empty.
  std::vector<std::string> ids{};       ///< Valid UTF-8, one for each sample with `keep_ids`. Empty if no file has ids.
  std::string format{};                 ///< For reports, such as "Lhotse cuts".
  std::vector<std::string> fields{};    ///< What was read for each axis, such as "duration" or "column 2".
  std::vector<std::string> warnings{};  ///< Lines not taken as samples, and doubts. Show them to the user.
  detail::line_index lines{};           ///< For the library's own use; `where` reads it.
  std::vector<sample_labels> labels{};  ///< One column for each of `label_fields`.

  /// The number of samples.
  [[nodiscard]] std::size_t size() const noexcept { return values.size() / static_cast<std::size_t>(axes); }

  /// "FILE:LINE" of a sample. Still works after `values` has been moved away.
  [[nodiscard]] std::string where(std::int64_t index) const { return lines.where(index); }
};

}  // namespace snugbatch::io
