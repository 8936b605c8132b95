#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

/// A row of a stage's table. The settings choose it: the sampler, the planner's version or any option. A row may never
/// change what it does under a released version.
template <class Function>
struct pass {
  bool (*applies)(const settings& config);
  Function* run;
};

inline bool always(const settings& /*config*/) { return true; }

/// For a table whose last row `always` applies.
template <class Function, std::size_t Rows>
[[nodiscard]] Function& first_that_applies(const std::array<pass<Function>, Rows>& table, const settings& config) {
  return *std::ranges::find_if(table, [&](const pass<Function>& row) { return row.applies(config); })->run;
}

}  // namespace snugbatch::detail
