#include "cli/input/measurements.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <string_view>

#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/detail/small_file.hpp>
#include <snugbatch/io/read_lengths.hpp>
#include <snugbatch/tuning/bytes.hpp>
#include <snugbatch/tuning/fit.hpp>

#include "cli/input/measured_columns.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::string_view header_advice = "; --measurements takes a table with the header count,longest,memory";

/// A cell such as "812 MiB", as nvidia-smi writes it. The unit is in lower case, and empty if there is none.
struct cell_with_unit {
  std::string_view number;
  std::string unit;
};

cell_with_unit split_unit(quantity measured, std::string_view cell) {
  const std::size_t end = cell.find_last_of("0123456789") + 1;
  std::string unit{io::detail::trim(cell.substr(end))};
  std::ranges::transform(unit, unit.begin(), io::detail::to_lower);
  if (end == 0 || size_of_unit(measured, unit) == 0) return {cell, ""};
  return {cell.substr(0, end), unit};
}

/// One column in bytes or seconds, and a unit that it was written in, if it names any.
struct measured_rows {
  std::vector<measurement> rows{};
  std::string unit{};
  std::vector<std::string> reader_warnings{};
};

/// A file that is read once for each quantity, though it may be a pipe.
class measurement_file {
 public:
  measurement_file(const std::string& path, io::decimal_mark decimal)
      : name_{io::detail::name_in_messages(path)}, decimal_{decimal}, text_{io::detail::read_small_file(path)} {}

  [[nodiscard]] const std::string& name() const { return name_; }

  [[nodiscard]] std::optional<measured_column> find(quantity measured) const {
    try {
      return find_measured(measured,
                           io::detail::column_names(text_, {.fields = {"count", "longest"}, .decimal = decimal_}));
    } catch (const std::invalid_argument& error) {
      detail::throw_invalid_argument(name_, ": ", error.what());
    }
  }

  [[nodiscard]] measured_rows read(quantity measured, const measured_column& column) const {
    const io::manifest table = read_table(measured, column.name);
    if (table.size() == 0) detail::throw_invalid_argument(name_, " holds no measurements", header_advice);
    measured_rows read{.unit = column.unit};
    for (const std::string& warning : table.warnings) read.reader_warnings.push_back(named(warning));
    io::detail::number_reader numbers{decimal_, {.trust_point = !io::detail::contains(text_, ";")}};
    for (std::size_t index = 0; index < table.size(); ++index) {
      const double* cells = &table.values[index * static_cast<std::size_t>(table.axes)];
      try {
        cell_with_unit cell{.number = {}, .unit = column.unit};
        if (!table.labels.empty()) cell = own_unit(measured, column, label_of(table, index));
        const double value =
            table.labels.empty() ? cells[2] : numbers.length(cell.number, io::detail::quote(column.name));
        if (!cell.unit.empty()) read.unit = cell.unit;
        read.rows.push_back(checked_row(measured, cells[0], cells[1], value, cell.unit));
      } catch (const io::detail::bad_input& fault) {
        detail::throw_invalid_argument(named(table.where(static_cast<std::int64_t>(index))), ": ", fault.what());
      }
    }
    return read;
  }

 private:
  [[nodiscard]] static std::string_view label_of(const io::manifest& table, std::size_t index) {
    const detail::label_column& labels = column_of(table.labels[0]);
    return labels.names[labels.codes[index]];
  }

  [[nodiscard]] static cell_with_unit own_unit(quantity measured, const measured_column& column,
                                               std::string_view text) {
    cell_with_unit cell = split_unit(measured, text);
    if (cell.unit.empty()) cell.unit = column.unit;
    if (cell.unit.empty() && io::detail::is_number(text)) {
      io::detail::throw_bad_input(io::detail::quote(text), " has no unit, though other rows have one; add it");
    }
    return cell;
  }

