#pragma once

// Where bytes come from, and the layers that turn them into UTF-8 text.

#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/read_error.hpp>

#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <istream>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

// A conda environment hides glibc's header behind libiconv's, which renames these for a library that is not linked.
#if defined(__GLIBC__) && defined(_LIBICONV_VERSION)
#undef iconv_open
#undef iconv
#undef iconv_close
extern "C" iconv_t iconv_open(const char*, const char*);
extern "C" std::size_t iconv(iconv_t, char**, std::size_t*, char**, std::size_t*);
extern "C" int iconv_close(iconv_t);
#endif

namespace snugbatch::io::detail {

/// Fills the start of a buffer and returns how much, which is 0 only at the end. It hands over all its good bytes
/// before it throws `bad_input`, so that the fault has a line.
using byte_source = std::function<std::size_t(std::span<char>)>;

/// A source whose next bytes can be looked at before they are used.
class buffered_source {
 public:
  explicit buffered_source(byte_source source) : source_{std::move(source)} {}

  /// At least `least` bytes, unless the source ends before that.
  std::string_view peek(std::size_t least) {
    constexpr std::size_t block = std::size_t{32} << 10U;
    for (std::size_t added = 1; added > 0 && bytes_.size() - used_ < least;) {
      const std::size_t kept = bytes_.erase(0, std::exchange(used_, 0)).size();
      added = source_(std::span{bytes_.append(block, '\0')}.subspan(kept));
      bytes_.resize(kept + added);
    }
    return std::string_view{bytes_}.substr(used_);
  }

  void skip(std::size_t size) { used_ += size; }

  std::size_t operator()(std::span<char> into) {
    const std::size_t size = bytes_.copy(into.data(), into.size(), used_);
    skip(size);
    return size > 0 ? size : source_(into);
  }

 private:
  byte_source source_;
  std::string bytes_;
  std::size_t used_ = 0;
};

/// "-" is standard input.
[[nodiscard]] inline byte_source file_bytes(const std::string& path) {
  std::FILE* const opened = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (opened == nullptr) throw read_error{path, 0, "cannot open it: " + std::generic_category().message(errno)};
  const std::shared_ptr<std::FILE> file{opened, [](std::FILE* own) { return own == stdin ? 0 : std::fclose(own); }};
  return [file](std::span<char> into) {
    std::size_t size = 0;
    while (size == 0 && std::feof(file.get()) == 0) {
      size = std::fread(into.data(), 1, into.size(), file.get());
      if (std::ferror(file.get()) == 0) break;
      if (errno != EINTR) throw_bad_input("cannot read it: ", std::generic_category().message(errno));
      std::clearerr(file.get());
    }
    return size;
  };
}

[[nodiscard]] inline byte_source stream_bytes(std::istream& stream) {
  return [&stream](std::span<char> into) {
    stream.read(into.data(), std::ssize(into));
    if (stream.fail() && !stream.eof()) throw_bad_input("cannot read the stream; check that it is open");
    return static_cast<std::size_t>(stream.gcount());
  };
}

/// One gzip member or many, as `cat a.gz b.gz`, bgzip and appending leave them. zlib's `gzread` would not do: it takes
/// no stream, and drops without a word whatever follows the last member.
[[nodiscard]] inline byte_source gunzipped(buffered_source source) {
  constexpr int gzip_only = 16;
  const std::shared_ptr<z_stream> zlib{new z_stream{}, [](z_stream* own) { inflateEnd(own), delete own; }};
  if (inflateInit2(zlib.get(), MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc{};
  return [zlib, packed = std::move(source)](std::span<char> into) mutable {
    zlib->next_out = reinterpret_cast<Bytef*>(into.data());
    zlib->avail_out = static_cast<uInt>(into.size());
    while (zlib->avail_out == into.size()) {
      const std::string_view bytes = packed.peek(1);
      const bool between_members = zlib->total_in == 0;
      if (between_members && bytes.empty()) break;
      if (between_members && bytes.front() == 0) {  // Tape and block devices pad with zeros.
        packed.skip(1);
        continue;
      }
      zlib->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
      zlib->avail_in = static_cast<uInt>(bytes.size());
      const int status = inflate(zlib.get(), Z_NO_FLUSH);
      packed.skip(bytes.size() - zlib->avail_in);
      if (status == Z_STREAM_END) {
        inflateReset(zlib.get());
      } else if (status != Z_OK && zlib->avail_out == into.size()) {  // Else zlib repeats it at the next call.
        const std::string damage = concat("damaged (", zlib->msg == nullptr ? "unknown cause" : zlib->msg, ')');
        throw_bad_input("the gzip stream is ", status == Z_BUF_ERROR ? "cut off" : damage,
                        "; copy or write the file again");
      }
    }
    return into.size() - zlib->avail_out;
  };
}

/// UTF-16 or UTF-32 as UTF-8. What is no character, such as half a surrogate pair, becomes U+FFFD.
[[nodiscard]] inline byte_source as_utf8(buffered_source source, std::size_t unit_bytes, std::string_view byte_order) {
  const std::string name = concat("UTF-", 8 * unit_bytes);
  const iconv_t opened = iconv_open("UTF-8", concat(name, byte_order).c_str());
  if (opened == iconv_t(-1)) throw_bad_input("this system's iconv cannot read ", name, "; save the file as UTF-8");
  const std::shared_ptr<std::remove_pointer_t<iconv_t>> converter{opened, &iconv_close};
  return [converter, name, unit_bytes, wide = std::move(source)](std::span<char> into) mutable {
    const std::string_view bytes = wide.peek(4);
    char* from = const_cast<char*>(bytes.data());
    char* to = into.data();
    std::size_t left = bytes.size();
    std::size_t room = into.size();
    iconv(converter.get(), &from, &left, &to, &room);
    wide.skip(bytes.size() - left);
    if (room < into.size() || bytes.empty()) return into.size() - room;
    if (errno != EILSEQ) throw_bad_input("the ", name, " text is cut off in a character; copy or write the file again");
    wide.skip(unit_bytes);
    return std::string_view{"\xEF\xBF\xBD"}.copy(into.data(), room);
  };
}

/// Adds the layers that the first bytes call for.
[[nodiscard]] inline byte_source decoded(byte_source stored) {
  using namespace std::string_view_literals;
  buffered_source source{std::move(stored)};
  if (source.peek(2).starts_with("\x1f\x8b")) source = buffered_source{gunzipped(std::move(source))};

  const std::string start{source.peek(4).substr(0, 4)};
  std::string zeros;  // Without a byte-order mark, wide text shows in the zero bytes of its ASCII characters.
  for (const char c : start) zeros += c == 0 ? '0' : 'x';
  if (start == "\xFF\xFE\0\0"sv) return as_utf8(std::move(source), 4, "LE");
  if (start == "\0\0\xFE\xFF"sv) return as_utf8(std::move(source), 4, "BE");
  if (start.starts_with("\xFF\xFE") || zeros == "x0x0") return as_utf8(std::move(source), 2, "LE");
  if (start.starts_with("\xFE\xFF") || zeros == "0x0x") return as_utf8(std::move(source), 2, "BE");
  return source;
}

}  // namespace snugbatch::io::detail
