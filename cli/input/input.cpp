// The only file that includes the readers, and with them simdjson.
#include "cli/input/input.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <optional>

#include <snugbatch/io/read_lengths.hpp>

#include "cli/input/distributions.hpp"
#include "cli/input/host_reader.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::size_t demo_samples = 50'000;

void check_source(const input_flags& input) {
  if (!input.given()) {
    detail::throw_invalid_argument("no input: name a file of lengths, - for standard input, or --demo read_speech");
  }
  if (!input.demo.empty() && !input.files.empty()) {
    detail::throw_invalid_argument("--demo takes the place of a file; leave out either it or '", input.files[0], "'");
  }
  if (!input.demo.empty() &&
      (!input.options.fields.empty() || !input.options.weight_field.empty() || !input.reading().label_fields.empty())) {
    detail::throw_invalid_argument("the lengths of --demo have no fields to choose from; name a file instead");
  }
}

io::manifest demo_manifest(const input_flags& input) {
  io::manifest made{.values = synthetic_lengths(input.demo, demo_samples),
                    .format = "built-in lengths",
                    .fields = {std::string{find_distribution(input.demo).unit}}};
  for (std::size_t i = 0; i < demo_samples; ++i) {
    made.lines.add(input.demo, static_cast<std::int64_t>(i) + 1);
  }
  return made;
}

/// The samples that the C++ readers do not give: the built-in ones, or those of the host's formats.
std::optional<io::manifest> read_elsewhere(const input_flags& input) {
  if (!input.demo.empty()) return demo_manifest(input);
  return reader_of_host() ? reader_of_host()(input.files, input.reading()) : std::nullopt;
}

}  // namespace

void input_flags::declare(flag_set& flags, const char* files_help) {
  flags.group("Input");
  flags.add_files(files_help, files);
  flags.add_parsed("--field", "NAME", "The column or JSON path of the length; repeat it for more axes",
                   [this](std::string_view text) { parse_value(text, options.fields.emplace_back()); });
  flags.spell("fields", "--field");
  flags.add_parsed("--format", "KIND", "auto (default), plain, kaldi, table, json, columns or records",
                   [this](std::string_view text) {
                     options.format = io::parse_file_format(text);
                     format_name = text;
                   });
  flags.add_parsed("--decimal", "MARK", "auto (default), point or comma",
                   [this](std::string_view text) { options.decimal = io::parse_decimal_mark(text); });
  flags.add_parsed("--demo", "NAME", "Built-in lengths: read_speech, long_tailed, two_peaked or text",
                   [this](std::string_view text) { demo = find_distribution(text).name; });
}

void input_flags::declare_weights(flag_set& flags) {
  flags.group("Shapes and loss weights");
  flags.add("--weight-field", "NAME", "A count for each sample that is its loss weight and costs nothing",
            options.weight_field);
}

void input_flags::declare_labels(flag_set& flags) {
  flags.group("Mixtures, partitions and global batches");
  flags.add("--source-field", "NAME", "The column or JSON path that names each sample's source", source_field);
  flags.add("--partition-field", "NAME", "The column or JSON path of a label that no batch may mix", partition_field);
  flags.add("--keep-apart", "NAME", "The column or JSON path of a label that no batch may hold twice",
            keep_apart_field);
  flags.spell("source_labels", "--source-field");
  flags.spell("partition", "--partition-field");
  flags.spell("label_fields", "--source-field, --partition-field or --keep-apart");
}

io::read_options input_flags::reading() const {
  io::read_options all = options;
  for (const std::string& field : {source_field, keep_apart_field, partition_field}) {
    if (!field.empty()) all.label_fields.push_back(field);
  }
  return all;
}

void input_flags::pass_labels(const io::manifest& read, sampler_options& to) const {
  if (!source_field.empty()) to.source_labels = read.labels.front();
  if (!keep_apart_field.empty()) to.keep_apart = read.labels[source_field.empty() ? 0 : 1];
  if (!partition_field.empty()) to.partition = read.labels.back();
}

std::vector<std::string> input_flags::files_read() const { return io::detail::files_read_for(files); }

std::string input_flags::name() const {
  if (files.empty()) {
    return demo;
  }
  const std::string first = files[0] == "-" ? "standard input" : files[0];
  return files.size() == 1 ? first : detail::concat(first, " and ", files.size() - 1, " more");
}

