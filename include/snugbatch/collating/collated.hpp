#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace snugbatch {

/// The settings of `pad` and `pack`. Name the fields in the order in which they stand here.
struct collate_options {
  /// The value of the padding.
  double fill = 0;
  /// The axis of the sampler's lengths that these samples were planned by. Give `std::nullopt` for ones that were not
  /// planned, such as transcripts in batches of audio, and their own lengths then set the shape.
  std::optional<int> axis = 0;
  /// The tokens or frames in one unit of the planned lengths, such as 100 frames a second. Shapes are rounded up.
  std::optional<double> rate = std::nullopt;
  /// The values in a frame, for samples that hold their frames in one flat range.
  std::optional<std::int64_t> features = std::nullopt;
  /// Pads each row further, to this length, so that a compiler sees one shape. In packing, give the `max_total`.
  std::optional<std::int64_t> pad_to = std::nullopt;
  /// Supplies the memory, such as pinned memory. It is called once, with the number of bytes, and returns a block that
  /// is aligned as `malloc`'s are. The result keeps the pointer, so its deleter runs when the batch is no longer used.
  std::function<std::shared_ptr<void>(std::size_t bytes)> allocate = nullptr;
};

/// A batch as a model takes it. All of its arrays lie in one block of memory, in row-major order. Copies share that
/// block, and the spans are valid while one of them lives.
template <class Value>
struct collated {
  /// The tokens or frames: `rows` x `length` x `features`.
  std::span<Value> values{};
  /// Whether a place holds a real token or frame: `rows` x `length`. A row that only fills a shape of `max_shapes` is
  /// all false, on which some attention kernels give NaN.
  std::span<bool> mask{};
  /// The real length in each row, or of each sample if they are packed.
  std::span<std::int64_t> lengths{};
  /// One more than `lengths`, as variable-length attention kernels take them: 0, and then where each sample ends in
  /// the packed row, or would end with the padding removed. A packed sample is rounded up to `length_multiple`.
  std::span<std::int32_t> offsets{};
  /// Only if packed: each place's position in its sample. Padding after the last sample counts from 0 too.
  std::span<std::int64_t> positions{};

  /// The number of rows, which is 1 if the samples are packed.
  std::int64_t rows = 0;
  /// The tokens or frames in a row, with its padding.
  std::int64_t length = 0;
  /// The values in a frame, or 1 for tokens.
  std::int64_t features = 1;
  /// The widest gap between two `offsets`.
  std::int64_t longest = 0;
  /// Whether the samples are frames, so that a tensor of the values has a third dimension.
  bool has_frames = false;

  /// The whole block, which starts with `values`, so that one copy takes the batch to a GPU.
  std::span<std::byte> bytes{};
  /// What keeps the block alive.
  std::shared_ptr<void> memory{};
};

}  // namespace snugbatch
