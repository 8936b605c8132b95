#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/io/manifest.hpp>
#include <snugbatch/io/read_options.hpp>
#include <snugbatch/planning/options.hpp>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {

/// Where the lengths come from: files, or a built-in distribution.
struct input_flags {
  std::vector<std::string> files{};
  std::string demo{};
  std::string format_name{};
  io::read_options options{};
  std::string source_field{};
  std::string partition_field{};
  std::string keep_apart_field{};

  /// FILE..., --field, --format, --decimal and --demo.
  void declare(flag_set& flags,
               const char* files_help = "Lengths or manifests, gzipped or not, read in order; - is standard input");

  /// --weight-field, for commands that plan.
  void declare_weights(flag_set& flags);

  /// --source-field, --keep-apart and --partition-field.
  void declare_labels(flag_set& flags);

  /// `options`, with the fields of those three in that order.
  [[nodiscard]] io::read_options reading() const;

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

/// The same samples as `read_input`, one at a time in bounded memory. It shows no progress and no warnings itself.
class input_stream {
 public:
  /// `where` knows the lines of the last `remembered` samples, and only the files of earlier ones.
  input_stream(const input_flags& input, std::int64_t remembered);
  input_stream(const input_stream&) = delete;
  input_stream& operator=(const input_stream&) = delete;
  ~input_stream();

  /// Moves to the next sample; false at the end.
  bool next();

  [[nodiscard]] std::span<const double> lengths() const;
  [[nodiscard]] double weight() const;
  [[nodiscard]] std::string_view id() const;
  [[nodiscard]] std::span<const std::string> labels() const;
  [[nodiscard]] std::string where(std::int64_t index) const;

  /// The format, axes, fields and warnings so far, with no samples.
  [[nodiscard]] io::manifest summary() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// "1,200,000 samples, 45%".
[[nodiscard]] std::string describe_progress(const io::read_progress& progress);

}  // namespace snugbatch::cli
