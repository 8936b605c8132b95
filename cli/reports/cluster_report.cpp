#include "cli/reports/cluster_report.hpp"

#include <algorithm>
#include <cmath>

#include "cli/flags/settings.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

using detail::concat;
using text_rows = std::vector<std::vector<std::string>>;

std::string step_table(const cluster::step_prediction& row) {
  const std::string heading = concat(printable(strategy_label(row.plan)), ", global batch ", row.global_batch, ": ");
  if (row.reason) return concat(heading, to_string(row.status), "\n  ", printable(*row.reason), '\n');
  text_rows rows;
  const auto add = [&](const char* name, auto value, const char* remark) {
    if (value) rows.push_back({name, rounded(static_cast<double>(*value), 5), remark});
  };
  add("gpus_used", row.gpus_used, "");
  add("replicas", row.replicas, "copies of the model");
  add("replica_batch", row.replica_batch, "samples a step for each");
  add("accumulation_steps", row.accumulation_steps, "passes before the all-reduce");
  add("micro_batches", row.micro_batches, "");
  add("transfer_ms", row.transfer_ms, "one micro-batch from one stage to the next");
  add("compute_ms", row.compute_ms, "until the last backward pass ends");
  add("allreduce_ms", row.allreduce_ms, "summing the gradients");
  add("exposed_allreduce_ms", row.exposed_allreduce_ms, "the part of that which is not hidden");
  add("step_ms", row.step_ms, "compute and exposed all-reduce");
  add("speedup", row.speedup, "over one GPU");
  add("efficiency", row.efficiency, "speed-up for each GPU, idle ones included");
  add("utilization", row.utilization, "1 minus the bubble's share");
  add("nominal_efficiency", row.nominal_efficiency, "flatters a pipeline; compare by step_ms");
  return concat(heading, "ok\n", text_table(rows, "lrl"));
}

std::string sweep_table(const std::vector<cluster::sweep_point>& points) {
  text_rows rows{{"global batch"}};
  for (const auto& row : points.front().rows) rows.front().push_back(printable(strategy_label(row.plan)));
  std::string verdicts;
  for (const auto& point : points) {
    auto& cells = rows.emplace_back(1, with_commas(point.global_batch));
    for (std::size_t i = 0; i < point.rows.size(); ++i) {
      const auto& row = point.rows[i];
      cells.push_back(row.step_ms ? concat(i == point.winner ? "* " : "", rounded(*row.step_ms, 4), " (",
                                           percent(*row.efficiency), ')')
                                  : std::string{to_string(row.status)});
    }
    verdicts += concat("At ", cells.front(), ", ", printable(sweep_verdict(point)), ".\n");
  }
  for (std::size_t i = 0; i < points.front().rows.size(); ++i) {
    const auto last =
        std::find_if(points.rbegin(), points.rend(), [i](const auto& point) { return point.rows[i].reason; });
    if (last == points.rend()) continue;
    verdicts += printable(concat("At ", with_commas(last->global_batch), ", ", strategy_label(last->rows[i].plan),
                                 " cannot run: ", *last->rows[i].reason)) +
                ".\n";
  }
  return concat("Step time in ms (and efficiency); * marks the winner.\n",
                text_table(rows, std::string(rows.front().size(), 'r')), '\n', verdicts);
}

std::string epoch_table(const cluster::sampler_comparison& comparison) {
  std::string heading = printable(concat(strategy_label(comparison.plan), ": ", epoch_conditions(comparison))) + '\n';
  if (comparison.samplers.empty()) return heading;
  text_rows rows{{"sampler", "hours"}};
  for (const auto& part : epoch_parts) rows.front().emplace_back(part.label);
  rows.front().insert(rows.front().end(), {"updates", "samples each"});
  for (const auto& [sampler, epoch, refusal] : comparison.samplers) {
    auto& cells = rows.emplace_back(1, sampler);
    if (!epoch) {
      cells.push_back(printable(with_flag_names(*refusal)));
      continue;
    }
    cells.push_back(hours_text(epoch->hours, comparison));
    for (const auto& part : epoch_parts) cells.push_back(hours_text((*epoch).*part.hours, comparison));
    cells.insert(cells.end(), {with_commas(epoch->updates), samples_an_update(*epoch)});
  }
  return heading + text_table(rows, "lrrrrrrrr");
}

}  // namespace

std::string cluster_title(const cluster_report& report) {
  const auto& config = report.candidates.front();
  return detail::concat(config.model.name, " on ", config.nodes, " x ", config.gpus_per_node, " GPUs (",
                        config.server.name, ')');
}

