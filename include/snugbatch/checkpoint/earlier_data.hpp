#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/saved_settings.hpp>

// Data that has only grown at its end still holds the data that a checkpoint was saved on.
namespace snugbatch::detail {

/// Labels are numbered as they first appear, so those of the first samples have the first names.
[[nodiscard]] inline sample_labels first_labels(const sample_labels& labels, std::size_t samples) {
  if (!labels) return {};
  const std::span codes = std::span{column_of(labels).codes}.first(samples);
  const std::span names = std::span{column_of(labels).names}.first(codes.empty() ? 0 : std::ranges::max(codes) + 1);
  return sample_labels{label_column{{codes.begin(), codes.end()}, {names.begin(), names.end()}}};
}

/// Known lengths, and the settings that hold their labels.
struct labelled_data {
  std::shared_ptr<const length_table> lengths;
  settings config;

  /// As it was when it had this many samples.
  [[nodiscard]] labelled_data first(std::size_t samples) const {
    if (samples == lengths->size()) return *this;
    const std::span values = lengths->values().first(samples * static_cast<std::size_t>(lengths->axes()));
    length_table table{std::vector<double>(values.begin(), values.end()), lengths->axes()};
    labelled_data then{std::make_shared<const length_table>(with_timed_axes(std::move(table), timed_axes_of(*lengths))),
                       config};
    sampler_options& options = then.config.options;
    for (sample_labels* labels : {&options.partition, &options.source_labels, &options.keep_apart})
      *labels = first_labels(*labels, samples);
    return then;
  }
};

/// Checkpoints store it.
[[nodiscard]] inline std::uint64_t fingerprint_of(const length_table& lengths, const sampler_options& labels) {
  std::uint64_t sum = fingerprint_of(labels.partition, 1) + fingerprint_of(labels.source_labels, 2);
  std::uint64_t at = 0;
  for (const double length : lengths.values()) sum += fingerprint_of(at++, length);
  return sum;
}

/// Refuses data that does not start with the checkpoint's.
inline void check_has_grown(const position& saved, const labelled_data& now) {
  const auto refuse = [](const auto&... difference) {
    throw checkpoint_error{checkpoint_fault::other_data, "the checkpoint is from other data: ", difference...,
                           "; inside an epoch, samples may only be added at the end, so give the same ones in the same "
                           "order first, or start a new epoch"};
  };
  const std::int64_t samples = std::ssize(*now.lengths);
  if (saved.samples > samples) refuse("it has ", saved.samples, " samples and this sampler has ", samples);
  if (saved.axes != now.lengths->axes())
    refuse("it has ", saved.axes, " axes and this sampler has ", now.lengths->axes());
  if (saved.samples == samples) refuse("the number of samples matches, but not all their lengths or labels");
  const labelled_data then = now.first(static_cast<std::size_t>(saved.samples));
  if (saved.fingerprint != fingerprint_of(*then.lengths, then.config.options)) {
    refuse("it has ", saved.samples, " samples and this sampler has ", samples,
           ", which do not start with the same lengths and labels");
  }
}

/// Releases 0.1 and 0.2 did not note the end of an epoch in a checkpoint, but a caller may know of it.
[[nodiscard]] inline position as_finished(position saved) {
  if (saved.streams || saved.finished_after) return saved;
  std::int64_t updates = 0;
  for (const record& taken : saved.records) {
    const sampler_options& options = taken.settings.options;
    const std::int64_t each = options.update_samples.value_or(1);
    const std::int64_t samples = options.epoch_samples.value_or(saved.samples);
    updates = !options.update_samples             ? updates + taken.steps / options.accumulate
              : options.tail == tail_policy::drop ? samples / each
                                                  : divide_up(samples, each);
  }
  saved.finished_after = updates;
  return saved;
}

}  // namespace snugbatch::detail
