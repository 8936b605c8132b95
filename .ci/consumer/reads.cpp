// The second file of a program. Both include everything, so a definition that is not inline fails to link.
#include <sstream>
#include <vector>

#include <snugbatch/io/read_lengths.hpp>
#include <snugbatch/snugbatch.hpp>

std::vector<double> read_seconds() {
  std::stringstream manifest;
  for (int line = 0; line < 10; ++line) manifest << "{\"duration\": 5}\n";
  return snugbatch::io::read_lengths(manifest).values;
}
