#include "cli/cli.hpp"

#include <algorithm>
#include <map>
#include <new>
#include <span>

#include <snugbatch/version.hpp>

#include "cli/commands/command.hpp"

namespace snugbatch::cli {
namespace {

constexpr int failure_status = 2;

using command_map = std::map<const CLI::App*, std::unique_ptr<command>>;

command_map add_commands(CLI::App& app) {
  command_map commands;
  const auto add = [&](const char* name, const char* summary, std::unique_ptr<command> action) {
    CLI::App* parser = app.add_subcommand(name, summary);
    parser->option_defaults()->disable_flag_override();
    parser->preparse_callback([parser](std::size_t /*arguments_left*/) { running_command() = parser; });
    action->declare(*parser);
    commands[parser] = std::move(action);
  };
  add("plan", "Plan one epoch, report its figures and write its batches", make_plan_command());
  add("compare", "Show every sampler side by side", make_compare_command());
  add("lengths", "Print the lengths as read, one sample a line", make_lengths_command());
  add("measure", "Write a manifest of the lengths of audio, text or chats", make_measure_command());
  add("tune", "Find the limits from measurements of memory", make_tune_command());
  add("cluster", "Predict the time of a step and of an epoch on a cluster", make_cluster_command());
  add("score", "Report the figures of a plan that was made elsewhere", make_score_command());
  return commands;
}

/// The line that opens a command's help.
std::string example_of(const std::string& command) {
  const std::map<std::string, std::string> examples{
      {"snugbatch", "compare --demo read_speech --max-padded 200 --world-size 8"},
      {"plan", "plan train.jsonl --max-padded 200 --world-size 8 --output plan.jsonl"},
      {"compare", "compare train.jsonl --max-padded 200 --world-size 8 --html report.html"},
      {"lengths", "lengths train.jsonl --field duration"},
      {"measure", "measure clips/ --output train.jsonl"},
      {"tune", "tune train.jsonl --measurements runs.csv --memory 24GiB --world-size 8"},
      {"cluster", "cluster --model bert --server p3.16xlarge --nodes 2 --global-batch 256"},
      {"score", "score train.jsonl plan.jsonl --max-padded 200"}};
  return "Example: snugbatch " + examples.at(command) + "\n\n";
}

void refuse_stray_arguments(const CLI::App& app) {
  if (app.get_subcommands().empty() || !app.remaining().empty()) {
    detail::throw_invalid_argument(
        "expected a command first (", detail::list_names(app.get_subcommands({}), &CLI::App::get_name), ")",
        app.remaining().empty() ? "" : ", got '" + app.remaining().front() + "'", "; see snugbatch --help");
  }
  const CLI::App& parser = *running_command();
  if (parser.remaining().empty()) return;
  const std::string argument = parser.remaining().front();
  const std::string given = argument.substr(0, argument.find('='));
  const std::optional<std::string> meant = suggest_flag(parser, given);
  detail::throw_invalid_argument(parser.get_name(), " does not take '", given, "'; ",
                                 meant ? "did you mean " + *meant + "? " : "", "'snugbatch ", parser.get_name(),
                                 " --help' lists its flags");
}

void parse_and_run(CLI::App& app, std::span<const char* const> arguments, const host_readers& host) {
  app.set_version_flag("--version", "snugbatch " SNUGBATCH_VERSION);
  app.require_subcommand(0, 1);
  app.allow_extras();  // They are refused below, with better advice.
  app.get_formatter()->column_width(30);
  const command_map commands = add_commands(app);

  // CLI11 would hand what follows "--" back to the top level.
  const auto flags_end = std::ranges::find(arguments, std::string_view{"--"});
  try {
    app.parse(static_cast<int>(flags_end - arguments.begin()), arguments.data());
  } catch (const CLI::CallForHelp&) {
    return print(example_of(running_command()->get_name()) + app.help());
  } catch (const CLI::CallForVersion& version) {
    return print(detail::concat(version.what(), '\n'));
  } catch (const CLI::ParseError& error) {
    detail::throw_invalid_argument(error.what(), "; see --help");
  }
  refuse_stray_arguments(app);

  command& action = *commands.at(running_command());
  action.input.host = host;
  for (auto file = flags_end; file != arguments.end() && ++file != arguments.end();) {
    parse_value(*file, action.input.files.emplace_back());
  }
  action.run();
}

}  // namespace

int run(int argc, const char* const* argv, const host_readers& host) {
  CLI::App app{"Turns variable-length samples into balanced per-GPU batches that never exceed a budget.", "snugbatch"};
  running_command() = &app;
  try {
    secure_standard_streams();
    parse_and_run(app, {argv, static_cast<std::size_t>(argc)}, host);
    return 0;
  } catch (const reader_gone&) {
    return 0;
  } catch (const std::bad_alloc&) {
    print_to_stderr("snugbatch: out of memory; 'snugbatch plan --sampler streaming' reads in bounded memory\n");
  } catch (const std::exception& error) {
    print_to_stderr(detail::concat("snugbatch: ", printable(with_flag_names(error.what())), '\n'));
  }
  return failure_status;
}

}  // namespace snugbatch::cli
