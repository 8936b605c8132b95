#pragma once

// Which column or key holds the length, and which the id.

#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io::detail {

/// A name without letter case, spaces and punctuation between words: "Num Frames" and "num_frames" are the same.
[[nodiscard]] inline std::string folded(std::string_view name) {
  constexpr std::size_t longest = 256;
  if (name.size() > longest) return std::string{name.substr(0, longest)} + '\n';  // Text, not a name.
  std::string plain;
  for (name = trim(name); !name.empty(); name = trim(name.substr(1))) {
    const char c = name.front();
    if (c != '_' && c != '-' && c != '#') plain += to_lower(c);
  }
  return plain;
}

/// A folded name without a unit in brackets, as in "duration[ms]".
[[nodiscard]] inline std::string_view without_unit(std::string_view name) {
  const std::size_t open = name.find_first_of("([");
  return open != none && name.find_first_of(")],;|", open) == name.size() - 1 ? name.substr(0, open) : name;
}

/// How sure it is that a field of this name is the length: lower is surer.
enum class name_rank : int { duration, seconds, frames, count, token_list, unknown };

[[nodiscard]] inline name_rank rank_of(std::string_view name) {
  const std::string plain = folded(name);
  const std::string_view stem = without_unit(plain);
  if (stem == "duration") return name_rank::duration;
  if (is_one_of(stem, {"durations", "dur", "seconds", "durationsec", "durationsecs", "durationseconds", "durationms",
                       "audioduration"})) {
    return name_rank::seconds;
  }
  if (is_one_of(stem, {"nframes", "numframes", "srcnframes"})) return name_rank::frames;
  if (is_one_of(stem, {"length", "lengths", "len", "frames", "numsamples", "nsamples", "numtokens", "ntokens",
                       "tokencount", "seqlen", "audiolength"})) {
    return name_rank::count;
  }
  return is_one_of(stem, {"inputids", "tokenids", "tokens"}) ? name_rank::token_list : name_rank::unknown;
}

/// Whether the name promises plain numbers, in which 1.234 is more likely a thousand than a fraction.
[[nodiscard]] inline bool names_a_count(std::string_view name) {
  const std::string plain = folded(name);
  return contains(plain, "frames") || contains(plain, "samples") || contains(plain, "token") || plain.ends_with("ms") ||
         plain.ends_with("ms]") || plain.ends_with("ms)");
}

/// Whether the name, or the last step of a path, promises one number, so that [3] under it is 3 and not a list of one.
[[nodiscard]] inline bool names_a_number(std::string_view name) {
  name = name.substr(name.rfind('.') + 1);
  const std::string plain = folded(name);
  const std::string_view stem = without_unit(plain);
  const auto ends_with = [stem](std::string_view word) { return stem.ends_with(word); };
  constexpr std::array<std::string_view, 7> endings{"length", "lengths", "len", "lens", "duration", "seconds", "count"};
  return rank_of(name) <= name_rank::count || std::ranges::any_of(endings, ends_with) || name.starts_with("num_") ||
         name.starts_with("n_");
}

/// Whether a column of this name holds no lengths, even if it is a file's only one.
[[nodiscard]] inline bool names_a_label(std::string_view name) {
  return is_one_of(folded(name),
                   {"id", "ids", "uttid", "index", "idx", "speaker", "speakerid", "spk", "label", "class"});
}

/// The first of `names` that is one of the folded `choices`, or `none`.
[[nodiscard]] inline std::size_t find_one_of(const std::vector<std::string_view>& names,
                                             std::initializer_list<std::string_view> choices) {
  std::vector<std::string> plain(names.size());
  std::ranges::transform(names, plain.begin(), folded);
  for (const std::string_view wanted : choices) {
    const auto found = std::ranges::find(plain, wanted);
    if (found != plain.end()) return static_cast<std::size_t>(found - plain.begin());
  }
  return none;
}

