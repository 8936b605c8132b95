#include "cli/flags/snippets.hpp"

#include <map>
#include <vector>

#include "cli/output/json.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

using detail::concat;

struct spelt_setting {
  std::string name;
  std::string flag;
  std::string python;
  std::string cpp;
  bool for_streams = false;
};

/// One value in all three languages; `flag` gets the value alone.
template <class Value>
spelt_setting spelt(const Value& value) {
  const std::string text = detail::text_of(value);
  const std::string quoted = concat('"', text, '"');
  if constexpr (std::same_as<Value, bool>) {
    return {"", "", value ? "True" : "False", value ? "true" : "false"};
  } else if constexpr (detail::named_choice<Value>) {
    return {"", text, quoted, concat("sb::", detail::choice_names<Value>::type, "::", text)};
  } else if constexpr (std::same_as<Value, bucket_policy>) {
    return {"", text, quoted, concat("sb::bucket_policy::parse(", quoted, ')')};
  } else {
    const bool needs_suffix = std::same_as<Value, std::uint64_t> && text.size() > 18;
    return {"", text, text, needs_suffix ? text + 'U' : text};
  }
}

/// The only function that a flag can give is a `row_time`.
spelt_setting spelt(const cost_function& time_model) {
  const row_time rows = *detail::as_row_time(time_model);
  const std::string parts = concat('(', rows.quadratic ? concat(*rows.quadratic) : "None", ", ", rows.overhead,
                                   rows.fixed ? concat(", ", *rows.fixed) : "", ')');
  return {"", time_model_text(rows), rows == row_time{} ? "\"linear\"" : parts, ""};
}

spelt_setting spelt(const budget_ramp& ramp) {
  const std::string parts = concat(ramp.start, ", ", ramp.updates);
  return {"", ramp.to_string(), '(' + parts + ')', '{' + parts + '}'};
}

/// Labels are users' text. A JSON string means the same in Python and in C++.
spelt_setting spelt(const std::map<std::string, double>& shares) {
  std::vector<std::string> python;
  std::vector<std::string> cpp;
  for (const auto& [label, share] : shares) {
    const std::string literal = json(label).dump(-1, ' ', false, json::error_handler_t::replace);
    python.push_back(concat(literal, ": ", share));
    cpp.push_back(concat('{', literal, ", ", share, '}'));
  }
  return {"", shell_quoted(detail::text_of(shares)), '{' + join(python, ", ") + '}', '{' + join(cpp, ", ") + '}'};
}

template <class Value>
spelt_setting spelt(const std::optional<Value>& value) {
  return value ? spelt(*value) : spelt_setting{"", "", "None", ""};
}

template <class Value>
spelt_setting spelt(const std::vector<Value>& values) {
  std::vector<std::string> python;
  for (const Value& value : values) python.push_back(spelt(value).python);
  return {"", detail::text_of(values), '[' + join(python, ", ") + ']', '{' + join(python, ", ") + '}'};
}

template <class Fields, class Value>
void add_if_set(std::vector<spelt_setting>& all, const detail::option_entry& entry, const Fields& given,
                Value Fields::* field) {
  if (!detail::is_set(given, field)) return;
  spelt_setting& added = all.emplace_back(spelt(given.*field));
  added.name = entry.name;
  added.for_streams = entry.group >= detail::option_group::buffer;
  if constexpr (std::same_as<Value, bool>) {
    added.flag = toggle_name(entry, Fields{}.*field);
  } else {
    added.flag = concat(flag_name(entry.name), ' ', added.flag);
  }
}

/// In the order of the fields, which designated initialisers must keep.
std::vector<spelt_setting> spelt_options(const sampler_options& options) {
  std::vector<spelt_setting> all;
  detail::for_each_option([&](const detail::option_entry& entry, auto field) {
    // Each column of labels is the field beside these. Their flags are the input's.
    const std::string_view name = entry.name;
    if (name == "partition_by" && options.partition) all.push_back({"partition", "", "labels", "labels"});
    if (name == "proportions" && options.source_labels) all.push_back({"source_labels", "", "sources", "sources"});
    add_if_set(all, entry, options, field);
    if (name == "update_samples" && options.keep_apart) all.push_back({"keep_apart", "", "groups", "groups"});
  });
  return all;
}

