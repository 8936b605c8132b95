#pragma once

#include <cstdint>
#include <exception>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::cli {

/// The program at the other end of a pipe has stopped reading, as `head` does. The run ends quietly.
class reader_gone : public std::exception {};

/// Call this before any file is opened, which would otherwise take a closed stream's number and receive its text.
/// Throws if standard output is closed. The other two stay unusable, but can no longer be taken.
void secure_standard_streams();

/// Writes to standard output, unbuffered. A failed write throws.
void print(std::string_view text);

void print_to_stderr(std::string_view text) noexcept;

/// Whether the file starts as those of `html_page` do.
[[nodiscard]] bool starts_like_our_page(std::istream& file);

/// What an output file may take the place of, besides an empty file.
enum class replaces : std::uint8_t { a_plan, a_page, anything };

/// A file that appears whole or not at all: until `commit()`, an existing file stays as it was.
/// A symbolic link is followed. Pipes, devices and "-" (standard output) are written as the text comes.
/// Open it before the work starts, so that a bad path is refused at once; keep only one open at a time.
class output_file {
 public:
  /// Refuses a path that is the same file as one of `inputs`, or that holds something other than `earlier`.
  output_file(std::string path, std::span<const std::string> inputs, replaces earlier);
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file();

  void write(std::string_view text);
  /// Numbers in full precision, so many a line, with tabs between them.
  void write_rows(std::span<const double> numbers, int columns);
  void flush();
  void commit();

  [[nodiscard]] bool is_stdout() const noexcept { return is_stdout_; }
  [[nodiscard]] bool is_terminal() const noexcept;

 private:
  void open_draft();

  std::string path_;
  std::string target_;
  std::string draft_;
  std::string buffer_;
  int descriptor_ = -1;
  bool is_stdout_ = false;
};

/// Prints `report` and commits `file`, if there is one. Where the file is standard output, the report goes to
/// standard error instead.
void finish(std::string_view report, output_file* file);

/// --output or --html, with --force and --json.
struct output_flags {
  std::string path{};
  bool force = false;
  bool json = false;

  /// Null if no file was named. A page may not be standard output if the report goes there as JSON.
  [[nodiscard]] std::unique_ptr<output_file> open(const std::vector<std::string>& inputs, replaces kind) const;
};

}  // namespace snugbatch::cli
