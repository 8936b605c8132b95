#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <snugbatch/buckets/box_tree.hpp>
#include <snugbatch/buckets/edge_optimiser.hpp>
#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/buckets/policy.hpp>

namespace snugbatch::detail {

struct bucket_request {
  const length_table* table = nullptr;  ///< Not empty.
  const index_vector* oversize = nullptr;
  const bucket_policy* policy = nullptr;
  batch_sizer sizer;
  repeat_goal goal;
  std::optional<std::size_t> most_shapes;
  unsigned coarser_by = 0;  ///< Halves the number of candidate edges so many times.
};

/// Buckets for batches that are to be filled to `scale` times their budget.
[[nodiscard]] inline grouping choose_buckets(const bucket_request& request, double scale = 1) {
  const length_table& table = *request.table;
  const bool optimised = request.policy->optimised();
  grouping groups;
  if (!optimised) {
    groups = group_at_edges(table, *request.policy);
  } else if (table.axes() > 1) {
    groups = box_tree{table, request.sizer, request.goal, request.most_shapes}.group();
  } else {
    groups = group_finely(table, request.coarser_by);
  }
  set_apart(groups, table, *request.oversize);

  const bool cells = optimised && table.axes() == 1;
  const std::size_t most = request.most_shapes.value_or(groups.buckets.size());
  if (cells || groups.buckets.size() - groups.first_shared > most) {
    const edge_optimiser optimiser{groups, request.sizer, scale};
    const edge_optimiser::starts starts = cells ? optimiser.for_goal(request.goal) : edge_optimiser::starts{};
    merge_buckets(groups, cells && starts.size() <= most ? starts : optimiser.for_at_most(most));
  }

  // Only batches of which `size_multiple` do not fit may be smaller, so no bucket may straddle that length.
  if (request.sizer.multiple > 1 && table.axes() == 1 && !request.most_shapes) {
    add_edge(groups, table, request.sizer.limits->longest_fitting(request.sizer.multiple, table.longest()[0]));
  }
  return groups;
}

/// Buckets for shapes that are already fixed: each sample goes to the shortest that holds it.
[[nodiscard]] inline grouping buckets_for_shapes(const length_table& table, const index_vector& oversize,
                                                 const std::vector<padded_shape>& shapes) {
  std::vector<double> widths;
  for (const padded_shape& shape : shapes) widths.push_back(sum_of_axes(shape.lengths));
  const index_vector longest_first = largest_first(widths);
  std::vector<bucket> by_label(shapes.size() + 1, bucket{0, table.longest()});
  for (std::size_t i = 0; i < shapes.size(); ++i) by_label[i + 1].top = shapes[longest_first[i]].lengths;

  grouping groups;
  groups.labels.resize(table.size());
  for (std::size_t sample = 0; sample < table.size(); ++sample) {
    std::size_t label = std::binary_search(oversize.begin(), oversize.end(), sample) ? 0 : shapes.size();
    while (label > 0 && !holds(by_label[label].top, table.row(sample))) --label;
    groups.labels[sample] = static_cast<std::uint16_t>(label);
    ++by_label[label].count;
  }
  groups.first_shared = by_label[0].count > 0 ? 1 : 0;
  keep_occupied(groups, std::move(by_label));
  return groups;
}

/// The share of its batch-mates that a sample can expect to meet again.
[[nodiscard]] inline double expected_repeat_rate(const grouping& groups, const batch_sizer& sizer) {
  double repeats = 0;
  double with_mates = 0;
  std::int64_t size = 1;
  for (const bucket& each : groups.buckets) {
    size = sizer.size_at(each.top, 1.0, size);
    repeats += expected_repeats(static_cast<double>(each.count), static_cast<double>(size));
    if (size > 1) with_mates += static_cast<double>(each.count);
  }
  return ratio(repeats, with_mates);
}

}  // namespace snugbatch::detail
