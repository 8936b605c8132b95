#pragma once

#include <cstdint>
#include <vector>

namespace snugbatch::detail {

inline constexpr std::uint32_t no_slot = UINT32_MAX;

struct slot_links {
  std::uint32_t before = no_slot;
  std::uint32_t after = no_slot;
};

/// A queue of a buffer's slots, from which any can leave in constant time. Queues that share no slot share `links`.
struct slot_queue {
  std::uint32_t first = no_slot;
  std::uint32_t last = no_slot;
  std::uint32_t size = 0;

  void push(std::uint32_t slot, std::vector<slot_links>& links) {
    if (slot >= links.size()) links.resize(std::size_t{slot} + 1);
    links[slot] = {last, no_slot};
    (last == no_slot ? first : links[last].after) = slot;
    last = slot;
    ++size;
  }

  void erase(std::uint32_t slot, std::vector<slot_links>& links) noexcept {
    const auto [before, after] = links[slot];
    (before == no_slot ? first : links[before].after) = after;
    (after == no_slot ? last : links[after].before) = before;
    --size;
  }
};

}  // namespace snugbatch::detail
