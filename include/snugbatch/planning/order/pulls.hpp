#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <snugbatch/planning/step_context.hpp>

namespace snugbatch::detail {

/// How far each step pulls its update towards long (above 0) or short samples: its total length, times the share of the
/// epoch that is shorter, less a half. A fair update's pulls add up to 0.
[[nodiscard]] inline std::vector<double> pulls_of(const index_vector& schedule, const step_context& context) {
  const std::size_t steps = schedule.size() / context.ranks();
  const std::vector<batch_outline>& outlines = context.outlines();
  std::vector<double> totals(steps);
  std::vector<double> lengths(steps);
  double epoch_total = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    for (const std::uint32_t batch : std::span{schedule}.subspan(step * context.ranks(), context.ranks())) {
      totals[step] += outlines[batch].total;
      lengths[step] += product(outlines[batch].total, outlines[batch].length);
    }
    lengths[step] = ratio(lengths[step], totals[step]);
    epoch_total += totals[step];
  }
  const index_vector longest = largest_first(lengths);
  std::vector<double> pulls(steps);
  double longer = 0;
  for (auto first = longest.begin(), last = first; first != longest.end(); first = last) {
    double equal = 0;
    for (; last != longest.end() && lengths[*last] == lengths[*first]; ++last) equal += totals[*last];
    const double place = 0.5 - ratio(longer + equal / 2, epoch_total);
    for (auto step = first; step != last; ++step) pulls[*step] = product(totals[*step], place);
    longer += equal;
  }
  return pulls;
}

/// As `largest_first`, for numbers of either sign.
[[nodiscard]] inline index_vector strongest_first(std::vector<double> pulls) {
  const double lowest = *std::min_element(pulls.begin(), pulls.end());
  for (double& pull : pulls) pull = pull > lowest ? pull - lowest : 0;
  return largest_first(pulls);
}

}  // namespace snugbatch::detail
