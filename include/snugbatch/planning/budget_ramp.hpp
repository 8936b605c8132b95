#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/core/parse.hpp>

namespace snugbatch {

/// A warm-up of the budgets, for the option `ramp`: `{0.25, 500}` grows them from a quarter to the whole over the first
/// 500 updates of a run. The default is no ramp.
struct budget_ramp {
  /// The share of every budget that the first update gets, above 0 and at most 1.
  double start = 1;
  /// How many updates get less than the whole.
  std::int64_t updates = 0;

  /// The share of every budget that an update gets, counted from 0 at the start of the run.
  [[nodiscard]] double at(std::int64_t update) const noexcept {
    if (update >= updates) return 1;
    return start + detail::product(1 - start, static_cast<double>(update) / static_cast<double>(updates));
  }

  /// As in "0.25,500".
  [[nodiscard]] std::string to_string() const { return detail::concat(start, ',', updates); }

  /// Reads what `to_string` wrote. Other text throws `std::invalid_argument`.
  [[nodiscard]] static budget_ramp parse(std::string_view text) {
    const std::vector<std::string_view> parts = detail::split_list(text);
    if (parts.size() != 2) {
      detail::throw_invalid_argument("expected a share and a number of updates, such as 0.25,500, got '", text, "'");
    }
    budget_ramp ramp;
    detail::parse_value(detail::trimmed(parts[0]), ramp.start);
    detail::parse_value(detail::trimmed(parts[1]), ramp.updates);
    return ramp;
  }

  friend bool operator==(const budget_ramp&, const budget_ramp&) = default;
};

}  // namespace snugbatch
