#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/read_error.hpp>
#include <snugbatch/io/read_options.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace snugbatch::io {
namespace detail {

/// The part of a reader that its accessors show.
struct reader_state {
  virtual ~reader_state() = default;
  virtual bool next() = 0;

  sample_record sample;
  std::size_t axes = 1;
  std::string file;
  std::string format = "empty";
  std::vector<std::string> fields;
  std::vector<std::string> warnings;
};

}  // namespace detail

/// Reads manifests one sample at a time, in memory that does not grow with them; only JSON that is laid out by
/// columns has the needed columns held whole. Faults throw `read_error`.
///
///     for (io::length_reader reader{{"cuts.jsonl.gz"}}; reader.next();) use(reader.lengths()[0]);
class length_reader {
 public:
  /// Reads the files in order; "-" is standard input. A path may also be a pattern such as `shard_{0..7}.json` or
  /// `part_*.jsonl`, or a folder of shards. It reads up to the first sample, to know the format.
  explicit length_reader(std::vector<std::string> paths, read_options options = {});

  /// The stream must outlive the reader, and be opened in binary mode if it is gzip or UTF-16.
  explicit length_reader(std::istream& stream, read_options options = {});

  /// Moves to the next sample, which at first is the first. False at the end. After a fault it throws that again.
  [[nodiscard]] bool next() { return state_->next(); }

  /// The current sample: a length for each axis, finite and not negative. Valid until `next`.
  [[nodiscard]] std::span<const double> lengths() const noexcept {
    return {state_->sample.lengths.data(), state_->axes};
  }
  /// The current sample's loss weight with `weight_field`, else 0.
  [[nodiscard]] double weight() const noexcept { return state_->sample.weight; }
  /// The current sample's id, with `keep_ids`; empty if the file has none. Valid until `next`.
  [[nodiscard]] std::string_view id() const noexcept { return state_->sample.id; }
  /// The current sample's labels, one for each of `label_fields`. Valid until `next`.
  [[nodiscard]] std::span<const std::string> labels() const noexcept { return state_->sample.labels; }
  /// The file that the current sample is in.
  [[nodiscard]] const std::string& file() const noexcept { return state_->file; }
  /// The line on which the current sample starts, from 1.
  [[nodiscard]] std::int64_t line() const noexcept { return state_->sample.line; }
  /// "FILE:LINE" of the current sample.
  [[nodiscard]] std::string where() const { return snugbatch::detail::concat(state_->file, ':', state_->sample.line); }

  /// The number of lengths that each sample has.
  [[nodiscard]] int axes() const noexcept { return static_cast<int>(state_->axes); }
  /// For reports, such as "Lhotse cuts"; "empty" if there is no sample. Lists each kind met so far.
  [[nodiscard]] const std::string& format() const noexcept { return state_->format; }
  /// What is read for each axis, as the first file with samples calls it.
  [[nodiscard]] const std::vector<std::string>& fields() const noexcept { return state_->fields; }
  /// Lines not taken as samples, and doubts: a few for each file read so far. Show them to the user.
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept { return state_->warnings; }

 private:
  std::unique_ptr<detail::reader_state> state_;
};

}  // namespace snugbatch::io

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/length_reader_impl.hpp>
#endif

#include <snugbatch/core/restore_macros.inc>
