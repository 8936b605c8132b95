#include <snugbatch/core/errors.hpp>

#include "cli/commands/command.hpp"
#include "cli/input/input.hpp"
#include "cli/output/output.hpp"

namespace snugbatch::cli {
namespace {

class lengths_command final : public command {
 public:
  void declare(flag_set& flags) override { input_.declare(flags); }

  void run() override {
    // Read to the end first, so that a bad line never leaves half a list in a pipe.
    const io::manifest read = read_input(input_);
    output_file output{"-", input_.files_read(), replaces::anything};
    std::string text;
    int axis = 0;
    for (const double length : read.values) {
      axis = (axis + 1) % read.axes;
      text.clear();
      detail::append(text, length);
      text += axis == 0 ? '\n' : '\t';
      output.write(text);
    }
    output.commit();
  }

 private:
  input_flags input_;
};

}  // namespace

std::unique_ptr<command> make_lengths_command() { return std::make_unique<lengths_command>(); }

}  // namespace snugbatch::cli
