#pragma once

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/core/plan.hpp>

// The members of plans that give a checkpoint, which core/ cannot see.
namespace snugbatch {

inline checkpoint detail::batch_facts::state() const { return checked_origin(origin_).state(step() + 1); }

inline checkpoint step::state() const { return detail::checked_origin(origin_).state(number() + 1); }

}  // namespace snugbatch
