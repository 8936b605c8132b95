#pragma once

#include <cstdint>

namespace snugbatch::detail {

/// A checkpoint replays the planner that made it, so a released version's plans never change. Whatever changes a plan
/// belongs to a new version, whose rows in planning/parts.hpp say what it does otherwise.
inline constexpr std::int64_t newest_planner = 1;

}  // namespace snugbatch::detail
