// The readers' rules for names and lists, applied to the columns of frames and Arrow tables.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <snugbatch/io/detail/field_names.hpp>
#include <snugbatch/io/detail/field_syntax.hpp>
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/loss_tokens.hpp>
#include <snugbatch/io/detail/numbers.hpp>
#include <snugbatch/io/detail/spans.hpp>
#include <snugbatch/io/detail/units.hpp>

namespace snugbatch::python::columns {

namespace nb = nanobind;

using lengths_out = nb::ndarray<double, nb::ndim<1>, nb::c_contig>;
using row_message = std::pair<std::size_t, std::string>;
/// The warnings, and the fault that ended the work, if any.
using findings = std::pair<std::vector<row_message>, std::optional<row_message>>;
using position = std::optional<std::size_t>;

/// `Cells` of snugbatch/_manifest/table.py.
class cells {
 public:
  /// A list in one row, as io/detail/list_rules.hpp needs it.
  struct list {
    const cells* owner;
    std::size_t row;
    std::size_t depth;

    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(owner->sizes_(row, depth)); }
    [[nodiscard]] std::size_t count_except(double /*uncounted*/) const {
      return static_cast<std::size_t>(owner->counted_(row));
    }
    [[nodiscard]] io::detail::list_content content() const {
      return static_cast<io::detail::list_content>(owner->contents_(row));
    }
    [[nodiscard]] std::optional<list> first_list() const { return owner->list_at(row, depth + 1); }
    [[nodiscard]] std::optional<double> first_number() const {
      return size() == 0 || first_list() ? std::nullopt : owner->number_at(row);
    }
  };

  cells(nb::handle given, std::size_t rows)
      : numbers_{nb::cast<decltype(numbers_)>(given[0])},
        sizes_{nb::cast<decltype(sizes_)>(given[1])},
        counted_{nb::cast<decltype(counted_)>(given[2])},
        contents_{nb::cast<decltype(contents_)>(given[3])} {
    if (numbers_.size() != rows || sizes_.shape(0) != rows || counted_.size() != rows || contents_.size() != rows) {
      throw std::invalid_argument{"the columns differ in their number of rows"};
    }
  }

  [[nodiscard]] std::optional<list> list_at(std::size_t row, std::size_t depth = 0) const {
    return depth < sizes_.shape(1) && sizes_(row, depth) >= 0 ? std::optional{list{this, row, depth}} : std::nullopt;
  }

  [[nodiscard]] std::optional<double> number_at(std::size_t row) const {
    return std::isnan(numbers_(row)) ? std::nullopt : std::optional{numbers_(row)};
  }

  /// A number, bare or alone in a list.
  [[nodiscard]] std::optional<double> count_at(std::size_t row) const {
    const std::optional<list> wrapped = list_at(row);
    return !wrapped ? number_at(row) : wrapped->size() == 1 ? wrapped->first_number() : std::nullopt;
  }

 private:
  nb::ndarray<const double, nb::ndim<1>> numbers_;
  nb::ndarray<const std::int64_t, nb::ndim<2>> sizes_;
  nb::ndarray<const std::int64_t, nb::ndim<1>> counted_;
  nb::ndarray<const std::int64_t, nb::ndim<1>> contents_;
};

/// A row with no length gets NaN, and Python names the fault.
template <class Length>
findings measure_rows(const lengths_out& lengths, io::detail::doubt_log& doubts, const Length& length_at) {
  constexpr double fault = std::numeric_limits<double>::quiet_NaN();
  std::vector<row_message> found;
  for (std::size_t row = 0; row < lengths.size(); ++row) {
    try {
      lengths(row) = length_at(row).value_or(fault);
    } catch (const io::detail::bad_input& problem) {
      return {found, row_message{row, problem.what()}};
    }
    if (!doubts.has_new()) continue;
    for (std::string& doubt : doubts.take()) found.emplace_back(row, std::move(doubt));
  }
  return {found, std::nullopt};
}

class list_column {
 public:
  list_column(std::string_view name, std::string_view setting) : meter_{name, setting} {}

  [[nodiscard]] bool reads_first_number() const { return meter_.reads_first_number(); }
  [[nodiscard]] std::optional<double> uncounted() const { return meter_.uncounted(); }
  void finish() const { doubts_.finish(); }

  findings measure(nb::handle given, const lengths_out& lengths) {
    const cells column{given, lengths.size()};
    return measure_rows(lengths, doubts_, [&](std::size_t row) {
      const std::optional<cells::list> list = column.list_at(row);
      return list ? std::optional{meter_.length(*list, doubts_)} : column.number_at(row);
    });
  }

 private:
  io::detail::list_meter meter_;
  io::detail::doubt_log doubts_;
};

class token_column {
 public:
  token_column(std::string_view ids, std::string_view mask, std::string_view count) : meter_{ids, mask, count} {}

  void finish() const { doubts_.finish(); }

