#include "cli/flags/settings.hpp"

#include <algorithm>

#include "cli/input/distributions.hpp"

namespace snugbatch::cli {

namespace {

using detail::option_entry;
using detail::option_group;

const char* heading_of(option_group group) {
  if (group == option_group::limits) return "Limits on a batch (give at least one; all hold together)";
  if (group == option_group::sampling) return "Sampling";
  if (group == option_group::labels) return "Mixtures, partitions and global batches";
  return group == option_group::shapes ? "Shapes and loss weights" : "Streaming";
}

template <class Value>
void read_setting(std::string_view text, Value& value) {
  parse_flag(text, value);
}

void read_setting(std::string_view text, std::vector<std::optional<double>>& budgets) {
  budgets.clear();
  for (const std::string_view part : split_list(text)) {
    std::optional<double>& budget = budgets.emplace_back();
    if (!part.empty()) parse_flag(part, budget);
    if (budget && *budget <= 0) {
      detail::throw_invalid_argument("a limit must be positive, got ", *budget,
                                     "; leave its place empty for no limit on that axis");
    }
  }
}

void read_setting(std::string_view text, cost_function& time_model) {
  row_time rows;
  const std::vector<std::string_view> parts = split_list(text);
  if (text != "linear" && parts.size() != 2) {
    detail::throw_invalid_argument("expected linear, or Q,X such as 30,0.5, got '", text, "'");
  }
  if (parts.size() == 2 && !parts[0].empty() && parts[0] != "inf") parse_flag(parts[0], rows.quadratic);
  if (parts.size() == 2) parse_flag(parts[1], rows.overhead);
  static_cast<void>(detail::options_of(rows));
  time_model = rows;
}

template <class Fields, class Value>
void declare_setting(flag_set& flags, const option_entry& entry, Fields& settings, Value Fields::* field) {
  if (*entry.help == '\0') return;
  flags.group(heading_of(entry.group));
  Value& target = settings.*field;
  if constexpr (std::same_as<Value, bool>) {
    const bool usual = Fields{}.*field;
    flags.add_toggle(toggle_name(entry, usual), entry.help, target, !usual);
    if (usual) flags.spell(entry.name, detail::concat(entry.name, " (", toggle_name(entry, usual), ')'));
  } else {
    flags.add_parsed(flag_name(entry.name), entry.value_name, entry.help,
                     [&target](std::string_view text) { read_setting(text, target); });
  }
}

}  // namespace

std::string toggle_name(const option_entry& entry, bool usual) {
  return flag_name(detail::concat(usual ? "no_" : "", entry.name));
}

std::string time_model_text(const row_time& rows) {
  return rows == row_time{}
             ? "linear"
             : detail::concat(rows.quadratic ? detail::concat(*rows.quadratic) : "inf", ',', rows.overhead);
}

void declare_limits(flag_set& flags, runtime_limits& limits) {
  detail::for_each_limit([&](const option_entry& entry, auto field) { declare_setting(flags, entry, limits, field); });
}

void declare_options(flag_set& flags, sampler_options& options, std::initializer_list<option_group> groups) {
  detail::for_each_option([&](const option_entry& entry, auto field) {
    if (std::ranges::count(groups, entry.group) > 0) declare_setting(flags, entry, options, field);
  });
}

void declare_epoch(flag_set& flags, std::int64_t& epoch) {
  flags.group("Sampling");
  flags.add_parsed("--epoch", "E", "The epoch to plan, from 0", [&epoch](std::string_view text) {
    // Half the range, so that the epoch after it, which `repeat` needs, exists too.
    constexpr std::int64_t last_epoch = std::int64_t{1} << 62U;
    parse_value(text, epoch);
    if (epoch < 0 || epoch > last_epoch) {
      detail::throw_invalid_argument("expected a whole number from 0 to ", last_epoch, ", got '", text, "'");
    }
  });
}

void declare_force(flag_set& flags, bool& force) {
  flags.add_toggle("--force", "Replace a file that is not an earlier output of the same kind", force);
}

void require_limit(runtime_limits& limits, const std::string& demo, bool packed) {
  const auto is_given = [](const auto& budget) { return budget.has_value(); };
  const bool per_axis = std::ranges::any_of(limits.max_padded_per_axis, is_given) ||
                        std::ranges::any_of(limits.max_total_per_axis, is_given);
  if (limits.max_padded || limits.max_total || limits.max_count || limits.max_cost || per_axis) {
    static_cast<void>(detail::limit_set_of(limits));  // Refuses a bad one before a long read.
    return;
  }
  if (demo.empty()) {
    detail::throw_invalid_argument(
        "no limit on a batch: give ",
        packed ? "--max-total B" : "--max-padded B (count x longest), --max-total B or --max-count N",
        ", with B in the unit of the lengths");
  }
  (packed ? limits.max_total : limits.max_padded) = find_distribution(demo).budget;
}

void plan_settings::declare(flag_set& flags) {
  declare_limits(flags, limits);
  declare_options(flags, options,
                  {option_group::sampling, option_group::shapes, option_group::labels, option_group::buffer});
  declare_epoch(flags, epoch);
}

std::vector<std::string> sampler_names() {
  std::vector<std::string> names;
  for (const detail::sampler_entry& entry : detail::sampler_table) {
    if (!detail::can(entry.kind, detail::takes_order)) names.emplace_back(entry.name);
  }
  names.emplace_back("streaming");
  return names;
}

void plan_settings::choose_sampler(std::string_view name) {
  static_cast<void>(detail::index_named(sampler_names(), name, "`sampler`"));
  kind = name == "streaming" ? std::nullopt : std::optional{parse_sampler_kind(name)};
}

}  // namespace snugbatch::cli
