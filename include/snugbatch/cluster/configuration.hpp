#pragma once

// What is trained where, and what follows from that alone: the replicas and the cost of communication.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <snugbatch/cluster/checks.hpp>
#include <snugbatch/cluster/profiles.hpp>

namespace snugbatch::cluster {

/// How the GPUs share the work of training.
enum class strategy_kind {
  data_parallel,  ///< Each GPU holds the whole model, and takes its own batches.
  pipeline        ///< The model is cut into stages on different GPUs, and micro-batches pass through them in turn.
};

/// "data_parallel" or "pipeline".
[[nodiscard]] inline std::string_view to_string(strategy_kind strategy) noexcept {
  return strategy == strategy_kind::pipeline ? "pipeline" : "data_parallel";
}

/// The inverse of `to_string`. Any other name throws std::invalid_argument.
[[nodiscard]] inline strategy_kind parse_strategy_kind(std::string_view name) {
  return detail::parse_named(std::array{strategy_kind::data_parallel, strategy_kind::pipeline}, name, "`strategy`");
}

/// What is trained, on which cluster, and how. Every function that takes a configuration checks it, and throws
/// std::invalid_argument for a bad one.
struct configuration {
  strategy_kind strategy = strategy_kind::data_parallel;  ///< How the GPUs share the work.
  model_profile model{};                                  ///< From `find_model`, or your own.
  std::optional<stage_plan> plan{};                       ///< Pipeline only. Unset: the model's first.
  server_profile server{};                                ///< What each node is: from `find_server`, or your own.
  std::int64_t nodes = 1;                                 ///< The servers in the cluster.
  std::int64_t gpus_per_node = 0;                         ///< GPUs used on each node. It must be set.
  bool overlap = true;  ///< Data parallel only: the all-reduce runs during the last backward pass.
};

/// The time to sum the gradients once.
struct allreduce_time {
  double total_ms = 0;  ///< From start to end, if nothing overlaps it.
  double tail_ms = 0;   ///< The part that no backward pass can hide.
};

/// What each of `gpus` GPUs sends to sum `size_mb` in a ring. MB over GB/s is ms.
[[nodiscard]] inline double ring_traffic_mb(double size_mb, std::int64_t gpus) {
  detail::check_quantity("", "size_mb", size_mb, 0);
  detail::check_count("", "gpus", gpus);
  return 2 * size_mb * static_cast<double>(gpus - 1) / static_cast<double>(gpus);
}

namespace detail {

[[nodiscard]] inline const stage_plan& plan_of(const configuration& config) {
  if (config.plan) return *config.plan;
  if (config.model.plans.empty()) {
    throw_invalid_argument("model \"", config.model.name, "\" has no stage plan; a pipeline needs a `plan`");
  }
  return config.model.plans.front();
}

inline void validate(const configuration& config) {
  validate(config.model);
  validate(config.server);
  if (config.strategy == strategy_kind::pipeline) validate(plan_of(config));
  check_count("", "`nodes`", config.nodes);
  check_count("", "`gpus_per_node`", config.gpus_per_node);
  if (config.gpus_per_node > config.server.gpus) {
    throw_invalid_argument("`gpus_per_node` must be at most ", config.server.gpus, ", the GPUs in a ",
                           config.server.name, ", got ", config.gpus_per_node,
                           "; use more `nodes` or another `server`");
  }
  if (config.nodes > largest_count / config.gpus_per_node) {
    throw_invalid_argument("`nodes` times `gpus_per_node` must be at most 1e15, got ", config.nodes, " times ",
                           config.gpus_per_node);
  }
}

/// A checked configuration, placed on its GPUs. Data parallel is one stage on one GPU.
struct layout {
  std::int64_t gpus = 0;     ///< In the cluster, used or not.
  std::int64_t repeats = 1;  ///< How many times finer a scaled plan is cut.
  double stages = 1;         ///< These two are doubles because a plan that does not fit may be of any size.
  double replica_gpus = 1;
  std::int64_t replicas = 0;  ///< 0 if one pipeline does not fit.
  double transfer_ms = 0;     ///< One micro-batch across one boundary, one way.
  allreduce_time allreduce{};

