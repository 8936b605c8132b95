#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <snugbatch/tuning/devices.hpp>
#include <snugbatch/tuning/length_profile.hpp>
#include <snugbatch/tuning/trials.hpp>
#include <snugbatch/tuning/tuned_limits.hpp>

namespace snugbatch {

/// The settings of `probe`.
struct probe_options {
  /// The bytes that a batch may use. Needed if the function returns bytes, and unused otherwise.
  std::optional<double> memory = std::nullopt;
  /// The part of `memory` to leave free. With fits-or-not answers, the part to take off the largest batches that fit.
  double headroom = default_headroom;
  /// No trial, and so no batch, has more samples than this.
  std::int64_t max_count = 65536;
};

/// What `probe` found.
struct probe_result {
  tuned_limits limits;        ///< The limits to give a sampler.
  std::vector<trial> trials;  ///< The batches that it tried, in the order that they ran; never more than 60.
};

namespace detail {

/// Given `real_lengths`, ascending, it asks about no others: `run` then takes its samples from the data.
[[nodiscard]] probe_result run_probe(trial_function run, const length_profile& lengths, const probe_options& options,
                                     std::span<const double> real_lengths = {});

template <class Answer>
concept probe_answer =
    std::is_arithmetic_v<Answer> || (std::same_as<Answer, std::optional<typename Answer::value_type>> &&
                                     std::is_arithmetic_v<typename Answer::value_type>);

template <probe_answer Answer>
[[nodiscard]] trial_answer as_trial_answer(const Answer& answer) {
  if constexpr (std::same_as<Answer, bool>) {
    return {answer, std::nullopt};
  } else if constexpr (std::is_arithmetic_v<Answer>) {
    return {true, static_cast<double>(answer)};
  } else {
    return answer ? as_trial_answer(*answer) : trial_answer{};
  }
}

}  // namespace detail

/// Finds limits for these lengths in at most 60 trials. `run(count, longest)` trains on one padded batch of that shape
/// and returns whether it fitted, or the bytes that it used, or an optional of those that is empty if memory ran out.
/// The trials are timed too, for `limits.time_model`, so `run` should wait for its device. What `run` throws reaches
/// the caller. Throws model_too_large_error if not even the shortest sample fits.
///
/// Given bytes, it aims each batch by the fit so far. Given only whether batches fit, it finds one that just fits at
/// each of five lengths, and fits the model through those. Either way it ends by running the fullest batches that the
/// limits allow, and lowers the budget if one fails. If batches run out of memory below `options.memory`, it warns and
/// goes by what fitted.
template <std::invocable<std::int64_t, double> Run>
  requires detail::probe_answer<std::invoke_result_t<Run&, std::int64_t, double>>
[[nodiscard]] probe_result probe(Run&& run, const length_profile& lengths, const probe_options& options = {}) {
  const auto ask = [&run](std::int64_t count, double longest) {
    return detail::as_trial_answer(std::invoke(run, count, longest));
  };
  return detail::run_probe(ask, lengths, options);
}

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/tuning/probe_impl.hpp>
#endif
