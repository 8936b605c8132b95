#pragma once

#include <cstdint>
#include <istream>
#include <span>
#include <string>
#include <string_view>

#include <snugbatch/core/plan.hpp>
#include <snugbatch/planning/options.hpp>

#include "cli/output/output.hpp"

namespace snugbatch::cli {

/// One line of a plan file, with its newline. `ids` is left out if empty.
[[nodiscard]] std::string plan_line(const detail::batch_facts& batch, std::span<const std::int64_t> indices,
                                    std::span<const std::string_view> ids, const sampler_options& options);

/// Every line of a plan. `ids` has one for each sample, or none.
void write_plan(output_file& file, const plan& steps, std::span<const std::string> ids, const sampler_options& options);

/// Whether the first line is one that `plan_line` wrote. Other programs' plans lack its last keys.
[[nodiscard]] bool starts_like_our_plan(std::istream& file);

}  // namespace snugbatch::cli