  [[nodiscard]] static measurement checked_row(quantity measured, double count, double longest, double value,
                                               std::string_view unit) {
    if (count != std::floor(count) || count > 0x1p53) {
      io::detail::throw_bad_input("count must be a whole number of samples, got ", count);
    }
    const measurement row{static_cast<std::int64_t>(count), longest,
                          unit.empty() ? value : value * size_of_unit(measured, unit)};
    const std::string problem = detail::problem_with(row, measured == quantity::memory ? "memory" : "seconds");
    if (!problem.empty()) io::detail::throw_bad_input(problem, "; leave out a batch that ran out of memory");
    return row;
  }

  /// The reader knows only a stream.
  [[nodiscard]] std::string named(std::string_view message) const {
    constexpr std::string_view stream = "<stream>";
    return message.starts_with(stream) ? detail::concat(name_, message.substr(stream.size())) : std::string{message};
  }

  [[nodiscard]] io::manifest read_with(const io::read_options& options) const {
    std::istringstream stream{text_};
    return io::read_lengths(stream, options);
  }

  /// The column as labels, if its cells carry a unit.
  [[nodiscard]] std::optional<io::manifest> read_with_units(quantity measured, const std::string& column) const {
    const io::read_options options{.fields = {"count", "longest"}, .decimal = decimal_, .label_fields = {column}};
    std::istringstream stream{text_};
    bool has_units = false;
    try {
      for (io::length_reader reader{stream, options}; !has_units && reader.next();) {
        has_units = !split_unit(measured, reader.labels()[0]).unit.empty();
      }
    } catch (const io::read_error&) {
      return std::nullopt;
    }
    return has_units ? std::optional{read_with(options)} : std::nullopt;
  }

  [[nodiscard]] io::manifest read_table(quantity measured, const std::string& column) const {
    try {
      if (std::optional<io::manifest> table = read_with_units(measured, column)) return *std::move(table);
      return read_with({.fields = {"count", "longest", column}, .decimal = decimal_});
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

/// Logs often say MB for MiB. At 5% to 7%, that is more than the usual headroom.
std::optional<std::string> decimal_unit_warning(const measured_column& column, std::string_view unit) {
  const double bytes = size_of_unit(quantity::memory, unit);
  if (bytes <= 1 || io::detail::contains(unit, "i")) return std::nullopt;
  const auto prefix = static_cast<char>(unit.front() - 'a' + 'A');
  return detail::concat(io::detail::quote(column.name), " was read in ", prefix, "B of ", bytes,
                        " bytes; if you divided by powers of 1024, write ", prefix, "iB, or the limits are too high");
}

void read_memory(const measurement_file& file, double device_memory, measurement_table& table) {
  const measured_column column = file.find(quantity::memory).value_or(measured_column{"memory"});
  const measured_rows read = file.read(quantity::memory, column);
  print_to_stderr(warning_lines(read.reader_warnings));
  const double largest = std::ranges::max(read.rows, {}, &measurement::value).value;
  if (read.unit.empty() && largest < 1e6 && largest < device_memory / 1000) {
    detail::throw_invalid_argument(file.name(), ": ", io::detail::quote(column.name), " is at most ", largest,
                                   ", too little for bytes; put the unit in its name, as in 'memory [MiB]'");
  }
  if (const auto warning = decimal_unit_warning(column, read.unit)) table.warnings.push_back(*warning);
  table.memory = read.rows;
}

void read_times(const measurement_file& file, measurement_table& table) {
  const std::optional<measured_column> column = file.find(quantity::time);
  if (!column) return;
  const measured_rows read = file.read(quantity::time, *column);
  if (read.unit.empty()) {  // It could be the time of day.
    detail::throw_invalid_argument(file.name(), ": ", io::detail::quote(column->name),
                                   " has no unit; if it is each batch's time, name it seconds or 'time [ms]'");
  }
  table.seconds = read.rows;
}

}  // namespace

measurement_table read_measurements(const std::string& path, io::decimal_mark decimal, double device_memory) {
  const measurement_file file{path, decimal};
  measurement_table table;
  read_memory(file, device_memory, table);
  try {
    read_times(file, table);
  } catch (const std::invalid_argument& error) {
    table.warnings.push_back(detail::concat("there is no time model: ", error.what()));
  }
  return table;
}

}  // namespace snugbatch::cli
