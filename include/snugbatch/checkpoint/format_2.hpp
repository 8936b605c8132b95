#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/checkpoint/position.hpp>
#include <snugbatch/checkpoint/sections.hpp>
#include <snugbatch/checkpoint/stored_options.hpp>

// Format 2 of a position. Its names and their defaults ARE the format: add to them, but change none.
namespace snugbatch::detail::format_2 {

/// The titles of the limits' sections, by `term_kind`.
inline constexpr std::array<std::string_view, 7> term_titles{"padded", "total", "count", "cost",
                                                             "time",   "rows",  "table"};

void data_fields(auto& section, auto& saved) {
  section.field("stream", saved.streams);
  section.field("samples", saved.samples);
  section.field("axes", saved.axes, 1);
  section.hex("lengths", saved.fingerprint);
  section.field("updates", saved.updates_before);
  section.field("finished", saved.finished_after);
}

void record_fields(auto& section, auto& taken, auto& mixes_as_before) {
  section.field("taken", taken.steps);
  section.hex("digest", taken.digest);
  section.field("samples", taken.samples);
  section.field("sampler", taken.settings.kind);
  section.hex("apart", taken.settings.kept_apart);
  section.field("same_proportions", mixes_as_before);
  for_each_stored_option([&](const char* name, auto field, const auto& usual) {
    section.field(name, taken.settings.options.*field, usual);
  });
}

void term_fields(auto& section, auto& term) {
  section.field("budget", term.budget, 1);
  section.field("quadratic", term.options.quadratic);
  section.field("overhead", term.options.overhead);
  section.field("axis", term.options.axis);
  section.hex("answers", term.fingerprint);
  section.field("lengths", term.sizes.lengths);
  section.field("counts", term.sizes.counts);
  section.field("fixed", term.fixed);
}

void window_fields(auto& section, auto& mark) {
  section.field("from", mark.start);
  section.field("to", mark.end);
  section.field("last", mark.source_ended);
  section.field("opens", mark.starts_job);
  section.hex("before", mark.fingerprint_at_start);
  section.field("first_step", mark.first_step);
  section.field("fillers", mark.counts_before.fillers);
  section.field("skipped", mark.counts_before.skipped);
  section.field("dropped", mark.counts_before.dropped);
  section.field("alone", mark.counts_before.alone);
  section.hex("held", mark.held);
  section.field("slides", mark.slides_in);
  section.field("over", mark.over);
  section.hex("answers", mark.answers);
  section.field("pass", mark.pass.number);
  section.field("began_earlier", mark.pass.began_earlier);
  section.hex("mixture", mark.pass.mixture);
  section.field("epochs_before", mark.epochs_before);
  section.field("mean_update", mark.scale.mean_update);
  section.field("level", mark.scale.level);
  section.field("held_weight", mark.held_weight);
  section.field("first_update", mark.first_update);
  section.hex("seen", mark.seen);
}

/// All that follows the format's number.
[[nodiscard]] inline std::string write(const position& saved) {
  section_writer section;
  data_fields(section, saved);
  std::map<std::string, double> proportions;
  for (record taken : saved.records) {
    // There may be thousands, so those of the record before are not written again.
    const bool as_before = !proportions.empty() && taken.settings.options.proportions == proportions;
    proportions = taken.settings.options.proportions;
    if (as_before) taken.settings.options.proportions.clear();
    section.open("plan");
    record_fields(section, taken, as_before);
    for (const saved_term& term : taken.settings.terms) {
      section.open(term_titles.at(static_cast<std::size_t>(term.kind)));
      term_fields(section, term);
    }
  }
  if (saved.window) {
    section.open("window");
    window_fields(section, *saved.window);
  }
  for (const padded_shape& shape : saved.shapes) {
    std::vector<double> lengths;
    for (int axis = 0; axis < shape.lengths.axes(); ++axis) lengths.push_back(shape.lengths[axis]);
    section.open("shape");
    section.field("rows", shape.size);
    section.field("lengths", lengths);
  }
  return concat(" planner=", planner_of(saved), " epoch=", saved.epoch, " step=", saved.step, section.text());
}

inline void read_section(section_reader& section, position& saved) {
  const auto term = static_cast<std::size_t>(std::ranges::find(term_titles, section.title()) - term_titles.begin());
  if (section.title() == "plan") {
    record taken;
    bool as_before = false;
    record_fields(section, taken, as_before);
    const std::int64_t version = taken.settings.options.planner.value_or(0);
    if (version < 1 || version > newest_planner || (as_before && saved.records.empty())) throw_altered();
    if (as_before) taken.settings.options.proportions = saved.records.back().settings.options.proportions;
    saved.records.push_back(std::move(taken));
  } else if (term < term_titles.size()) {
    if (saved.records.empty()) throw_altered();
    term_fields(section, saved.records.back().settings.terms.emplace_back(saved_term{static_cast<term_kind>(term)}));
  } else if (section.title() == "window") {
    window_fields(section, saved.window.emplace());
  } else if (section.title() == "shape") {
    padded_shape& shape = saved.shapes.emplace_back();
    std::vector<double> lengths;
    section.field("rows", shape.size);
    section.field("lengths", lengths);
    shape.lengths = sample_lengths{std::span<const double>{lengths}};
  } else {
    throw_unknown_word(section.title());
  }
}

/// Reads a whole checkpoint but for its seal.
[[nodiscard]] inline position read(std::string_view text) {
  std::vector<section_reader> sections = section_reader::split(text);
  section_reader& head = sections.front();
  position saved;
  std::int64_t version = 0;  // The caller has checked both.
  head.field("format", version);
  head.field("planner", version);
  head.field("epoch", saved.epoch);
  head.field("step", saved.step);
  data_fields(head, saved);
  for (section_reader& section : sections) {
    if (&section != &head) read_section(section, saved);
    section.finish();
  }
  return saved;
}

}  // namespace snugbatch::detail::format_2
