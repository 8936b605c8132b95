#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/cluster/plan_totals.hpp>
#include <snugbatch/cluster/sweep.hpp>
#include <snugbatch/core/linkage.hpp>

namespace snugbatch::cluster {

namespace detail {

SNUGBATCH_INLINE std::string label_of(const std::optional<std::string>& plan) {
  return plan ? concat("pipeline ", *plan) : "data parallel";
}

[[nodiscard]] inline std::string about_ms(double ms) { return concat(rounded(ms, ms < 100 ? 10 : 1), " ms"); }

/// What a step gains, for each GPU, because the plan's stages add up to less than the model. Negative if to more.
[[nodiscard]] inline double head_start_ms(const configuration& config, const step_prediction& row) {
  const auto gpus = static_cast<double>(config.nodes * config.gpus_per_node);
  return (1 - work_factor(config)) * sample_ms(config.model) * static_cast<double>(row.global_batch) / gpus;
}

/// The largest part of the gap between a step and the same work spread evenly over all GPUs.
[[nodiscard]] inline std::string largest_loss(const configuration& config, const step_prediction& row) {
  std::pair<double, std::string> largest{*row.exposed_allreduce_ms, "the all-reduce"};
  if (config.strategy == strategy_kind::pipeline) {
    const layout placed = lay_out(config);
    const plan_totals totals = totals_of(plan_of(config), placed.repeats);
    const double busy_ms = *row.compute_ms * *row.utilization;
    const double free_links_ms = totals.path_ms + (*row.micro_batches - 1) * totals.slowest_ms;
    const std::int64_t idle = placed.gpus - placed.gpus_used();
    const auto consider = [&](double ms, std::string cause) {
      if (ms > largest.first) largest = {ms, std::move(cause)};
    };
    consider(free_links_ms - busy_ms, "the bubble");
    consider(-head_start_ms(config, row), "stages that add up to more than the model");
    consider(*row.compute_ms - free_links_ms, "transfers between stages");
    consider(busy_ms * static_cast<double>(idle) / static_cast<double>(placed.gpus),
             concat("leaving ", idle, " of ", placed.gpus, " GPUs idle"));
  }
  return concat(about_ms(largest.first), " to ", largest.second);
}

SNUGBATCH_INLINE bool is_test_only(const configuration& config) {
  return config.strategy == strategy_kind::pipeline && plan_of(config).test_only;
}

/// Why the candidates other than the winner are out of the race.
[[nodiscard]] inline std::string exclusions(const sweep_point& point) {
  std::string text;
  for (std::size_t i = 0; i < point.rows.size(); ++i) {
    if (i == point.winner) continue;
    const step_prediction& row = point.rows[i];
    text += concat(text.empty() ? "" : ", ", label_of(row.plan), " is ",
                   row.status == step_status::ok ? "test data" : to_string(row.status));
  }
  return text;
}

inline void judge(const std::vector<configuration>& configs, sweep_point& point) {
  std::vector<std::size_t> ranking;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    if (point.rows[i].status == step_status::ok && !is_test_only(configs[i])) ranking.push_back(i);
  }
  const auto step_ms = [&](std::size_t i) { return *point.rows[i].step_ms; };
  std::sort(ranking.begin(), ranking.end(),
            [&](std::size_t a, std::size_t b) { return std::pair{step_ms(a), a} < std::pair{step_ms(b), b}; });
  if (ranking.empty()) {
    point.reason = exclusions(point);
    return;
  }
  const std::size_t winner = ranking.front();
  point.winner = winner;
  const auto loss = [&](std::size_t i) { return largest_loss(configs[i], point.rows[i]); };
  if (ranking.size() == 1) {
    point.reason = configs.size() == 1 ? concat("the only candidate; it loses ", loss(winner))
                                       : concat("it has no rival: ", exclusions(point));
    return;
  }
  const auto other = std::find_if(ranking.begin(), ranking.end(),
                                  [&](std::size_t i) { return configs[i].strategy != configs[winner].strategy; });
  const std::size_t rival = other != ranking.end() ? *other : ranking[1];
  const double lead_ms = step_ms(rival) - step_ms(winner);
  point.reason = concat("it loses ", loss(winner), ", and ", label_of(point.rows[rival].plan), " loses ", loss(rival));
  if (head_start_ms(configs[winner], point.rows[winner]) - head_start_ms(configs[rival], point.rows[rival]) >
      lead_ms + 1e-6) {
    point.reason += "; its lead comes only from stage times that add up to less work";
  }
}

/// Eight doublings from the smallest batch that some candidate can run.
[[nodiscard]] inline std::vector<std::int64_t> default_global_batches(const std::vector<configuration>& configs) {
  constexpr int count = 8;
  std::optional<double> smallest;
  for (const auto& config : configs) {
    const layout placed = lay_out(config);
    const double least =
        static_cast<double>(placed.replicas) * static_cast<double>(config.model.min_batch) * placed.stages;
    if (least > 0 && least < smallest.value_or(least + 1)) smallest = least;
  }
  std::vector<std::int64_t> batches;
  auto batch = static_cast<std::int64_t>(std::min(smallest.value_or(1), static_cast<double>(largest_count)));
  for (; batches.size() < count && batch <= largest_count; batch *= 2) batches.push_back(batch);
  return batches;
}

}  // namespace detail

SNUGBATCH_INLINE std::vector<configuration> candidates(configuration config, std::optional<strategy_kind> only) {
  auto plans = config.plan ? std::vector{*config.plan} : config.model.plans;
  if (only == strategy_kind::pipeline && plans.empty()) plans.push_back(detail::plan_of(config));  // Throws.
  std::vector<configuration> all;
  config.strategy = strategy_kind::data_parallel;
  config.plan.reset();
  if (only != strategy_kind::pipeline) all.push_back(config);
  if (only == strategy_kind::data_parallel) return all;
  config.strategy = strategy_kind::pipeline;
  for (auto& plan : plans) {
    config.plan = std::move(plan);
    all.push_back(config);
  }
  return all;
}

SNUGBATCH_INLINE std::vector<sweep_point> sweep(const std::vector<configuration>& configs,
                                                std::vector<std::int64_t> global_batches) {
  if (configs.empty()) detail::throw_invalid_argument("a sweep needs at least one configuration");
  if (global_batches.empty()) global_batches = detail::default_global_batches(configs);
  std::vector<sweep_point> points;
  for (const std::int64_t global_batch : global_batches) {
    sweep_point& point = points.emplace_back();
    point.global_batch = global_batch;
    for (const auto& config : configs) point.rows.push_back(predict_step(config, global_batch));
    detail::judge(configs, point);
  }
  return points;
}

}  // namespace snugbatch::cluster
