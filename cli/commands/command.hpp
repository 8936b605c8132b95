#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/flags/flags.hpp"

namespace snugbatch::cli {

/// One subcommand. To fail, throw: the exception's message is shown and the exit status is 2.
class command {
 public:
  command() = default;
  command(const command&) = delete;
  command(command&&) = delete;
  command& operator=(const command&) = delete;
  command& operator=(command&&) = delete;
  virtual ~command() = default;

  /// Binds flags to this object's members.
  virtual void declare(flag_set& flags) = 0;

  /// Called once the flags have been read.
  virtual void run() = 0;
};

struct command_entry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<command> (*make)();
};

/// Every subcommand, in the order of `--help`.
[[nodiscard]] std::vector<command_entry> all_commands();

std::unique_ptr<command> make_plan_command();
std::unique_ptr<command> make_compare_command();
std::unique_ptr<command> make_score_command();
std::unique_ptr<command> make_lengths_command();
std::unique_ptr<command> make_tune_command();
std::unique_ptr<command> make_cluster_command();

}  // namespace snugbatch::cli
