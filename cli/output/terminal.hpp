#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::cli {

/// Lines of aligned columns. `alignment` has an 'l' or 'r' for each column. The last cell of a row with fewer cells
/// than that runs on to the right, which suits a remark.
[[nodiscard]] std::string text_table(std::span<const std::vector<std::string>> rows, std::string_view alignment);

/// A "warning: ..." line for each, with settings spelt as flags.
[[nodiscard]] std::string warning_lines(std::span<const std::string> warnings);

/// A line on standard error that rewrites itself and is gone at the end. It shows only on a terminal, and only once
/// the work has lasted long enough to notice.
class progress_line {
 public:
  progress_line();
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { clear(); }

  void show(std::string_view text);
  void clear() noexcept;

 private:
  std::chrono::steady_clock::time_point next_;
  bool on_terminal_;
  bool drawn_ = false;
};

}  // namespace snugbatch::cli
