#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/planning/options.hpp>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {

/// --max-padded, --max-total, --max-count, --max-padded-per-axis, --quadratic and --overhead.
void declare_limits(flag_set& flags, runtime_limits& limits);

/// --world-size, --seed, --buckets and the other options that any sampler of known lengths may take.
void declare_sampler_options(flag_set& flags, sampler_options& options);

/// --epoch, which refuses a negative number.
void declare_epoch(flag_set& flags, std::int64_t& epoch);

/// Throws unless the limits are sound. With none, the built-in lengths named by `demo` (if any) get their usual budget.
void require_limit(runtime_limits& limits, const std::string& demo = {}, bool packed = false);

/// Everything that decides a plan, apart from the lengths.
struct plan_settings {
  /// None for the streaming sampler.
  std::optional<sampler_kind> kind = sampler_kind::bucketing;
  runtime_limits limits;
  sampler_options options;
  std::int64_t epoch = 0;

  /// The three groups above, and --buffer-size.
  void declare(flag_set& flags);

  /// Reads the value of --sampler.
  void choose_sampler(std::string_view name);

  [[nodiscard]] std::string sampler_name() const { return kind ? to_string(*kind) : "streaming"; }
  [[nodiscard]] bool packs() const noexcept { return kind == sampler_kind::packing || options.packing; }
};

}  // namespace snugbatch::cli
