#include <snugbatch/core/warning_handler.hpp>

#include "cli/cli.hpp"

int main(int argc, char** argv) {
  snugbatch::on_warning(nullptr);  // The commands print them, with settings spelt as flags.
  return snugbatch::cli::run(argc, argv);
}
