#pragma once

#include <snugbatch/io/detail/byte_source.hpp>
#include <snugbatch/io/detail/doubts.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_error.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

/// A window that slides over one file's text and counts its lines. Offsets count from the window's start.
class text_input {
 public:
  /// Readable bytes after the window, as simdjson needs.
  static constexpr std::size_t padding = 64;

  /// `on_progress` is called after about every megabyte of text.
  text_input(std::string name, byte_source source, std::function<void()> on_progress = {})
      : name_{std::move(name)}, on_progress_{std::move(on_progress)} {
    try {
      source_ = decoded(std::move(source));
    } catch (const bad_input& fault) {
      fail(1, fault.what());
    }
    reach(chunk_bytes / 2);
    if (window().starts_with(byte_order_mark)) begin_ += byte_order_mark.size();
    carriage_returns_ = ends_lines_with_carriage_returns(window());
    if (carriage_returns_) convert_line_ends({buffer_.data(), end_});
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  /// The text that is read but not consumed. Reading more invalidates it; consuming does not.
  [[nodiscard]] std::string_view window() const { return {buffer_.data() + begin_, end_ - begin_}; }
  [[nodiscard]] bool at_end() const { return at_end_; }
  [[nodiscard]] std::int64_t line() const { return line_; }

  [[nodiscard]] std::int64_t line_at(std::size_t offset) const {
    const std::string_view text = window().substr(0, offset);
    return line_ + std::count(text.begin(), text.end(), '\n');
  }

  /// Reads until the window holds the byte at `offset`. False if the file ends before it.
  bool reach(std::size_t offset) {
    while (offset >= end_ - begin_ && !at_end_) read_chunk();
    return offset < end_ - begin_;
  }

  /// The offset just past the line that starts at `start`, with its line break.
  std::size_t line_end(std::size_t start) {
    const std::size_t found = window().find('\n', start);
    return found != none && found - start <= max_record_bytes ? found + 1 : read_to_line_end(start);
  }

  void consume(std::size_t size) {
    line_ = line_at(size);
    begin_ += size;
  }

  /// Quicker than `consume` for what is known to be one line.
  void consume_line(std::size_t size) {
    ++line_;
    begin_ += size;
  }

  template <class... Parts>
  [[noreturn]] void fail(std::int64_t line, const Parts&... parts) const {
    throw read_error{name_, line, concat(parts...)};
  }

  [[noreturn]] void fail_too_long(std::int64_t line, std::string_view what) const {
    fail(line, "this ", what, " runs past the limit of ", max_record_bytes >> 20U,
         " MiB; check that the file is a manifest, and is not cut off here");
  }

  template <class... Parts>
  void warn(std::int64_t line, const Parts&... parts) {
    warnings_.push_back(concat(name_, ':', line, ": ", parts...));
  }

  [[nodiscard]] std::vector<std::string>& warnings() { return warnings_; }
  [[nodiscard]] doubt_log& doubts() { return doubts_; }

 private:
  static constexpr std::size_t chunk_bytes = std::size_t{128} << 10U;

  static bool ends_lines_with_carriage_returns(std::string_view text) {
    std::ptrdiff_t alone = 0;
    for (std::size_t at = text.find('\r'); at != none; at = text.find('\r', at + 1)) {
      if (at + 1 == text.size() || (text[at + 1] != '\n' && text[at + 1] != '\r')) ++alone;
    }
    return alone > 0 && alone > std::count(text.begin(), text.end(), '\n');
  }

  void convert_line_ends(std::span<char> text) {
    for (char& c : text) {
      if (std::exchange(after_carriage_return_, c == '\r') && c == '\n') c = ' ';
      if (c == '\r') c = '\n';
    }
  }

  std::size_t read_to_line_end(std::size_t start) {
    for (std::size_t from = start;;) {
      const std::size_t found = window().find('\n', from);
      from = std::min(found, window().size());
      if (from - start > max_record_bytes) fail_too_long(line_at(start), "line");
      if (found != none) return found + 1;
      if (!reach(from)) return from;
    }
  }

  void make_room() {
    read_size_ = std::min(2 * read_size_, chunk_bytes);
    if (end_ + read_size_ + padding <= buffer_.size()) return;
    if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    buffer_.resize(std::max(buffer_.size(), end_ + read_size_ + padding));
  }

  void read_chunk() {
    constexpr std::size_t progress_bytes = std::size_t{1} << 20U;
    make_room();
    std::size_t size = 0;
    try {
      size = source_({buffer_.data() + end_, read_size_});
    } catch (const bad_input& fault) {
      fail(line_at(none), fault.what());
    }
    if (carriage_returns_) convert_line_ends({buffer_.data() + end_, size});
    end_ += size;
    at_end_ = size == 0;
    unreported_ += size;
    if (unreported_ >= progress_bytes && on_progress_) {
      unreported_ = 0;
      on_progress_();
    }
  }

  std::string name_;
  std::function<void()> on_progress_;
  byte_source source_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t read_size_ = 256;  // Doubles, so that a small file needs only a small buffer.
  std::size_t unreported_ = 0;
  std::int64_t line_ = 1;
  bool at_end_ = false;
  bool carriage_returns_ = false;
  bool after_carriage_return_ = false;
  std::vector<std::string> warnings_;
  doubt_log doubts_;
};

}  // namespace snugbatch::io::detail
