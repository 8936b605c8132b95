#pragma once

#include <snugbatch/io/read_options.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace snugbatch::io::detail {

struct sample_record {
  std::array<double, max_fields> lengths{};
  double weight = 0;
  std::string id;
  std::vector<std::string> labels;
  std::int64_t line = 0;
};

struct source_description {
  std::string format;
  std::vector<std::string> fields;  ///< One for each axis.
};

/// The samples of one file.
class sample_source {
 public:
  virtual ~sample_source() = default;

  /// False at the end of the file.
  virtual bool next(sample_record& sample) = 0;

  source_description description;  ///< Complete once `next` has given a sample.
};

}  // namespace snugbatch::io::detail
