#include "cli/input/pieces.hpp"

#include <string>
#include <utility>

namespace snugbatch::cli {

std::vector<piece> pieces_of(const io::manifest& read, double max_length) {
  if (!read.weights.empty()) {
    detail::throw_invalid_argument(
        "--cut-long cannot tell how a sample's weight divides among its pieces; leave out --weight-field");
  }
  return cut_long(length_table{read.values, read.axes}, max_length);
}

io::manifest as_samples(const io::manifest& read, std::span<const piece> pieces) {
  io::manifest cut{.format = read.format, .fields = read.fields};
  for (const piece& each : pieces) {
    cut.values.push_back(each.length());
    const std::string place = read.where(static_cast<std::int64_t>(each.index));
    const std::size_t colon = place.rfind(':');
    cut.lines.add(place.substr(0, colon), std::stoll(place.substr(colon + 1)));
    if (read.ids.empty()) continue;
    std::string& id = cut.ids.emplace_back(read.ids[each.index]);
    if (each.length() < read.values[each.index]) id += detail::concat('[', each.start, ':', each.stop, ']');
  }
  for (const sample_labels& labels : read.labels) {
    detail::label_column column = column_of(labels);
    column.codes.clear();
    for (const piece& each : pieces) column.codes.push_back(column_of(labels).codes[each.index]);
    cut.labels.emplace_back(std::move(column));
  }
  return cut;
}

}  // namespace snugbatch::cli
