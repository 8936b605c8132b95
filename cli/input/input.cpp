#include "cli/input/input.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>

#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/read_lengths.hpp>

#include "cli/input/distributions.hpp"
#include "cli/input/pieces.hpp"
#include "cli/output/output.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

/// With the fields of the labels, and with progress shown after `verb`, if there is one.
io::read_options options_to_read(const input_flags& input, progress_line& line, std::string_view verb) {
  io::read_options options = input.options;
  for (const std::string& field : {input.source_field, input.keep_apart_field, input.partition_field}) {
    if (!field.empty()) options.label_fields.push_back(field);
  }
  if (verb.empty()) return options;
  options.progress = [&line, verb](const io::read_progress& so_far) {
    const std::int64_t total = so_far.total_bytes;
    line.show(detail::concat(verb, ": ", counted(so_far.samples, "sample"),
                             total > 0 ? detail::concat(", ", 100 * std::min(so_far.bytes, total) / total, '%') : ""));
  };
  return options;
}

constexpr std::string_view where_to_measure =
    "audio and text are measured by the snugbatch command of the Python package: pip install 'snugbatch[audio,text]'";

bool may_be_audio(const std::string& path) {
  std::error_code ignored;
  const auto ends_so = [&](std::string_view ending) { return path.ends_with(ending); };
  return std::filesystem::is_directory(path, ignored) ||
         std::ranges::any_of(std::array{".scp", ".wav", ".flac", ".ogg", ".opus", ".mp3"}, ends_so);
}

/// Call it while handling the `error` of a read, which goes on unless the files hold something to measure.
io::manifest measured_instead(const input_flags& input, const io::read_options& options, const std::exception& error) {
  if (input.measuring.asked_for || !input.measuring.tokenizer.empty() || input.files.empty()) throw;
  if (input.host.measure) {
    if (auto measured = input.host.measure(input.files, options, input.measuring)) return *std::move(measured);
  } else if (may_be_audio(input.files.front())) {
    throw std::runtime_error{detail::concat(error.what(), " (", where_to_measure, ')')};
  }
  throw;
}

/// The samples that the C++ readers do not give: the built-in ones, or those of the host's formats.
std::optional<io::manifest> read_elsewhere(const input_flags& input, const io::read_options& options) {
  constexpr std::int64_t demo_samples = 50'000;
  if (!input.given()) {
    detail::throw_invalid_argument("no input: name a file of lengths, - for standard input, or --demo read_speech");
  }
  if (input.measuring.asked_for || !input.measuring.tokenizer.empty()) {
    if (!input.demo.empty()) detail::throw_invalid_argument("--demo has no text to measure; leave out --tokenizer");
    if (!input.host.measure) detail::throw_invalid_argument(where_to_measure);
    return input.host.measure(input.files, options, input.measuring);
  }
  if (input.demo.empty()) return input.host.read_parquet ? input.host.read_parquet(input.files, options) : std::nullopt;
  if (!input.files.empty()) {
    detail::throw_invalid_argument("--demo takes the place of a file; leave out either it or '", input.files[0], "'");
  }
  if (!options.fields.empty() || !options.weight_field.empty() || !options.label_fields.empty()) {
    detail::throw_invalid_argument("the lengths of --demo have no fields to choose from; name a file instead");
  }
  io::manifest demo{.values = synthetic_lengths(input.demo, demo_samples),
                    .format = "built-in lengths",
                    .fields = {std::string{find_distribution(input.demo).unit}}};
  for (std::int64_t line = 1; line <= demo_samples; ++line) demo.lines.add(input.demo, line);
  return demo;
}

[[noreturn]] void refuse_missing_id(const std::string& where) {
  detail::throw_invalid_argument(where, ": this sample has no id; name its column with --id-field, or leave out --ids");
}

}  // namespace

void input_flags::pass_labels(const io::manifest& read, sampler_options& to) const {
  if (!source_field.empty()) to.source_labels = read.labels.front();
  if (!keep_apart_field.empty()) to.keep_apart = read.labels[source_field.empty() ? 0 : 1];
  if (!partition_field.empty()) to.partition = read.labels.back();
}

std::vector<std::string> input_flags::files_read() const {
  try {
    return io::detail::files_read_for(files);
  } catch (const io::read_error&) {
    return files;  // A folder of audio, or else reading will say what is wrong.
  }
}

std::string input_flags::name() const {
  if (files.empty()) return demo;
  const std::string first = files[0] == "-" ? "standard input" : files[0];
  return files.size() == 1 ? first : detail::concat(first, " and ", files.size() - 1, " more");
}

