#pragma once

#include <span>

#include <snugbatch/io/manifest.hpp>
#include <snugbatch/samplers/cut_long.hpp>

namespace snugbatch::cli {

[[nodiscard]] std::vector<piece> pieces_of(const io::manifest& read, double max_length);

/// A sample for each piece, with its origin's labels and line. The id of a part of a sample is "ID[START:STOP]".
[[nodiscard]] io::manifest as_samples(const io::manifest& read, std::span<const piece> pieces);

}  // namespace snugbatch::cli
