#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {

/// The flag that an unknown one most likely stands for: as another tool names it, cut short, or mistyped.
[[nodiscard]] std::optional<std::string> suggest_flag(const flag_set& flags, std::string_view given);

}  // namespace snugbatch::cli
