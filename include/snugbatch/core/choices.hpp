#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <snugbatch/core/errors.hpp>

// Choosing by name: a policy, a sampler, a file format, a server.
namespace snugbatch::detail {

template <class Entries, class NameOf = std::identity>
[[nodiscard]] std::string list_names(const Entries& known, NameOf name_of = {}) {
  std::string names;
  for (const auto& entry : known) names += concat(names.empty() ? "" : ", ", std::invoke(name_of, entry));
  return names;
}

/// Where in `known` the entry of that name is. The error starts with `setting`, and lists the names that there are.
template <class Entries, class NameOf = std::identity>
[[nodiscard]] std::size_t index_named(const Entries& known, std::string_view name, std::string_view setting,
                                      NameOf name_of = {}, char quote = '\'') {
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (std::invoke(name_of, known[i]) == name) return i;
  }
  throw_invalid_argument(setting, " cannot be ", quote, name, quote,
                         "; the known ones are: ", known.empty() ? "(none)" : list_names(known, name_of));
}

/// Specialised for each enumeration that can be given as text: its `setting`, and its `names` in order.
template <class Choice>
struct choice_names {};

template <class Choice>
concept named_choice = requires { choice_names<Choice>::names; };

template <named_choice Choice>
[[nodiscard]] Choice parse_choice(std::string_view text) {
  using known = choice_names<Choice>;
  return static_cast<Choice>(index_named(known::names, text, concat('`', known::setting, '`')));
}

template <named_choice Choice>
[[nodiscard]] std::string name_of(Choice choice) {
  return std::string{choice_names<Choice>::names.at(static_cast<std::size_t>(choice))};
}

}  // namespace snugbatch::detail
