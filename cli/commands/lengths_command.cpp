#include <utility>

#include "cli/commands/command.hpp"
#include "cli/input/pieces.hpp"

namespace snugbatch::cli {
namespace {

struct lengths_command final : command {
  void declare(CLI::App& parser) override { declare_input(parser, input); }

  void run() override {
    const std::optional<double> max_length = std::exchange(input.cut_long, std::nullopt);
    // Read to the end first, so that a bad line never leaves half a list in a pipe.
    const io::manifest read = read_input(input);
    output_file file{"-", input.files_read(), replaces::anything};
    max_length ? write_pieces(file, pieces_of(read, *max_length)) : file.write_rows(read.values, read.axes);
    file.commit();
  }

  static void write_pieces(output_file& file, std::span<const piece> pieces) {
    file.write("index\tstart\tstop\n");
    for (const auto& [index, start, stop] : pieces) file.write(detail::concat(index, '\t', start, '\t', stop, '\n'));
  }
};

}  // namespace

std::unique_ptr<command> make_lengths_command() { return std::make_unique<lengths_command>(); }

}  // namespace snugbatch::cli
