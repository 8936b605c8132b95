#include "cli/cli.hpp"

int main(int argc, char** argv) { return snugbatch::cli::run(argc, argv); }
