#include "cli/commands/command.hpp"

namespace snugbatch::cli {
namespace {

struct lengths_command final : command {
  void declare(CLI::App& parser) override { declare_input(parser, input); }

  void run() override {
    // Read to the end first, so that a bad line never leaves half a list in a pipe.
    const io::manifest read = read_input(input);
    output_file file{"-", input.files_read(), replaces::anything};
    file.write_rows(read.values, read.axes);
    file.commit();
  }
};

}  // namespace

std::unique_ptr<command> make_lengths_command() { return std::make_unique<lengths_command>(); }

}  // namespace snugbatch::cli
