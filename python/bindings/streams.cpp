// Streams, and the rules by which the Lhotse class starts one.
#include "streams.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/adapters/lhotse_rules.hpp>
#include <snugbatch/streams/source_picker.hpp>

namespace nb = nanobind;

namespace snugbatch::python {
namespace {

/// Each shape's rows and lengths.
using listed_shapes = std::vector<std::pair<std::int64_t, std::vector<double>>>;

std::vector<padded_shape> shapes_from(const listed_shapes& listed) {
  std::vector<padded_shape> shapes;
  for (const auto& [size, lengths] : listed) shapes.push_back({size, sample_lengths{std::span<const double>{lengths}}});
  return shapes;
}

listed_shapes listed(const std::vector<padded_shape>& shapes) {
  listed_shapes all;
  for (const padded_shape& shape : shapes) {
    std::vector<double>& lengths = all.emplace_back(shape.size, std::vector<double>{}).second;
    for (int axis = 0; axis < shape.lengths.axes(); ++axis) lengths.push_back(shape.lengths[axis]);
  }
  return all;
}

void bind_stream_pass(nb::module_& module) {
  nb::class_<sample_ruler>(module, "Ruler")
      .def(nb::init<nb::object, nb::object, nb::object, nb::object>(), nb::arg().none(), nb::arg().none(),
           nb::arg().none(), nb::arg());

  nb::class_<streamed_batch>(module, "StreamedBatch")
      .def("indices", [](const streamed_batch& self) { return self.indices; })
      .def("state", [](const streamed_batch& self) { return state_fields(self.state, self.state.to_string()); })
      .def("facts", [](const streamed_batch& self) { return facts_of(self.planned); });

  using stream = stream_windows;
  nb::class_<stream>(module, "Stream")
      .def("__init__",
           [](stream* self, const nb::dict& keywords, std::int64_t epoch, const listed_shapes& shapes) {
             new (self) stream{sampler_settings{keywords}, epoch, shapes_from(shapes)};
           })
      .def("__init__",
           [](stream* self, const nb::dict& keywords, const std::string& state) {
             new (self) stream{sampler_settings{keywords}, checkpoint::parse(state)};
           })
      .def("finished", [](const stream& self) { return self.planner->finished(); })
      .def("replaying", [](const stream& self) { return self.planner->replaying(); })
      .def("wants_restart", [](const stream& self) { return self.planner->wants_restart(); })
      .def("restart", [](stream& self) { self.planner->restart(); })
      .def("is_behind", [](const stream& self) { return self.planner->is_behind(); })
      .def("source_has_ended", [](const stream& self) { return self.planner->source_has_ended(); })
      .def("agree_on_mean_update",
           [](stream& self, nb::callable agree) {
             self.planner->agree_on_mean_update([agree = std::move(agree)](double own) {
               const gil_held held;
               return nb::cast<double>(call(agree, nb::float_{own}));
             });
           })
      .def("mean_update", [](stream& self) { return self.planner->mean_update(); })
      .def("take_over", &stream::take_over)
      .def("source_pass", [](const stream& self) { return self.planner->pass(); })
      .def("source_cannot_restart", [](stream& self) { self.planner->source_cannot_restart(); })
      .def("source_must_replay", [](stream& self) { self.planner->source_must_replay(); })
      .def("source_mixes", [](stream& self, std::uint64_t fingerprint) { self.planner->source_mixes(fingerprint); })
      .def("source_differs", [](stream& self, const std::string& how) { self.planner->source_differs(how); })
      .def("first_needed", [](const stream& self) { return self.planner->first_needed(); })
      .def("seek", [](stream& self, std::int64_t position) { self.planner->seek(position); })
      .def("seek_held_only", [](stream& self) { self.planner->seek_held_only(); })
      .def("advance", &stream::advance)
      .def("rounds", [](const stream& self) { return self.planner->rounds(); })
      .def("round",
           [](const stream& self) {
             const detail::round_note& round = self.planner->round();
             return nb::make_tuple(round.first_step, round.start, round.end);
           })
      .def("round_slots", [](const stream& self) { return list_of(self.planner->round().slots); })
      .def("round_is_equally_long", [](const stream& self) { return self.planner->round_is_equally_long(); })
      .def("read", [](const stream& self) { return self.planner->read(); })
      .def("fingerprint", [](const stream& self) { return self.planner->fingerprint(); })
      .def("shapes", [](const stream& self) { return listed(self.planner->log().shapes()); })
      .def("steps",
           [](const stream& self) { return std::pair{self.window.steps.first_step(), self.window.step_count}; })
      .def("ranks_in", [](const stream& self, std::int64_t number) { return self.step_numbered(number).size(); })
      .def("batch", &stream::batch_at)
      .def("release", &stream::release)
      .def("samples_of", &stream::samples_of)
      .def("state",
           [](const stream& self, std::int64_t consumed) {
             const checkpoint state = self.planner->log().state(consumed);
             return state_fields(state, state.to_string());
           })
      .def("replanned", [](const stream& self) { return self.planner->log().replanned(); })
      .def("warnings", [](const stream& self) { return self.planner->log().warnings(); });

  nb::class_<detail::source_picker>(module, "SourcePicker")
      .def(nb::init<std::vector<double>, std::size_t, std::uint64_t>())
      .def("is_spent", &detail::source_picker::is_spent)
      .def("pick", &detail::source_picker::pick)
      .def("fingerprint", &detail::source_picker::fingerprint)
      .def("retire", &detail::source_picker::retire)
      .def_static("refuse_empty", &detail::throw_empty_source);

  module.def("stream_figures",
             [](const nb::dict& keywords, std::int64_t epoch, const nb::callable& open, const sample_ruler& ruler) {
               const sampler_settings settings{keywords};
               measured_source source{open, ruler};
               const streaming_sampler measured{source, settings.limits, settings.options};
               return fields_of(run_without_gil([&] { return measure(measured, epoch); }));
             });
  module.def("pass_after", &detail::pass_after);
  module.def("as_start_of", [](std::int64_t epoch, const std::string& end) {
    return detail::as_start_of(epoch, checkpoint::parse(end)).to_string();
  });
  module.def("read_checkpoint", [](const std::string& text) { return state_fields(checkpoint::parse(text), text); });
}

void bind_lhotse_rules(nb::module_& module) {
  module.def("repeat_rate_like", [](std::int64_t num_buckets, const dense_array<const double, 2>& lengths,
                                    const nb::dict& keywords) {
    const sampler_settings settings{keywords};
    return run_without_gil([&] {
      return detail::repeat_rate_like(num_buckets, table_of(lengths), settings.limits, settings.options.planner);
    });
  });
  module.def(
      "start_like_lhotse",
      [](const nb::dict& keywords, std::optional<std::int64_t> num_buckets, const nb::callable& first) {
        const sampler_settings settings{keywords};
        const auto [buffer_size, max_repeat] =
            detail::start_like_lhotse(settings.limits, settings.options, num_buckets, [&](std::int64_t count) {
              return table_of(nb::cast<dense_array<const double, 2>>(call(first, nb::int_{count})));
            });
        return std::pair{buffer_size, max_repeat};
      },
      nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace
}  // namespace snugbatch::python

void bind_streams(nb::module_& module) {
  snugbatch::python::bind_stream_pass(module);
  snugbatch::python::bind_lhotse_rules(module);
}
