// The samplers' planning. Epochs, positions and ranks are kept in Python.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/analysis/score.hpp>
#include <snugbatch/checkpoint/earlier_data.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/split_batch.hpp>

#include "conversions.hpp"
#include "interruptible.hpp"
#include "settings.hpp"

namespace nb = nanobind;
using namespace nb::literals;

void bind_streams(nb::module_& module);

namespace snugbatch::python {
namespace {

/// Below this, planning is over before anyone could press Ctrl-C, and needs no thread of its own.
constexpr std::size_t interruptible_samples = 50'000;
/// The same for splitting one batch, which levels far more finely.
constexpr std::size_t interruptible_split = 2'000;

template <class Work>
auto plan_without_gil(bool interruptible, Work work) {
  return interruptible ? run_interruptibly(std::move(work)) : run_without_gil(std::move(work));
}

/// Other bindings take it as a `sampler`.
struct known_lengths_planner : sampler {
  runtime_limits earlier_limits;
  bool interruptible = false;

  template <class Work>
  [[nodiscard]] auto run(Work work) const {
    return plan_without_gil(interruptible,
                            [work, planned = static_cast<const sampler&>(*this)] { return work(planned); });
  }
};

known_lengths_planner make_planner(const std::string& kind, const dense_array<const double, 2>& lengths,
                                   const dense_array<const double, 1>& weights, const nb::dict& keywords) {
  const sampler_settings settings{keywords};
  const bool interruptible = !settings.calls_python() && lengths.shape(0) >= interruptible_samples;
  length_table table =
      run_without_gil([&] { return table_of(lengths, {weights.data(), weights.data() + weights.size()}); });
  auto build = [parsed = parse_sampler_kind(kind), owned = std::move(table), settings]() mutable {
    return sampler{
        std::make_shared<const length_table>(std::move(owned)),
        detail::checked_settings(parsed, detail::limit_set_of(settings.limits), settings.options, settings.order)};
  };
  return {plan_without_gil(interruptible, std::move(build)), settings.earlier_limits, interruptible};
}

/// `position` counts all ranks' batches from the start of the epoch.
batch batch_at(const epoch_view& steps, std::int64_t position) {
  return steps[position / steps.world_size() - steps.first_step()][position % steps.world_size()];
}

/// If it is `acyclic`, the garbage collector is spared the list: walking ints would double the time of `list(sampler)`.
nb::object index_list_at(const epoch_view& steps, std::int64_t position, nb::handle type, bool acyclic) {
#ifdef __GNUC__
  // Steps are shuffled, so the next one's indices are never in the cache by themselves.
  const detail::plan_data& data = data_of(steps);
  const auto next = static_cast<std::size_t>(position - (data.first_step - 1) * data.world_size);
  if (next < data.batches.size()) {
    const std::uint32_t* indices = data.order.data() + data.batches[next].begin;
    __builtin_prefetch(indices);
    __builtin_prefetch(indices + data.batches[next].size - 1);
  }
#endif
  nb::object list = list_of(batch_at(steps, position).indices(), type);
  if (acyclic) PyObject_GC_UnTrack(list.ptr());
  return list;
}

std::int64_t end_position(const epoch_view& steps) {
  if (steps.size() == 0) return steps.first_step() * steps.world_size();
  const step last = steps[steps.size() - 1];
  return last.number() * steps.world_size() + std::ssize(last);
}

bool copy_numbers(const nb::list& values, const dense_array<double, 1>& target) {
  if (values.size() != target.size()) return false;
  double* next = target.data();
  for (const nb::handle value : values) {
    const std::optional<double> number = plain_number(value);
    if (!number) return false;
    *next++ = *number;
  }
  return true;
}

nb::object error_class(nb::module_& module, const char* name, const char* doc) {
  const std::string public_name = detail::concat("snugbatch.", name);
  nb::object error_type = nb::steal(PyErr_NewExceptionWithDoc(public_name.c_str(), doc, PyExc_ValueError, nullptr));
  if (!error_type.is_valid()) throw nb::python_error{};
  module.attr(name) = error_type;
  return error_type;
}

void bind_errors(nb::module_& module) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const sample_error& error) {
          const nb::object raised = nb::handle{static_cast<PyObject*>(type)}(error.what());
          raised.attr("index") = error.index();
          PyErr_SetObject(static_cast<PyObject*>(type), raised.ptr());
        }
      },
      error_class(module, "SampleError", "The sample at `index` has a bad length, or fits in no batch.")
          .release()
          .ptr());
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const checkpoint_error& error) {
          const char* in_python =
              error.fault() == checkpoint_fault::other_cost && std::string_view{error.what()}.ends_with("resume()")
                  ? "; in Python, pass the earlier function as `earlier_cost` or `earlier_time_model`"
                  : "";
          PyErr_Format(static_cast<PyObject*>(type), "%s%s", error.what(), in_python);
        }
      },
      error_class(module, "CheckpointError", "A state is damaged, too new, or of other data.").release().ptr());
  nb::enum_<detail::refusal_reason>(module, "Reason")
      .value("BUFFER_TOO_SMALL", detail::refusal_reason::buffer_too_small)
      .value("NO_FULL_STEP", detail::refusal_reason::no_full_step)
      .value("EMPTY_SHARD", detail::refusal_reason::empty_shard);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const detail::refusal& error) {
      const nb::object raised = nb::handle{PyExc_ValueError}(error.what());
      raised.attr("_reason") = error.reason();
      PyErr_SetObject(PyExc_ValueError, raised.ptr());
    }
  });
}

