#include "cli/flags/settings.hpp"

#include <algorithm>

#include "cli/input/distributions.hpp"

namespace snugbatch::cli {

void declare_limits(flag_set& flags, runtime_limits& limits) {
  flags.group("Limits on a batch (give at least one; all hold together)");
  flags.add("--max-padded", "B", "Count x longest: Lhotse's max_duration, fairseq's max_tokens", limits.max_padded);
  flags.add("--max-total", "B", "The sum of the lengths", limits.max_total);
  flags.add("--max-count", "N", "The number of samples", limits.max_count);
  flags.add_parsed("--max-padded-per-axis", "A,B", "Count x longest on each axis; leave one empty for no limit",
                   [&budgets = limits.max_padded_per_axis](std::string_view text) {
                     budgets.clear();
                     for (const std::string_view part : split_list(text)) {
                       std::optional<double>& budget = budgets.emplace_back();
                       if (!part.empty()) parse_value(part, budget);
                       if (budget && *budget <= 0) {
                         detail::throw_invalid_argument("a limit must be positive, got ", *budget,
                                                        "; leave its place empty for no limit on that axis");
                       }
                     }
                   });
  flags.add("--quadratic", "Q", "Price a length d on the first axis as d + d*d/Q", limits.quadratic);
  flags.add("--overhead", "X", "Add X to each length on the first axis", limits.overhead);
}

void declare_sampler_options(flag_set& flags, sampler_options& options) {
  flags.group("Sampling");
  flags.add("--world-size", "W", "GPUs, each with one batch a step (default 1)", options.world_size);
  flags.add("--seed", "S", "The seed of every random choice (default 0)", options.seed);
  flags.add_toggle("--no-shuffle", "The same plan in every epoch; bucketing sorts fully", options.shuffle, false);
  flags.spell("shuffle", "shuffling (--no-shuffle)");
  flags.add_parsed("--buckets", "POLICY", "auto (default), mass:N, count:N, width:X, ratio:R or edges:A,B,...",
                   [&options](std::string_view text) { options.buckets = bucket_policy::parse(text); });
  flags.add("--max-repeat", "R", "The fraction of batch-mates that may meet again next epoch (default 0.05)",
            options.max_repeat);
  flags.add_parsed("--oversize", "POLICY", "For a sample over budget: error (default), skip or alone",
                   [&options](std::string_view text) { options.oversize = parse_oversize_policy(text); });
  flags.add_parsed("--tail", "POLICY", "At the end of the epoch: split (default), drop or uneven",
                   [&options](std::string_view text) { options.tail = parse_tail_policy(text); });
  flags.add("--accumulate", "K", "Steps in one optimiser update (default 1)", options.accumulate);
  flags.add_toggle("--worst-first", "Start with the steps most likely to run out of memory", options.worst_first);

  flags.group("Shapes and loss weights");
  flags.add("--size-multiple", "M", "Make batch sizes multiples of M", options.size_multiple);
  flags.add("--length-multiple", "L", "Round padded lengths up to a multiple of L", options.length_multiple);
  flags.add("--max-shapes", "K", "Pad to at most K distinct shapes", options.max_shapes);
  flags.add_parsed("--weight", "BY", "What counts in the loss: length (default) or samples",
                   [&options](std::string_view text) { options.weight = parse_weight_by(text); });
  flags.add("--weight-axis", "A", "The axis whose length counts in the loss, from 0", options.weight_axis);
}

void declare_epoch(flag_set& flags, std::int64_t& epoch) {
  flags.group("Sampling");
  flags.add_parsed("--epoch", "E", "The epoch to plan, from 0", [&epoch](std::string_view text) {
    // Half the range, so that the epoch after it, which `repeat` needs, exists too.
    constexpr std::int64_t last_epoch = std::int64_t{1} << 62U;
    parse_value(text, epoch);
    if (epoch < 0 || epoch > last_epoch) {
      detail::throw_invalid_argument("expected a whole number from 0 to ", last_epoch, ", got '", text, "'");
    }
  });
}

void require_limit(runtime_limits& limits, const std::string& demo, bool packed) {
  const bool per_axis =
      std::ranges::any_of(limits.max_padded_per_axis, [](const auto& budget) { return budget.has_value(); });
  if (limits.max_padded || limits.max_total || limits.max_count || limits.max_cost || per_axis) {
    static_cast<void>(detail::limit_set_of(limits));  // Refuses a bad one before a long read.
    return;
  }
  if (demo.empty()) {
    detail::throw_invalid_argument(
        "no limit on a batch: give ",
        packed ? "--max-total B" : "--max-padded B (count x longest), --max-total B or --max-count N",
        ", with B in the unit of the lengths");
  }
  (packed ? limits.max_total : limits.max_padded) = find_distribution(demo).budget;
}

void plan_settings::declare(flag_set& flags) {
  declare_limits(flags, limits);
  declare_sampler_options(flags, options);
  declare_epoch(flags, epoch);
  flags.group("Streaming");
  flags.add("--buffer-size", "N", "The most samples held at once (default 20000)", options.buffer_size);
}

void plan_settings::choose_sampler(std::string_view name) {
  try {
    kind = name == "streaming" ? std::nullopt : std::optional{parse_sampler_kind(name)};
  } catch (const std::invalid_argument&) {
    detail::throw_invalid_argument("expected bucketing, streaming, packing, sorted, random or sequential, got '", name,
                                   "'");
  }
}

}  // namespace snugbatch::cli
