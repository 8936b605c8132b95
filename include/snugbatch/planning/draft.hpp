#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/constraints/limit_set.hpp>
#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/time_model.hpp>

// What stage 2 gives to the later stages.
namespace snugbatch::detail {

/// Batches on their way to becoming a plan.
struct draft {
  index_vector order;
  std::vector<batch_span> batches;
  std::vector<double> times;
  /// Where batches are priced at their bucket's top edge: that edge, as a share of the longest.
  std::vector<float> top_edges;
  std::vector<padded_shape> shapes;  ///< With `max_shapes`; the cheapest comes first.
  std::size_t remainder = 0;         ///< Trailing batches that miss `size_multiple`, or are fillers.
  std::int64_t fillers = 0;
  std::vector<batch_outline> outlines;    ///< If they are known already.
  std::vector<std::int64_t> update_ends;  ///< Where updates differ in their number of steps.
  bool in_steps = false;                  ///< The batches are in level steps already,
  bool in_order = false;                  ///< and those are in their final order.

  void add(std::int64_t size, double time) {
    const std::uint32_t begin = batches.empty() ? 0 : batches.back().begin + batches.back().size;
    batches.push_back({begin, static_cast<std::uint32_t>(size)});
    times.push_back(time);
  }

  /// Once all other samples are in `order`, makes a batch a repeat of one of them.
  void make_filler(std::size_t batch, std::uint32_t sample) {
    batches[batch] = {static_cast<std::uint32_t>(order.size()), 1};
    order.push_back(sample);
    ++fillers;
  }
};

/// The one of `shapes` that holds a batch, or else its own.
[[nodiscard]] inline padded_shape shape_to_pad_to(const length_table& table, index_span samples,
                                                  const std::vector<padded_shape>& shapes) {
  const padded_shape own{std::ssize(samples), longest_at(table, samples)};
  const padded_shape* shape = shape_holding(shapes, own.size, own.lengths);
  return shape != nullptr ? *shape : own;
}

/// How long a batch takes, once padded to one of `shapes` if there are any.
[[nodiscard]] inline double time_of_batch(const limit_set& limits, const length_table& table, index_span samples,
                                          const std::vector<padded_shape>& shapes) {
  if (shapes.empty() && limits.time_kind() != term_kind::padded) return limits.time(shape_at(table, samples));
  const padded_shape shape = shape_to_pad_to(table, samples, shapes);
  return limits.time(batch_shape::uniform(shape.size, shape.lengths));
}

[[nodiscard]] inline batch_outline unpadded_outline(const length_table& table, index_span samples, double unit) {
  double total = 0;
  double squares = 0;
  for (const std::uint32_t sample : samples) {
    const double length = table.axes() == 1 ? table.length(sample) : sum_of_axes(table.row(sample));
    total = opaque(total + length);
    squares += product(length, length);
  }
  return {static_cast<float>(samples.size()), static_cast<float>(ratio(total, unit)),
          static_cast<float>(ratio(ratio(squares, total), unit))};
}

[[nodiscard]] inline std::vector<batch_outline> outlines_of(const draft& formed, const length_table& table,
                                                            bool unpadded) {
  const double unit = sum_of_axes(table.longest());
  const auto padded = [](std::int64_t rows, double length) {
    return batch_outline{static_cast<float>(rows), static_cast<float>(product(static_cast<double>(rows), length)),
                         static_cast<float>(length)};
  };
  std::vector<batch_outline> outlines;
  outlines.reserve(formed.batches.size());
  for (std::size_t i = 0; i < formed.batches.size(); ++i) {
    const index_span samples = formed.batches[i].of(formed.order);
    if (constexpr std::size_t lead = 8; formed.top_edges.empty() && i + lead < formed.batches.size()) {
      prefetch_lengths(table, formed.batches[i + lead].of(formed.order));
    }
    if (!formed.top_edges.empty()) {
      outlines.push_back(padded(std::ssize(samples), formed.top_edges[i]));
    } else if (unpadded && formed.shapes.empty()) {
      outlines.push_back(unpadded_outline(table, samples, unit));
    } else {
      const padded_shape shape = shape_to_pad_to(table, samples, formed.shapes);
      outlines.push_back(padded(shape.size, ratio(sum_of_axes(shape.lengths), unit)));
    }
  }
  return outlines;
}

}  // namespace snugbatch::detail
