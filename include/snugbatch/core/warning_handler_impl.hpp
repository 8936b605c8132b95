#pragma once

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/core/linkage.hpp>
#include <snugbatch/core/warning_handler.hpp>

namespace snugbatch {
namespace detail {

struct warning_channel {
  std::recursive_mutex mutex;  ///< A handler may itself use a sampler.
  warning_handler handler = [](const std::string& text) {
    std::fprintf(stderr, "snugbatch: warning: %s\n", text.c_str());
  };
};

/// It is never destroyed, since a thread may still read ahead while the program exits.
[[nodiscard]] inline warning_channel& the_warning_channel() {
  static auto* const channel = new warning_channel;
  return *channel;
}

[[nodiscard]] inline int& hushes_on_this_thread() noexcept {
  thread_local int count = 0;
  return count;
}

SNUGBATCH_INLINE hushed_warnings::hushed_warnings() noexcept { ++hushes_on_this_thread(); }

SNUGBATCH_INLINE hushed_warnings::~hushed_warnings() { --hushes_on_this_thread(); }

SNUGBATCH_INLINE bool warnings_are_heard() {
  const std::scoped_lock lock{the_warning_channel().mutex};
  return hushes_on_this_thread() == 0 && the_warning_channel().handler;
}

SNUGBATCH_INLINE void warn(const std::string& warning) {
  const std::scoped_lock lock{the_warning_channel().mutex};
  // A copy, so that it may replace itself.
  if (warnings_are_heard()) warning_handler{the_warning_channel().handler}(warning);
}

SNUGBATCH_INLINE void warning_teller::tell(const std::vector<std::string>& warnings) const {
  if (warnings.empty()) return;
  const std::scoped_lock lock{the_warning_channel().mutex};
  if (!warnings_are_heard()) return;
  for (const std::string& warning : warnings) {
    std::string wording = warning;
    std::erase_if(wording, [](char letter) { return (letter >= '0' && letter <= '9') || letter == '.'; });
    if (std::find(told_->begin(), told_->end(), wording) != told_->end()) continue;
    told_->push_back(std::move(wording));
    warn(warning);
  }
}

}  // namespace detail

SNUGBATCH_INLINE warning_handler on_warning(warning_handler handler) {
  const std::scoped_lock lock{detail::the_warning_channel().mutex};
  return std::exchange(detail::the_warning_channel().handler, std::move(handler));
}

}  // namespace snugbatch
