#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <snugbatch/cluster/compare_samplers.hpp>
#include <snugbatch/cluster/predict_epoch.hpp>
#include <snugbatch/cluster/sweep.hpp>
#include <snugbatch/io/detail/cluster_profile.hpp>
#include <snugbatch/samplers/sampler.hpp>

#include "cluster_records.hpp"
#include "interruptible.hpp"
#include "settings.hpp"

namespace nb = nanobind;

namespace snugbatch::python::records {
namespace {

using cluster_table = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

configuration config_of(nb::handle config) { return from_python<configuration>(config, "config"); }

void bind_profiles(nb::module_& module) {
  module.def("servers", [] { return to_python(servers()); });
  module.def("models", [] { return to_python(models()); });
  module.def("find_server",
             [](nb::handle name) { return to_python(find_server(from_python<std::string>(name, "server"))); });
  module.def("find_model",
             [](nb::handle name) { return to_python(find_model(from_python<std::string>(name, "model"))); });
  module.def("find_plan", [](nb::handle model, nb::handle name) {
    return to_python(find_plan(from_python<model_profile>(model, "model"), from_python<std::string>(name, "plan")));
  });
  module.def("read_profile", [](const nb::bytes& path) {
    const auto [server, model, plan] = io::detail::read_cluster_profile(path.c_str());
    return nb::make_tuple(to_python(server), to_python(model), to_python(plan));
  });
}

void bind_steps(nb::module_& module) {
  module.def("replicas_of", [](nb::handle config) { return replicas_of(config_of(config)); });
  module.def("allreduce_of", [](nb::handle config) { return to_python(allreduce_of(config_of(config))); });
  module.def("predict_step", [](nb::handle config, nb::handle batch) {
    return to_python(predict_step(config_of(config), from_python<std::int64_t>(batch, "global_batch")));
  });
  module.def(
      "candidates",
      [](nb::handle config, nb::handle only) {
        return to_python(candidates(config_of(config), from_python<std::optional<strategy_kind>>(only, "only")));
      },
      nb::arg(), nb::arg().none());
  module.def("sweep", [](nb::handle configs, nb::handle batches) {
    return to_python(sweep(from_python<std::vector<configuration>>(configs, "configs"),
                           from_python<std::vector<std::int64_t>>(batches, "global_batches")));
  });
  module.def("simulate_data_parallel", [](nb::handle ranks, nb::handle allreduce, nb::handle overlap) {
    return to_python(simulate_data_parallel(from_python<std::vector<rank_work>>(ranks, "ranks"),
                                            from_python<allreduce_time>(allreduce, "allreduce"),
                                            from_python<bool>(overlap, "overlap")));
  });
  module.def(
      "simulate_pipelines",
      [](nb::handle replicas, nb::handle schedule, nb::handle allreduce_ms, nb::handle gpus) {
        return to_python(simulate_pipelines(from_python<std::vector<std::vector<stage_work>>>(replicas, "stages"),
                                            from_python<schedule_kind>(schedule, "schedule"),
                                            from_python<double>(allreduce_ms, "allreduce_ms"),
                                            from_python<std::optional<std::int64_t>>(gpus, "gpus")));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

void bind_epochs(nb::module_& module) {
  module.def("predict_epoch", [](nb::handle config, const sampler& planner, std::int64_t epoch, nb::handle options) {
    const auto timing = from_python<epoch_options>(options, "options");
    return to_python(
        run_without_gil([&, setup = config_of(config)] { return predict_epoch(setup, planner.epoch(epoch), timing); }));
  });
  module.def(
      "compare_samplers",
      [](nb::handle config, const cluster_table& table, const nb::dict& keywords, nb::handle batch, std::int64_t epoch,
         nb::handle options) {
        const sampler_settings batching{keywords};
        auto work = [setup = config_of(config),
                     lengths =
                         length_table{{table.data(), table.data() + table.size()}, static_cast<int>(table.shape(1))},
                     settings = comparison_settings{batching.limits, batching.options,
                                                    from_python<std::optional<std::int64_t>>(batch, "global_batch"),
                                                    from_python<epoch_options>(options, "options"), epoch}] {
          return compare_samplers(setup, lengths, settings);
        };
        return to_python(batching.calls_python() ? run_without_gil(std::move(work))
                                                 : run_interruptibly(std::move(work)));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace
}  // namespace snugbatch::python::records

void bind_cluster(nb::module_& module) {
  snugbatch::python::records::bind_profiles(module);
  snugbatch::python::records::bind_steps(module);
  snugbatch::python::records::bind_epochs(module);
}
