// The models of memory, time and clusters, for compiled mode.
#include <snugbatch/cluster/compare_samplers_impl.hpp>
#include <snugbatch/cluster/predict_epoch_impl.hpp>
#include <snugbatch/cluster/predict_step_impl.hpp>
#include <snugbatch/cluster/profiles_impl.hpp>
#include <snugbatch/cluster/sweep_impl.hpp>
#include <snugbatch/tuning/fit_impl.hpp>
#include <snugbatch/tuning/probe_impl.hpp>

namespace snugbatch::cluster::detail {

template sampler_comparison compare_on(const configuration&, const length_table&, comparison_settings);

}  // namespace snugbatch::cluster::detail
