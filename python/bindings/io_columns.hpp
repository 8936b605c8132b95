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
#include <snugbatch/io/detail/list_rules.hpp>
#include <snugbatch/io/detail/numbers.hpp>

namespace snugbatch::python::columns {

namespace nb = nanobind;

using lengths_out = nb::ndarray<double, nb::ndim<1>, nb::c_contig>;
using doubts_by_row = std::vector<std::pair<std::size_t, std::string>>;
using position = std::optional<std::size_t>;

/// `Cells` of snugbatch/_columns.py.
class cells {
 public:
  /// A list in one row, as io/detail/list_rules.hpp needs it.
  struct list {
    const cells* owner;
    std::size_t row;
    std::size_t depth;

    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(owner->sizes_(row, depth)); }
    [[nodiscard]] std::size_t nonzeros() const { return static_cast<std::size_t>(owner->nonzeros_(row)); }
    [[nodiscard]] std::optional<list> first_list() const { return owner->list_at(row, depth + 1); }
    [[nodiscard]] std::optional<double> first_number() const {
      return size() == 0 || first_list() ? std::nullopt : owner->number_at(row);
    }
  };

  cells(nb::handle given, std::size_t rows)
      : numbers_{nb::cast<decltype(numbers_)>(given[0])},
        sizes_{nb::cast<decltype(sizes_)>(given[1])},
        nonzeros_{nb::cast<decltype(nonzeros_)>(given[2])} {
    if (numbers_.size() != rows || sizes_.shape(0) != rows || nonzeros_.size() != rows) {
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
  nb::ndarray<const std::int64_t, nb::ndim<1>> nonzeros_;
};

/// A row with no length gets NaN, and Python names the fault.
template <class Length>
doubts_by_row measure_rows(const lengths_out& lengths, io::detail::doubt_log& doubts, const Length& length_at) {
  constexpr double fault = std::numeric_limits<double>::quiet_NaN();
  doubts_by_row found;
  for (std::size_t row = 0; row < lengths.size(); ++row) {
    try {
      lengths(row) = length_at(row).value_or(fault);
    } catch (const io::detail::bad_input&) {
      lengths(row) = fault;
    }
    if (!doubts.waits()) continue;
    for (std::string& doubt : doubts.take()) found.emplace_back(row, std::move(doubt));
  }
  return found;
}

class list_column {
 public:
  list_column(std::string_view name, bool named) : meter_{name, named} {}

  doubts_by_row measure(nb::handle given, const lengths_out& lengths) {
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

  doubts_by_row measure(nb::handle given_ids, nb::handle given_mask, nb::handle given_count,
                        const lengths_out& lengths) {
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

inline position position_or_none(std::size_t found) { return found == io::detail::none ? position{} : found; }

/// The column of the length; that of a start, if the length is an end; and the token ids that it is or counts.
inline std::tuple<std::size_t, position, position> choose_length(const std::vector<std::string_view>& names,
                                                                 const nb::callable& holds_several) {
  using namespace io::detail;
  const std::size_t found =
      find_whole_length(names, "column", [&](std::size_t column) { return nb::cast<bool>(holds_several(column)); });
  if (found != none) {
    const bool is_ids = rank_of(names[found]) == name_rank::token_list;
    return {found, std::nullopt, position_or_none(is_ids ? found : find_counted_ids(names, found))};
  }
  const std::optional<span_fields> span = find_span(names);
  if (!span) throw_no_length(names, "column");
  return {span->end, span->start, std::nullopt};
}

inline void bind_rules(nb::module_& module) {
  using names = std::vector<std::string_view>;
  module.def("choose_length", &choose_length);
  module.def("find_id", [](const names& all) { return position_or_none(io::detail::find_id(all)); });
  module.def("find_mask", [](const names& all) { return position_or_none(io::detail::find_mask(all)); });
  module.def("find_named", &io::detail::find_named);
  module.def("names_a_number", &io::detail::names_a_number);
  module.def("parse_clock", &io::detail::parse_clock);
  module.def("round_seconds", [](const lengths_out& all) {
    for (double& seconds : std::span{all.data(), all.size()}) seconds = io::detail::round_seconds(seconds);
  });
  nb::class_<list_column>(module, "ListMeter")
      .def(nb::init<std::string_view, bool>())
      .def("measure", &list_column::measure);
  nb::class_<token_column>(module, "TokenMeter")
      .def(nb::init<std::string_view, std::string_view, std::string_view>())
      .def("measure", &token_column::measure, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace snugbatch::python::columns
