#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/buckets/choose.hpp>
#include <snugbatch/planning/form/padded/bucket_builder.hpp>
#include <snugbatch/planning/form/padded/in_order.hpp>
#include <snugbatch/planning/form/padded/stream_shapes.hpp>

// Chooses the bucketing sampler's buckets, and whether batches are sized at their top edges or filled by real shapes.
namespace snugbatch::detail {

[[nodiscard]] inline builder_choice form_in_shapes(const form_request& request, bucket_request buckets) {
  const sampler_options& options = request.config.options;
  const measured_samples& samples = request.samples;
  buckets.most_shapes = static_cast<std::size_t>(options.max_shapes.value_or(0));
  std::vector<padded_shape> shapes =
      request.fixes_shapes() ? choose_stream_shapes(samples, request.config, buckets) : request.settled.shapes;
  auto groups = std::make_shared<const grouping>(
      shapes.empty() ? choose_buckets(buckets) : buckets_for_shapes(*samples.table, samples.alone, shapes));
  auto builder = std::make_unique<const bucket_builder>(samples.table, buckets.sizer, groups, true, shapes);
  // A mixture's draws differ, so each must be given the shapes that were chosen for all.
  if (shapes.empty() && request.config.mixes()) shapes = builder->full_shapes();
  return {std::move(builder), groups, shapes};
}

/// Few steps on many ranks make much smaller batches, which repeat less and so afford narrower buckets.
[[nodiscard]] inline std::optional<builder_choice> form_in_finer_buckets(const form_request& request,
                                                                         const bucket_request& buckets,
                                                                         const bucket_builder& at_edges) {
  // Choosing the edges again repays its time only if more than one batch in this many is spare.
  constexpr std::int64_t spare_one_in = 16;
  const std::int64_t batches = at_edges.count(0, {}).batches;
  const std::int64_t update = request.config.batches_per_update();
  const std::int64_t target = divide_up(batches, update) * update;
  const bool shrinks = request.config.options.tail == tail_policy::split && !request.fixes_shapes();
  if (!shrinks || target - batches <= target / spare_one_in) return std::nullopt;
  auto finer = std::make_shared<const grouping>(choose_buckets(buckets, at_edges.scale_for(target)));
  auto builder = std::make_unique<const bucket_builder>(request.samples.table, buckets.sizer, finer, false);
  if (builder->count(0, {}).batches > target) return std::nullopt;
  return builder_choice{std::move(builder), finer};
}

/// As `shuffled_in_buckets`, with each sample's copies spaced evenly through its bucket.
[[nodiscard]] inline index_vector with_copies_spread(const grouping& groups, const measured_samples& samples,
                                                     std::uint64_t seed) {
  random_engine random{seed};
  std::vector<double> earliness(groups.labels.size());
  for (std::uint32_t first = 0, last = 0; first < earliness.size(); first = last) {
    while (last < earliness.size() && samples.origin(last) == samples.origin(first)) ++last;
    for (std::uint32_t copy = first; copy < last; ++copy) {
      earliness[copy] = static_cast<double>(groups.buckets.size() - groups.bucket_of(copy)) +
                        (copy - first + random.unit()) / (last - first);
    }
  }
  return largest_first(earliness);
}

/// Fills batches by their real shapes, bucket by bucket.
[[nodiscard]] inline builder_choice form_within(const form_request& request,
                                                const std::shared_ptr<const grouping>& groups) {
  const auto arrange = [groups,
                        copies = request.settled.holds_copies_back ? &request.samples : nullptr](std::uint64_t seed) {
    return copies != nullptr ? with_copies_spread(*groups, *copies, seed) : shuffled_in_buckets(*groups, seed);
  };
  builder_choice choice = form_along(request, arrange, {.varies = true, .spreads = true});
  choice.groups = groups;
  return choice;
}

/// A top edge can be far above a batch's real shape: under a summed limit, on several axes, or where one outlier tops
/// a fixed bucket. Filling by real shapes then takes fewer batches.
[[nodiscard]] inline std::optional<builder_choice> form_by_real_shapes(const form_request& request,
                                                                       bucket_request buckets,
                                                                       const std::shared_ptr<const grouping>& groups,
                                                                       std::int64_t batches) {
  // The trial is a pass over the samples, which many samples are spared where their buckets leave little to gain.
  constexpr std::size_t many_samples = 100'000;
  constexpr double tight_edges = 0.01;
  constexpr double tight_boxes = 0.05;
  // Real shapes make the count of batches a matter of chance, so they must save over one batch in this many.
  constexpr std::int64_t saved_one_in = 200;

  const length_table& table = *request.samples.table;
  if (table.size() >= many_samples && looseness(*groups, table) <= (table.axes() > 1 ? tight_boxes : tight_edges)) {
    return std::nullopt;
  }
  builder_choice tried = form_within(request, groups);
  const std::int64_t fewer = tried.builder->count(request.config.options.seed, {}).batches;
  if (fewer >= batches - batches / saved_one_in) return std::nullopt;
  if (!buckets.policy->optimised() || table.axes() > 1) return tried;
  // Fuller batches repeat more than the edges allowed for, and most where buckets are widest.
  const double share = static_cast<double>(fewer) / static_cast<double>(batches);
  buckets.goal.rate = product(buckets.goal.rate, product(share, share));
  return form_within(request, std::make_shared<const grouping>(choose_buckets(buckets)));
}

[[nodiscard]] inline builder_choice form_in_buckets(const form_request& request) {
  const sampler_options& options = request.config.options;
  const measured_samples& samples = request.samples;
  bucket_request buckets = request.buckets();
  if (options.max_shapes) return form_in_shapes(request, buckets);
  if (!options.shuffle) {
    if (samples.table->axes() == 1 || request.config.rules().slights_later_axes) return form_sorted(request);
    buckets.goal = {1, std::nullopt};  // No one order sorts several axes, so the narrowest buckets stand in for it.
  }

  auto groups = std::make_shared<const grouping>(choose_buckets(buckets));
  if (request.settled.holds_copies_back || options.keep_apart) return form_within(request, groups);
  auto at_edges = std::make_unique<const bucket_builder>(samples.table, buckets.sizer, groups, false);
  const bool edges_are_exact =
      options.buckets.optimised() && samples.table->axes() == 1 && request.config.limits->only_padded();
  std::optional<builder_choice> better =
      edges_are_exact ? form_in_finer_buckets(request, buckets, *at_edges)
                      : form_by_real_shapes(request, buckets, groups, at_edges->count(0, {}).batches);
  return better ? std::move(*better) : builder_choice{std::move(at_edges), groups};
}

}  // namespace snugbatch::detail