void bind_shape(nb::module_& module) {
  nb::class_<batch_shape>(module, "BatchShape", "All that a cost or a time model may know of a batch.")
      .def_prop_ro("size", &batch_shape::size, "The number of samples.")
      .def_prop_ro("axes", &batch_shape::axes)
      .def("longest", &batch_shape::longest, "axis"_a = 0)
      .def("total", &batch_shape::total, "axis"_a = 0)
      .def("total_squares", &batch_shape::total_squares, "axis"_a = 0)
      .def("__repr__", [](const batch_shape& shape) {
        return detail::concat("BatchShape(size=", shape.size(), ", longest=", shape.longest(),
                              ", total=", shape.total(), ')');
      });
}

void bind_known_lengths(nb::module_& module) {
  nb::class_<epoch_view>(module, "Epoch")
      .def_prop_ro("world_size", [](const epoch_view& steps) { return steps.world_size(); })
      .def_prop_ro("first_step", [](const epoch_view& steps) { return steps.first_step(); })
      .def_prop_ro("end_position", end_position)
      .def("warnings", &epoch_view::warnings)
      .def("updates", &epoch_view::updates)
      .def("updates_before",
           [](const epoch_view& steps, std::int64_t number) {
             return data_of(steps).update_at(number - data_of(steps).first_step);
           })
      .def("state", [](const epoch_view& steps, std::int64_t consumed) { return steps.state(consumed).to_string(); })
      .def("indices", [](const epoch_view& steps, std::int64_t at) { return list_of(batch_at(steps, at).indices()); })
      .def("batch", index_list_at)
      .def("facts", [](const epoch_view& steps, std::int64_t at) { return facts_of(batch_at(steps, at)); });

  using planner = known_lengths_planner;
  nb::class_<sampler>(module, "Sampler")
      .def("bucket_edges", &sampler::bucket_edges)
      .def("warnings", &sampler::warnings)
      .def("updates", &sampler::updates)
      .def(
          "lengths",
          [](const sampler& self) {
            const length_table& table = self.lengths();
            return dense_array<const double, 2>{table.values().data(),
                                                {table.size(), static_cast<std::size_t>(table.axes())}};
          },
          nb::rv_policy::reference_internal)
      .def(
          "weights",
          [](const sampler& self) {
            return dense_array<const double, 1>{self.lengths().weights().data(), {self.lengths().weights().size()}};
          },
          nb::rv_policy::reference_internal);
  nb::class_<planner, sampler>(module, "Planner")
      .def(nb::new_(&make_planner))
      .def("epoch",
           [](const planner& self, std::int64_t epoch) {
             return self.run([epoch](const sampler& planned) { return planned.epoch(epoch); });
           })
      .def(
          "resume",
          [](const planner& self, const std::string& text, bool finished) {
            return self.run([text, finished, earlier = self.earlier_limits](const sampler& planned) {
              const checkpoint state = checkpoint::parse(text);
              return planned.resume(finished ? checkpoint{detail::as_finished(position_of(state))} : state, earlier);
            });
          },
          "checkpoint"_a, "finished"_a = false)
      .def("after",
           [](const planner& self, const epoch_view& resumed) {
             return planner{self.run([resumed](const sampler& planned) { return planned.after(resumed); }),
                            self.earlier_limits, self.interruptible};
           })
      .def("total_updates",
           [](const planner& self, std::int64_t epochs) {
             return self.run([epochs](const sampler& planned) { return planned.total_updates(epochs); });
           })
      .def("figures", [](const planner& self, std::int64_t epoch) {
        return fields_of(self.run([epoch](const sampler& planned) { return measure(planned, epoch); }));
      });
}