io::manifest read_input(const input_flags& input) {
  progress_line line;
  const io::read_options options = options_to_read(input, line, "reading");
  std::optional<io::manifest> read;
  try {
    read = read_elsewhere(input, options);
    if (!read) read = io::read_lengths(input.files, options);
  } catch (const std::runtime_error& error) {
    read = measured_instead(input, options, error);
  }
  line.clear();
  print_to_stderr(warning_lines(read->warnings));
  for (std::size_t i = 0; options.keep_ids && i < read->size(); ++i) {
    if (i >= read->ids.size() || read->ids[i].empty()) refuse_missing_id(read->where(static_cast<std::int64_t>(i)));
  }
  return input.cut_long ? as_samples(*read, pieces_of(*read, *input.cut_long)) : *std::move(read);
}

sample_lengths input_summary::longest() const {
  std::vector<double> lengths;
  for (const length_histogram& axis : axes) lengths.push_back(axis.longest());
  return sample_lengths{std::span<const double>{lengths}};
}

input_summary summarise(const input_flags& input, const io::manifest& read) {
  const auto axes = static_cast<std::size_t>(read.axes);
  input_summary summary{input.name(), read.format, read.fields, std::vector<length_histogram>(axes)};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    for (std::size_t at = axis; at < read.values.size(); at += axes) summary.axes[axis].add(read.values[at]);
  }
  return summary;
}

sample_feed feed_of(const io::manifest& source, const sample_labels& partition) {
  return [&source, partition, next = std::size_t{0}]() mutable -> std::optional<stream_sample> {
    if (next == source.size()) return std::nullopt;
    const std::size_t index = next++;
    const auto axes = static_cast<std::size_t>(source.axes);
    sample_lengths lengths{std::span{source.values}.subspan(index * axes, axes)};
    if (partition) lengths = lengths.in_partition(column_of(partition).names[column_of(partition).codes[index]]);
    if (!source.weights.empty()) lengths = lengths.with_weight(source.weights[index]);
    return stream_sample{lengths, source.ids.empty() ? "" : source.ids[index]};
  };
}

input_stream::input_stream(const input_flags& input, std::int64_t remembered, bool shows_progress)
    : input_{&input}, remembered_{std::max<std::int64_t>(remembered, 0) + 1} {
  const io::read_options options = options_to_read(input, progress_, shows_progress ? "streaming" : "");
  if (input.cut_long) {
    detail::throw_invalid_argument("--cut-long needs known lengths; choose another sampler than streaming");
  }
  try {
    held_ = read_elsewhere(input, options);
    if (!held_) static_cast<void>(reader_.emplace(input.files, options).axes());
  } catch (const std::runtime_error& error) {
    held_ = measured_instead(input, options, error);
  }
  if (held_) feed_ = feed_of(*held_, held_->labels.empty() ? sample_labels{} : held_->labels.back());
  const int axes = held_ ? held_->axes : reader_->axes();
  summary_ = summarise(input, {.axes = axes});
}

std::optional<stream_sample> input_stream::next() {
  std::optional<stream_sample> sample = held_ ? feed_() : next_in_files();
  if (!sample) return sample;
  if (input_->options.keep_ids && sample->id.empty()) refuse_missing_id(where(summary_.samples()));
  int axis = 0;
  for (length_histogram& histogram : summary_.axes) histogram.add(sample->lengths[axis++]);
  return sample;
}

std::optional<stream_sample> input_stream::next_in_files() {
  if (!reader_->next()) return std::nullopt;
  const std::string& file = reader_->file();
  if (file_from_.empty() || file_from_.rbegin()->second != file) file_from_.emplace(samples_read_, file);
  ++samples_read_;
  recent_lines_.push_back(reader_->line());
  if (std::ssize(recent_lines_) > remembered_) recent_lines_.pop_front();
  sample_lengths lengths{reader_->lengths()};
  if (!reader_->labels().empty()) lengths = lengths.in_partition(reader_->labels().back());
  if (!input_->options.weight_field.empty()) lengths = lengths.with_weight(reader_->weight());
  return stream_sample{lengths, std::string{input_->options.keep_ids ? reader_->id() : ""}};
}

std::string input_stream::where(std::int64_t index) const {
  if (held_) return held_->where(index);
  const std::string& file = std::prev(file_from_.upper_bound(index))->second;
  const std::int64_t position = index - (samples_read_ - std::ssize(recent_lines_));
  return position < 0 ? file : detail::concat(file, ':', recent_lines_.at(static_cast<std::size_t>(position)));
}

input_summary input_stream::finish() {
  progress_.clear();
  print_to_stderr(warning_lines(held_ ? held_->warnings : reader_->warnings()));
  summary_.format = held_ ? held_->format : reader_->format();
  summary_.fields = held_ ? held_->fields : reader_->fields();
  return summary_;
}

}  // namespace snugbatch::cli
