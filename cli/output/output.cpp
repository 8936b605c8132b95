#include "cli/output/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>

#include <snugbatch/core/errors.hpp>

#include "cli/output/plan_file.hpp"

namespace snugbatch::cli {
namespace {

using file_status = struct stat;

[[noreturn]] void fail_to_write(std::string_view path, int error) {
  if (error == EPIPE) throw reader_gone{};
  throw std::runtime_error{detail::concat("cannot write ", path, ": ", std::generic_category().message(error),
                                          error == ENOENT ? "; create its folder first" : "")};
}

/// Returns 0, or the error number.
int write_all(int descriptor, std::string_view text) noexcept {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

/// "-" stands for `standard`, a descriptor.
std::optional<file_status> status_of(const std::string& path, int standard) {
  file_status status{};
  const int result = path == "-" ? ::fstat(standard, &status) : ::stat(path.c_str(), &status);
  return result == 0 ? std::optional{status} : std::nullopt;
}

bool same_file(const std::optional<file_status>& one, const std::optional<file_status>& other) {
  return one && other && one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

int open_for_writing(const std::string& path, int flags) {
  return ::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
}

/// Unlike `canonical`, this also follows a link to a file that does not exist yet.
std::filesystem::path follow_links(const std::string& start) {
  std::filesystem::path path = start;
  std::error_code ignored;
  for (int hops = 0; std::filesystem::is_symlink(path, ignored); ++hops) {
    if (hops == 40) fail_to_write(start, ELOOP);
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

/// Keeps a slip such as `--html *.jsonl` from destroying a manifest.
void check_replaceable(const std::string& path, replaces earlier) {
  if (earlier == replaces::anything) return;
  std::ifstream file{path, std::ios::binary};
  if (earlier == replaces::a_plan ? starts_like_our_plan(file) : starts_like_our_page(file)) return;
  detail::throw_invalid_argument("will not overwrite ", path, ", which is not a ",
                                 earlier == replaces::a_plan ? "plan" : "page",
                                 " that snugbatch wrote; name another output file, or add --force");
}

std::atomic<const char*>& open_draft_path() noexcept {
  static constinit std::atomic<const char*> path{nullptr};
  return path;
}

extern "C" void snugbatch_remove_draft_and_stop(int signal) {
  if (const char* path = open_draft_path().load()) ::unlink(path);
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

/// Ctrl-C and the like should leave no draft behind. A host program's own handlers are left alone.
void remove_on_signal(const char* path) noexcept {
  using signal_action = struct sigaction;
  open_draft_path() = path;
  const auto from = path != nullptr ? SIG_DFL : &snugbatch_remove_draft_and_stop;
  const auto to = path != nullptr ? &snugbatch_remove_draft_and_stop : SIG_DFL;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGXCPU, SIGXFSZ}) {
    signal_action current{};
    if (::sigaction(signal, nullptr, &current) == 0 && current.sa_handler == from) {
      static_cast<void>(std::signal(signal, to));
    }
  }
}

}  // namespace

void secure_standard_streams() {
  // Unlike /dev/null, a folder fails every read and write, also when it is opened again as /dev/stdin or /dev/stderr.
#ifdef O_PATH
  constexpr int unusable = O_PATH;
#else
  constexpr int unusable = O_RDONLY;
#endif
  const auto is_closed = [](int descriptor) { return ::fcntl(descriptor, F_GETFD) < 0; };
  if (is_closed(STDOUT_FILENO)) {
    throw std::runtime_error{"standard output is closed; to discard the report, send it to /dev/null"};
  }
  for (const int descriptor : {STDIN_FILENO, STDERR_FILENO}) {
    if (is_closed(descriptor) && ::open("/", unusable) != descriptor) {  // A new file takes the lowest free number.
      throw std::runtime_error{"standard input or standard error is closed; connect it to /dev/null"};
    }
  }
}

void print(std::string_view text) {
  if (const int error = write_all(STDOUT_FILENO, text)) fail_to_write("standard output", error);
}

void print_to_stderr(std::string_view text) noexcept { write_all(STDERR_FILENO, text); }

output_file::output_file(std::string path, std::span<const std::string> inputs, replaces earlier)
    : path_{std::move(path)} {
  const auto status = status_of(path_, STDOUT_FILENO);
  const bool regular = status && S_ISREG(status->st_mode);
  for (const std::string& input : inputs) {
    if (regular && same_file(status, status_of(input, STDIN_FILENO))) {
      detail::throw_invalid_argument("will not overwrite ", path_, ", which is an input; name another output file");
    }
  }
  is_stdout_ = path_ == "-" || (path_ != "/dev/null" && same_file(status, status_of("-", STDOUT_FILENO)));
  const bool names_descriptor = path_ == "/dev/stderr" || path_.starts_with("/dev/fd/") || path_.starts_with("/proc/");
  if (is_stdout_) {
    descriptor_ = ::dup(STDOUT_FILENO);
  } else if (names_descriptor || (status && !regular)) {
    descriptor_ = open_for_writing(path_, O_APPEND);
  } else if (!status || ::access(path_.c_str(), W_OK) == 0) {
    if (status && status->st_size > 0) check_replaceable(path_, earlier);
    open_draft();
  }
  if (descriptor_ < 0) fail_to_write(path_, errno);
  if (regular && !draft_.empty()) ::fchmod(descriptor_, status->st_mode & 0777U);
}

void output_file::open_draft() {
  const std::filesystem::path target = follow_links(path_);
  target_ = target.string();
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    draft_ = (target.parent_path() / detail::concat(".snugbatch-", ::getpid(), '-', attempt, ".tmp")).string();
    remove_on_signal(draft_.c_str());  // First, or a signal just after the file is made would leave it behind.
    descriptor_ = open_for_writing(draft_, O_CREAT | O_EXCL);
    if (descriptor_ < 0) {
      const int error = errno;
      remove_on_signal(nullptr);
      if (error != EEXIST) fail_to_write(path_, error);
    }
  }
}

output_file::~output_file() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!draft_.empty()) {
    ::unlink(draft_.c_str());
    remove_on_signal(nullptr);
  }
}

void output_file::write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= 1U << 16U) flush();
}

