#pragma once

// What `compare_samplers` takes and gives. It is apart from the function, which needs the whole planner.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/cluster/epoch.hpp>
#include <snugbatch/cluster/predict_step.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/planning/options.hpp>

namespace snugbatch::cluster {

/// How `compare_samplers` batches the lengths and times the batches.
struct comparison_settings {
  /// With none, a padded budget of the model's `max_batch` samples (for a pipeline, `min_batch`), raised if need be to
  /// hold the longest sample.
  runtime_limits limits{};
  /// `world_size` is replaced by the configuration's replicas.
  sampler_options options{};
  /// The samples to aim for in an update, by the choice of `accumulate`. Give this or that; with neither, data parallel
  /// does not accumulate, and a pipeline gets four micro-batches for each stage.
  std::optional<std::int64_t> global_batch{};
  epoch_options timing{};  ///< How the batches are timed.
  std::int64_t epoch = 0;  ///< The epoch to plan, from 0.
};

/// One sampler's result. One of `epoch` and `refusal` is set.
struct sampler_prediction {
  std::string sampler{};                    ///< Its name, such as "bucketing" or "streaming".
  std::optional<epoch_prediction> epoch{};  ///< The hours of its plan.
  std::optional<std::string> refusal{};     ///< Why it cannot plan with these settings.
};

/// The result of `compare_samplers`: one epoch on one configuration, with each sampler.
struct sampler_comparison {
  strategy_kind strategy = strategy_kind::data_parallel;  ///< That of the configuration.
  std::optional<std::string> plan{};                      ///< Pipeline: the name of the stage plan.
  std::optional<schedule_kind> schedule{};                ///< Pipeline: the order of work.
  std::optional<std::int64_t> global_batch{};             ///< The samples aimed at in an update, if given.
  step_status status = step_status::ok;                   ///< Or too_few_gpus, and then there are no samplers.
  std::optional<std::string> reason{};                    ///< Why it cannot run, and what to try.
  std::optional<std::string> warning{};                   ///< Why the figures should not be trusted.
  std::optional<double> max_padded{};                     ///< The budget that was chosen, where no limit was given.
  std::optional<std::int64_t> accumulate{};               ///< The steps in an update, as given or chosen.
  std::vector<sampler_prediction> samplers{};             ///< Bucketing comes first.
};

}  // namespace snugbatch::cluster
