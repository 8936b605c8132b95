#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <snugbatch/collating/collated.hpp>
#include <snugbatch/core/batch.hpp>

namespace snugbatch::detail {

/// Lays out one batch, whatever the type of its values. The caller copies each sample in as soon as it has it.
class row_writer {
 public:
  /// `fill` is one value of the padding. All arguments must outlive the writer.
  row_writer(const batch_facts& batch, bool packs, const collate_options& options, std::span<const std::byte> fill);

  /// Where the next sample goes. It has `count` frames of `frame_size` values, or else that many values.
  [[nodiscard]] void* room_for(std::int64_t index, std::int64_t count, std::optional<std::int64_t> frame_size);

  /// Throws unless a frame of that sample is as large as the others.
  void check_frame(std::int64_t index, std::int64_t frame_size) const;

  [[nodiscard]] collated<std::byte> finish();

 private:
  void plan_shape();
  [[nodiscard]] std::int64_t elements_in(double planned) const;
  [[nodiscard]] std::int64_t planned_room(std::uint32_t sample) const;
  [[nodiscard]] std::int64_t checked_room(std::int64_t index, std::int64_t length) const;
  void allocate();
  [[nodiscard]] std::int64_t start_of(std::size_t sample) const noexcept;
  [[nodiscard]] std::byte* value_at(std::int64_t place) const noexcept;
  void pad_between(std::int64_t begin, std::int64_t end) const noexcept;
  void write_positions() const noexcept;

  const batch_facts& batch_;
  const collate_options& options_;
  std::span<const std::byte> fill_;
  bool packs_;
  std::optional<std::int64_t> features_;
  std::vector<std::int64_t> lengths_;
  std::vector<std::int64_t> ends_{0};
  std::vector<std::byte> waiting_;  ///< Samples that were not planned, until their shape is known.
  collated<std::byte> result_;
};

}  // namespace snugbatch::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/collating/row_writer_impl.hpp>
#endif
