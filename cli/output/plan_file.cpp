#include "cli/output/plan_file.hpp"

#include <vector>

#include "cli/output/json.hpp"

namespace snugbatch::cli {

std::string plan_line(const detail::batch_facts& batch, std::span<const std::int64_t> indices,
                      std::span<const std::string_view> ids, const sampler_options& options) {
  json_object line;
  line.add("step", batch.step()).add("rank", batch.rank()).add("indices", indices);
  if (!ids.empty()) line.add("ids", ids);
  if (batch.filler()) line.add("filler", true);
  if (batch.alone()) line.add("alone", true);
  if (options.size_multiple > 1 || options.length_multiple || options.max_shapes) {
    const padded_shape padded = batch.pad_shape();
    std::vector<double> shape{static_cast<double>(padded.size)};
    for (int axis = 0; axis < padded.lengths.axes(); ++axis) shape.push_back(padded.lengths[axis]);
    line.add("shape", shape);
  }
  if (options.update_samples) line.add("ends_update", batch.ends_update());
  if (batch.packed()) line.add("offsets", batch.offsets<double>());
  return line.add("share", batch.share()).add("loss_scale", batch.loss_scale()).text() + '\n';
}

bool starts_like_our_plan(std::istream& file) {
  constexpr std::string_view opening = R"({"step": 0, "rank": 0, "indices": [)";
  std::string line(opening.size(), '\0');
  if (!file.read(line.data(), std::ssize(line)) || line != opening || !std::getline(file, line)) return false;
  const std::size_t share = line.rfind(R"(, "share": )");
  return share != std::string::npos && line.find(R"(, "loss_scale": )", share) != std::string::npos;
}

}  // namespace snugbatch::cli
