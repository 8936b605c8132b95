#pragma once

#include <snugbatch/core/errors.hpp>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace snugbatch::io {

/// A file cannot be read as lengths. The message is "FILE:LINE: problem", with settings in backticks.
class read_error : public std::runtime_error {
 public:
  /// A `line` of 0 is left out of the message.
  read_error(std::string_view file, std::int64_t line, std::string_view problem)
      : std::runtime_error{line > 0 ? snugbatch::detail::concat(file, ':', line, ": ", problem)
                                    : snugbatch::detail::concat(file, ": ", problem)},
        file_size_{file.size()},
        line_{line} {}

  /// The path, or "<stdin>" or "<stream>".
  [[nodiscard]] std::string_view file() const noexcept { return std::string_view{what()}.substr(0, file_size_); }

  /// The line, from 1; 0 if the file could not be opened.
  [[nodiscard]] std::int64_t line() const noexcept { return line_; }

 private:
  std::size_t file_size_;
  std::int64_t line_;
};

}  // namespace snugbatch::io
