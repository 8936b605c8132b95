#pragma once

#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/read_error.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#if __has_include(<glob.h>)
#include <glob.h>
#endif

namespace snugbatch::io::detail {

/// A range of numbers in a path, such as {0..7}.
struct path_range {
  std::size_t start;  ///< In the path, with the brackets.
  std::size_t end;
  std::int64_t first;
  std::int64_t last;
  std::size_t width;  ///< Numbers are padded with zeros to this many digits.
};

/// The first range in `path`. NeMo has several spellings of the braces, since a shell would expand those.
[[nodiscard]] inline std::optional<path_range> find_range(std::string_view path) {
  constexpr std::array<std::array<std::string_view, 2>, 5> brackets{
      {{"{", "}"}, {"_OP_", "_CL_"}, {"(", ")"}, {"[", "]"}, {"<", ">"}}};
  const auto number = [](std::string_view digits) -> std::int64_t {
    return digits.size() > 18 ? std::int64_t{1} << 62U : std::stoll(std::string{digits});
  };
  const auto padded = [](std::string_view digits) { return digits.size() > 1 && digits.front() == '0'; };
  for (std::size_t dots = path.find(".."); dots != none; dots = path.find("..", dots + 1)) {
    const std::size_t start = path.substr(0, dots).find_last_not_of("0123456789") + 1;
    const std::size_t end = std::min(path.find_first_not_of("0123456789", dots + 2), path.size());
    const std::string_view first = path.substr(start, dots - start);
    const std::string_view last = path.substr(dots + 2, end - dots - 2);
    if (first.empty() || last.empty()) continue;
    for (const auto& [open, close] : brackets) {
      if (!path.substr(0, start).ends_with(open) || !path.substr(end).starts_with(close)) continue;
      return path_range{start - open.size(), end + close.size(), number(first), number(last),
                        padded(first) || padded(last) ? std::max(first.size(), last.size()) : 0};
    }
  }
  return std::nullopt;
}

/// Such as cuts.000012.jsonl.gz.
[[nodiscard]] inline bool names_shar_cuts(std::string_view name) {
  name = without_gz(name);
  return name.starts_with("cuts.") && name.ends_with(".jsonl") && name.size() > 11 &&
         is_digits(name.substr(5, name.size() - 11));
}

[[nodiscard]] inline bool names_parquet(std::string_view name) { return name.ends_with(".parquet"); }

/// Such as manifest_3.json, as against dataset_info.json.
[[nodiscard]] inline bool names_json_shard(std::string_view name) {
  return without_gz(name).ends_with(".json") && std::ranges::any_of(name, is_digit);
}

/// Refuses shards that would give a sample twice. `source` is their folder or pattern.
inline void check_once_each(const std::string& source, const std::vector<std::string>& sorted_names) {
  for (const std::string& name : sorted_names) {
    if (!std::ranges::binary_search(sorted_names, name + ".gz")) continue;
    throw read_error{source, 0, concat(quote(name), " is here both plain and gzipped; remove one, or name the files")};
  }
}

/// Refuses a folder that would mix training data with test data.
inline void check_one_split(const std::string& folder, const std::vector<std::string>& names) {
  std::set<std::string_view> splits;
  for (const std::string_view name : names) {
    const std::string_view word = name.substr(0, name.find_first_of("-_."));
    if (is_one_of(word, {"train", "test", "validation", "valid", "val", "dev", "eval"})) splits.insert(word);
  }
  if (splits.size() > 1) {
    const std::vector<std::string_view> listed(splits.begin(), splits.end());
    throw read_error{folder, 0, concat("this folder holds the splits ", quote_all(listed), "; name the files of one")};
  }
}

/// Refuses files whose names differ in more than a number, as the recordings and supervisions of one corpus do.
inline void check_one_series(const std::string& folder, const std::vector<std::string>& names) {
  const auto series = [](std::string_view name) {
    std::string letters{without_gz(name)};
    std::erase_if(letters, is_digit);
    return letters;
  };
  for (const std::string& name : names) {
    if (series(name) == series(names.front())) continue;
    throw read_error{folder, 0,
                     concat("this folder holds ", quote(names.front()), " and ", quote(name),
                            ", which are not numbered shards of one set; name the files, or a pattern with *")};
  }
}

/// The cuts of a Lhotse Shar folder, else its Parquet, JSON Lines or JSON shards, in the order of their names, as their
/// loaders take them.
[[nodiscard]] inline std::vector<std::string> shards_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (name.front() != '.' && name.front() != '_') names.push_back(std::move(name));
  }
  if (error) throw read_error{folder, 0, concat("cannot list this folder: ", error.message())};
  bool (*is_shard)(std::string_view) = nullptr;
  for (const auto is_kind : {&names_shar_cuts, &names_parquet, &names_json_lines, &names_json_shard}) {
    if (is_shard == nullptr && std::ranges::any_of(names, is_kind)) is_shard = is_kind;
  }
  if (is_shard == nullptr) throw read_error{folder, 0, "this is a folder; name the manifest in it"};
  std::erase_if(names, [is_shard](const std::string& name) { return !is_shard(name); });
  std::ranges::sort(names);
  check_once_each(folder, names);
  check_one_split(folder, names);
  if (!names_parquet(names.front())) check_one_series(folder, names);
  for (std::string& name : names) name.insert(0, folder.ends_with('/') ? folder : folder + '/');
  return names;
}

