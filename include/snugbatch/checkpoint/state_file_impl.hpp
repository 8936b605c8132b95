#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#ifndef _WIN32
#include <unistd.h>
#endif

#include <snugbatch/checkpoint/state_file.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/parse.hpp>

// The file is the state's line and, if there is a model, a line with its size and then its bytes.
namespace snugbatch {
namespace detail::state_file {

namespace files = std::filesystem;

inline constexpr std::string_view size_key = "model-bytes=";

/// It is always as long, so that it can be written over once the size is known.
[[nodiscard]] inline std::string size_line(std::int64_t bytes) {
  const std::string digits = concat(bytes);
  return concat(size_key, std::string(20 - digits.size(), '0'), digits, '\n');
}

[[noreturn]] inline void throw_failed(const char* action, const std::string& path) {
  throw std::system_error{errno != 0 ? errno : EIO, std::generic_category(),
                          concat("cannot ", action, " '", path, '\'')};
}

/// Without this, a power cut could leave the new name on a file whose bytes never reached the disk.
[[nodiscard]] inline bool flush_to_disk([[maybe_unused]] const files::path& path) {
#ifdef _WIN32
  return true;
#else
  std::FILE* const file = std::fopen(path.c_str(), "r");
  if (file == nullptr) return false;
  const bool flushed = fsync(fileno(file)) == 0 || errno == EINVAL;  // Some file systems have nothing to flush.
  return std::fclose(file) == 0 && flushed;
#endif
}

[[nodiscard]] inline bool write(const files::path& path, const checkpoint& state,
                                const std::function<void(std::ostream&)>& write_model) {
  std::ofstream out{path, std::ios::binary};
  if (!(out << state.to_string() << '\n')) return false;
  if (write_model) {
    const std::streampos size_at = out.tellp();
    const std::streampos model_at = (out << size_line(0)).tellp();
    out.precision(17);  // The default of 6 would change a model that is written as text.
    write_model(out);
    const std::streamoff bytes = out.seekp(0, std::ios::end).tellp() - model_at;
    if (out) out.seekp(size_at) << size_line(bytes);
  }
  out.close();
  return out && flush_to_disk(path);
}

/// Checks that the rest of the file is the whole model, and returns its size, if there is one.
[[nodiscard]] inline std::optional<std::size_t> model_size(std::istream& in, std::streamoff file_size) {
  std::string line;
  if (!std::getline(in >> std::ws, line)) return std::nullopt;
  if (in.eof()) throw checkpoint_error{checkpoint_fault::cut_off, "the file is cut off after its state"};
  const auto bytes = file_size - std::streamoff{in.tellg()};
  if (line + '\n' == size_line(bytes)) return static_cast<std::size_t>(bytes);
  if (line.ends_with('\r')) {
    throw checkpoint_error{checkpoint_fault::altered, "the file's line ends were changed, and the model's bytes with ",
                           "them; copy it as a binary file"};
  }
  const std::optional<double> stated =
      line.starts_with(size_key) ? parse_decimal(std::string_view{line}.substr(size_key.size())) : std::nullopt;
  if (!stated || *stated <= static_cast<double>(bytes)) throw_altered();
  throw checkpoint_error{checkpoint_fault::cut_off,
                         "the model is cut off after ",
                         bytes,
                         " of its ",
                         *stated,
                         " bytes; use a complete copy or an earlier one"};
}

inline void check_name(const std::string& path) {
  if (files::path{path}.filename().empty() || files::is_directory(path)) {
    throw_invalid_argument("a state needs the name of a file, got '", path, "'; give one such as 'run/state'");
  }
}

}  // namespace detail::state_file

SNUGBATCH_INLINE void save_state(const std::string& path, const checkpoint& state,
                                 const std::function<void(std::ostream&)>& write_model) {
  using namespace detail::state_file;
  check_name(path);
  const files::path target = files::weakly_canonical(files::absolute(path));  // A link goes on pointing at the state.
  if (files::exists(target) && !files::is_regular_file(target)) {
    detail::throw_invalid_argument("'", path, "' is not a plain file, so a state cannot replace it");
  }
  files::create_directories(target.parent_path());
  files::path draft = target;
  draft += detail::concat('.', std::random_device{}(), ".tmp");  // Several ranks may save at once.
  try {
    errno = 0;
    if (!write(draft, state, write_model)) throw_failed("save the state to", path);
    files::rename(draft, target);
  } catch (...) {
    std::error_code ignored;
    files::remove(draft, ignored);
    throw;
  }
  static_cast<void>(flush_to_disk(target.parent_path()));  // If it fails, a power cut only brings the old file back.
}

SNUGBATCH_INLINE std::optional<checkpoint> load_state(const std::string& path,
                                                      const std::function<void(std::istream&)>& read_model) {
  using namespace detail::state_file;
  check_name(path);
  // A link to a file that is gone is no first run.
  if (!files::exists(files::symlink_status(path))) return std::nullopt;
  errno = 0;
  std::ifstream in{path, std::ios::binary};
  // The size of the file that is open: another rank may be replacing the one of that name.
  const std::streamoff file_size = in.seekg(0, std::ios::end).tellg();
  if (!in.seekg(0)) throw_failed("read the state", path);

  std::optional<checkpoint> state;
  std::optional<std::size_t> bytes;
  try {
    std::string line;
    std::getline(in >> std::ws, line);
    state = checkpoint::parse(line);
    bytes = model_size(in, file_size);
    if (read_model && !bytes) {
      throw checkpoint_error{checkpoint_fault::cut_off, "the file holds a state but no model; give save_state a ",
                             "function that writes the model, or load_state none that reads it"};
    }
  } catch (const checkpoint_error& error) {
    throw checkpoint_error{error.fault(), path, ": ", error.what()};
  }
  if (read_model) {
    // A stream of its own, since readers such as torch::load seek from its start.
    std::string model(*bytes, '\0');
    if (!in.read(model.data(), std::ssize(model))) throw_failed("read the model in", path);
    std::istringstream part{std::move(model), std::ios::binary};
    read_model(part);
  }
  return state;
}

}  // namespace snugbatch
