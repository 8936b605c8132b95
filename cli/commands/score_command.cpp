#include <optional>
#include <vector>

#include "cli/commands/command.hpp"
#include "cli/planning/scoring.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"
#include "cli/reports/report_page.hpp"

namespace snugbatch::cli {
namespace {

class score_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    declare_input(parser, input);
    parser.get_option("FILE")->description("LENGTHS PLAN.jsonl [NEXT_PLAN.jsonl], gzipped or not; - is standard input");
    declare_limits(parser, settings_.limits);
    set_heading(parser, "Sampling");
    add_value(parser, "--world-size", "W", "GPUs, each with one batch a step (default: the plan's own)", world_size_);
    add_value(parser, "--accumulate", "K", "Steps in one optimiser update (default 1)", settings_.options.accumulate);
    add_value(parser, "--length-multiple", "L", "Lengths are padded up to a multiple of L",
              settings_.options.length_multiple);
    add_value(parser, "--rank-memory", "A,B,...", "Multiply each rank's budgets by its number",
              settings_.options.rank_memory);
    add_value(parser, "--rank-speed", "A,B,...", "Each rank's relative speed", settings_.options.rank_speed);
    declare_output(parser, output, "--html", "REPORT", "Also write a page that shows the plan beside our samplers");
  }

  void run() override {
    const plan_files files = take_plan_files();
    require_limit(settings_.limits, input.demo);
    const std::vector<std::string> inputs = files_read(input, {files});
    const std::unique_ptr<output_file> page = output.open(inputs, replaces::a_page);
    io::manifest read = read_input(input);
    const input_summary summary = summarise(input, read);
    const variant scored = score_files(read, files, settings_, world_size_);
    plan_settings ours = scored.settings;
    // The given plan was not refused for a sample that is over budget, so neither are ours.
    if (scored.result->over_budget + scored.result->missing > 0) ours.options.oversize = oversize_policy::alone;
    if (page) page->write(report_page(input, summary, compare_samplers(read, summary, ours, {scored})));
    finish(output.json ? json_report(summary, scored) : text_report(summary, scored), page.get());
  }

 private:
  [[nodiscard]] plan_files take_plan_files() {
    std::vector<std::string>& names = input.files;
    const std::size_t first = input.demo.empty() ? 1 : 0;
    if (names.size() <= first || names.size() > first + 2) {
      detail::throw_invalid_argument("expected the files ", first == 1 ? "LENGTHS " : "", "PLAN [NEXT_PLAN], got ",
                                     counted(std::ssize(names), "file"), "; see snugbatch score --help");
    }
    plan_files files{names[first], names.size() > first + 1 ? names.back() : ""};
    names.resize(first);
    return files;
  }

  [[nodiscard]] static std::string text_report(const input_summary& summary, const variant& scored) {
    return detail::concat(input_text(summary), '\n', printable(scored.name), " on ",
                          counted(scored.settings.options.world_size, "GPU"), ":\n",
                          plan_report_text(*scored.result, scored.settings, summary));
  }

  [[nodiscard]] static std::string json_report(const input_summary& summary, const variant& scored) {
    json report{{"plan", scored.name},
                {"world_size", scored.settings.options.world_size},
                {"format", summary.format},
                {"fields", summary.fields}};
    add_figures(report, *scored.result);
    return json_line(report);
  }

  plan_settings settings_;
  std::optional<std::int64_t> world_size_;
};

}  // namespace

std::unique_ptr<command> make_score_command() { return std::make_unique<score_command>(); }

}  // namespace snugbatch::cli
