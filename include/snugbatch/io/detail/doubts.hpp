#pragma once

#include <snugbatch/io/detail/text.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// The ways in which a length can differ from a value that is stored beside it.
enum class doubt : std::uint8_t { padding, stale_count, part_of_recording };

/// What the lists of lists under one field have shown so far.
struct nesting_history {
  std::size_t most_wrappings = 8;  ///< Brackets deeper than this are no wrapping.
  std::size_t deepest = 0;         ///< The most that were taken as one.
  std::size_t rows = none;         ///< Of the first matrix.
  std::size_t width = none;
  std::string open_question{};  ///< Why the read must fail, unless a later matrix has other rows.
};

/// What a read remembers about values, over all of its files. Each kind of warning is given once.
class doubt_log {
 public:
  template <class... Parts>
  void add(doubt kind, const Parts&... parts) {
    const unsigned bit = 1U << static_cast<unsigned>(kind);
    if ((given_ & bit) == 0) new_warnings_.push_back(concat(parts...));
    given_ |= bit;
  }

  [[nodiscard]] bool has_new() const { return !new_warnings_.empty(); }

  /// The new warnings, which still lack their file and line.
  [[nodiscard]] std::vector<std::string> take() { return std::exchange(new_warnings_, {}); }

  [[nodiscard]] nesting_history& nesting_of(const std::string& field) { return nestings_[field]; }

  /// Refuses a reading that the whole of the data has left open.
  void finish() const {
    for (const auto& [field, history] : nestings_) {
      if (!history.open_question.empty()) throw bad_input{history.open_question};
    }
  }

 private:
  unsigned given_ = 0;
  std::vector<std::string> new_warnings_;
  std::map<std::string, nesting_history> nestings_;
};

}  // namespace snugbatch::io::detail
