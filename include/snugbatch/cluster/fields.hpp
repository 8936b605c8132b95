#pragma once

// The fields of the plain data by name, so that files, JSON and Python all spell them as C++ does.

#include <concepts>
#include <type_traits>

#include <snugbatch/cluster/comparison.hpp>

namespace snugbatch::cluster::detail {

template <class Value, class Record>
concept maybe_const = std::same_as<std::remove_const_t<Value>, Record>;

// Each calls `visit(name, field)`. The lists in a result are left to the caller.

void for_each_field(maybe_const<server_profile> auto& server, auto visit) {
  visit("name", server.name);
  visit("gpus", server.gpus);
  visit("net_p2p", server.net_p2p);
  visit("net_ring", server.net_ring);
  visit("local_full", server.local_full);
  visit("local_half", server.local_half);
  visit("local_pair", server.local_pair);
}

void for_each_field(maybe_const<pipeline_stage> auto& stage, auto visit) {
  visit("time_ms", stage.time_ms);
  visit("gpus", stage.gpus);
  visit("gradient_mb", stage.gradient_mb);
}

void for_each_field(maybe_const<stage_plan> auto& plan, auto visit) {
  visit("name", plan.name);
  visit("stages", plan.stages);
  visit("activation_mb", plan.activation_mb);
  visit("scaled", plan.scaled);
  visit("test_only", plan.test_only);
}

void for_each_field(maybe_const<model_profile> auto& model, auto visit) {
  visit("name", model.name);
  visit("gradient_mb", model.gradient_mb);
  visit("tail_mb", model.tail_mb);
  visit("profiled_samples", model.profiled_samples);
  visit("time_ms", model.time_ms);
  visit("backward_ms", model.backward_ms);
  visit("min_batch", model.min_batch);
  visit("max_batch", model.max_batch);
  visit("plans", model.plans);
}

void for_each_field(maybe_const<step_prediction> auto& row, auto visit) {
  visit("strategy", row.strategy);
  visit("plan", row.plan);
  visit("global_batch", row.global_batch);
  visit("status", row.status);
  visit("reason", row.reason);
  visit("warning", row.warning);
  visit("gpus_used", row.gpus_used);
  visit("replicas", row.replicas);
  visit("replica_batch", row.replica_batch);
  visit("accumulation_steps", row.accumulation_steps);
  visit("micro_batches", row.micro_batches);
  visit("compute_ms", row.compute_ms);
  visit("transfer_ms", row.transfer_ms);
  visit("allreduce_ms", row.allreduce_ms);
  visit("exposed_allreduce_ms", row.exposed_allreduce_ms);
  visit("step_ms", row.step_ms);
  visit("speedup", row.speedup);
  visit("efficiency", row.efficiency);
  visit("utilization", row.utilization);
  visit("nominal_efficiency", row.nominal_efficiency);
}

void for_each_field(maybe_const<epoch_prediction> auto& epoch, auto visit) {
  visit("samples", epoch.samples);
  visit("updates", epoch.updates);
  visit("gpus_used", epoch.gpus_used);
  visit("replicas", epoch.replicas);
  visit("sample_length", epoch.sample_length);
  visit("hours", epoch.hours);
  visit("real_hours", epoch.real_hours);
  visit("padding_hours", epoch.padding_hours);
  visit("waiting_hours", epoch.waiting_hours);
  visit("communication_hours", epoch.communication_hours);
  visit("bubble_hours", epoch.bubble_hours);
  visit("speedup", epoch.speedup);
  visit("efficiency", epoch.efficiency);
}

void for_each_field(maybe_const<sampler_comparison> auto& comparison, auto visit) {
  visit("strategy", comparison.strategy);
  visit("plan", comparison.plan);
  visit("schedule", comparison.schedule);
  visit("global_batch", comparison.global_batch);
  visit("status", comparison.status);
  visit("reason", comparison.reason);
  visit("warning", comparison.warning);
  visit("max_padded", comparison.max_padded);
  visit("accumulate", comparison.accumulate);
}

}  // namespace snugbatch::cluster::detail
