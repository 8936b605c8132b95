#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/io/manifest.hpp>
#include <snugbatch/samplers/sampler.hpp>

// The planner is slow to compile. Going through these functions keeps its code in planner.cpp alone.
namespace snugbatch::cli {

/// Copies the lengths, or with `take` moves them out of `source`. A bad sample is reported with its file and line.
[[nodiscard]] sampler make_sampler(sampler_kind kind, io::manifest& source, const runtime_limits& limits,
                                   const sampler_options& options, bool take = false);

[[nodiscard]] plan plan_epoch(const sampler& planner, std::int64_t epoch);

[[nodiscard]] figures measure_epoch(const sampler& planner, std::int64_t epoch, std::int64_t accumulate);

struct stream_sample {
  sample_lengths lengths{};
  std::string id{};
};

/// Gives the next sample, or none at the end.
using sample_feed = std::function<std::optional<stream_sample>()>;

/// Takes a batch, its samples' positions in the input, and their ids.
using batch_handler =
    std::function<void(const detail::batch_facts&, std::span<const std::int64_t>, std::span<const std::string_view>)>;

/// Streams one epoch in bounded memory. `on_batch` may be empty.
[[nodiscard]] figures measure_stream(const sample_feed& feed, const runtime_limits& limits,
                                     const sampler_options& options, std::int64_t epoch, const batch_handler& on_batch);

/// Throws `error` again, with "FILE:LINE" before it.
[[noreturn]] void throw_located(const sample_error& error, const std::string& where);

}  // namespace snugbatch::cli
