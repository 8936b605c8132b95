#pragma once

// One pipelined step with unequal micro-batches. Times are in ms, and may be measured ones.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/cluster/checks.hpp>
#include <snugbatch/cluster/schedule.hpp>

namespace snugbatch::cluster {

/// One stage's times, one for each micro-batch.
struct stage_work {
  std::vector<double> forward_ms{};   ///< Each micro-batch's forward pass.
  std::vector<double> backward_ms{};  ///< Each micro-batch's backward pass.
  std::vector<double> transfer_ms{};  ///< To or from the next stage. Empty if that is free, or there is none.
  std::int64_t gpus = 1;              ///< GPUs that share the stage; the times allow for that already.
  double slowdown = 1;                ///< Multiplies the forward and backward times.
};

/// One stage's forward or backward pass over one micro-batch.
struct pipeline_task {
  std::size_t stage = 0;        ///< Counted from 0.
  std::size_t micro_batch = 0;  ///< Counted from 0.
  bool backward = false;        ///< False for a forward pass.
  double start_ms = 0;          ///< From the start of the step.
  double end_ms = 0;            ///< From the start of the step; any transfer follows.
};

/// The result of `simulate_pipeline`.
struct pipeline_run {
  double compute_ms = 0;                    ///< When the last task ends.
  double utilization = 0;                   ///< The share of that time that the GPUs are busy.
  std::vector<std::size_t> peak_in_flight;  ///< For each stage, the most micro-batches between forward and backward.
  std::vector<pipeline_task> tasks;         ///< The timeline; each stage's tasks are in order.
};

/// The result of `simulate_pipelines`.
struct pipeline_step {
  double step_ms = 0;                  ///< The slowest replica's time, plus the all-reduce.
  std::vector<pipeline_run> replicas;  ///< In the order given.
  double speedup = 0;                  ///< The GPU time of all tasks, without slowdowns, over `step_ms`.
  double efficiency = 0;               ///< Speed-up for each GPU.
};

namespace detail {

inline void validate(const std::vector<stage_work>& stages) {
  if (stages.empty()) throw_invalid_argument("a pipeline needs at least one stage");
  const std::size_t micro_batches = stages.front().forward_ms.size();
  for (std::size_t s = 0; s < stages.size(); ++s) {
    const auto check_times = [&](const std::vector<double>& times, const char* name) {
      if (times.size() != micro_batches) {
        throw_invalid_argument("stage ", s, ": ", name, " must hold a time for each of the ", micro_batches,
                               " micro-batches, got ", times.size());
      }
      for (std::size_t m = 0; m < micro_batches; ++m) check_time(times[m], "stage ", s, ": ", name, '[', m, ']');
    };
    check_times(stages[s].forward_ms, "forward_ms");
    check_times(stages[s].backward_ms, "backward_ms");
    if (!stages[s].transfer_ms.empty()) check_times(stages[s].transfer_ms, "transfer_ms");
    check_count(concat("stage ", s, ": "), "gpus", stages[s].gpus);
    check_slowdown(stages[s].slowdown, "stage ", s, ": slowdown");
  }
}

/// GPU time at normal speed.
[[nodiscard]] inline double work_ms(const stage_work& stage) noexcept {
  double ms = 0;
  for (std::size_t m = 0; m < stage.forward_ms.size(); ++m) ms += stage.forward_ms[m] + stage.backward_ms[m];
  return static_cast<double>(stage.gpus) * ms;
}

}  // namespace detail

/// Runs one pipeline. A stage does one task at a time; a boundary carries one transfer at a time each way, and sending
/// blocks no stage. Throws std::invalid_argument for no stages, lists of unequal size, a negative or non-finite time,
/// or a slowdown that is not above 0.
[[nodiscard]] inline pipeline_run simulate_pipeline(const std::vector<stage_work>& stages, schedule_kind schedule) {
  detail::validate(stages);
  const std::size_t micro_batches = stages.front().forward_ms.size();
  const auto transfer_ms = [&](std::size_t s, std::size_t m) {
    return stages[s].transfer_ms.empty() ? 0.0 : stages[s].transfer_ms[m];
  };
  pipeline_run run;
  run.tasks.reserve(2 * stages.size() * micro_batches);
  run.peak_in_flight.resize(stages.size());
  std::vector<std::size_t> in_flight(stages.size());
  detail::pipeline_clock<double> clock;
  clock.reset(stages.size());
  detail::for_each_task(
      schedule, stages.size(), micro_batches,
      [&](std::size_t s, std::size_t m) {
        const double task_ms = stages[s].slowdown * stages[s].forward_ms[m];
        const double start_ms = clock.forward(s, task_ms, transfer_ms(s, m));
        run.tasks.push_back({s, m, false, start_ms, start_ms + task_ms});
        run.peak_in_flight[s] = std::max(run.peak_in_flight[s], ++in_flight[s]);
      },
      [&](std::size_t s, std::size_t m) {
        const double task_ms = stages[s].slowdown * stages[s].backward_ms[m];
        const double start_ms = clock.backward(s, task_ms, s > 0 ? transfer_ms(s - 1, m) : 0.0);
        run.tasks.push_back({s, m, true, start_ms, start_ms + task_ms});
        --in_flight[s];
      });

  double busy_ms = 0;
  double gpus = 0;
  for (const auto& stage : stages) {
    busy_ms += stage.slowdown * detail::work_ms(stage);
    gpus += static_cast<double>(stage.gpus);
  }
  run.compute_ms = clock.end_ms();
  detail::check_no_overflow(run.compute_ms + busy_ms);
  run.utilization = std::min(1.0, detail::ratio(busy_ms / gpus, run.compute_ms));
  return run;
}

/// Runs each replica on its own micro-batches; the all-reduce follows the slowest. `gpus` is the size of the cluster,
/// for the efficiency, where that is more than the stages use.
[[nodiscard]] inline pipeline_step simulate_pipelines(const std::vector<std::vector<stage_work>>& replicas,
                                                      schedule_kind schedule, double allreduce_ms,
                                                      std::optional<std::int64_t> gpus = std::nullopt) {
  if (replicas.empty()) detail::throw_invalid_argument("a pipelined step needs at least one replica");
  detail::check_time(allreduce_ms, "allreduce_ms");
  pipeline_step step;
  double work_ms = 0;
  double gpus_used = 0;
  for (const auto& stages : replicas) {
    step.replicas.push_back(simulate_pipeline(stages, schedule));
    step.step_ms = std::max(step.step_ms, step.replicas.back().compute_ms + allreduce_ms);
    for (const auto& stage : stages) {
      work_ms += detail::work_ms(stage);
      gpus_used += static_cast<double>(stage.gpus);
    }
  }
  if (gpus && static_cast<double>(*gpus) < gpus_used) {
    detail::throw_invalid_argument("gpus must be at least the ", gpus_used, " that the stages use, got ", *gpus);
  }
  step.speedup = detail::ratio(work_ms, step.step_ms);
  step.efficiency = step.speedup / (gpus ? static_cast<double>(*gpus) : gpus_used);
  detail::check_no_overflow(step.step_ms + step.speedup);
  return step;
}

}  // namespace snugbatch::cluster
