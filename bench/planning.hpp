#pragma once

// What the benchmarks of the planner share.
#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/core/lengths.hpp>
#include <snugbatch/core/random.hpp>

#include "bench/distributions.hpp"

/// Speech-like lengths with a second axis that follows the first loosely, as text follows audio.
inline snugbatch::length_table paired_lengths(std::size_t count) {
  snugbatch::detail::random_engine random{1};
  std::vector<double> values;
  values.reserve(2 * count);
  for (const double length : synthetic_lengths("read_speech", count)) {
    values.push_back(length);
    values.push_back(length * (0.6 + 0.4 * (random.unit() + random.unit())));
  }
  return snugbatch::length_table{std::move(values), 2};
}

/// Takes `--name=value` out of the arguments.
inline std::string flag_value(int& argc, char** argv, std::string_view prefix, const char* otherwise) {
  char** const end = argv + argc;
  char** const found = std::find_if(argv + 1, end, [&](std::string_view word) { return word.starts_with(prefix); });
  if (found == end) return otherwise;
  std::string value = *found + prefix.size();
  std::rotate(found, found + 1, end);
  --argc;
  return value;
}
