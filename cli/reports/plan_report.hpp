#pragma once

#include <array>
#include <string>

#include <snugbatch/analysis/figures.hpp>

#include "cli/flags/settings.hpp"
#include "cli/output/json.hpp"

namespace snugbatch::cli {

[[nodiscard]] std::array<double, 3> three_wastes(const figures& result);

/// From the least of the three wastes to the most: "0.7% to 1.0%".
[[nodiscard]] std::string waste_range(const figures& result);

/// "?" for a given plan without the next epoch's.
[[nodiscard]] std::string repeat_text(const figures& result);

/// A `length_bias` from here on is high.
inline constexpr double mostly_one_length = 0.5;

/// What to do about a high `length_bias`, with flags that work on these lengths; empty if it is low. `mixed` has the
/// figures of the same settings with mixed steps, if they are known.
[[nodiscard]] std::string bias_advice(const figures& result, const plan_settings& settings, const input_summary& input,
                                      const figures* mixed = nullptr);

/// The figures, a line each, and then any warnings and advice.
[[nodiscard]] std::string plan_report_text(const figures& result, const plan_settings& settings,
                                           const input_summary& input, const figures* mixed = nullptr);

/// Adds each figure under its own name.
void add_figures(json& report, const figures& result);

/// "0 fillers, 2 skipped, 0 dropped, 0 alone".
[[nodiscard]] std::string describe_policies(const figures& result);

/// "0 over budget, 0 missing, 0 duplicated, 0 ragged steps".
[[nodiscard]] std::string describe_promises(const figures& result);

/// Each source's share and passes as a table, or nothing.
[[nodiscard]] std::string sources_text(const figures& result);

}  // namespace snugbatch::cli
