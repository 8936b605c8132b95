#pragma once

#include <string>

#include "cli/flags/settings.hpp"

// The same settings in each front end's words. Those at their default are left out.
namespace snugbatch::cli {

/// "--max-padded 200 --world-size 8".
[[nodiscard]] std::string flags_of(const plan_settings& settings);

[[nodiscard]] std::string command_snippet(const input_flags& input, const plan_settings& settings);

/// These two make a bucketing sampler from a variable named `lengths`.
[[nodiscard]] std::string python_snippet(const plan_settings& settings, bool weighted);
[[nodiscard]] std::string cpp_snippet(const plan_settings& settings, bool weighted);

}  // namespace snugbatch::cli
