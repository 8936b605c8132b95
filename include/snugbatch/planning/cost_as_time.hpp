#pragma once

#include <memory>

#include <snugbatch/planning/settings.hpp>

// On several axes, only the caller's cost knows how the lengths combine: a transducer's work is their product.
namespace snugbatch::detail {

/// A table of batch sizes is flat between its rows, and so says nothing about padding.
[[nodiscard]] inline bool grows_with_axis(const limit_term& cost, sample_lengths lengths, int axis) {
  constexpr int trials = 6;
  constexpr double shrink = 0.8;
  double before = cost.cost(batch_shape::uniform(2, lengths));
  for (int trial = 0; trial < trials; ++trial) {
    lengths[axis] = product(lengths[axis], shrink);
    const double now = cost.cost(batch_shape::uniform(2, lengths));
    if (now >= before) return false;
    before = now;
  }
  return true;
}

/// The limits, timed by a cost of the caller's if that grows with every axis and nothing else says how long they take.
[[nodiscard]] inline limit_set timed_for(const limit_set& limits, const length_table& samples) {
  if (samples.axes() == 1 || samples.empty() || limits.time_is_stated()) return limits;
  for (const limit_term& limit : limits.limits()) {
    bool grows = limit.is_users();
    for (int axis = 0; grows && axis < samples.axes(); ++axis) grows = grows_with_axis(limit, samples.longest(), axis);
    if (grows) return limits.timed_by(limit);
  }
  return limits;
}

[[nodiscard]] inline settings timed_for(settings config, const length_table& samples) {
  if (samples.axes() > 1 && !config.rules().slights_later_axes)
    config.limits = std::make_shared<const limit_set>(timed_for(*config.limits, samples));
  return config;
}

}  // namespace snugbatch::detail
