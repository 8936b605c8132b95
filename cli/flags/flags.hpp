#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <snugbatch/core/parse.hpp>

namespace snugbatch::cli {

using detail::parse_value;
using detail::split_list;

/// `max_padded` is --max-padded.
[[nodiscard]] std::string flag_name(std::string_view setting);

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

struct flag {
  enum class kind : std::uint8_t { toggle, value, files };

  kind takes;
  std::string name;
  std::string value_name;
  std::string help;
  std::string group;
  /// Called for each use, so the last value wins unless it collects them.
  std::function<void(std::string_view)> set;
};

/// A command's flags as plain data, so that only one file has to compile the parser. Targets must outlive it.
class flag_set {
 public:
  /// The heading in `--help` of the flags added from now on.
  void group(std::string title) { group_ = std::move(title); }

  /// `--name VALUE`, read by `parse_flag`.
  template <class Value>
  void add(std::string name, std::string value_name, std::string help, Value& target) {
    add_parsed(std::move(name), std::move(value_name), std::move(help),
               [&target](std::string_view text) { parse_flag(text, target); });
  }

  /// `--name VALUE`, read by `set`. What it throws is shown with the flag's name.
  void add_parsed(std::string name, std::string value_name, std::string help,
                  std::function<void(std::string_view)> set);

  /// `--name`, which sets `target` to `value`.
  void add_toggle(std::string name, std::string help, bool& target, bool value = true);

  /// The arguments that are not flags.
  void add_files(std::string help, std::vector<std::string>& target);

  /// Takes back a flag of a shared group that this command has no use for.
  void remove(std::string_view name);

  /// Names the flag for a library setting that is spelt differently. Others need no entry: `max_count` is --max-count.
  void spell(std::string setting, std::string spelling);

  /// `message` with each backticked setting that has a flag here replaced by that flag.
  [[nodiscard]] std::string respell(std::string_view message) const;

  [[nodiscard]] const std::vector<flag>& all() const noexcept { return flags_; }

 private:
  [[nodiscard]] std::optional<std::string> flag_for(std::string_view setting) const;

  std::vector<flag> flags_;
  std::vector<std::pair<std::string, std::string>> spellings_;
  std::string group_ = "Options";
};

/// A library message or warning, respelt for the command that this thread is running.
[[nodiscard]] std::string with_flag_names(std::string_view message);

/// While it lives, `with_flag_names` uses these flags.
class flag_spelling {
 public:
  explicit flag_spelling(const flag_set& flags) noexcept;
  flag_spelling(const flag_spelling&) = delete;
  flag_spelling(flag_spelling&&) = delete;
  flag_spelling& operator=(const flag_spelling&) = delete;
  flag_spelling& operator=(flag_spelling&&) = delete;
  ~flag_spelling();
};

}  // namespace snugbatch::cli
