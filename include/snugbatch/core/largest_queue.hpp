#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace snugbatch::detail {

/// Positions by a key of each, the largest first; of equal keys, the latest position.
class largest_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] std::size_t top() const noexcept { return heap_.front().second; }

  // Inlined, these would be compiled again for each of many callers.
  [[gnu::noinline]] void push(double key, std::size_t position) {
    heap_.emplace_back(key, position);
    std::push_heap(heap_.begin(), heap_.end());
  }

  /// Returns the key and the position.
  [[gnu::noinline]] std::pair<double, std::size_t> pop() {
    std::pop_heap(heap_.begin(), heap_.end());
    const std::pair<double, std::size_t> largest = heap_.back();
    heap_.pop_back();
    return largest;
  }

 private:
  std::vector<std::pair<double, std::size_t>> heap_;
};

}  // namespace snugbatch::detail
