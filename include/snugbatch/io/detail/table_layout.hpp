#pragma once

// Decides which columns of a table to read, and how.

#include <snugbatch/io/detail/cell_list.hpp>
#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/row_splitter.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/table_outline.hpp>
#include <snugbatch/io/detail/text.hpp>
#include <snugbatch/io/detail/units.hpp>
#include <snugbatch/io/read_options.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snugbatch::io::detail {

enum class cell_meaning : std::uint8_t {
  length,
  shape,        ///< The first of several dimensions.
  segment,      ///< An end time, with the start and the recording in the two columns before it.
  span,         ///< The first of its `parts` less the second.
  elements,     ///< A list that is counted whatever it holds.
  loss_tokens,  ///< Counted from its `parts`, which are the `loss_columns`, with the column `none` for any it lacks.
  tokens,       ///< Token ids, with the layout's `mask` and `count`.
  clip,         ///< A Common Voice clip, whose duration is in another file.
};

struct table_field {
  std::size_t column = 0;
  std::string name{};   ///< For reports.
  std::string label{};  ///< For messages.
  cell_meaning meaning = cell_meaning::length;
  std::vector<std::size_t> steps{};  ///< The positions that lead into a list in the cell.
  std::vector<table_field> parts{};

  /// As `field` names it.
  [[nodiscard]] std::string spelling() const { return name.starts_with("column ") ? name.substr(7) : name; }
};

struct table_layout {
  std::string format;
  std::vector<table_field> axes;
  std::optional<table_field> weight;
  std::vector<table_field> labels;
  std::optional<table_field> mask;
  std::optional<table_field> count;
  std::size_t id = none;
  std::size_t fewest_cells = 0;
  std::size_t most_cells = 0;
  std::size_t tags_after = none;  ///< A row may have any number of cells after this column, if none is a number.
  bool any_tags = false;          ///< Even if some are.
  bool plain = false;             ///< Numbers only.
  bool all_axes = false;          ///< Every column is an axis, in order, and the delimiter cannot be a decimal mark.
  bool any_space = false;         ///< Rows may use spaces where the first ones use tabs.
  bool counts = false;            ///< The format holds whole numbers.
};

[[nodiscard]] inline table_field numbered_field(std::size_t column) {
  const std::string name = concat("column ", column + 1);
  return {.column = column, .name = name, .label = name};
}

[[nodiscard]] inline table_field headed_field(const std::vector<std::string_view>& names, std::size_t column) {
  return {.column = column, .name = printable(names[column]), .label = quote(names[column])};
}

/// The field that `setting` names. Without a header, `names` is empty.
[[nodiscard]] inline table_field find_field(const std::vector<std::string_view>& names, std::size_t width,
                                            std::string_view wanted, std::string_view setting) {
  std::vector<std::size_t> found = find_named(names, wanted);
  if (const std::size_t number = parse_index(wanted); found.empty() && number >= 1 && number <= width) {
    found.push_back(number - 1);
  }
  if (found.size() > 1) {
    throw_bad_input("columns ", found[0] + 1, " and ", found[1] + 1, " are both named ", quote(wanted), "; set `",
                    setting, "` to the number of one");
  }
  if (found.empty() && names.empty()) {
    throw_bad_input("there is no column ", quote(wanted), ", and no header; set `", setting,
                    "` to a column's number, from 1 to ", width);
  }
  if (found.empty()) {
    throw_bad_input("there is no column ", quote(wanted), "; set `", setting, "` to one of ", quote_all(names));
  }
  return names.empty() || names[found[0]].empty() ? numbered_field(found[0]) : headed_field(names, found[0]);
}

[[nodiscard]] inline table_field span_field(const table_field& end, const table_field& start) {
  check_subtractable({end.name}, {start.name});
  return {std::max(end.column, start.column),
          concat(end.name, " - ", start.name),
          end.label,
          cell_meaning::span,
          {},
          {end, start}};
}

/// A column, or a place in its lists as in "features.0".
[[nodiscard]] inline std::optional<table_field> find_in_one_cell(const std::vector<std::string_view>& names,
                                                                 std::size_t width, std::string_view wanted,
                                                                 std::string_view setting) {
  const std::size_t number = parse_index(wanted);
  if (!find_named(names, wanted).empty() || (number >= 1 && number <= width))
    return find_field(names, width, wanted, setting);
  const std::size_t dot = wanted.rfind('.');
  const std::size_t step = dot == none ? none : parse_index(wanted.substr(dot + 1));
  auto found = step == none ? std::nullopt : find_in_one_cell(names, width, wanted.substr(0, dot), setting);
  if (found) {
    found->name += wanted.substr(dot);
    found->steps.push_back(step);
  }
  return found;
}

