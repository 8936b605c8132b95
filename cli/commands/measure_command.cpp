#include <filesystem>
#include <fstream>

#include "cli/commands/command.hpp"
#include "cli/output/json.hpp"

namespace snugbatch::cli {
namespace {

/// Whether the first line is one that `measure` writes: an id and then numbers alone, with no spaces.
bool starts_like_our_manifest(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string line;
  std::getline(file, line);
  json sample = json::parse(line, nullptr, false);
  if (!line.starts_with(R"({"id":")") || !sample.is_object() || json_line(sample) != line + '\n') return false;
  sample.erase("id");
  return std::ranges::all_of(sample, &json::is_number);
}

class measure_command final : public command {
 public:
  void declare(CLI::App& parser) override {
    set_heading(parser, "Input");
    add_parsed(parser, "DATA", "",
               "Audio files, a folder or a list of them, a wav.scp, a table, or a saved Hugging Face data set",
               [this](std::string_view path) { parse_value(path, input.files.emplace_back()); })
        ->expected(1, -1)
        ->allow_extra_args();
    add_parsed(parser, "--field", "NAME", "A table's column of audio, text, chat or ids; repeat it for more axes",
               [this](std::string_view text) { parse_value(text, input.options.fields.emplace_back()); });
    add_value(parser, "--id-field", "NAME", "A table's column of ids", input.options.id_field);
    declare_tokenizer(parser, input);
    add_value(parser, "--jobs", "N", "How many processes work at once (default: one for each core)",
              input.measuring.jobs);
    parser.add_flag_callback(
        "--no-cache", [this] { input.measuring.cache = false; }, "Neither read nor write the cache");
    set_heading(parser, "Output");
    add_value(parser, "--output", "FILE.jsonl", "Where to write the manifest (default: standard output)", output.path);
    parser.add_flag("--force", output.force, "Replace a file that is not an earlier output of the same kind");
  }

  void run() override {
    if (input.files.empty()) {
      detail::throw_invalid_argument("no input: name a folder of audio, a wav.scp, or a table and its --field");
    }
    output_file file{output.path.empty() ? "-" : output.path, input.files_read(), replaces::anything};
    refuse_to_replace_other_file();
    input.measuring.asked_for = input.options.keep_ids = true;
    const io::manifest read = read_input(input);
    auto length = read.values.begin();
    for (const std::string& id : read.ids) {
      json sample{{"id", id}};
      for (const std::string& field : read.fields) sample[field] = *length++;
      file.write(json_line(std::move(sample)));
    }
    file.commit();
  }

 private:
  void refuse_to_replace_other_file() const {
    std::error_code ignored;
    const std::string& path = output.path;
    if (output.force || path == "-" || !std::filesystem::is_regular_file(path, ignored)) return;
    if (std::filesystem::is_empty(path, ignored) || starts_like_our_manifest(path)) return;
    detail::throw_invalid_argument("will not overwrite ", path,
                                   ", which is not a manifest that snugbatch wrote; name another file, or add --force");
  }
};

}  // namespace

std::unique_ptr<command> make_measure_command() { return std::make_unique<measure_command>(); }

}  // namespace snugbatch::cli
