#pragma once

// Two well-known samplers. Each is only an order of the samples; the library does the rest.
#include <cstddef>
#include <functional>
#include <vector>

#include <range/v3/action/stable_sort.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/chunk.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/indices.hpp>

#include <snugbatch/snugbatch.hpp>

/// Sorts by length, blurred by up to a tenth. A stable sort orders ties alike in every standard library.
inline std::vector<std::size_t> noisy_sort(const snugbatch::length_table& lengths, snugbatch::random_source& random) {
  std::vector<double> keys(lengths.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = lengths.length(i) * random.uniform(0.9, 1.1);
  return ranges::views::indices(keys.size()) | ranges::to_vector |
         ranges::actions::stable_sort(std::less{}, [&](std::size_t i) { return keys[i]; });
}

/// Shuffles, and then sorts stretches up and down in turn, so that neighbours are alike at the joins too.
struct alternated_sort {
  std::ptrdiff_t stretch = 2000;

  std::vector<std::size_t> operator()(const snugbatch::length_table& lengths, snugbatch::random_source& random) const {
    auto order = ranges::views::indices(lengths.size()) | ranges::to_vector;
    random.shuffle(order);
    for (auto&& [number, part] : order | ranges::views::chunk(stretch) | ranges::views::enumerate) {
      const double sign = number % 2 == 0 ? 1 : -1;
      ranges::stable_sort(part, std::less{}, [&](std::size_t i) { return sign * lengths.length(i); });
    }
    return order;
  }
};

/// Made-up utterances of 1 to 20 seconds, mostly short.
inline std::vector<double> some_seconds(std::size_t count) {
  snugbatch::random_source random{1};
  std::vector<double> seconds(count);
  for (double& length : seconds) length = random.uniform(1, random.uniform(1, 20));
  return seconds;
}