/// Each step's batches, as their indices and themselves.
nb::list split(const dense_array<const double, 2>& lengths, const dense_array<const double, 1>& weights,
               const nb::dict& keywords, bool equal_counts, std::int64_t step_multiple) {
  const sampler_settings settings{keywords};
  const bool interruptible = !settings.calls_python() && lengths.shape(0) >= interruptible_split;
  length_table table =
      run_without_gil([&] { return table_of(lengths, {weights.data(), weights.data() + weights.size()}); });
  const plan split =
      plan_without_gil(interruptible, [owned = std::move(table), settings, equal_counts, step_multiple]() mutable {
        const sampler_options& given = settings.options;
        return split_batch(
            std::move(owned), settings.limits,
            {given.world_size, settings.groups, equal_counts, step_multiple, given.oversize, given.length_multiple,
             given.weight, given.weight_axis, given.min_count, given.rank_memory, given.rank_speed});
      });
  nb::list steps;
  for (const step& batches : split) {
    nb::list own;
    for (const batch& each : batches) own.append(nb::make_tuple(list_of(each.indices()), each));
    steps.append(own);
  }
  return steps;
}

void bind_scoring(nb::module_& module) {
  nb::class_<detail::given_plan>(module, "GivenPlan")
      .def(nb::init<std::size_t>())
      .def("add",
           [](detail::given_plan& self, std::int64_t number, std::int64_t rank,
              const std::vector<std::int64_t>& indices, bool filler) { self.add(number, rank, indices, filler); });
  module.def(
      "score",
      [](const dense_array<const double, 2>& lengths, const detail::given_plan& given, const detail::given_plan* next,
         const nb::dict& keywords) {
        const sampler_settings settings{keywords};
        const sampler_options& options = settings.options;
        const auto world_size = keywords.contains("world_size") ? std::optional{options.world_size} : std::nullopt;
        return fields_of(run_without_gil([&] {
          return detail::score_given(
              std::make_shared<const length_table>(table_of(lengths)), given, next,
              detail::limit_set_of(settings.limits),
              {world_size, options.accumulate, options.length_multiple, options.rank_memory, options.rank_speed});
        }));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace
}  // namespace snugbatch::python

void bind_samplers(nb::module_& module) {
  namespace python = snugbatch::python;
  python::bind_errors(module);
  python::bind_shape(module);
  python::bind_known_lengths(module);
  bind_streams(module);
  python::bind_scoring(module);
  nb::class_<snugbatch::batch>(module, "PlannedBatch").def("facts", [](const snugbatch::batch& self) {
    return python::facts_of(self);
  });
  module.def("samples_in",
             [](const std::string& text) { return position_of(snugbatch::checkpoint::parse(text)).samples; });
  module.def("split_batch", python::split);
  module.attr("NEWEST_PLANNER") = snugbatch::detail::newest_planner;
  module.def("keyword_checks", &python::sampler_settings::keyword_checks);
  module.def("copy_numbers", python::copy_numbers, "values"_a, "target"_a.noconvert());
}
