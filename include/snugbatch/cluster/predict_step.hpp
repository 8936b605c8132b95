#pragma once

// The time of one training step when all samples cost the same, after DAPPLE (Fan et al., PPoPP 2021).

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <snugbatch/cluster/configuration.hpp>

namespace snugbatch::cluster {

/// Whether a configuration can run a step, or why not.
enum class step_status {
  ok,                    ///< It can.
  single_gpu,            ///< Data parallel has only one GPU.
  batch_too_small,       ///< A replica's batch is under the model's `min_batch`.
  too_few_gpus,          ///< One pipeline does not fit on the cluster.
  too_few_micro_batches  ///< A pipeline has fewer micro-batches than stages.
};

/// The enumerator's name, such as "too_few_gpus".
[[nodiscard]] inline std::string_view to_string(step_status status) noexcept {
  switch (status) {
    case step_status::single_gpu:
      return "single_gpu";
    case step_status::batch_too_small:
      return "batch_too_small";
    case step_status::too_few_gpus:
      return "too_few_gpus";
    case step_status::too_few_micro_batches:
      return "too_few_micro_batches";
    case step_status::ok:
      break;
  }
  return "ok";
}

/// One training step. A figure is unset if the strategy does not define it. All are unset unless the status is ok.
struct step_prediction {
  strategy_kind strategy = strategy_kind::data_parallel;  ///< That of the configuration.
  std::optional<std::string> plan{};                      ///< Pipeline: the name of the stage plan.
  std::int64_t global_batch = 0;                          ///< The samples in the step, on all GPUs together.
  step_status status = step_status::ok;                   ///< Whether it can run.
  std::optional<std::string> reason{};                    ///< Why it cannot run, and what to try.
  std::optional<std::string> warning{};                   ///< Why the figures should not be trusted.
  std::optional<std::int64_t> gpus_used{};                ///< Those of all replicas; the rest are idle.
  std::optional<std::int64_t> replicas{};                 ///< Copies of the model, each with its own samples.
  std::optional<double> replica_batch{};                  ///< Samples a step for each replica, not rounded.
  std::optional<std::int64_t> accumulation_steps{};       ///< Data parallel: passes of at most `max_batch` samples.
  std::optional<double> micro_batches{};                  ///< Pipeline: `replica_batch` over `min_batch`, not rounded.
  std::optional<double> compute_ms{};                     ///< Until the last backward pass ends.
  std::optional<double> transfer_ms{};                    ///< Pipeline: one micro-batch across one boundary, one way.
  std::optional<double> allreduce_ms{};                   ///< Summing the gradients over the replicas.
  std::optional<double> exposed_allreduce_ms{};           ///< The part that follows the last backward pass.
  std::optional<double> step_ms{};                        ///< `compute_ms` plus `exposed_allreduce_ms`.
  std::optional<double> speedup{};                        ///< Over one GPU.
  std::optional<double> efficiency{};                     ///< Speed-up for each GPU of the cluster, idle ones included.
  std::optional<double> utilization{};                    ///< Pipeline: 1 minus the bubble's share of `compute_ms`.
  std::optional<double> nominal_efficiency{};             ///< Pipeline. It flatters: compare strategies by `step_ms`.
};

namespace detail {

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

/// Sets the status and the reason if `row` cannot run.
inline void check_status(const configuration& config, const layout& placed, step_prediction& row) {
  const auto refuse = [&](step_status status, std::string reason) {
    row.status = status;
    row.reason = std::move(reason);
  };
  const bool pipeline = config.strategy == strategy_kind::pipeline;
  if (placed.replicas == 0) return refuse(step_status::too_few_gpus, too_few_gpus_reason(placed));
  if (!pipeline && placed.gpus == 1) {
    return refuse(step_status::single_gpu, "one GPU has no other to share the batch with; use two or more");
  }
  const auto replicas = static_cast<double>(placed.replicas);
  const auto min_batch = static_cast<double>(config.model.min_batch);
  const double batch = static_cast<double>(row.global_batch) / replicas;
  const auto advice = concat("; use a global batch of at least ", replicas * min_batch * placed.stages);
  if (batch < min_batch) {
    refuse(step_status::batch_too_small, concat("a replica gets ", rounded(batch, 1e4), " samples and ",
                                                config.model.name, " needs ", min_batch, advice));
  } else if (batch / min_batch < placed.stages) {
    refuse(step_status::too_few_micro_batches,
           concat(rounded(batch / min_batch, 1e4), " micro-batches cannot fill ", placed.stages, " stages", advice));
  }
}

inline void predict_data_parallel(const configuration& config, const layout& placed, double batch,
                                  step_prediction& row) {
  const auto max_batch = static_cast<double>(config.model.max_batch);
  const auto [total_ms, tail_ms] = placed.allreduce;
  const double window_ms = sample_backward_ms(config.model) * std::min(batch, max_batch);
  row.accumulation_steps = static_cast<std::int64_t>(std::ceil(batch / max_batch));
  row.compute_ms = sample_ms(config.model) * batch;
  row.exposed_allreduce_ms = config.overlap ? std::max(total_ms - window_ms, tail_ms) : total_ms;
}

inline void predict_pipeline(const configuration& config, const layout& placed, double batch, step_prediction& row) {
  const plan_totals totals = totals_of(plan_of(config), placed.repeats);
  const double micro_batches = batch / static_cast<double>(config.model.min_batch);
  const double round_trip_ms = 2 * placed.transfer_ms;  // A boundary acts as one more stage that takes this long.
  const double beat_ms = std::max(totals.slowest_ms, placed.stages > 1 ? round_trip_ms : 0.0);
  const double compute_ms = totals.path_ms + round_trip_ms * (placed.stages - 1) + (micro_batches - 1) * beat_ms;
  const double utilization = std::min(1.0, micro_batches * totals.gpu_ms / (placed.replica_gpus * compute_ms));
  const double allreduce_ms = placed.allreduce.total_ms;
  row.micro_batches = micro_batches;
  row.transfer_ms = placed.transfer_ms;
  row.compute_ms = compute_ms;
  row.exposed_allreduce_ms = allreduce_ms;
  row.utilization = utilization;
  row.nominal_efficiency = utilization / (1 + allreduce_ms * utilization / (sample_ms(config.model) * batch));
}

}  // namespace detail

/// One step over `global_batch` samples. A configuration that is valid but cannot run gets a status and a reason.
[[nodiscard]] inline step_prediction predict_step(const configuration& config, std::int64_t global_batch) {
  const detail::layout placed = detail::lay_out(config);
  detail::check_count("", "`global_batch`", global_batch);
  const bool pipeline = config.strategy == strategy_kind::pipeline;
  step_prediction row;
  row.strategy = config.strategy;
  row.global_batch = global_batch;
  if (pipeline) row.plan = detail::plan_of(config).name;
  detail::check_status(config, placed, row);
  if (row.status != step_status::ok) return row;

  const auto samples = static_cast<double>(global_batch);
  const double batch = samples / static_cast<double>(placed.replicas);
  row.warning = detail::mismatch_warning(config);
  row.gpus_used = placed.gpus_used();
  row.replicas = placed.replicas;
  row.replica_batch = batch;
  row.allreduce_ms = placed.allreduce.total_ms;
  (pipeline ? detail::predict_pipeline : detail::predict_data_parallel)(config, placed, batch, row);
  row.step_ms = *row.compute_ms + *row.exposed_allreduce_ms;
  row.speedup = detail::sample_ms(config.model) * samples / *row.step_ms;
  row.efficiency = *row.speedup / static_cast<double>(placed.gpus);
  return row;
}

}  // namespace snugbatch::cluster
