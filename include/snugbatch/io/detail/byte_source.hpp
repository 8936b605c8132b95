#pragma once

// Where bytes come from, and the layers that turn them into UTF-8 text.

#include <snugbatch/io/detail/text.hpp>

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <istream>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

inline constexpr std::size_t chunk_bytes = std::size_t{128} << 10U;

/// A stream of bytes. It hands over all its good bytes before it throws `bad_input`, so that the fault has a line.
class byte_source {
 public:
  byte_source() = default;
  byte_source(const byte_source&) = delete;
  byte_source& operator=(const byte_source&) = delete;
  virtual ~byte_source() = default;

  /// Returns 0 only at the end.
  std::size_t read(std::span<char> into) {
    if (peeked_.empty()) return fill(into);
    const std::size_t size = peeked_.copy(into.data(), into.size());
    peeked_.erase(0, size);
    return size;
  }

  /// The next `size` bytes, or all that are left, without using them up.
  std::string_view peek(std::size_t size) {
    char byte = 0;
    while (peeked_.size() < size && fill({&byte, 1}) == 1) peeked_ += byte;
    return std::string_view{peeked_}.substr(0, size);
  }

  /// The bytes taken from storage so far.
  [[nodiscard]] virtual std::int64_t stored_bytes() const = 0;

 private:
  virtual std::size_t fill(std::span<char> into) = 0;

  std::string peeked_;
};

/// A file, or standard input for "-".
class file_source final : public byte_source {
 public:
  explicit file_source(const std::string& path) : file_{path == "-" ? stdin : std::fopen(path.c_str(), "rb")} {
    if (file_ == nullptr) throw_bad_input("cannot open it: ", std::generic_category().message(errno));
  }

  ~file_source() override {
    if (file_ != stdin) std::fclose(file_);
  }

  [[nodiscard]] std::int64_t stored_bytes() const override { return bytes_; }

 private:
  std::size_t fill(std::span<char> into) override {
    while (std::feof(file_) == 0) {
      const std::size_t size = std::fread(into.data(), 1, into.size(), file_);
      if (std::ferror(file_) != 0) {
        if (errno != EINTR) throw_bad_input("cannot read it: ", std::generic_category().message(errno));
        std::clearerr(file_);
      }
      bytes_ += static_cast<std::int64_t>(size);
      if (size > 0) return size;
    }
    return 0;
  }

  std::FILE* file_;
  std::int64_t bytes_ = 0;
};

class stream_source final : public byte_source {
 public:
  explicit stream_source(std::istream& stream) : stream_{&stream} {}

  [[nodiscard]] std::int64_t stored_bytes() const override { return bytes_; }

 private:
  std::size_t fill(std::span<char> into) override {
    if (stream_->eof()) return 0;
    stream_->read(into.data(), static_cast<std::streamsize>(into.size()));
    if (stream_->fail() && !stream_->eof()) throw_bad_input("cannot read the stream; check that it is open");
    bytes_ += stream_->gcount();
    return static_cast<std::size_t>(stream_->gcount());
  }

  std::istream* stream_;
  std::int64_t bytes_ = 0;
};

/// One gzip member or many, as `cat a.gz b.gz`, bgzip and appending leave them.
class gzip_source final : public byte_source {
 public:
  explicit gzip_source(std::unique_ptr<byte_source> packed) : packed_{std::move(packed)}, buffer_(chunk_bytes) {
    constexpr int gzip_only = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc{};
  }

  ~gzip_source() override { inflateEnd(&stream_); }

  [[nodiscard]] std::int64_t stored_bytes() const override { return packed_->stored_bytes(); }

 private:
  std::size_t fill(std::span<char> into) override {
    const auto room = static_cast<uInt>(std::min(into.size(), chunk_bytes));
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = room;
    while (stream_.avail_out == room) {
      if (!fault_.empty()) throw_bad_input("the gzip stream is ", fault_, "; copy or write the file again");
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef*>(buffer_.data());
        stream_.avail_in = static_cast<uInt>(packed_->read(buffer_));
      }
      if (between_members_ && stream_.avail_in == 0) break;
      if (between_members_ && *stream_.next_in == 0) {  // Tape and block devices pad with zeros.
        ++stream_.next_in;
        --stream_.avail_in;
      } else {
        inflate_some();
      }
    }
    return room - stream_.avail_out;
  }

  void inflate_some() {
    const int status = inflate(&stream_, Z_NO_FLUSH);
    between_members_ = status == Z_STREAM_END;
    if (between_members_) {
      inflateReset(&stream_);
    } else if (status == Z_BUF_ERROR) {
      fault_ = "cut off";
    } else if (status != Z_OK) {
      fault_ = concat("damaged (", stream_.msg == nullptr ? "unknown cause" : stream_.msg, ')');
    }
  }

  std::unique_ptr<byte_source> packed_;
  std::vector<char> buffer_;
  z_stream stream_{};
  bool between_members_ = false;
  std::string fault_;
};

