#pragma once

#include <string>

#include <snugbatch/analysis/figures.hpp>

#include "cli/flags/settings.hpp"
#include "cli/reports/input_report.hpp"

namespace snugbatch::cli {

/// What to do about a high `length_bias`, with flags that work on these lengths; empty if it is low.
[[nodiscard]] std::string bias_advice(const figures& result, const plan_settings& settings, const input_summary& input);

}  // namespace snugbatch::cli
