#pragma once

#include <string>
#include <vector>

#include <snugbatch/io/read_options.hpp>
#include <snugbatch/tuning/batch_model.hpp>

namespace snugbatch::cli {

/// The table that `tune` reads.
struct measurement_table {
  /// In bytes, whatever the file's unit.
  std::vector<measurement> memory{};
  /// Empty without a usable column of times; a warning then says why, if there seems to be one.
  std::vector<measurement> seconds{};
  std::vector<std::string> warnings{};
};

/// `device_memory` tells whether memory that has no unit can be in bytes.
[[nodiscard]] measurement_table read_measurements(const std::string& path, io::decimal_mark decimal,
                                                  double device_memory);

}  // namespace snugbatch::cli
