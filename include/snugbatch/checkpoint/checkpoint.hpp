#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <snugbatch/checkpoint/position.hpp>

namespace snugbatch {

/// A position in an epoch: a small value, the same on every rank, that a sampler's `resume` takes. Get one from an
/// epoch's `state`.
///
/// With known lengths its text is about 200 bytes. Each option that you set adds its name and value, and each change of
/// settings within the epoch about 80 bytes. A stream's is 10 to 20 KB at the default `buffer_size`.
class checkpoint {
 public:
  explicit checkpoint(detail::position saved) : saved_{std::move(saved)} {}

  /// The epoch, counted from 0.
  [[nodiscard]] std::int64_t epoch() const noexcept { return saved_.epoch; }

  /// The steps of the epoch that are done. It always falls between two updates.
  [[nodiscard]] std::int64_t step() const noexcept { return saved_.step; }

  /// One line of ASCII, which every later release can read.
  [[nodiscard]] std::string to_string() const;

  /// Reads what `to_string` wrote, ignoring white space around it. Throws `checkpoint_error`.
  [[nodiscard]] static checkpoint parse(std::string_view text);

  friend bool operator==(const checkpoint&, const checkpoint&) = default;
  friend const detail::position& position_of(const checkpoint& state) noexcept { return state.saved_; }

 private:
  detail::position saved_;
};

}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/checkpoint/checkpoint_impl.hpp>
#endif
