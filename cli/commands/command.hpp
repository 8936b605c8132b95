#pragma once

#include <fmt/format.h>

#include <memory>

#include "cli/flags/flags.hpp"
#include "cli/flags/settings.hpp"
#include "cli/input/input.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {

/// One subcommand. To fail, throw: the exception's message is shown and the exit status is 2.
struct command {
  virtual ~command() = default;

  /// Binds flags to this object's members.
  virtual void declare(CLI::App& parser) = 0;

  /// Called once the flags have been read.
  virtual void run() = 0;

  input_flags input;
  output_flags output;
};

std::unique_ptr<command> make_plan_command();
std::unique_ptr<command> make_compare_command();
std::unique_ptr<command> make_score_command();
std::unique_ptr<command> make_measure_command();
std::unique_ptr<command> make_lengths_command();
std::unique_ptr<command> make_tune_command();
std::unique_ptr<command> make_cluster_command();

}  // namespace snugbatch::cli
