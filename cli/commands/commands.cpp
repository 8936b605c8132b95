#include "cli/commands/command.hpp"

namespace snugbatch::cli {

std::vector<command_entry> all_commands() {
  std::vector<command_entry> commands;
  commands.push_back({"plan", "Plan one epoch, report its figures and write its batches", make_plan_command});
  commands.push_back({"compare", "Show every sampler side by side", make_compare_command});
  commands.push_back({"lengths", "Print the lengths as read, one sample a line", make_lengths_command});
  commands.push_back({"tune", "Find the limits from measurements of memory", make_tune_command});
  commands.push_back({"cluster", "Predict the time of a step and of an epoch on a cluster", make_cluster_command});
  commands.push_back({"score", "Report the figures of a plan that was made elsewhere", make_score_command});
  return commands;
}

}  // namespace snugbatch::cli
