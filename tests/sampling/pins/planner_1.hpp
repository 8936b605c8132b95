#pragma once

// What release 0.1.0 planned, on inputs large enough to reach every path of its planner. No entry may ever be edited.
// Entries that come in pairs lie just either side of one of the planner's thresholds.
#include <cstdint>
#include <vector>

#include <snugbatch/constraints/runtime_limits.hpp>
#include <snugbatch/samplers/sampler.hpp>

#include "frozen.hpp"

namespace frozen {

struct pinned_plan {
  const char* name = "";
  std::uint64_t digest = 0;  ///< Of epoch 1.
  snugbatch::sampler_kind kind = snugbatch::sampler_kind::bucketing;
  samples input{};
  snugbatch::runtime_limits limits{};
  snugbatch::sampler_options options{};
};

/// A state that the sampler of that name saved, and the digest of what follows it in its epoch.
struct pinned_state {
  const char* name = "";
  std::uint64_t digest = 0;
  const char* text = "";
};

inline double own_cost(const snugbatch::batch_shape& shape) { return shape.total() + shape.longest(); }
inline double own_time(const snugbatch::batch_shape& shape) { return shape.total_squares(); }

// clang-format off
inline std::vector<pinned_plan> planner_1_plans() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  using enum snugbatch::tail_policy;
  using enum snugbatch::oversize_policy;
  namespace buckets = snugbatch::buckets;
  return {
    {"bucketing", 0xd4cd036004a1c7a2U, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 8, .seed = 1}},
    {"long tail", 0xdb5d2dea3a106dcfU, bucketing, {long_tailed, 60'000}, {.max_padded = 200}, {.world_size = 8}},
    {"priced by samples", 0x2c9832093cb6eed3U, bucketing, {humped, 100'000}, {.max_padded = 100}, {.world_size = 8}},
    {"priced by edges", 0x7e6547a47bd0fa5dU, bucketing, {humped, 100'001}, {.max_padded = 100}, {.world_size = 8}},
    {"many samples", 0x93a5a06cef417ae0U, bucketing, {long_tailed, 300'000}, {.max_padded = 200}, {.world_size = 64}},
    {"many ranks", 0x1ed1c7074540d8c7U, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 512}},
    {"large batches", 0xd64c065b9eeb6de0U, bucketing, {long_tailed, 20'000}, {.max_padded = 2000}, {.world_size = 2}},
    {"one wide bucket", 0xb286c2b10e90e6d7U, bucketing, {even, 70'000}, {.max_count = 64}, {.max_repeat = 0.0}},
    {"quadratic", 0x03e9bb50d174d7b5U, bucketing, {tokens, 20'000}, {.max_padded = 32768, .max_count = 64, .quadratic = 8000, .overhead = 16}, {.world_size = 4, .accumulate = 4, .worst_first = true}},
    {"summed", 0x749b5bc38072c98bU, bucketing, {long_tailed, 60'000}, {.max_total = 200}, {.world_size = 8}},
    {"own cost", 0xfc7a16d7f40663e3U, bucketing, {humped, 20'000}, {.cost = own_cost, .max_cost = 200}, {.world_size = 8}},
    {"own time", 0x4371b6df7c419a09U, bucketing, {humped, 20'000}, {.max_padded = 200, .time_model = own_time}, {.world_size = 8}},
    {"dropped tail", 0x20f54987ac780c53U, bucketing, {long_tailed, 20'000}, {.max_padded = 50}, {.world_size = 16, .oversize = skip, .tail = drop, .size_multiple = 4}},
    {"uneven tail", 0x2ad572d1558e00cdU, bucketing, {long_tailed, 20'000}, {.max_padded = 50}, {.world_size = 7, .oversize = alone, .tail = uneven}},
    {"shapes", 0x031beb65517f5d67U, bucketing, {tokens, 20'000}, {.max_padded = 32768}, {.world_size = 8, .size_multiple = 2, .length_multiple = 64, .max_shapes = 12}},
    {"quantiles of all", 0x01dd8a3ccd8b2a81U, bucketing, {long_tailed, 262'144}, {.max_padded = 200}, {.buckets = buckets::equal_mass(30)}},
    {"quantiles of some", 0xb0c94371741da1c9U, bucketing, {long_tailed, 300'000}, {.max_padded = 200}, {.buckets = buckets::equal_count(30)}},
    {"widths", 0x72cf37f5722e819cU, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 8, .buckets = buckets::fixed_width(0.5)}},
    {"ratios", 0x38b14a2ce77bc918U, bucketing, {long_tailed, 20'000}, {.max_padded = 200}, {.world_size = 8, .buckets = buckets::fixed_ratio(1.1)}},
    {"edges", 0x5f80d94d0b197f9bU, bucketing, {long_tailed, 20'000}, {.max_padded = 200}, {.world_size = 8, .buckets = buckets::edges({1, 2, 5, 20})}},
    {"two axes", 0x9cd7fd4a0d881935U, bucketing, {humped, 40'000, 2}, {.max_padded = 400}, {.world_size = 8}},
    {"all the boxes", 0xd083904976e61fbbU, bucketing, {even, 100'000, 3}, {.max_padded_per_axis = {80, 100, 120}}, {.world_size = 8, .max_repeat = 0.5}},
    {"boxes as shapes", 0x240f4ac40e4718cfU, bucketing, {humped, 20'000, 2}, {.max_padded = 400}, {.world_size = 8, .max_shapes = 16}},
    {"too few to trust edges", 0x037ee2eef958cae2U, bucketing, {even, 99'999}, {.max_total = 100}, {.world_size = 8, .buckets = buckets::equal_mass(182)}},
    {"tight edges", 0xaf3bc19401b90910U, bucketing, {even, 100'000}, {.max_total = 100}, {.world_size = 8, .buckets = buckets::equal_mass(178)}},
    {"loose edges", 0x43fd5363e43cabfeU, bucketing, {even, 100'000}, {.max_total = 100}, {.world_size = 8, .buckets = buckets::equal_mass(174)}},
    {"tight boxes", 0xf12155e776cfa205U, bucketing, {even, 100'000, 2, 200}, {.max_total = 400}, {.world_size = 8, .max_repeat = 0.02}},
    {"loose boxes", 0x71797222c732418aU, bucketing, {even, 100'000, 2, 0}, {.max_total = 400}, {.world_size = 8, .buckets = buckets::equal_mass(30)}},
    {"real shapes gain", 0x796ec56ea7448032U, bucketing, {even, 20'000}, {.max_total = 200}, {.world_size = 8, .buckets = buckets::equal_count(300)}},
    {"real shapes gain too little", 0x1ae70705c202fbd0U, bucketing, {even, 60'000}, {.max_total = 100}, {.world_size = 8, .buckets = buckets::equal_count(150)}},
    {"spread out", 0xee2ebbdef49e4023U, bucketing, {even, 31'200}, {.max_padded = 150}, {.world_size = 8, .shuffle = false}},
    {"not spread out", 0x658b43f2b8dca396U, bucketing, {even, 32'800}, {.max_padded = 150}, {.world_size = 8, .shuffle = false}},
    {"packing", 0xe03f7fbf2a555abfU, packing, {tokens, 30'000}, {.max_total = 16384}, {.world_size = 8}},
    {"packing by count", 0x92d823e96a46905fU, packing, {tokens, 20'000}, {.max_total = 16384, .max_count = 18, .quadratic = 30000}, {.world_size = 8, .tail = drop, .accumulate = 2}},
    {"packing few to a row", 0x9a569301c1637b38U, packing, {humped, 20'000}, {.max_total = 32}, {.world_size = 8}},
    {"three trials", 0x40da35d45391cecbU, packing, {even, 94'500}, {.max_total = 50}},
    {"one trial and a margin", 0xd803461700ed2efdU, packing, {even, 95'500}, {.max_total = 50}},
    {"a wide margin", 0x3ad283265d5f3241U, packing, {even, 300'000}, {.max_total = 50}},
    {"sorted", 0xe816c28e9232b1f6U, sorted, {long_tailed, 20'000}, {.max_padded = 200}, {.world_size = 8}},
    {"sequential", 0xc93e16c84b4e438bU, sequential, {humped, 20'000, 2}, {.max_padded = 400}, {.world_size = 8, .size_multiple = 2}},
    {"random", 0x3d9ceb74ae960aefU, random, {humped, 70'000}, {.max_padded = 200}, {.world_size = 8}},
    {"random, dropped tail", 0xdfc197cae8140ed4U, random, {humped, 20'000}, {.max_padded = 200}, {.world_size = 8, .tail = drop}},
    {"every draw fails", 0x04620ad560b9b29aU, random, {tokens, 60}, {.max_padded = 6000}, {.seed = 18893, .tail = drop}},
  };
}

inline std::vector<pinned_plan> planner_1_streams() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  return {
    {"stream", 0x72a3e31749dea880U, bucketing, {long_tailed, 70'000}, {.max_padded = 200}, {.world_size = 8, .seed = 3}},
    {"small buffer", 0xb1573ca6d59c417dU, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 4, .tail = snugbatch::tail_policy::drop, .accumulate = 2, .worst_first = true, .buffer_size = 1500}},
    {"packed stream", 0xe1b8080001914726U, packing, {tokens, 50'000}, {.max_total = 16384}, {.world_size = 8, .packing = true}},
    {"stream of pairs", 0xc4c96520a12233fdU, bucketing, {humped, 30'000, 2}, {.cost = own_cost, .max_cost = 200}, {.world_size = 2, .buffer_size = 8000}},
    {"shaped stream", 0xd6f33483cd0504ceU, bucketing, {tokens, 30'000}, {.max_padded = 32768}, {.world_size = 2, .length_multiple = 64, .max_shapes = 8, .buffer_size = 8000}},
    {"shard", 0xa905a83bb6aeb50eU, bucketing, {humped, 20'000}, {.max_padded = 200}, {.seed = 5, .buffer_size = 6000, .sharded = true, .steps = 2000}},
    {"packed shard", 0x47929e790d919e09U, packing, {tokens, 20'000}, {.max_total = 16384}, {.seed = 5, .accumulate = 2, .buffer_size = 6000, .packing = true, .sharded = true, .steps = 2000}},
  };
}

inline std::vector<pinned_state> format_1_states() {
  return {
    {"many samples", 0x21b7b2642f3be6d9U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=24 data=4.18.0.493e0.1.1bbde6810f11b16a.1.18.0.1.0.406900"
     "0000000000.0.0.0.0.40.0.1.0.0.0.0.0.1.1.0.0.0.0.0 check=bd998641d236ad59 end"},
    {"own cost", 0x326781fa8a52f52dU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=51 data=4.33.0.4e20.1.eb66aeb5efd5d17b.1.33.0.1.3.4069000"
     "000000000.0.0.0.e2ddc19ae07cc715.8.0.1.0.0.0.0.0.1.1.0.0.0.0.0 check=81702524cde661f5 end"},
    {"own time", 0x178f9066f498387dU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=48 data=4.30.0.4e20.1.eb66aeb5efd5d17b.1.30.0.2.0.4069000"
     "000000000.0.0.0.0.4.3ff0000000000000.0.0.0.50427f34c8712d82.8.0.1.0.0.0.0.0.1.1.0.0.0.0.0 check=bdf39bea55645d"
     "22 end"},
    {"shapes", 0xf1d066839bc18442U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=30 data=4.1e.0.4e20.1.228b46619a53449f.1.1e.0.1.0.40e0000"
     "000000000.0.0.0.0.8.0.1.0.0.0.0.0.1.2.1.4050000000000000.1.c.0.0.0 check=7ab420427dacb4ee end"},
    {"packing", 0x1d853a2c258afaf8U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=77 data=4.4d.0.7530.1.8a2822b44f306d9e.1.4d.1.1.1.40d0000"
     "000000000.0.0.0.0.8.0.1.0.0.0.0.0.1.1.0.0.0.0.0 check=593a623defaf3437 end"},
    {"random", 0x5a83d976cfa10cc6U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=266 data=4.10a.0.11170.1.6826196d5400c845.1.10a.3.1.0.406"
     "9000000000000.0.0.0.0.8.0.1.0.0.0.0.0.1.1.0.0.0.0.0 check=48a559e4e654b69b end"},
    {"stream", 0x78fab558fa91d48eU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=75 data=4.4b.1.0.1.c3afd78cab840272.1.21.0.1.0.4069000000"
     "000000.0.0.0.0.8.3.1.0.0.0.0.0.1.1.0.0.0.0.1.4d83.9ba3.0.0.79e169186708ff8a.2a.0.0.0.0.0.0 check=ac4e70703d7db"
     "f7a end"},
    {"small buffer", 0x4e2a45497d60bc1fU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=164 data=4.a4.1.0.1.9147ecf7176007c1.1.16.0.1.0.406900000"
     "0000000.0.0.0.0.4.0.1.0.0.0.0.1.2.1.0.0.1.0.1.218a.2766.0.0.6d861918b61911f5.8e.0.0.0.0.0.0 check=7ee737333743"
     "1648 end"},
    {"packed stream", 0xe96e84947eab21e1U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=192 data=4.c0.1.0.1.acdf1a4494b7f2b6.1.29.1.1.1.40d000000"
     "0000000.0.0.0.0.8.0.1.0.0.0.0.0.1.1.0.0.0.0.1.4dae.9bce.0.0.9125e5b2b09199b5.97.0.0.0.0.0.0 check=d90729d09ea6"
     "c9a4 end"},
    {"stream of pairs", 0x2ddb9d10eb59dfdfU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=457 data=4.1c9.1.0.2.59f06a231a643516.1.d6.0.1.3.40690000"
     "00000000.0.0.0.b314284f5bd13133.2.0.1.0.0.0.0.0.1.1.0.0.0.0.1.1f1f.3e5f.0.0.f25ce7a370c54bd2.f3.0.0.0.0.0.0 ch"
     "eck=cd5d01d86f0e09d5 end"},
    {"shaped stream", 0xc4e59df272e7ff74U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=301 data=4.12d.1.0.1.87085c7f4fade9a3.1.8e.0.1.0.40e00000"
     "00000000.0.0.0.0.2.0.1.0.0.0.0.0.1.1.1.4050000000000000.1.8.0.0.1.1f3d.3e7d.0.0.7d02cd18ec2c21ca.9f.0.0.0.0.0."
     "8.a.1.40a7800000000000.e.1.40a1800000000000.8.1.40af800000000000.15.1.4098000000000000.38.1.4082000000000000.1"
     ".1.40e0000000000000.20.1.4090000000000000.80.1.4070000000000000 check=dd2430994b3ef3f3 end"},
    {"shard", 0xe2f1d406449ebe7dU,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=1500 data=4.5dc.1.0.1.fd2dacfcf9c379ec.1.119.0.1.0.406900"
     "0000000000.0.0.0.0.1.5.1.0.0.0.0.0.1.1.0.0.0.1.1.0.1770.0.0.0.4c3.0.0.0.0.0.0 check=ef02c9ab3c173c4c end"},
    {"packed shard", 0x5cc3769f78d9c598U,
     "snugbatch-checkpoint format=1 planner=1 epoch=4 step=1500 data=4.5dc.1.0.1.9c2bde52ec429251.1.108.1.1.1.40d000"
     "0000000000.0.0.0.0.1.5.1.0.0.0.0.0.2.1.0.0.0.1.1.0.1770.0.0.0.4d4.0.0.0.0.0.0 check=a47223cc991095e9 end"},
  };
}
// clang-format on

}  // namespace frozen
