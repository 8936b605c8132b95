#pragma once

#include <snugbatch/io/read_lengths.hpp>

#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace reading {

namespace io = snugbatch::io;
using numbers = std::vector<double>;
using names = std::vector<std::string>;

inline io::manifest read_text(std::string_view text, const io::read_options& options = {}) {
  std::istringstream stream{std::string{text}};
  return io::read_lengths(stream, options);
}

inline numbers values_in(std::string_view text, const io::read_options& options = {}) {
  return read_text(text, options).values;
}

/// "LINE: problem" for a text that is refused.
inline std::string refusal(std::string_view text, const io::read_options& options = {}) {
  try {
    return "accepted, with " + std::to_string(read_text(text, options).size()) + " samples";
  } catch (const io::read_error& error) {
    return std::string{error.what()}.substr(error.file().size() + 1);
  }
}

inline bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The warnings of a read, on a line each.
inline std::string warnings_in(std::string_view text, const io::read_options& options = {}) {
  std::string all;
  for (const std::string& warning : read_text(text, options).warnings) all += warning + '\n';
  return all;
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

inline std::string gzipped(std::string text, int level = Z_BEST_SPEED) {
  z_stream stream{};
  deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

/// The bytes of UTF-16 or UTF-32 text.
template <class Unit>
std::string encoded(const std::basic_string<Unit>& text, bool big_endian = false) {
  std::string bytes;
  for (const Unit unit : text) {
    for (std::size_t i = 0; i < sizeof(Unit); ++i) {
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof(Unit) - 1 - i : i)));
    }
  }
  return bytes;
}

class scratch_folder {
 public:
  scratch_folder() { std::filesystem::create_directories(path_); }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string path(const std::string& name = "") const { return path_ / name; }

  std::string write(const std::string& name, std::string_view content) const {
    std::ofstream{path(name), std::ios::binary} << content;
    return path(name);
  }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("snugbatch-io-" + std::to_string(getpid()));
};

/// One file in each format. All hold the lengths 1250, 7 and 300.
struct example {
  std::string format;
  std::string text;
};

inline const std::vector<example>& examples() {
  static const std::vector<example> all{
      {"plain", "1250\n7\n300\n"},
      {"ids and lengths", "a 1250\nb 7\nc 300\n"},
      {"Kaldi utt2dur", "a 1250.0\nb 7.0\nc 300.0\n"},
      {"Kaldi segments", "a rec 0.1 1250.1\nb rec 1.3 8.3\nc rec 0 300\n"},
      {"ESPnet shapes", "a 1250,80\nb 7,80\nc 300,80\n"},
      {"fairseq audio list", "/data/train\na.flac\t1250\nb.flac\t7\nc.flac\t300\n"},
      {"fairseq TSV", "id\taudio\tn_frames\ttgt_text\na\tx.zip:1:9\t1250\t\"Oh, no\nb\ty\t7\tit is\"\nc\tz\t300\tok\n"},
      {"Common Voice TSV", "clip\tduration[ms]\na\t1250\nb\t7\nc\t300\n"},
      {"SpeechBrain CSV", "ID,duration,wav,wrd\na,1250,a.wav,\"x, \"\"y\"\"\"\nb,7,b.wav,\"u\nv\"\nc,300,c.wav,\n"},
      {"SpeechBrain JSON", R"({
  "a": {"wav": "{data_root}/a.wav", "length": 1250},
  "b": {"wav": "{data_root}/b.wav", "length": "7"},
  "c": {"wav": "{data_root}/c.wav", "length": 300.0}
}
)"},
      {"ESPnet JSON under 'utts'", R"({"utts": {
  "a": {"input": [{"shape": [1250, 80]}], "output": []},
  "b": {"input": [{"shape": [7, 80]}], "output": []},
  "c": {"input": [{"shape": [300, 80]}], "output": []}}}
)"},
      {"JSON columns", R"({"id": ["a", "b", "c"],
  "duration": [1250, 7.0, 3e2], "text": ["]", "\"", null]}
)"},
      {"JSON columns", R"({"text": {"a": "}", "b": "", "c": null},
  "duration": {"a": 1250, "b": 7, "c": 300}}
)"},
      {"JSON columns", R"({"columns": ["text", "duration"], "index": ["a", "b", "c"],
  "data": [["x", 1250], ["y", 7], ["z", 300]]}
)"},
      {"CSV", "id|text|start|end\na|\"Yes, he said|1|1251\nb|and left.\"|0.5|7.5\nc|\"Never|0|300\n"},
      {"NeMo manifest", R"({"audio_filepath": "a", "duration": 1250, "text": "}"}
{"audio_filepath": "b", "offset": 5, "duration": 7.0, "score": NaN}
{"audio_filepath": "c", "duration": 3e2, "text": "\"\ud83d"}
)"},
      {"Lhotse cuts", R"({"id": "a", "recording": {"duration": 9}, "duration": 1250, "type": "MonoCut"}
{"id": "b", "tracks": [{"cut": {"duration": 2}, "offset": 5}], "type": "MixedCut"}
{"id": "c", "duration": 300, "type": "PaddingCut"}
)"},
      {"Lhotse supervisions", R"([
  {"id": "a", "recording_id": "r", "start": 1,
   "duration": 1250},
  {"id": "b", "recording_id": "r", "start": 2, "duration": 7},
  {"id": "c", "recording_id": "r", "start": 3, "duration": 300}
]
)"},
      {"Lhotse recordings", R"({"id": "a", "sources": [], "sampling_rate": 8, "num_samples": 10000, "duration": 1250}
{"id": "b", "sources": [], "sampling_rate": 8, "num_samples": 56, "duration": 7}
{"id": "c", "sources": [], "sampling_rate": 8, "num_samples": 2400, "duration": 300}
)"},
  };
  return all;
}

}  // namespace reading

/// Checks that a text is refused at a line, with a message that holds `words`.
#define CHECK_REFUSED(message, line, words)                                                    \
  do {                                                                                         \
    const std::string refused = (message);                                                     \
    CHECK_MESSAGE((refused.starts_with(#line ": ") && reading::has(refused, words)), refused); \
  } while (false)
