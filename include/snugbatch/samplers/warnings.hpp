#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/planning/epoch_planner.hpp>

// What a sampler of known lengths has to say about its data, before any epoch.
namespace snugbatch::detail {

/// Of samples that never come.
[[nodiscard]] inline std::vector<std::string> warnings_of_losses(const epoch_planner& planned) {
  const std::optional<mixture>& mixed = planned.mixed();
  std::vector<std::string> found = mixed ? mixed->warnings() : std::vector<std::string>{};
  if (planned.skipped().empty()) return found;
  const length_table& input = *planned.input();
  exact_sum skipped;
  for (const std::uint32_t sample : planned.skipped()) skipped.add(input.length(sample));
  found.push_back(concat("`oversize` skip leaves out ", planned.skipped().size(), " of the ", input.size(),
                         " samples, which hold ", std::round(1000 * ratio(skipped.value(), input.total()[0])) / 10,
                         "% of the total length; to train on them, raise the limit or cut them"));
  return found;
}

[[nodiscard]] inline std::vector<std::string> warnings_of_repeats(const planner& usual) {
  const sampler_options& options = usual.config().options;
  if (!options.shuffle || usual.groups() == nullptr) return {};
  const limit_set filled = usual.config().limits->scaled(rank_table::of(options).usual_scale());
  batch_sizer sizer = usual.config().sizer(usual.samples().table->size());
  sizer.limits = &filled;
  const double rate = expected_repeat_rate(*usual.groups(), sizer);
  if (options.max_repeat) return missed_repeat(*options.max_repeat, rate);
  // Where a batch holds much of the data, its samples meet again under any sampler.
  constexpr std::int64_t enough_batches = 8;
  if (rate <= 0.5 || usual.full_batches() < enough_batches || usual.config().mixes()) return {};
  return {concat("about ", std::round(100 * rate),
                 "% of batch-mates meet again in the next epoch, since few samples are near enough in length; lower "
                 "the budget, or set `max_repeat`")};
}

/// Samples of length 0 cost nothing, so a limit on lengths would let any number of them into one batch.
inline void check_empty_samples(const planner& usual) {
  constexpr std::int64_t harmless = 1024;
  const length_table& table = *usual.samples().table;
  const settings& config = usual.config();
  if (config.rules().heaps_empty_samples || std::ssize(table) <= harmless || config.options.update_samples) return;
  std::int64_t empty = 0;
  std::optional<sample_lengths> shortest;
  for (std::size_t sample = 0; sample < table.size(); ++sample) {
    if (table.length(sample) > 0 && shortest && table.axes() == 1 && table.length(sample) >= (*shortest)[0]) continue;
    const sample_lengths lengths = table.row(sample);
    empty += sum_of_axes(lengths) == 0 ? 1 : 0;
    if (sum_of_axes(lengths) > 0 && (!shortest || sum_of_axes(lengths) < sum_of_axes(*shortest))) shortest = lengths;
  }
  const bool stay_together = can(config.kind, pads) && !can(config.kind, free_steps);
  const std::int64_t together = stay_together ? empty : empty / std::max<std::int64_t>(usual.full_batches(), 1);
  if (together <= harmless || (shortest && config.limits->fits(together, *shortest))) return;
  const sample_lengths zeros{std::vector<double>(static_cast<std::size_t>(table.axes()))};
  if (!config.limits->fits(together, zeros)) return;
  throw_invalid_argument(empty, " of the ", table.size(),
                         " samples have length 0, and no limit bounds a batch of those; measure or remove them, or set "
                         "`max_count`");
}

}  // namespace snugbatch::detail
