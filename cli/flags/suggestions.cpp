#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <snugbatch/io/detail/text.hpp>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (letter == to[i] ? 0 : 1)});
      diagonal = std::exchange(row[i + 1], best);
    }
  }
  return row.back();
}

/// Our flags, best first, for one that people know from other tools. Commands differ in which they have.
std::vector<std::string_view> translations(std::string_view name) {
  using io::detail::is_one_of;
  if (is_one_of(name, {"--max-duration", "--max-tokens", "--max-frames", "--batch-bins", "--budget"}))
    return {"--max-padded"};
  if (is_one_of(name, {"--max-cuts", "--max-sentences", "--batch-size", "--max-samples"})) return {"--max-count"};
  if (is_one_of(name, {"--gpus", "--gpu", "--ngpu", "--ngpus", "--num-gpus", "--n-gpus", "--devices", "--ranks",
                       "--num-replicas", "--num-processes", "--nproc-per-node"})) {
    return {"--world-size", "--gpus-per-node"};
  }
  if (is_one_of(name,
                {"--gradient-accumulation-steps", "--accumulate-grad-batches", "--accum-grad", "--update-freq"})) {
    return {"--accumulate"};
  }
  if (is_one_of(name, {"--column", "--key", "--length-column"})) return {"--field"};
  if (name == "--quadratic-duration") return {"--quadratic"};
  if (name == "--num-buckets") return {"--buckets"};
  if (name == "--drop-last") return {"--tail"};
  if (name == "--overwrite") return {"--force"};
  if (name == "--keep-apart-field") return {"--keep-apart"};
  return {};
}

}  // namespace

std::optional<std::string> suggest_flag(const CLI::App& parser, std::string name) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : parser.get_options()) {
    if (option->nonpositional() && option != parser.get_help_ptr()) flags.push_back(option->get_name());
  }
  std::ranges::replace(name, '_', '-');
  if (const std::vector<std::string_view> ours = translations(name); !ours.empty()) {
    const auto found = std::ranges::find_first_of(ours, flags);
    return found == ours.end() ? std::nullopt : std::optional{std::string{*found}};
  }
  // With more than one slip in four letters, it is another word.
  std::size_t least = std::clamp<std::size_t>(name.size() / 4, 1, 2) + 1;
  std::optional<std::string> nearest;
  for (const std::string& known : flags) {
    const std::size_t distance = name.size() > 2 && known.starts_with(name) ? 1 : edit_distance(name, known);
    if (distance < least) {
      least = distance;
      nearest = known;
    }
  }
  return nearest;
}

}  // namespace snugbatch::cli
