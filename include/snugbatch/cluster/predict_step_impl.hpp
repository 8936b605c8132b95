#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include <snugbatch/cluster/plan_totals.hpp>
#include <snugbatch/cluster/predict_step.hpp>
#include <snugbatch/core/linkage.hpp>

namespace snugbatch::cluster {

namespace detail {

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

SNUGBATCH_INLINE step_prediction predict_step(const configuration& config, std::int64_t global_batch) {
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
