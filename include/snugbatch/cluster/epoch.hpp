#pragma once

// What `predict_epoch` takes and gives.

#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/cluster/batch_load.hpp>
#include <snugbatch/cluster/schedule.hpp>

namespace snugbatch::cluster {

/// How `predict_epoch` turns batches into times.
struct epoch_options {
  /// The length that one profiled sample stands for. Unset, it is the mean length; a stream must be given one.
  std::optional<double> sample_length{};
  /// The share of such a sample's cost that grows with the square of its length.
  double quadratic_share = 0;
  schedule_kind schedule = schedule_kind::one_f_one_b;  ///< A pipeline's order of work.
  /// Steps in one update, which are a pipeline's micro-batches. Unset, updates end where the sampler says.
  std::optional<std::int64_t> accumulate{};
  /// For the first ranks; in a pipeline, for the stages of the first replica, then of the next. The rest have 1.
  std::vector<double> slowdowns{};
};

/// The time of one epoch. The five parts add up to `hours`. Each is a mean over the GPUs in use.
struct epoch_prediction {
  std::int64_t samples = 0;              ///< Not counting fillers.
  std::int64_t updates = 0;              ///< How many times the optimiser runs.
  std::int64_t gpus_used = 0;            ///< Those of all replicas; the rest are idle.
  std::int64_t replicas = 0;             ///< Copies of the model, each with its own batches.
  double sample_length = 0;              ///< The length that one profiled sample was taken to stand for.
  double hours = 0;                      ///< From the start of the epoch to its end.
  double real_hours = 0;                 ///< Computing real lengths.
  double padding_hours = 0;              ///< Computing padding and fillers.
  double waiting_hours = 0;              ///< Finished, while another replica is not.
  double communication_hours = 0;        ///< The exposed all-reduce, and what transfers add to a pipeline's time.
  double bubble_hours = 0;               ///< Idle in a pipeline, even if transfers took no time.
  double speedup = 0;                    ///< Over one GPU computing the same batches, padding and all.
  double efficiency = 0;                 ///< Speed-up for each GPU of the cluster, idle ones included.
  std::vector<batch_load> first_update;  ///< The first replica's batches in the first update, to draw a timeline.
};

}  // namespace snugbatch::cluster
