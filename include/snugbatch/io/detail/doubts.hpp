#pragma once

#include <snugbatch/io/detail/text.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The ways in which a value can have a second reading.
enum class doubt : std::uint8_t {
  padding,
  unfit_mask,
  stale_count,
  several_lists,
  several_numbers,
  part_of_recording,
  row_or_list,
};

/// Warnings about values. Each kind is given once in a read, however many samples and shards show it.
class doubt_log {
 public:
  template <class... Parts>
  void add(doubt kind, const Parts&... parts) {
    const unsigned bit = 1U << static_cast<unsigned>(kind);
    if ((given_ & bit) == 0) waiting_.push_back(concat(parts...));
    given_ |= bit;
  }

  [[nodiscard]] bool waits() const { return !waiting_.empty(); }

  /// The new warnings, which still lack their file and line.
  [[nodiscard]] std::vector<std::string> take() { return std::exchange(waiting_, {}); }

 private:
  unsigned given_ = 0;
  std::vector<std::string> waiting_;
};

}  // namespace snugbatch::io::detail
