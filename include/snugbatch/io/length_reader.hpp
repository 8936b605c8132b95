#pragma once

#include <snugbatch/core/hide_macros.inc>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/io/detail/byte_source.hpp>
#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/open_source.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/detail/sample_source.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/text_input.hpp>
#include <snugbatch/io/detail/units.hpp>
#include <snugbatch/io/read_error.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <istream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace snugbatch::io {

/// Reads manifests one sample at a time, in memory that does not grow with them; only JSON that is laid out by
/// columns has the needed columns held whole. Faults throw `read_error`.
///
///     for (io::length_reader reader{{"cuts.jsonl.gz"}}; reader.next();) use(reader.lengths()[0]);
class length_reader {
 public:
  /// Reads the files in order; "-" is standard input. A path may also be a pattern such as `shard_{0..7}.json` or
  /// `part_*.jsonl`, or a folder of shards. It reads up to the first sample, to know the format.
  explicit length_reader(std::vector<std::string> paths, read_options options = {})
      : paths_{std::move(paths)}, options_{checked(std::move(options))} {
    if (paths_.empty())
      snugbatch::detail::throw_invalid_argument("there is no file to read; name one, or - for standard input");
    if (std::ranges::count(paths_, "-") > 1)
      snugbatch::detail::throw_invalid_argument("standard input (-) can be read only once");
    paths_ = detail::expand_paths(paths_);
    compares_scales_ = paths_.size() > 1 && options_.fields.empty();
    progress_->total_bytes = total_bytes(paths_);
    sample_waits_ = advance();
  }

  /// The stream must outlive the reader, and be opened in binary mode if it is gzip or UTF-16.
  explicit length_reader(std::istream& stream, read_options options = {}) : options_{checked(std::move(options))} {
    open("<stream>", std::make_unique<detail::stream_source>(stream));
    sample_waits_ = advance();
  }

  /// Moves to the next sample, which at first is the first. False at the end. After a fault it throws that again.
  [[nodiscard]] bool next() {
    if (fault_) std::rethrow_exception(fault_);
    try {
      return std::exchange(sample_waits_, false) || advance();
    } catch (...) {
      fault_ = std::current_exception();
      throw;
    }
  }

  /// The current sample: a length for each axis, finite and not negative. Valid until `next`.
  [[nodiscard]] std::span<const double> lengths() const noexcept { return {sample_.lengths.data(), axes_}; }
  /// The current sample's loss weight with `weight_field`, else 0.
  [[nodiscard]] double weight() const noexcept { return sample_.weight; }
  /// The current sample's id, with `keep_ids`; empty if the file has none. Valid until `next`.
  [[nodiscard]] std::string_view id() const noexcept { return sample_.id; }
  /// The current sample's labels, one for each of `label_fields`. Valid until `next`.
  [[nodiscard]] std::span<const std::string> labels() const noexcept { return sample_.labels; }
  /// The file that the current sample is in.
  [[nodiscard]] const std::string& file() const noexcept { return file_; }
  /// The line on which the current sample starts, from 1.
  [[nodiscard]] std::int64_t line() const noexcept { return sample_.line; }
  /// "FILE:LINE" of the current sample.
  [[nodiscard]] std::string where() const { return detail::concat(file_, ':', sample_.line); }

  /// The number of lengths that each sample has.
  [[nodiscard]] int axes() const noexcept { return static_cast<int>(axes_); }
  /// For reports, such as "Lhotse cuts"; "empty" if there is no sample. Lists each kind met so far.
  [[nodiscard]] const std::string& format() const noexcept { return format_; }
  /// What is read for each axis, as the first file with samples calls it.
  [[nodiscard]] const std::vector<std::string>& fields() const noexcept { return fields_; }
  /// Lines not taken as samples, and doubts: a few for each file read so far. Show them to the user.
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept { return warnings_; }

 private:
  static read_options checked(read_options options) {
    if (options.fields.size() > max_fields) {
      snugbatch::detail::throw_invalid_argument("`field` can be given at most ", max_fields, " times, got ",
                                                options.fields.size());
    }
    if (std::ranges::count(options.fields, "") > 0) {
      snugbatch::detail::throw_invalid_argument("`field` is empty; give a column's name or number, or a JSON path");
    }
    options.keep_ids = options.keep_ids || !options.id_field.empty();
    return options;
  }

  /// Also refuses a missing file, before a long read of those ahead of it.
  static std::int64_t total_bytes(const std::vector<std::string>& paths) {
    std::int64_t total = 0;
    bool known = true;
    for (const std::string& path : paths) {
      std::error_code error;
      const std::uintmax_t size = path == "-" ? 0 : std::filesystem::file_size(path, error);
      if (error == std::errc::no_such_file_or_directory || detail::contains(path, {"\0", 1})) {
        throw read_error{path, 0, "there is no such file; check the path"};
      }
      known = known && !error && path != "-";
      total += known ? static_cast<std::int64_t>(size) : 0;
    }
    return known ? total : 0;
  }

