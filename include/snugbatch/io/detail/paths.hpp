#pragma once

// Which files a path stands for: a pattern or a folder names many.

#include <snugbatch/io/detail/text.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

/// The files that a manifest may take its lengths from, in its own folder.
inline constexpr std::string_view kaldi_durations = "reco2dur";
inline constexpr std::string_view common_voice_durations = "clip_durations.tsv";

[[nodiscard]] inline std::string beside(std::string_view path, std::string_view name) {
  return concat(path.substr(0, path.rfind('/') + 1), name);
}

[[nodiscard]] inline std::string_view without_gz(std::string_view name) {
  return name.ends_with(".gz") ? name.substr(0, name.size() - 3) : name;
}

[[nodiscard]] inline bool names_json_lines(std::string_view name) {
  return without_gz(name).ends_with(".jsonl") || without_gz(name).ends_with(".ndjson");
}

[[nodiscard]] inline std::string name_in_messages(const std::string& path) { return path == "-" ? "<stdin>" : path; }

/// The files that the paths stand for, in order. A file that exists is never taken for a pattern. A path that is
/// neither a pattern nor a folder comes back as it is, even if it is missing.
[[nodiscard]] std::vector<std::string> expand_paths(const std::vector<std::string>& paths);

/// Every file that reading `paths` may open, known before the read so that no output replaces one.
[[nodiscard]] std::vector<std::string> files_read_for(const std::vector<std::string>& paths);

}  // namespace snugbatch::io::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/detail/paths_impl.hpp>
#endif