/// The mask whose zeros mark the padding among a sample's token ids, or `none`.
[[nodiscard]] inline std::size_t find_mask(const std::vector<std::string_view>& names) {
  return find_one_of(names, {"attentionmask", "attnmask"});
}

/// The token ids that `names[length]` is, or is a stored count of, or `none`. Beside audio, "length" is the audio's.
[[nodiscard]] inline std::size_t find_token_ids(const std::vector<std::string_view>& names, std::size_t length) {
  if (rank_of(names[length]) == name_rank::token_list) return length;
  const std::string name = folded(names[length]);
  const bool audio = find_one_of(names, {"audio", "audiofilepath", "audiopath", "wav", "wavpath", "speech", "video",
                                         "inputvalues", "inputfeatures", "samplingrate", "samplerate"}) != none;
  const bool counts_tokens = is_one_of(name, {"numtokens", "ntokens", "tokencount"}) ||
                             (!audio && is_one_of(name, {"length", "lengths", "len", "seqlen"}));
  return counts_tokens ? find_one_of(names, {"inputids", "tokenids", "tokens"}) : none;
}

/// The one name that stands out as the length. `kind` is "column" or "key".
[[nodiscard]] inline std::size_t find_length(const std::vector<std::string_view>& names, std::string_view kind) {
  name_rank best = name_rank::unknown;
  std::vector<std::string_view> rivals;
  std::size_t found = none;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const name_rank rank = rank_of(names[i]);
    if (rank < best) {
      best = rank;
      found = i;
      rivals.clear();
    }
    if (rank == best) rivals.push_back(names[i]);
  }
  if (found != none && rivals.size() > 1) {
    throw_bad_input("more than one ", kind, " could be the length: ", quote_all(rivals), "; choose with `field`");
  }
  return found;
}

/// Like `find_length`, but speech synthesis keeps a duration for each phoneme beside the length of the whole. So a
/// duration for which `holds_several(position)` is true yields to any other known name.
template <class Test>
[[nodiscard]] std::size_t find_sample_length(const std::vector<std::string_view>& names, std::string_view kind,
                                             Test holds_several) {
  std::vector<std::string_view> others = names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (rank_of(names[i]) <= name_rank::seconds && holds_several(i)) others[i] = "";
  }
  const std::size_t found = find_length(others, kind);
  return found != none ? found : find_length(names, kind);
}

/// The id, else the audio path, else `none`.
[[nodiscard]] inline std::size_t find_id(const std::vector<std::string_view>& names) {
  return find_one_of(names, {"id", "uttid", "utt", "utteranceid", "cutid", "key", "clip", "audiofilepath", "filepath",
                             "path", "filename", "file", "audio", "wav"});
}

/// The names that match `wanted` most closely: exactly, else folded, else without their unit.
[[nodiscard]] inline std::vector<std::size_t> find_named(const std::vector<std::string_view>& names,
                                                         std::string_view wanted) {
  const std::string plain = folded(wanted);
  std::vector<std::size_t> found;
  for (int looseness = 0; looseness < (plain.empty() ? 1 : 3) && found.empty(); ++looseness) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string name = looseness == 0 ? std::string{} : folded(names[i]);
      if (looseness == 0 ? names[i] == wanted : (looseness == 1 ? name : without_unit(name)) == plain) {
        found.push_back(i);
      }
    }
  }
  return found;
}

/// Whether `path` names the key, or something under it.
[[nodiscard]] inline bool starts_path(std::string_view key, std::string_view path) {
  const std::string step = folded(path.substr(0, path.find_first_of(".[")));
  return path == key || step == folded(key) || !find_named({key}, path).empty();
}

/// The number that `text` spells, or `none`.
[[nodiscard]] inline std::size_t parse_index(std::string_view text) {
  return is_digits(text) && text.size() < 10 ? std::stoul(std::string{text}) : none;
}

}  // namespace snugbatch::io::detail