void output_file::write_rows(std::span<const double> numbers, int columns) {
  int column = 0;
  for (const double number : numbers) {
    detail::append(buffer_, number);
    column = (column + 1) % columns;
    write(column == 0 ? "\n" : "\t");
  }
}

void output_file::flush() {
  if (const int error = write_all(descriptor_, buffer_)) {
    fail_to_write(path_ == "-" ? "standard output" : path_, error);
  }
  buffer_.clear();
}

void output_file::commit() {
  flush();
  if (draft_.empty()) return;
  const bool stored = (::fsync(descriptor_) == 0 || errno == EINVAL) && ::close(std::exchange(descriptor_, -1)) == 0;
  if (!stored || std::rename(draft_.c_str(), target_.c_str()) != 0) fail_to_write(path_, errno);
  remove_on_signal(nullptr);
  draft_.clear();
}

bool output_file::is_terminal() const noexcept { return ::isatty(descriptor_) == 1; }

void finish(std::string_view report, output_file* file) {
  // In this order, a full disk shows no report, and a report that cannot be shown replaces no file.
  if (file) file->flush();
  try {
    file && file->is_stdout() ? print_to_stderr(report) : print(report);
  } catch (const reader_gone&) {
    if (!file) throw;
  }
  if (file) file->commit();
}

std::unique_ptr<output_file> output_flags::open(const std::vector<std::string>& inputs, replaces kind) const {
  if (path.empty()) return nullptr;
  auto file = std::make_unique<output_file>(path, inputs, force ? replaces::anything : kind);
  if (kind == replaces::a_page && file->is_stdout() && json) {
    detail::throw_invalid_argument("--html and --json cannot share standard output; give --html a file");
  }
  return file;
}

}  // namespace snugbatch::cli
