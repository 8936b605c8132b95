#pragma once

// The order in which a pipeline's stages run their tasks, and when each task ends.

#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <vector>

#include <snugbatch/cluster/checks.hpp>

namespace snugbatch::cluster {

/// The order in which a stage takes its forward and backward passes. Under 1F1B, stage s of S holds at most S - s
/// micro-batches at once, but more transfers can stay exposed than under GPipe.
enum class schedule_kind {
  gpipe,       ///< Every forward, then every backward, the last micro-batch first.
  one_f_one_b  ///< A few forwards to fill the stages ahead, then a forward and a backward by turns. Spelt "1f1b".
};

/// "gpipe" or "1f1b".
[[nodiscard]] inline std::string_view to_string(schedule_kind schedule) noexcept {
  return schedule == schedule_kind::gpipe ? "gpipe" : "1f1b";
}

/// The inverse of `to_string`. Any other name throws std::invalid_argument.
[[nodiscard]] inline schedule_kind parse_schedule_kind(std::string_view name) {
  return detail::parse_named(std::array{schedule_kind::gpipe, schedule_kind::one_f_one_b}, name, "`schedule`");
}

namespace detail {

/// Calls `forward(stage, micro_batch)` and `backward(stage, micro_batch)` for every task, each stage's in its own
/// order. A task comes after the one that feeds it, and before that stage next sends the same way. So one pass
/// evaluates the pipeline, with no queues: a channel needs to remember only its latest arrival.
template <class Forward, class Backward>
void for_each_task(schedule_kind schedule, std::size_t stages, std::size_t micro_batches, Forward forward,
                   Backward backward) {
  if (schedule == schedule_kind::gpipe) {
    for (std::size_t m = 0; m < micro_batches; ++m) {
      for (std::size_t s = 0; s < stages; ++s) forward(s, m);
    }
    for (std::size_t m = micro_batches; m-- > 0;) {
      for (std::size_t s = stages; s-- > 0;) backward(s, m);
    }
    return;
  }
  for (std::size_t m = 0; m < micro_batches; ++m) {
    for (std::size_t s = 0; s + m + 1 < stages; ++s) forward(s, m);
  }
  for (std::size_t m = 0; m < micro_batches; ++m) {
    for (std::size_t s = stages; s-- > 0;) {
      const std::size_t ahead = m + (stages - 1 - s);
      if (ahead < micro_batches) forward(s, ahead);
      backward(s, m);
    }
  }
}

[[nodiscard]] inline double later(double a, double b) noexcept { return a < b ? b : a; }

/// In place of a transfer's time. It saves the work of queueing on a channel.
struct free_transfer {};

/// Times tasks that arrive in `for_each_task`'s order. Both calls return when the task starts.
/// `Time` is a number, or several side by side for as many pipelines.
template <class Time>
class pipeline_clock {
 public:
  void reset(std::size_t stages) { stages_.assign(stages + 2, {}); }

  Time forward(std::size_t stage, const Time& task_ms, const auto& transfer_ms) noexcept {
    stage_state& state = stages_[stage + 1];
    return run(state.free_ms, state.activation_ms, stages_[stage + 2].activation_ms, task_ms, transfer_ms);
  }

  Time backward(std::size_t stage, const Time& task_ms, const auto& transfer_ms) noexcept {
    stage_state& state = stages_[stage + 1];
    return run(state.free_ms, state.gradient_ms, stages_[stage].gradient_ms, task_ms, transfer_ms);
  }

  /// Every gradient ends at the first stage, so that one finishes last.
  [[nodiscard]] const Time& end_ms() const noexcept { return stages_[1].free_ms; }

 private:
  struct stage_state {
    Time free_ms{};
    Time activation_ms{};  ///< The latest arrivals.
    Time gradient_ms{};
  };

  static Time run(Time& free_ms, const Time& input_ms, Time& output_ms, const Time& task_ms,
                  const auto& transfer_ms) noexcept {
    const Time start_ms = later(free_ms, input_ms);
    const Time end_ms = start_ms + task_ms;
    if constexpr (std::same_as<decltype(transfer_ms), const free_transfer&>) {
      output_ms = end_ms;
    } else {
      output_ms = later(end_ms, output_ms) + transfer_ms;
    }
    free_ms = end_ms;
    return start_ms;
  }

  std::vector<stage_state> stages_;  // A spare at each end takes what the outer stages send.
};

}  // namespace detail
}  // namespace snugbatch::cluster
