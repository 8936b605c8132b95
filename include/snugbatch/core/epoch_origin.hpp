#pragma once

#include <cstdint>
#include <memory>

#include <snugbatch/core/errors.hpp>

namespace snugbatch {

class checkpoint;

namespace detail {

/// The epoch that a plan's batches come from. Any thread may ask it, however far another has read ahead.
class epoch_origin {
 public:
  virtual ~epoch_origin() = default;

  [[nodiscard]] virtual std::int64_t epoch() const noexcept = 0;
  [[nodiscard]] virtual checkpoint state(std::int64_t consumed) const = 0;
};

using shared_origin = std::shared_ptr<const epoch_origin>;

[[nodiscard]] inline const epoch_origin& checked_origin(const shared_origin& origin) {
  if (!origin) throw_invalid_argument("these batches are not from a sampler's epoch, so they have no epoch or state");
  return *origin;
}

}  // namespace detail
}  // namespace snugbatch
