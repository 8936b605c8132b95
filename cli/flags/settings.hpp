#pragma once

// The flags that several commands share, and the library's settings as flags.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/planning/option_table.hpp>

#include "cli/input/input.hpp"
#include "cli/output/output.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace snugbatch::cli {

/// Everything that decides a plan, apart from the lengths.
struct plan_settings {
  /// None for the streaming sampler.
  std::optional<sampler_kind> kind = sampler_kind::bucketing;
  runtime_limits limits{};
  sampler_options options{};
  std::int64_t epoch = 0;

  [[nodiscard]] std::string sampler_name() const { return kind ? to_string(*kind) : "streaming"; }
  [[nodiscard]] bool packs() const noexcept { return kind == sampler_kind::packing || options.packing; }
};

/// `max_padded` is --max-padded.
[[nodiscard]] std::string flag_name(std::string_view setting);

/// The flag that sets an option; one that is on by default is turned off by --no-NAME.
[[nodiscard]] std::string toggle_name(const detail::option_entry& entry, bool usual);

/// A library message or warning, with each setting in backticks spelt as the running command's flag.
[[nodiscard]] std::string with_flag_names(std::string_view message);

/// As --time-model takes it.
[[nodiscard]] std::string time_model_text(const row_time& rows);

/// FILE..., --field, --format, --decimal, --demo, --tokenizer and --cut-long.
void declare_input(CLI::App& parser, input_flags& input);
void declare_tokenizer(CLI::App& parser, input_flags& input);

/// A flag for each limit that the table of options gives one. A `heading` replaces the usual ones.
void declare_limits(CLI::App& parser, runtime_limits& limits, const char* heading = nullptr);

/// A flag for each option of these groups, and --epoch.
void declare_options(CLI::App& parser, sampler_options& options, std::int64_t& epoch,
                     const std::vector<detail::option_group>& groups);

/// The input with its weights and labels, the limits, and the options; those that only a stream takes if `streams`.
void declare_planning(CLI::App& parser, input_flags& input, plan_settings& settings, bool streams);

/// The flag `name`, which names a file to write, and --force and --json.
void declare_output(CLI::App& parser, output_flags& output, const char* name, const char* value_name, const char* help);

/// Throws unless the limits are sound. With none, the built-in lengths named by `demo` (if any) get their usual budget.
void require_limit(runtime_limits& limits, const std::string& demo = {}, bool packed = false);

}  // namespace snugbatch::cli
