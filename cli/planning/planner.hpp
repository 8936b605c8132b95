#pragma once

#include <snugbatch/analysis/figures.hpp>

#include "cli/flags/settings.hpp"

namespace snugbatch::cli {

/// Copies the lengths, or with `take` moves them out of `source`. A bad sample is reported with its file and line.
[[nodiscard]] sampler make_sampler(io::manifest& source, const plan_settings& settings, bool take = false);

/// Streams one epoch in bounded memory, and writes its plan if there is a `file`.
[[nodiscard]] figures measure_stream(const sample_feed& feed, const plan_settings& settings, output_file* file);

}  // namespace snugbatch::cli
