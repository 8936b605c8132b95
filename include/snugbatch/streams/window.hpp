#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <snugbatch/core/plan.hpp>

namespace snugbatch::detail {

class planner;

/// The steps that a stream gives between two reads: one update, or those of a buffer that was planned whole.
struct window {
  plan steps{};                                 ///< There may be none.
  std::int64_t step_count = 0;                  ///< How many to take; fewer than all where an epoch ends or resumes.
  index_vector slots{};                         ///< For each of the plan's indices, the sample's slot in the buffer
  std::vector<std::int64_t> positions{};        ///< and its place in the source.
  index_vector released{};                      ///< The slots that are free once the steps have been taken.
  std::shared_ptr<const planner> planned_by{};  ///< If the buffer was planned whole.
};

}  // namespace snugbatch::detail
