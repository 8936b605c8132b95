#pragma once

#include <vector>

#include "cli/planning/comparison.hpp"

namespace snugbatch::cli {

/// Rows that imitate Lhotse's `DynamicBucketingSampler` and Transformers' `group_by_length`, under the settings of
/// `first`. There are none if those ask for something that the two libraries do not offer, such as a mixture.
[[nodiscard]] std::vector<variant> imitate_peers(const io::manifest& source, const variant& first);

}  // namespace snugbatch::cli
