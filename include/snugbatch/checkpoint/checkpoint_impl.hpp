#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <snugbatch/checkpoint/checkpoint.hpp>
#include <snugbatch/checkpoint/format_1.hpp>
#include <snugbatch/checkpoint/format_2.hpp>
#include <snugbatch/core/linkage.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch {

namespace detail {

/// Refuses what no sampler could have saved. It may throw std::invalid_argument too.
inline void check_stored(const position& saved) {
  for (const auto& updates :
       {saved.updates_before, saved.finished_after, saved.window.value_or(window_mark{}).first_update}) {
    if (updates && (*updates < 0 || *updates > 2 * most_updates)) throw_altered();
  }
  std::int64_t samples = 0;
  for (const record& taken : saved.records) {
    const std::int64_t earlier = std::exchange(samples, taken.samples > 0 ? taken.samples : saved.samples);
    if (samples < earlier || samples > saved.samples) throw_altered();
    if (static_cast<std::size_t>(taken.settings.kind) >= sampler_table.size()) throw_altered();
    check_ranges(taken.settings.options);
    for (const saved_term& term : taken.settings.terms) {
      checked(term.options);
      checked_positive(term.budget, "budget", "");
      if (term.kind == term_kind::table) term.sizes.check();
    }
  }
  if (saved.window && (saved.records.size() != 1 || saved.window->start >= saved.window->end)) throw_altered();
  if (saved.window && saved.window->epochs_before > saved.epoch) throw_altered();
  for (const padded_shape& shape : saved.shapes) {
    if (shape.size < 1) throw_altered();
  }
}

// What all formats share: a title before the fields, and a checksum after them.
namespace frame {

inline constexpr std::string_view title = "snugbatch-checkpoint format=";
inline constexpr std::int64_t newest_format = 2;
inline constexpr std::string_view seal_key = " check=";
inline constexpr std::string_view ending = " end";

[[nodiscard]] inline std::string seal_of(std::string_view text) {
  return concat(seal_key, to_hex(hash_of(text)), ending);
}

[[nodiscard]] inline std::string_view words_of(std::string_view format_1) {
  constexpr std::string_view data_key = " data=";
  const std::size_t at = format_1.find(data_key);
  if (at == std::string_view::npos) throw_altered();
  return format_1.substr(at + data_key.size());
}

/// The first value of that name, or 0 if there is no such number.
[[nodiscard]] inline double version_in(std::string_view text, const char* name) {
  const std::string key = concat(' ', name, '=');
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(at + key.size());
  return parse_decimal(text.substr(0, text.find(' '))).value_or(0);
}

inline void check_frame(std::string_view text) {
  if (!text.starts_with(title) && !title.starts_with(text)) {
    throw checkpoint_error{checkpoint_fault::not_a_checkpoint,
                           "this is not a snugbatch checkpoint, which starts with '", title,
                           "'; give the text that to_string() returned"};
  }
  // Versions come first: a later format may end in another way.
  for (const auto& [name, known] : {std::pair{"format", newest_format}, {"planner", newest_planner}}) {
    const double version = version_in(text, name);
    if (version <= static_cast<double>(known)) continue;
    throw checkpoint_error{checkpoint_fault::newer,
                           concat("the checkpoint is from a newer snugbatch: it has ", name, " version ", version,
                                  " and this release knows up to ", known, "; upgrade snugbatch")};
  }
  if (!text.ends_with(ending)) {
    throw checkpoint_error{checkpoint_fault::cut_off, "the checkpoint is cut off after ", text.size(),
                           " characters; use a complete copy or an earlier one"};
  }
}

}  // namespace frame

}  // namespace detail

SNUGBATCH_INLINE std::string checkpoint::to_string() const {
  using namespace detail::frame;
  const std::string text = detail::concat(title, newest_format, detail::format_2::write(saved_));
  return text + seal_of(text);
}

SNUGBATCH_INLINE checkpoint checkpoint::parse(std::string_view text) {
  using namespace detail::frame;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = detail::trimmed(text);
  check_frame(text);
  const std::string_view sealed = text.substr(0, text.rfind(seal_key));
  if (text.substr(sealed.size()) != seal_of(sealed)) detail::throw_altered();
  try {
    detail::position saved = version_in(text, "format") == 1 ? detail::format_1_reader::read(words_of(sealed))
                                                             : detail::format_2::read(sealed);
    detail::check_stored(saved);
    return checkpoint{std::move(saved)};
  } catch (const std::invalid_argument&) {
    detail::throw_altered();
  }
}

}  // namespace snugbatch
