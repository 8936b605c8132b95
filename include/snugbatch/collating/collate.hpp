#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <concepts>
#include <functional>
#include <type_traits>

#include <snugbatch/collating/collated.hpp>
#include <snugbatch/collating/copy_samples.hpp>

namespace snugbatch {

/// Pads a batch's samples on the right, to its `pad_shape()`, and returns a `collated`.
///
/// `samples` is the whole data set, or a function that loads the sample at an index. For a stream's batch it is a
/// function of the sample, such as `&Cut::tokens`. What it gives, after the `projection`, is a range of numbers, or a
/// range of frames that are each a range of numbers. `pad<std::int64_t>(...)` converts the values to that type.
///
/// A sample that is longer than planned throws `sample_error`, and is never cut. One that is much shorter gives a
/// warning. A batch that was planned for packing is refused, unless the option `axis` is `std::nullopt`.
template <class Value = void, class Batch, class Samples, class Projection>
  requires(!std::same_as<Projection, collate_options>)
[[nodiscard]] auto pad(const Batch& given, Samples&& samples, const Projection& projection,
                       const collate_options& options = {}) {
  return detail::collate<Value>(false, given, samples, projection, options);
}

/// As above, with no projection.
template <class Value = void, class Batch, class Samples>
  requires(!std::same_as<std::remove_cvref_t<Samples>, collate_options>)
[[nodiscard]] auto pad(const Batch& given, Samples&& samples, const collate_options& options = {}) {
  return pad<Value>(given, samples, std::identity{}, options);
}

/// As above, for a stream whose samples are the ranges themselves.
template <class Value = void, class Batch>
[[nodiscard]] auto pad(const Batch& given, const collate_options& options = {}) {
  return pad<Value>(given, std::identity{}, options);
}

/// Lays a batch's samples end to end in one row, as long as their planned lengths together. It takes what `pad` takes.
///
/// The model must keep the samples apart, by `offsets` or `positions`. For next-token prediction, ignore the label at
/// each position 0, or a sample learns to predict the one after it.
template <class Value = void, class Batch, class Samples, class Projection>
  requires(!std::same_as<Projection, collate_options>)
[[nodiscard]] auto pack(const Batch& given, Samples&& samples, const Projection& projection,
                        const collate_options& options = {}) {
  return detail::collate<Value>(true, given, samples, projection, options);
}

/// As above, with no projection.
template <class Value = void, class Batch, class Samples>
  requires(!std::same_as<std::remove_cvref_t<Samples>, collate_options>)
[[nodiscard]] auto pack(const Batch& given, Samples&& samples, const collate_options& options = {}) {
  return pack<Value>(given, samples, std::identity{}, options);
}

/// As above, for a stream whose samples are the ranges themselves.
template <class Value = void, class Batch>
[[nodiscard]] auto pack(const Batch& given, const collate_options& options = {}) {
  return pack<Value>(given, std::identity{}, options);
}

}  // namespace snugbatch

#include <snugbatch/core/restore_macros.inc>
