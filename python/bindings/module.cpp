// The extension snugbatch._core. Each file beside this one fills one submodule, typed in snugbatch/_core/NAME.pyi.
#include <nanobind/nanobind.h>

#include <snugbatch/version.hpp>

namespace nb = nanobind;

void bind_cluster(nb::module_& module);
void bind_command(nb::module_& module);
void bind_io(nb::module_& module);
void bind_samplers(nb::module_& module);
void bind_numerics(nb::module_& module);
void bind_pieces(nb::module_& module);
void bind_tuning(nb::module_& module);

namespace {

void add_submodule(nb::module_& parent, const char* name, void (*bind)(nb::module_&)) {
  nb::module_ submodule = parent.def_submodule(name);
  bind(submodule);
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT: the macro's own code.
  // Frameworks keep samplers alive until the process ends, which is no leak worth a message.
  nb::set_leak_warnings(false);
  module.attr("__version__") = SNUGBATCH_VERSION;
  add_submodule(module, "command", bind_command);
  add_submodule(module, "io", bind_io);
  add_submodule(module, "samplers", bind_samplers);
  add_submodule(module, "numerics", bind_numerics);
  add_submodule(module, "pieces", bind_pieces);
  add_submodule(module, "tuning", bind_tuning);
  add_submodule(module, "cluster", bind_cluster);
}