  findings measure(nb::handle given_ids, nb::handle given_mask, nb::handle given_count, const lengths_out& lengths) {
    const auto if_given = [&](nb::handle given) {
      return given.is_none() ? std::nullopt : std::optional{cells{given, lengths.size()}};
    };
    const cells ids{given_ids, lengths.size()};
    const std::optional<cells> mask = if_given(given_mask);
    const std::optional<cells> count = if_given(given_count);
    return measure_rows(lengths, doubts_, [&](std::size_t row) {
      const std::optional<cells::list> list = ids.list_at(row);
      const std::optional<double> stored = count ? count->count_at(row) : std::nullopt;
      if (!list) return count ? stored : ids.number_at(row);
      return std::optional{meter_.length(*list, mask ? mask->list_at(row) : std::nullopt, stored, doubts_)};
    });
  }

 private:
  io::detail::token_meter meter_;
  io::detail::doubt_log doubts_;
};

/// `columns` has the `Lists` of snugbatch/_manifest/table.py, or None, for each of `loss_columns`.
inline findings count_loss_tokens(std::string_view field, const nb::list& columns, const lengths_out& counts) {
  using namespace io::detail;
  struct column {
    std::size_t position;
    nb::ndarray<const double, nb::ndim<1>, nb::c_contig> numbers;
    nb::ndarray<const std::int64_t, nb::ndim<1>> sizes;
    std::size_t taken = 0;
  };
  std::vector<column> given;
  for (std::size_t at = 0; at < loss_columns.size(); ++at) {
    const nb::object lists = columns[at];
    if (lists.is_none()) continue;
    given.push_back({at, nb::cast<decltype(column::numbers)>(lists[0]), nb::cast<decltype(column::sizes)>(lists[1])});
    if (given.back().sizes.size() != counts.size())
      throw std::invalid_argument{"the columns differ in their number of rows"};
  }
  const loss_count counted = loss_count_named(field).value_or(loss_count::labelled);
  doubt_log no_doubts;
  return measure_rows(counts, no_doubts, [&](std::size_t row) {
    loss_lists lists;
    for (column& each : given) {
      if (each.sizes(row) < 0) continue;
      const auto size = static_cast<std::size_t>(each.sizes(row));
      if (size > each.numbers.size() - each.taken) throw_no_token_list(loss_columns[each.position]);
      const std::span numbers{each.numbers.data() + std::exchange(each.taken, each.taken + size), size};
      if (std::ranges::any_of(numbers, [](double number) { return std::isnan(number); })) {
        throw_no_token_list(loss_columns[each.position]);
      }
      lists[each.position] = numbers;
    }
    return std::optional{io::detail::count_loss_tokens(lists, counted)};
  });
}

inline position position_or_none(std::size_t found) { return found == io::detail::none ? position{} : found; }

/// The column of the length; that of a start, if the length is an end; and the token ids that it is or counts.
inline std::tuple<std::size_t, position, position> choose_length(const std::vector<std::string_view>& names,
                                                                 const nb::callable& holds_several,
                                                                 const nb::callable& holds_times) {
  using namespace io::detail;
  const std::size_t found =
      find_sample_length(names, "column", [&](std::size_t column) { return nb::cast<bool>(holds_several(column)); });
  if (found != none) return {found, std::nullopt, position_or_none(find_token_ids(names, found))};
  const span_fields span =
      choose_span(names, "column", [&](std::size_t column) { return nb::cast<bool>(holds_times(column)); });
  return {span.end, span.start, std::nullopt};
}

inline void bind_rules(nb::module_& module) {
  using names = std::vector<std::string_view>;
  module.def("choose_length", &choose_length);
  module.def("find_id", [](const names& all) { return position_or_none(io::detail::find_id(all)); });
  module.def("find_mask", [](const names& all) { return position_or_none(io::detail::find_mask(all)); });
  module.def("find_named", &io::detail::find_named);
  module.def("counted_list", &io::detail::counted_list);
  module.def("differences_in", &io::detail::differences_in);
  module.def("is_sentence", &io::detail::is_sentence);
  module.def("check_joinable", [](const std::string& earlier, const std::string& later) {
    io::detail::check_joinable({earlier}, {later});
  });
  module.def("check_subtractable",
             [](const std::string& end, const std::string& start) { io::detail::check_subtractable({end}, {start}); });
  module.def("loss_columns", [] { return names{io::detail::loss_columns.begin(), io::detail::loss_columns.end()}; });
  module.def("names_loss_tokens",
             [](std::string_view field) { return io::detail::loss_count_named(field).has_value(); });
  module.def("count_loss_tokens", &count_loss_tokens);
  module.def("parse_clock", &io::detail::parse_clock);
  module.def("round_seconds", [](const lengths_out& all) {
    for (double& seconds : std::span{all.data(), all.size()}) seconds = io::detail::round_seconds(seconds);
  });
  nb::class_<list_column>(module, "ListMeter")
      .def(nb::init<std::string_view, std::string_view>())
      .def_prop_ro("reads_first_number", &list_column::reads_first_number)
      .def_prop_ro("uncounted", &list_column::uncounted)
      .def("finish", &list_column::finish)
      .def("measure", &list_column::measure);
  nb::class_<token_column>(module, "TokenMeter")
      .def(nb::init<std::string_view, std::string_view, std::string_view>())
      .def("finish", &token_column::finish)
      .def("measure", &token_column::measure, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace snugbatch::python::columns
