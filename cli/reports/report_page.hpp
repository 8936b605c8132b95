#pragma once

#include <string>
#include <vector>

#include "cli/planning/comparison.hpp"

namespace snugbatch::cli {

/// The page of `compare --html`.
[[nodiscard]] std::string report_page(const input_flags& source, const input_summary& input,
                                      const std::vector<variant>& variants);

}  // namespace snugbatch::cli
