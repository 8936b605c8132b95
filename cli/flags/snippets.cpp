#include "cli/flags/snippets.hpp"

#include <algorithm>
#include <vector>

#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

using detail::concat;

struct spelt_setting {
  std::string name;
  std::string flag;
  std::string python;
  std::string cpp;
};

std::string flag_with(std::string name, std::string_view value) {
  std::ranges::replace(name, '_', '-');
  return concat("--", name, value.empty() ? "" : " ", value);
}

template <class Number>
spelt_setting spelt_number(const char* name, Number value) {
  const std::string text = concat(value);
  const bool needs_suffix = std::same_as<Number, std::uint64_t> && text.size() > 18;
  return {name, flag_with(name, text), text, needs_suffix ? text + 'U' : text};
}

spelt_setting spelt_choice(const char* name, const char* type, const std::string& value) {
  return {name, flag_with(name, value), concat('"', value, '"'), concat("sb::", type, "::", value)};
}

std::vector<spelt_setting> spelt_limits(const runtime_limits& limits) {
  std::vector<spelt_setting> all;
  if (limits.max_padded) all.push_back(spelt_number("max_padded", *limits.max_padded));
  if (limits.max_total) all.push_back(spelt_number("max_total", *limits.max_total));
  if (limits.max_count) all.push_back(spelt_number("max_count", *limits.max_count));
  if (!limits.max_padded_per_axis.empty()) {
    std::vector<std::string> flag;
    std::vector<std::string> python;
    for (const auto& budget : limits.max_padded_per_axis) {
      flag.push_back(budget ? concat(*budget) : "");
      python.push_back(budget ? flag.back() : "None");
    }
    const char* name = "max_padded_per_axis";
    all.push_back({name, flag_with(name, join(flag, ",")), '[' + join(python, ", ") + ']', ""});
  }
  if (limits.quadratic) all.push_back(spelt_number("quadratic", *limits.quadratic));
  if (limits.overhead != 0) all.push_back(spelt_number("overhead", limits.overhead));
  return all;
}

/// In the order of the fields, which designated initialisers must keep.
std::vector<spelt_setting> spelt_options(const sampler_options& options) {
  const sampler_options usual;
  std::vector<spelt_setting> all;
  const auto add_if_changed = [&](const char* name, auto sampler_options::* field) {
    if (options.*field != usual.*field) all.push_back(spelt_number(name, options.*field));
  };
  const auto add_if_set = [&](const char* name, const auto& value) {
    if (value) all.push_back(spelt_number(name, *value));
  };
  add_if_changed("world_size", &sampler_options::world_size);
  add_if_changed("seed", &sampler_options::seed);
  if (!options.shuffle) all.push_back({"shuffle", "--no-shuffle", "False", "false"});
  if (!options.buckets.optimised()) {
    const std::string policy = options.buckets.to_string();
    all.push_back(
        {"buckets", "--buckets " + policy, '"' + policy + '"', "sb::bucket_policy::parse(\"" + policy + "\")"});
  }
  add_if_set("max_repeat", options.max_repeat);
  if (options.oversize != usual.oversize) {
    all.push_back(spelt_choice("oversize", "oversize_policy", to_string(options.oversize)));
  }
  if (options.tail != usual.tail) all.push_back(spelt_choice("tail", "tail_policy", to_string(options.tail)));
  add_if_changed("accumulate", &sampler_options::accumulate);
  add_if_changed("size_multiple", &sampler_options::size_multiple);
  add_if_set("length_multiple", options.length_multiple);
  add_if_set("max_shapes", options.max_shapes);
  if (options.worst_first) all.push_back({"worst_first", "--worst-first", "True", "true"});
  if (options.weight != usual.weight) all.push_back(spelt_choice("weight", "weight_by", to_string(options.weight)));
  add_if_changed("weight_axis", &sampler_options::weight_axis);
  return all;
}

std::vector<spelt_setting> spelt_settings(const plan_settings& settings) {
  std::vector<spelt_setting> all = spelt_limits(settings.limits);
  for (spelt_setting& option : spelt_options(settings.options)) all.push_back(std::move(option));
  return all;
}

