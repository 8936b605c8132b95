#include "cli/input/measurements.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string_view>

#include <snugbatch/io/read_lengths.hpp>
#include <snugbatch/tuning/fit.hpp>

#include "cli/output/terminal.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::string_view header_advice = "; --measurements takes a table with the header count,longest,memory";

/// A file that is read once for each quantity, though it may be a pipe.
class measurement_file {
 public:
  measurement_file(const std::string& path, io::decimal_mark decimal)
      : name_{path == "-" ? "<stdin>" : path}, decimal_{decimal} {
    try {
      text_ = io::detail::read_small_file(path);
    } catch (const io::detail::bad_input& error) {
      detail::throw_invalid_argument(name_, ": ", error.what());
    }
  }

  [[nodiscard]] bool mentions(std::string_view word) const {
    return !std::ranges::search(text_, word, {}, io::detail::to_lower).empty();
  }

  [[nodiscard]] std::vector<measurement> rows_of(const char* quantity, bool shows_warnings) const {
    const io::manifest table = read(quantity);
    if (table.size() == 0) detail::throw_invalid_argument(name_, " holds no measurements", header_advice);
    std::vector<std::string> warnings(shows_warnings ? table.warnings.size() : 0);
    for (std::size_t i = 0; i < warnings.size(); ++i) warnings[i] = named(table.warnings[i]);
    print_to_stderr(warning_lines(warnings));

    std::vector<measurement> rows;
    for (std::size_t index = 0; index < table.size(); ++index) {
      const double count = table.values[3 * index];
      const std::string where = named(table.where(static_cast<std::int64_t>(index)));
      if (count != std::floor(count) || count > 0x1p53) {
        detail::throw_invalid_argument(where, ": count must be a whole number of samples, got ", count);
      }
      rows.push_back({static_cast<std::int64_t>(count), table.values[3 * index + 1], table.values[3 * index + 2]});
      if (const std::string problem = detail::problem_with(rows.back(), quantity); !problem.empty()) {
        detail::throw_invalid_argument(where, ": ", problem, "; leave out a batch that ran out of memory");
      }
    }
    return rows;
  }

 private:
  /// The reader knows only a stream.
  [[nodiscard]] std::string named(std::string_view message) const {
    constexpr std::string_view stream = "<stream>";
    return message.starts_with(stream) ? detail::concat(name_, message.substr(stream.size())) : std::string{message};
  }

  [[nodiscard]] io::manifest read(const char* quantity) const {
    std::istringstream stream{text_};
    try {
      return io::read_lengths(stream, {.fields = {"count", "longest", quantity}, .decimal = decimal_});
    } catch (const io::read_error& error) {
      // The reader may advise flags, but those apply to the lengths.
      const std::string message = named(error.what());
      const std::size_t flag = message.find("`field");
      if (flag == std::string::npos) detail::throw_invalid_argument(message);
      detail::throw_invalid_argument(message.substr(0, message.rfind("; ", flag)), header_advice);
    }
  }

  std::string name_;
  io::decimal_mark decimal_;
  std::string text_;
};

}  // namespace

measurement_table read_measurements(const std::string& path, io::decimal_mark decimal) {
  const measurement_file file{path, decimal};
  measurement_table table{file.rows_of("memory", true)};
  if (!file.mentions("seconds")) return table;
  try {
    table.seconds = file.rows_of("seconds", false);
  } catch (const std::invalid_argument& error) {
    const std::string_view problem = error.what();
    table.warning = detail::concat("there is no time model: ", problem.substr(0, problem.rfind("; ")));
  }
  return table;
}

}  // namespace snugbatch::cli
