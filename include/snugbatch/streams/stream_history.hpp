#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <snugbatch/checkpoint/checkpoint.hpp>

namespace snugbatch::detail {

/// What a stream has planned so far. Another thread may ask while a loader reads ahead.
class stream_history {
 public:
  [[nodiscard]] virtual checkpoint state(std::int64_t consumed) const = 0;
  /// The position after all that has been planned.
  [[nodiscard]] virtual checkpoint last_state() const = 0;
  [[nodiscard]] virtual policy_counts counts() const = 0;
  [[nodiscard]] virtual std::vector<padded_shape> shapes() const = 0;
  [[nodiscard]] virtual bool replanned() const = 0;
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;

 protected:
  ~stream_history() = default;
};

}  // namespace snugbatch::detail
