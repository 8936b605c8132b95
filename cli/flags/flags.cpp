#include "cli/flags/flags.hpp"

#include <algorithm>
#include <cmath>

#include "cli/flags/settings.hpp"

namespace snugbatch::cli {
namespace {

/// What the running command calls one of the library's settings, if it has it.
std::optional<std::string> flag_for(const std::string& setting) {
  const auto has = [](const std::string& name) { return running_command()->get_option_no_throw(name) != nullptr; };
  if (has(flag_name(setting))) return flag_name(setting);
  if (const std::string off = flag_name("no_" + setting); has(off)) return detail::concat(setting, " (", off, ')');
  if (setting == "fields") return "--field";
  if (setting == "world_size" && has("--nodes")) return "with a FILE, the number of replicas";
  if (!has("--source-field")) return std::nullopt;
  if (setting == "source_labels") return "--source-field";
  if (setting == "partition") return "--partition-field";
  if (setting == "label_fields") return "--source-field, --partition-field or --keep-apart";
  return std::nullopt;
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
  const bool integer = value == std::floor(value) && std::abs(value) < 0x1p53;
  return integer ? std::to_string(static_cast<std::int64_t>(value)) : detail::concat(value);
}

CLI::Option* add_parsed(CLI::App& parser, const std::string& name, const std::string& value_name,
                        const std::string& help, const std::function<void(std::string_view)>& take) {
  const auto take_checked = [name, value_name, take](const std::string& text) {
    if (name.starts_with("--") && text.starts_with("--")) {
      detail::throw_invalid_argument(name, " needs a value (", value_name, ") before ", text);
    }
    try {
      take(text);
    } catch (const std::invalid_argument& error) {
      const std::string problem = with_flag_names(error.what());
      detail::throw_invalid_argument(problem.starts_with(name) ? "" : name + ": ", problem);
    }
  };
  return parser.add_option(name)->description(help)->type_name(value_name)->take_all()->each(take_checked);
}

const CLI::App*& running_command() noexcept {
  thread_local const CLI::App* parser = nullptr;
  return parser;
}

std::string with_flag_names(std::string_view message) {
  std::string result;
  for (std::size_t open = message.find('`'); open != std::string_view::npos; open = message.find('`')) {
    result += message.substr(0, open);
    message.remove_prefix(open + 1);
    const std::size_t close = message.find('`');
    const auto name = close == std::string_view::npos ? std::nullopt : flag_for(std::string{message.substr(0, close)});
    result += name.value_or("`");  // Without a flag, it may be part of a file name.
    if (name) message.remove_prefix(close + 1);
  }
  return result.append(message);
}

}  // namespace snugbatch::cli
