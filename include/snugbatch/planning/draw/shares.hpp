#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <snugbatch/planning/settings.hpp>

// How many samples of each source an epoch draws.
namespace snugbatch::detail {

struct source_size {
  std::string name;
  double samples = 0;
  double length = 0;
};

/// For a base from 0 to 1, by square roots and products alone, since `std::pow` differs between libraries.
[[nodiscard]] inline double power(double base, double exponent) noexcept {
  constexpr int bits = 52;
  exponent = std::min(exponent, 1e9);
  double result = 1;
  double factor = base;
  for (auto times = static_cast<std::uint64_t>(exponent); times > 0; times /= 2, factor = product(factor, factor)) {
    if (times % 2 == 1) result = product(result, factor);
  }
  double fraction = exponent - std::floor(exponent);
  for (int bit = 0; bit < bits && fraction > 0; ++bit) {
    base = std::sqrt(base);
    fraction += fraction;
    if (fraction < 1) continue;
    result = product(result, base);
    fraction -= 1;
  }
  return result;
}

inline void check_proportions(const std::vector<source_size>& sources, const sampler_options& options) {
  std::vector<std::string> names;
  for (const source_size& source : sources) names.push_back(source.name);
  std::ranges::sort(names);
  for (const auto& [name, share] : options.proportions) {
    if (std::ranges::binary_search(names, name)) continue;
    std::string known;
    for (std::size_t at = 0; at < std::min<std::size_t>(names.size(), 5); ++at)
      known += concat(at > 0 ? ", " : "", quoted_label(names[at]));
    throw_invalid_argument(
        "`proportions` names the source ", quoted_label(name), ", but no sample has that label; ",
        names.empty() ? "give it some samples" : concat("the labels are ", known, names.size() > 5 ? " and more" : ""));
  }
  for (const std::string& name : names) {
    if (options.proportions.contains(name)) continue;
    throw_invalid_argument("`proportions` leaves out the source ", quoted_label(name),
                           "; give it a share, or 0 to leave it unused");
  }
}

/// Numbers in the ratio of the sources' samples in an epoch.
[[nodiscard]] inline std::vector<double> draw_weights(const std::vector<source_size>& sources,
                                                      const sampler_options& options) {
  if (!options.proportions.empty()) check_proportions(sources, options);
  const bool by_length = options.proportions_by == proportion_unit::length;
  std::vector<double> weights;
  for (const source_size& source : sources) {
    weights.push_back(!options.proportions.empty() ? options.proportions.at(source.name)
                      : by_length                  ? source.length
                                                   : source.samples);
  }
  const double largest = weights.empty() ? 0 : std::ranges::max(weights);
  if (largest == 0 && !options.proportions.empty()) {
    throw_invalid_argument("`proportions` are all 0; give at least one source a share");
  }
  for (std::size_t at = 0; at < sources.size(); ++at) {
    if (weights[at] == 0) continue;
    const source_size& source = sources[at];
    if (source.samples == 0 || (by_length && source.length == 0)) {
      throw_invalid_argument("the source ", quoted_label(source.name), " is empty: ",
                             source.samples == 0 ? "all its samples are over budget" : "its lengths add up to 0",
                             "; give it a share of 0 in `proportions`, or mend it");
    }
    weights[at] = power(weights[at] / largest, 1 / options.temperature.value_or(1));
    if (by_length) weights[at] = std::min(product(weights[at], source.samples) / source.length, largest_length);
  }
  return weights;
}

/// Whole numbers that add up to `total`, each within 1 of its part.
[[nodiscard]] inline std::vector<std::int64_t> apportion(const std::vector<double>& weights, std::int64_t total) {
  exact_sum total_weight;
  for (const double weight : weights) total_weight.add(weight);
  std::vector<std::int64_t> counts;
  std::vector<double> remainders;
  std::int64_t left = total_weight.value() > 0 ? total : 0;
  for (const double weight : weights) {
    const double part = product(ratio(weight, total_weight.value()), static_cast<double>(total));
    left -= counts.emplace_back(static_cast<std::int64_t>(part));
    remainders.push_back(part - std::floor(part));
  }
  for (const std::uint32_t source : largest_first(remainders)) {
    if (left-- > 0) ++counts[source];
  }
  return counts;
}

}  // namespace snugbatch::detail
