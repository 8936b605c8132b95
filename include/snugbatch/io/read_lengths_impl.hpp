#pragma once

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/io/read_lengths.hpp>

#include <cstddef>

namespace snugbatch::io::detail {

SNUGBATCH_INLINE manifest read_all(length_reader reader, const read_options& options) {
  const bool keep_ids = options.keep_ids || !options.id_field.empty();
  manifest all;
  bool has_ids = false;
  std::vector<snugbatch::detail::label_collector<std::string>> labels(options.label_fields.size());
  for (std::size_t count = 0; reader.next(); ++count) {
    for (const double length : reader.lengths()) all.values.push_back(length);
    if (!options.weight_field.empty()) all.weights.push_back(reader.weight());
    has_ids = has_ids || (keep_ids && !reader.id().empty());
    if (has_ids) {
      all.ids.resize(count);
      all.ids.emplace_back(reader.id());
    }
    for (std::size_t field = 0; field < labels.size(); ++field) labels[field].add(reader.labels()[field]);
    all.lines.add(reader.file(), reader.line());
  }
  for (auto& column : labels) all.labels.emplace_back(column.take());
  all.axes = reader.axes();
  all.format = reader.format();
  all.fields = reader.fields();
  all.warnings = reader.warnings();
  return all;
}

}  // namespace snugbatch::io::detail
