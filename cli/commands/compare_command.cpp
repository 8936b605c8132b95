#include <vector>

#include "cli/commands/command.hpp"
#include "cli/flags/snippets.hpp"
#include "cli/planning/scoring.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"
#include "cli/reports/report_page.hpp"

namespace snugbatch::cli {
namespace {

std::string comparison_text(const input_summary& summary, const std::vector<variant>& variants) {
  const variant& first = variants.front();
  std::vector<std::vector<std::string>> rows{{"sampler", "steps", "padding", "waiting", "waste", "attention",
                                              "overhead", "bias", "repeat", "drift", "time", ""}};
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
  const std::string advice = bias_advice(*first.result, first.settings, summary, mixed_among(variants));
  const std::string sentence = verdict(variants);
  return detail::concat(
      input_text(summary), "\nWith ", flags_of(first.settings), " (at least ",
      counted(first.result->fewest_steps, "step"), "):\n", text_table(rows, "lrrrrrrrrrrl"),
      "\nwaste: GPU time lost to padding and waiting. attention, overhead: the same if long rows, or many, take "
      "extra.\n",
      "bias: 0 if each update is a fair sample of the lengths. repeat: batch-mates met again next epoch.\n",
      "time: GPU time against the first row. ", time_models_text(variants), '\n', sources_text(*first.result),
      warning_lines(notices), sentence.empty() ? "" : '\n' + sentence + '\n', advice.empty() ? "" : advice + '\n');
}

std::string comparison_json(const input_summary& summary, const std::vector<variant>& variants) {
  json report{{"format", summary.format}, {"fields", summary.fields}, {"samples", summary.samples()}};
  report["imitations"] = json::array();
  for (const variant& each : variants) {
    if (each.imitated) {
      add_figures(report["imitations"].emplace_back(json{{"name", each.name}}), *each.result);
      continue;
    }
    json& row = report["variants"].emplace_back(json{{"name", each.name},
                                                     {"sampler", each.given ? "given" : each.settings.sampler_name()},
                                                     {"flags", each.given ? "" : flags_of(each.settings)}});
    if (each.result) {
      add_figures(row, *each.result);
    } else {
      row["refused"] = each.refusal;
    }
  }
  return json_line(report);
}

class compare_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    declare_planning(parser, input, settings_, false);
    set_heading(parser, "Plans made elsewhere");
    add_parsed(parser, "--plan", "PLAN.jsonl", "Show this plan too; repeat it for more",
               [this](std::string_view path) { parse_value(path, plans_.emplace_back().plan); });
    add_parsed(parser, "--next-plan", "PLAN.jsonl", "The next epoch of each --plan in turn, for repeat",
               [this](std::string_view path) {
                 if (next_plans_ == plans_.size())
                   detail::throw_invalid_argument("there is no --plan for '", path, "' to follow");
                 parse_value(path, plans_[next_plans_++].next);
               });
    declare_output(parser, output, "--html", "REPORT", "Also write one self-contained page with charts");
  }

  void run() override {
    require_limit(settings_.limits, input.demo);
    const std::vector<std::string> inputs = files_read(input, plans_);
    if (next_plans_ != 0 && next_plans_ != plans_.size()) {
      detail::throw_invalid_argument("there are ", plans_.size(), " of --plan and ", next_plans_,
                                     " of --next-plan; give one for each, or none");
    }
    const std::unique_ptr<output_file> page = output.open(inputs, replaces::a_page);
    io::manifest read = read_input(input);
    input.pass_labels(read, settings_.options);
    const input_summary summary = summarise(input, read);
    const std::vector<variant> variants = compare_samplers(read, summary, settings_, score_plans(read));
    if (page) page->write(report_page(input, summary, variants));
    finish(output.json ? comparison_json(summary, variants) : comparison_text(summary, variants), page.get());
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
  plan_settings settings_;
};

}  // namespace

std::unique_ptr<command> make_compare_command() { return std::make_unique<compare_command>(); }

}  // namespace snugbatch::cli
