#pragma once

#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/io/detail/open_source.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/detail/units.hpp>
#include <snugbatch/io/length_reader.hpp>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

namespace snugbatch::io {
namespace detail {

/// Reads one file after another, and checks that they agree.
class file_sequence final : public reader_state {
 public:
  /// Reads the `stream` if there is one, and else the `paths`.
  file_sequence(const std::vector<std::string>& paths, std::istream* stream, read_options options)
      : options_{std::move(options)} {
    using snugbatch::detail::throw_invalid_argument;
    fields = options_.fields;
    axes = std::max<std::size_t>(fields.size(), 1);
    if (axes > max_fields) throw_invalid_argument("`field` can be given at most ", max_fields, " times, got ", axes);
    if (std::ranges::count(fields, "") > 0) {
      throw_invalid_argument("`field` is empty; give a column's name or number, or a JSON path");
    }
    if (stream == nullptr && paths.empty()) {
      throw_invalid_argument("there is no file to read; name one, or - for standard input");
    }
    if (std::ranges::count(paths, "-") > 1) throw_invalid_argument("standard input (-) can be read only once");
    options_.keep_ids = options_.keep_ids || !options_.id_field.empty();
    paths_ = expand_paths(paths);
    compares_scales_ = paths_.size() > 1 && fields.empty();
    progress_.total_bytes = total_bytes();
    if (stream != nullptr) open("<stream>", stream_bytes(*stream));
    sample_is_pending_ = advance();
  }

  bool next() override {
    if (fault_) std::rethrow_exception(fault_);
    try {
      return std::exchange(sample_is_pending_, false) || advance();
    } catch (...) {
      fault_ = std::current_exception();
      throw;
    }
  }

 private:
  /// Also refuses a missing file, before a long read of those ahead of it.
  [[nodiscard]] std::int64_t total_bytes() const {
    std::int64_t total = 0;
    bool known = true;
    for (const std::string& path : paths_) {
      std::error_code error;
      const std::uintmax_t size = path == "-" ? 0 : std::filesystem::file_size(path, error);
      if (error == std::errc::no_such_file_or_directory || contains(path, {"\0", 1})) {
        throw read_error{path, 0, "there is no such file; check the path"};
      }
      known = known && !error && path != "-";
      total += known ? static_cast<std::int64_t>(size) : 0;
    }
    return known ? total : 0;
  }

  void open(const std::string& name, byte_source bytes) {
    const auto counted_bytes = [this, stored = std::move(bytes)](std::span<char> into) {
      const std::size_t size = stored(into);
      progress_.bytes += static_cast<std::int64_t>(size);
      return size;
    };
    doubt_log earlier_doubts = input_ ? input_->doubts() : doubt_log{};
    input_.emplace(name, counted_bytes, [this, name] {
      if (options_.progress) options_.progress({name, progress_.samples, progress_.bytes, progress_.total_bytes});
    });
    input_->doubts() = std::move(earlier_doubts);
    source_ = open_source(*input_, options_);
    first_in_file_ = true;
    sample.id.clear();
  }

  bool advance() {
    while (source_ || next_path_ < paths_.size()) {
      if (!source_) {
        const std::string& path = paths_[next_path_++];
        open(name_in_messages(path), file_bytes(path));
      }
      const bool found = source_->next(sample);
      if (input_->doubts().has_new() || !input_->warnings().empty()) take_warnings();
      if (found) {
        if (std::exchange(first_in_file_, false)) describe_file(source_->description);
        ++progress_.samples;
        if (compares_scales_) scale_.add(sample.lengths[0]);
        return true;
      }
      finish_file();
      source_.reset();
    }
    input_.reset();
    return false;
  }

  void finish_file() {
    const length_scale scale = std::exchange(scale_, {});
    if (scale.has_smaller_unit_than(first_scale_) || first_scale_.has_smaller_unit_than(scale)) {
      input_->fail(sample.line, "the lengths here average ", scale.mean(), ", and those of an earlier file ",
                   first_scale_.mean(), ", as if their units differed; convert them, or if they are right, name ",
                   "their column with `field`");
    }
    if (!first_scale_.known()) first_scale_ = scale;
    try {
      if (next_path_ == paths_.size()) input_->doubts().finish();
    } catch (const bad_input& fault) {
      input_->fail(std::max<std::int64_t>(sample.line, 1), fault.what());
    }
  }

  void take_warnings() {
    for (const std::string& doubt : input_->doubts().take()) input_->warn(sample.line, doubt);
    for (std::string& warning : std::exchange(input_->warnings(), {})) add_warning(std::move(warning));
  }

  void add_warning(std::string warning) { snugbatch::detail::warn(warnings.emplace_back(std::move(warning))); }

  void describe_file(const source_description& description) {
    file = input_->name();
    if (progress_.samples == 0) {
      format = description.format;
      fields = description.fields;
      axes = fields.size();
      for (std::size_t axis = 0; axis < axes; ++axis) units_.push_back(measured_in(description, axis, file));
      return;
    }
    if (description.fields.size() != axes) {
      input_->fail(sample.line, "this file has ", description.fields.size(), " lengths for each sample, but earlier ",
                   "ones have ", axes, "; choose the same columns in all with `field`");
    }
    if (!contains(", " + format + ", ", ", " + description.format + ", ")) format += ", " + description.format;
    if (!check_units(description) && !std::exchange(reported_fields_, true)) {
      add_warning(concat(file, ':', sample.line, ": read ", quote_all(description.fields), " here but ",
                         quote_all(fields), " before; check that the units are the same"));
    }
  }

  /// Whether the file's lengths are known to measure what the earlier ones do.
  bool check_units(const source_description& description) {
    bool alike = true;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      measured_field own = measured_in(description, axis, file);
      try {
        alike = check_joinable(units_[axis], own) && alike;
      } catch (const bad_input& fault) {
        input_->fail(sample.line, fault.what());
      }
      if (units_[axis].unit.empty() && !units_[axis].named()) units_[axis] = std::move(own);
    }
    return alike;
  }

  read_options options_;
  std::vector<std::string> paths_;
  std::size_t next_path_ = 0;
  read_progress progress_;
  std::optional<text_input> input_;
  std::unique_ptr<sample_source> source_;
  std::vector<measured_field> units_;
  length_scale first_scale_;
  length_scale scale_;  // Of this file.
  std::exception_ptr fault_;
  bool compares_scales_ = false;
  bool sample_is_pending_ = false;  // The constructor reads the first, to know the format.
  bool first_in_file_ = false;
  bool reported_fields_ = false;
};

}  // namespace detail

SNUGBATCH_INLINE length_reader::length_reader(std::vector<std::string> paths, read_options options)
    : state_{std::make_unique<detail::file_sequence>(paths, nullptr, std::move(options))} {}

SNUGBATCH_INLINE length_reader::length_reader(std::istream& stream, read_options options)
    : state_{std::make_unique<detail::file_sequence>(std::vector<std::string>{}, &stream, std::move(options))} {}

}  // namespace snugbatch::io