  [[nodiscard]] std::int64_t gpus_used() const noexcept {
    return static_cast<std::int64_t>(static_cast<double>(replicas) * replica_gpus);
  }
};

[[nodiscard]] inline double local_bandwidth(const configuration& config) noexcept {
  const auto& server = config.server;
  if (config.gpus_per_node == server.gpus) return server.local_full;
  return 2 * config.gpus_per_node >= server.gpus ? server.local_half : server.local_pair;
}

[[nodiscard]] inline layout lay_out_data_parallel(const configuration& config) {
  const std::int64_t gpus = config.nodes * config.gpus_per_node;
  const double bandwidth = config.nodes > 1 ? config.server.net_ring : local_bandwidth(config);
  return {.gpus = gpus,
          .replicas = gpus,
          .allreduce = {ring_traffic_mb(config.model.gradient_mb, gpus) / bandwidth,
                        ring_traffic_mb(config.model.tail_mb, gpus) / bandwidth}};
}

[[nodiscard]] inline layout lay_out_pipeline(const configuration& config) {
  const stage_plan& plan = plan_of(config);
  const server_profile& server = config.server;
  layout placed{.gpus = config.nodes * config.gpus_per_node,
                .repeats = plan.scaled ? std::max<std::int64_t>(1, config.nodes / 2) : 1,
                .replica_gpus = 0,
                .transfer_ms = plan.activation_mb / (config.nodes == 1 ? server.local_pair : server.net_p2p)};
  const auto repeats = static_cast<double>(placed.repeats);
  placed.stages = repeats * static_cast<double>(plan.stages.size());
  std::int64_t widest = 1;
  for (const auto& stage : plan.stages) {
    placed.replica_gpus += repeats * static_cast<double>(stage.gpus);
    widest = std::max(widest, stage.gpus);
  }
  if (placed.replica_gpus > static_cast<double>(placed.gpus)) return placed;

  // No more replicas than keep all copies of a stage on one node, where they reduce quickly.
  placed.replicas = std::min(std::max<std::int64_t>(config.gpus_per_node / widest, 1),
                             placed.gpus / static_cast<std::int64_t>(placed.replica_gpus));
  const double ring_bandwidth =
      static_cast<double>(config.nodes) > placed.stages ? server.net_ring : local_bandwidth(config);
  double slowest_ms = 0;
  for (const auto& stage : plan.stages) {
    const std::int64_t ring = placed.replicas * stage.gpus;
    const double bandwidth = ring > config.gpus_per_node ? server.net_p2p : ring_bandwidth;
    slowest_ms = std::max(slowest_ms, ring_traffic_mb(stage.gradient_mb / repeats, ring) / bandwidth);
  }
  placed.allreduce = {slowest_ms, slowest_ms};
  return placed;
}

[[nodiscard]] inline layout lay_out(const configuration& config) {
  validate(config);
  return config.strategy == strategy_kind::pipeline ? lay_out_pipeline(config) : lay_out_data_parallel(config);
}

[[nodiscard]] inline std::string too_few_gpus_reason(const layout& placed) {
  return concat("one pipeline takes ", placed.replica_gpus, " GPUs and the cluster has ", placed.gpus,
                "; add nodes or use a plan with fewer stages");
}

/// For what needs at least one replica.
[[nodiscard]] inline layout lay_out_runnable(const configuration& config) {
  const layout placed = lay_out(config);
  if (placed.replicas == 0) throw_invalid_argument("too_few_gpus: ", too_few_gpus_reason(placed));
  return placed;
}

}  // namespace detail

/// Copies of the model, each with its own batches: the `world_size` to plan for. 0 if one pipeline does not fit.
[[nodiscard]] inline std::int64_t replicas_of(const configuration& config) { return detail::lay_out(config).replicas; }

/// For a pipeline, that of the stage which takes longest; all of it is tail.
[[nodiscard]] inline allreduce_time allreduce_of(const configuration& config) {
  return detail::lay_out_runnable(config).allreduce;
}

}  // namespace snugbatch::cluster
