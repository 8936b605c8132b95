#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include <snugbatch/samplers/cut_long.hpp>

#include "conversions.hpp"

namespace nb = nanobind;

void bind_pieces(nb::module_& module) {
  using snugbatch::python::dense_array;
  module.def("cut_long", [](const dense_array<const double, 2>& lengths, double max_length) {
    const std::vector<snugbatch::piece> pieces = snugbatch::cut_long(snugbatch::python::table_of(lengths), max_length);
    auto rows = std::make_unique<std::vector<double>>();
    rows->reserve(3 * pieces.size());
    for (const auto& [index, start, stop] : pieces)
      rows->insert(rows->end(), {static_cast<double>(index), start, stop});
    const nb::capsule owner{rows.get(), [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); }};
    return dense_array<double, 2>{rows.release()->data(), {pieces.size(), 3}, owner};
  });
}
