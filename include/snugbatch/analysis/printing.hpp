#pragma once

#include <algorithm>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>

#include <snugbatch/analysis/promises.hpp>

// What test frameworks show of a failed assertion.
namespace snugbatch {
namespace detail {

[[nodiscard]] inline std::string describe(const batch_shape& shape) {
  std::string text = concat(shape.size(), shape.size() == 1 ? " sample" : " samples");
  for (int axis = 0; axis < shape.axes(); ++axis) {
    text += concat(axis == 0 ? ": " : "; ", "longest ", shape.longest(axis), ", total ", shape.total(axis));
  }
  return text;
}

[[nodiscard]] inline std::string describe(const padded_shape& shape) {
  return concat(shape.size, " x ", describe(shape.lengths));
}

[[nodiscard]] inline std::string describe(const policy_counts& counts) {
  return concat("fillers ", counts.fillers, ", skipped ", counts.skipped, ", dropped ", counts.dropped, ", alone ",
                counts.alone);
}

[[nodiscard]] inline std::string describe(const promise_report& report) {
  std::string text;
  for (const std::string& line : report.broken) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    text += concat(text.empty() ? "" : "\n", "broke the promise '", line.substr(0, colon), '\'', line.substr(colon));
  }
  return report ? "all promises hold" : text;
}

[[nodiscard]] inline std::string describe(const checkpoint& state) { return state.to_string(); }

template <std::same_as<figures> Figures>
[[nodiscard]] std::string describe(const Figures& all) {
  std::string text;
  for_each_figure(all, [&]<class Value>(const char* name, const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) text += concat(text.empty() ? "" : ", ", name, ' ', value);
  });
  for (const std::string& warning : all.warnings) text += concat("; ", warning);
  return text;
}

template <class Value, class... Known>
concept one_of = (std::same_as<Value, Known> || ...);

template <class Value>
concept printable =
    one_of<Value, sample_lengths, batch_shape, padded_shape, policy_counts, promise_report, checkpoint, figures>;

}  // namespace detail

/// Prints shapes, lengths, counts, reports, checkpoints and figures.
template <class Traits, detail::printable Value>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Value& value) {
  return out << detail::describe(value);
}

}  // namespace snugbatch
