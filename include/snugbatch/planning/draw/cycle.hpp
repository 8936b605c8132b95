#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/random.hpp>

namespace snugbatch::detail {

/// Stands among a source's members for a sample that is skipped, so that the others keep their places.
inline constexpr std::uint32_t passed_over = UINT32_MAX;

/// One pass through a source, in an order of which every stretch is an even part of its lengths. The order does not
/// depend on how much an epoch takes, so other settings go on in the same cycle.
class cycle {
 public:
  /// `members` are sorted by length.
  cycle(index_span members, std::uint64_t seed) : members_{members} {
    // It strides round a ring. The stride over the ring's size is a random continued fraction of ones and twos, which
    // spreads the places nearly as evenly as the golden ratio does.
    random_engine random{seed};
    std::uint64_t rest = 1;
    while (stride_ + rest < members.size()) {
      rest += stride_;
      if (random.below(2) == 0 && stride_ + rest < members.size()) rest += stride_;
      std::swap(stride_, rest);
    }
    ring_ = stride_ + rest;
    place_ = random.next() % ring_;
  }

  /// Calls `visit` with each sample from number `from` up to `to`. Skipped samples have no number.
  template <class Visit>
  void walk(std::uint64_t from, std::uint64_t to, const Visit& visit) const {
    for (std::uint64_t place = place_, number = 0; number < to;) {
      if (place < members_.size() && members_[place] != passed_over && number++ >= from) visit(members_[place]);
      place = place + stride_ < ring_ ? place + stride_ : place + stride_ - ring_;
    }
  }

 private:
  index_span members_;
  std::uint64_t stride_ = 1;
  std::uint64_t ring_ = 0;
  std::uint64_t place_ = 0;
};

}  // namespace snugbatch::detail
