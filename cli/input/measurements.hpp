#pragma once

#include <string>
#include <vector>

#include <snugbatch/io/read_options.hpp>
#include <snugbatch/tuning/batch_model.hpp>

namespace snugbatch::cli {

/// The table that `tune` reads.
struct measurement_table {
  std::vector<measurement> memory{};
  /// Empty without a usable column `seconds`; `warning` then says why, if there seems to be one.
  std::vector<measurement> seconds{};
  std::string warning{};
};

[[nodiscard]] measurement_table read_measurements(const std::string& path, io::decimal_mark decimal);

}  // namespace snugbatch::cli
