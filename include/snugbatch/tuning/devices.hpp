#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/tuning/bytes.hpp>

namespace snugbatch {

/// The model is too big for the memory before any batch is added. The message lists what can help.
class model_too_large_error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A place to train. The name "cpu" stands for the host.
struct device_memory {
  std::string name{};  ///< Any name, such as "cuda:0".
  double memory = 0;   ///< What it has, in bytes.
};

/// What `pick_device` chose.
struct device_choice {
  std::string name;        ///< The device's name, or "cpu".
  bool fell_back = false;  ///< The CPU was chosen because the devices before it are too small.
  std::string message;     ///< What was chosen and why, with the numbers.
};

namespace detail {

[[noreturn]] inline void throw_model_too_large(std::string_view facts, bool cpu_may_fit = true) {
  throw model_too_large_error{concat(facts, ", so no batch size can help. What can: a device that fits, ",
                                     cpu_may_fit ? "the CPU, " : "",
                                     "a smaller table or model, or training the parts apart")};
}

[[nodiscard]] inline std::string fixed_part_needs(double fixed, double base) {
  return concat("the model needs ", format_bytes(fixed, base), " before any batch");
}

inline void require_fixed_part(double fixed) {
  if (!(fixed >= 0 && std::isfinite(fixed))) {
    throw_invalid_argument("`fixed` must be a finite number of bytes, 0 or more, got ", fixed);
  }
}

}  // namespace detail

/// Throws model_too_large_error unless `fixed` bytes (weights, gradients, optimiser state) leave some of `memory` free.
inline void check_fits(double fixed, double memory) {
  detail::require_fixed_part(fixed);
  detail::require_bytes("memory", memory);
  if (fixed >= memory) {
    const double base = detail::unit_base_of(memory);
    detail::throw_model_too_large(detail::concat(detail::fixed_part_needs(fixed, base), " and the device has ",
                                                 detail::format_bytes(memory, base)));
  }
}

/// The first of `devices` with more than `fixed` bytes, or else the CPU. The CPU's memory is checked only if it is in
/// the list; model_too_large_error is thrown if it is, and nothing fits.
[[nodiscard]] inline device_choice pick_device(double fixed, const std::vector<device_memory>& devices) {
  detail::require_fixed_part(fixed);
  for (const device_memory& device : devices) {
    if (!(device.memory >= 0)) {
      detail::throw_invalid_argument("the memory of \"", device.name, "\" in `devices` must be 0 or more bytes, got ",
                                     device.memory);
    }
  }
  const double base = detail::unit_base_of(devices.empty() ? fixed : devices.front().memory);
  std::string facts = detail::fixed_part_needs(fixed, base);
  bool passed_over = false;
  for (const device_memory& device : devices) {
    facts += detail::concat(", ", device.name, " has ", detail::format_bytes(device.memory, base));
    if (fixed < device.memory) {
      const bool fell_back = passed_over && device.name == "cpu";
      return {device.name, fell_back, (fell_back ? "falling back to the CPU" : "using " + device.name) + ": " + facts};
    }
    passed_over = true;
  }
  if (std::ranges::any_of(devices, [](const device_memory& device) { return device.name == "cpu"; })) {
    detail::throw_model_too_large(facts, false);
  }
  return {"cpu", true, "falling back to the CPU: " + facts + (devices.empty() ? ", and no device is listed" : "")};
}

}  // namespace snugbatch
