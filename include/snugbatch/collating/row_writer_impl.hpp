#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include <snugbatch/collating/row_writer.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/warning_handler.hpp>

namespace snugbatch::detail {

/// Each array starts on a cache line of its block.
inline constexpr std::size_t array_alignment = 64;

[[nodiscard]] inline std::int64_t checked_extent(double elements) {
  if (elements > INT32_MAX) {
    throw_invalid_argument("a collated batch holds at most ", INT32_MAX, " tokens or frames, got ", elements,
                           "; lower the budget, or correct `rate`");
  }
  return static_cast<std::int64_t>(elements);
}

/// A product such as 0.07 x 100, or a length that was once a `float`, can miss a whole number by its rounding error.
[[nodiscard]] inline bool is_nearly_whole(double value) noexcept {
  return std::abs(value - std::round(value)) <= 1.2e-7 * value;
}

[[nodiscard]] inline std::shared_ptr<void> block_of(std::size_t bytes, const collate_options& options) {
  if (!options.allocate) {
    return {::operator new(bytes, std::align_val_t{array_alignment}),
            [](void* block) { ::operator delete(block, std::align_val_t{array_alignment}); }};
  }
  std::shared_ptr<void> block = options.allocate(bytes);
  if (!block) throw_invalid_argument("`allocate` returned no memory for ", bytes, " bytes");
  if (reinterpret_cast<std::uintptr_t>(block.get()) % alignof(std::max_align_t) != 0) {
    throw_invalid_argument("`allocate` must return memory that is aligned to ", alignof(std::max_align_t), " bytes");
  }
  return block;
}

SNUGBATCH_INLINE row_writer::row_writer(const batch_facts& batch, bool packs, const collate_options& options,
                                        std::span<const std::byte> fill)
    : batch_{batch}, options_{options}, fill_{fill}, packs_{packs}, features_{options.features} {
  if (batch.empty()) throw_invalid_argument("the batch is empty; take batches from a sampler");
  if (options.rate && !(is_finite(*options.rate) && *options.rate > 0)) {
    throw_invalid_argument("`rate` must be a positive, finite number, got ", *options.rate);
  }
  if (features_.value_or(1) < 1) throw_invalid_argument("`features` must be at least 1, got ", *features_);
  if (options.pad_to.value_or(1) < 1) throw_invalid_argument("`pad_to` must be at least 1, got ", *options.pad_to);
  lengths_.reserve(batch.size());
  ends_.reserve(batch.size() + 1);
  result_.has_frames = features_.has_value();
  result_.rows = packs ? 1 : batch.pad_shape().size;
  if (options.axis) plan_shape();
}

SNUGBATCH_INLINE void row_writer::plan_shape() {
  const plan_data& data = data_of(batch_);
  const int axis = static_cast<int>(checked_axis(*options_.axis, data.lengths->axes()));
  if (!packs_ && data.packed) {
    throw_invalid_argument("this batch was planned for packing, and padding it could break the budget; call pack(), ",
                           "or plan with `max_padded`");
  }
  double total = 0;
  std::int64_t longest = elements_in(batch_.pad_shape().lengths[axis]);
  for (const std::uint32_t sample : members_of(batch_)) {
    const double planned = data.lengths->length(sample, axis);
    if (!options_.rate && !is_nearly_whole(planned)) {
      throw_invalid_argument("a planned length of ", planned, " is no number of tokens or frames; plan with whole ",
                             "numbers, or give the frames in one unit of length as `rate`");
    }
    const std::int64_t room = planned_room(sample);
    total += static_cast<double>(room);
    longest = std::max(longest, room);  // A shape may lie below a `float` by that number's own error.
  }
  result_.length = packs_ ? checked_extent(total) : longest;
}

SNUGBATCH_INLINE std::int64_t row_writer::planned_room(std::uint32_t sample) const {
  const plan_data& data = data_of(batch_);
  const std::int64_t own = elements_in(data.lengths->length(sample, *options_.axis));
  return data.packed ? std::max(own, elements_in(data.rounded(data.lengths->row(sample))[*options_.axis])) : own;
}

SNUGBATCH_INLINE std::int64_t row_writer::elements_in(double planned) const {
  const double elements = product(planned, options_.rate.value_or(1));
  return checked_extent(is_nearly_whole(elements) ? std::round(elements) : std::ceil(elements));
}

/// The places that the next sample takes, if it is as the plan says.
SNUGBATCH_INLINE std::int64_t row_writer::checked_room(std::int64_t index, std::int64_t length) const {
  const plan_data& data = data_of(batch_);
  const std::uint32_t sample = members_of(batch_)[lengths_.size()];
  const std::int64_t planned = elements_in(data.lengths->length(sample, *options_.axis));
  if (length > planned) {
    throw sample_error{
        index, concat("has ", length, result_.has_frames ? " frames" : " values", " but was planned with ", planned,
                      ", and nothing is cut; measure the samples as they are loaded and in the same "
                      "order, or set `axis`, `rate` or `features` to say how they were measured")};
  }
  // A few tokens that mark a sample's ends, or frames at its edges, do no harm.
  if (length < planned - 4 - planned / 50) {
    static const warning_teller teller;
    teller.tell({concat("sample ", index, " has a length of ", length, " but was planned with ", planned,
                        ", so padding and loss scales are off; measure the samples as they are loaded")});
  }
  if (!data.packed || data.length_multiple == 0) return length;
  const std::int64_t multiple = std::max<std::int64_t>(elements_in(data.length_multiple), 1);
  return std::min(divide_up(length, multiple) * multiple, planned_room(sample));
}

SNUGBATCH_INLINE void row_writer::check_frame(std::int64_t index, std::int64_t frame_size) const {
  if (frame_size == features_) return;
  throw sample_error{index, concat("has a frame of ", frame_size, " values where the batch's have ",
                                   features_.value_or(0), "; give all frames the same size")};
}

SNUGBATCH_INLINE void* row_writer::room_for(std::int64_t index, std::int64_t count,
                                            std::optional<std::int64_t> frame_size) {
  result_.has_frames = result_.has_frames || frame_size.has_value();
  if (!features_ && count > 0) features_ = frame_size.value_or(1);
  result_.features = features_.value_or(1);
  if (!frame_size && count % result_.features != 0) {
    throw sample_error{index, concat("has ", count, " values, which make no whole frames of ", result_.features,
                                     "; correct `features`")};
  }
  const std::int64_t length = frame_size ? count : count / result_.features;
  const std::int64_t room = options_.axis ? checked_room(index, length) : length;
  ends_.push_back(checked_extent(static_cast<double>(ends_.back() + room)));
  lengths_.push_back(length);
  result_.longest = std::max(result_.longest, room);
  if (length == 0) return nullptr;
  if (options_.axis) {
    if (!result_.memory) allocate();  // Not sooner: only a sample tells the size of a frame.
    return value_at(start_of(lengths_.size() - 1));
  }
  const std::size_t before = waiting_.size();
  waiting_.resize(before + static_cast<std::size_t>(length * result_.features) * fill_.size());
  return waiting_.data() + before;
}

SNUGBATCH_INLINE void row_writer::allocate() {
  if (options_.pad_to && *options_.pad_to < result_.length) {
    throw_invalid_argument("the batch needs rows of ", result_.length, " but `pad_to` is ", *options_.pad_to,
                           ", and nothing is cut; raise it, or lower the sampler's limit");
  }
  result_.length = options_.pad_to.value_or(result_.length);
  const auto places =
      static_cast<std::size_t>(checked_extent(static_cast<double>(result_.rows) * static_cast<double>(result_.length)));
  const std::size_t samples = packs_ ? batch_.size() : static_cast<std::size_t>(result_.rows);
  const auto place_bytes =
      static_cast<std::size_t>(checked_extent(static_cast<double>(result_.features))) * fill_.size();
  if (place_bytes > 0 && places > PTRDIFF_MAX / 2 / place_bytes) throw std::bad_array_new_length{};

  const auto each_array = [&](const auto& visit) {
    visit(result_.values, places * place_bytes);
    visit(result_.mask, places);
    visit(result_.lengths, samples);
    visit(result_.offsets, samples + 1);
    visit(result_.positions, packs_ ? places : 0);
  };
  const auto aligned = [](std::size_t bytes) { return (bytes + array_alignment - 1) & ~(array_alignment - 1); };
  std::size_t total = 0;
  each_array(
      [&]<class Item>(std::span<Item>& /*array*/, std::size_t count) { total += aligned(count * sizeof(Item)); });
  result_.memory = block_of(total, options_);
  result_.bytes = {static_cast<std::byte*>(result_.memory.get()), total};
  std::byte* next = result_.bytes.data();
  each_array([&]<class Item>(std::span<Item>& array, std::size_t count) {
    array = {reinterpret_cast<Item*>(next), count};
    std::fill(next + array.size_bytes(), next + aligned(array.size_bytes()), std::byte{});
    next += aligned(array.size_bytes());
  });
}

SNUGBATCH_INLINE std::int64_t row_writer::start_of(std::size_t sample) const noexcept {
  return packs_ ? ends_[sample] : static_cast<std::int64_t>(sample) * result_.length;
}

SNUGBATCH_INLINE std::byte* row_writer::value_at(std::int64_t place) const noexcept {
  return result_.values.data() + static_cast<std::size_t>(place * result_.features) * fill_.size();
}

SNUGBATCH_INLINE void row_writer::pad_between(std::int64_t begin, std::int64_t end) const noexcept {
  std::fill(result_.mask.data() + begin, result_.mask.data() + end, false);
  std::byte* const first = value_at(begin);
  const auto bytes = static_cast<std::size_t>(value_at(end) - first);
  if (bytes == 0) return;
  std::memcpy(first, fill_.data(), fill_.size());
  for (std::size_t done = fill_.size(); done < bytes; done *= 2) {
    std::memcpy(first + done, first, std::min(done, bytes - done));
  }
}

SNUGBATCH_INLINE void row_writer::write_positions() const noexcept {
  std::int64_t* const positions = result_.positions.data();
  for (std::size_t sample = 0; sample < lengths_.size(); ++sample) {
    const std::int64_t start = ends_[sample];
    for (std::int64_t place = start, end = ends_[sample + 1]; place < end; ++place) positions[place] = place - start;
  }
  // No position of the padding lies beyond those that the model has just been given.
  for (std::int64_t place = ends_.back(); place < result_.length; ++place) {
    positions[place] = (place - ends_.back()) % std::max<std::int64_t>(result_.longest, 1);
  }
}

SNUGBATCH_INLINE collated<std::byte> row_writer::finish() {
  if (!options_.axis) result_.length = packs_ ? ends_.back() : result_.longest;
  if (!result_.memory) allocate();
  const std::byte* waiting = waiting_.data();
  std::int64_t written = 0;
  for (std::size_t sample = 0; sample < lengths_.size(); ++sample) {
    const std::int64_t start = start_of(sample);
    pad_between(written, start);
    written = start + lengths_[sample];
    std::fill(result_.mask.data() + start, result_.mask.data() + written, true);
    if (waiting_.empty()) continue;
    const std::ptrdiff_t bytes = value_at(written) - value_at(start);
    std::copy_n(waiting, bytes, value_at(start));
    waiting += bytes;
  }
  pad_between(written, result_.rows * result_.length);
  if (packs_) write_positions();
  lengths_.resize(result_.lengths.size(), 0);
  ends_.resize(result_.offsets.size(), std::int64_t{ends_.back()});
  std::copy(lengths_.begin(), lengths_.end(), result_.lengths.begin());
  std::transform(ends_.begin(), ends_.end(), result_.offsets.begin(),
                 [](std::int64_t end) { return static_cast<std::int32_t>(end); });
  return std::move(result_);
}

}  // namespace snugbatch::detail
