#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/analysis/figures.hpp>
#include <snugbatch/core/batch.hpp>

namespace snugbatch::python {

template <class Number, int Dimensions>
using dense_array =
    nanobind::ndarray<nanobind::numpy, Number, nanobind::ndim<Dimensions>, nanobind::c_contig, nanobind::device::cpu>;

[[nodiscard]] inline length_table table_of(const dense_array<const double, 2>& lengths,
                                           std::vector<double> weights = {}) {
  return length_table{
      {lengths.data(), lengths.data() + lengths.size()}, static_cast<int>(lengths.shape(1)), std::move(weights)};
}

/// The value of a float, or of an int that is not huge.
[[nodiscard]] inline std::optional<double> plain_number(nanobind::handle value) noexcept {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (!PyLong_CheckExact(value.ptr())) return std::nullopt;
  int overflow = 0;
  const auto integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  return overflow == 0 ? std::optional{static_cast<double>(integer)} : std::nullopt;
}

/// Sized once and filled in place: this is where most of an epoch's time in Python goes.
[[nodiscard]] inline nanobind::object list_of(std::span<const std::uint32_t> indices) {
  nanobind::object list = nanobind::steal(PyList_New(std::ssize(indices)));
  if (!list.is_valid()) throw nanobind::python_error{};
  Py_ssize_t position = 0;
  for (const std::uint32_t index : indices) {
    PyObject* number = PyLong_FromLongLong(index);
    if (number == nullptr) throw nanobind::python_error{};
#ifdef Py_LIMITED_API
    PyList_SetItem(list.ptr(), position++, number);
#else
    PyList_SET_ITEM(list.ptr(), position++, number);
#endif
  }
  return list;
}

/// The same as an instance of `type`, a subclass of list whose `__init__` does nothing more.
[[nodiscard]] inline nanobind::object list_of(std::span<const std::uint32_t> indices, nanobind::handle type) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (!type.is_type() || PyType_IsSubtype(subclass, &PyList_Type) == 0) throw nanobind::type_error("not a list type");
  const nanobind::object filled = list_of(indices);
  nanobind::object list = nanobind::steal(PyType_GenericAlloc(subclass, 0));
  if (!list.is_valid()) throw nanobind::python_error{};
#ifdef Py_LIMITED_API
  // The stable ABI hides a list's fields, so the items are copied rather than taken over.
  if (PyList_SetSlice(list.ptr(), 0, 0, filled.ptr()) != 0) throw nanobind::python_error{};
#else
  auto& from = *reinterpret_cast<PyListObject*>(filled.ptr());
  auto& to = *reinterpret_cast<PyListObject*>(list.ptr());
  std::swap(from.ob_item, to.ob_item);
  std::swap(from.allocated, to.allocated);
  std::swap(from.ob_base.ob_size, to.ob_base.ob_size);
#endif
  return list;
}

/// Token counts come back as ints, ready to slice with and to size tensors.
[[nodiscard]] inline nanobind::object int_if_whole(double value) {
  if (value == std::floor(value) && value < 0x1p53) return nanobind::int_{static_cast<std::int64_t>(value)};
  return nanobind::float_{value};
}

/// What `Batch` in _batch.py offers, but for the indices and the state.
[[nodiscard]] inline nanobind::dict facts_of(const detail::batch_facts& batch) {
  nanobind::list offsets;
  for (const double offset : batch.offsets<double>()) offsets.append(int_if_whole(offset));
  const padded_shape pad = batch.pad_shape();
  nanobind::list pad_lengths;
  for (int axis = 0; axis < pad.lengths.axes(); ++axis) pad_lengths.append(int_if_whole(pad.lengths[axis]));

  nanobind::dict facts;
  facts["step"] = batch.step();
  facts["rank"] = batch.rank();
  facts["ends_update"] = batch.ends_update();
  facts["weight"] = batch.weight();
  facts["update_weight"] = batch.update_weight();
  facts["share"] = batch.share();
  facts["loss_scale"] = batch.loss_scale();
  facts["filler"] = batch.filler();
  facts["alone"] = batch.alone();
  facts["packed"] = batch.packed();
  facts["offsets"] = offsets;
  facts["length_multiple"] = data_of(batch).length_multiple;
  facts["pad_size"] = pad.size;
  facts["pad_lengths"] = pad_lengths;
  return facts;
}

/// The fields of `Figures` in _figures.py.
[[nodiscard]] inline nanobind::dict fields_of(const figures& measured) {
  nanobind::dict fields;
  detail::for_each_figure(measured, [&](const char* name, const auto& value) { fields[name] = value; });
  nanobind::list sources;
  for (const source_figures& source : measured.sources) {
    nanobind::dict row;
    detail::for_each_figure(source, [&](const char* name, const auto& value) { row[name] = value; });
    sources.append(row);
  }
  fields["sources"] = sources;
  return fields;
}

}  // namespace snugbatch::python
