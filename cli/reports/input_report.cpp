#include "cli/reports/input_report.hpp"

#include <algorithm>

#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

std::string histogram_text(const length_histogram& lengths) {
  constexpr std::int64_t longest_bar = 40;
  const length_bins bins = lengths.bins(10);
  const std::int64_t highest = std::ranges::max(bins.counts);
  const auto bar = [&](std::int64_t count) {
    const std::int64_t marks = (count * longest_bar + highest / 2) / highest;
    return marks == 0 && count > 0 ? "." : std::string(static_cast<std::size_t>(marks), '#');
  };
  std::vector<std::vector<std::string>> rows;
  for (std::size_t bin = 0; bin < bins.counts.size(); ++bin) {
    rows.push_back({"", rounded(bins.edge(bin), 6), "to", rounded(bins.edge(bin + 1), 6), with_commas(bins.counts[bin]),
                    bar(bins.counts[bin])});
  }
  if (bins.beyond > 0)
    rows.push_back({"", rounded(bins.end(), 6), "up", "", with_commas(bins.beyond), bar(bins.beyond)});
  return text_table(rows, "lrlrrl");
}

}  // namespace

std::string describe_input(const input_summary& input) {
  return detail::concat(counted(input.samples(), "sample"), ", read as ", input.format,
                        input.fields.empty() ? "" : " (" + join(input.fields, ", ") + ')');
}

std::string describe_lengths(const length_histogram& lengths) {
  return detail::concat(rounded(lengths.shortest(), 4), " to ", rounded(lengths.longest(), 4), ", mean ",
                        rounded(lengths.mean(), 4));
}

std::string input_text(const input_summary& input) {
  std::string text = printable(input.name + ": " + describe_input(input)) + '\n';
  for (std::size_t axis = 0; axis < input.axes.size() && input.samples() > 0; ++axis) {
    const std::string name = input.axes.size() > 1 ? printable(input.fields.at(axis)) : "lengths";
    text +=
        detail::concat('\n', name, ": ", describe_lengths(input.axes[axis]), '\n', histogram_text(input.axes[axis]));
  }
  return text;
}

}  // namespace snugbatch::cli
