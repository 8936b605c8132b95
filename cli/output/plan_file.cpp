// A plan file is the same byte for byte in every release, which a JSON library's spacing and escapes would not be.
#include "cli/output/plan_file.hpp"

#include <vector>

namespace snugbatch::cli {
namespace {

void append_item(std::string& line, std::int64_t number) { detail::append(line, number); }
void append_item(std::string& line, double number) { detail::append(line, number); }

/// Some readers of JSON Lines also split lines at U+0085, U+2028 and U+2029. The readers give ids as valid UTF-8.
void append_item(std::string& line, std::string_view id) {
  constexpr std::string_view hex = "0123456789abcdef";
  line += '"';
  for (const char byte : id) {
    const unsigned code = static_cast<unsigned char>(byte);
    if (byte == '"' || byte == '\\') line += '\\';
    code < 0x20 || code == 0x7F ? line += {'\\', 'u', '0', '0', hex[code >> 4U], hex[code & 0xFU]} : line += byte;
    if (line.ends_with("\u0085")) line.replace(line.size() - 2, 2, "\\u0085");
    if (line.ends_with("\u2028")) line.replace(line.size() - 3, 3, "\\u2028");
    if (line.ends_with("\u2029")) line.replace(line.size() - 3, 3, "\\u2029");
  }
  line += '"';
}

template <class Range>
void append_list(std::string& line, std::string_view key, const Range& items) {
  line.append(", \"").append(key).append("\": [");
  for (const auto& item : items) append_item(line.append(line.back() == '[' ? "" : ", "), item);
  line += ']';
}

}  // namespace

std::string plan_line(const detail::batch_facts& batch, std::span<const std::int64_t> indices,
                      std::span<const std::string_view> ids, const sampler_options& options) {
  std::string line = detail::concat(R"({"step": )", batch.step(), R"(, "rank": )", batch.rank());
  append_list(line, "indices", indices);
  if (!ids.empty()) append_list(line, "ids", ids);
  if (batch.filler()) line += R"(, "filler": true)";
  if (batch.alone()) line += R"(, "alone": true)";
  if (options.size_multiple > 1 || options.length_multiple || options.max_shapes) {
    const padded_shape padded = batch.pad_shape();
    std::vector<double> shape{static_cast<double>(padded.size)};
    for (int axis = 0; axis < padded.lengths.axes(); ++axis) shape.push_back(padded.lengths[axis]);
    append_list(line, "shape", shape);
  }
  if (options.update_samples) line += batch.ends_update() ? R"(, "ends_update": true)" : R"(, "ends_update": false)";
  if (batch.packed()) append_list(line, "offsets", batch.offsets<double>());
  return line += detail::concat(R"(, "share": )", batch.share(), R"(, "loss_scale": )", batch.loss_scale(), "}\n");
}

void write_plan(output_file& file, const plan& steps, std::span<const std::string> ids,
                const sampler_options& options) {
  std::vector<std::int64_t> indices;
  std::vector<std::string_view> batch_ids;
  for (const step& batches : steps) {
    for (const batch& each : batches) {
      indices.assign(each.begin(), each.end());
      batch_ids.clear();
      for (std::size_t i = 0; !ids.empty() && i < each.size(); ++i) batch_ids.emplace_back(ids[each[i]]);
      file.write(plan_line(each, indices, batch_ids, options));
    }
  }
}

bool starts_like_our_plan(std::istream& file) {
  constexpr std::string_view opening = R"({"step": 0, "rank": 0, "indices": [)";
  std::string line(opening.size(), '\0');
  if (!file.read(line.data(), std::ssize(line)) || line != opening || !std::getline(file, line)) return false;
  const std::size_t share = line.rfind(R"(, "share": )");
  return share != std::string::npos && line.find(R"(, "loss_scale": )", share) != std::string::npos;
}

}  // namespace snugbatch::cli
