#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <snugbatch/cluster/configuration.hpp>

namespace cluster = snugbatch::cluster;

/// Within 1e-9, relative to the larger of 1 and the value.
inline doctest::Approx about(double value) { return doctest::Approx(value).epsilon(5e-10); }

inline cluster::configuration data_parallel(std::string_view model, std::string_view server, std::int64_t nodes,
                                            std::int64_t gpus_per_node) {
  return {.model = cluster::find_model(model),
          .server = cluster::find_server(server),
          .nodes = nodes,
          .gpus_per_node = gpus_per_node};
}

inline cluster::configuration pipeline(std::string_view model, std::string_view plan, std::string_view server,
                                       std::int64_t nodes, std::int64_t gpus_per_node) {
  auto config = data_parallel(model, server, nodes, gpus_per_node);
  config.strategy = cluster::strategy_kind::pipeline;
  config.plan = cluster::find_plan(config.model, plan);
  return config;
}

/// The message of the std::invalid_argument that `action` throws.
template <class Action>
std::string refusal_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

#define CHECK_REFUSED(expression, part) CHECK(refusal_of([&] { return expression; }).c_str() == doctest::Contains(part))
