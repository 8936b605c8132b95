#pragma once

// Which strategy is fastest at each global batch, and why.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/cluster/predict_step.hpp>

namespace snugbatch::cluster {

/// Every candidate at one global batch.
struct sweep_point {
  std::int64_t global_batch = 0;      ///< The samples in a step, on all GPUs together.
  std::vector<step_prediction> rows;  ///< One for each candidate, in their order.
  std::optional<std::size_t> winner;  ///< The fastest row that runs and is not test data; the first of equals.
  std::string reason;                 ///< What it and the best of the other strategy lose most time to.
};

/// The ways to train on `config`'s cluster: data parallel, then a pipeline for `config.plan`, or for every plan of the
/// model if that is unset. `only` keeps one strategy; `config.strategy` plays no part.
[[nodiscard]] std::vector<configuration> candidates(configuration config,
                                                    std::optional<strategy_kind> only = std::nullopt);

/// Predicts every candidate at every global batch. With no batches given, it takes eight doublings from the smallest
/// that runs.
[[nodiscard]] std::vector<sweep_point> sweep(const std::vector<configuration>& configs,
                                             std::vector<std::int64_t> global_batches = {});

namespace detail {

[[nodiscard]] std::string label_of(const std::optional<std::string>& plan);
[[nodiscard]] bool is_test_only(const configuration& config);

}  // namespace detail

}  // namespace snugbatch::cluster

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/cluster/sweep_impl.hpp>
#endif
