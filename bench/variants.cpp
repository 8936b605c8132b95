// Every sampler, bucket policy and constraint on the same lengths, with the plan's figures as counters.
//   bench_variants [--lengths=FILE --budget=B] [--world-size=W] [Google Benchmark's flags]
#include <benchmark/benchmark.h>

#include <cstdint>
#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <snugbatch/adapters/benchmark.hpp>
#include <snugbatch/analysis/variants.hpp>
#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/io/read_lengths.hpp>

#include "bench/distributions.hpp"
#include "bench/planning.hpp"

namespace sb = snugbatch;

namespace {

using variant = sb::detail::sampler_variant;

std::vector<variant> variants_for(const sb::length_table& lengths, double budget) {
  const double mean = lengths.total()[0] / static_cast<double>(lengths.size());
  const sb::runtime_limits padded{.max_padded = budget};
  const sb::runtime_limits total{.max_total = budget};
  std::vector<variant> all;
  const auto vary = [&](std::string name, const sb::runtime_limits& limits, const sb::sampler_options& options = {}) {
    all.push_back({.name = std::move(name), .limits = limits, .options = options});
  };
  for (variant& each : sb::detail::sampler_variants(padded, {})) {
    each.name = "sampler/" + each.name;
    if (lengths.axes() == 1 || sb::detail::can(each.kind, sb::detail::pads)) all.push_back(std::move(each));
  }
  for (const sb::bucket_policy& policy : sb::detail::usual_bucket_policies(std::ceil(mean / 15))) {
    vary("buckets/" + policy.to_string(), padded, {.buckets = policy});
  }
  const auto own = [](const sb::batch_shape& shape) { return shape.total() + shape.longest(); };
  vary("limit/total", total);
  vary("limit/count", {.max_count = static_cast<std::int64_t>(budget / mean) + 1});
  vary("limit/quadratic", {.max_padded = budget, .quadratic = 2 * lengths.longest()[0]});
  vary("limit/overhead", {.max_padded = budget, .overhead = mean / 4});
  vary("limit/own", {.cost = own, .max_cost = budget});
  vary("shape/size_multiple:8", padded, {.size_multiple = 8});
  vary("shape/length_multiple", padded, {.length_multiple = std::ceil(mean / 15)});
  vary("shape/max_shapes:16", padded, {.max_shapes = 16});
  vary("order/worst_first", padded, {.worst_first = true});
  vary("order/accumulate:4", padded, {.accumulate = 4});
  return all;
}

void add(const std::string& name, sb::length_table table, double budget, std::int64_t world_size) {
  const auto lengths = std::make_shared<const sb::length_table>(std::move(table));
  for (variant& each : variants_for(*lengths, budget)) {
    each.options.world_size = world_size;
    each.options.oversize = sb::oversize_policy::alone;
    sb::detail::register_variant(name + '/' + each.name, lengths, sb::detail::limit_set_of(each.limits), each,
                                 each.options.accumulate);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const std::string file = flag_value(argc, argv, "--lengths=", "");
  double budget = 0;
  std::int64_t world_size = 0;
  sb::detail::parse_value(flag_value(argc, argv, "--budget=", "200"), budget);
  sb::detail::parse_value(flag_value(argc, argv, "--world-size=", "8"), world_size);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  if (file.empty()) {
    for (const auto& each : sb::cli::distributions) {
      add(std::string{each.name}, sb::length_table{synthetic_lengths(each.name, 50'000)}, each.budget, world_size);
    }
    add("pairs", paired_lengths(50'000), 400, world_size);
  } else {
    sb::io::manifest read = sb::io::read_lengths(file);
    if (read.values.empty()) throw std::invalid_argument{file + " has no lengths"};
    add("file", sb::length_table{std::move(read.values), read.axes}, budget, world_size);
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_variants: " << error.what() << '\n';
  return 2;
}
