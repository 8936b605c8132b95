#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/core/lengths.hpp>
#include <snugbatch/io/length_reader.hpp>
#include <snugbatch/planning/options.hpp>

#include "cli/cli.hpp"
#include "cli/input/histogram.hpp"
#include "cli/output/terminal.hpp"

namespace snugbatch::cli {

/// Where the lengths come from: files, or a built-in distribution.
struct input_flags {
  std::vector<std::string> files{};
  std::string demo{};
  std::string format_name{};
  io::read_options options{};
  std::string source_field{};
  std::string keep_apart_field{};
  std::string partition_field{};
  std::optional<double> cut_long{};
  measure_flags measuring{};
  host_readers host{};

  /// Gives a sampler's options the labels that were read.
  void pass_labels(const io::manifest& read, sampler_options& to) const;

  /// Every file that reading may open, with patterns and folders expanded. No output may replace one.
  [[nodiscard]] std::vector<std::string> files_read() const;

  [[nodiscard]] bool given() const noexcept { return !files.empty() || !demo.empty(); }

  /// For reports: "train.jsonl", "a.txt and 2 more". Users' text, not yet made printable.
  [[nodiscard]] std::string name() const;
};

/// Reads everything, with progress on a terminal and the reader's warnings on standard error.
[[nodiscard]] io::manifest read_input(const input_flags& input);

/// What a report says about the lengths that were read.
struct input_summary {
  std::string name;
  std::string format;
  std::vector<std::string> fields;
  std::vector<length_histogram> axes;

  [[nodiscard]] std::int64_t samples() const { return axes.front().count(); }
  [[nodiscard]] sample_lengths longest() const;
};

[[nodiscard]] input_summary summarise(const input_flags& input, const io::manifest& read);

struct stream_sample {
  sample_lengths lengths{};
  std::string id{};  ///< Empty unless ids were asked for.
};

/// Gives the next sample, or none at the end.
using sample_feed = std::function<std::optional<stream_sample>()>;

/// The samples of `source` in order, as a stream takes them. It must outlive the feed.
[[nodiscard]] sample_feed feed_of(const io::manifest& source, const sample_labels& partition);

/// The same samples as `read_input`, one at a time in bounded memory.
class input_stream {
 public:
  /// `where` knows the lines of the last `remembered` samples, and only the files of earlier ones.
  input_stream(const input_flags& input, std::int64_t remembered, bool shows_progress);

  [[nodiscard]] std::optional<stream_sample> next();
  [[nodiscard]] std::string where(std::int64_t index) const;

  /// Prints the reader's warnings.
  [[nodiscard]] input_summary finish();

 private:
  [[nodiscard]] std::optional<stream_sample> next_in_files();

  const input_flags* input_;
  std::int64_t remembered_;
  progress_line progress_;
  std::optional<io::manifest> held_;  ///< The demo or a host's format, which come all at once.
  sample_feed feed_;
  std::optional<io::length_reader> reader_;
  input_summary summary_;
  std::int64_t samples_read_ = 0;
  std::deque<std::int64_t> recent_lines_;
  std::map<std::int64_t, std::string> file_from_;
};

}  // namespace snugbatch::cli
