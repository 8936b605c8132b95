#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <snugbatch/collating/row_writer.hpp>

// The part of collating that knows the caller's types.
namespace snugbatch::detail {

template <class Batch, class Samples>
concept called_for_sample = std::invocable<Samples&, std::ranges::range_reference_t<const Batch>>;

template <class Batch, class Samples>
concept indexed_for_sample = std::derived_from<Batch, batch> && requires(Samples& samples) { samples[0U]; };

template <class Batch, class Samples, class Element>
[[nodiscard]] decltype(auto) sample_of(Samples& samples, Element& element) {
  if constexpr (called_for_sample<Batch, Samples>) {
    return std::invoke(samples, element);
  } else {
    return samples[element];
  }
}

template <class Batch, class Samples>
using sample_reference =
    decltype(sample_of<Batch>(std::declval<Samples&>(), std::declval<std::ranges::range_reference_t<const Batch>>()));

template <class Batch, class Samples, class Projection>
using sequence_in = std::invoke_result_t<const Projection&, sample_reference<Batch, Samples>&>&;

template <class Sequence>
concept of_frames = std::ranges::forward_range<std::ranges::range_reference_t<Sequence>>;

template <class Sequence>
using element_in = std::ranges::range_value_t<
    std::conditional_t<of_frames<Sequence>, std::ranges::range_reference_t<Sequence>, Sequence>>;

template <class Sequence>
concept plain_sequence = std::ranges::forward_range<Sequence> && std::is_trivially_copyable_v<element_in<Sequence>> &&
                         !std::ranges::range<element_in<Sequence>>;

template <class Batch, class Samples, class Projection>
concept gives_sequences = (called_for_sample<Batch, Samples> || indexed_for_sample<Batch, Samples>) &&
                          plain_sequence<sequence_in<Batch, Samples, Projection>>;

template <class Batch, class Samples, class Projection>
consteval bool require_collatable() {
  // Named, to keep the compiler's messages short.
  constexpr bool given_batch = std::derived_from<Batch, batch_facts>;
  static_assert(given_batch,
                "snugbatch: give pad and pack one batch first, and then the samples; take a step's batch with "
                "views::for_rank");
  if constexpr (given_batch) {
    constexpr bool given_sequences = gives_sequences<Batch, Samples, Projection>;
    static_assert(given_sequences,
                  "snugbatch: give pad and pack the data set, or a function from an index (in a stream, from a "
                  "sample) to a range of numbers or of frames; a projection such as &Cut::tokens may follow");
    return given_sequences;
  }
  return false;
}

template <class Value>
[[nodiscard]] Value padding_of(double fill) {
  if constexpr (std::is_integral_v<Value>) {
    using limits = std::numeric_limits<Value>;
    const bool in_range = fill >= static_cast<double>(limits::min()) && fill < static_cast<double>(limits::max()) + 1;
    if (in_range && static_cast<double>(static_cast<Value>(fill)) == fill) return static_cast<Value>(fill);
  } else if constexpr (std::is_floating_point_v<Value>) {
    return static_cast<Value>(fill);
  } else if constexpr (std::is_constructible_v<Value, float> && !std::is_aggregate_v<Value>) {
    return Value(static_cast<float>(fill));
  } else if (fill == 0) {
    return Value{};
  }
  throw_invalid_argument("the type of the values cannot hold a `fill` of ", fill,
                         "; name another, as in pad<std::int64_t>(...)");
}

/// Returns the end of the copy.
template <class Value, class Elements>
Value* copy_values(Elements&& elements, Value* to, std::int64_t index) {
  using element = std::ranges::range_value_t<Elements>;
  if constexpr (std::same_as<element, Value> && std::ranges::contiguous_range<Elements>) {
    return std::copy_n(std::ranges::data(elements), std::ranges::distance(elements), to);
  } else {
    bool changed = false;
    for (const element value : elements) {
      *to = static_cast<Value>(value);
      if constexpr (std::is_integral_v<element> && std::is_integral_v<Value>) {
        changed |= std::cmp_not_equal(+*to, +value);
      }
      ++to;
    }
    if (changed) throw sample_error{index, "has a value that the collated type cannot hold; name a wider one"};
    return to;
  }
}

template <class Value, class Sequence>
void write_sample(row_writer& writer, std::int64_t index, Sequence& sequence) {
  const auto count = static_cast<std::int64_t>(std::ranges::distance(sequence));
  if constexpr (of_frames<Sequence>) {
    const std::int64_t frame_size = count > 0 ? std::ranges::distance(*std::ranges::begin(sequence)) : 0;
    auto* to = static_cast<Value*>(writer.room_for(index, count, frame_size));
    for (auto&& frame : sequence) {
      writer.check_frame(index, std::ranges::distance(frame));
      to = copy_values(frame, to, index);
    }
  } else if (auto* to = static_cast<Value*>(writer.room_for(index, count, std::nullopt))) {
    copy_values(sequence, to, index);
  }
}

template <class Wanted, class Batch, class Samples, class Projection>
[[nodiscard]] auto collate(bool packs, const Batch& given, Samples& samples, const Projection& projection,
                           const collate_options& options) {
  if constexpr (require_collatable<Batch, Samples, Projection>()) {
    using value =
        std::conditional_t<std::is_void_v<Wanted>, element_in<sequence_in<Batch, Samples, Projection>>, Wanted>;
    static_assert(std::is_trivially_copyable_v<value> && alignof(value) <= alignof(std::max_align_t),
                  "snugbatch: the values of a collated batch must be numbers, or as plain as numbers");
    const value fill = padding_of<value>(options.fill);
    row_writer writer{given, packs, options, {reinterpret_cast<const std::byte*>(&fill), sizeof fill}};
    if constexpr (!called_for_sample<Batch, Samples> && requires { std::size_t{std::size(samples)}; }) {
      if (const std::size_t planned = data_of(given).lengths->size(); std::size(samples) != planned) {
        throw_invalid_argument("there are ", std::size(samples), " samples, but the sampler was given ", planned,
                               " lengths; give the whole data set that was measured, and not the batch's samples");
      }
    }
    std::size_t at = 0;
    for (auto& element : given) {
      auto&& sample = sample_of<Batch>(samples, element);
      auto&& sequence = std::invoke(projection, sample);
      write_sample<value>(writer, static_cast<std::int64_t>(given.indices()[at++]), sequence);
    }
    collated<std::byte> laid = writer.finish();
    const std::span values{reinterpret_cast<value*>(laid.values.data()), laid.values.size() / sizeof(value)};
    return collated<value>{values,      laid.mask,     laid.lengths, laid.offsets,    laid.positions, laid.rows,
                           laid.length, laid.features, laid.longest, laid.has_frames, laid.bytes,     laid.memory};
  } else {
    return collated<std::int64_t>{};
  }
}

}  // namespace snugbatch::detail
