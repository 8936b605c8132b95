#include <algorithm>

#include "cli/flags/settings.hpp"
#include "cli/output/html.hpp"
#include "cli/output/text.hpp"
#include "cli/reports/cluster_report.hpp"

namespace snugbatch::cli {
namespace {

using cluster::detail::ratio;
using detail::concat;
using html_rows = std::vector<std::vector<html>>;

constexpr std::size_t most_drawn_micro_batches = 32;
constexpr double most_drawn_stages = 64;

constexpr std::string_view cluster_style = R"(
h3 { margin-top: 18px; overflow-wrap: anywhere; }
h3 + .lead { margin: 0 0 4px; font-size: 13px; }
#steps th:first-child { width: 20%; }
#steps thead th:last-child { width: 50%; }
#epoch td:has(.bar) { width: 24%; }
b { color: var(--mark); }
.forward { background: #8fb8ee; fill: #8fb8ee; }
.backward { background: #2f6fc4; fill: #2f6fc4; }
.timeline { width: calc(100% - 60px); margin-left: 60px; overflow: visible; }
.timeline rect { stroke: var(--card); stroke-width: 0.5; }
.gap { background: color-mix(in srgb, var(--bubble) 25%, var(--card)); fill: var(--bubble); fill-opacity: 0.25; }
)";

html captioned(const std::string& heading, const std::string& lead, const html& content) {
  return html::format(R"(<h3>{}</h3><p class="lead">{}</p>{})", heading, lead, content);
}

std::vector<bar_part> step_parts(double work, double bubble, double communication) {
  return {{"real", "work", work},
          {"bubble", "bubble and transfers", bubble},
          {"communication", "all-reduce", communication}};
}

html step_table(const cluster::sweep_point& point) {
  double longest_ms = 0;
  for (const auto& row : point.rows) longest_ms = std::max(longest_ms, row.step_ms.value_or(0));
  html_rows rows;
  for (std::size_t i = 0; i < point.rows.size(); ++i) {
    const auto& row = point.rows[i];
    const html label = strategy_label(row.plan);
    if (row.reason) {
      rows.push_back({label, concat(to_string(row.status), ": ", *row.reason)});
      continue;
    }
    const double busy_ms = *row.compute_ms * row.utilization.value_or(1);
    rows.push_back({i == point.winner && point.rows.size() > 1 ? html::format("<b>{}</b>", label) : label,
                    rounded(*row.step_ms, 4), percent(*row.efficiency),
                    stacked_bar(step_parts(busy_ms / longest_ms, (*row.compute_ms - busy_ms) / longest_ms,
                                           *row.exposed_allreduce_ms / longest_ms))});
  }
  return html_table(std::vector<html>{"strategy", "step, ms", "efficiency", ""}, rows);
}

html steps_section(const cluster_report& report) {
  html content = legend(step_parts(0, 0, 0));
  for (const auto& point : report.points) {
    content += captioned("Global batch " + with_commas(point.global_batch),
                         report.is_sweep ? sweep_verdict(point) + '.' : "", step_table(point));
  }
  return section("steps", report.is_sweep ? "Which strategy wins where" : "One step",
                 "A step in which all samples cost the same. A shorter bar is faster.", content);
}

std::vector<bar_part> epoch_bar(const cluster::epoch_prediction& epoch, double full_hours) {
  std::vector<bar_part> parts;
  for (const auto& part : epoch_parts) {
    parts.push_back({std::string{part.colour}, std::string{part.label}, ratio(epoch.*part.hours, full_hours)});
  }
  return parts;
}

html epoch_table(const cluster::sampler_comparison& comparison, double longest_hours) {
  if (comparison.samplers.empty()) return {};
  std::vector<html> headings{"sampler", "hours", ""};
  for (const auto& part : epoch_parts) headings.emplace_back(part.label);
  headings.emplace_back("samples an update");
  html_rows rows;
  for (const auto& [sampler, epoch, refusal] : comparison.samplers) {
    if (!epoch) {
      rows.push_back({sampler, with_flag_names(*refusal)});
      continue;
    }
    rows.push_back({sampler, hours_text(epoch->hours, comparison), stacked_bar(epoch_bar(*epoch, longest_hours))});
    for (const auto& part : epoch_parts) rows.back().emplace_back(hours_text((*epoch).*part.hours, comparison));
    rows.back().emplace_back(samples_an_update(*epoch));
  }
  return html_table(headings, rows);
}

html epoch_section(const cluster_report& report) {
  double longest_hours = 0;
  for (const auto& comparison : report.epochs) {
    for (const auto& each : comparison.samplers)
      longest_hours = std::max(longest_hours, each.epoch ? each.epoch->hours : 0);
  }
  html content = legend(epoch_bar({}, 0));
  for (const auto& comparison : report.epochs) {
    content += captioned(strategy_label(comparison.plan), epoch_conditions(comparison),
                         epoch_table(comparison, longest_hours));
  }
  return section("epoch", "Where an epoch's hours go", concat(epoch_introduction(report), ' ', epoch_verdict(report)),
                 content);
}

struct timeline {
  std::string title;
  std::string caption;
  cluster::pipeline_run run;
  double allreduce_ms = 0;

  [[nodiscard]] double end_ms() const { return run.compute_ms + allreduce_ms; }
};

/// One replica's update, cut down to `most_drawn_micro_batches` where `loads` has more or `count` says so.
timeline simulate(std::string title, const cluster::configuration& config, std::vector<cluster::batch_load> loads,
                  double count, cluster::schedule_kind schedule, const std::vector<double>& slowdowns) {
  loads.resize(std::min(loads.size(), most_drawn_micro_batches));
  auto stages = cluster::stage_work_of(config, loads);
  for (std::size_t s = 0; s < std::min(stages.size(), slowdowns.size()); ++s) stages[s].slowdown = slowdowns[s];
  timeline drawn{std::move(title), counted(std::ssize(loads), "micro-batch"),
                 cluster::simulate_pipeline(stages, schedule), cluster::allreduce_of(config).total_ms};
  if (count != static_cast<double>(loads.size())) drawn.caption += concat(" (in place of ", rounded(count, 5), ')');
  drawn.caption += concat(
      " in ", rounded(drawn.end_ms(), 4), " ms. The stages are busy ", percent(drawn.run.utilization),
      " of the time before the all-reduce, and the first holds up to ", drawn.run.peak_in_flight.front(), " at once.");
  return drawn;
}

html timeline_chart(const timeline& drawn, double full_ms) {
  const std::size_t stages = drawn.run.peak_in_flight.size();
  const double pitch = stages <= 8 ? 24 : 14;
  const auto top_of = [pitch](std::size_t stage) { return pitch * static_cast<double>(stage); };
  const auto box = [&](const char* colour, std::size_t stage, double start_ms, double end_ms, const std::string& name) {
    return svg_box(colour, ratio(start_ms, full_ms), ratio(end_ms - start_ms, full_ms), top_of(stage), pitch - 2,
                   concat(name, ": ", rounded(start_ms, 4), " to ", rounded(end_ms, 4), " ms"));
  };
  html shapes;
  for (std::size_t s = 0; s < stages; ++s) {
    shapes += svg_text("-5", top_of(s) + pitch / 2 + 3, "end", concat("stage ", s));
    shapes += box("gap", s, 0, drawn.run.compute_ms, "the pipeline");
    shapes += box("communication", s, drawn.run.compute_ms, drawn.end_ms(), "all-reduce");
  }
  for (const auto& task : drawn.run.tasks) {
    const char* pass = task.backward ? "backward" : "forward";
    shapes += box(pass, task.stage, task.start_ms, task.end_ms, concat(pass, ' ', task.micro_batch));
  }
  const double axis = top_of(stages) + 13;
  shapes += svg_text("0", axis, "start", "0") + svg_text("50%", axis, "middle", rounded(full_ms / 2, 4)) +
            svg_text("100%", axis, "end", rounded(full_ms, 4) + " ms");
  return html::format(R"(<svg class="timeline" height="{}" role="img" aria-label="{}">{}</svg>)", axis + 4,
                      drawn.caption, shapes);
}

bool can_draw(const cluster::configuration& config) {
  return config.strategy == cluster::strategy_kind::pipeline &&
         cluster::detail::lay_out(config).stages <= most_drawn_stages;
}

/// The first update of the first pipeline that runs, from bucketing and from random batches.
std::vector<timeline> real_timelines(const cluster_report& report) {
  std::vector<timeline> all;
  for (std::size_t i = 0; i < report.epochs.size() && all.empty(); ++i) {
    const auto& comparison = report.epochs[i];
    const auto& config = report.candidates[i % report.candidates.size()];
    for (const auto& each : comparison.samplers) {
      if (!can_draw(config) || !each.epoch || (each.sampler != "bucketing" && each.sampler != "random")) continue;
      const auto& loads = each.epoch->first_update;
      all.push_back(
          simulate(concat(strategy_label(comparison.plan), ", ", to_string(report.timing.schedule), ", ", each.sampler),
                   config, loads, static_cast<double>(loads.size()), report.timing.schedule, report.timing.slowdowns));
    }
  }
  return all;
}

/// The first pipeline that runs, under both schedules.
std::vector<timeline> equal_timelines(const cluster_report& report) {
  for (const auto& point : report.points) {
    for (std::size_t i = 0; i < point.rows.size(); ++i) {
      const auto& row = point.rows[i];
      const auto& config = report.candidates[i];
      if (!row.micro_batches || !can_draw(config)) continue;
      const auto samples = static_cast<double>(config.model.min_batch);
      const auto count = static_cast<std::size_t>(std::min(*row.micro_batches, double{most_drawn_micro_batches}));
      std::vector<timeline> all;
      for (const auto schedule : {cluster::schedule_kind::gpipe, cluster::schedule_kind::one_f_one_b}) {
        all.push_back(simulate(
            concat(strategy_label(row.plan), ", ", to_string(schedule), ", global batch ", row.global_batch), config,
            std::vector<cluster::batch_load>(count, {samples, samples}), *row.micro_batches, schedule, {}));
      }
      return all;
    }
  }
  return {};
}

html timeline_section(const cluster_report& report) {
  const auto all = report.epochs.empty() ? equal_timelines(report) : real_timelines(report);
  if (all.empty()) {
    return section("timeline", "Pipeline timeline", "There is none: no pipeline of up to 64 stages was run.", {});
  }
  html content = legend(std::vector<bar_part>{
      {"forward", "forward"}, {"backward", "backward"}, {"gap", "waiting"}, {"communication", "all-reduce"}});
  const double full_ms = std::ranges::max_element(all, {}, &timeline::end_ms)->end_ms();
  for (const auto& drawn : all) content += captioned(drawn.title, drawn.caption, timeline_chart(drawn, full_ms));
  return section("timeline", "Pipeline timeline",
                 report.epochs.empty()
                     ? "One replica's step, simulated task by task, so it may differ from the formula above."
                     : "The first replica's first update, simulated task by task.",
                 content);
}

}  // namespace

std::string cluster_page(const cluster_report& report) {
  html body;
  for (const auto& warning : cluster_warnings(report)) body += html::format("<p><b>Warning: </b>{}.</p>", warning);
  if (!report.epochs.empty()) body += epoch_section(report);
  if (!report.points.empty()) body += steps_section(report);
  body += timeline_section(report);
  return html_page(cluster_title(report), cluster_caveat, body, cluster_style);
}

}  // namespace snugbatch::cli
