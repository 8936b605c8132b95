#pragma once

// How a flag's value is read. CLI11's own conversions would take 010 for 8, and accept 0x10 and nan.

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <snugbatch/core/parse.hpp>

namespace snugbatch::cli {

using detail::parse_value;
using detail::split_list;

/// A number such as 16k, 1.5M or 16Ki written in full. Any other text comes back as it is.
[[nodiscard]] std::string without_multiplier(std::string_view text);

/// Like `parse_value`, but a number may end in k, M or G for a power of 1000, or in Ki, Mi or Gi for one of 1024.
template <class Value>
void parse_flag(std::string_view text, Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    parse_value(without_multiplier(text), value);
  } else if constexpr (requires { value.has_value(); }) {
    parse_flag(text, value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    value.clear();
    for (const std::string_view part : split_list(text)) parse_flag(part, value.emplace_back());
  } else {
    parse_value(text, value);
  }
}

/// The heading in `--help` of the flags that are added from now on.
inline void set_heading(CLI::App& parser, const std::string& heading) { parser.option_defaults()->group(heading); }

/// `--name VALUE`. `take` is called for each use, and what it throws is shown with the flag's name.
CLI::Option* add_parsed(CLI::App& parser, const std::string& name, const std::string& value_name,
                        const std::string& help, const std::function<void(std::string_view)>& take);

/// `--name VALUE`, read by `parse_flag`. The last value wins.
template <class Value>
void add_value(CLI::App& parser, const char* name, const char* value_name, const std::string& help, Value& target) {
  add_parsed(parser, name, value_name, help, [&target](std::string_view text) { parse_flag(text, target); });
}

/// The subcommand that this thread is running, whose flags `with_flag_names` uses.
[[nodiscard]] const CLI::App*& running_command() noexcept;

/// The flag that an unknown one most likely stands for: as another tool names it, cut short, or mistyped.
[[nodiscard]] std::optional<std::string> suggest_flag(const CLI::App& parser, std::string name);

}  // namespace snugbatch::cli
