#pragma once

// The time of one training step when all samples cost the same, after DAPPLE (Fan et al., PPoPP 2021).

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

/// One step over `global_batch` samples. A configuration that is valid but cannot run gets a status and a reason.
[[nodiscard]] step_prediction predict_step(const configuration& config, std::int64_t global_batch);

}  // namespace snugbatch::cluster

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/cluster/predict_step_impl.hpp>
#endif