  void open(const std::string& name, std::unique_ptr<detail::byte_source> bytes) {
    // The callback holds no pointer to the reader, which may move.
    auto on_progress = [report = options_.progress, totals = progress_.get(), name](std::int64_t stored) {
      if (report) report({name, totals->samples, totals->bytes + stored, totals->total_bytes});
    };
    input_ = std::make_unique<detail::text_input>(name, std::move(bytes), std::move(on_progress));
    input_->doubts() = doubts_;
    source_ = detail::open_source(*input_, options_);
    first_in_file_ = true;
    sample_.id.clear();
  }

  void open_next_path() {
    const std::string& path = paths_[next_path_++];
    std::unique_ptr<detail::byte_source> bytes;
    try {
      bytes = std::make_unique<detail::file_source>(path);
    } catch (const detail::bad_input& fault) {
      throw read_error{path, 0, fault.what()};
    }
    open(path == "-" ? "<stdin>" : path, std::move(bytes));
  }

  bool advance() {
    while (source_ || next_path_ < paths_.size()) {
      if (!source_) open_next_path();
      const bool found = source_->next(sample_);
      if (input_->doubts().waits() || !input_->warnings().empty()) take_warnings();
      if (found) {
        if (std::exchange(first_in_file_, false)) describe_file(source_->description());
        ++progress_->samples;
        if (compares_scales_) scale_.add(sample_.lengths[0]);
        return true;
      }
      finish_file();
      progress_->bytes += input_->stored_bytes();
      doubts_ = input_->doubts();
      source_.reset();
      input_.reset();
    }
    return false;
  }

  void finish_file() {
    const detail::length_scale scale = std::exchange(scale_, {});
    if (scale.dwarfs(first_scale_) || first_scale_.dwarfs(scale)) {
      input_->fail(sample_.line, "the lengths here average ", scale.mean(), ", and those of an earlier file ",
                   first_scale_.mean(), ", as if their units differed; convert them, or if they are right, name ",
                   "their column with `field`");
    }
    if (!first_scale_.known()) first_scale_ = scale;
    try {
      if (next_path_ == paths_.size()) input_->doubts().finish();
    } catch (const detail::bad_input& fault) {
      input_->fail(std::max<std::int64_t>(sample_.line, 1), fault.what());
    }
  }

  void take_warnings() {
    for (const std::string& doubt : input_->doubts().take()) input_->warn(sample_.line, doubt);
    for (std::string& warning : std::exchange(input_->warnings(), {})) warnings_.push_back(std::move(warning));
  }

  void describe_file(const detail::source_description& description) {
    file_ = input_->name();
    if (progress_->samples == 0) {
      format_ = description.format;
      fields_ = description.fields;
      axes_ = fields_.size();
      for (std::size_t axis = 0; axis < axes_; ++axis) units_.push_back(detail::measured_in(description, axis, file_));
      return;
    }
    if (description.fields.size() != axes_) {
      input_->fail(sample_.line, "this file has ", description.fields.size(), " lengths for each sample, but earlier ",
                   "ones have ", axes_, "; choose the same columns in all with `field`");
    }
    const bool new_format = !detail::contains(", " + format_ + ", ", ", " + description.format + ", ");
    if (new_format) format_ += ", " + description.format;
    if (!check_units(description) && !std::exchange(reported_fields_, true)) {
      warnings_.push_back(detail::concat(where(), ": read ", detail::quote_all(description.fields), " here but ",
                                         detail::quote_all(fields_), " before; check that the units are the same"));
    }
  }

  /// Whether the file's lengths are known to measure what the earlier ones do.
  bool check_units(const detail::source_description& description) {
    bool alike = true;
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      detail::measured_field own = detail::measured_in(description, axis, file_);
      try {
        alike = detail::check_joinable(units_[axis], own) && alike;
      } catch (const detail::bad_input& fault) {
        input_->fail(sample_.line, fault.what());
      }
      if (units_[axis].unit.empty() && !units_[axis].named()) units_[axis] = std::move(own);
    }
    return alike;
  }

  std::vector<std::string> paths_;
  read_options options_;
  std::size_t next_path_ = 0;
  std::unique_ptr<read_progress> progress_ = std::make_unique<read_progress>();
  std::unique_ptr<detail::text_input> input_;
  std::unique_ptr<detail::sample_source> source_;
  detail::sample_record sample_;
  std::size_t axes_ = std::max<std::size_t>(options_.fields.size(), 1);
  std::string file_;
  std::string format_ = "empty";
  std::vector<std::string> fields_ = options_.fields;
  std::vector<std::string> warnings_;
  detail::doubt_log doubts_;  // Of the files before this one.
  std::vector<detail::measured_field> units_;
  detail::length_scale first_scale_;
  detail::length_scale scale_;  // Of this file.
  std::exception_ptr fault_;
  bool compares_scales_ = false;
  bool sample_waits_ = false;
  bool first_in_file_ = false;
  bool reported_fields_ = false;
};

}  // namespace snugbatch::io

#include <snugbatch/core/restore_macros.inc>
