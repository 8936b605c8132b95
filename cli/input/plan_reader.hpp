#pragma once

#include <cstddef>
#include <string>

#include <snugbatch/analysis/given_plan.hpp>

namespace snugbatch::cli {

/// Reads a plan file, gzipped or not, that indexes so many samples. The batches may also fill one JSON array.
/// A fault is reported with its line.
[[nodiscard]] detail::given_plan read_plan_file(const std::string& path, std::size_t samples);

}  // namespace snugbatch::cli
