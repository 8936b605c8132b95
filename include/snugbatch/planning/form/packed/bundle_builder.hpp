#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <snugbatch/planning/form/batch_target.hpp>
#include <snugbatch/planning/form/packed/bundles.hpp>
#include <snugbatch/planning/form/packed/packing_builder.hpp>

// Where rows hold few samples, each needs a search of its own. With bundles, one search fills a whole step, and its
// rows are level under any time model.
namespace snugbatch::detail {

/// Packs the bundles anew for each seed. Their count hardly strays, so one trial fixes it, and is the last resort.
class bundle_builder final : public batch_builder {
 public:
  bundle_builder(const form_request& request, packing_items items, bundles bundled)
      : singly_{request, std::move(items), true},
        bundles_{std::move(bundled)},
        makes_steps_{bundles_.size % static_cast<std::size_t>(request.config.options.world_size) == 0} {}

  [[nodiscard]] bool varies() const override { return false; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    if (!left_out.empty()) return singly_.count(seed, left_out);
    return {static_cast<std::int64_t>(bundles_.rows()), bundles_.trial.bins.back().size};
  }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    constexpr std::uint64_t most_draws = 4;  // Single samples then fit more surely.
    if (!left_out.empty() || std::cmp_less(target, bundles_.rows())) return singly_.form(seed, left_out, target);
    const auto draft_of = [&](const packing& packed) {
      draft formed = singly_.draft_of(bundles_.unbundled(packed, singly_.costs(), seed), seed);
      formed.in_steps = makes_steps_ && std::ssize(formed.batches) == target;
      return formed;
    };
    const std::size_t bins = static_cast<std::size_t>(target) / bundles_.size;
    for (std::uint64_t draw = 0; draw < most_draws; ++draw) {
      if (const auto found = deal_or_pack(bundles_.costs, bundles_.rules, bins, mix(seed, draw)))
        return draft_of(*found);
    }
    if (std::optional<draft> formed = singly_.form(seed, {}, target)) return formed;
    return draft_of(bundles_.trial);
  }

 private:
  packing_builder singly_;
  bundles bundles_;
  bool makes_steps_;
};

/// The largest bundles, from `size` down, that take no more steps than single samples and are as level. It also settles
/// whether the items are packed in decreasing order.
[[nodiscard]] inline std::optional<bundles> choose_bundles(packing_items& items, const form_request& request,
                                                           std::size_t size) {
  const sampler_options& options = request.config.options;
  const auto margin = [&](std::size_t rows) {
    return options.shuffle ? static_cast<std::size_t>(batch_target::margin_for(static_cast<std::int64_t>(rows))) : 0;
  };
  const auto as_planned = [&](std::size_t rows) {
    const auto unit = static_cast<std::size_t>(
        options.tail == tail_policy::uneven ? options.world_size : request.config.batches_per_update());
    return (rows + margin(rows) + unit - 1) / unit * unit;
  };
  const auto rows_filled_by = [&](std::span<const double> costs) {
    double total = 0;
    for (const double cost : costs) total = opaque(total + std::min(cost / items.rules.room, 1.0));
    return total;
  };
  const double filled = rows_filled_by(items.costs);
  std::size_t allowed =
      as_planned(std::max(static_cast<std::size_t>(filled), items.costs.size() / items.rules.most_items));

  bundles chosen{items.costs, items.rules, size};
  if (chosen.rows() > allowed) {
    bundles decreasing{items.costs, {items.rules.room, items.rules.most_items, true}, size};
    items.rules.decreasing = decreasing_pays(decreasing.rows(), chosen.rows() - size);
    const bool too_close_to_tell = !items.rules.decreasing && decreasing_pays(decreasing.rows() - size, chosen.rows());
    if (too_close_to_tell) items.choose_order();
    if (items.rules.decreasing) chosen = std::move(decreasing);
  }
  // Bundles lose about one bin, so where single samples would get a larger margin they need no trial.
  if (margin(chosen.rows()) >= 2 * size) allowed = std::max(allowed, chosen.rows());
  if (chosen.rows() > allowed)
    allowed = as_planned(items.bins_needed(items.rules.decreasing, batch_target::trial_seed(request.seed, 0)));
  // Rows that can be dealt are very level, and those of a bin differ by about as much as they are overpriced.
  const auto suits = [&] {
    const double priced = product(rows_filled_by(chosen.costs), static_cast<double>(chosen.size));
    return chosen.rows() <= allowed && (items.costs.size() < dealer::fewest_items * chosen.rows() ||
                                        priced <= product(filled, 1 + dealer::level_enough));
  };
  while (!suits()) {
    if (chosen.size % 2 != 0 || chosen.size == 2) return std::nullopt;
    chosen = {items.costs, items.rules, chosen.size / 2};
  }
  return chosen;
}

[[nodiscard]] inline builder_choice form_bundled_rows(const form_request& request) {
  constexpr std::size_t least_size = 8;        // With fewer ranks, a bin makes several steps.
  constexpr std::size_t fewest_bundles = 256;  // Fewer leave the packer too little choice.
  const sampler_options& options = request.config.options;
  auto size = static_cast<std::size_t>(options.world_size);
  while (size < least_size) size *= 2;
  // These go by single rows, which bundles are too coarse for.
  const bool counts_rows = options.tail == tail_policy::drop || request.more_input_follows || options.partition;
  if (counts_rows || !has_one_budget(request) || keeps_kin_apart(request) ||
      request.samples.table->size() < fewest_bundles * size)
    return form_fair_rows(request);

  packing_items items{*request.samples.table, *request.config.limits};
  std::optional<bundles> bundled = items.few_fit() ? choose_bundles(items, request, size) : std::nullopt;
  if (!bundled) return {std::make_unique<const packing_builder>(request, std::move(items), true)};
  return {std::make_unique<const bundle_builder>(request, std::move(items), std::move(*bundled))};
}

}  // namespace snugbatch::detail
