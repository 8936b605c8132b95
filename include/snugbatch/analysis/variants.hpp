#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/planning/option_table.hpp>

// The ways to batch that `compare`, the cluster model and the benchmark show side by side.
namespace snugbatch::detail {

struct sampler_variant {
  std::string name{};
  sampler_kind kind = sampler_kind::bucketing;
  bool streams = false;
  runtime_limits limits{};
  sampler_options options{};
  /// The given options that this sampler has no use for, by name.
  std::vector<std::string> left_out{};
};

/// The given settings as another sampler can take them. What the model needs of a batch's shape stays, and so do
/// unequal GPUs, so a sampler that cannot suit them still refuses.
[[nodiscard]] inline sampler_variant variant_of(sampler_kind kind, bool streams, const runtime_limits& limits,
                                                const sampler_options& options) {
  const bool packs = !can(kind, pads);
  sampler_variant variant{!streams ? to_string(kind)
                          : packs  ? "streaming, packed"
                                   : "streaming",
                          kind, streams, limits, options};
  variant.options.packing = streams && packs;
  for_each_option([&](const option_entry& entry, auto field) {
    const bool describes_cluster = std::string_view{entry.name}.starts_with("rank_");
    if (entry.needs == pads || describes_cluster || can(kind, entry.needs) || !is_set(options, field)) return;
    variant.options.*field = sampler_options{}.*field;
    variant.left_out.emplace_back(entry.name);
  });
  // A packed batch has no padding, so the memory that held the padded batch holds that much real length.
  if (packs && limits.max_padded) {
    variant.limits.max_total = std::min(*limits.max_padded, limits.max_total.value_or(*limits.max_padded));
    variant.limits.max_padded.reset();
  }
  return variant;
}

/// Every built-in sampler, each followed by its stream if it has one. Bucketing comes first.
[[nodiscard]] inline std::vector<sampler_variant> sampler_variants(const runtime_limits& limits,
                                                                   const sampler_options& options) {
  std::vector<sampler_variant> all;
  for (const sampler_entry& entry : sampler_table) {
    if (can(entry.kind, takes_order)) continue;
    all.push_back(variant_of(entry.kind, false, limits, options));
    if (can(entry.kind, can_stream)) all.push_back(variant_of(entry.kind, true, limits, options));
  }
  return all;
}

/// As many as Lhotse's recipes use.
inline constexpr int usual_buckets = 30;

/// The fixed bucket policies, as people commonly set them.
[[nodiscard]] inline std::vector<bucket_policy> usual_bucket_policies(double width) {
  return {buckets::equal_mass(usual_buckets), buckets::equal_count(usual_buckets), buckets::fixed_width(width),
          buckets::fixed_ratio(1.1)};
}

}  // namespace snugbatch::detail
