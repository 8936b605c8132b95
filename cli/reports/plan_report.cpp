#include "cli/reports/plan_report.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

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

std::array<double, 3> three_wastes(const figures& result) {
  return {result.waste, result.waste_attention, result.waste_overhead};
}

std::string waste_range(const figures& result) {
  const auto [least, most] = std::ranges::minmax(three_wastes(result));
  return percent(least) == percent(most) ? percent(most) : percent(least) + " to " + percent(most);
}

std::string repeat_text(const figures& result) { return std::isnan(result.repeat) ? "?" : percent(result.repeat); }

std::string sources_text(const figures& result) {
  constexpr std::size_t most_shown = 30;
  if (result.sources.empty()) return {};
  std::vector<std::vector<std::string>> rows{{"source", "samples", "share", "of length", "passes"}};
  for (const source_figures& source : std::span{result.sources}.first(std::min(result.sources.size(), most_shown))) {
    rows.push_back({printable(source.name), with_commas(source.samples), percent(source.share),
                    percent(source.length_share), fixed(source.passes, 2)});
  }
  const std::size_t more = result.sources.size() + 1 - rows.size();
  return '\n' + text_table(rows, "lrrrr") + (more > 0 ? detail::concat("and ", more, " more; --json lists all\n") : "");
}

std::string plan_report_text(const figures& result, const plan_settings& settings, const input_summary& input,
                             const figures* mixed) {
  using detail::concat;
  const std::string advice = bias_advice(result, settings, input, mixed);
  const std::vector<std::vector<std::string>> rows{
      {"steps", with_commas(result.steps),
       concat("no plan has fewer than ", with_commas(result.fewest_steps), "; ", counted(result.batches, "batch"),
              result.updates < result.steps ? ", " + counted(result.updates, "update") : "")},
      {"waste", percent(result.waste), "of GPU time goes to padding and waiting"},
      {"  time model", "", result.time_model},
      {"  attention", percent(result.waste_attention), "if long rows take extra time, as with attention"},
      {"  overhead", percent(result.waste_overhead), "if each row takes some time whatever its length"},
      {"padding", percent(result.padding), "of the batches' cost is not real length"},
      {"waiting", percent(result.idle), "of GPU time is spent waiting for the step's slowest batch"},
      {"repeat", repeat_text(result),
       std::isnan(result.repeat) ? "give the next epoch's plan too, to learn how many batch-mates meet again"
                                 : "of batch-mates meet again next epoch"},
      {"drift", fixed(result.drift, 2), "how far mean length strays along the epoch; under 2 is well mixed"},
      {"length bias", fixed(result.length_bias, 3),
       "0 if each update is a fair sample of the lengths, 1 if each holds one"},
      {"  in 8 updates", fixed(result.window_bias, 3),
       result.mixed_steps ? "the steps are mixed" : "the same over any 8 in a row"},
      {"peak", percent(result.peak), "of the budget is used by the fullest batch"},
      {"checks", describe_promises(result)},
      {"special", describe_policies(result)},
  };
  return text_table(rows, "lrl") + sources_text(result) + warning_lines(result.warnings) +
         (advice.empty() ? "" : '\n' + advice + '\n');
}

void add_figures(json& report, const figures& result) {
  detail::for_each_figure(result, [&](const char* name, const auto& value) { report[name] = value; });
  for (json& warning : report["warnings"]) warning = with_flag_names(warning.get<std::string>());
  json& sources = report["sources"] = json::array();
  for (const source_figures& source : result.sources) {
    json& row = sources.emplace_back();
    detail::for_each_figure(source, [&](const char* name, const auto& value) { row[name] = value; });
  }
}

}  // namespace snugbatch::cli
