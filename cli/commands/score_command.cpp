#include <optional>
#include <vector>

#include "cli/commands/command.hpp"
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

class score_command final : public command {
 public:
  void declare(flag_set& flags) override {
    input_.declare(flags, "LENGTHS PLAN.jsonl [NEXT_PLAN.jsonl], gzipped or not; - is standard input");
    declare_limits(flags, settings_.limits);
    flags.group("Sampling");
    flags.add("--world-size", "W", "GPUs, each with one batch a step (default: the plan's own)", world_size_);
    flags.add("--accumulate", "K", "Steps in one optimiser update (default 1)", settings_.options.accumulate);
    flags.add("--length-multiple", "L", "Lengths are padded up to a multiple of L", settings_.options.length_multiple);
    flags.group("Output");
    flags.add("--html", "REPORT", "Also write a page that shows the plan beside our samplers", html_path_);
    declare_force(flags, force_);
    flags.add_toggle("--json", "Print the report as one JSON object", json_);
  }

  void run() override {
    const plan_files files = take_plan_files();
    require_limit(settings_.limits, input_.demo);
    const std::vector<std::string> inputs = files_read(input_, {files});
    std::optional<output_file> page;
    open_page(page, html_path_, inputs, json_, force_);
    io::manifest read = read_input(input_);
    const input_summary input = summarise(input_.name(), read);
    const variant scored = score_files(read, files, settings_, world_size_);
    if (page) page->write(report_page(input_, input, beside_ours(read, scored)));
    finish(json_ ? json_report(input, scored) : text_report(input, scored), page);
  }

 private:
  [[nodiscard]] plan_files take_plan_files() {
    std::vector<std::string>& names = input_.files;
    const std::size_t first = input_.demo.empty() ? 1 : 0;
    if (names.size() <= first || names.size() > first + 2) {
      detail::throw_invalid_argument("expected the files ", first == 1 ? "LENGTHS " : "", "PLAN [NEXT_PLAN], got ",
                                     counted(std::ssize(names), "file"), "; see snugbatch score --help");
    }
    plan_files files{names[first], names.size() > first + 1 ? names.back() : ""};
    names.resize(first);
    return files;
  }

  [[nodiscard]] static std::vector<variant> beside_ours(io::manifest& read, const variant& scored) {
    plan_settings ours = scored.settings;
    // The given plan was not refused for a sample that is over budget, so neither are ours.
    if (scored.result->over_budget + scored.result->missing > 0) ours.options.oversize = oversize_policy::alone;
    std::vector<variant> variants = compare_samplers(read, ours);
    variants.insert(variants.begin() + 1, scored);
    return variants;
  }

  [[nodiscard]] static std::string text_report(const input_summary& input, const variant& scored) {
    return detail::concat(input_text(input), '\n', printable(scored.name), " on ",
                          counted(scored.settings.options.world_size, "GPU"), ":\n",
                          plan_report_text(*scored.result, bias_advice(*scored.result, scored.settings, input)));
  }

  [[nodiscard]] static std::string json_report(const input_summary& input, const variant& scored) {
    json_object json;
    json.add("plan", scored.name).add("world_size", scored.settings.options.world_size);
    add_input(json, input);
    add_figures(json, *scored.result);
    return json.text() + '\n';
  }

  input_flags input_;
  plan_settings settings_;
  std::optional<std::int64_t> world_size_;
  std::string html_path_;
  bool json_ = false;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<command> make_score_command() { return std::make_unique<score_command>(); }

}  // namespace snugbatch::cli