std::string describe_progress(const io::read_progress& progress) {
  std::string samples = counted(progress.samples, "sample");
  if (progress.total_bytes <= 0) {
    return samples;
  }
  return detail::concat(samples, ", ", std::min<std::int64_t>(100, 100 * progress.bytes / progress.total_bytes), '%');
}

io::manifest read_input(const input_flags& input) {
  check_source(input);
  if (std::optional<io::manifest> whole = read_elsewhere(input)) {
    print_to_stderr(warning_lines(whole->warnings));
    return *std::move(whole);
  }
  progress_line line;
  io::read_options options = input.reading();
  options.progress = [&line](const io::read_progress& progress) {
    line.show("reading: " + describe_progress(progress));
  };
  io::manifest read = io::read_lengths(input.files, options);
  line.clear();
  print_to_stderr(warning_lines(read.warnings));
  return read;
}

struct input_stream::state {
  std::optional<io::length_reader> reader;
  io::manifest whole;               ///< If there is no reader.
  std::vector<std::string> labels;  ///< Of the current sample of `whole`.
  std::size_t remembered = 0;
  std::int64_t taken = 0;
  std::deque<std::int64_t> recent_lines;
  std::map<std::int64_t, std::string> file_from;

  [[nodiscard]] std::size_t current() const { return static_cast<std::size_t>(taken - 1); }
};

input_stream::input_stream(const input_flags& input, std::int64_t remembered) : state_{std::make_unique<state>()} {
  check_source(input);
  state_->remembered = static_cast<std::size_t>(std::max<std::int64_t>(remembered, 0)) + 1;
  if (std::optional<io::manifest> whole = read_elsewhere(input)) {
    state_->whole = *std::move(whole);
  } else {
    state_->reader.emplace(input.files, input.reading());
  }
}

input_stream::~input_stream() = default;

bool input_stream::next() {
  state& own = *state_;
  if (!own.reader) {
    const auto index = static_cast<std::size_t>(own.taken++);
    if (index >= own.whole.size()) return false;
    own.labels.clear();
    for (const sample_labels& each : own.whole.labels) {
      own.labels.push_back(column_of(each).names[column_of(each).codes[index]]);
    }
    return true;
  }
  if (!own.reader->next()) return false;
  if (own.file_from.empty() || own.file_from.rbegin()->second != own.reader->file()) {
    own.file_from.emplace(own.taken, own.reader->file());
  }
  own.recent_lines.push_back(own.reader->line());
  if (own.recent_lines.size() > own.remembered) own.recent_lines.pop_front();
  ++own.taken;
  return true;
}

std::span<const double> input_stream::lengths() const {
  if (state_->reader) return state_->reader->lengths();
  const auto axes = static_cast<std::size_t>(state_->whole.axes);
  return std::span{state_->whole.values}.subspan(state_->current() * axes, axes);
}

double input_stream::weight() const {
  if (state_->reader) return state_->reader->weight();
  return state_->whole.weights.empty() ? 0 : state_->whole.weights[state_->current()];
}

std::string_view input_stream::id() const {
  if (state_->reader) return state_->reader->id();
  return state_->whole.ids.empty() ? std::string_view{} : state_->whole.ids[state_->current()];
}

std::span<const std::string> input_stream::labels() const {
  return state_->reader ? state_->reader->labels() : std::span<const std::string>{state_->labels};
}

std::string input_stream::where(std::int64_t index) const {
  const state& own = *state_;
  if (!own.reader) return own.whole.where(index);
  const std::string& file = std::prev(own.file_from.upper_bound(index))->second;
  const std::int64_t position = index - (own.taken - std::ssize(own.recent_lines));
  return position < 0 ? file : detail::concat(file, ':', own.recent_lines.at(static_cast<std::size_t>(position)));
}

io::manifest input_stream::summary() const {
  if (const io::manifest& whole = state_->whole; !state_->reader) {
    return {.axes = whole.axes, .format = whole.format, .fields = whole.fields, .warnings = whole.warnings};
  }
  const io::length_reader& reader = *state_->reader;
  return {.axes = reader.axes(), .format = reader.format(), .fields = reader.fields(), .warnings = reader.warnings()};
}

}  // namespace snugbatch::cli