std::vector<spelt_setting> spelt_settings(const plan_settings& settings) {
  std::vector<spelt_setting> all;
  detail::for_each_limit(
      [&](const detail::option_entry& entry, auto field) { add_if_set(all, entry, settings.limits, field); });
  for (spelt_setting& option : spelt_options(settings.options)) all.push_back(std::move(option));
  return all;
}

std::string cpp_limits(const runtime_limits& limits) {
  const auto fields_of = [](std::optional<double> quadratic, double overhead) {
    std::vector<std::string> fields;
    if (quadratic) fields.push_back(concat(".quadratic = ", *quadratic));
    if (overhead != 0) fields.push_back(concat(".overhead = ", overhead));
    return fields;
  };
  const std::vector<std::string> first_axis = fields_of(limits.quadratic, limits.overhead);
  const auto call = [](const char* function, double budget, const std::vector<std::string>& fields) {
    return concat("sb::", function, '(', budget, fields.empty() ? "" : ", {" + join(fields, ", ") + '}', ')');
  };
  std::vector<std::string> terms;
  if (limits.max_padded) terms.push_back(call("max_padded", *limits.max_padded, first_axis));
  if (limits.max_total) terms.push_back(call("max_total", *limits.max_total, first_axis));
  if (limits.max_count) terms.push_back(concat("sb::max_count(", *limits.max_count, ')'));
  for (const auto& [function, budgets] :
       {std::pair{"max_padded", limits.max_padded_per_axis}, {"max_total", limits.max_total_per_axis}}) {
    for (std::size_t axis = 0; axis < budgets.size(); ++axis) {
      std::vector<std::string> fields = axis == 0 ? first_axis : std::vector<std::string>{};
      fields.push_back(concat(".axis = ", axis));
      if (const auto budget = budgets[axis]) terms.push_back(call(function, *budget, fields));
    }
  }
  if (const row_time* rows = detail::as_row_time(limits.time_model)) {
    std::vector<std::string> fields = fields_of(rows->quadratic, rows->overhead);
    if (rows->fixed) fields.push_back(concat(".fixed = ", *rows->fixed));
    terms.push_back(concat("sb::balance_by(sb::row_time{", join(fields, ", "), "})"));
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
  if (!input.measuring.tokenizer.empty()) words.push_back("--tokenizer " + shell_quoted(input.measuring.tokenizer));
  if (input.cut_long) words.push_back(concat("--cut-long ", *input.cut_long));
  if (!options.weight_field.empty()) words.push_back("--weight-field " + shell_quoted(options.weight_field));
  if (!input.source_field.empty()) words.push_back("--source-field " + shell_quoted(input.source_field));
  if (!input.partition_field.empty()) words.push_back("--partition-field " + shell_quoted(input.partition_field));
  if (!input.keep_apart_field.empty()) words.push_back("--keep-apart " + shell_quoted(input.keep_apart_field));
  return join(words, " ");
}

}  // namespace

std::string flags_of(const plan_settings& settings) {
  std::vector<std::string> words;
  if (settings.kind != sampler_kind::bucketing) words.push_back("--sampler " + settings.sampler_name());
  for (const spelt_setting& setting : spelt_settings(settings)) {
    if (!setting.flag.empty()) words.push_back(setting.flag);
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
    if (setting.name != "world_size" && !setting.for_streams)
      keywords += concat(", ", setting.name, '=', setting.python);
  }
  return concat(
      "import snugbatch\nfrom torch.utils.data import DataLoader\n\n",
      "# The rank and the world size come from torch.distributed or the environment.\n",
      "sampler = snugbatch.BatchSampler(lengths", keywords, ")\n", "\n\ndef collate_batch(batch):\n",
      "    return collate(batch), batch.loss_scale, batch.ends_update\n\n\n",
      "loader = DataLoader(snugbatch.BatchDataset(dataset), batch_sampler=sampler, collate_fn=collate_batch)\n",
      "\n\ndef train(epochs):\n", "    for epoch in range(sampler.epoch, epochs):\n",
      "        sampler.set_epoch(epoch)\n", "        for inputs, loss_scale, ends_update in loader:\n",
      "            (mean_loss(inputs) * loss_scale).backward()\n", "            if ends_update:\n",
      "                optimizer.step()\n", "                optimizer.zero_grad()");
}

std::string cpp_snippet(const plan_settings& settings, bool weighted) {
  std::vector<std::string> fields;
  for (const spelt_setting& option : spelt_options(settings.options)) {
    if (!option.for_streams) fields.push_back(concat('.', option.name, " = ", option.cpp));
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
