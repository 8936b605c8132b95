#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <snugbatch/core/indices.hpp>
#include <snugbatch/core/large_arrays.hpp>
#include <snugbatch/core/random.hpp>

// How planner 2 shares a cycle out among epochs. Its checkpoints replay this.
namespace snugbatch::detail {

/// One epoch's part of a cycle, where every epoch takes `each` samples.
struct cycle_part {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t each = 0;
};

/// Chooses `count` of the samples, spread evenly at random, and returns either those or the others.
[[nodiscard]] inline index_vector even_part(index_span samples, std::uint64_t count, random_engine random,
                                            bool wants_part) {
  if (count == samples.size()) return wants_part ? index_vector(samples.begin(), samples.end()) : index_vector{};
  // One is picked from each stretch. The picks stand for the others where those are fewer.
  const bool picks_part = 2 * count <= samples.size();
  const std::uint64_t stretches = picks_part ? count : samples.size() - count;
  const std::uint8_t wants_picks = picks_part == wants_part ? 1 : 0;
  std::vector<std::uint8_t> wanted(samples.size(), 1 - wants_picks);
  for (std::uint64_t stretch = 1, begin = 0; stretch <= stretches; ++stretch) {
    const std::uint64_t end = stretch * samples.size() / stretches;
    wanted[begin + random.below(end - begin)] = wants_picks;
    begin = end;
  }
  index_vector part(samples.size());
  std::size_t size = 0;
  for (std::size_t at = 0; at < samples.size(); size += wanted[at++]) part[size] = samples[at];
  part.resize(size);
  return part;
}

/// A cycle has a head, for the epoch that began in the cycle before; then whole epochs, which take its samples in
/// turn; and a tail. Every epoch that shares the cycle walks it alike, and keeps its own part.
inline void take_from_cycle(index_span members, const cycle_part& part, random_engine random, index_vector& times) {
  const std::uint64_t head = (part.from > 0 ? part.from : part.to) % part.each;
  const std::uint64_t epochs = part.each < members.size() ? (members.size() - head) / part.each : 0;
  const std::uint64_t first_size = epochs > 0 ? head : part.from > 0 ? part.from : part.to;
  const std::uint64_t ends = members.size() - epochs * part.each;
  const bool is_whole_epoch = epochs > 0 && part.to - part.from == part.each;
  const random_engine for_ends{random.next()};
  const random_engine for_head{random.next()};
  index_vector own = even_part(members, ends, for_ends, !is_whole_epoch);
  if (is_whole_epoch) {
    for (std::uint64_t turn = 0; turn < part.each; ++turn)
      own[turn] = own[turn * epochs + (part.from / part.each + random.below(epochs)) % epochs];
    own.resize(part.each);
  } else {
    own = even_part(own, first_size, for_head, part.from == 0);
  }
  constexpr std::size_t ahead = 32;
  for (std::size_t at = 0; at < own.size(); ++at) {
    prefetch(&times[own[std::min(at + ahead, own.size() - 1)]]);
    ++times[own[at]];
  }
}

}  // namespace snugbatch::detail
