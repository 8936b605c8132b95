#pragma once

// Which columns of the measurements hold the memory and the time, and in what units.

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace snugbatch::cli {

enum class quantity { memory, time };

struct measured_column {
  std::string name{};
  /// As in "memory [MiB]" or "time_ms", in lower case. Empty if the name has none.
  std::string unit{};
};

/// The bytes or seconds in one `unit`, which is in lower case. 0 if it is not a unit of that quantity.
[[nodiscard]] double size_of_unit(quantity measured, std::string_view unit);

/// The column that holds `measured`, if any. A plain name outranks one such as "peak_memory". Throws
/// `std::invalid_argument` for two that rank alike, and for a unit in brackets that is not known.
[[nodiscard]] std::optional<measured_column> find_measured(quantity measured, std::span<const std::string> names);

}  // namespace snugbatch::cli
