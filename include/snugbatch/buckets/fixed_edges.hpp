#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <snugbatch/buckets/grouping.hpp>
#include <snugbatch/buckets/policy.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::detail {

/// Up to `most` positions that stand for `count` samples: all of them, or one at random from each stretch.
[[nodiscard]] inline index_vector representatives(std::size_t count, std::size_t most) {
  if (count <= most) return first_indices(count);
  index_vector positions(most);
  random_engine random{count};
  for (std::size_t i = 0; i < most; ++i) {
    positions[i] = static_cast<std::uint32_t>(std::uint64_t{i} * count / most) + random.below(count / most);
  }
  return positions;
}

/// Edges that give each of `buckets` the same total length, or else the same count.
[[nodiscard]] inline std::vector<double> quantile_edges(const length_table& table, double buckets, bool by_mass) {
  constexpr std::size_t most_sorted = 1U << 18U;  // Quick to sort, and still several for each of the most buckets.
  std::vector<double> lengths;
  for (const std::uint32_t sample : representatives(table.size(), most_sorted)) lengths.push_back(table.length(sample));
  std::sort(lengths.begin(), lengths.end());
  double total = 0;
  for (const double length : lengths) total += by_mass ? length : 1;

  buckets = std::min(buckets, static_cast<double>(most_buckets));
  std::vector<double> edges;
  double running = 0;
  double filled = 0;
  for (const double length : lengths) {
    running += by_mass ? length : 1;
    const double reached = std::floor(product(ratio(running, total), product(buckets, 1 + slack)));
    if (reached > filled) edges.push_back(length);
    filled = reached;
  }
  return edges;
}

[[nodiscard]] inline std::vector<double> width_edges(double longest, double width) {
  width = std::max(width, longest / most_buckets);
  std::vector<double> edges;
  for (std::size_t i = 1; product(static_cast<double>(i), width) < longest && i < most_buckets; ++i) {
    edges.push_back(product(static_cast<double>(i), product(width, 1 + slack)));
  }
  return edges;
}

[[nodiscard]] inline std::vector<double> ratio_edges(const length_table& table, double growth) {
  const double longest = table.longest()[0];
  double shortest = longest;
  for (std::size_t sample = 0; sample < table.size(); ++sample) {
    if (table.length(sample) > 0) shortest = std::min(shortest, table.length(sample));
  }
  for (;; growth *= growth) {  // A ratio that makes too many buckets is widened.
    std::vector<double> edges;
    double edge = shortest * growth;
    while (edge < longest && edges.size() < most_buckets) edges.push_back(std::exchange(edge, edge * growth));
    if (edges.size() < most_buckets) return edges;
  }
}

/// Edges on the first axis, for every policy but the optimised one.
[[nodiscard]] inline std::vector<double> edges_under(const length_table& table, const bucket_policy& policy) {
  std::vector<double> edges = values_of(policy);
  const edge_rule rule = rule_of(policy);
  if (rule == edge_rule::mass || rule == edge_rule::count) {
    edges = quantile_edges(table, edges.front(), rule == edge_rule::mass);
  } else if (rule == edge_rule::width) {
    edges = width_edges(table.longest()[0], edges.front());
  } else if (rule == edge_rule::ratio) {
    edges = ratio_edges(table, edges.front());
  }
  return edges;
}

[[nodiscard]] inline grouping group_at_edges(const length_table& table, const bucket_policy& policy) {
  const std::vector<double> edges = edges_under(table, policy);
  return group_by(table, edges.size() + 1, [&](std::size_t sample) {
    return edges.end() - std::lower_bound(edges.begin(), edges.end(), table.length(sample));
  });
}

}  // namespace snugbatch::detail