std::string cpp_limits(const runtime_limits& limits) {
  std::vector<std::string> first_axis;
  if (limits.quadratic) first_axis.push_back(concat(".quadratic = ", *limits.quadratic));
  if (limits.overhead != 0) first_axis.push_back(concat(".overhead = ", limits.overhead));
  const auto call = [](const char* function, double budget, const std::vector<std::string>& fields) {
    return concat("sb::", function, '(', budget, fields.empty() ? "" : ", {" + join(fields, ", ") + '}', ')');
  };
  std::vector<std::string> terms;
  if (limits.max_padded) terms.push_back(call("max_padded", *limits.max_padded, first_axis));
  if (limits.max_total) terms.push_back(call("max_total", *limits.max_total, first_axis));
  if (limits.max_count) terms.push_back(concat("sb::max_count(", *limits.max_count, ')'));
  for (std::size_t axis = 0; axis < limits.max_padded_per_axis.size(); ++axis) {
    std::vector<std::string> fields = axis == 0 ? first_axis : std::vector<std::string>{};
    fields.push_back(concat(".axis = ", axis));
    if (const auto budget = limits.max_padded_per_axis[axis]) terms.push_back(call("max_padded", *budget, fields));
  }
  return join(terms, " && ");
}

std::string input_arguments(const input_flags& input) {
  std::vector<std::string> words;
  for (const std::string& file : input.files) {
    words.push_back(shell_quoted(file.starts_with('-') && file != "-" ? "./" + file : file));
  }
  if (!input.demo.empty()) words.push_back("--demo " + input.demo);
  const io::read_options& options = input.options;
  for (const std::string& field : options.fields) words.push_back("--field " + shell_quoted(field));
  if (!input.format_name.empty()) words.push_back("--format " + input.format_name);
  if (options.decimal != io::decimal_mark::automatic) {
    words.emplace_back(options.decimal == io::decimal_mark::comma ? "--decimal comma" : "--decimal point");
  }
  if (!options.weight_field.empty()) words.push_back("--weight-field " + shell_quoted(options.weight_field));
  return join(words, " ");
}

}  // namespace

std::string flags_of(const plan_settings& settings) {
  std::vector<std::string> words;
  if (settings.kind != sampler_kind::bucketing) words.push_back("--sampler " + settings.sampler_name());
  if (settings.options.packing) words.emplace_back("--packing");
  for (const spelt_setting& setting : spelt_settings(settings)) words.push_back(setting.flag);
  if (settings.options.buffer_size != sampler_options{}.buffer_size) {
    words.push_back(concat("--buffer-size ", settings.options.buffer_size));
  }
  if (settings.epoch != 0) words.push_back(concat("--epoch ", settings.epoch));
  return join(words, " ");
}

std::string command_snippet(const input_flags& input, const plan_settings& settings) {
  return concat("snugbatch plan ", input_arguments(input), ' ', flags_of(settings), " --output plan.jsonl");
}

std::string python_snippet(const plan_settings& settings, bool weighted) {
  std::string keywords = weighted ? ", weights=weights" : "";
  for (const spelt_setting& setting : spelt_settings(settings)) {
    if (setting.name != "world_size") keywords += concat(", ", setting.name, '=', setting.python);
  }
  return concat("import snugbatch\nfrom torch.utils.data import DataLoader\n\n",
                "# The rank and the world size come from torch.distributed or the environment.\n",
                "sampler = snugbatch.BatchSampler(lengths", keywords, ")\n",
                "loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=collate)\n",
                "sampler.set_epoch(epoch)  # Before each pass.");
}

std::string cpp_snippet(const plan_settings& settings, bool weighted) {
  std::vector<std::string> fields;
  for (const spelt_setting& option : spelt_options(settings.options)) {
    fields.push_back(concat('.', option.name, " = ", option.cpp));
  }
  return concat("#include <snugbatch/snugbatch.hpp>\nnamespace sb = snugbatch;\n\n",
                weighted ? "// Give each of the lengths its loss weight with sb::sample_lengths::with_weight.\n" : "",
                "const auto limits = ", cpp_limits(settings.limits), ";\n",
                "const sb::bucketing_sampler sampler{lengths, limits",
                fields.empty() ? "" : ", {" + join(fields, ", ") + '}', "};\n",
                "for (const auto& batch : sampler.epoch(epoch) | sb::views::for_rank(rank)) {\n",
                "  train(batch.indices(), batch.loss_scale());\n}");
}

}  // namespace snugbatch::cli
