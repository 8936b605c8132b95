#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/planning/settings.hpp>

// A pass is one reading of a stream's source, and its number is what the source is told to shuffle by. Usually an epoch
// is one pass. Under `steps`, the epochs are instead stretches of one run, which goes through pass after pass.
namespace snugbatch::detail {

/// Whether each epoch goes on where the one before it ended.
[[nodiscard]] inline bool joins_epochs(const settings& config) {
  return config.options.steps && config.options.shuffle && !config.rules().passes_are_alike;
}

/// For a source that is read again within an epoch. It is far from the next epochs' numbers, and suits any seed.
[[nodiscard]] constexpr std::int64_t pass_after(std::int64_t pass, std::int64_t times) noexcept {
  constexpr std::int64_t stride = 1'000'003;
  constexpr std::int64_t most = std::int64_t{1} << 31U;
  return times == 0 ? pass : (pass % most + times % most * stride) % most;
}

/// The end of an epoch, as the start of a later one.
[[nodiscard]] inline checkpoint as_start_of(std::int64_t epoch, const checkpoint& end) {
  position start = position_of(end);
  window_mark& mark = start.window.value();
  mark.epochs_before += epoch - std::exchange(start.epoch, epoch);
  mark.counts_before = {};
  start.step = 0;
  return checkpoint{std::move(start)};
}

/// The reverse.
[[nodiscard]] inline position as_earlier_end(position start) {
  window_mark& mark = start.window.value();
  start.epoch -= std::exchange(mark.epochs_before, 0);
  start.step = mark.first_step + start.records.front().steps;
  return start;
}

/// Tells a source which pass is to come, if it can be told, and starts it. Planners 1 and 2 give no number.
template <class Source>
[[nodiscard]] auto begin_pass(Source& source, std::optional<std::int64_t> pass) {
  if constexpr (requires { source.for_pass(pass); }) {
    auto told = source.for_pass(pass);
    return begin_of(told);
  } else {
    if constexpr (requires { source.set_epoch(*pass); }) {
      if (pass) source.set_epoch(*pass);
    }
    return begin_of(source);
  }
}

}  // namespace snugbatch::detail