/// The field of a length or a weight, which may be worked out from others.
[[nodiscard]] inline table_field find_length_field(const std::vector<std::string_view>& names, std::size_t width,
                                                   std::string_view wanted, std::string_view setting) {
  const auto in_one_cell = [&](std::string_view name) { return find_in_one_cell(names, width, name, setting); };
  if (std::optional<table_field> found = in_one_cell(wanted)) return *std::move(found);
  const std::optional<std::string> list = counted_list(wanted);
  if (std::optional<table_field> found = list ? in_one_cell(*list) : std::nullopt) {
    found->name += ".length";
    found->meaning = cell_meaning::elements;
    return *std::move(found);
  }
  for (const auto& [end_name, start_name] : differences_in(wanted)) {
    const std::optional<table_field> end = in_one_cell(end_name);
    const std::optional<table_field> start = in_one_cell(start_name);
    if (end && start) return span_field(*end, *start);
  }
  if (!loss_count_named(wanted)) return find_field(names, width, wanted, setting);
  table_field counted{.name = std::string{wanted}, .label = quote(wanted), .meaning = cell_meaning::loss_tokens};
  for (const std::string_view name : loss_columns) {
    const table_field& part = counted.parts.emplace_back(in_one_cell(name).value_or(table_field{.column = none}));
    if (part.column != none) counted.column = std::max(counted.column, part.column);
  }
  return counted;
}

/// Takes the fields that the options name.
inline void add_named_fields(table_layout& layout, const std::vector<std::string_view>& names,
                             const read_options& options) {
  const std::size_t width = layout.most_cells;
  for (const std::string& field : options.fields)
    layout.axes.push_back(find_length_field(names, width, field, "field"));
  if (!options.weight_field.empty())
    layout.weight = find_length_field(names, width, options.weight_field, "weight_field");
  if (!options.id_field.empty()) layout.id = find_field(names, width, options.id_field, "id_field").column;
  for (const std::string& field : options.label_fields)
    layout.labels.push_back(find_field(names, width, field, "label_fields"));
}

[[nodiscard]] inline std::string delimited_format(char delimiter) {
  return delimiter == '\t' ? "TSV" : delimiter == row_splitter::spaces ? "table" : "CSV";
}

/// A short row is cut off, unless the file has a habit of leaving out empty cells at the end.
[[nodiscard]] inline std::size_t fewest_cells(const table_outline& outline, std::size_t width) {
  std::vector<std::size_t> short_sizes;
  for (const table_row& row : outline.rows) {
    if (row.cells.size() < width && !is_comment(row)) short_sizes.push_back(row.cells.size());
  }
  if (outline.delimiter == row_splitter::spaces || 4 * short_sizes.size() < outline.rows.size()) return width;
  std::ranges::sort(short_sizes);
  const auto repeated = std::ranges::adjacent_find(short_sizes);
  return repeated == short_sizes.end() ? width : *repeated;
}

/// Lets rows end in any number of tags, where those cannot be mistaken for a sign that the cells have shifted.
/// `first_tag` is the first column that may hold one, and `announced` says that the header calls it so.
inline void allow_tags(table_layout& layout, const table_outline& outline, std::size_t first_tag, bool announced) {
  if (!may_separate_tags(outline.delimiter)) return;
  layout.tags_after = std::ranges::max(layout.axes, {}, &table_field::column).column;
  std::set<std::size_t> sizes{layout.most_cells};
  for (const table_row& row : outline.rows) {
    if (row.filled() >= first_tag && !is_comment(row)) sizes.insert(row.filled());
  }
  const bool wider = *sizes.rbegin() > layout.most_cells;
  layout.any_tags = (announced && first_tag > layout.tags_after) || (sizes.size() >= 3 && (wider || !outline.header));
  if (layout.any_tags || wider) {
    layout.fewest_cells = std::min(layout.fewest_cells, std::max(first_tag, layout.tags_after + 1));
  }
}

