#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <span>

#include <snugbatch/tuning/fit.hpp>
#include <snugbatch/tuning/probe.hpp>

namespace nb = nanobind;

namespace snugbatch::python::tuning {

using length_array = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using measurement_rows = std::vector<std::tuple<std::int64_t, double, double>>;

static length_profile profile_of(const length_array& lengths) { return {std::span{lengths.data(), lengths.size()}}; }

static std::vector<measurement> as_measurements(const measurement_rows& rows) {
  std::vector<measurement> measurements;
  for (const auto& [count, longest, value] : rows) measurements.push_back({count, longest, value});
  return measurements;
}

static nb::object as_triple(const std::optional<row_time>& rows) {
  return rows ? nb::object{nb::make_tuple(rows->quadratic, rows->overhead, rows->fixed.value_or(0))} : nb::none();
}

static nb::tuple as_tuple(const tuned_limits& limits) {
  return nb::make_tuple(limits.max_padded, limits.quadratic, limits.overhead, limits.max_count, limits.warnings,
                        as_triple(limits.time_model));
}

static nb::tuple summary_of(const model_fit& fit) {
  const batch_model& model = fit.estimate();
  return nb::make_tuple(nb::make_tuple(model.fixed, model.per_sample, model.linear, model.quadratic), fit.error(),
                        fit.worst_error(), fit.warnings());
}

static nb::tuple run_probe(const nb::callable& run, const length_array& lengths, std::optional<double> memory,
                           double headroom, std::int64_t max_count, bool only_these) {
  const length_profile profile = profile_of(lengths);
  const auto as_length = [&](double length) {
    return profile.whole() ? nb::object{nb::int_{nb::float_{length}}} : nb::float_{length};
  };
  const auto ask = [&](std::int64_t count, double longest) -> detail::trial_answer {
    const auto [answer, seconds] =
        nb::cast<std::tuple<nb::object, std::optional<double>>>(run(count, as_length(longest)));
    if (nb::isinstance<nb::bool_>(answer)) return {nb::cast<bool>(answer), std::nullopt, seconds};
    return {true, nb::cast<double>(answer), seconds};
  };
  const std::span real_lengths{lengths.data(), only_these ? lengths.size() : 0};
  const probe_result found = detail::run_probe(ask, profile, {memory, headroom, max_count}, real_lengths);
  nb::list trials;
  for (const trial& seen : found.trials) {
    trials.append(nb::make_tuple(seen.count, as_length(seen.longest), seen.fitted, seen.memory));
  }
  return nb::make_tuple(as_tuple(found.limits), trials);
}

// A fit takes microseconds, so each call makes its own and Python holds only plain data, which pickles.
static void bind(nb::module_& module) {
  const nb::exception<model_too_large_error> too_large{module, "ModelTooLargeError", PyExc_ValueError};
  too_large.attr("__module__") = "snugbatch";
  too_large.attr("__doc__") = "The model is too big for the memory before any batch is added.";
  module.attr("DEFAULT_HEADROOM") = default_headroom;
  module.attr("DEFAULT_MAX_COUNT") = probe_options{}.max_count;
  module.def("fit_memory", [](const measurement_rows& rows) { return summary_of(fit_memory(as_measurements(rows))); });
  module.def("fit_time", [](const measurement_rows& rows) { return summary_of(fit_time(as_measurements(rows))); });
  module.def("time_model",
             [](const measurement_rows& rows) { return as_triple(fit_time(as_measurements(rows)).time_model()); });
  module.def("upper_bound", [](const measurement_rows& rows, double count, double longest) {
    return fit_memory(as_measurements(rows)).upper_bound(count, longest);
  });
  module.def("limits", [](const measurement_rows& rows, const length_array& lengths, double memory, double headroom) {
    return as_tuple(fit_memory(as_measurements(rows)).limits(profile_of(lengths), memory, headroom));
  });
  module.def("probe", run_probe, nb::arg("run"), nb::arg("lengths"), nb::arg("memory").none(), nb::arg("headroom"),
             nb::arg("max_count"), nb::arg("only_these") = false);
  module.def("parse_bytes", parse_bytes);
  module.def("check_fits", check_fits);
  module.def("pick_device", [](double fixed, const std::vector<std::tuple<std::string, double>>& listed) {
    std::vector<device_memory> devices;
    for (const auto& [name, memory] : listed) devices.push_back({name, memory});
    const device_choice choice = pick_device(fixed, devices);
    return nb::make_tuple(choice.name, choice.fell_back, choice.message);
  });
}

}  // namespace snugbatch::python::tuning

void bind_tuning(nb::module_& module) { snugbatch::python::tuning::bind(module); }
