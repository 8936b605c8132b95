#pragma once

#include <snugbatch/cluster/profiles.hpp>

#include <optional>
#include <string>

namespace snugbatch::io::detail {

/// A user's own data for the cluster model: one JSON object with any of these three keys.
struct cluster_profile {
  std::optional<cluster::server_profile> server;
  std::optional<cluster::model_profile> model;
  std::optional<cluster::stage_plan> plan;
};

/// Throws std::invalid_argument, naming the file and the key at fault.
[[nodiscard]] cluster_profile read_cluster_profile(const std::string& path);

}  // namespace snugbatch::io::detail

#ifndef SNUGBATCH_COMPILED
#include <snugbatch/io/detail/cluster_profile_impl.hpp>
#endif
