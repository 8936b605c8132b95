#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <snugbatch/checkpoint/checkpoint_error.hpp>
#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/options.hpp>
#include <snugbatch/planning/versions.hpp>

namespace snugbatch::detail {

/// Counts of updates stop here, so that they can be added.
inline constexpr std::int64_t most_updates = std::int64_t{1} << 61U;

struct saved_term {
  term_kind kind = term_kind::padded;
  double budget = 1;
  cost_options options{};
  std::uint64_t fingerprint = 0;
  size_table sizes{};
  std::optional<double> fixed{};

  friend bool operator==(const saved_term&, const saved_term&) = default;
};

/// The settings that decide a plan, in a form that can be stored and compared.
struct saved_settings {
  sampler_kind kind = sampler_kind::bucketing;
  std::vector<saved_term> terms;
  sampler_options options;       ///< Its `planner` is always set.
  std::uint64_t kept_apart = 0;  ///< The fingerprint of `keep_apart`.

  [[nodiscard]] std::int64_t planner() const noexcept { return options.planner.value_or(newest_planner); }

  friend bool operator==(const saved_settings&, const saved_settings&) = default;
};

/// So many steps were taken under these settings, from a plan of the samples that earlier records left.
struct record {
  saved_settings settings;
  std::int64_t steps = 0;
  std::optional<std::uint64_t> digest{};  ///< Of that plan. Format 1 has none.
  std::int64_t samples = 0;               ///< How many there were then, if the data has grown since.

  friend bool operator==(const record&, const record&) = default;
};

/// What a stream's losses are scaled by.
struct stream_scale {
  double mean_update = 0;  ///< The weight of the mean update, or 0 until that has been estimated.
  double level = 0;        ///< That of recent updates over it, while they keep their plain means; and else 0.

  friend bool operator==(const stream_scale&, const stream_scale&) = default;
};

/// Which reading of its source a stream is in.
struct source_pass_mark {
  std::optional<std::int64_t> number{};  ///< What the source was told. Planners 1 and 2 tell it only the epoch.
  bool began_earlier = false;            ///< In an earlier epoch.
  std::uint64_t mixture = 0;             ///< A fingerprint of how `interleave` takes from its sources.

  friend bool operator==(const source_pass_mark&, const source_pass_mark&) = default;
};

/// Enough to fill a stream's buffer again as it was at the start of a round, and to plan that round alike.
struct window_mark {
  std::int64_t start = 0;
  std::int64_t end = 0;
  bool source_ended = false;
  bool starts_job = false;
  std::uint64_t fingerprint_at_start = 0;  ///< In format 1 only, which has no `held`.
  std::int64_t first_step = 0;
  policy_counts counts_before{};
  std::vector<std::uint64_t> seen{};    ///< A bit for each position from `start`; empty if all are held.
  std::optional<std::uint64_t> held{};  ///< The fingerprint of the samples in the buffer.
  std::int64_t slides_in = 0;           ///< The size of the buffer if it slid, or 0 if it was planned whole.
  bool over = false;                    ///< The epoch has no more steps, and `counts_before` are those of all of it.
  std::uint64_t answers = 0;            ///< Those of the caller's costs for the samples held, if it slid.
  source_pass_mark pass{};
  std::int64_t epochs_before = 0;  ///< The position starts its epoch, and all of this is the end of an earlier one.
  stream_scale scale{};
  double held_weight = 0;  ///< Of the samples held. It tells whether `scale` is still in the right unit.
  std::optional<std::int64_t> first_update{};  ///< Under `ramp`, the updates of the run before the round.

  [[nodiscard]] bool holds(std::int64_t position) const noexcept {
    if (position < start) return false;
    const auto bit = static_cast<std::size_t>(position - start);
    return bit / 64 >= seen.size() || (seen[bit / 64] >> bit % 64 & 1U) == 0;
  }

  friend bool operator==(const window_mark&, const window_mark&) = default;
};

struct position {
  std::int64_t epoch = 0;
  std::int64_t step = 0;
  bool streams = false;
  std::int64_t samples = 0;
  std::int64_t axes = 1;
  std::uint64_t fingerprint = 0;  ///< Of all lengths, or of a stream up to the end of its window.
  std::vector<record> records{};  ///< A stream has one, for its window. Format 1 has none at the start of an epoch.
  std::optional<window_mark> window{};
  std::vector<padded_shape> shapes{};            ///< What `max_shapes` has chosen for a stream.
  std::optional<std::int64_t> updates_before{};  ///< With known lengths, those of the run's earlier epochs.
  std::optional<std::int64_t> finished_after{};  ///< If such an epoch is over, its own updates.

  friend bool operator==(const position&, const position&) = default;
};

/// The newest planner that a position needs.
[[nodiscard]] inline std::int64_t planner_of(const position& saved) noexcept {
  std::int64_t newest = 1;
  for (const record& taken : saved.records) newest = std::max(newest, taken.settings.planner());
  return newest;
}

/// Calls `visit` with each sample of a plan's first `steps`, but for fillers.
template <class Visit>
void for_each_seen(const plan_data& data, std::int64_t steps, const Visit& visit) {
  const auto batches = std::min(data.batches.size(), static_cast<std::size_t>(steps * data.world_size));
  for (std::size_t i = 0; i < batches; ++i) {
    if (data.is_filler(data.batches[i])) continue;
    for (const std::uint32_t sample : data.batches[i].of(data.order)) visit(sample);
  }
}

inline void check_consumed(std::int64_t consumed, std::int64_t least, std::int64_t most) {
  if (consumed < least || consumed > most) {
    throw_invalid_argument("`consumed` must be from ", least, " to ", most, ", got ", consumed,
                           "; count the steps trained on from the start of the epoch, also after a resume");
  }
}

inline std::int64_t checked_epoch(std::int64_t epoch) {
  if (epoch < 0) throw_invalid_argument("`epoch` must be at least 0, got ", epoch, "; count epochs from 0");
  return epoch;
}

}  // namespace snugbatch::detail
