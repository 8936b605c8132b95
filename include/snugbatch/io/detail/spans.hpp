#pragma once

// A length as the time from a start to an end.

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/text.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace snugbatch::io::detail {

/// How sure it is, from their names, that a start and an end bound the sample in time.
enum class span_fit : std::uint8_t { usual, likely, possible, unlikely };

/// The positions of a start and an end.
struct span_fields {
  std::size_t start;
  std::size_t end;
  span_fit fit;
};

[[nodiscard]] inline bool contains_one_of(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](std::string_view part) { return contains(text, part); });
}

/// Whether the name could be one of those that `find_spans` looks for.
[[nodiscard]] inline bool may_bound_span(std::string_view name) {
  return contains_one_of(folded(name), {"start", "begin", "onset", "end", "stop", "offset"});
}

/// `before` and `after` are what a folded name has around its "start".
[[nodiscard]] inline span_fit fit_of_span(std::string_view before, std::string_view after) {
  if (is_one_of(before, {"", "t", "time", "segment", "seg", "audio", "clip", "utt", "frame", "sample"}) &&
      is_one_of(without_unit(after), {"", "time", "s", "sec", "secs", "second", "seconds", "ms", "times", "timems",
                                      "timesec", "timeseconds", "frame", "sample"})) {
    return span_fit::usual;
  }
  const std::string rest = concat(before, after);
  if (contains_one_of(rest, {"answer", "date", "lat", "lon", "lng", "logit", "prob", "score", "price", "value"}) ||
      rest.size() == 1) {
    return span_fit::unlikely;
  }
  return contains_one_of(rest, {"time", "sec", "align"}) ? span_fit::likely : span_fit::possible;
}

/// Names that differ only as "start" does from "end", such as "begin_ms" and "end_ms". The surest come first.
[[nodiscard]] inline std::vector<span_fields> find_spans(const std::vector<std::string_view>& names) {
  constexpr std::array<std::array<std::string_view, 2>, 4> pairs{
      {{"start", "end"}, {"begin", "end"}, {"start", "stop"}, {"onset", "offset"}}};
  constexpr std::size_t most_starts = 64;
  std::vector<span_fields> spans;
  for (std::size_t start = 0, tried = 0; start < names.size() && tried < most_starts; ++start) {
    const std::string name = folded(names[start]);
    for (const auto& [opening, closing] : pairs) {
      const std::size_t at = name.find(opening);
      if (at == none) continue;
      ++tried;
      const std::string_view before = std::string_view{name}.substr(0, at);
      const std::string_view after = std::string_view{name}.substr(at + opening.size());
      const std::size_t end = find_one_of(names, {concat(before, closing, after)});
      if (end != none) spans.push_back({start, end, fit_of_span(before, after)});
    }
  }
  std::ranges::sort(spans, {}, [](const span_fields& span) { return std::tuple{span.fit, span.start, span.end}; });
  return spans;
}

/// As `field` names it.
[[nodiscard]] inline std::string span_name(const std::vector<std::string_view>& names, const span_fields& span) {
  return concat(names[span.end], " - ", names[span.start]);
}

/// `kind` is "column" or "key".
[[nodiscard]] inline std::string no_length_problem(const std::vector<std::string_view>& names, std::string_view kind) {
  const std::vector<span_fields> spans = find_spans(names);
  std::vector<std::string> choices;
  std::vector<std::string_view> others = names;
  for (const span_fields& span : spans) {
    choices.push_back(span_name(names, span));
    std::erase(others, names[span.start]);
    std::erase(others, names[span.end]);
  }
  choices.insert(choices.end(), others.begin(), others.end());
  return concat("no ", kind, " is known to be a length; choose with `field`",
                choices.empty() ? "" : " from " + quote_all(choices));
}

/// The span that is the length where no name is one. Whole numbers under other names than times' may be places in a
/// text, so those need `holds_times(position)`: a fraction, or a time as on a clock.
template <class Test>
[[nodiscard]] span_fields choose_span(const std::vector<std::string_view>& names, std::string_view kind,
                                      Test holds_times) {
  std::vector<span_fields> spans = find_spans(names);
  std::erase_if(spans, [&](const span_fields& span) {
    return span.fit == span_fit::unlikely ||
           (span.fit == span_fit::possible && !holds_times(span.start) && !holds_times(span.end));
  });
  // Several usual pairs, such as times and frames, measure the same stretch.
  if (spans.empty() || (spans.size() > 1 && spans.back().fit != span_fit::usual))
    throw bad_input{no_length_problem(names, kind)};
  return spans.front();
}

}  // namespace snugbatch::io::detail
