#pragma once

// Servers, models and stage plans, as plain data. Times are in ms, sizes in MB and bandwidths in GB/s (1 GB = 1000 MB).

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/cluster/checks.hpp>

namespace snugbatch::cluster {

/// One kind of node, and its bandwidths.
struct server_profile {
  std::string name{};     ///< For reports and messages.
  std::int64_t gpus = 0;  ///< GPUs fitted.
  double net_p2p = 0;     ///< Between nodes, point to point.
  double net_ring = 0;    ///< Between nodes, in a ring.
  double local_full = 0;  ///< In a node, when all of its GPUs are used.
  double local_half = 0;  ///< In a node, when at least half are.
  double local_pair = 0;  ///< In a node, when fewer are, and between two GPUs.
};

/// One part of a model that is cut into a pipeline.
struct pipeline_stage {
  double time_ms = 0;      ///< Forward and backward of one micro-batch, already shared among the stage's GPUs.
  std::int64_t gpus = 1;   ///< GPUs that share the stage.
  double gradient_mb = 0;  ///< The stage's part of the gradient.
};

/// How a model is cut into a pipeline. Stages that add up to over 20% more or less than the model draw a warning.
struct stage_plan {
  std::string name{};                    ///< What `find_plan` knows it by.
  std::vector<pipeline_stage> stages{};  ///< In the order of the forward pass; at least one.
  double activation_mb = 0;              ///< What one micro-batch sends across each boundary.
  bool scaled = false;     ///< Cut K = max(1, nodes / 2) times finer: the stages repeat K times, each 1/K as large.
  bool test_only = false;  ///< Its times are known not to match the model's, so it never wins a sweep.
};

/// A model as profiled on one GPU. Its cost is linear in the number of samples.
struct model_profile {
  std::string name{};                 ///< For reports and messages.
  double gradient_mb = 0;             ///< The size of all gradients, which the replicas sum in each step.
  double tail_mb = 0;                 ///< The last gradients to be ready, which no backward pass can hide.
  std::int64_t profiled_samples = 1;  ///< The batch that `time_ms` and `backward_ms` were taken on.
  double time_ms = 0;                 ///< Forward and backward.
  double backward_ms = 0;             ///< 0 if not measured: then nothing overlaps.
  std::int64_t min_batch = 1;         ///< The smallest useful batch, which is also a pipeline's micro-batch.
  std::int64_t max_batch = 1;         ///< The most samples that one GPU holds.
  std::vector<stage_plan> plans{};    ///< The first is the default.
};

/// The built-in servers. The p3 types are AWS machines with V100 GPUs.
[[nodiscard]] const std::vector<server_profile>& servers();

/// The built-in models. Some of their plans are `test_only`: split15 and split7 of vgg19, the default of resnet50, and
/// both of megatron.
[[nodiscard]] const std::vector<model_profile>& models();

/// One of `servers()`. An unknown name throws std::invalid_argument, listing the known ones.
[[nodiscard]] inline server_profile find_server(std::string_view name) {
  return detail::find_named(servers(), name, "`server`");
}

/// One of `models()`. An unknown name throws std::invalid_argument, listing the known ones.
[[nodiscard]] inline model_profile find_model(std::string_view name) {
  return detail::find_named(models(), name, "`model`");
}

/// One of the model's plans. An unknown name throws std::invalid_argument, listing the known ones.
[[nodiscard]] inline stage_plan find_plan(const model_profile& model, std::string_view name) {
  return detail::find_named(model.plans, name, detail::concat(model.name, " `plan`"));
}

namespace detail {

inline void validate(const server_profile& server) {
  const auto owner = concat("server \"", server.name, "\": ");
  check_count(owner, "gpus", server.gpus);
  check_quantity(owner, "net_p2p", server.net_p2p, smallest_quantity);
  check_quantity(owner, "net_ring", server.net_ring, smallest_quantity);
  check_quantity(owner, "local_full", server.local_full, smallest_quantity);
  check_quantity(owner, "local_half", server.local_half, smallest_quantity);
  check_quantity(owner, "local_pair", server.local_pair, smallest_quantity);
}

inline void validate(const stage_plan& plan) {
  const auto owner = concat("plan \"", plan.name, "\": ");
  if (plan.stages.empty()) throw_invalid_argument(owner, "stages must hold at least one stage");
  check_quantity(owner, "activation_mb", plan.activation_mb, 0);
  for (std::size_t s = 0; s < plan.stages.size(); ++s) {
    const auto stage = concat(owner, "stage ", s, ": ");
    check_quantity(stage, "time_ms", plan.stages[s].time_ms, smallest_quantity);
    check_count(stage, "gpus", plan.stages[s].gpus);
    check_quantity(stage, "gradient_mb", plan.stages[s].gradient_mb, 0);
  }
}

inline void validate(const model_profile& model) {
  const auto owner = concat("model \"", model.name, "\": ");
  check_quantity(owner, "gradient_mb", model.gradient_mb, 0);
  check_quantity(owner, "tail_mb (a part of gradient_mb)", model.tail_mb, 0, model.gradient_mb);
  check_count(owner, "profiled_samples", model.profiled_samples);
  check_quantity(owner, "time_ms", model.time_ms, smallest_quantity);
  check_quantity(owner, "backward_ms (a part of time_ms)", model.backward_ms, 0, model.time_ms);
  check_count(owner, "min_batch", model.min_batch);
  check_count(owner, "max_batch", model.max_batch);
  if (model.max_batch < model.min_batch) {
    throw_invalid_argument(owner, "max_batch must be at least min_batch (", model.min_batch, "), got ",
                           model.max_batch);
  }
}

[[nodiscard]] inline double sample_ms(const model_profile& model) noexcept {
  return model.time_ms / static_cast<double>(model.profiled_samples);
}

[[nodiscard]] inline double sample_backward_ms(const model_profile& model) noexcept {
  return model.backward_ms / static_cast<double>(model.profiled_samples);
}

/// A backward pass that was not measured is taken to cost twice the forward.
[[nodiscard]] inline double backward_share(const model_profile& model) noexcept {
  return model.backward_ms > 0 ? model.backward_ms / model.time_ms : 2.0 / 3.0;
}

}  // namespace detail
}  // namespace snugbatch::cluster

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/cluster/profiles_impl.hpp>
#endif
