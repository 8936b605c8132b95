#pragma once

// The lengths that Lhotse works out for a cut, and does not store.

#include <snugbatch/io/detail/json_values.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

namespace snugbatch::io::detail {

[[nodiscard]] inline bool is_mixed_cut(json_value record) {
  return member_as<simdjson::dom::array>(record, "tracks") && !member_of(record, "duration");
}

[[nodiscard]] inline bool is_cut(json_value record) {
  return member_as<std::string_view>(record, "type").value_or("").ends_with("Cut");
}

/// A mixed cut stores no duration: it ends with its last track that is not muted. Tracks may be mixed cuts.
[[nodiscard]] inline double cut_duration(json_value cut, number_reader& numbers) {
  if (const auto duration = member_of(cut, "duration")) return length_of(*duration, "a track's 'duration'", numbers);
  const auto tracks = member_as<simdjson::dom::array>(cut, "tracks");
  if (!tracks || tracks->size() == 0) {
    throw_bad_input("a cut in this record has neither 'duration' nor 'tracks'; fix or remove this sample");
  }
  std::array<double, 2> ends{-1, -1};  // Audible, muted.
  for (const json_value track : *tracks) {
    const std::optional<json_value> inner = member_of(track, "cut");
    if (!inner) throw_bad_input("a track in this record has no 'cut'; fix or remove this sample");
    const std::optional<json_value> offset = member_of(track, "offset");
    const double start = offset ? length_of(*offset, "a track's 'offset'", numbers) : 0.0;
    double& latest = ends[member_as<bool>(track, "mute").value_or(false) ? 1 : 0];
    latest = std::max(latest, start + cut_duration(*inner, numbers));
  }
  return checked_length(round_seconds(ends[0] >= 0 ? ends[0] : ends[1]), "'duration'");
}

/// A positive setting such as "frame_shift": that of the cut's features, its recording, itself, or its first track.
[[nodiscard]] inline std::optional<double> cut_setting(json_value cut, std::string_view key) {
  for (const auto holder : {member_of(cut, "features"), member_of(cut, "recording"), std::optional{cut}}) {
    if (const auto value = holder ? member_as<double>(*holder, key) : std::nullopt; value > 0) return value;
  }
  if (const auto tracks = member_as<simdjson::dom::array>(cut, "tracks")) {
    for (const json_value track : *tracks) {
      const std::optional<json_value> inner = member_of(track, "cut");
      if (const auto value = inner ? cut_setting(*inner, key) : std::nullopt) return value;
    }
  }
  return std::nullopt;
}

/// Lhotse's `cut.num_samples`. Nothing if the cut has no sampling rate.
[[nodiscard]] inline std::optional<double> cut_samples(json_value cut, number_reader& numbers) {
  const std::optional<double> rate = cut_setting(cut, "sampling_rate");
  if (!rate) return std::nullopt;
  return checked_length(std::round(round_seconds(cut_duration(cut, numbers) * *rate)), "'num_samples'");
}

/// Lhotse's `cut.num_frames`. Nothing if the cut has no features.
[[nodiscard]] inline std::optional<double> cut_frames(json_value cut, number_reader& numbers) {
  const std::optional<double> rate = cut_setting(cut, "sampling_rate");
  const std::optional<double> shift = cut_setting(cut, "frame_shift");
  if (!rate || !shift) return std::nullopt;
  const double samples = std::nearbyint(cut_duration(cut, numbers) * *rate);  // Halves go to even, as in Python.
  const double hop = std::nearbyint(*shift * *rate);
  return checked_length(std::floor((samples + std::floor(hop / 2)) / hop), "'num_frames'");
}

}  // namespace snugbatch::io::detail
