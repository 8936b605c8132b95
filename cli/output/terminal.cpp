#include "cli/output/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <snugbatch/core/errors.hpp>

#include "cli/flags/settings.hpp"
#include "cli/output/output.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::chrono::milliseconds redraw_interval{200};

std::size_t characters_in(std::string_view text) {
  const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

}  // namespace

std::string text_table(std::span<const std::vector<std::string>> rows, std::string_view alignment) {
  const auto runs_on = [&](const std::vector<std::string>& row, std::size_t column) {
    return column >= alignment.size() || (row.size() < alignment.size() && column + 1 == row.size());
  };
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size() && !runs_on(row, column); ++column) {
      widths[column] = std::max(widths[column], characters_in(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t width = runs_on(row, column) ? 0 : widths[column];
      line += fmt::format(fmt::runtime(width > 0 && alignment[column] == 'r' ? "{:>{}}  " : "{:<{}}  "), row[column],
                          width);
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string warning_lines(std::span<const std::string> warnings) {
  std::string text;
  for (const std::string& warning : warnings) {
    text += detail::concat("warning: ", printable(with_flag_names(warning)), '\n');
  }
  return text;
}

progress_line::progress_line()
    : next_{std::chrono::steady_clock::now() + redraw_interval}, on_terminal_{::isatty(STDERR_FILENO) == 1} {}

void progress_line::show(std::string_view text) {
  if (!on_terminal_ || std::chrono::steady_clock::now() < next_) return;
  print_to_stderr(detail::concat('\r', text, "\x1b[K"));
  drawn_ = true;
  next_ = std::chrono::steady_clock::now() + redraw_interval;
}

void progress_line::clear() noexcept {
  if (std::exchange(drawn_, false)) print_to_stderr("\r\x1b[K");
}

}  // namespace snugbatch::cli
