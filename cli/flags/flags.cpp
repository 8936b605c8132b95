#include "cli/flags/flags.hpp"

#include <algorithm>
#include <cmath>

#include <snugbatch/core/errors.hpp>

namespace snugbatch::cli {
namespace {

const flag_set*& running_flags() noexcept {
  thread_local const flag_set* flags = nullptr;
  return flags;
}

}  // namespace

std::string flag_name(std::string_view setting) {
  std::string name = detail::concat("--", setting);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string without_multiplier(std::string_view text) {
  const bool binary = text.ends_with('i');
  const std::string_view rest = text.substr(0, text.size() - (binary ? 1 : 0));
  const std::size_t found = rest.empty() ? std::string_view::npos : std::string_view{"kKMMGG"}.find(rest.back());
  if (found == std::string_view::npos) return std::string{text};
  const auto power = static_cast<int>((found / 2) + 1);
  // With an exponent, 1.1k is rounded only once and so comes out whole.
  const std::optional<double> number =
      detail::parse_decimal(detail::concat(rest.substr(0, rest.size() - 1), 'e', binary ? 0 : 3 * power));
  if (!number) return std::string{text};
  const double value = std::ldexp(*number, binary ? 10 * power : 0);
  const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53;
  return whole ? std::to_string(static_cast<std::int64_t>(value)) : detail::concat(value);
}

void flag_set::add_parsed(std::string name, std::string value_name, std::string help,
                          std::function<void(std::string_view)> set) {
  flags_.push_back(
      {flag::kind::value, std::move(name), std::move(value_name), std::move(help), group_, std::move(set)});
}

void flag_set::add_toggle(std::string name, std::string help, bool& target, bool value) {
  flags_.push_back({flag::kind::toggle, std::move(name), "", std::move(help), group_,
                    [&target, value](std::string_view) { target = value; }});
}

void flag_set::add_files(std::string help, std::vector<std::string>& target) {
  flags_.push_back({flag::kind::files, "FILE", "", std::move(help), group_,
                    [&target](std::string_view path) { parse_value(path, target.emplace_back()); }});
}

void flag_set::remove(std::string_view name) {
  std::erase_if(flags_, [name](const flag& each) { return each.name == name; });
}

void flag_set::spell(std::string setting, std::string spelling) {
  spellings_.emplace_back(std::move(setting), std::move(spelling));
}

std::optional<std::string> flag_set::flag_for(std::string_view setting) const {
  for (const auto& [known, spelling] : spellings_) {
    if (known == setting) {
      return spelling;
    }
  }
  std::string name = flag_name(setting);
  if (std::ranges::find(flags_, name, &flag::name) == flags_.end()) {
    return std::nullopt;
  }
  return name;
}

std::string flag_set::respell(std::string_view message) const {
  std::string result;
  for (std::size_t open = message.find('`'); open != std::string_view::npos; open = message.find('`')) {
    result += message.substr(0, open);
    message.remove_prefix(open + 1);
    const std::size_t close = message.find('`');
    const auto name = close == std::string_view::npos ? std::nullopt : flag_for(message.substr(0, close));
    if (name) {
      result += *name;
      message.remove_prefix(close + 1);
    } else {
      result += '`';  // It may be part of a file name.
    }
  }
  result += message;
  return result;
}

std::string with_flag_names(std::string_view message) {
  return running_flags() == nullptr ? std::string{message} : running_flags()->respell(message);
}

flag_spelling::flag_spelling(const flag_set& flags) noexcept { running_flags() = &flags; }

flag_spelling::~flag_spelling() { running_flags() = nullptr; }

}  // namespace snugbatch::cli
