// The manifest readers. File names and messages cross as bytes, since a file name need not be UTF-8.
#include <snugbatch/io/read_lengths.hpp>

#include "interruptible.hpp"
#include "io_columns.hpp"

#include "cli/input/host_reader.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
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

nb::list bytes_of_paths(const std::vector<std::string>& paths) {
  nb::list all;
  for (const std::string& path : paths) all.append(nb::bytes{path.data(), path.size()});
  return all;
}

std::string text_of(nb::handle bytes) {
  const auto text = nb::cast<nb::bytes>(bytes);
  return {text.c_str(), text.size()};
}

/// `read` is a `ParquetInput` of snugbatch/_command_input.py.
io::manifest as_manifest(nb::handle read) {
  const auto numbers = [&](const char* name) {
    const auto array = nb::cast<nb::ndarray<const double, nb::ndim<1>, nb::c_contig>>(read.attr(name));
    return std::vector<double>(array.data(), array.data() + array.size());
  };
  using texts = std::vector<std::string>;
  io::manifest made{.values = numbers("values"),
                    .weights = numbers("weights"),
                    .ids = nb::cast<texts>(read.attr("ids")),
                    .format = "Parquet",
                    .fields = nb::cast<texts>(read.attr("fields"))};
  made.axes = static_cast<int>(made.fields.size());
  for (const nb::handle warning : read.attr("warnings")) made.warnings.push_back(text_of(warning));
  for (const nb::handle column : read.attr("labels")) made.labels.emplace_back(nb::cast<texts>(column));
  for (const nb::handle file : read.attr("files")) {
    const std::string name = text_of(file[0]);
    const auto rows = nb::cast<std::int64_t>(file[1]);
    for (std::int64_t row = 1; row <= rows; ++row) made.lines.add(name, row);
  }
  return made;
}

/// Lets the package's `snugbatch` command read Parquet, through pyarrow.
std::optional<io::manifest> read_parquet_for_command(const std::vector<std::string>& paths,
                                                     const io::read_options& options) {
  const std::vector<std::string> files = io::detail::expand_paths(paths);
  const bool for_text = options.format != io::file_format::automatic || options.decimal != io::decimal_mark::automatic;
  const nb::gil_scoped_acquire held;
  try {
    const nb::object read =
        nb::module_::import_("snugbatch._command_input")
            .attr("read_parquet")(bytes_of_paths(files), options.fields, for_text, options.weight_field,
                                  options.keep_ids, options.id_field, options.label_fields);
    return read.is_none() ? std::nullopt : std::optional{as_manifest(read)};
  } catch (const nb::python_error& error) {
    throw std::runtime_error{text_of(nb::str{error.value()}.attr("encode")("utf-8", "surrogateescape"))};
  }
}

}  // namespace
}  // namespace snugbatch::python

void bind_io(nb::module_& module) {
  namespace io = snugbatch::io;
  using namespace snugbatch::python;
  using numbers = nb::ndarray<nb::numpy, double, nb::ndim<1>>;
  nb::register_exception_translator(translate_read_error);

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
    return bytes_of_paths(io::detail::expand_paths(paths_of_bytes(paths)));
  });
  columns::bind_rules(module);
  snugbatch::cli::reader_of_host() = read_parquet_for_command;
}
