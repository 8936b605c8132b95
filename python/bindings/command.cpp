// The command line, which reads Parquet and measures audio and text in Python. Paths cross as bytes, since they need
// not be valid text.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <stdexcept>

#include <snugbatch/io/detail/paths.hpp>

#include "cli/cli.hpp"

namespace nb = nanobind;

namespace snugbatch::python {
namespace {

std::string text_of_bytes(nb::handle bytes) {
  const auto text = nb::cast<nb::bytes>(bytes);
  return {text.c_str(), text.size()};
}

/// `read` is a `HostInput` of snugbatch/_command_input.py.
io::manifest as_manifest(nb::handle read) {
  const auto numbers = [&](const char* name) {
    const auto array = nb::cast<nb::ndarray<const double, nb::ndim<1>, nb::c_contig>>(read.attr(name));
    return std::vector<double>(array.data(), array.data() + array.size());
  };
  using texts = std::vector<std::string>;
  io::manifest result{.values = numbers("values"),
                      .weights = numbers("weights"),
                      .ids = nb::cast<texts>(read.attr("ids")),
                      .format = nb::cast<std::string>(read.attr("format")),
                      .fields = nb::cast<texts>(read.attr("fields"))};
  result.axes = static_cast<int>(result.fields.size());
  for (const nb::handle warning : read.attr("warnings")) result.warnings.push_back(text_of_bytes(warning));
  for (const nb::handle column : read.attr("labels")) result.labels.emplace_back(nb::cast<texts>(column));
  for (const nb::handle file : read.attr("files")) {
    const std::string name = text_of_bytes(file[0]);
    const auto rows = nb::cast<std::int64_t>(file[1]);
    for (std::int64_t row = 1; row <= rows; ++row) result.lines.add(name, row);
  }
  return result;
}

/// Calls that function of snugbatch/_command_input.py.
template <class... More>
std::optional<io::manifest> read_by(const char* function, const std::vector<std::string>& files,
                                    const io::read_options& options, const More&... more) {
  const bool for_text = options.format != io::file_format::automatic || options.decimal != io::decimal_mark::automatic;
  const nb::gil_scoped_acquire held;
  try {
    nb::list names;
    for (const std::string& file : files) names.append(nb::bytes{file.data(), file.size()});
    const nb::object read = nb::module_::import_("snugbatch._command_input")
                                .attr(function)(names, options.fields, for_text, options.weight_field, options.keep_ids,
                                                options.id_field, options.label_fields, more...);
    return read.is_none() ? std::nullopt : std::optional{as_manifest(read)};
  } catch (const nb::python_error& error) {
    throw std::runtime_error{text_of_bytes(nb::str{error.value()}.attr("encode")("utf-8", "surrogateescape"))};
  }
}

std::optional<io::manifest> read_parquet(const std::vector<std::string>& paths, const io::read_options& options) {
  return read_by("read_parquet", io::detail::expand_paths(paths), options);
}

std::optional<io::manifest> measure_data(const std::vector<std::string>& paths, const io::read_options& options,
                                         const cli::measure_flags& flags) {
  return read_by("measure", paths, options, flags.asked_for, flags.tokenizer, flags.jobs, flags.cache);
}

}  // namespace
}  // namespace snugbatch::python

void bind_command(nb::module_& module) {
  module.def("run", [](const std::vector<nb::bytes>& arguments) {
    std::vector<const char*> argv;
    for (const nb::bytes& argument : arguments) argv.push_back(argument.c_str());
    const nb::gil_scoped_release released;
    return snugbatch::cli::run(
        static_cast<int>(argv.size()), argv.data(),
        {.read_parquet = snugbatch::python::read_parquet, .measure = snugbatch::python::measure_data});
  });
}
