#include <optional>
#include <vector>

#include "cli/commands/command.hpp"
#include "cli/flags/snippets.hpp"
#include "cli/input/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"
#include "cli/planning/scoring.hpp"
#include "cli/reports/bias_advice.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"
#include "cli/reports/report_page.hpp"

namespace snugbatch::cli {
namespace {

std::string comparison_text(const input_summary& input, const std::vector<variant>& variants) {
  const variant& first = variants.front();
  std::vector<std::vector<std::string>> rows{
      {"sampler", "steps", "padding", "idle", "waste", "attention", "overhead", "bias", "repeat", "drift", "time", ""}};
  std::vector<std::string> notices;
  for (const variant& each : variants) {
    if (!each.result) {
      rows.push_back({each.name, "refused: " + printable(each.refusal)});
      continue;
    }
    const figures& result = *each.result;
    rows.push_back({printable(each.name), with_commas(result.steps), percent(result.padding), percent(result.idle),
                    percent(result.waste), percent(result.waste_attention), percent(result.waste_overhead),
                    fixed(result.length_bias, 3), repeat_text(result), fixed(result.drift, 1),
                    fixed(relative_time(result, *first.result), 2) + 'x', each.note});
    for (std::string& notice : notices_of(each, first)) notices.push_back(std::move(notice));
  }
  const std::string advice = bias_advice(*first.result, first.settings, input);
  const std::string sentence = verdict(variants);
  return detail::concat(
      input_text(input), "\nWith ", flags_of(first.settings), " (at least ",
      counted(first.result->fewest_steps, "step"), "):\n", text_table(rows, "lrrrrrrrrrrl"),
      "\nwaste: GPU time lost to padding and waiting. attention, overhead: the same if long rows, or many, take "
      "extra.\n",
      "bias: 0 if each update is a fair sample of the lengths. repeat: batch-mates met again next epoch.\n",
      "time: GPU time against the first row. ", time_models_text(variants), '\n', sources_text(*first.result),
      warning_lines(notices), sentence.empty() ? "" : '\n' + sentence + '\n', advice.empty() ? "" : advice + '\n');
}

std::string comparison_json(const input_summary& input, const std::vector<variant>& variants) {
  std::vector<json_object> rows;
  for (const variant& each : variants) {
    json_object& row = rows.emplace_back();
    row.add("name", each.name).add("sampler", each.given ? "given" : each.settings.sampler_name());
    row.add("flags", each.given ? "" : flags_of(each.settings));
    if (each.result) {
      add_figures(row, *each.result);
    } else {
      row.add("refused", each.refusal);
    }
  }
  json_object json;
  add_input(json, input);
  return json.add("samples", input.samples()).add("variants", rows).text() + '\n';
}

class compare_command final : public command {
 public:
  void declare(flag_set& flags) override {
    input_.declare(flags);
    settings_.declare(flags);
    input_.declare_weights(flags);
    input_.declare_labels(flags);
    flags.group("Plans made elsewhere");
    flags.add_parsed("--plan", "PLAN.jsonl", "Show this plan too; repeat it for more",
                     [this](std::string_view path) { parse_value(path, plans_.emplace_back().plan); });
    flags.add_parsed("--next-plan", "PLAN.jsonl", "The next epoch of each --plan in turn, for repeat",
                     [this](std::string_view path) {
                       if (next_plans_ == plans_.size())
                         detail::throw_invalid_argument("there is no --plan for '", path, "' to follow");
                       parse_value(path, plans_[next_plans_++].next);
                     });
    flags.group("Output");
    flags.add("--html", "REPORT", "Also write one self-contained page with charts", html_path_);
    declare_force(flags, force_);
    flags.add_toggle("--json", "Print the comparison as one JSON object", json_);
  }

  void run() override {
    require_limit(settings_.limits, input_.demo);
    const std::vector<std::string> inputs = files_read(input_, plans_);
    std::optional<output_file> page;
    if (next_plans_ != 0 && next_plans_ != plans_.size()) {
      detail::throw_invalid_argument("there are ", plans_.size(), " of --plan and ", next_plans_,
                                     " of --next-plan; give one for each, or none");
    }
    open_page(page, html_path_, inputs, json_, force_);
    io::manifest read = read_input(input_);
    input_.pass_labels(read, settings_.options);
    const input_summary input = summarise(input_.name(), read);
    const std::vector<variant> given = score_plans(read);
    std::vector<variant> variants = compare_samplers(read, settings_);
    variants.insert(variants.begin() + 1, given.begin(), given.end());
    if (page) page->write(report_page(input_, input, variants));
    finish(json_ ? comparison_json(input, variants) : comparison_text(input, variants), page);
  }

 private:
  [[nodiscard]] std::vector<variant> score_plans(const io::manifest& read) const {
    std::vector<variant> rows;
    for (const plan_files& files : plans_) {
      const variant& row = rows.emplace_back(score_files(read, files, settings_, std::nullopt));
      if (row.settings.options.world_size == settings_.options.world_size) continue;
      detail::throw_invalid_argument(files.plan, " is for ", counted(row.settings.options.world_size, "rank"),
                                     ", but --world-size is ", settings_.options.world_size,
                                     "; make them the same, so that the rows compare");
    }
    return rows;
  }

  std::vector<plan_files> plans_;
  std::size_t next_plans_ = 0;
  input_flags input_;
  plan_settings settings_;
  std::string html_path_;
  bool json_ = false;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<command> make_compare_command() { return std::make_unique<compare_command>(); }

}  // namespace snugbatch::cli
