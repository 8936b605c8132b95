// Prints a digest of each of many seeded plans. Every compiler, standard library and mode must print the same.
#include <array>
#include <cstdint>
#include <iostream>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/split_batch.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

namespace sb = snugbatch;

namespace {

using sb::detail::mix;
using sb::detail::random_engine;

/// Hundredths of a second, which no double holds exactly. Integers make them, so the input itself cannot differ.
std::vector<double> draw_lengths(random_engine& random, std::uint32_t count) {
  const std::uint32_t grain = random.below(3) == 0 ? 110 : 1;  // A coarse grain makes ties.
  std::vector<double> lengths(count);
  for (double& length : lengths) {
    const std::uint32_t hundredths = random.below(1 + random.below(3000)) / grain * grain;
    length = hundredths / 100.0;
  }
  return lengths;
}

sb::runtime_limits draw_limits(random_engine& random, bool packing) {
  sb::runtime_limits limits;
  (packing || random.below(4) == 0 ? limits.max_total : limits.max_padded) = (1500 + random.below(3000)) / 10.0;
  if (random.below(2) == 0) limits.quadratic = (150 + random.below(300)) / 10.0;
  if (random.below(3) == 0) limits.overhead = random.below(20) / 10.0;
  if (random.below(4) == 0) limits.max_count = 4 + random.below(40);
  return limits;
}

template <class Steps>
std::uint64_t digest_of(Steps&& steps) {
  std::uint64_t digest = 0;
  for (const auto& step : steps) {
    for (const auto& batch : step) {
      for (const auto index : batch.indices()) digest = mix(digest, static_cast<std::uint64_t>(index));
      digest = mix(digest, sb::detail::bits_of(batch.loss_scale()));
    }
  }
  return digest;
}

/// An epoch, its state half way, and the rest of it on one more rank.
template <class Make>
void print_epoch(const Make& make, sb::sampler_options options) {
  try {
    const auto sampler = make(options);
    const auto epoch = sampler.epoch(1);
    std::cout << ' ' << digest_of(epoch);
    const sb::checkpoint state = epoch.state(2);
    if (!options.sharded) ++options.world_size;
    std::cout << ' ' << state.to_string().size() << ' ' << digest_of(make(options).resume(state));
  } catch (const std::invalid_argument& refusal) {
    std::cout << ' ' << refusal.what();
  }
}

sb::sample_labels draw_labels(random_engine& random, std::size_t count, std::uint32_t kinds) {
  std::vector<std::uint32_t> labels(count);
  for (std::uint32_t& label : labels) label = random.below(1 + random.below(kinds));
  return labels;
}

/// Labels, mixtures, updates of a given size, and streams that slide.
void print_features(std::uint64_t trial) {
  random_engine draw{~trial};
  const bool packing = trial % 4 == 1;
  const std::vector<double> lengths = draw_lengths(draw, 1500 + draw.below(1500));
  sb::runtime_limits limits = draw_limits(draw, packing);
  if (draw.below(5) == 0) limits.time_model = sb::row_time{40, 1.5};
  sb::sampler_options options{.world_size = 1 + draw.below(4), .seed = draw.next(), .shuffle = draw.below(8) != 0};
  options.planner = trial % 3 == 0 ? 2 : trial % 7 == 0 ? 1 : 3;
  const std::uint32_t feature = draw.below(7);
  if (feature != 0) options.accumulate = 1 + draw.below(3);
  if (feature != 0 && draw.below(4) == 0) options.worst_first = true;

  std::cout << "planner " << *options.planner << " feature " << feature;
  if (feature > 3) {
    options.packing = packing;
    options.buffer_size = 600 + draw.below(400);
    if (!packing && draw.below(4) == 0) options.size_multiple = 2;
    if (!packing && draw.below(6) == 0) options.max_shapes = 8;
    options.sharded = feature == 6;
    if (options.sharded) options.world_size = 1;
    if (options.sharded) options.steps = 120;
    print_epoch([&](const sb::sampler_options& now) { return sb::streaming_sampler{lengths, limits, now}; }, options);
  } else {
    if (feature == 0) options.update_samples = 50 + draw.below(200);
    if (feature == 1) options.partition = draw_labels(draw, lengths.size(), 4);
    if (feature == 1 && draw.below(2) == 0) options.partition_by = sb::partition_unit::step;
    if (feature == 2 || draw.below(4) == 0) options.source_labels = draw_labels(draw, lengths.size(), 5);
    if (options.source_labels) options.temperature = 3;
    if (feature == 3) options.keep_apart = draw_labels(draw, lengths.size(), 1000);
    const sb::sampler_kind kind = packing ? sb::sampler_kind::packing : sb::sampler_kind::bucketing;
    const auto make = [&](const sb::sampler_options& now) {
      return sb::sampler{kind, sb::length_table{lengths}, limits, now};
    };
    print_epoch(make, options);
  }
  const sb::split_options split{.world_size = options.world_size, .equal_counts = trial % 2 == 0};
  std::cout << " split " << digest_of(sb::split_batch(std::span{lengths}.first(60), limits, split)) << '\n';
}

void print_plan(std::uint64_t trial) {
  using enum sb::sampler_kind;
  constexpr std::array kinds{bucketing, packing, bucketing, sorted, bucketing, random, bucketing, sequential};
  constexpr std::array policies{"auto", "auto", "auto", "mass:12", "count:9", "width:2.3", "ratio:1.17", "edges:3,7.7"};
  random_engine draw{trial};
  const sb::sampler_kind kind = kinds[trial % kinds.size()];
  const int axes = kind != packing && draw.below(5) == 0 ? 2 : 1;
  std::vector<double> lengths = draw_lengths(draw, 2 * (400 + draw.below(trial % 200 == 0 ? 100'000 : 600)));
  const sb::runtime_limits limits = draw_limits(draw, kind == packing);

  sb::sampler_options options{.world_size = 1 + draw.below(8), .seed = draw.next()};
  options.tail = draw.below(4) == 0 ? sb::tail_policy::uneven : sb::tail_policy::split;
  options.planner = 1 + trial % 3;
  if (kind == bucketing) {
    if (axes == 1) options.buckets = sb::bucket_policy::parse(policies[draw.below(policies.size())]);
    if (options.tail == sb::tail_policy::split) options.accumulate = 1 + draw.below(3);
    if (draw.below(4) == 0) options.length_multiple = 0.3;
    if (draw.below(4) == 0) options.size_multiple = 2;
    if (axes == 1 && draw.below(8) == 0) options.max_shapes = 6;
  }

  std::cout << "planner " << *options.planner << ' ' << to_string(kind);
  if (axes == 1 && trial % 16 < 2) {
    sb::sampler_options stream_options = options;
    stream_options.buffer_size = std::ssize(lengths) / 2 + 300;
    stream_options.packing = kind == packing;
    sb::streaming_sampler stream{lengths, limits, stream_options};
    std::cout << " stream " << digest_of(stream.epoch(1));
  }
  if (kind == bucketing) options.worst_first = draw.below(4) == 0;
  const sb::sampler sampler{kind, sb::length_table{std::move(lengths), axes}, limits, options};
  const auto epoch = sampler.epoch(draw.below(3));
  std::cout << ' ' << digest_of(epoch) << ' ' << epoch.state(1).to_string() << '\n';
}

}  // namespace

int main() {
  for (std::uint64_t trial = 0; trial < 400; ++trial) print_plan(trial);
  for (std::uint64_t trial = 0; trial < 100; ++trial) print_features(trial);
  return 0;
}
