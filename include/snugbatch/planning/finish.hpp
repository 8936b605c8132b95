#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <queue>
#include <utility>
#include <vector>

#include <snugbatch/planning/formers/former.hpp>

// Stage 3: bring the batches to whole updates, by splitting some and as a last resort with fillers.
namespace snugbatch::detail {

/// Cuts the batches from `first` on into pieces that are multiples of `unit`, the slowest first, until there are
/// `target` or none can be cut. Part of a batch always fits.
template <class Time>
void split_batches(draft& made, std::size_t first, std::uint32_t unit, std::size_t target, const Time& time_of) {
  if (made.batches.size() >= target) return;
  std::vector<std::uint32_t> pieces(made.batches.size(), 1);
  std::priority_queue<std::pair<double, std::size_t>> slowest;
  const auto offer = [&](std::size_t i) {
    if (made.batches[i].size / unit > pieces[i]) slowest.emplace(made.times[i] / pieces[i], i);
  };
  for (std::size_t i = first; i < made.batches.size(); ++i) offer(i);
  for (std::size_t count = made.batches.size(); count < target && !slowest.empty(); ++count) {
    const std::size_t i = slowest.top().second;
    slowest.pop();
    ++pieces[i];
    offer(i);
  }

  const std::vector<slot> whole = std::exchange(made.batches, {});
  const std::vector<double> times = std::exchange(made.times, {});
  const std::vector<float> tops = std::exchange(made.tops, {});
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if (!tops.empty()) made.tops.insert(made.tops.end(), pieces[i], tops[i]);
    std::uint32_t left = whole[i].size;
    for (std::uint32_t piece = pieces[i]; piece > 0; --piece) {
      const auto size = piece == 1 ? left : static_cast<std::uint32_t>(divide_up(left / unit, piece)) * unit;
      made.add(size, times[i]);
      if (pieces[i] > 1) made.times.back() = time_of(made.batches.back());
      left -= size;
    }
  }
}

/// Makes exactly `target` batches: by splitting, and with fillers only once every batch is a single sample.
inline void fill_target(draft& made, std::int64_t wanted, std::int64_t size_multiple, const limit_set& limits,
                        const length_table& table) {
  if (made.batches.empty()) return;
  const auto target = static_cast<std::size_t>(wanted);
  const auto multiple = static_cast<std::uint32_t>(size_multiple);
  const auto time_of = [&](slot batch) { return time_of_batch(limits, table, batch.of(made.order), made.shapes); };
  split_batches(made, 0, multiple, target, time_of);

  // Where multiples run out, as few trailing batches as possible give them up.
  std::size_t regular = made.batches.size() - (made.batches.back().size % multiple != 0 ? 1 : 0);
  if (made.batches.size() < target) {
    regular = made.batches.size() - 1;
    while (regular > 0 && made.order.size() - made.batches[regular].begin < target - regular) --regular;
    split_batches(made, regular, 1, target, time_of);
  }
  made.remainder = multiple > 1 ? target - regular : target - made.batches.size();
  if (made.batches.size() == target) return;

  const auto quickest = std::min_element(made.times.begin(), made.times.end());
  const double time = *quickest;
  const std::uint32_t repeated = made.order[static_cast<std::size_t>(quickest - made.times.begin())];
  for (; made.batches.size() < target; ++made.fillers) {
    made.order.push_back(repeated);
    made.add(1, time);
    if (!made.tops.empty()) made.tops.push_back(made.tops.back());
  }
}

}  // namespace snugbatch::detail
