#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/core/warning_handler.hpp>

namespace loop {

/// From 1 to 20.
inline std::vector<double> lengths(std::size_t count) {
  std::vector<double> all(count);
  for (std::size_t i = 0; i < count; ++i) all[i] = static_cast<double>(1 + i * 7 % 20);
  return all;
}

using token_lists = std::vector<std::vector<int>>;

/// Of those lengths. No token comes twice.
inline token_lists sentences(std::size_t count) {
  token_lists all;
  for (const double length : lengths(count)) {
    std::vector<int>& tokens = all.emplace_back(static_cast<std::size_t>(length));
    std::iota(tokens.begin(), tokens.end(), 100 * static_cast<int>(all.size()));
  }
  return all;
}

/// Collects the warnings for as long as it lives.
struct heard_warnings {
  heard_warnings() = default;
  heard_warnings(const heard_warnings&) = delete;
  heard_warnings& operator=(const heard_warnings&) = delete;
  ~heard_warnings() { snugbatch::on_warning(std::move(before)); }

  [[nodiscard]] std::ptrdiff_t count(const char* words) const {
    return std::ranges::count_if(texts, [&](const std::string& text) { return text.find(words) != text.npos; });
  }

  mutable std::vector<std::string> texts;
  snugbatch::warning_handler before = snugbatch::on_warning([this](const std::string& text) { texts.push_back(text); });
};

}  // namespace loop
