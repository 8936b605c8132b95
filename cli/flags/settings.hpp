#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/planning/option_table.hpp>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {

/// The flag that sets an option; one that is on by default is turned off by --no-NAME.
[[nodiscard]] std::string toggle_name(const detail::option_entry& entry, bool usual);

/// As --time-model takes it.
[[nodiscard]] std::string time_model_text(const row_time& rows);

/// A flag for each limit that the table of options gives one.
void declare_limits(flag_set& flags, runtime_limits& limits);

/// A flag for each option of these groups.
void declare_options(flag_set& flags, sampler_options& options, std::initializer_list<detail::option_group> groups);

/// --epoch, which refuses a negative number.
void declare_epoch(flag_set& flags, std::int64_t& epoch);

/// --force, for a command that writes a file.
void declare_force(flag_set& flags, bool& force);

/// Throws unless the limits are sound. With none, the built-in lengths named by `demo` (if any) get their usual budget.
void require_limit(runtime_limits& limits, const std::string& demo = {}, bool packed = false);

/// What --sampler takes: the table of samplers, and then "streaming".
[[nodiscard]] std::vector<std::string> sampler_names();

/// Everything that decides a plan, apart from the lengths.
struct plan_settings {
  /// None for the streaming sampler.
  std::optional<sampler_kind> kind = sampler_kind::bucketing;
  runtime_limits limits{};
  sampler_options options{};
  std::int64_t epoch = 0;

  /// All but the flags that only a stream takes.
  void declare(flag_set& flags);

  /// Reads the value of --sampler.
  void choose_sampler(std::string_view name);

  [[nodiscard]] std::string sampler_name() const { return kind ? to_string(*kind) : "streaming"; }
  [[nodiscard]] bool packs() const noexcept { return kind == sampler_kind::packing || options.packing; }
};

}  // namespace snugbatch::cli