/// The paths that a pattern such as part_*.jsonl matches, in the order of their names in any locale.
[[nodiscard]] inline std::vector<std::string> matches_of(const std::string& pattern) {
  if (contains(pattern, "**"))
    throw read_error{pattern, 0, "** is not searched; write one * for each level of folders"};
  std::vector<std::string> paths;
#if __has_include(<glob.h>)
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner{&found, &::globfree};
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
#endif
  if (paths.empty())
    throw read_error{pattern, 0, "there is no such file, and none matches it as a pattern; check the path"};
  std::ranges::sort(paths);
  check_once_each(pattern, paths);
  return paths;
}

/// `pattern` is what the user wrote, and `path` is that with some of its ranges filled in.
inline void add_files(const std::string& path, const std::string& pattern, std::vector<std::string>& files) {
  constexpr std::int64_t most_shards = 1'000'000;
  std::error_code ignored;
  const auto type =
      contains(path, {"\0", 1}) ? std::filesystem::file_type::not_found : std::filesystem::status(path, ignored).type();
  const bool found = type != std::filesystem::file_type::not_found;
  if (type == std::filesystem::file_type::directory) {
    for (std::string& shard : shards_in(path)) files.push_back(std::move(shard));
  } else if (const std::optional<path_range> range = found ? std::nullopt : find_range(path)) {
    const std::int64_t step = range->first <= range->last ? 1 : -1;
    if ((range->last - range->first) * step >= most_shards) {
      throw read_error{pattern, 0, concat("this pattern names more than ", most_shards, " files; check its range")};
    }
    for (std::int64_t number = range->first; number != range->last + step; number += step) {
      std::string digits = std::to_string(number);
      digits.insert(0, range->width - std::min(range->width, digits.size()), '0');
      add_files(concat(path.substr(0, range->start), digits, path.substr(range->end)), pattern, files);
    }
  } else if (!found && path.find_first_of("*?[") != none && !contains(path, {"\0", 1})) {
    for (std::string& match : matches_of(path)) {
      const bool folder = std::filesystem::is_directory(match, ignored);
      for (std::string& file : folder ? shards_in(match) : std::vector{std::move(match)})
        files.push_back(std::move(file));
    }
  } else if (found || path == pattern) {
    files.push_back(path);
  } else {
    throw read_error{path, 0, concat("there is no such file, though ", pattern, " names it; check the range")};
  }
}

SNUGBATCH_INLINE std::vector<std::string> expand_paths(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) path == "-" ? files.push_back(path) : add_files(path, path, files);
  return files;
}

SNUGBATCH_INLINE std::vector<std::string> files_read_for(const std::vector<std::string>& paths) {
  std::vector<std::string> files = expand_paths(paths);
  std::set<std::string> neighbours;
  for (const std::string& file : files) {
    if (file != "-") neighbours.insert({beside(file, kaldi_durations), beside(file, common_voice_durations)});
  }
  files.insert(files.end(), neighbours.begin(), neighbours.end());
  return files;
}

}  // namespace snugbatch::io::detail
