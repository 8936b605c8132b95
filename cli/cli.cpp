// The only file that includes CLI11, which is slow to compile.
#include "cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <new>
#include <span>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/version.hpp>

#include "cli/commands/command.hpp"
#include "cli/flags/suggestions.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

constexpr int failure_status = 2;

struct subcommand {
  std::unique_ptr<command> action;
  flag_set flags;
  CLI::App* parser = nullptr;
};

[[noreturn]] void refuse_argument(const subcommand& chosen, std::string_view argument) {
  const std::string_view given = argument.substr(0, argument.find('='));
  const std::optional<std::string> meant = suggest_flag(chosen.flags, given);
  const std::string advice = meant ? detail::concat("did you mean ", *meant, "? ") : "";
  const std::string& title = chosen.parser->get_name();
  detail::throw_invalid_argument(title, " does not take '", given, "'; ", advice, "'snugbatch ", title,
                                 " --help' lists its flags");
}

void declare_to_parser(const flag& declared, CLI::App& parser) {
  if (declared.takes == flag::kind::toggle) {
    parser.add_flag(declared.name)->description(declared.help)->group(declared.group)->disable_flag_override();
    return;
  }
  CLI::Option* option = parser.add_option(declared.name)->description(declared.help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (declared.takes == flag::kind::files) {
    option->expected(1, -1)->allow_extra_args();
  } else {
    option->type_name(declared.value_name)->group(declared.group);
  }
}

void read_flags(const subcommand& chosen, std::span<const char* const> literal_files) {
  if (const auto stray = chosen.parser->remaining(); !stray.empty()) refuse_argument(chosen, stray.front());
  for (const flag& declared : chosen.flags.all()) {
    std::vector<std::string> texts = chosen.parser->get_option(declared.name)->results();
    if (declared.takes == flag::kind::files) texts.insert(texts.end(), literal_files.begin(), literal_files.end());
    for (const std::string& text : texts) {
      if (declared.takes == flag::kind::value && text.starts_with("--")) {
        detail::throw_invalid_argument(declared.name, " needs a value (", declared.value_name, ") before ", text);
      }
      try {
        declared.set(text);
      } catch (const std::invalid_argument& error) {
        const std::string problem = chosen.flags.respell(error.what());
        detail::throw_invalid_argument(problem.starts_with(declared.name) ? "" : declared.name + ": ", problem);
      }
    }
  }
}

void parse_and_run(int argc, const char* const* argv) {
  CLI::App app{"Turns variable-length samples into balanced per-GPU batches that never exceed a budget.", "snugbatch"};
  app.set_version_flag("--version", "snugbatch " SNUGBATCH_VERSION);
  app.require_subcommand(0, 1);
  app.allow_extras();  // They are refused below, with better advice.
  app.get_formatter()->column_width(30);

  std::vector<subcommand> subcommands;
  std::vector<std::string> names;
  for (const command_entry& entry : all_commands()) {
    subcommand& added = subcommands.emplace_back();
    added.action = entry.make();
    added.action->declare(added.flags);
    added.parser = app.add_subcommand(names.emplace_back(entry.name), std::string{entry.summary});
    for (const flag& declared : added.flags.all()) {
      declare_to_parser(declared, *added.parser);
    }
  }

  // CLI11 would hand what follows "--" back to the top level.
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  const auto flags_end = std::ranges::find(arguments, std::string_view{"--"});
  try {
    app.parse(static_cast<int>(flags_end - arguments.begin()), argv);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return;
  } catch (const CLI::CallForVersion& version) {
    print(detail::concat(version.what(), '\n'));
    return;
  } catch (const CLI::ParseError& error) {
    detail::throw_invalid_argument(error.what(), "; see --help");
  }

  const auto chosen = std::ranges::find_if(subcommands, [](const subcommand& each) { return each.parser->parsed(); });
  const std::vector<std::string> stray = app.remaining();
  if (chosen == subcommands.end() || !stray.empty()) {
    detail::throw_invalid_argument("expected a command first (", join(names, ", "), ")",
                                   stray.empty() ? "" : ", got '" + stray.front() + "'", "; see snugbatch --help");
  }
  read_flags(*chosen, {flags_end == arguments.end() ? flags_end : flags_end + 1, arguments.end()});
  const flag_spelling spelling{chosen->flags};
  try {
    chosen->action->run();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const reader_gone&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error{with_flag_names(error.what())};
  }
}

}  // namespace

int run(int argc, const char* const* argv) {
  try {
    secure_standard_streams();
    parse_and_run(argc, argv);
    return 0;
  } catch (const reader_gone&) {
    return 0;
  } catch (const std::bad_alloc&) {
    print_to_stderr("snugbatch: out of memory; 'snugbatch plan --sampler streaming' reads in bounded memory\n");
  } catch (const std::exception& error) {
    print_to_stderr(detail::concat("snugbatch: ", printable(error.what()), '\n'));
  }
  return failure_status;
}

}  // namespace snugbatch::cli