std::string strategy_label(const std::optional<std::string>& plan) { return cluster::detail::label_of(plan); }

std::string sweep_verdict(const cluster::sweep_point& point) {
  return detail::concat(point.winner ? strategy_label(point.rows[*point.winner].plan) : "nothing",
                        " wins: ", point.reason);
}

std::string epoch_introduction(const cluster_report& report) {
  std::string text = detail::concat("Hours for one epoch of ", report.input_name, '.');
  const auto ran = std::ranges::find_if(report.epochs, [](const auto& each) { return !each.samplers.empty(); });
  if (ran == report.epochs.end()) return text;
  return detail::concat(text, " One profiled sample stands for a length of ",
                        rounded(ran->samplers.front().epoch->sample_length, 4),
                        report.timing.sample_length ? "." : ", the mean (set --sample-length).");
}

std::string epoch_conditions(const cluster::sampler_comparison& comparison) {
  if (comparison.reason) return detail::concat(to_string(comparison.status), ": ", *comparison.reason);
  std::string text = counted(comparison.samplers.front().epoch->replicas, "replica") + ", ";
  text += comparison.schedule ? detail::concat(counted(*comparison.accumulate, "micro-batch"), " an update under ",
                                               to_string(*comparison.schedule))
                              : counted(*comparison.accumulate, "batch") + " an update";
  if (comparison.max_padded) text += detail::concat(", --max-padded ", rounded(*comparison.max_padded, 4));
  if (comparison.global_batch) text += detail::concat(", aiming at a global batch of ", *comparison.global_batch);
  return text;
}

std::string epoch_verdict(const cluster_report& report) {
  const cluster::sampler_comparison* best = nullptr;
  const auto hours = [](const cluster::sampler_comparison& each) { return each.samplers.front().epoch->hours; };
  for (std::size_t i = 0; i < report.epochs.size(); ++i) {
    const auto& each = report.epochs[i];
    if (each.samplers.empty() || cluster::detail::is_test_only(report.candidates[i % report.candidates.size()]))
      continue;
    if (best == nullptr || hours(each) < hours(*best)) best = &each;
  }
  if (best == nullptr || hours(*best) == 0) return {};
  const std::string label = strategy_label(best->plan);
  std::string text = report.epochs.size() > 1
                         ? detail::concat("Bucketing is fastest with ", label, " at ",
                                          samples_an_update(*best->samplers.front().epoch), " samples an update: ")
                         : "Bucketing takes ";
  text += hours_text(hours(*best), *best) + " hours";
  const auto random = std::ranges::find(best->samplers, "random", &cluster::sampler_prediction::sampler);
  if (random->epoch)
    text += detail::concat(", against ", hours_text(random->epoch->hours, *best), " for random batches");
  return text + '.';
}

std::string hours_text(double hours, const cluster::sampler_comparison& comparison) {
  const double total = comparison.samplers.front().epoch->hours;
  if (total == 0 || total > 1e9) return rounded(hours);
  return fixed(hours, static_cast<int>(std::clamp(2 - std::floor(std::log10(total)), 0.0, 15.0)));
}

std::string samples_an_update(const cluster::epoch_prediction& epoch) {
  return rounded(cluster::detail::ratio(static_cast<double>(epoch.samples), static_cast<double>(epoch.updates)));
}

std::vector<std::string> cluster_warnings(const cluster_report& report) {
  std::vector<std::string> warnings;
  const auto add = [&](const std::optional<std::string>& warning) {
    if (warning && std::ranges::find(warnings, *warning) == warnings.end()) warnings.push_back(*warning);
  };
  for (const auto& point : report.points) {
    for (const auto& row : point.rows) add(row.warning);
  }
  for (const auto& comparison : report.epochs) add(comparison.warning);
  return warnings;
}

std::string cluster_text(const cluster_report& report) {
  std::string text = printable(cluster_title(report)) + '\n';
  if (!report.points.empty()) {
    text += '\n' + (report.is_sweep ? sweep_table(report.points) : step_table(report.points.front().rows.front()));
  }
  if (!report.epochs.empty()) {
    text += detail::concat('\n', printable(epoch_introduction(report)), '\n');
    for (const auto& comparison : report.epochs) text += '\n' + epoch_table(comparison);
    if (const auto verdict = epoch_verdict(report); !verdict.empty()) text += '\n' + printable(verdict) + '\n';
  }
  return detail::concat(text, '\n', warning_lines(cluster_warnings(report)), cluster_caveat, '\n');
}

}  // namespace snugbatch::cli