/// Takes the column `length`, unless it only counts the token ids in another.
inline void choose_column(table_layout& layout, const table_outline& outline,
                          const std::vector<std::string_view>& names, std::size_t length) {
  std::size_t ids = find_token_ids(names, length);
  if (ids != none && ids != length) {
    const std::string_view count = outline.rows.empty() ? "" : outline.rows.front().cell(length);
    const double value = parse_decimal(count, '.').value_or(0);
    if (outline.rows.empty() || value != std::floor(value) || !is_list(outline.rows.front().cell(ids))) ids = none;
  }
  layout.axes.push_back(headed_field(names, ids == none ? length : ids));
  if (ids == none) return;
  layout.axes.back().meaning = cell_meaning::tokens;
  layout.counts = names_a_count(names[length]);
  if (ids != length) layout.count = headed_field(names, length);
  if (const std::size_t mask = find_mask(names); mask != none) layout.mask = headed_field(names, mask);
}

/// Whether a column of durations has one for each phoneme, as "3 5 2" or as a list, or was left empty.
[[nodiscard]] inline bool holds_phoneme_durations(const table_outline& outline, std::size_t column, bool fairseq) {
  const auto several = [&](const table_row& row) {
    const std::string_view cell = row.cell(column);
    if (is_list(cell)) return trim(cell.substr(1)).find_first_of(", ") != none;
    return contains(cell, " ") && cell.find_first_not_of("0123456789. ") == none && (fairseq || !is_number(cell));
  };
  const auto empty = [&](const table_row& row) { return row.cell(column).empty(); };
  return std::ranges::any_of(outline.rows, several) || (fairseq && std::ranges::all_of(outline.rows, empty));
}

inline void choose_headed_axis(table_layout& layout, const table_outline& outline, const table_row& header,
                               bool common_voice) {
  const std::vector<std::string_view>& names = header.cells;
  const std::size_t frames = find_one_of(names, {"id"}) == none ? none : find_one_of(names, {"nframes", "srcnframes"});
  const auto holds_several = [&](std::size_t at) { return holds_phoneme_durations(outline, at, frames != none); };
  if (const std::size_t column = find_sample_length(names, "column", holds_several); column != none) {
    choose_column(layout, outline, names, column);
    if (layout.format == "fairseq TSV" && column != frames && frames != none) {
      throw_bad_input(quote(names[column]), " could be the length, or ", quote(names[frames]),
                      ", by which fairseq batches; choose with `field`");
    }
  } else if (common_voice) {
    layout.axes.push_back(find_field(names, names.size(), "path", "field"));
    layout.axes.back().name = "duration[ms]";
    layout.axes.back().meaning = cell_meaning::clip;
  } else if (header.filled() == 1 && !names_a_label(names[0])) {
    layout.axes.push_back(headed_field(names, 0));
  } else if (header.filled() == 2 && outline.numeric == std::vector<std::size_t>{1} && find_spans(names).empty()) {
    throw_bad_input(
        quote(names[1]),
        " is neither a length nor a known name for one; fix it, or if it heads a column of lengths, set `field` to it");
  } else {
    const auto holds_times = [&](std::size_t at) {
      return std::ranges::any_of(outline.rows,
                                 [at](const table_row& row) { return row.cell(at).find_first_of(".,:") != none; });
    };
    const span_fields span = choose_span(names, "column", holds_times);
    layout.axes.push_back(span_field(headed_field(names, span.end), headed_field(names, span.start)));
  }
}

[[nodiscard]] inline table_layout headed_layout(const table_outline& outline, const table_row& header,
                                                const read_options& options) {
  const std::vector<std::string_view>& names = header.cells;
  const auto has = [&](std::string_view name) { return !find_named(names, name).empty(); };
  const bool tabs = outline.delimiter == '\t';
  const bool common_voice = has("client_id") && has("path");
  table_layout layout;
  layout.format = common_voice || (has("clip") && has("duration[ms]"))            ? "Common Voice TSV"
                  : tabs && has("id") && (has("n_frames") || has("src_n_frames")) ? "fairseq TSV"
                  : !tabs && names.front() == "ID" && has("duration")             ? "SpeechBrain CSV"
                                                                                  : delimited_format(outline.delimiter);
  layout.most_cells = names.size();
  layout.fewest_cells = fewest_cells(outline, header.filled());
  layout.id = find_id(names);
  add_named_fields(layout, names, options);
  if (layout.axes.empty()) choose_headed_axis(layout, outline, header, common_voice);
  const std::size_t last = std::max<std::size_t>(header.filled(), 1) - 1;
  allow_tags(layout, outline, last, is_one_of(folded(names[last]), {"tags", "tag", "tags...", "labels", "keywords"}));
  return layout;
}

}  // namespace snugbatch::io::detail
