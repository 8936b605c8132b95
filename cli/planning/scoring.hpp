#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/planning/comparison.hpp"

namespace snugbatch::cli {

/// A plan that was made elsewhere, and perhaps that of the epoch after it.
struct plan_files {
  std::string plan{};
  std::string next{};
};

/// All the files that a command reads. Standard input can be only one of them.
[[nodiscard]] std::vector<std::string> files_read(const input_flags& input, const std::vector<plan_files>& plans);

/// Prices the plan under the limits of `settings`, as a row for the reports. Without a `world_size`, it is the plan's
/// own.
[[nodiscard]] variant score_files(const io::manifest& source, const plan_files& files, const plan_settings& settings,
                                  std::optional<std::int64_t> world_size);

}  // namespace snugbatch::cli
