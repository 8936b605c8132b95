#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

// Brings the batches to whole updates, by splitting some and as a last resort with fillers.
namespace snugbatch::detail {

/// Cuts the batches from `first` on into pieces that are multiples of `unit`, the slowest first, until there are
/// `target` or none can be cut. Part of a batch always fits. No piece has under `least` samples.
template <class Time>
void split_batches(draft& formed, std::size_t first, std::uint32_t unit, std::size_t target, const Time& time_of,
                   std::int64_t least = 1) {
  if (formed.batches.size() >= target) return;
  std::vector<std::uint32_t> pieces(formed.batches.size(), 1);
  largest_queue slowest;
  const auto offer = [&](std::size_t i) {
    if (formed.batches[i].size / unit / (pieces[i] + 1) >= divide_up(least, unit))
      slowest.push(formed.times[i] / pieces[i], i);
  };
  for (std::size_t i = first; i < formed.batches.size(); ++i) offer(i);
  for (std::size_t count = formed.batches.size(); count < target && !slowest.empty(); ++count) {
    const std::size_t i = slowest.pop().second;
    ++pieces[i];
    offer(i);
  }

  const std::vector<batch_span> unsplit = std::exchange(formed.batches, {});
  const std::vector<double> times = std::exchange(formed.times, {});
  const std::vector<float> top_edges = std::exchange(formed.top_edges, {});
  for (std::size_t i = 0; i < unsplit.size(); ++i) {
    if (!top_edges.empty()) formed.top_edges.insert(formed.top_edges.end(), pieces[i], top_edges[i]);
    std::uint32_t left = unsplit[i].size;
    for (std::uint32_t piece = pieces[i]; piece > 0; --piece) {
      const auto size = piece == 1 ? left : static_cast<std::uint32_t>(divide_up(left / unit, piece)) * unit;
      formed.add(size, times[i]);
      if (pieces[i] > 1) formed.times.back() = time_of(formed.batches.back());
      left -= size;
    }
  }
}

/// Makes exactly `target` batches: by splitting, and with fillers only once every batch is a single sample.
inline void fill_target(draft& formed, std::int64_t wanted, std::int64_t size_multiple, const limit_set& limits,
                        const length_table& table) {
  if (formed.batches.empty()) return;
  const auto target = static_cast<std::size_t>(wanted);
  const auto multiple = static_cast<std::uint32_t>(size_multiple);
  const auto time_of = [&](batch_span batch) {
    return time_of_batch(limits, table, batch.of(formed.order), formed.shapes);
  };
  split_batches(formed, 0, multiple, target, time_of, limits.least());

  // Where multiples run out, as few trailing batches as possible give them up.
  std::size_t regular = formed.batches.size() - (formed.batches.back().size % multiple != 0 ? 1 : 0);
  if (formed.batches.size() < target) {
    regular = formed.batches.size() - 1;
    while (regular > 0 && formed.order.size() - formed.batches[regular].begin < target - regular) --regular;
    split_batches(formed, regular, 1, target, time_of);
  }
  formed.remainder = multiple > 1 ? target - regular : target - formed.batches.size();
  if (formed.batches.size() == target) return;

  const auto quickest = std::min_element(formed.times.begin(), formed.times.end());
  const double time = *quickest;
  const std::uint32_t repeated = formed.order[static_cast<std::size_t>(quickest - formed.times.begin())];
  for (; formed.batches.size() < target; ++formed.fillers) {
    formed.order.push_back(repeated);
    formed.add(1, time);
    if (!formed.top_edges.empty()) formed.top_edges.push_back(formed.top_edges.back());
  }
}

}  // namespace snugbatch::detail
