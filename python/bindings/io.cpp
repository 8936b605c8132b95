// The manifest readers. File names and messages cross as bytes, since a file name need not be UTF-8.
#include <snugbatch/core/warning_handler.hpp>
#include <snugbatch/io/detail/paths.hpp>
#include <snugbatch/io/read_lengths.hpp>

#include "interruptible.hpp"
#include "io_columns.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nb = nanobind;

namespace snugbatch::python {
namespace {

nb::str with_file_names(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error{};
  return nb::steal<nb::str>(decoded);
}

void translate_read_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const io::read_error& error) {
    const nb::object type = nb::module_::import_("snugbatch._manifest").attr("ReadError");
    const nb::object raised = type(with_file_names(error.what()), with_file_names(error.file()), error.line());
    PyErr_SetObject(type.ptr(), raised.ptr());
  } catch (const io::detail::bad_input& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

std::vector<std::string> paths_of_bytes(const std::vector<nb::bytes>& encoded_paths) {
  std::vector<std::string> paths;
  paths.reserve(encoded_paths.size());
  for (const nb::bytes& path : encoded_paths) paths.emplace_back(path.c_str(), path.size());
  return paths;
}

io::manifest read_until_interrupted(std::vector<std::string> paths, io::read_options options) {
  // After Ctrl-C nobody waits for the result, so the read stops at its next report.
  const auto waiting = std::make_shared<char>();
  options.progress = [caller = std::weak_ptr{waiting}](const io::read_progress& /*progress*/) {
    if (caller.expired()) throw std::runtime_error{"interrupted"};
  };
  return run_interruptibly(
      [files = std::move(paths), settings = std::move(options)] { return io::read_lengths(files, settings); });
}

}  // namespace
}  // namespace snugbatch::python

void bind_io(nb::module_& module) {
  namespace io = snugbatch::io;
  using namespace snugbatch::python;
  using numbers = nb::ndarray<nb::numpy, double, nb::ndim<1>>;
  nb::register_exception_translator(translate_read_error);
  snugbatch::on_warning(nullptr);  // The package asks for all warnings, and gives them as Python's own.

  nb::class_<io::manifest>(module, "Manifest")
      .def_prop_ro("values", [](io::manifest& read) { return numbers{read.values.data(), {read.values.size()}}; })
      .def_prop_ro("weights", [](io::manifest& read) { return numbers{read.weights.data(), {read.weights.size()}}; })
      .def_ro("axes", &io::manifest::axes)
      .def_ro("ids", &io::manifest::ids)
      .def_ro("format", &io::manifest::format)
      .def_ro("fields", &io::manifest::fields)
      .def_prop_ro("warnings", [](const io::manifest& read) {
        nb::list warnings;
        for (const std::string& warning : read.warnings) warnings.append(with_file_names(warning));
        return warnings;
      });

  module.def("read", [](const std::vector<nb::bytes>& paths, std::vector<std::string> fields, std::string_view format,
                        std::string_view decimal, std::string weight_field, bool keep_ids, std::string id_field) {
    return read_until_interrupted(paths_of_bytes(paths), {.fields = std::move(fields),
                                                          .format = io::parse_file_format(format),
                                                          .decimal = io::parse_decimal_mark(decimal),
                                                          .weight_field = std::move(weight_field),
                                                          .keep_ids = keep_ids,
                                                          .id_field = std::move(id_field)});
  });

  module.def("expand_paths", [](const std::vector<nb::bytes>& paths) {
    nb::list files;
    for (const std::string& file : io::detail::expand_paths(paths_of_bytes(paths)))
      files.append(nb::bytes{file.data(), file.size()});
    return files;
  });
  columns::bind_rules(module);
}
