#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace snugbatch::io::detail {

/// What it throws as `std::invalid_argument` is reported with the batch's line.
using batch_taker =
    std::function<void(std::int64_t step, std::int64_t rank, std::span<const std::int64_t>, bool filler)>;

/// Reads a plan file, gzipped or not. The batches may also fill one JSON array. Faults throw `read_error`.
void read_plan_file(const std::string& path, const batch_taker& take);

}  // namespace snugbatch::io::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/detail/plan_file_impl.hpp>
#endif
