#pragma once

#include <span>

#include "cli/input/histogram.hpp"
#include "cli/output/html.hpp"
#include "cli/planning/comparison.hpp"

namespace snugbatch::cli {

/// Bars of the lengths, with a mark at each bucket edge.
[[nodiscard]] html histogram_chart(const length_histogram& lengths, std::span<const double> edges);

/// A row for each GPU, with time running to the right. The full width is `full_time`.
[[nodiscard]] html steps_chart(const variant& drawn, double full_time);

/// Waste against repeat, with a named point for each variant. It is laid out for a width in pixels.
[[nodiscard]] html trade_off_chart(std::span<const variant> variants, double width);

}  // namespace snugbatch::cli
