#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace snugbatch {

/// Is given the text of one warning.
using warning_handler = std::function<void(const std::string&)>;

/// Sends all later warnings to `handler`, and returns the one before it. At first they go to standard error, and
/// `nullptr` silences them. Each sampler gives each of its warnings once, as soon as an epoch shows the cause.
///
/// The handler is called by one thread at a time, which may be one that reads ahead. What it throws reaches whoever
/// asked for the epoch or the step, so it can turn warnings into errors.
warning_handler on_warning(warning_handler handler);

namespace detail {

/// Whether a warning on this thread would reach anyone.
[[nodiscard]] bool warnings_are_heard();

void warn(const std::string& warning);

/// Passes each wording on once, whatever the running totals in it. Copies share what has been told.
class warning_teller {
 public:
  void tell(const std::vector<std::string>& warnings) const;

 private:
  std::shared_ptr<std::vector<std::string>> told_ = std::make_shared<std::vector<std::string>>();
};

/// Silences this thread while it plans with samplers that the caller never made.
class hushed_warnings {
 public:
  hushed_warnings() noexcept;
  hushed_warnings(const hushed_warnings&) = delete;
  hushed_warnings& operator=(const hushed_warnings&) = delete;
  ~hushed_warnings();
};

}  // namespace detail
}  // namespace snugbatch

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/core/warning_handler_impl.hpp>
#endif
