#include "cli/reports/report_page.hpp"

#include <algorithm>
#include <array>

#include "cli/flags/snippets.hpp"
#include "cli/output/html.hpp"
#include "cli/output/text.hpp"
#include "cli/reports/input_report.hpp"
#include "cli/reports/plan_report.hpp"
#include "cli/reports/report_charts.hpp"

namespace snugbatch::cli {
namespace {

using detail::concat;

constexpr std::string_view report_style = R"(
.verdict { margin: 0; font-size: 18px; }
:is(#time, #realism) tbody tr:first-child > * { font-weight: 700; }
#time th small { display: block; font-size: 12px; font-weight: 400; line-height: 1.2; white-space: normal; }
#time tbody th { min-width: 100px; }
.warnings { margin: 12px 0 0; padding-left: 18px; color: var(--muted); font-size: 13px; }
figure { margin: 0 0 12px; }
figcaption { font-size: 14px; }
.panels { display: grid; grid-template-columns: 1fr 1fr; gap: 0 28px; }
line.grid { stroke: var(--line); }
line.edge { stroke: var(--mark); }
line.cut { stroke: var(--card); stroke-width: .6; }
line.leader { stroke: var(--muted); stroke-width: .7; }
.legend i.edge { width: 2px; background: var(--mark); }
.point { fill: var(--real); stroke: var(--card); }
svg text.name { fill: var(--ink); paint-order: stroke; stroke: var(--card); stroke-width: 3px; }
svg .point.marked, svg text.marked { fill: var(--mark); font-weight: 700; }
.narrow { display: none; }
@media (max-width: 800px) {
  .wide, #time tr > :is(:nth-child(4), :nth-child(5), :nth-child(7)), #time th small { display: none; }
  .narrow { display: block; max-width: 460px; }
  .panels { grid-template-columns: 1fr; }
  #time tbody th, #realism th { min-width: 0; white-space: normal; overflow-wrap: anywhere; }
  td:has(.bar) { width: 30%; min-width: 60px; }
}
@media (max-width: 370px) {
  #time tr > :nth-child(8) { display: none; }
}
)";

std::array<bar_part, 3> time_parts(const figures& result) {
  // `padding` is a share of the batches' cost; here all three are shares of the GPUs' time, so that they add up.
  return {{{"real", "real", 1 - result.waste},
           {"padding", "padding", result.waste - result.idle},
           {"idle", "waiting", result.idle}}};
}

html time_section(const std::vector<variant>& variants) {
  const figures& base = *variants.front().result;
  const std::array<html, 8> headings{"Sampler", "", "Waste", "Padding", "Waiting", "Repeat", "Steps", "Time"};
  std::vector<std::vector<html>> rows;
  html warnings;
  for (const variant& each : variants) {
    const html name = each.note.empty() ? html{each.name} : html::format("{}<small>{}</small>", each.name, each.note);
    if (!each.result) {
      rows.push_back({name, "Refused: " + each.refusal});
      continue;
    }
    const figures& result = *each.result;
    rows.push_back({name, stacked_bar(time_parts(result)), percent(result.waste),
                    percent(std::max(result.waste - result.idle, 0.0)), percent(result.idle), repeat_text(result),
                    with_commas(result.steps), fixed(relative_time(result, base), 2) + "\u00d7"});
    for (const std::string& warning : notices_of(each, variants.front()))
      warnings += html::format("<li>{}</li>", warning);
  }
  return section(
      "time", "Where the GPU time goes",
      "Padding and waiting are shares of the GPUs' time, and waste is their sum. Time is against the first row. " +
          time_models_text(variants),
      legend(time_parts(base)) + html_table(headings, rows) +
          (warnings.markup().empty() ? warnings : html::format(R"(<ul class="warnings">{}</ul>)", warnings)));
}

html realism_section(const input_summary& input, const std::vector<variant>& variants) {
  const std::array<html, 5> headings{"Sampler", "Waste", "With attention", "With overhead", "Length bias"};
  std::vector<std::vector<html>> rows;
  for (const variant& each : variants) {
    if (!each.result) continue;
    const figures& result = *each.result;
    rows.push_back({each.name, percent(result.waste), percent(result.waste_attention), percent(result.waste_overhead),
                    fixed(result.length_bias, 3)});
  }
  const std::string advice =
      bias_advice(*variants.front().result, variants.front().settings, input, mixed_among(variants));
  return section(
      "realism", "Other models of time, and fair updates",
      "With attention, long rows take extra time; with an overhead, every row does. Length bias is 0 if each "
      "update is a fair sample of the lengths, and 1 if each holds one length.",
      html_table(headings, rows) + (advice.empty() ? html{} : html::format("<p>{}</p>", advice)));
}

html sources_section(const figures& result) {
  if (result.sources.empty()) return {};
  const std::array<html, 5> headings{"Source", "Samples", "Share", "Share of length", "Passes"};
  std::vector<std::vector<html>> rows;
  for (const source_figures& source : result.sources) {
    rows.push_back({printable(source.name), with_commas(source.samples), percent(source.share),
                    percent(source.length_share), fixed(source.passes, 2)});
  }
  return section("sources", "The mixture", "What one epoch draws from each source, and how often that goes through it.",
                 html_table(headings, rows));
}

html captioned_chart(const std::string& name, const html& remark, const html& chart) {
  return html::format("<figure><figcaption><b>{}</b> {}</figcaption>{}</figure>", name, remark, chart);
}

html lengths_section(const input_summary& input, const variant& first) {
  html charts;
  for (std::size_t axis = 0; axis < input.axes.size(); ++axis) {
    const auto edges = axis == 0 ? std::span{first.bucket_edges} : std::span<const double>{};
    charts += captioned_chart(input.fields.at(axis), describe_lengths(input.axes[axis]),
                              histogram_chart(input.axes[axis], edges));
  }
  const std::array<bar_part, 2> keys{{{"real", "samples"}, {"edge", "bucket edge"}}};
  return section("lengths", "Lengths and buckets",
                 "A batch is drawn from one bucket, and padded to its longest sample. Narrow buckets pad less; wide "
                 "ones mix more.",
                 legend(std::span{keys}.first(first.bucket_edges.empty() ? 1 : 2)) + charts);
}

html steps_section(const std::vector<variant>& variants) {
  std::vector<const variant*> drawn;
  double full_time = 0;
  for (const variant& each : variants) {
    if (each.first_steps.empty()) continue;
    drawn.push_back(&each);
    double time = 0;
    for (const drawn_step& step : each.first_steps) time += step.time;
    full_time = std::max(full_time, time);
  }
  html panels;
  for (const variant* each : drawn) {
    const html waste = html::format("<small>{} waste over the epoch</small>", percent(each->result->waste));
    panels += captioned_chart(each->name, waste, steps_chart(*each, full_time));
  }
  const std::int64_t ranks = variants.front().settings.options.world_size;
  const std::int64_t shown = drawn.empty() ? ranks : std::ssize(drawn.front()->first_steps.front().batches);
  return section(
      "steps", "The first steps, GPU by GPU",
      concat("A row is one GPU", shown < ranks ? concat(" (the first ", shown, " of ", with_commas(ranks), ')') : "",
             " and a block one sample, or a whole large batch. A step lasts as long as its slowest GPU."),
      legend(time_parts({})) + html::format(R"(<div class="panels">{}</div>)", panels));
}

html trade_off_section(const std::vector<variant>& variants) {
  return section("trade-off", "Waste against repeat",
                 "Lower left is better. Sorting pads least, but trains on the same batches in every epoch. Both axes "
                 "are stretched near zero.",
                 html::format(R"(<div class="wide">{}</div><div class="narrow">{}</div>)",
                              trade_off_chart(variants, 900), trade_off_chart(variants, 340)));
}

html settings_section(const input_flags& source, const variant& first) {
  const bool weighted = !source.options.weight_field.empty();
  return section("settings", "Settings to copy", "Each gives the batches of the first row.",
                 code_block("Python", python_snippet(first.settings, weighted)) +
                     code_block("C++", cpp_snippet(first.settings, weighted)) +
                     code_block("Command line", command_snippet(source, first.settings)));
}

}  // namespace

std::string report_page(const input_flags& source, const input_summary& input, const std::vector<variant>& variants) {
  const variant& first = variants.front();
  const std::string sentence =
      input.samples() > 0 ? verdict(variants) : "There are no samples, so there is nothing to compare.";
  html body = sentence.empty() ? html{} : html::format(R"(<p class="verdict">{}</p>)", sentence);
  if (input.samples() > 0) {
    body += time_section(variants) + realism_section(input, variants) + sources_section(*first.result) +
            lengths_section(input, first) + steps_section(variants) + trade_off_section(variants);
  }
  return html_page("Batching " + input.name.substr(input.name.rfind('/') + 1),
                   html::format("{}, with <code>{}</code>", describe_input(input), flags_of(first.settings)),
                   body + settings_section(source, first), report_style);
}

}  // namespace snugbatch::cli
