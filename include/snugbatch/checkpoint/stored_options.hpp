#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <snugbatch/planning/options.hpp>

namespace snugbatch::detail {

/// Calls `visit(name, member, value)` for each option that a checkpoint holds, with the value that it has where a
/// checkpoint leaves it out. These names and values ARE the format. They are written out, and not taken from
/// `sampler_options`, so that a new name or default there cannot change what a stored state means. Add rows at the end.
template <class Visit>
void for_each_stored_option(const Visit& visit) {
  using fields = sampler_options;
  visit("world_size", &fields::world_size, std::int64_t{1});
  visit("seed", &fields::seed, std::uint64_t{0});
  visit("shuffle", &fields::shuffle, true);
  visit("buckets", &fields::buckets, bucket_policy::parse("auto"));
  visit("max_repeat", &fields::max_repeat, std::optional<double>{});
  visit("oversize", &fields::oversize, oversize_policy::error);
  visit("tail", &fields::tail, tail_policy::split);
  visit("accumulate", &fields::accumulate, std::int64_t{1});
  visit("size_multiple", &fields::size_multiple, std::int64_t{1});
  visit("length_multiple", &fields::length_multiple, std::optional<double>{});
  visit("max_shapes", &fields::max_shapes, std::optional<std::int64_t>{});
  visit("worst_first", &fields::worst_first, false);
  visit("sharded", &fields::sharded, false);
  visit("planner", &fields::planner, std::optional<std::int64_t>{});
  visit("sync_seed", &fields::sync_seed, std::uint64_t{0});
  visit("partition_by", &fields::partition_by, partition_unit::batch);
  visit("proportions", &fields::proportions, std::map<std::string, double>{});
  visit("temperature", &fields::temperature, std::optional<double>{});
  visit("proportions_by", &fields::proportions_by, proportion_unit::samples);
  visit("epoch_samples", &fields::epoch_samples, std::optional<std::int64_t>{});
  visit("update_samples", &fields::update_samples, std::optional<std::int64_t>{});
  visit("step_lengths", &fields::step_lengths, step_mixing::automatic);
  visit("rank_memory", &fields::rank_memory, std::vector<double>{});
  visit("rank_speed", &fields::rank_speed, std::vector<double>{});
  visit("ramp", &fields::ramp, budget_ramp{1, 0});
  visit("curriculum", &fields::curriculum, std::int64_t{0});
  visit("min_count", &fields::min_count, std::int64_t{1});
}

}  // namespace snugbatch::detail
