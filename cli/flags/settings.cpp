#include "cli/flags/settings.hpp"

#include <algorithm>

#include "cli/flags/flags.hpp"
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

void read_setting(std::string_view text, oversize_policy& policy) {
  if (text == "split" || text == "truncate") {
    detail::throw_invalid_argument("'", text, "' needs the samples, as a Loader has; to plan pieces, use --cut-long");
  }
  parse_flag(text, policy);
}

void read_setting(std::string_view text, cost_function& time_model) {
  row_time rows;
  const std::vector<std::string_view> parts = split_list(text);
  if (text != "linear" && parts.size() != 2 && parts.size() != 3) {
    detail::throw_invalid_argument("expected linear, or Q,X or Q,X,F such as 30,0.5,25, got '", text, "'");
  }
  if (parts.size() > 1 && !parts[0].empty() && parts[0] != "inf") parse_flag(parts[0], rows.quadratic);
  if (parts.size() > 1) parse_flag(parts[1], rows.overhead);
  if (parts.size() > 2) parse_flag(parts[2], rows.fixed);
  static_cast<void>(detail::options_of(rows));
  time_model = rows;
}

template <class Fields, class Value>
void declare_setting(CLI::App& parser, const option_entry& entry, Fields& settings, Value Fields::* field,
                     const char* heading = nullptr) {
  if (*entry.help == '\0') return;
  set_heading(parser, heading != nullptr ? heading : heading_of(entry.group));
  Value& target = settings.*field;
  if constexpr (std::same_as<Value, bool>) {
    const bool usual = Fields{}.*field;
    parser.add_flag_callback(toggle_name(entry, usual), [&target, usual] { target = !usual; }, entry.help);
  } else {
    add_parsed(parser, flag_name(entry.name), entry.value_name, entry.help,
               [&target](std::string_view text) { read_setting(text, target); });
  }
}

}  // namespace

std::string toggle_name(const option_entry& entry, bool usual) {
  return flag_name(detail::concat(usual ? "no_" : "", entry.name));
}

std::string time_model_text(const row_time& rows) {
  return rows == row_time{} ? "linear"
                            : detail::concat(rows.quadratic ? detail::concat(*rows.quadratic) : "inf", ',',
                                             rows.overhead, rows.fixed ? detail::concat(',', *rows.fixed) : "");
}

void declare_input(CLI::App& parser, input_flags& input) {
  set_heading(parser, "Input");
  add_parsed(parser, "FILE", "", "Lengths or manifests, gzipped or not, read in order; - is standard input",
             [&input](std::string_view path) { parse_value(path, input.files.emplace_back()); })
      ->expected(1, -1)
      ->allow_extra_args();
  add_parsed(parser, "--field", "NAME", "The column or JSON path of the length; repeat it for more axes",
             [&input](std::string_view text) { parse_value(text, input.options.fields.emplace_back()); });
  add_parsed(
      parser, "--format", "KIND", "auto (default), plain, kaldi, table, json, columns or records",
      [&input](std::string_view text) { input.options.format = io::parse_file_format(input.format_name = text); });
  add_parsed(parser, "--decimal", "MARK", "auto (default), point or comma",
             [&input](std::string_view text) { input.options.decimal = io::parse_decimal_mark(text); });
  add_parsed(parser, "--demo", "NAME", "Built-in lengths: read_speech, long_tailed, two_peaked or text",
             [&input](std::string_view text) { input.demo = find_distribution(text).name; });
  declare_tokenizer(parser, input);
  add_value(parser, "--cut-long", "LENGTH", "Split longer samples into pieces, which 'snugbatch lengths' then lists",
            input.cut_long);
}

void declare_tokenizer(CLI::App& parser, input_flags& input) {
  add_value(parser, "--tokenizer", "MODEL", "Count text or chats in this Hugging Face model's tokens",
            input.measuring.tokenizer);
}

void declare_limits(CLI::App& parser, runtime_limits& limits, const char* heading) {
  detail::for_each_limit(
      [&](const option_entry& entry, auto field) { declare_setting(parser, entry, limits, field, heading); });
}

void declare_options(CLI::App& parser, sampler_options& options, std::int64_t& epoch,
                     const std::vector<option_group>& groups) {
  detail::for_each_option([&](const option_entry& entry, auto field) {
    if (std::ranges::count(groups, entry.group) > 0) declare_setting(parser, entry, options, field);
  });
  set_heading(parser, "Sampling");
  add_parsed(parser, "--epoch", "E", "The epoch to plan, from 0", [&epoch](std::string_view text) {
    // Half the range, so that the epoch after it, which `repeat` needs, exists too.
    constexpr std::int64_t last_epoch = std::int64_t{1} << 62U;
    parse_value(text, epoch);
    if (epoch < 0 || epoch > last_epoch) {
      detail::throw_invalid_argument("expected a whole number from 0 to ", last_epoch, ", got '", text, "'");
    }
  });
}

void declare_planning(CLI::App& parser, input_flags& input, plan_settings& settings, bool streams) {
  std::vector groups{option_group::sampling, option_group::shapes, option_group::labels, option_group::buffer};
  if (streams) groups.push_back(option_group::streams);
  declare_input(parser, input);
  declare_limits(parser, settings.limits);
  declare_options(parser, settings.options, settings.epoch, groups);
  set_heading(parser, heading_of(option_group::shapes));
  add_value(parser, "--weight-field", "NAME", "A count for each sample that is its loss weight and costs nothing",
            input.options.weight_field);
  set_heading(parser, heading_of(option_group::labels));
  add_value(parser, "--source-field", "NAME", "The column or JSON path that names each sample's source",
            input.source_field);
  add_value(parser, "--partition-field", "NAME", "The column or JSON path of a label that no batch may mix",
            input.partition_field);
  add_value(parser, "--keep-apart", "NAME", "The column or JSON path of a label that no batch may hold twice",
            input.keep_apart_field);
}

void declare_output(CLI::App& parser, output_flags& output, const char* name, const char* value_name,
                    const char* help) {
  set_heading(parser, "Output");
  add_value(parser, name, value_name, help, output.path);
  parser.add_flag("--force", output.force, "Replace a file that is not an earlier output of the same kind");
  parser.add_flag("--json", output.json, "Print the report as one JSON object");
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

}  // namespace snugbatch::cli
