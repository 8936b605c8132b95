#include "cli/reports/plan_report.hpp"

#include <algorithm>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {

std::string describe_policies(const figures& result) {
  return detail::concat(counted(result.fillers, "filler"), ", ", with_commas(result.skipped), " skipped, ",
                        with_commas(result.dropped), " dropped, ", with_commas(result.alone), " alone");
}

std::string describe_promises(const figures& result) {
  return detail::concat(with_commas(result.over_budget), " over budget, ", with_commas(result.missing), " missing, ",
                        with_commas(result.duplicated), " duplicated, ", counted(result.ragged_steps, "ragged step"));
}

std::string plan_report_text(const figures& result) {
  using detail::concat;
  const std::vector<std::vector<std::string>> rows{
      {"steps", with_commas(result.steps),
       concat("no plan has fewer than ", with_commas(result.fewest_steps), "; ",
              counted(result.batches, "batch", "batches"))},
      {"waste", percent(result.waste), "of GPU time goes to padding and waiting, with time as " + result.time_model},
      {"padding", percent(result.padding), "of the batches' cost is not real length"},
      {"idle", percent(result.idle), "of GPU time is spent waiting for the step's slowest batch"},
      {"repeat", percent(result.repeat), "of batch-mates meet again next epoch"},
      {"drift", fixed(result.drift, 2), "how far mean length strays along the epoch; under 2 is well mixed"},
      {"peak", percent(result.peak), "of the budget is used by the fullest batch"},
      {"checks", describe_promises(result)},
      {"special", describe_policies(result)},
  };
  return text_table(rows, "lrl") + warning_lines(result.warnings);
}

void add_figures(json_object& json, const figures& result) {
  std::vector<std::string> warnings(result.warnings.size());
  std::ranges::transform(result.warnings, warnings.begin(), with_flag_names);
  json.add("samples", result.samples).add("batches", result.batches);
  json.add("steps", result.steps).add("fewest_steps", result.fewest_steps);
  json.add("padding", result.padding).add("idle", result.idle).add("waste", result.waste);
  json.add("repeat", result.repeat).add("drift", result.drift).add("peak", result.peak);
  json.add("over_budget", result.over_budget).add("missing", result.missing);
  json.add("duplicated", result.duplicated).add("ragged_steps", result.ragged_steps);
  json.add("fillers", result.fillers).add("skipped", result.skipped);
  json.add("dropped", result.dropped).add("alone", result.alone);
  json.add("time_model", result.time_model).add("warnings", warnings);
}

}  // namespace snugbatch::cli
