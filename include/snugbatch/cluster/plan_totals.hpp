#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include <snugbatch/cluster/configuration.hpp>

namespace snugbatch::cluster::detail {

/// One micro-batch through a plan. Scaling divides the slowest stage and leaves the sums as they are.
struct plan_totals {
  double path_ms = 0;
  double gpu_ms = 0;
  double slowest_ms = 0;
};

[[nodiscard]] inline plan_totals totals_of(const stage_plan& plan, std::int64_t repeats) noexcept {
  plan_totals totals;
  for (const auto& stage : plan.stages) {
    totals.path_ms += stage.time_ms;
    totals.gpu_ms += static_cast<double>(stage.gpus) * stage.time_ms;
    totals.slowest_ms = std::max(totals.slowest_ms, stage.time_ms / static_cast<double>(repeats));
  }
  return totals;
}

[[nodiscard]] inline double rounded(double value, double scale) noexcept { return std::round(value * scale) / scale; }

/// The work of a plan's stages over that of the whole model on one GPU. It should be about 1.
[[nodiscard]] inline double work_factor(const configuration& config) {
  if (config.strategy != strategy_kind::pipeline) return 1;
  return totals_of(plan_of(config), 1).gpu_ms / (sample_ms(config.model) * static_cast<double>(config.model.min_batch));
}

[[nodiscard]] inline std::optional<std::string> mismatch_warning(const configuration& config) {
  if (config.strategy != strategy_kind::pipeline) return std::nullopt;
  const stage_plan& plan = plan_of(config);
  const double factor = work_factor(config);
  if (!plan.test_only && factor >= 0.8 && factor <= 1.2) return std::nullopt;
  return concat("the stages of plan ", plan.name, " add up to ", rounded(factor, 100), " times ", config.model.name,
                "'s own time for a micro-batch; ",
                plan.test_only ? "it is test data, so draw no conclusions from it" : "check their time_ms");
}

}  // namespace snugbatch::cluster::detail
