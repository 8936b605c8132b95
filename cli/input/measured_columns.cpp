#include "cli/input/measured_columns.hpp"

#include <vector>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/tuning/bytes.hpp>

namespace snugbatch::cli {
namespace {

using io::detail::is_one_of;

/// "peakMemory.used [MiB]" has peak, memory, used and mib.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words(1);
  char previous = 'A';
  for (const char letter : name) {
    const char lower = io::detail::to_lower(letter);
    const bool separates = io::detail::contains(" \t_-.,/#()[]", {&letter, 1});
    const bool hump = lower != letter && previous == io::detail::to_lower(previous);
    const bool starts_word = hump && words.back().size() > 2;  // The B of MiB does not.
    previous = letter;
    if ((separates || starts_word) && !words.back().empty()) words.emplace_back();
    if (!separates) words.back() += lower;
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool names_quantity(quantity measured, std::string_view word) {
  return measured == quantity::memory ? is_one_of(word, {"memory", "mem", "vram"})
                                      : is_one_of(word, {"time", "elapsed", "latency"});
}

bool qualifies_quantity(quantity measured, std::string_view word) {
  return measured == quantity::memory
             ? is_one_of(word, {"peak", "max", "used", "usage", "allocated", "reserved", "gpu", "cuda"})
             : is_one_of(word, {"step", "batch", "wall", "per"});
}

/// Surer names come first. "memory" and "seconds" are the documented ones.
enum class name_fit { documented, plain, qualified, other };

struct column_match {
  name_fit fit = name_fit::other;
  measured_column column{};
};

column_match match_column(quantity measured, const std::string& name) {
  const std::vector<std::string> words = words_of_name(name);
  column_match match{name_fit::plain, {name}};
  bool named = false;
  for (const std::string& word : words) {
    if (names_quantity(measured, word)) {
      named = true;
    } else if (qualifies_quantity(measured, word)) {
      match.fit = name_fit::qualified;
    } else if (size_of_unit(measured, word) > 0) {
      // "Mi B" is one unit, and in "seconds [ms]" the first word is only the name.
      match.column.unit = match.column.unit == "seconds" ? word : match.column.unit + word;
      if (size_of_unit(measured, match.column.unit) == 0) return {};
      named = named || is_one_of(word, {"seconds", "milliseconds", "ms"});
    } else if (word != "in") {
      return {};
    }
  }
  if (words.size() == 1 && is_one_of(words[0], {"memory", "seconds"})) match.fit = name_fit::documented;
  return named ? match : column_match{};
}

}  // namespace

double size_of_unit(quantity measured, std::string_view unit) {
  if (measured == quantity::memory) return unit.empty() ? 0 : detail::bytes_in_unit(unit);
  if (is_one_of(unit, {"min", "minutes"})) return 60;
  if (is_one_of(unit, {"s", "sec", "secs", "seconds"})) return 1;
  if (is_one_of(unit, {"ms", "msec", "millis", "milliseconds"})) return 1e-3;
  if (is_one_of(unit, {"us", "\xC2\xB5s", "\xCE\xBCs", "usec", "microseconds"})) return 1e-6;
  return is_one_of(unit, {"ns", "nanoseconds"}) ? 1e-9 : 0;
}

std::optional<measured_column> find_measured(quantity measured, std::span<const std::string> names) {
  const std::string_view what = measured == quantity::memory ? "memory" : "time";
  column_match best;
  std::vector<std::string> rivals;
  for (const std::string& name : names) {
    const column_match match = match_column(measured, name);
    if (match.fit < best.fit) {
      best = match;
      rivals.clear();
    }
    if (match.fit == best.fit) rivals.push_back(name);
  }
  if (best.fit != name_fit::other) {
    if (rivals.size() == 1) return best.column;
    detail::throw_invalid_argument("more than one column could be the ", what, ": ", io::detail::quote_all(rivals),
                                   "; remove or rename all but one");
  }
  for (const std::string& name : names) {
    if (match_column(measured, name.substr(0, name.find_first_of("(["))).fit == name_fit::other) continue;
    detail::throw_invalid_argument(io::detail::quote(name), " is not in a known unit of ", what, "; write it in ",
                                   measured == quantity::memory ? "bytes, KiB, MiB, GiB, KB, MB or GB" : "s, ms or us");
  }
  return std::nullopt;
}

}  // namespace snugbatch::cli