/// UTF-16 or UTF-32 as UTF-8. Half a surrogate pair becomes U+FFFD.
class wide_text_source final : public byte_source {
 public:
  wide_text_source(std::unique_ptr<byte_source> wide, std::size_t unit_bytes, bool big_endian)
      : wide_{std::move(wide)}, unit_bytes_{unit_bytes}, big_endian_{big_endian}, buffer_(chunk_bytes) {}

  [[nodiscard]] std::int64_t stored_bytes() const override { return wide_->stored_bytes(); }

 private:
  std::size_t fill(std::span<char> into) override {
    while (sent_ == text_.size()) {
      text_.clear();
      sent_ = 0;
      const std::size_t size = wide_->read(buffer_);
      if (size == 0 && (have_ != 0 || high_ != 0)) {
        throw_bad_input("the UTF-", unit_bytes_ * 8, " text is cut off in a character; copy or write the file again");
      }
      if (size == 0) return 0;
      for (std::size_t i = 0; i < size; ++i) add_byte(static_cast<unsigned char>(buffer_[i]));
    }
    const std::size_t size = text_.copy(into.data(), into.size(), sent_);
    sent_ += size;
    return size;
  }

  void add_byte(char32_t byte) {
    unit_ = big_endian_ ? (unit_ << 8U) | byte : unit_ | (byte << (8 * have_));
    if (++have_ < unit_bytes_) return;
    have_ = 0;
    const char32_t unit = std::exchange(unit_, 0);
    const char32_t high = std::exchange(high_, 0);
    const bool low = unit >= 0xDC00 && unit < 0xE000;
    if (high != 0 && low) return append_utf8(text_, 0x10000 + ((high - 0xD800) << 10U) + (unit - 0xDC00));
    if (high != 0) append_utf8(text_, 0xFFFD);
    if (unit >= 0xD800 && unit < 0xDC00) {
      high_ = unit;
    } else {
      append_utf8(text_, low || unit > 0x10FFFF ? 0xFFFD : unit);
    }
  }

  std::unique_ptr<byte_source> wide_;
  std::size_t unit_bytes_;
  bool big_endian_;
  std::vector<char> buffer_;
  std::string text_;
  std::size_t sent_ = 0;
  std::size_t have_ = 0;
  char32_t unit_ = 0;
  char32_t high_ = 0;
};

/// Adds the layers that the first bytes call for.
[[nodiscard]] inline std::unique_ptr<byte_source> decoded(std::unique_ptr<byte_source> source) {
  using namespace std::string_view_literals;
  if (source->peek(2) == "\x1f\x8b") source = std::make_unique<gzip_source>(std::move(source));

  const std::string start{source->peek(4)};
  std::string zeros;  // Without a byte-order mark, wide text shows in the zero bytes of its ASCII characters.
  for (const char c : start) zeros += c == 0 ? '0' : 'x';
  const auto wide = [&source](std::size_t unit_bytes, bool big_endian) {
    return std::make_unique<wide_text_source>(std::move(source), unit_bytes, big_endian);
  };
  if (start == "\xFF\xFE\0\0"sv) return wide(4, false);
  if (start == "\0\0\xFE\xFF"sv) return wide(4, true);
  if (start.starts_with("\xFF\xFE") || zeros == "x0x0") return wide(2, false);
  if (start.starts_with("\xFE\xFF") || zeros == "0x0x") return wide(2, true);
  return source;
}

/// The whole text of a file of settings or measurements; "-" is standard input.
[[nodiscard]] inline std::string read_small_file(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  const auto source = decoded(std::make_unique<file_source>(path));
  std::string text;
  std::vector<char> chunk(chunk_bytes);
  while (const std::size_t size = source->read(chunk)) {
    text.append(chunk.data(), size);
    if (text.size() > most_bytes) throw_bad_input("over 16 MiB, too large for such a file; check its name");
  }
  return text;
}

}  // namespace snugbatch::io::detail
