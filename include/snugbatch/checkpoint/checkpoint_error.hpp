#pragma once

#include <cstdint>
#include <stdexcept>

#include <snugbatch/core/errors.hpp>

namespace snugbatch {

/// Why a checkpoint was refused.
enum class checkpoint_fault : std::uint8_t {
  not_a_checkpoint,  ///< It is some other text.
  cut_off,           ///< It is incomplete.
  altered,           ///< It does not match its checksum, or its plan comes out differently in this build.
  newer,             ///< It is from a later format or planner, or has an option that this release lacks.
  other_data,        ///< The lengths, labels or their order differ, or a stream replays differently.
  other_cost,        ///< It needs a cost, time model or order of yours that is not at hand, or now plans otherwise.
};

/// What `checkpoint::parse` and `resume` throw for a checkpoint that cannot be used.
class checkpoint_error : public std::runtime_error {
 public:
  /// The message is the `parts`, joined.
  template <class... Parts>
  explicit checkpoint_error(checkpoint_fault fault, const Parts&... parts)
      : std::runtime_error{detail::concat(parts...)}, fault_{fault} {}

  /// Why the checkpoint was refused.
  [[nodiscard]] checkpoint_fault fault() const noexcept { return fault_; }

 private:
  checkpoint_fault fault_;
};

namespace detail {

[[noreturn]] inline void throw_altered() {
  throw checkpoint_error{checkpoint_fault::altered,
                         "the checkpoint has been altered since it was saved; use an unchanged copy or an earlier one"};
}

}  // namespace detail

}  // namespace snugbatch
