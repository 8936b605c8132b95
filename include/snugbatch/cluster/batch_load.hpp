#pragma once

// From a batch's lengths to its times, by way of a model's profile.

#include <cstddef>
#include <vector>

#include <snugbatch/cluster/configuration.hpp>
#include <snugbatch/cluster/data_parallel.hpp>
#include <snugbatch/cluster/pipeline.hpp>
#include <snugbatch/core/batch_shape.hpp>

namespace snugbatch::cluster {

/// How lengths relate to the samples that a model was profiled on. With L and Q for the two fields, a length l costs
/// (1 - Q) l/L + Q (l/L)^2 profiled samples, and sends l/L of them between stages.
struct length_scale {
  double sample_length = 0;    ///< The length that one profiled sample stands for.
  double quadratic_share = 0;  ///< The share of such a sample's cost that grows with the square of its length.
};

/// A batch, counted in profiled samples.
struct batch_load {
  double size = 0;  ///< Sets what crosses between stages.
  double work = 0;  ///< Sets the time.
};

namespace detail {

inline constexpr double most_simulated_stages = 65'536;

inline void validate(const length_scale& scale) {
  check_quantity("", "`sample_length`", scale.sample_length, smallest_quantity);
  check_quantity("", "`quadratic_share`", scale.quadratic_share, 0, 1);
}

inline void validate(const batch_load& load) {
  check_time(load.size, "a batch's size");
  check_time(load.work, "a batch's work");
}

[[nodiscard]] inline batch_load scaled_load(double total, double squares, const length_scale& scale) noexcept {
  const auto [length, share] = scale;
  const double size = total / length;
  return {size, (1 - share) * size + share * squares / (length * length)};
}

[[nodiscard]] inline batch_load scaled_load(const padded_shape& shape, const length_scale& scale) noexcept {
  double total = 0;
  double squares = 0;
  for (int axis = 0; axis < shape.lengths.axes(); ++axis) {
    total += shape.lengths[axis];
    squares += shape.lengths[axis] * shape.lengths[axis];
  }
  const auto rows = static_cast<double>(shape.size);
  return scaled_load(rows * total, rows * squares, scale);
}

/// A stage's times for one sample's worth of work.
struct stage_rate {
  double forward_ms = 0;
  double backward_ms = 0;
  std::int64_t gpus = 1;
};

/// Every stage of a pipeline, with a scaled plan written out.
[[nodiscard]] inline std::vector<stage_rate> stage_rates(const configuration& config, const layout& placed) {
  if (config.strategy != strategy_kind::pipeline) throw_invalid_argument("only a pipeline has stages; set `strategy`");
  if (placed.stages > most_simulated_stages) {
    throw_invalid_argument("a pipeline of ", placed.stages, " stages is too deep to simulate; the most is ",
                           most_simulated_stages);
  }
  const double share = backward_share(config.model);
  const double divisor = static_cast<double>(placed.repeats) * static_cast<double>(config.model.min_batch);
  std::vector<stage_rate> rates;
  for (std::int64_t repeat = 0; repeat < placed.repeats; ++repeat) {
    for (const auto& stage : plan_of(config).stages) {
      rates.push_back({(1 - share) * stage.time_ms / divisor, share * stage.time_ms / divisor, stage.gpus});
    }
  }
  return rates;
}

}  // namespace detail

/// The load of computing just these lengths, as in a packed batch. Each axis counts as a sequence of its own.
[[nodiscard]] inline batch_load load_of(const batch_shape& shape, const length_scale& scale) {
  detail::validate(scale);
  double total = 0;
  double squares = 0;
  for (int axis = 0; axis < shape.axes(); ++axis) {
    total += shape.total(axis);
    squares += shape.total_squares(axis);
  }
  const batch_load load = detail::scaled_load(total, squares, scale);
  detail::validate(load);
  return load;
}

/// The load of a padded batch, in which every row is computed at the padded length.
[[nodiscard]] inline batch_load load_of(const padded_shape& shape, const length_scale& scale) {
  return load_of(batch_shape::uniform(shape.size, shape.lengths), scale);
}

/// A batch's time on one GPU, for `simulate_data_parallel`.
[[nodiscard]] inline batch_time batch_time_of(const model_profile& model, const batch_load& load) {
  detail::validate(model);
  detail::validate(load);
  return {detail::sample_ms(model) * load.work, detail::sample_backward_ms(model) * load.work};
}

/// One replica's times for these micro-batches, for `simulate_pipeline`.
[[nodiscard]] inline std::vector<stage_work> stage_work_of(const configuration& config,
                                                           const std::vector<batch_load>& micro_batches) {
  const detail::layout placed = detail::lay_out_runnable(config);
  for (const batch_load& load : micro_batches) detail::validate(load);
  const double transfer_ms = placed.transfer_ms / static_cast<double>(config.model.min_batch);
  std::vector<stage_work> stages;
  for (const detail::stage_rate& rate : detail::stage_rates(config, placed)) {
    stage_work& stage = stages.emplace_back();
    stage.gpus = rate.gpus;
    for (const batch_load& load : micro_batches) {
      stage.forward_ms.push_back(rate.forward_ms * load.work);
      stage.backward_ms.push_back(rate.backward_ms * load.work);
      stage.transfer_ms.push_back(transfer_ms * load.size);
    }
  }
  stages.back().transfer_ms.clear();
  return stages;
}

}  // namespace snugbatch::cluster
