#pragma once

// What release 0.2.0 planned, on inputs large enough to reach every path of its planner. No entry may ever be edited.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include <snugbatch/samplers/split_batch.hpp>

#include "planner_1.hpp"

namespace frozen {

struct pinned_split {
  const char* name = "";
  std::uint64_t digest = 0;
  samples input{};
  snugbatch::runtime_limits limits{};
  snugbatch::split_options options{};
};

/// `digest`, and also where each update ends.
template <class Steps>
std::uint64_t digest_with_updates(Steps&& steps) {
  digest batches;
  std::uint64_t ends = 0;
  for (const auto& step : steps) {
    batches.add(std::span{&step, 1});
    for (const auto& batch : step) ends = ends * 1'000'003 + (batch.ends_update() ? 2 : 1);
  }
  return batches.value() ^ ends;
}

/// The lower labels are the more common.
inline std::vector<std::uint64_t> labels(std::size_t count, std::uint64_t kinds) {
  std::uint64_t state = kinds;
  const auto draw = [&] {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33U) % kinds;
  };
  std::vector<std::uint64_t> drawn(count);
  for (std::uint64_t& label : drawn) {
    const std::uint64_t first = draw();
    label = std::min(first, draw());
  }
  return drawn;
}

/// The order of the entries whose kind is `custom`.
inline std::vector<std::size_t> own_order(const snugbatch::length_table& lengths, snugbatch::random_source& random) {
  std::vector<double> keys(lengths.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = lengths.length(i) * random.uniform(0.9, 1.1);
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return keys[i]; });
  return order;
}

/// Planner 2 on the inputs and settings of planner 1's entries, by their names.
inline std::map<std::string_view, std::uint64_t> planner_2_on_planner_1_entries() {
  // clang-format off
  return {
    {"bucketing", 0x8c7fc2d4bc4a63d4U},
    {"long tail", 0x13a130d56d87de25U},
    {"priced by samples", 0xba7383209dcbd5dbU},
    {"priced by edges", 0xe7d859166cc6889aU},
    {"many samples", 0x47fae7e3011cdeb2U},
    {"many ranks", 0x494ebe98a96c8ac1U},
    {"large batches", 0x402eb37d1ed44793U},
    {"one wide bucket", 0x3b1366d7b306ad2dU},
    {"quadratic", 0x890c80609b4a731cU},
    {"summed", 0xc94b1a02120c5984U},
    {"own cost", 0x06e8afe9dcaf10f7U},
    {"own time", 0xc0b447a555763f49U},
    {"dropped tail", 0x17174008b9ad6375U},
    {"uneven tail", 0x7dfa77ee46b5d681U},
    {"shapes", 0x39574448e3d7db46U},
    {"quantiles of all", 0x891979e48a9ea23aU},
    {"quantiles of some", 0x088aef732405dedcU},
    {"widths", 0xb7e9ffec15d7434fU},
    {"ratios", 0xe84aab388e160168U},
    {"edges", 0xf69fe7cf64632b0fU},
    {"two axes", 0x1b632a94a25c374fU},
    {"all the boxes", 0x66898a5ded56e7bdU},
    {"boxes as shapes", 0x78bd2caa94e1bae4U},
    {"too few to trust edges", 0x760e52f5e2e93d71U},
    {"tight edges", 0xfb2615ecc2690c49U},
    {"loose edges", 0x983b9430aacc01abU},
    {"tight boxes", 0x575f20c9169d701fU},
    {"loose boxes", 0xba5f790fd8b26236U},
    {"real shapes gain", 0x3a718f10d0ccf096U},
    {"real shapes gain too little", 0x108e091c6edb4a54U},
    {"spread out", 0xf68d3330d5f8ac43U},
    {"not spread out", 0xbe1b49a11fb7c0b6U},
    {"packing", 0x9903b0b7bd43fbdfU},
    {"packing by count", 0x38d6835ed5944229U},
    {"packing few to a row", 0x2114db7d081b5551U},
    {"three trials", 0x0c2902d5f3c657b7U},
    {"one trial and a margin", 0x53ca0f9eab514533U},
    {"a wide margin", 0xf4944f89b6bd1becU},
    {"sorted", 0xc085afd4a6eec896U},
    {"sequential", 0x062dec7d039edfabU},
    {"random", 0x71eed9f76444e22fU},
    {"random, dropped tail", 0x51af78869efe7c54U},
    {"every draw fails", 0xf4d69d5c63ae6a0aU},
    {"stream", 0xf3879f15b8c845eaU},
    {"small buffer", 0xf6953019f61bb694U},
    {"packed stream", 0x84937a13fae97751U},
    {"stream of pairs", 0x02a2d4522a039b9fU},
    {"shaped stream", 0x69030c9a9f8eef97U},
    {"shard", 0x5b54e1dba25f56acU},
    {"packed shard", 0xe9aab40cad9f5d00U},
  };
  // clang-format on
}

// clang-format off
inline std::vector<pinned_plan> planner_2_plans() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  using enum snugbatch::tail_policy;
  using snugbatch::row_time;
  constexpr auto by_step = snugbatch::partition_unit::step;
  constexpr auto by_length = snugbatch::proportion_unit::length;
  return {
    {"fair updates", 0x595f5058a7f86248U, bucketing, {long_tailed, 40'000}, {.max_padded = 100}, {.world_size = 4, .accumulate = 4}},
    {"linear time", 0x54a73f625b797561U, bucketing, {humped, 20'000}, {.max_padded = 200, .time_model = row_time{}}, {.world_size = 8}},
    {"row time", 0x11d6eb7502be9960U, bucketing, {long_tailed, 20'000}, {.max_padded = 200, .time_model = row_time{.quadratic = 30, .overhead = 1}}, {.world_size = 8, .accumulate = 2}},
    {"own order", 0x7fbf57bca914b1e2U, custom, {humped, 20'000}, {.max_padded = 200}, {.world_size = 8, .seed = 4}},
    {"fair packed updates", 0x99546708e74d46e7U, packing, {tokens, 20'000}, {.max_total = 8192}, {.world_size = 16, .accumulate = 4}},
    {"packing rounded lengths", 0x9e225ab308b03206U, packing, {tokens, 20'000}, {.max_total = 16384}, {.world_size = 8, .length_multiple = 64}},
    {"packing two budgets", 0xbb6cd22302fec2e8U, packing, {humped, 20'000, 2, 300}, {.max_total_per_axis = {200, 500}}, {.world_size = 8}},
    {"packing three budgets", 0xd73d3ad7a47b5d7fU, packing, {long_tailed, 10'000, 3, 200}, {.max_count = 40, .max_total_per_axis = {100, 200, 200}}, {.world_size = 3, .tail = drop}},
    {"partition", 0x2826cf8b1749fa6dU, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 8, .partition = labels(30'000, 5)}},
    {"partition by step", 0x87f1938a63af345fU, bucketing, {long_tailed, 30'000}, {.max_padded = 200}, {.world_size = 4, .accumulate = 2, .partition = labels(30'000, 12), .partition_by = by_step}},
    {"many labels", 0x5124e3db225998feU, bucketing, {even, 120'000}, {.max_padded = 100}, {.world_size = 8, .partition = labels(120'000, 300)}},
    {"labels with a dropped tail", 0x450af0fc905bc576U, bucketing, {humped, 20'000}, {.max_count = 32}, {.world_size = 4, .tail = drop, .partition = labels(20'000, 40), .partition_by = by_step}},
    {"packed partition", 0x73cc293f459074b8U, packing, {tokens, 20'000}, {.max_total = 16384}, {.world_size = 8, .partition = labels(20'000, 3)}},
    {"proportions", 0x3e89dd1b730c419fU, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 8, .source_labels = labels(30'000, 3), .proportions = {{"0", 2}, {"1", 1}, {"2", 1}}}},
    {"proportions by length", 0x64b62dd7f5ab881fU, bucketing, {long_tailed, 30'000}, {.max_padded = 200}, {.world_size = 8, .source_labels = labels(30'000, 3), .proportions = {{"0", 1}, {"1", 1}, {"2", 2}}, .proportions_by = by_length}},
    {"temperature", 0x0c4a0e553d7f4693U, bucketing, {even, 120'000}, {.max_padded = 200}, {.world_size = 8, .source_labels = labels(120'000, 200), .temperature = 5}},
    {"large mixture", 0x210fe1d0f47461d1U, bucketing, {humped, 300'000}, {.max_padded = 200}, {.world_size = 8, .source_labels = labels(300'000, 50), .temperature = 3}},
    {"many copies", 0x45c2d18d47a90907U, bucketing, {humped, 2000}, {.max_padded = 200}, {.world_size = 4, .source_labels = labels(2000, 6), .temperature = 100, .epoch_samples = 30'000}},
    {"short epochs", 0x08d9527a1279b48aU, bucketing, {humped, 30'000, 2}, {.max_padded = 400}, {.world_size = 2, .source_labels = labels(30'000, 4), .epoch_samples = 7000}},
    {"mixed shapes", 0xe690615e6c3783f2U, bucketing, {tokens, 20'000}, {.max_padded = 32768}, {.world_size = 4, .max_shapes = 8, .source_labels = labels(20'000, 4), .temperature = 3}},
    {"packed mixture", 0x6ac2b43e0ce77d00U, packing, {tokens, 10'000}, {.max_total = 16384}, {.world_size = 8, .source_labels = labels(10'000, 5), .temperature = 10, .epoch_samples = 25'000}},
    {"random mixture", 0xa2eda668f674c679U, random, {humped, 10'000}, {.max_padded = 200}, {.world_size = 4, .source_labels = labels(10'000, 5), .temperature = 10}},
    {"mixture in partitions", 0x29d2313dd9ba5e46U, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 4, .partition = labels(20'000, 4), .source_labels = labels(20'000, 4), .temperature = 4}},
    {"padded global batches", 0xc6cb773c9a497215U, bucketing, {long_tailed, 10'000}, {.max_padded = 100}, {.world_size = 4, .update_samples = 500}},
    {"packed global batches", 0x59a57a6772264f25U, packing, {tokens, 10'000}, {.max_total = 16384}, {.world_size = 8, .tail = drop, .update_samples = 512}},
    {"mixed global batches", 0x277f58bde8543cc8U, packing, {tokens, 5000}, {.max_total = 8192}, {.world_size = 3, .source_labels = labels(5000, 3), .temperature = 2, .update_samples = 64}},
  };
}

/// Here `partition` stands for the labels that the stream's samples carry.
inline std::vector<pinned_plan> planner_2_streams() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  using snugbatch::row_time;
  constexpr auto by_step = snugbatch::partition_unit::step;
  return {
    {"tight buffer", 0xe97db17579d820bbU, bucketing, {long_tailed, 30'000}, {.max_padded = 1000}, {.world_size = 8, .buffer_size = 5000}},
    {"one rank", 0x5ab80c07d8c76ff2U, bucketing, {humped, 40'000}, {.max_padded = 200}, {.seed = 2}},
    {"stream of fair updates", 0x9740acfe446e50f3U, bucketing, {long_tailed, 50'000}, {.max_padded = 100}, {.world_size = 4, .accumulate = 4}},
    {"stream with few repeats", 0x4b52f49926347ac8U, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 4, .max_repeat = 0.02, .buffer_size = 10'000}},
    {"stream with edges", 0x76cca77ef190a06aU, bucketing, {long_tailed, 20'000}, {.max_padded = 200}, {.world_size = 2, .buckets = snugbatch::buckets::edges({1, 2, 5, 20}), .size_multiple = 4, .buffer_size = 4000}},
    {"timed stream", 0xca2d4b49c6b32d47U, bucketing, {humped, 20'000}, {.max_total = 200, .time_model = row_time{.quadratic = 20}}, {.world_size = 8, .worst_first = true, .buffer_size = 5000}},
    {"unshuffled stream", 0xc582adf1104e615aU, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 3, .shuffle = false, .tail = snugbatch::tail_policy::uneven, .buffer_size = 5000}},
    {"synchronised shard", 0x8c52fc72525e68fcU, bucketing, {long_tailed, 20'000}, {.max_padded = 200}, {.seed = 9, .buffer_size = 5000, .sharded = true, .steps = 600, .sync_seed = 3}},
    {"labelled stream", 0x5394171d29dc9a1bU, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 4, .buffer_size = 8000, .partition = labels(30'000, 5)}},
    {"stream labelled by step", 0x1e0aa992481612c6U, packing, {tokens, 20'000}, {.max_total = 16384}, {.world_size = 4, .buffer_size = 6000, .packing = true, .partition = labels(20'000, 3), .partition_by = by_step}},
    {"stream of two budgets", 0x82842547059dab56U, packing, {humped, 15'000, 2, 300}, {.max_total_per_axis = {200, 500}}, {.world_size = 4, .buffer_size = 4000, .packing = true}},
  };
}

inline std::vector<pinned_split> planner_2_splits() {
  using enum spread;
  return {
    {"packed", 0x4354c590269873dfU, {tokens, 512}, {.max_total = 16384, .time_model = snugbatch::row_time{.quadratic = 24576}}, {.world_size = 8}},
    {"long tail", 0x0029c01ef6d9210aU, {long_tailed, 512}, {.max_total = 64}, {.world_size = 8}},
    {"padded", 0xcb21af3f3101de6fU, {long_tailed, 2000}, {.max_padded = 200}, {.world_size = 4, .length_multiple = 0.5}},
    {"groups", 0x2b97f7e4ffcb5cc0U, {tokens, 512}, {.max_total = 16384}, {.world_size = 8, .groups = labels(512, 128)}},
    {"equal counts", 0xcdd36429f319c27eU, {humped, 509}, {.max_total = 100}, {.world_size = 8, .equal_counts = true, .step_multiple = 4}},
    {"two budgets", 0x1ac797b0573151fcU, {humped, 600, 2, 300}, {.max_total_per_axis = {100, 250}}, {.world_size = 6}},
  };
}

/// Of the first 2,000 picks from three cycled sources, in the proportions 5, 3 and 1, under seed 7.
inline constexpr std::uint64_t interleave_digest = 0x4b00f8c3f1f0b4a3U;

inline std::vector<pinned_state> format_2_states() {
  return {
    {"long tail", 0x61b5653946c52cefU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=72 samples=60000 lengths=b83ece10ee6eb76b plan taken=52 d"
     "igest=6e34129976918bc7 world_size=9 seed=1 planner=2 padded budget=200 plan taken=20 digest=bdf82a61326bdb92 w"
     "orld_size=8 planner=2 padded budget=200 check=b2e31902a77c17e5 end"},
    {"many samples", 0xb83ad065fbbec7cbU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=36 samples=300000 lengths=1bbde6810f11b16a plan taken=36 "
     "digest=e0128dbe0ace0dc3 world_size=64 planner=2 padded budget=200 check=60d8fb33b6543ac1 end"},
    {"own cost", 0x71497f8b200243cfU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=76 samples=20000 lengths=eb66aeb5efd5d17b plan taken=76 d"
     "igest=7279d3c2e091cde world_size=8 planner=2 cost budget=200 answers=e2ddc19ae07cc715 check=6ec19ffabdd3b7fa e"
     "nd"},
    {"own time", 0x68f094bc536fcb34U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=73 samples=20000 lengths=eb66aeb5efd5d17b plan taken=73 d"
     "igest=b49d8254a6692e7a world_size=8 planner=2 padded budget=200 time answers=50427f34c8712d82 check=51ef722397"
     "fbe20f end"},
    {"shapes", 0x3f0a78302215f39bU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=46 samples=20000 lengths=228b46619a53449f plan taken=46 d"
     "igest=b3ff7a62b7067ba1 world_size=8 size_multiple=2 length_multiple=64 max_shapes=12 planner=2 padded budget=3"
     "2768 check=1c919c7e0cbaeb30 end"},
    {"packing", 0x88c17d58aec084b1U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=115 samples=30000 lengths=8a2822b44f306d9e plan taken=115"
     " digest=efeb843d3507ce50 sampler=packing world_size=8 planner=2 total budget=16384 check=52efb0dbdb6773e8 end"},
    {"random", 0x56d7de72200195ebU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=400 samples=70000 lengths=6826196d5400c845 plan taken=400"
     " digest=a9e62e3085051abd sampler=random world_size=8 planner=2 padded budget=200 check=8af38aa42f42f5d6 end"},
    {"stream", 0xa22d17076858ae01U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=70 stream=1 lengths=9b7b3df5d58dbd2b plan taken=10 digest"
     "=1a4d07fd8e1d65b9 world_size=8 seed=3 planner=2 padded budget=200 window from=1 to=50200 first_step=60 held=f0"
     "86e469e02e83b5 slides=20000 seen=9ffff7feefdffffa,ffb7a7feff3fffff,dffffffebfeff5ef,7fff7fddffddf5bf,abfffffff"
     "f7bffff,ffbfbfd7ff7ffeff,ff7fdff5ff7fbddc,7dffff7f7fffbf7f,effdfffdfffafeef,ffdddbffffdfeffb,fffbf7dffff97fff,"
     "ff7ff7ffffeffb7e,ddde7eefbbffdf77,9eef7f7ffe7ffff7,f77ffffdff9ffade,fbdfeffdf9ffdfdf,7fff79ffffffd7ff,ffff7ffe"
     "f7deffe7,feeffffb7ffffffd,dd9fedbeff7fffff,ffbfbd77ffffefff,ff7ff9b773ffb7ff,bffebbffddfee3fd,fbfe7ff7f97dfffc"
     ",ffffdfbffdeffee9,fdffefeff7feee7f,ffff7bff7efdfefe,bf73f7ed7eff77df,fffdbffd7f6fffab,b77bffcffaffff7f,fbfbeff"
     "aaddffbaf,fffbfb5fffbffbff,df5fffeff7ff7fbf,fbceb5bbfaafffff,5dff7ffffffdffff,bfbdcfb5bfdff679,f7ffdd7efcbff7f"
     "d,fdb7fcffffbfffff,bfbfbcbfffd7ebff,eedfde77fbffffbb,fcfffff7ffffffff,ef5fdfffcefaedff,7fbfd5fbf7fbfffb,dffff9"
     "dfb47bf5fe,ffdfeeffffaffff5,f1fbf7bd7bdefffe,7fddbfffebffffef,f7f7ffff77faffff,efffbfedb3ad7ff3,ffffffffffbffc"
     "bf,7b9bbffffdffffff,ffdffdebff6fcfe3,ff7f9d77ffffdfb7,ffef7edffffff7ff,dfffffdff7fffbef,7ffbbfeffdffbffd,fefef"
     "7bfffffdbff,d7fffff8fbfff7ef,ffeedebf5fff7ffe,fedffffffffffddf,fbfffffffdf67179,bfff3fefdefdebfe,f1ef7fff77fff"
     "fff,ed7fffffecfffff7,fedfbdfff7fe7b7d,ffefffdffdff7eff,dfff7fffffb6ffef,fbffbfeffefeff7e,df7feffbffd7bfff,e7ff"
     "4ffefffbe7ff,7fffbfffeff1ffed,fffffefffffebbf7,dbdffbbfefffffe7,ffebfff7fffdfffd,ffff7fdfff7efbf7,fdfdfdff7dff"
     "fff9,a6ffffedb5f7f7b9,fff79fb77bff6dff,fffff7bffffffdfb,fffbfdffdfdcfefb,ee9fdfdf7fffaffb,bfffbffbfbd7edef,fff"
     "ebfffbffdffff,7ff7fffdffed7eff,bcffbffedffffbde,fffffffffbbfff5f,fff77bfdf7fffdff,f9ffbe7ffbdbbfdf,fffbffbdffe"
     "f3fff,fffffd7f7ffffdfd,dffee7ffffffb7ff,eef7ff77fff7f6ff,ffeffffffffdfff7,ffffffff6ffff7ff,fe7f77fbfbeb7bff,df"
     "bcddff7dffffff,fb7fffb7defde3ef,b1efffffffdcffd7,ffbf0bfffff7edff,ffcedffdf7fdb7ff,f9dfefefefddb7ff,bfd7f5fffb"
     "ffefff,dff7ffefff7fffef,fffbfdfffeffdf7e,fdef6ff5ffefff5f,dfa2f7fdebffffff,e7fbf7f7ef7736df,f77effffffaffeff,d"
     "ffffbfffcdcffdf,e9ff7ebbffbddfff,fffb9f7fffddf7bf,be6fffffdffffffd,fbbfffeefbfffbaf,bfffffff7fffefff,3feb37fff"
     "faffbed,fd9fbff6f7ffffbf,f7ff5febfffebff7,f9ffedbaffffddf3,befffffffff7ffff,bffff71f57f9feef,7bdfb7dff7ff7ffb,"
     "efdfb6dfffdfff77,b5fffffffcfdf7ff,ffff7bebdfffffff,f4ffffffffebb5fd,ffeffffaedfffffd,bdffaeff6fffddff,fdf76d77"
     "f79ff7fb,ffffdd7effffafeb,ebffdf3ffddffbdf,fffefebffee4fff7,fdfdd9ffff6fffde,fbffdafdf37fee1f,2ffcbfc5ff697ef6"
     ",bff7ffeff3efffff,6ffffa7dfffffee7,bdffbe7f7fe7dfff,e9fdef7fefffffeb,b5fdfbeff7ee7bee,fffeffeffe7ffffc,fe9fffb"
     "fff9efffb,dbfffefffffffeff,aebfbefbb376fdfb,ff7fefffff5eef7f,ffffeffffbadbbfd,bbfffffeffffefdf,d7b9febfffefffe"
     "7,ffffedef3ffbb7fd,f6fbfedffbffffe4,ed5eefbdfafffffc,fffeffffeffefdda,ffbeffeff5fffeff,dffffbfffffffbff,ff7eff"
     "7ffbd7bff7,d8fbaf75eefff6fe,fffbf7fbeeefff7f,fccfefefedbff3bd,7ef7ff7ffef9d5ff,fffdef7bfffeffaf,dd9dfefffffbff"
     "ef,fffefebfdfcbffef,bbf5dfffff3ffffb,ffffddfffff6def7,f7dfbfffeefffffb,ebfdbfb3ffddd1ef,fffdf7f3ebffbbff,ff3df"
     "fdff7fdeffe,afffbffeffbffdbf,f3ffeffffffeff5f,ffbeefffff7fff4e,7efffdfff5d7b3ff,7fbfffbff3fadf3e,ffb0fbff7ffff"
     "fff,bfffdf3ff7fffbff,7eeffffebfeefff7,fbf7fffff3ffe6b7,f797ffffbffd7fff,f7b7fe7febdfffbf,fdfff9fff7e37fff,fdf7"
     "7eee6be6fedb,ffbcffbf5dfefbbf,dffebd77be3ffcfb,fffffaefefbb61ff,ffcfffeafa7deff7,bffbdf7ffff651ef,febff7efefdf"
     "fce7,efbffefffbaee5fb,7eee5f7befdfddbf,f7fffeff7ebfdfdf,ff7fbbfafffebffd,7feadffbfffffbff,feefff6fefb466f7,fff"
     "efdced7febffe,77ffd6f67fdff7df,ef7dbff7f77f9eef,d739fb7efbebbfff,3fffbefe7fe7fff7,ffef7effedffebdf,efef6efffff"
     "f66ff,fffbff7ffff7dfff,dfdfd7ffff777ebf,dffffbbdfdfdfbf7,fff7ffdff7ff7faf,ffbbf7bf7d7ffffe,e9ff63fff6defeff,f9"
     "b3eebf7fc7b3df,f7b5cfed7f6eefdf,f5beeeffffae9fff,f7ff5ffbffeefbff,fffefffddfbf7f7f,fbeffffbff5ffaf7,efbfef5bfb"
     "ff7fdf,5efefef7ffdff1bf,fffffffefedbcfff,fefffffff5ebfdf6,bdffffa7febf7b7f,f5ffeaf5ff7e9fdf,d6eeefdfffdffeff,b"
     "fffffdbfeffefbf,f8ffdefffe7bfffb,ffcffb6fbbbeef7d,ffb73ffefbf77dff,edf7fffff3f7f5ee,fffebaefbed5dfbf,f57fea7f9"
     "1efff9c,efa2dff3dffbb9fb,f6dffb7fbbfafffb,fddfedffddfff52d,77db7ffff7ff9597,afefbce7b7dffdff,efb7ffffff5db7df,"
     "8efbe7b7ffaffdef,ee5b5efffebf6ffd,6fff9ff7fffffffe,fadffbdffdfeffff,f7e5ffff7fbfedf7,fbcfffffefeff7fe,fe6fbff9"
     "f7fffbf7,f7fafd7fee5bebdf,fbfebdebffd79ff7,ffff3a6afffdddff,ffffeffefeefffe7,37fffff9dffbfbff,df8eeacfefc79ffe"
     ",7fdfff3af6bdffaf,fffde7beffffff76,ffbdbfef7deedf7b,fadf76e7eece7fff,dfbf7dfbbfffbfcb,cff79bffeff777ad,fbf9cd7"
     "f5bffff77,fffd3f7dfbfffff7,fffefbbbffcbfbef,f7fff77fdff3df6b,b7fbfbffffbffffe,ffbfffbee3f1b3fe,cfff7fff3fffc9f"
     "f,ffafbf6ffffebeff,7ffefeafeffb7ff7,ffb7f7ffcffeffff,e6fff0ebfafdf6f3,e7fddfff777fdffc,df7fdf7fefffaffd,dfdcfe"
     "fff6ffef77,f7ff7defbfffffbf,afdeefffffe79dff,fbffef373fedeff7,ebbef75ffdefffdf,b8dd7ffffeffffff,fffefed59affff"
     "d9,efcfa7f9fffbddb7,ee77e7ffdfedffde,df7b7bfd3777f7ff,cfff5e7bff73ffb7,f9feffafecedffdf,f73bfdfffebf4fff,ffde5"
     "f5fdffbdfff,ffffddc5ffff7aff,7f6fefbbdf75ffff,fcdffffeff7adfdf,ffffd57bfff7efdf,bbe8ff7fff7ff7ff,ffd7bffbfafef"
     "7ff,fffffffadfffff7e,777ffbf6fdf7ff7b,ff3ffffddd5ffd1f,fbf9dfff77fdbdfe,cfbfeffdbfffedff,adf4fffffdff7df7,efcd"
     "ffffebdeb9af,fdfb3f7a7f7dfb2d,efff3fffbb58f7ef,d7bbefdf39ffb7ff,fb97ffffbeb7ff7d,d7befbfedfddfbfe,7ffffbfebddf"
     "f9e7,feee7fffffff5ff9,edefdffeff7efed5,fadbf3eefbfefebd,f6bcebbddfeda6bd,4eff77f77fdbde77,a7ff575dffffbfbf,fff"
     "bb2fdffff7fdf,f3ffebe8bffbeebe,fed7ff7bfef37ef8,fff9bfbfa7efbf7f,ff5fe7fddfffff7f,b5fff65bff5fffef,3effffffdde"
     "ffef7,bfffe7e9e9ff77ee,fb6efff73ffbfff3,7ddfc7beffbefbdf,77ff7e7f8ffeff7e,fb2fefdffffdff7a,fb7bdf36afedb7df,fd"
     "dfffeff3ffefbf,fefaeff3dbfffff7,fc5ef99ffeffff2f,bbff5fff7ebff7ff,65bffd7bffb7fdff,6fe73fffd5fff42f,6f9dff1e74"
     "dfbfff,9ffb9dbbbfbffff3,d8f737fffd7efff7,e7fbebfdf7bffdff,fd6adedbdff7ddde,5cdfb6b6efdf7fba,9fdf5f7ffffef8ff,f"
     "b7ebdfbb37f7f3b,efc7a5ffffbfe67f,fff9bffbffff77ff,ff9b7fadf6fdd4fc,d3fdffff7ef65df,d4fe77ff8feebfdf,bdffd7f79d"
     "eebf3d,fd798e7ff7fffafe,b97fdf793ffb6fff,7bf5ffffbaf6fdaf,7febddbebf77fbeb,5cffff33ffdfbfdb,f7f5dceef5dbe5ff,f"
     "7fa5ffe7fb7fdbf,7fdf9f7575efdff7,e4ffbfff5f57bf5b,deffcffeda5fbb7e,f5ffbff8e7ffd7df,eedaffd6bffdfffc,adffbf77c"
     "bebfeff,6dbff7fe3bffdbff,efcf57bdfdf8b7fe,fd62ecb6bb1ff7ff,754b9fbbfcbfbf7f,ff72f5ffffefdf7b,ffff16d7b7d7bcdd,"
     "ef77ab76f7bfbfbd,4eef7fef76e77dff,b5f3fff3f7f23fff,fff7ffb7ffefcffd,8bebfbfebffaff9c,fedf7f79ffffffbf,fff7def5"
     "ef7fed93,bfdef7e7bed7ffe6,bff0fdffefd9f7cd,facfabcf1b2def7b,fdcfe9cf512efffb,5ffabfcbffee737,fdb965bfffbbfeaf,"
     "bc5ffff7fff3afdf,fefddbfebfc66adf,ed7fdb7fbfb9befd,f9ffbffff2dfbf7d,5dffbfa6f077bfaf,e473feddffedd3f9,759f9878"
     "bf6ffdeb,ecb9e7ebab8ab7bf,3fc3fbd4ad8eecbf,fbe79619d833cfbf,dbfffb6cacdb5f8f,cebdffbff8bb3e47,bfbab27b36ef4bfb"
     ",5bdd17ff9fffeff4,bd77eef1fefcdfdd,7b3fbdfc37ff4ffd,eadaf7eaafeffbd7,3f6f95fbfabff5f5,f6fecde6e7dbf485,f77bf8d"
     "55dfbfef1,f7fffafeaf6ad7fc,ee6fff2ddfbbefbb,533bceabfa9ad3de,addddb76abfffbeb,f7e4fbbdff55eebf,f7ef2b7ff99abd4"
     "f,4ad3ff6dd31fd7ed,dfbf9e7f4fbd7ff9,adfedffeff279ee7,fe8befdb4c6f7bf9,baeded6b7fff98ff,bfdeddcef4f79ff6,75fefb"
     "dcfccaeffc,7f5f9f9dfedb5b97,76767bedb76fd8eb,cfdd1fdff076bdd9,5fc8c7eddffffcfb,5c7917eff7a5bfff,b37bfdffd86ffb"
     "3b,77fdc6ffbfd7ffbf,dd7dfefefe771f7f,6cffee7dbeebe62f,b82bff76dfebf6f3,b76b9fe957dadf39,be6bbd5ff77db375,7e78b"
     "6e3f4c5dc31,79defecffabdaefb,bfdef86efdf83777,a5bdf64cffbbfbbf,f7ffaff77cebbc8b,afc37547f3f4b7c3,1dff47e7b67d8"
     "f14,bbf2af2c76eb7d2b,a977a73fabb7def6,5aeddb7c7a7ffb4f,d4085fd6ca77bccf,e9f5bfe97f13d9db,9ff959fe974efed7,9fcc"
     "dff7ef7fa7d7,e209e6b257fc66de,746efd37bb6fb2ff,5cc75ff1635ffbf5,db76bfa75feffb6f,f8fb66fee3d8fd66,f46fffe3f813"
     "cff5,7f5abbfecd25ffda,86ea6bf7f3edd7ce,6fa7ffff9ab74df2,23ef23da73c1fcec,579db7e9ec7fa7f2,7e2b97d3d5fdedcf,8d7"
     "f95bfdcd67ae3,37ebf1e2bc4eef2e,f7d74a7fbed435fe,745dc828e3bb0673,1cd7ebb0c73179ff,eefdb6c826c3d273,dd671caefb7"
     "57f6e,1d23cc816cb16f5d,f3c1ffd3477d0f3d,cdedbd7ef7b06f57,75bcdaef55ff3f06,17edb229f6d7fa6c,6dede4956aff7afc,6d"
     "59ecb462afdd23,9bdd6d57ad6d8bfd,5b5ee9ef8d7e952e,790e4e4fc69fa7fe,a9fdd3bee957b77e,d1efff566fe16cf7,5a2af2bf73"
     "1de966,aeadf424685ddf2c,ff25fbbffa5ff3cd,d7f771f7fd647c56,ffb67ffa8d5d896c,179ec3b3ff8e8fbf,94f3ab9b57bffbac,d"
     "de4b355ddbbbeb2,731d61bea5eebc26,fbf3ffcff968fff7,92eef7f3b945af7c,6de8c97ffb31afd9,c0b93a547efdefe6,dd34fd605"
     "36799b7,7f3fb66cf8cb72fe,a2bd6bf79dfcf0e3,5ef99eae77be2136,a932703fe530f7fb,c2f8f8abbfef5987,4ba4e1bf1ff7f798,"
     "b5fd3f9e66f2c4c8,6f4a863bfaeaca3d,3f86bf7f3ff1dbad,45961ee4343efdde,b2154df15ae71f54,fe73dd3baf73f7f4,92da4c81"
     "bffd5bf,9d7af24bdb2efb6b,8ee35497913f5511,7aa5f57c88695bfe,71d999cfbcb88c73,1f7ee7a393e47e1f,c5abb8d367c2a155,"
     "b4ff4f59bdb9f4fb,f37d091b349dbcba,c719bd72065bb6d6,e9f7edc038e3566e,62f2228459055ffb,f2f39e137d534755,a1e3070e"
     "e91a176b,fdb9efe867de0312,fdf427efe2e6a9e7,58fff5b87dcb3e04,3c147c29cd029348,d35f78d5bcd12d6d,75cfc68ad5e08a75"
     ",dfd57b06f3f72e1d,58da221d9acc3fb,a6fe1af76be9bc01,7c1a337146cc1f0f,7bf3ffcea39a3f9c,22ad85bb24fe176c,94a20916"
     "3cb1f151,a16de2aedd2b383a,e73db6b107fbafdf,10e9ef107959bdbd,bab647c2423e728,a26547d026e556ab,b2d9bb5c48e31bd2,"
     "6a570cb4904a8217,e3f7d90ef2d711b2,d6b49ce37d3cdc7e,acfbd7f9fbf3a9d2,530f9236ec589823,c6d68a3a9a2fcfb7,c6e3707d"
     "4b76bbb,fde78317829d8c8d,3bf827856dc817d8,3c2807f97918271a,420c02f45d4e1e79,2d652f743b9a396c,fced8cdd9cc2f297,"
     "4a638460fecc34e7,22262e0ca7f59b6c,812294a9ba864894,48f01f282451b89c,c154d7f236d9d965,42b4b6be722f78a4,24ce9baa"
     "8630d503,e6bc8423483cc6ca,19646cc55a1d9c31,97155f2f0443bef4,520d03763e3080e4,3bda9fe0b99a906f,5c76c6717fe106f,"
     "f8d18f44301aa07d,42e923c1befb6823,cf1eb76967820952,48536c03380f41e,f1433f4a80cb616e,8a4ce880ca839048,4f9108cc2"
     "698436c,33d29e1502aa8882,1017145d0e841d13,3808c4a1e674c583,c1c040069730a08e,c3d7270789a10d9e,21283e8324339021,"
     "350b25822081c035,42822a481096640e,f2f950c204ebc416,d0aca04ffe0d0940,8413b090c4232201,a012a219018a0d19,e1260dc6"
     "65e9cd4e,6d3d45e0a8aa698,860254200557dee4,4e4214155ab0a844,b0b8ebc380270e1f,1125c9625101698,1e2829836f523042,9"
     "4e41fc76736610,98184f6a4b09dc2,18465524ae582a03,6040f54b479d2cb,e90e44a259016547,b01914348d480ae4,2f85a2a0a513"
     "7,4e339ce161194194,3654bc2e20ce559a,9a0c1b2140366090,308004665850905,14300c7c0413d92,41e04520204994,c180611d84"
     "01266e,8970016b305b9035,1130d34e1687a014,24026871c86076a1,128c090426261dcc,ba14201b3d588182,471140110a0fc9e2,2"
     "04d9dc86190c6fb,a014dc0013027c04,406cf0a35140003a,808012b4d5960a41,4180f20013e808f6,232804d6847c7606,9f6016b9d"
     "8a1a412,2600055885002284,108028114812060d,1801a4a53200438,d0348210888462c5,40436a0ba8900339,40c4820100c01,c071"
     "24481ae0b2b0,82116115c8060a19,c818842b00004,4dc601100206a082,984070608c000f6,210425c426012900,388309c4110c074,"
     "1325049650a0824,6a04759c0a29140,12ab380114647123,a0a80101cd890089,81700212dbae911,121a88914608412,bd1e04420580"
     "c65d,61ea802000000028,10622609062d0020,8404c12620a92001,109922088e011861,400c025048280000,d04918440170402c,808"
     "8c2582408284,ea43b0db0544c82,6c6c888001040100,22a95004ad158080,a01001010b99905,8808084100c68028,13531013e40812"
     ",480902904ce4400a,3456056642a10015,850091004305904c,40800700891805,424c084200030261,13187a9183044903,840014081"
     "12841c8,70183d4a9c214,e15542cb04800e14,2012004402920,da7000590500308c,54250a3488810119,860b04002064a344,2020a9"
     "0108030208,124004011905001,2802801022012222,462a00a424c10,18000a3802000004,742c8826085404,245010beb0d20209,400"
     "0320c4a011210,428401008a80824,b28241c020d8268,4100010000428406,3582280082400c,20000106c08460,40031c3703200008,"
     "3a89002000000104,28240120180003,411124198000010,4408044142d8062,240428261980be1,2001400993082110,3004b28101100"
     ",84b000281044162,604b22209380681,9052909720812020,2003080010c20050,921d100800281185,90c8840888080f91,150008508"
     "0048840,84054008000000c,2182c0104420,108a40000001002,9840084330040020,90008018d40400,140a810c2028650,110134010"
     "2000484,110a020000910224,216362006200200,1109c48801501210,22004810241c0600,1800021720860019,12010900802902,244"
     "8000030224a01,140001000005000,4900400108440480,332030380200e10,6002020001008021,811218a112041014,528008000800e"
     "40,c60c0800a4110110,2100200210040,8304018010000400,180800028500240,8680840014258a90,6100044400082720,e00054008"
     "8086500,674c6da1900041,10818000a2802481,680024004080884a,100001000000000,8024220585,800001108144044,4001019350"
     "010104,100a001000200008,10a0218000000202,2010428006088,80002040048010,4100020105440,8002004000000000,500100040"
     "01800,1000004000400400,200110850102400,2000202008080800,4082000200004008,3801000c0000000a,80104100400,48008020"
     "20080,110020083001000,48000800800040,8402810040818500,2200108000080401,10000004020040c,8040000041005040,142010"
     "000410,520400000000,200010018010000,10040804831a008c,20500b04400822,300000050000004,1010600000090500,100000040"
     "10081,88000000220000,43021444,20800000000000,888400000800060,3000002c04000008,2000040418140000,400071100008c04"
     ",7000000000080,200400000441860,80000000100010,4200080100000200,1080400000000000,44004000104200,90814800008,100"
     "0110048081008,200000200008,48002,102408800808000,1019000000010009,20008000021,20000000040020,900002000010,1000"
     "000000000008,0,800,0,0,0,40,0,0,400,0,0,8001000000000,0,200000000,400000000000080,1000000,200000000000,0,80400"
     "00,10000000000,200000000,0,0,0,0,0,0,0,0,0,0 check=97ca9e598120bb5f end"},
    {"small buffer", 0xb002020b0c930b77U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=146 stream=1 lengths=f74ed303bdbde35b plan taken=2 digest"
     "=f1ef43028c133d73 world_size=4 tail=drop accumulate=2 worst_first=1 planner=2 padded budget=200 window from=71"
     "57 to=11367 first_step=144 held=53187a9fae2aabea slides=1500 seen=ffffeffffffffffe,fffffffbffffffff,ffffffffff"
     "ffffff,ffffffffefffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,dfdbffffffffffbf,ffffffdeffdffffe,f"
     "ffdffffffffffff,fdffffffbfffffbf,fffffffffffffbff,ffffffffffffdff7,fffffdffffffffff,fffffffffff7dfff,ffffffff7"
     "fffffff,bedf7fbdfffbffff,ff7ffffffffffbff,feffffffdf7fbffb,fedff5ffffffffef,ffbfbfe77fffffff,fdbef6feffdf733f,"
     "8fffff7ffffbffdf,fcffafebb7fffeff,577fddffffffffff,fd7fddbd7bffffff,beffffeafeeff77d,ffcded7df77fcef6,83fd3fff"
     "9fdfffdd,7ae6d3d9f777dfff,ffc7fbdbf1fbf21e,a37de6fb15d2bfb7,ffbeeefffd77ffef,ffbdf9d66a7e2fcf,77ef6cde57cff4df"
     ",5fb05f4dfa73daca,dbdb7fbfff595bfd,febbbfcad699fefb,7dfc4f7c17d49fab,7daa597f7bff491d,abef7fdaf7dfb95b,765ba5a"
     "cb92913e6,ef0a2a9b7c7ba6b9,6e80b3bfff65b4cb,d66cea460165fbc6,7b4a9e4d93d5f438,9ad16b40629cadc1,4a3cfa5d83399f5"
     "6,bc88c940428a998,9641494dc008529b,20e0420d149006e9,6240948247ba0822,1110125100440a91,4bd8000020008a20,5200000"
     "481018081,54000004c40,1091480040100080,211005000000,80a3000600008014,820000014810000,c442102200000004,40002c00"
     "0c040440,a80000004000000,200,0,0 check=8cf183bd79fa041b end"},
    {"packed stream", 0x20d54f93787ead81U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=192 stream=1 lengths=f32cedcca3f7d03b plan taken=73 diges"
     "t=d4e597c407c087b2 sampler=packing world_size=8 planner=2 total budget=16384 window to=35029 first_step=119 he"
     "ld=a6f68b832cc71895 slides=20000 seen=62cc728db8a9ebf0,46b9fe54bc638650,ac9d7b6197fbcfcd,651abb36f2acf57,90bf4"
     "edf6a35ceff,35c5891bdc405e83,fb558f79e0163ee3,46ee5087a75f375f,d72054022ef3db01,b2b9facf494f6828,ab7abe972c4f7"
     "210,bdbedde1bacf7bf4,57dcc9299585d619,4b4bae7b6dfeab40,ddcba7f38cf7a183,3a723fd36b9d4b35,3ff8df1c9d1ffb2,612f9"
     "ccd6356bd8f,bfbb7d2b23fb8cbb,6c844c08239b899e,595df59ebb5fefa7,8a37c7994fad3ed0,cacf01dafab91dbd,769603bb5a850"
     "f23,82885f4f0792cd7e,fe757cff214eac73,2be57564f1e9f440,fbfb320a3f3ca46f,d13d4f7837f09931,f31c7c1e8aabff9a,94d9"
     "33970fe05507,fb5f70d8803c9ec8,bfea460c49fe843e,bc57dc3e3efe8724,82ab2656237af36b,3331125a973f1f67,42ded1e3ba62"
     "d1ff,533bc1459452fbcf,533f53a9aadd37f6,f04c5168cdb3ab58,f6d2fc688a2ff74b,f89bd6387e44ea58,97fc7b66a88d5fe9,60d"
     "ba62ec86195c1,1acff52fbdfe1498,ee9cbaf79f26c647,f7b2b3bd191f675d,cd90c2adc0dd85e4,4c8f666cf034472f,56e9e8f3c63"
     "97622,503d73673723174b,3651e9f2d4457517,c4d51ce89f77f377,473072b7ce1f94c0,2de3105f76cad8c0,c6d19ba61996f32f,79"
     "cf283f2de8abb5,4be0d72149fc66d3,43d0ab68b6bb8dfd,7f940b6ded9f8739,d494d44cd20ea80f,3139ae9136d9c770,d0d72bfc6b"
     "548de6,a771bf664e7e9453,e6588d926b6fb582,a373c61ceeb9f96d,dcf42f8590cf6fd2,e9bdf559e26e304f,5be3acd91f50f926,4"
     "07765dab02c70d6,efcf935df1f89a7a,af83640e4a88dc21,d521bbed8b5d3a88,854bb3357976d6fc,d454d814e9214355,9e4f3a9c6"
     "44c4d69,9b4baf66b06457c2,e02516dc37033810,8f3da310dec6ed17,80c0f54033c59f8,5d7a0d5b2f3cf22c,6fea9289e4462f89,a"
     "328bc903a073f70,434233293d74b6e6,f55c55bfb57cfcfb,bac8dffe05c6cbc6,6f3b62a9eecbb7e3,fcae59785bb462be,15a0c5140"
     "e715f06,e485a86a6c602cb5,1489e5fa426fded2,696ce9a26e8414f2,2a4d32ac4e317f5a,5f6e6261c5ff31cf,ee7a4d5bad8f4578,"
     "2052d27393fe1bd0,5a4dcdf2f7e89c9c,f8fd5e0030bb8f99,f4f7b0a269cb7d06,7b5ce6eb166d7336,b6c42cf816b0f6d8,253a1a3b"
     "cc2acbd5,2dd6b8d98d6aa228,deb65d22e0047704,e2cbe03b37caefa5,7fe154f7e4b7f4f8,71b11b8cd5fa2cd7,187be00155075641"
     ",da7161fbfe4539a5,5ff84a56497a6ed4,dac98e270fe0267d,517ffefea9732723,4f680a0ec1a9708a,83b025b3a9f7c934,3d2b71f"
     "e0fe12621,484597e73a8f237f,6215f1eea2f4a8b6,e754bc4abe418169,74163201396a9b3d,1eb4ad8caef4042a,2fdec5da229b987"
     "b,492f152553cff12d,958cf45cdf89f9ca,ebbf12d4ccd195d6,1176246e137d66f6,dd396b43a682e6f3,9ca0dde37400e993,af06d0"
     "fe1d9153b7,5df9e9c08571b963,d3e15fbb80a355db,799e4b0faf58eab5,dd1b74dcf6442a9b,77d72168f30c481f,ebdea1b9cc95e3"
     "ff,eb0b95e1c735e998,28ff40e2760af3de,8e9989a255632b9f,5bed9eeb2be676f0,c07a1d3d753b0c87,bb4f32bb8b1ab7b4,aa811"
     "a966b44615d,bfece9511816968,d0db14df682a18f0,b4c604882f7917cd,5f1c3c2608b38d4f,7aebe7a7dc4b82c9,9bbb9a589406d8"
     "dc,86aa1ee3bd12696f,191757fd8eeb8f2b,114bbcb74332cec7,2414b709576a3e94,39e209647ef76ac,383547463f1f4c70,7b4eb5"
     "402284bbb3,ae0cc3422a3f7775,c2b753fa22664cab,e02e1e79315bcf92,f4e902b3779700fc,8a84edf5c397e11a,afcbfad063a6ff"
     "88,eda740a426622bc,374262ef1fef6f26,f3f5da5354c520c8,667d7645bfbd437d,2759b8335e8c6a7d,e1af48aef2691597,896e99"
     "cf6ff52d2e,156c2b078314133,834fad476e92542a,df01aec675cea3f3,f9608603bf2cb51e,4b7bfa5a5ef3e5d5,f653ef34fa7e973"
     "e,a56585a6030a5dfe,bb6c4ef6de83ac11,7bfba5edad8b011c,49d75b162b99e09a,bdcdd37986862a46,cfccda770fff9b1d,674d51"
     "9c3708c7d2,4d5b8bbe6afe7a05,9857021ebbe46864,f44870da4cb534dd,9fd2be7e73d65757,b941c79bb8392e21,631b0647b9969d"
     "d1,b384967c178f5d0f,f5b1278addc4f9d3,825c51df01353d7,cdd7a1de110e2042,c763dc32e556892f,d56364b450ffb751,28f5a9"
     "7fbc1ad280,f0e0ed77822f5bc9,45fea96e303469c1,c44ce547357e254a,6a0f36bc4ce718fe,eb884715f45808b4,74789202675d5e"
     "83,effcf4f4bbe480df,cef2273b18bc3ec1,44cf11cc92f87ab,5dee38f2c8a98dba,dc23bd0a39a280b7,e6d1e28c729f634a,e09ddf"
     "b6f7a01dd4,2414aff724258a04,6c24fb588b1f2f88,49c1da717d6f22d8,bc7f7d3b9cb989c,8007bd3a168a8e31,16554e94af15158"
     "f,e09bf17d3bb0ab9c,f6e740345f82347c,5c5ad5ef8257e5a3,f39b99e424f913ae,5b3f5d30144e8256,61a2db4f783f9c22,a6bf8e"
     "fddf8bbc30,2d86b578577122f7,2f15eed59fdcd184,adf000ffd8b95d4e,d7734685da01d44b,45bfc9f43dffb463,fd5555b35cb660"
     "98,822def138118c52,b4c2c49b18822ca1,67e4a526d1bc41e5,945872f47a4fbc54,36a5b70fee99266f,93572798be7737e8,f0fbe7"
     "f53f50dd3f,68b85537a60adea5,cbbe93890361511d,66f5ea575f20e6ae,5fac08d4f26ac46e,abf7f2e1654c03b4,f87a552aa75e3d"
     "17,b6117e34911f35bf,e0f4a0f82e51f7ae,b1474934ced39125,fceeb628c12d7ab5,9955902674a3b62e,93d0ae31e7447954,52dee"
     "819cbfd07cf,544cbc49fe8b54fc,db60bb297baedfff,eebd853d615c0e29,881f39b7cf13ce85,ffcb0de862f046bf,17e653f856c02"
     "4b6,6c053b72a74ae1bd,a05c57a553fb7471,c6f8bd2d3ca96fda,a1f29f37ee876fbe,a4bee52c538f76a1,d94e361155c4ed0a,c492"
     "b75e2f71f23a,d187bace086dbb36,fef6fcfcf6f5b04e,ed139b7f3c3edc19,fabe670397f9c821,88b5a8378ee768d0,9f40cf32f922"
     "c408,465081e76fab586b,177b7fd4f06d78f8,40137cf23c2966ff,c274255d17b45a93,2f6f173a93b8f47e,a50ac51baa597fa3,b71"
     "4e9f2f56d50f0,d702e21ac7671537,88e94bf2374b89f6,5f7c9dfee47b4f34,1a1dd9626d179297,3b42fb386edd829c,59b6ec2b404"
     "ae47,5d48a92cbae71bdc,639dadeef8f8bfb9,6de2d048bbebbbef,c5b1ed322be669c5,22befe7b377ad516,ad244e2a59e07214,c33"
     "cf81d5015e334,ab05dac43ee15dba,7e79af9c87f4b2d1,4921a0fffbf8acf1,7979246fb5c8f83f,9f3db91b90f57e0b,b87528e5be5"
     "4f07b,12e5c02212169d08,510798d364e7cb4b,52d4c6ed50b258f2,b4165ad7c68c7b71,46f9e45bce8d9fbd,fe0bf172f53b29fb,ea"
     "9aa167e8f9ea06,1cc3d7cdd66f1348,9d79a82f467b7be9,f1de23bfbf88d7de,de52661a56267a88,71770515007ca695,f642b3cadb"
     "41837,b50d7aadb1248d60,7384e3831712e8c2,b17f3493bb50636d,c35e653cc7ddc9f3,c920f72f0ace592e,c27889969065edbb,b1"
     "6ec719dac8707f,1daf7fa921083d12,ca2dc1184786e236,6d624384cef0d460,260852435eff2418,32d7ca93d7784bf2,e3ae28005c"
     "9e9bcd,eb2afb6a54a7495e,5a37ab6dee64d3f1,f338635f2b080b4e,1c47a229788db90a,34927ad15bb8a07c,e703917b00e25a18,a"
     "d2258837e3e4258,7d8c8077330ea327,fdd2d7c8630cbea8,cf0398b1e7f6d416,709b85f71ac0fc16,f71f9cab75436009,4770633bc"
     "39f4ebe,7d77d6addcf181e3,489dc7e2b7caa233,a53fdc4baff5acd9,974f74c68bdb57c2,c1f1007f6df4592e,d2229c1019615ed3,"
     "2e453c7cb57105c4,1abcad883b6022c,1358f501d11c4313,b8703d41ca161887,96ba8595ec180b32,2b0809d05c023f15,dc0acd0ae"
     "1a18f8c,fd30e199e5cf7d69,ab9000b75d9b4b01,808080f527384fcf,4c53084d88a978a2,a05a3e223ec47588,6cfa402b2b10c3a6,"
     "19ce1b1aa2f00e95,cebc64c1a636b326,d1b870802584f0f9,99b0129e2a14dd09,504c462fbd906d7c,c6e359dd83c4913a,324e115b"
     "fd37943,c78f81b97debe6d0,be08e53cbe0a8ca5,38a93d2159028828,ecb60346e688a784,448c8e3ddfdd8941,331d2f0502066570,"
     "69ca8b261da3e33c,22cc6bf2a8610761,a7c8d2c1d4ac81a,3826b8c95c344abe,8339518838c97cea,197c4a3519250879,bbe4be482"
     "26e8c27,4e0bb8021aa602a8,640294843086fc15,55d3b3924a207087,5234c7040965888d,106670c10c4805d0,a3175874333333e2,"
     "95610d513a4507c,1a0f09ebd94e17e4,86c3e160770105b9,92d06524f1469a08,504290258154a31f,8d032402d1310190,3923c1915"
     "e4650b,70eee821cda88143,409151825cf1b01,782e04b108d85608,158346c71ad6f98e,83fc5a801bae3342,3a048fc120020e83,68"
     "ea0787f03628aa,7c8658ac0620370f,3505452871020389,c81110c38c31b411,b0c41cac3f080302,30fd707b238599e0,8f95540575"
     "c0e09,4dbc748d228298c0,f8049121801f8166,9711e40282661200,453010cab3048308,169e48506850f718,a222c20e21b45122,50"
     "c3c30496200238,602b03040cc10230,ad699d5632cd4df6,6a2c2070313a475,6039187c0a666188,166531073686d86c,3080a018a02"
     "160b1,8053c61a800079c6,5000264782253fee,2df591056543890c,a2032236628540d0,90d8514920093c1d,3a47480a4c170488,55"
     "32cbc030c81201,1533036000ba2384,ad280686d41bdb48,3a1000a03019b48b,18342028f8d0300a,1884058d8842c23f,8880210047"
     "30382,61e1602f20475b2,3c8602a948615884,2210944831400288,4060c05c48c12a02,c082004180412961,96b8005100816100,bcb"
     "7b8014ae3a16c,648180a204bd9822,9008c404a0da149,82260a5a0491368,30296284804808d8,70108165cabc8c40,4884f8090c9ef"
     "182,1200900316724409,50a41291036e140e,8c1200e424640372,4e41428301080220,8007181701082913,c0860480e1b80484,4504"
     "420220200813,51a1a012825419,c060026894cb1801,8013038840230181,56207272c3c34528,2d000c882190b84,1194c4c2500bc56"
     "7,c1885a40aa02dc10,71800211551044ed,4a0189882100c040,88278e9ed18a1,8001022032180100,8109020105202f0c,582014904"
     "204a021,b5041b013b014000,8a0ad10080c02094,420003101848501c,60402460c401041,c35c0c30030aa000,8000001010100230,d"
     "8b580020e82326,1160084002411921,344133800804105,82240149441c8191,8505921500044100,8844b04500a010b4,a41e31026b0"
     "044e8,40018642810a42c1,21080008220448,1802a100023cf04,8083910110b00208,1212a2130000220,c04841648415e489,c09209"
     "0031000120,8045441e0010030,4541049120004e1,4201200601d1008,2000288802448328,3b10848804210812,1022422800000012,"
     "9201001080004188,1848810012116400,2004053203a80000,100920248032820,2300900a1120010,81000304c01,b09400128600930"
     "8,2000000080024,c208410818034410,2c000c08402a0,80080442940200,1000211201c00444,480100300100,d222802112000150,d"
     "200201020410,800020280000100,a008200000100181,40010018000,824200202040060,8010100030294000,14210081ca0820,2480"
     "0054820410,4083040a50001043,4109a1000110400,2401800002420805,81000000020402,4600108020200000,2000020044020002,"
     "822002008400025,200100000a000030,816030000000000,22b000000003001,80000032008000,a020000405002020,2200100200500"
     "000,80000001020002,418400148024011,1008000080220800,40a0001058400000,4002008006000,60000000000,1000040002808,c"
     "000000002000000,200000402100000,100080008000,8600020400204008,100000000000,900810402400000,1041000000003000,46"
     "00040045,402040004000040,400180108080,208800128000,6000000000041000,200004000000084,4008004000000800,80000020,"
     "4000000000010020,400000040000040,101000000000040,2,200000000000000,0,88000000000,8000000000000000,0,0,0,0 chec"
     "k=976ccfd2ab4079e5 end"},
    {"stream of pairs", 0x6c4cc58d347c90b6U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=483 stream=1 axes=2 lengths=8c3185ae961a8809 plan taken=8"
     "0 digest=7dfe3d41d3ca5ef0 world_size=2 planner=2 cost budget=200 answers=b314284f5bd13133 window from=8 to=200"
     "06 first_step=403 held=78c848ed9044f262 slides=8000 answers=4caf93666e46a788 seen=fdefedbac57effde,b203ff7fffb"
     "e5eff,ea3d7fe77fffeffb,edff6dbffc7ef7ff,3bd7f3f6dfffbfff,b5aca7fffff8ffbd,6edbfe9fff37ffbe,7fcbf76e7fdffeff,ad"
     "fff9fef7ff1ffe,fbd3df7f7f7fffbf,dfdffbdcffffffdf,f9b5fefad5dc5ddf,fdd9ef9e3dfb7ebb,bffdfffffbbe7ff,fffbeeffeef"
     "dffbb,f5ffafe6fe5336ab,fbffdfbdb4fffbff,9cfbff17f7fd7bfc,ffeffe72ffffddff,feffdcbfbffef4fe,fddbfffff5db6bd5,ff"
     "f7f7fedfeeece6,afbffdffff6f6def,a1ffb77e7e8abbe9,7fffffd6ffb1b7ee,b5db6beffafdfedf,f7bfadbfedfbfdff,ffffbfdfff"
     "ebdeff,fd7fffffbffffdf5,fe3b72edfcbffb99,9b7defd9ff9abf5c,bd473b3d794f7ee7,bdef7efdffadffff,df9de4fde1bd7fdf,e"
     "fefffffd7ffdee7,fefdff5fefe9bfbf,5fdd383efefd7e73,f17a7dff7cfd1fdb,5fc7fbff7b7edfec,efffffbfefff9fcd,fffe9f3bf"
     "fb7ebbf,c5fe59ff7fbfdfd7,fffc6c95f3afffff,effeff9efad7957d,f7ddff3efb7ffbff,fefef2dbffff7efd,7b7f7ffffdde6f9f,"
     "f77fe5bfff7dfca,7f7afe7ff7fddafd,f5f7fda9ffbdffbf,f5fefbdff7c7eddf,da971fbfdff5dffe,beebdb7fcbbfffff,9f87fbfff"
     "77dbaff,5fffeffffbfe76ff,debbd3ffdefffdf6,6fcfdbdcfedf7efb,7b7ffebf6f5f7f5f,ffff8bbfcef7f77e,ffbff7f67d7fcead,"
     "bfeabfbf57f6fff5,7decd6ffdffb7dfa,4fffedffddf7fdff,edfbfffd7ffdff76,ffffddeefdffffbf,ed3ff77eef5f9f77,3bf55fdb"
     "bfae7dff,1dfebfbe3bfebfbb,affeffdfbffbdfdf,6b7f3d7ffdc57ff0,fefffffff95f7f7f,bfbfffcffbbfdbff,f7cfcffffe5ffbd1"
     ",dff5fffa3eb7f4ff,bfffe77f73ff2ffb,f5dced6e87bddee1,befff3fddf4bbfff,fdffff7dffeffb6a,ff6fdf52ffff73fb,cdedfdb"
     "ffeff6bff,7f72ed97bb1f3ffb,ffd97dbffffebfed,dfe3fd9f6ffdd5df,e3fecedffffdfa7c,f56ff6b3ffefdffe,ffffbfe2bffefff"
     "a,dfd7f69ffde679ef,effdfddff7fffaee,b6fd67fd7ff7d7b6,7dff9bdff891ef3f,fffb3cd7b6c92eaf,d7dfffbd7dda7fcf,7dff7e"
     "efed7dfffe,d7e5f7b7fe7fffa9,d396e6fffdff32fe,affbff5f2afcffdf,fbfb7fbffefef3e7,b54ff67f8e9ddaee,b87ddfd7fdc9d7"
     "bb,efeff7ebebbee2d2,e7fffadbffe5d5fb,9fda6dffff7f7878,7d2bb7dfd7f77bed,afbffff75affa3ff,fffbf7f72edfd7c4,2f7ff"
     "ee7eebbeff4,efff7bffbf7c5bbf,ecdffdfffdeb7ab7,7f4edbdfd6dc77fd,cfbf27b5f5ffedf7,bee3fdd6b4df7fff,bffbefde77fc9"
     "7f7,fffffddfffb6ffdf,e5cbfcec7ffffaf7,ffef6fe7ffebbbfd,75fdd57ffffd6fdf,9cfb9e9cffbbef9f,b1ddf5527dffb7cf,dfff"
     "bbfffae6bafe,f7d6efb5f9cdebb7,fe4dbfeef792bf5f,fcfffff5d7aedece,f677ffeee737bf37,7fffffffbf7eff7b,7bfbffcb1fef"
     "ff5f,fff87fd7aee666df,37bfbfa9fbf7ffec,f3dfbd6d7f63ffff,eb7fbffcefffdf73,b7bdffeefbeefdff,f6f95eedf3fdbffd,f75"
     "ebbff39396fbe,7bfbfbfd738fefff,ff7d957f9e7d7f7f,56defef7efc77fb6,72d7f33bfded7bff,6d9f7c7fe1ee57bb,d5db7efffff"
     "f5f5e,f1ab9371bff4fafe,5fffe6ebff17ff7,ffb6fefd7ef5df7d,7f7bb1bdfb56b9ff,56aaef3c93f233a3,fecfbff6ecdebbf4,db3"
     "bf9f9f3eaffcb,db5ffb7e6d79ef7e,f73f9bbbebff7ef7,fffefefbff7fdfed,77fffdafb9dbafbc,7fbdfd73fef7feff,6fced6fd29d"
     "fbbb7,fb7f7fcfdb5657bc,fffa7ffafffc7def,a7bdf6eb7e7de61f,f7cafee2f77ac7c9,ffcfb8fd77ed3597,cea73ffecef97dfb,f8"
     "bb7ba9df1f95e6,9fbebfb783fe91ef,ff7f7bfad8e5ffff,e4ee6ffe6e3f3a35,b39fe056fe7b52fc,b8aed37faff6f3af,ef4decc28f"
     "0fb77d,7ffffdddcc7bd3eb,747c4d2ffebae7fb,f6f51ddaedcbc6de,e23233bfaae17ff6,f786ed6b37ddee72,e11ff3beeede7d79,1"
     "5a4c1df91fceaef,9cedefee3feabfe6,7f7b397c72fb6796,22fffdbf7f7ffff9,ea5f5c7feb8b1f96,1fffd8cfe257c1ff,eb5edd4fd"
     "7d8a8ef,d7cf96fd0f63f3de,917f79cbef63cacb,6b5faa4f7ffbe859,5cbc376dfcbaecdd,e99eff23ebff6dfd,b7fdec576d387e4c,"
     "c9ff7776ead6da9e,ffd3f6b26cf73fbf,aaeee3faf0f9f7bb,dea9bffb7bf44e3e,1e1f5ff75df95f5e,4750fbbd43ecd9ff,6bb43ed2"
     "aaede7bd,8c5eba5febf9eb7e,1b6df44f2fd5c249,f97e87cd7dffdc7c,5afb39aebea74be9,86459c6256f89ff5,e6ff9956cc5d1662"
     ",37d33c515c74bdae,9bd9f2d5a3d8aa48,87b5c7bbd0df757e,ec7b157cd2be2348,33c8eaff16071f37,9d7c7e2dfc88e46c,5473c17"
     "c9afc7c3c,74e62ad707c36a19,bdab1c4a99c66eaf,7fc257ebde2283fa,bf4bf67ade6f7974,3d695fbdb7539e55,5cf0bf329014ca3"
     "5,7d0776ac1f2ea8e5,d0eeeed48d7646bd,51f3eabc07318d5b,a6d28142cd200a74,96093f4bda4898dc,17e56d008b91cf01,802041"
     "d204422d87,da94f58f444e6f8f,fe94d61fe676dd1f,735c95093438ac27,9d40f556beda288f,c05fbc8bc70a3cc8,2a391e0eb027b9"
     "0f,45536f9154fa326,1bf23b11d428624c,a05f3c4180b27461,729078e6446a6ae8,18a46e0a15e7d7fc,9070f6cf3998af21,7c542c"
     "47e1186e38,2e4aa1846d79d4c1,980f4e1f63418268,d4a066fe0762cc26,2393801ea2a92c30,472a808acde79133,249642c82b8999"
     "b7,333c07e6e15c87b2,4fa4929f4c69193,5d63afd112b1d0de,68978504a809e5c2,a93aa4485f62d2b6,32dc4562110dc096,5b40f0"
     "78c1b755e2,71021105a3b0004d,80548024c84213f,5099f12765394411,4442464691441034,1c381031f84c8e18,10ce8028a0042de"
     "b,8b51c5ed8d08a931,c0405a58c2702156,60841509618905c,a8111a58b0c1850,d2c7cdc7a11307b0,1c2a025115492508,b490a00d"
     "62454081,8953ba22990059c9,290f281a6a988,4091141869d14301,10528247210050e9,3fc4090024d12441,8c00000083cc0171,4c"
     "898c11e325ee7,2103c014060000a,1a20801400b401,5002d1338501b381,45b0080c255462c3,10448849ad50a1,52110f20152001a,"
     "30c8940112404024,a08b58498014008,f809046032040948,4134804102500042,b658000000f4434,a0004304008775,102020402124"
     "00,2120008040001181,1000a0241181088,9210004420007000,89a11d4008918540,9024200200011061,424130110da8800,4800868"
     "044020,c6000501b5d048,880804498402560,1590c2344000206c,2b1a0008640000,2214008000a091,800100041000003,e82081003"
     "0238040,101254a9000c00,1d11000280208084,1422022040200241,c00a910000400001,5024000000194000,700800002122,100903"
     "100401040,1030100020058024,8800000000001080,2000000920102060,208110000284,48000028402,1104000000000020,8000100"
     "00000001,20000000,10080000002,8008000000000000,28,c000000000320,800000000,81000000000,10000000001a00,80000,0 c"
     "heck=59b67e691d5ec5f3 end"},
    {"shaped stream", 0x6effe1883465b4b8U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=308 stream=1 lengths=3b26fd00d3ccc722 plan taken=63 diges"
     "t=8efa4ef9c6903266 world_size=2 length_multiple=64 max_shapes=8 planner=2 padded budget=32768 window from=7539"
     " to=20098 first_step=245 held=9f750ea3206a8f9e slides=8000 seen=fdffffff7ffffefe,fffffffffeffffbd,fbffdffffff7"
     "bf7d,ff7ffffeffffffff,ffffffffbf7fffff,feffffffffffffff,fffdffffbfbffffd,ffffffffffbfffff,efffffffffffffff,eff"
     "fffffff7fffef,fffeff7fffffffff,6df5ffffff7effbd,fdffdfffffffffff,fffffff1df7fffff,7ffdedffffbeffff,bfffeffffff"
     "fff9f,dfffbfffeefebbd7,ffffff7ffbf77bdf,effffffffffffffe,ffbfffffdffff7ff,f7fbffbffffffebf,fffffffffefff7ff,ff"
     "77ffe7dff7dfff,f7ffff9efffefdff,ffffff6fffdffbbb,7ff7fdffffff7fff,ffbdfef7fbfb7fee,dfffeffffffb71ee,fffffdfff7"
     "eebff7,fe77fdaff7fdefff,effeffffffffbfff,fedff7ffeffdffbf,fddfff99bfffffff,ff4ffbdfbffddffd,fffffffffff6fdff,f"
     "fffffeffef5bfff,efdefffdff5bfbdf,dfff7baefef7ff9f,fc5fbffdef77fbff,bff3d7ff7fef7ffc,fef2fefadf5fff7f,ff6d3fffd"
     "fbafbbe,fffddfeffdfedfb7,feffbffffbfffffb,f7ff7ff7f6bf5fff,dffb5fbbfdf77fff,ea7e7d7ffb57ffef,e6fbedeffffffafb,"
     "7b5be96bfbfafefb,dfff77f7d6efeede,f9f3fb7e36dd7ff6,5bf7dbdfbfeff6fe,57f766f8f57dfffe,774e907600d7f91d,732f9469"
     "c6f17fcf,fed370de8ff67c9c,e7e4d661e799071f,8e1676add99f75f6,e8e50b493afddd94,832cdf63013d9f1a,86c99ac22a9c29de"
     ",2dafb24f92f69cb5,729088dfabe4bf8a,9090b3346d5d89f5,f5ad582e4f4e559c,cff060f8b069910,431ce301a4084b0b,d7651a30"
     "f840c208,229181690d414216,13481908dc914dfb,6369a15a36b21a,6ab82b4b5bf142c4,3c40b1352011ef20,ecfa1fa4633009ca,c"
     "16a89922e0ded66,19c88967c80c9adf,5349006c38521810,ea8c4208aa2e3042,6379513484c45064,28412db06441372a,bf0ca0ba1"
     "0262240,660f639cead1bbb,144c4040447e1a40,c8480e90122c3053,928036dd584,2a1685308d363,1084d00091a20f20,8831a0008"
     "4e0214,dc24c44608a1a00,19044e0062820022,60c32c8808700060,129a8641a6a300a0,8195402220038200,60202440a45629b5,80"
     "b144422032006c,60807898821949,e1243040062cad4f,4203a822a8600a08,2900300260aa02d4,480a1b1a00154008,60c4920a0280"
     "a11d,88892102400800a,5ca96000000124b0,60140b000180a45,1060080008141202,308820008828402,502800080044,10000,8920"
     "0601004300,1109020140c40c,980040004002008,108002101400808,2842080062001000,400210010a404800,22080080600004,200"
     "000200000000,2040000000000205,180000002081040,400040200000,10000080000040,810000002,8000040002004,412010a00000"
     "000,2000000040000080,800c041000000,1000040,200024a01,4080100202000040,80804000000,0,86008000000000a0,8082a0010"
     "022000,1000000002800080,4000400040880800,21800000000000,90000250000000,8800840000000000,2000820c0060000,200900"
     "508008201,200000008100000,820030010,202000000000,1000400000094,100008120000,4040010020010000,2000100000200,400"
     "a000000084000,60000000200000,2001000008,4000000000040,100000000004,2000000280,12800021000,200000008c10400,3640"
     "0801002,2a0280,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0 shape rows=6 "
     "lengths=4864 shape rows=17 lengths=1856 shape rows=26 lengths=1216 shape rows=8 lengths=4032 shape rows=12 len"
     "gths=2688 shape rows=46 lengths=704 shape rows=102 lengths=320 shape rows=1 lengths=32768 check=c88fba654df8f4"
     "9f end"},
    {"shard", 0x74b55570a5d3d5eeU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=1500 stream=1 lengths=e5b65888c42eff96 plan taken=69 dige"
     "st=774c6bb4ab09864b seed=5 sharded=1 planner=2 padded budget=200 window from=2 to=10526 first_step=1431 held=e"
     "35f220100bda3e0 slides=6000 seen=fe7ea756ae1427d4,7bb6e754e584a9ff,67642babd7329a1a,bc1437d7eb2a11d5,af33d2af4"
     "28dddef,52b3e4efde6f449d,def72739b87c2a5b,aadf83c8aa7c2deb,c3bdfa62beccaedf,7a2d965171e6ce3d,dd689ef7a37f0d37,"
     "d6fde27fb50310e6,f7ba755ffda2c475,ab8dd7652b73f1bb,fdec5aff37ef6f6e,8c3de6e7f7ef6edf,693f7be5a37f1fe0,7fe3fad7"
     "9b837fa5,ff7d6a4ffa7a36bf,23cef5cbe735f43b,577efe78d3fd3ff7,fe9cdde7bf37d67f,51b270dd46f69bc6,f95d95ab8d3afa9d"
     ",f2edf749d769d6d5,2a31ffdeeb7ca692,5ba837ca266d8784,9612f3bec5fd243e,2b37b9d31b61d946,6abbef72f9dd8676,8951ce7"
     "4f1daaf06,61d2177d1afdd3fb,fe3ca7d63f4f6be5,fc6f56a67be759f2,c3e9912c8e77af34,52bea55bbefb2378,b46dfab15d1d3ee"
     "f,eefbef66c7e3eef4,bb4977fdcdfb57ca,9f00b75b6ab3598b,c4e74fb243b97d37,b0d3c26afedae374,8366569c6dbd2e9b,62c77f"
     "faa3ba7fc9,f4606f0d957ed5f8,e29e311f3df1f337,bd776a23cc88d244,54b8f195f524229f,ef3ed4fb41bee1eb,9dbcc84269fbc9"
     "ef,8556670f31d12ffa,3fdc59b594c7f4f3,72c178296e679f50,496e7fbb2d6f6c6f,fb97899da4171601,4bfe0e97263f046e,3e573"
     "fcf8ef2896a,3ffd36483cdb8545,ece79c410d6df5e2,3d187621a4edd78a,5d042ae34c61bf93,4b894fbf2374feab,4c76f42effdac"
     "61f,50b5e8c6d79ca18b,1a3a2f7c5192fff1,8dda9d1bf912d99b,3f4b2df6fbb9b373,4843dc4772fb77fc,24363cc35fcb964d,2dd5"
     "b7041feff456,c72e811952c5c959,ede48e8502abd4c8,5f1dcbbf05eaadf4,2b44688f4244dc3,c14859fae28cfeb3,3c480723bae89"
     "4e0,dedff0ad75a506c,93b6a78db7dc9710,ab91c6253b252c52,7dcc0a49ccfd11bc,9d5e82a424bdacab,8b14e55591c26c5e,27731"
     "7f8b787de89,b7c1be95cc31a38a,7174168efe77e985,6b6e047308820a89,6bd2238c55cd12a0,44bf045d89f334d6,560646dc2a2fd"
     "1fd,80fc9f50209974c2,795a741ef90e73e8,8e60fd1e2116c1d,7f7b91dee44f0b19,51ace47ab923f864,992dbb71b3b51967,7daf1"
     "bbc8444af5e,59e755260979419b,af5c0104fe3d7481,c40685aaab08ace1,30b7d9d840246f62,2bb4928f89ec826f,2232ee0fc8c46"
     "4de,bb01d1da6247bd9d,40746419b476b18,2b1d6f04845f5319,4471986991742dbc,c8708ca010cc0096,1b7a4686201aa588,cb6e2"
     "2513462c00,83d0a3497481750,91e6cbc32301e8c6,2d6680d6c8d6e151,9d68534a19106156,2c8e8308a920fc4a,1684a43108b50b0"
     "0,221e00b75143d640,7084c44832560568,4149502471a0b142,844470648d648751,6082b524d3010142,12053b847180c46,5489122"
     "078c04813,3200380880285157,3c2d2c037434808f,30364441a7008168,c22440322060082c,1480794caa488048,a010a04a4018040"
     "0,a811168b21518004,4524c21cc008c024,12104482090404d2,40840000102,2c05c6201440019,1080a20041880044,108412696824"
     "11b,50011088104020a4,4420481862000,4008000500822281,1008c4c001080,4081080220001901,160010030a0041,200102012242"
     "024,10000006c0002001,4028008024010000,2c00200010004080,1000100040a00000,10000400040040,10106000002,24180000000"
     "1042,102902a000000001,44000000004500,10040000,200000104a10,24088180040100a,200800000000010,1000400000020,10440"
     ",80000000000c0,103002000000,40000080000000,140000004000000,2002000000000,200000000000,1080000000000,0 check=5c"
     "e1a3aad978274e end"},
    {"packed shard", 0x403745ae3a06f9fbU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=1500 stream=1 lengths=9c2bde52ec429251 plan taken=264 dig"
     "est=c40b0b2572d676d7 sampler=packing seed=5 accumulate=2 sharded=1 planner=2 total budget=16384 window to=6000"
     " first_step=1236 held=9c2bde52ec429251 slides=6000 check=a9d2c70da711a07b end"},
    {"fair updates", 0xc04be963dba73baaU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=188 samples=40000 lengths=8bb8054d35096ed8 plan taken=132"
     " digest=7bfaf69012e99643 world_size=5 seed=1 accumulate=4 planner=2 padded budget=100 plan taken=56 digest=78f"
     "9b98783649d82 world_size=4 accumulate=4 planner=2 padded budget=100 check=efed5d9cff0e9e47 end"},
    {"row time", 0x2aea210fdecff0b9U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=20 samples=20000 lengths=f138f571297a6310 plan taken=20 d"
     "igest=f6875b5b83e6a897 world_size=8 accumulate=2 planner=2 padded budget=200 rows quadratic=30 overhead=1 chec"
     "k=207a2db82200cb87 end"},
    {"own order", 0x6a12a4b8dd140d62U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=78 samples=20000 lengths=eb66aeb5efd5d17b plan taken=78 d"
     "igest=1e269f3b5820db16 sampler=custom world_size=8 seed=4 planner=2 padded budget=200 check=5fdd6fa7c28cda53 e"
     "nd"},
    {"packing two budgets", 0x942c2b530d990629U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=70 samples=20000 axes=2 lengths=81a4367781ad6763 plan tak"
     "en=70 digest=7028f89416bc2996 sampler=packing world_size=8 planner=2 total budget=200 axis=0 total budget=500 "
     "axis=1 check=b716688933e83774 end"},
    {"partition", 0x49581afb3a45f78fU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=139 samples=30000 lengths=162aeb79c6ff0968 plan taken=100"
     " digest=696968a40e0d2d62 world_size=9 seed=1 planner=2 padded budget=200 plan taken=39 digest=4c0d02cd283c93dd"
     " world_size=8 planner=2 padded budget=200 check=572200f303833212 end"},
    {"partition by step", 0x1fc46498a8874bcdU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=72 samples=30000 lengths=bff6a6805c5263cb plan taken=72 d"
     "igest=76d9349e63ac9b8 world_size=4 accumulate=2 planner=2 partition_by=step padded budget=200 check=fd9654ec4b"
     "4e5232 end"},
    {"proportions", 0x7b3e7fa799336627U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=131 samples=30000 lengths=45e496472b88a505 plan taken=96 "
     "digest=7069f18185d55d2f world_size=9 seed=1 planner=2 proportions=30=5,31=1,32=1 padded budget=200 plan taken="
     "35 digest=c7c61f54d093437e world_size=8 planner=2 proportions=30=2,31=1,32=1 padded budget=200 check=621027b94"
     "a70a609 end"},
    {"proportions by length", 0xeaf17ffc9d7b5d06U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=31 samples=30000 lengths=2d34e2a18d863ae plan taken=31 di"
     "gest=5ff4e3f2eb09c220 world_size=8 planner=2 proportions=30=1,31=1,32=2 proportions_by=length padded budget=20"
     "0 check=ce2271d61aa92b60 end"},
    {"many copies", 0xd87f86bff1af7ed4U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=237 samples=2000 lengths=b074465cd9cf7ced plan taken=237 "
     "digest=e0d1c06e62a00659 world_size=4 planner=2 temperature=100 epoch_samples=30000 padded budget=200 check=a54"
     "4eb741832e6e8 end"},
    {"mixed shapes", 0xcb171e16f9075cf6U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=97 samples=20000 lengths=a196af83a94aa20b plan taken=97 d"
     "igest=a27f0970274e4286 world_size=4 max_shapes=8 planner=2 temperature=3 padded budget=32768 check=25665040dee"
     "ac5d0 end"},
    {"padded global batches", 0x5be20ae993cf8b44U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=53 samples=10000 lengths=d5f6309ae116f965 plan taken=38 d"
     "igest=ed22f3f1eadf873d world_size=5 seed=1 planner=2 update_samples=500 padded budget=100 plan taken=15 digest"
     "=f7f480be7edf3436 world_size=4 planner=2 update_samples=500 padded budget=100 check=aa93b3ba2a0b3002 end"},
    {"packed global batches", 0xf2a0d405171542d6U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=38 samples=10000 lengths=2efd7071a1728dd plan taken=38 di"
     "gest=1a2fad85e94d49ca sampler=packing world_size=8 tail=drop planner=2 update_samples=512 total budget=16384 c"
     "heck=7268a250fb834b7e end"},
    {"tight buffer", 0xd139236fa160fc69U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=8 stream=1 lengths=c879522fa75d106 plan taken=2 digest=70"
     "13f9921fa0583d world_size=8 planner=2 padded budget=1000 window from=128 to=22852 opens=1 first_step=6 held=5a"
     "552dc9da3d62d1 slides=5000 seen=fffffffffffffffe,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffff"
     "ffffff,ffffffffffffffbf,ffffffffffffffff,ffffffffffffffff,fffff7ffffffffff,ffffffffffffffff,ffffffffffffffff,f"
     "fffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffff"
     "fffffff,fffffffbffffffff,f7ffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffff7fffffffffff,"
     "ffffffffffffffff,ffffffffffffffff,ffffffffffefffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffff"
     "ffffffff,ffffffffffffffff,fffbffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffff7ffffff,ffffffffffffffff"
     ",ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffdfffffffffff,ffffffffffffffff,ffffffffffffffff,fffbfff"
     "fffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffeffffffffffff"
     "f,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffdffffffff,ffffffffffffffff,ffffff"
     "ffffffffff,ffffffffffffffff,ffffffffffffffff,fffffff7ffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffff"
     "ff,ffffffefffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffffffffffe,ffffffffffffffff,fffff"
     "fffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffffffdffff,ffffffffffffffff,ffffffffffffffff,ffffffffff7ff"
     "fff,ffffffffffffffff,ffffffefffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffff"
     "ffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffff7fff,ffffffffffff"
     "ffff,ffffffffffffffff,ffffffffffffffff,fefffffffffffbff,ffdfffffffffffff,ffffffffffffffff,ffffffffffffffff,fff"
     "fffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffffff"
     "fffff,ffffffedffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,fffffffffffffbff,ffffffffffffffff,ff"
     "ffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffff"
     "ffffff,ffffffffffffffff,ffffffffffffffff,fff7ffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,f"
     "fffffffefffffff,fffffbffffffffff,ffffffffefffffff,ffffff7fffffffff,fffffffffffff7ff,ffffffffffffffff,fffffffff"
     "fffffff,ffffffffffffffff,fffffdffffffffff,ffffffffffffffff,ffffffffffffffff,bfffffffffffffff,ffffffffffffffff,"
     "ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffff"
     "ffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff,ffffffffffffffff"
     ",fffffffffffbffff,fffffffffffdfbff,fffffbffffffffff,fffffffffffffff7,fffffffff7ffffff,fbffffffffffffff,fbfffff"
     "ff6dfffff,ffffefffffefffff,fbffffffffffffff,fffbfffdffdffffd,ffff7fffffffffff,ffffffffffff7fff,fffffbfffefffff"
     "f,f7bfffffffffffeb,ffffffffffffffff,ffffffefbfffffff,dffffffffffffdff,7fffffeffbffffdf,7fffffffffffffff,fffbbf"
     "fffeffffef,ffffffffd7ffffef,fbfeefff7ffdffef,ffffffffbfffffff,fffffffffbffffff,ffffffffffffffff,ffffffffffffff"
     "ff,ffffffffdfffffff,ffffffffffffffff,fffffffffffffffe,fffffbffffbbffff,bfffffffffffffff,ffafdfdbffffffff,effff"
     "fffbbffffff,9fffffffffffdfdf,ffffffffffff7ffb,fffffffffffffff3,fffffffffdfffff7,ffeffffffbffffff,fffffffffffbf"
     "fff,bfffffffffffffff,7fffffffffffffff,ffffff7ffffefebf,fffffffffffffff3,ffffff7ffffffff7,bfbfffffffffefff,dffb"
     "ffffffffffff,fffffffffffff7df,fffbffffffffffff,fffefeffffffffff,fffffffff5ffffff,ffefffffffffffff,ffffffffffff"
     "ffff,fdffb7fef7dfffdf,7fffefffffffffff,fffffffffffffffe,fff7fdf7fffff7ff,7ff7ffffffffffff,7ffffffffff7fbff,bff"
     "fffef7fffffff,fffffffdfffffdfe,ffffefffffffffbf,ffffffffffffffff,ffdfffffffffffff,ffffffffbffff9ff,fffffffffff"
     "ffffd,f7ffefff7ffff7ff,7ffffdffffffbfcf,ffffffff7fffffbf,ffffffefffffffff,ffffffffffbbffff,ffeffbffbfffffef,ff"
     "fffdffffffffff,fdffcfffffffffff,fffeffffff7fdfff,feffdfffffffffff,ff9bdfffffffffff,fff7ffffffdfffff,ffefffffff"
     "ffffff,fffffffbff7fffff,ffffffeffffff7ff,ffffffbdffffbefd,ffffffffffffffff,bfffeffffff7ffff,fffffffffdfbfdff,f"
     "dbfffffff7fffff,7df7fffffffbffff,fefffadfffffffff,ffbfffdfffffefff,fffffffffffedff7,fffff7ffffbfdfff,fffffffff"
     "ffeffff,ffffffeff7ffffff,ffdf3fffffffffff,fe7ffffbfffffdff,eeffffbffffbf7ff,fdfffff7f7ff7ffd,efedffff7fffffff,"
     "fdfffffffddfffff,ffffffffffffffff,ffffffdf7fffffff,ffffbbffffffffff,fffffffefff7fbff,fffdfffffffdfbff,ffdfffff"
     "ffffffef,fffff7fffffffbff,ffffffffdfffffff,ffffffefff7fffff,ffffffffffb7fffb,fffffdfff3ffffff,fffefeffffbfffff"
     ",fbd6ff7fffffffef,ffff7fffffffffff,fbe3ffffdfffffff,fffffbeff7dfffff,ffffffffffffffff,dffffffffffffdbf,dffffff"
     "effffffff,ffffbffffeffffdf,ffdffbfefff6ff7f,ffffffffffffefff,ffffffff7fdeffff,ffeffffffffff7ff,fffbeffffffff7b"
     "7,ffffbffffdeffbff,ffeeefffffffffff,ffffdffeffffffff,ffffefffffffffff,ffffffffffffffff,fffffffffffbff7f,ffffff"
     "ffffffffef,bfffdffffffffffc,ffffbd9dffffdfff,fffffdfbffffffff,fffffffffffffeff,fffdfffbbfffffff,1fbfff6fff,0,0"
     ",0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"
     ",0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0 check=3293bb84104f3430 end"},
    {"stream of fair updates", 0x3a48e408447d1899U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=204 stream=1 lengths=159317189f408850 plan taken=76 diges"
     "t=d28b354524cf242f world_size=4 accumulate=4 planner=2 padded budget=100 window from=4 to=35160 first_step=128"
     " held=18d88fb4df721b19 slides=20000 seen=3ddb8d0c756fa74a,d6a72553f7fae3ff,38dddff21bf2ef60,f8cabff31bde9a3b,f"
     "517d634eddbf7ff,9ee1e5d9ac5f567b,f5027ffefe4576df,4f1dbf469cda9ffe,e2eeb6fbf2b727b1,f7af79f7cfcfd9eb,8bf394d9f"
     "73c5717,499e530bead579ca,3113b3ecbe2d9fa9,5b4f5be4f9eff43e,5d727eeeadc82af5,352198bbe07dad76,b97ce746755f3a7b,"
     "d8282f3a9fbd1d6a,b924fcbcfd7f24cb,6bc5e5ceb339efb9,ddc84db29be6c847,7b3a3af4f6dcb0ba,9e4fd5f213f5b456,ebddfbfd"
     "e2772e6d,f5e1faabcff0fa6b,eecf62fece2f4eb1,72d7ffbc76b7cfef,e4c7ffbfcca7bde7,7e97d3fff5ed93fa,87cd6fd96db563cb"
     ",c7eab4e291bb6aa8,ff3cd9bdde5e5555,b1ff67cf8d8d8a87,48c55f4cbfd9ef54,f11137e39e6170b3,6fbb9252ffebedab,95bbcd6"
     "927b5ff98,b17f35e3e9f7aaf0,2ce9a1dfe7dfc8e9,36fac725ff3643ee,75b9d837414d730b,79f7f3f5c9ebdcdd,fbcdc27b6b19f0d"
     "1,523b89aaa65ff7cd,ecf1fa54fa1cfeab,f9f33d1bca286eec,766dd79b68faee56,23f67e4de929d9ef,1f15fa6ed6f93f29,47f2ad"
     "d36f774783,956def94bc9ee365,dad07d09a932d333,f4bef2cff4f7530d,d11f3ad1deeeb8df,cabf07d97bedfc95,f2dff3af6abd03"
     "2c,5bc9b57bcc66ba77,e17decaa34de9737,5d9f9ae709f36fa,2b57cfff2be1bbff,af86b6fa08cf7187,5fd3b7bbfbbb5cd7,f7dfcf"
     "e4fccab2b3,d1fc4cf1d4e7aded,e3b97fb7f7b8ae47,779f83bdcfb0b39d,e96777d9e87fd3ed,d76bfbff3277fbbb,9d24feda08dea0"
     "65,f326abd721fbff93,b6e2acaff558f960,e968d7d8ffe0f779,fcb136dbd17eec5b,797653e74f48597e,1f66fc6bfe1a7d27,5cb1d"
     "e5ab2cb1d98,75dedf8ffeb2638c,574ab8f549767a3f,e66bffbf557bf9e3,d9bbd9a61b8cf6af,fd97d77abfe7b755,a9277a9b9e7ef"
     "c76,ee94968355b6dff3,b96ca84d3efdd47e,2db45eed52ccbcbb,9797ebfafffff5ed,edfeafb9f5ee3fef,14e7bd22776eefeb,109c"
     "fff9167f6dec,71b9fd78b82aecbc,aa39fecc165cbe38,bd15b0f85677555a,d2fb26517c720e6e,fdfb39de91d3fbb3,f51ea2dd1fa5"
     "75f7,ef8ffd22d1946ccb,c67bf35182bf57e8,14b893eada741fea,94fc5fae7cbcfb09,47f5037d8f36dd1e,18c88e929f3ded3d,27f"
     "9e02761a77ce9,ce8b7621f7f7fd71,e995de742aa18ce5,f5a2f0b5d86f9fa7,bfdfbd4d17e4fdbf,c13422ee754b9376,91ee3e56ffa"
     "90839,4f61b5708507ff59,b7470a78ff85259e,b8b06c71f3e53dfd,ff96b9abbecbed0e,fda1a60dea9cb549,615bee5cb3be812a,1f"
     "e6935d7fe7ed7e,83e2e5b5035f6afb,56f7393b9e2f79fb,c96769db79bff6ea,2f9bf7a290c7bc2b,d864b5987bc59755,42cf645730"
     "bf3e0e,f6372b39d89abefa,48672bcc773576e6,adba3960791b9bbb,91ff3f67951a44fe,72eb4656a21cfc7e,93dd3bfd1af061d6,4"
     "5684fcfadb6443e,1cfc8dcafffaec25,bfff0a9ef4ef8407,e057bd75e779efe3,bd7eadbd743edd4e,ca4eed85a7c93e5f,f6e855b9e"
     "a98620f,ccffffbf18781ee9,5e951f9e7e7b51c8,96deb452fb66fc02,54eef03cf6679f2a,6d3a7e7ef4aaff0c,ddccfee5622e434f,"
     "2beafa47397f35e7,e0a2c44eaecfaf4f,f765f5ffa9e61df5,1a639b75bb2dbddc,2ad71473dbf737cb,6984745ad12e23e,5d1b95e76"
     "4f9cdbb,1daf39ec13576cc8,4fabb3f75db54f0c,f27122ef82589afc,268ff6347a4e5c24,91841819fcd9aaf5,fe52f3e42df0bddd,"
     "ae6fe5c26eeb9b6b,7769e4a9c2399bb0,1624febb85d97779,39d83b169d54945a,b7eedef92d95d39f,b762c7beb4c34f61,a9b2468d"
     "82987ab,e5dbe8e8d779dd47,ef9d9779b6595ede,500fd974df6ba21f,d9e77dfe974b745f,bfcbd5355af5f8d9,d5fbcb46ffed095f,"
     "d4d2f210d6023c0b,b5fd65ee1a331929,f7613e6ed3dbbd8b,1eec4b99cb2df775,aced26806e3a41d6,84ef4fe7ff6dc665,875f4f7e"
     "b3a2e7e3,ad5c289cb1bc6ddb,fad16787d1cfd416,2c6e6515a1b6ea5b,87b89926fd0637c3,7bf17752c2b78538,c6af0fca0a84ad29"
     ",665d492bcbf07b88,46f2b5b939ce4c64,3e76fdce3bbe83b5,f348a85a6255e3ae,2375c117cee5fe57,f9426c1af98420ad,bbe35da"
     "d5ea8dfd1,2fbed3a412e68550,dbe7e5fed8da4c78,9fee3051a47227ef,469efe4606ef1337,9bb96b684e4eb218,3d47177fe19a2e3"
     "7,4e952cdd1c57bb6e,b1fa48333c4c017e,aefbe9931ee357bd,17a6886a8a7bf8bd,39aa24efc638669,59f50863ba0ed393,ee45b6f"
     "4ee4b322d,374ed6877f64cf3a,fd35a89cefde583,bc6b37328df3e218,77a1d619e0e9099d,7ae05b6b7409834e,d785b73113ee976b"
     ",e48a7096dc5c78d1,bbbf0f29e3f1454b,cb5bfe0edc3ee909,9b6fb8f575e8a668,ddce5a5bcdfdff4d,aa4de3e543b43f7e,511d97a"
     "6c5b25fce,39c89f6c3c95522d,d29f95fbcd1cf56b,d5401b972a7176cc,3cd7e78dccc754c7,1c95dbc09bf37abf,600b31df4110e4b"
     "5,5b3dc9183e789f87,68aaceda468b9ea8,f9e9aec66e4f36dd,fe9b535fbce89b0c,7bd0afb15673dea6,af165fb646b8d361,d56eae"
     "f88772aace,570eb90f9c21d3fb,315ab5c9fb3a712e,3cd8c1b1ac25a569,a5004ef4e72667a4,e6a140f78fa7b9f0,999d7463f16c7d"
     "88,9e33bfae68dec1b3,6664f7ef3824bfce,77b9b9ee458efff0,a9c1ccf7ee5ccc1b,4f3f5eaf9cf1b578,1ada5fb1c9fd5cbc,dc2ad"
     "e9169a133c6,7b0c97f63973cdf8,1a79bc2fb547e84f,778dfeed8ba24e63,c8bbd69c8dd7d698,ac2f8808ac933e04,412155b30d7a5"
     "ea1,d1e20fdd268d7a13,ec386f1bf3f7c48b,10ea6e1788ae8ffa,d26f4f7f70e92bcf,ecf7d2e27d1456c4,7ac4d11b5e574e29,ff92"
     "9fbd867aa926,3769f971c9da5bba,29e1ca832ecab3d5,6d89a9dfb93d7812,4b8bd2b65bbe924f,2e9b9aa6db882d8b,80072860f488"
     "a955,efb95136da4cafe8,b49d50b34ecc562e,e4da847f5dad303b,cf9ead4f7e99a9e9,86edeafc534d4fce,1480e956d17ac684,f10"
     "25432f03baa31,2276b2ac65f787cd,681aa8ba7d9a595,f5322c75134c3a68,885fa74b50d9ceea,cbec77c7e74c8bf0,59bc47cd526e"
     "bced,648b0c417ac184e5,429911987790ec57,db3cdcaedc703d19,544a5cf0d3125fd4,66ad621b48bf3afd,d8dd1cca5af87264,acb"
     "2b44578e0ab30,5de9709f285c6372,dfc7f14619d0728e,c5586e96c7f52015,bdef9c99e7d0ce49,3eb05cdcc5a859bb,d9177753131"
     "24e6c,7674c07177b4ddc2,f23e34d7b5952c36,174a16b3f22ebf5,955915ee7ed68d07,e16aafb09d6b9b36,786d8fcb0206564a,e7c"
     "1466ebfaa46df,63a47bde9f85f9ae,c38fdff019d56fcf,57c19fe9b25b9f22,5146c1224258943e,f95e63058aa2b606,f157a5eb692"
     "d0571,96a11ff4ec5d7d45,7951a172c03ccd5f,fa4ac507b56b291b,2dfd5e4361bea60,2ca7b370ff24cd02,e03997f829312a34,28a"
     "de4a3409e09c1,f219294e3efee86f,1af8b1285639153f,58dde835d761815,730979705edeecd5,1b111cb7a17e4105,f5d43f16ea11"
     "32e1,43214d225bdf7c05,6ce9039229b426b1,1c2d8ce60380c5df,6d726108ef2adf67,29b683e2e8e986c7,142322ab592a573f,d7d"
     "573f2437fd310,43a0776f9b1fc4a3,3b8a4d324b1d90da,e6e04161f834418c,41c0ec8c19cf947b,cfe649b15b152ecf,22dd3eaee83"
     "633ca,364caf4c77434c38,a3c6ac038163841d,e556c7af97c93407,3a3f3f2aa76238c2,2dffaba2706659d6,a64c8891bd46193,5cc"
     "b7feb506dbd02,42fffb8501e976c9,406a020416f21c47,928c1cee87e5d89f,1f41e5aa8a44e942,514034efb621d9ce,b27c0f3100f"
     "08226,61fa908a14b0ef64,f8e4018f57da3acf,8a78447c0c2b140b,fa2c8c9a261bf102,3f2b940954346150,2eda15d25002919e,21"
     "7581c810034e07,330f09a6573920f5,9c2f388e01963090,8588723336a3676a,38c276893924dbcc,10629481ce602b73,43160a2bbd"
     "784638,a8c57d824874ed50,89818a3b814888c1,d550a33db895836c,243418a25d8c18ad,4e00d8e3823f123,5a41343d4682c37a,a3"
     "20f731ef3ab10c,1ce4ae4071b080f5,4a1ee40b4a70519d,600f508c302a580,c6a0639321e86adc,82e09224c9b0021,4a2ae08cf080"
     "c487,91a84786e9194d4f,c2a73b1c96a41945,82da159802930586,5400a4cd0c494511,3417a91003f9e0e8,b464a75a6d44220c,9d8"
     "28800636a5e45,40f402a493632efa,aa066840fe39013,4006103cb6c01888,305cb04181c280f1,20106d0501c9ae04,e504627e7b8c"
     "817,10e8070c018050,10a60d7040e4f114,e904005c8814a042,892202c028009109,448b0884251e9976,718866a4222402bc,cc202a"
     "509008827b,8807f303228800c6,e1482f1d0ad1007,f93480c4b7011130,84c64312888a0419,7b26c22703140058,1a7e0a081405403"
     "6,b2e4093897884200,98a4e010b8494984,682050bd55778e68,c00069d0ab824316,42dd48ca028a3342,60805400aa002,2209a4302"
     "1480418,3a415982caa78a7,44a4416208021a02,4113284e4c904e7c,89e18941240f401,2974130850010921,787a1d08a0eaf1c8,e4"
     "02760262380008,2010c0a403002122,4c08318140286c83,2980018807009881,52e24584442c601a,6060041524062319,1191040298"
     "a01d08,1004308004b80420,c0c440b2e00b96,51480001036203a4,108e03a04c880809,48586a0ac6d44010,ca000005d2086d0e,485"
     "182caa355411,4912000044690981,62311819c2102cb,12220002060a0020,90104c2c28292008,3a8031c2045080b4,3082c4a80c00f"
     "412,a804adac34010009,4600101ec0609048,8600298209604404,9c15040887c00480,460ab22d16000018,c21078417060e830,92c0"
     "4408021020,c110030004405238,84006200f9c00010,64025aba23330046,6000408484891a22,4010c9404730280,9848490604200f2"
     "0,18006400004000,b143c40140502001,4000810003022416,d400000110b00400,4096080822697120,82005804082b608,e004601c0"
     "1440042,10c0610c04502818,202c208082100081,3b606e11888ae300,40048003002c540,1440c0a1010b0200,230a440000d02a0,41"
     "80800c804e256,60820d380ad2208,88ad2090208c2000,61910403330008d,10400b801908b324,1250020712004a24,6a10015022840"
     "460,a241114045411008,8a0500220500601,81002a3060018062,82440194400000,600110c000001a04,8000060020050200,2881800"
     "158000008,8800504043048000,4881c801030a0481,28c0020026000020,4a0041408001048,2898040800120a1d,28011100c0022000"
     ",4812400000650001,414b40c100040904,101010a6423008,8500011004808000,18404201033008,a61020000000048,2800040e2000"
     "0040,1030800486a,42aa050052008aa,100440008074000,480400120a,288202003a00000,7040030000428000,600240a50400200,8"
     "044620002200200,20268800201000,1020000200004084,aa0248000800a,9242800000a0,400104800402a000,8008200030000,8004"
     "080001003020,1a00002009000,4008280800001080,20020809a,20020010000054,2200200230000,480c01062c0048,140000104000"
     "1002,20000004012080,440010040a010000,1218040100100021,2308000000059011,4008000002800010,2280202014800108,80004"
     "0800,1000200802022000,1400010018804c09,184000008000,221040000009,1000009440020200,8208020020040400,10000010000"
     "00048,2680008018900046,4000021008,210000020000,2048000000002100,c000000000001080,820005,4001010000000080,40000"
     "40000880,c000000020082,8408100080000100,4000000000008200,40409000000182,4000242000000000,1200000000000010,2000"
     "00020201,1800200080400000,8000041000,40100000000,800000000010000,8000000000000,22000031000000,8000020000800,80"
     "0000800,200000000,80000000000000,8002000400000,200000,80000000,240000000000,1000000,40000000000000,80002000800"
     ",4000040004040000,0,0,0,0,0,0,0,0 check=91138ba8cd0c4658 end"},
    {"synchronised shard", 0x63c05818140df4b6U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=450 stream=1 lengths=f019dbcf51b472a6 plan taken=23 diges"
     "t=e445ad6edd0b94d6 seed=9 sharded=1 planner=2 sync_seed=3 padded budget=200 window from=4 to=12583 first_step="
     "427 held=d7278905629d491a slides=5000 seen=fffdfefffff7fffe,efffffffffffffff,ffffffffffe7dfe7,fdff7fffbfff7fff"
     ",ff5affffbfff7dfb,fffff7ffffeffffe,cfdfffffff7fbffe,ffffffffffffffff,fffeefbe9f7ff5ff,bfefffffffffdffb,7affbfd"
     "ff7efdfef,ff6fffdd7ffe7bff,7fffffffff7fff7d,dffbef7fffffffff,fbfffffffffffdff,fffffffffff7feff,ffffffffbfffeff"
     "f,bd5fffffffffdfff,fffffbffffdffdff,dff7ffff9fefff7b,fefffef7efffffff,ffffffefff7fbe3f,fffffff5bbfef77f,dfbfff"
     "ffdfffff7f,efff7ffbfdaefffd,fffffffeeffe7fff,ffeffdfcdffeffff,fffffdffdffeefff,fff9ff37ffeffffb,bffffeffffefff"
     "be,fffbffadebdffbee,ffeedf7ffffff9ff,f7fff7ff7ffffff7,fb7fddefffffdffe,e7cf7efefd7ffdff,ebdeff7bfeffffdf,ff36f"
     "f9bfdfbf7ff,7fddddffaffffe8f,ffbfffffffedffff,fddfeefdf7f7fffd,fdbfbbfffeddbfef,fffffff7fefbf6e7,ffffff9fffebf"
     "fbf,fff7fffbfffe3f97,bfbfffbfdcffbfff,7fffedfefdbff9be,ebffffefebfff7ff,fffffdfff3fddbff,ff5f9fffffe7feff,ffae"
     "d3fe3feb7fff,ff3ffffcefffd7ff,ffbeffffeff7effd,7ffffefffffff7f7,fdfbfffeffeff7ff,fffdfef7aff7efff,dff7fffdffff"
     "ffba,f7ffff86feefffff,fbdb7bafffdff7de,b7f6fffffebfffff,ff3e7ffd7f777ffc,7dfefff9fbfdfffe,fffdb3fbff3fd7d5,efd"
     "ff6bfffedffe7,ffb7bfffadff7fff,effdfdf5bff9dfeb,fedeefadf7fbf5ef,fefef7feeffffeff,bffffbbfffef7fde,5df7ffdbfff"
     "ffedf,ffdddfffffffeffd,d7ffdffb7fbdffdd,ffd7feff7ff7ff6d,fdf8fdffeffddffe,ffffdef7e65fffff,dff7bffffffffcff,ef"
     "fffeefdf7effff,fdf97cbfb7fdffbf,fff5ffffffefdffc,becfe77fff9f7fef,f7ffebeffef8d7ef,fbffffdfe9e7f7ff,fbbdeefddf"
     "f5fdfe,69ad7fffffedefff,ffffebdbff3d7f7f,a7faffbbbdf6f773,9fdbffdb39fef77c,f7def677d7ffbf77,7eb957d4e2e5ddfd,9"
     "bfbeaf3f6bffe7f,febefbebbfdf6ff1,f9ff14572ff3ffff,25fbd7ec7f4ded71,bbfbf795f77fbff3,7f3dfd797ce77fdf,effef47e5"
     "7dbf7ef,7fabdffe5c4cf5bd,3be6b4d4f57ffff1,f3cffbd379c7effb,fa4e8c77efe5f4fb,cbd6bebebd1757df,ec9f69dfaf2fbdfa,"
     "abbef97d6979fe1a,6219df279f7b5df5,faf675f9e1bcd2ef,7fde5fdef7fbf392,fbfee2fb7cc7ffdf,c27e65f794db7be0,edcaf76f"
     "b99fc39f,85dfcde7fd566cee,2672db8a63a7fee1,740d3cb679ab6e9f,c7ff57ec3eff39fe,7dfafaddce7a7f99,579d7f3b7f97cedc"
     ",4e96ef7503675efd,f3a8f7c126db3b86,a4b7fcf5dc16dacb,be3913eb3c16d5f3,dd867b8fe7205b1d,8093c3cfcf0e0ff7,5dded09"
     "579267fa0,689fba073f4d4eb2,ed00e5b5eec9e26f,9222b4f901c63c4e,e7c49e52e7e46f6f,2079863bbb1187f3,db517786ec19584"
     "6,70b684464c1b9db0,10433ba00270f486,3806780d2f3e40b4,6eb5435c2201dbf,b16159b39ca2a80c,8da8002d268041aa,c4351cd"
     "889c410b,24cc52c3ce9e0055,76850b81223478e1,3940c083ab71629d,d0400780410be208,52620e82c212641,85b2b9fa58820d22,"
     "8a4900e5091b2282,a9ca16f3ea0b4ae4,ba62898880d925e5,28920284a1050684,40209057040c8a20,1073005c44012113,6109ca0c"
     "6e8a289,1800450022840900,6805811512820082,6a46811023b94524,814a1e26d404961,120000fc808c413,40464ee01b0a00a,18a"
     "1e030a0003600,480468396041108,4087025c8205080d,a418446883a0914,22215006c0400fd2,185c230008280000,2c045c0102010"
     "8,400ac81400203841,a48b058212104004,102c22c086020020,4e09ce124102b11,1851043501001880,818043069a00d002,800002a"
     "02901b,400012212500008,4881290000200041,c8c03402010300,4400008048030484,40001852101080,200404208480420,1034022"
     "c0204041,870100408810400,8005032054000002,8000020001200,11014000801280,480508,8002000200800020,180501000800182"
     "0,a200824090000101,100,840021042100000,45010,40000000000800,2102040,80000,1080200,8000000000,200000004000000,2"
     "00,0,0,20,0,0 check=1f24c5a897d2a6d7 end"},
    {"labelled stream", 0x667d5a92280de50aU,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=228 stream=1 lengths=4892b4cbfd6eea97 plan taken=43 diges"
     "t=a93edc5bcf3fe246 world_size=4 planner=2 padded budget=200 window to=20124 first_step=185 held=67bacde15bafb5"
     "04 slides=8000 seen=bff7afecfffeb3d6,bffbfffff3ffbb4f,7ffffffbf7efff36,aef7dfb6f9fdacff,9dfd7dfbfff79fbf,edddf"
     "ff7dffffdd3,ff6bfdd6fff7ffff,fdbedfebfdf9fe7f,deb6bfb6fff7ffd6,fdd7f7ff7fffffab,ffdffdeffd67f3fc,fbd6effffffff"
     "ffe,f5dffeffff3ffeff,ffaeffe7dfe3ff7f,ff7ff5d7edbeffef,b7f9df2fff9fb52d,fdbbfffbcfbffeff,fff7ffd37ff7f76f,bf5f"
     "ff7bfc7c7fff,ffef87dfff977efe,f2b3fefffdfd7ffd,bdffffbdeddfdeff,fffdffbfc7bbb7f9,ffae7b68fdfff5f7,f3fbff7fdddf"
     "ffaf,fffff77bdfefde7e,feddffdefef6fbff,fbfff7beefbfdfb1,b97fef7deffcfef7,acfdfbdf5aff7f7f,fffef77fffcfbecf,bdb"
     "bffdef7fdf7ff,ebef79be5feffed7,bfffdf6bbfdfdbf4,feffddefffff71ef,3fecbef5fefffdbf,f7cb7ffff9d3bffb,fffb7fffd3f"
     "cf86d,f7fb3ffffef1f7ff,ffd5fedefffff9ff,edfbcb69f6fdffff,7ddfff7fdfffff7f,e5f7f7fffffbbe5d,defff7bbfffff7df,ff"
     "fffbbfe7ef7dfe,e7effabbdffbe77d,ffdffa77fffefa75,afdfbfbd9f6ffb5f,7bf7ed7dbdfffbf7,ffefffaebbffffef,ffff7fd7fc"
     "bf7bff,fafdc7f0ffff3efe,e8fffbfffffebf7f,efedfffff5cffdfd,ffeafdfdfebfffff,defef3ffa7d5de7f,dbdfaecdeafdff7f,f"
     "fffef7affbf9ffe,dfe7bf3bf7fbf679,bdf4dfff5fd77f7a,efff5597f7f9ff5e,fffefbf3fefdfbcf,febb7edeffffebf9,ddffffffb"
     "ff6ffff,f7dffeeeb3f9e3ff,ffdeef2ff3ffddff,dbfef7eeffff3b9f,bf7ffb6ffffd86ef,fffffff7ffff3f9f,ffbffeeffbebfff7,"
     "bffff7d7f7f75fd9,6fff13ffff5736fb,7f7ed6eb77bfdcff,dbefbefddffe7fff,f3ac3fbfdfdfb3fe,ffa67fffffb7e6df,dfefdffd"
     "effffef7,eec7cfedefeffeb7,ec97fdbf773fefbd,ffffd7fedf3df669,ff2f9be7ebdfcfbb,e6bfdff71cbfff5f,fffff2dffdffdfbf"
     ",ff3fff7f7fffdffe,fff7f7ffd7bfe2ff,bfffffffb7fcddff,76ffcbbfffffbfbf,eefdfefeb6e49fff,7ffbbfdff57ddf75,fdff7ce"
     "fdff7dfd7,dffdff7ffeef7ddd,f3ef73fd6f7fdeed,cf3fff7bffeff7ff,fa59f7ff7cff3bff,beddef7fddedf72f,febdb9fbe7fffaf"
     "f,fe6afefb1dff7df8,bff5cfffd1dffbef,fedbfeff7fbfffd2,e7f2f6dfffef7f69,bdffdffef5fffefc,fffe7eff6ff9d3f7,a777fd"
     "7ab9ffffbf,dfbddb6fe9ffe37d,ffdcfffedefffdf7,5df7feff87ffdbf7,9d3ffefbdd3fdbcf,9ffd5cf7ef6d8fde,ddbbffdf7f67b3"
     "df,fddf1fa7ff7feafc,f7debefebfffdfbf,bfffdfe6fffb7df6,7ffaffffffddff93,fbff77fbbf7fefdf,ff9a76dbfffffeff,befdd"
     "ffed7bdefde,aff1fdfb597dfefc,e5b5bf3ffe5fbc7f,7f787ff7ffbcb7f5,bbff7fefffffeebe,fbfffffff57bcbdd,eefbfbebbfddf"
     "fbb,cffe3c7dfdedfedb,e7ffccf3c6c52f9b,ffffee3e6f7f6bbf,cbf5dff7f5fbfffa,ffd6fb7e4f6fdef7,cf9bffffdfbd747f,e77e"
     "fbf7bdbffffb,fffaebd7dfd3ff9d,fff3dfddff7bffff,fdff3b75efefffbf,5effbffdfef1bfdf,fefcdfdeaff9df7c,f796f7f49eff"
     "b3fe,4ffefce6dbefbfba,df8fb5d7fbdfffbb,f66bf8ff2c9a1fbd,f7fffbfffffef77f,edefbf7ff7fa71fd,be76c7df7ffd7dff,dff"
     "f4bfd7f7f7eeb,cffee7af9dbe7bff,fd6dbf7ef63a8fb7,f7defcfbe3baeb6e,eff6f75fbf5ffd7e,aff9fb7eddffffff,efe67ffdefd"
     "bbf85,b3ff89cffffff7ef,759d9feffdfff8fe,bbfcfbcebcdfdfff,cbffeb557fef3bde,ffbbebfbda7bf7dd,fbb4ddebb3b171ba,ff"
     "cfd7a97f7669fc,fedfff61edfbbbf7,f6efe5ef5f3bd2e9,6cf9d7acec79de66,ff2ff8bde7bf3bcd,ac35587b694ed239,afff7e77a7"
     "f767fa,5f7f553ceb7e2ffe,fef25e3fabac6abf,78c7fe9c7e3df77e,eb3d2f79f9cd77fd,5f870ee2bf7dddae,fd59bdfc5a68ef8f,e"
     "ee28d84edbe717e,9bf7bb34b8ea59cf,9c1c7fbceb49f7fe,7ffb5f7ffa5b904d,8c7c21feeb9ebcdf,f73e8c1e477aaab5,7e5c337f1"
     "4997ff3,93ff93bfff76fcf4,1d675bfcd59747f7,7e996bb761fbb2cf,fb8e07d9fb5fdbed,bfaa76b4f4dfaf58,afc8d9663fd2f515,"
     "60d21ef33de5de7f,d7721a9d7b8ffaf9,5bbd0fef7fee67d7,fbec5dbd5e7d7277,12f2dfb54cec5d7b,a77ddabfbff6bae2,fe51fbf5"
     "0fc0efb5,adc73e4eeb78066f,67ddecdd90ab8ad,7637c45d63e67a7d,cbf7db3cbe7dfacc,e9cd7f74fd7eb97c,d71f739b1562076f,"
     "38fff6b9e3935faa,1c6fc29c705f6ab,f5952eef87f71eeb,8efb96f9377d92eb,1feae85dd33dbf65,9984900c6a3494e2,8d61578eb"
     "514d182,a9bf767cbe3cb9ff,ce779dd8b717ec53,bbe7be67d36b9e23,4b1dbc287ad75edd,d8db776b61ef3d09,63b6b057675bf36c,"
     "a0f46e5f4212973,a6428b3ac6f61e1d,f7239723bdacb522,7c0cb7f5cc46b4bf,ff4463e3fae6de57,34f1d1385ef9df7e,d46d22938"
     "cc1164a,478f56098f7acf6a,eefa8a69564faee5,b2b02c9f424bb2e3,aff8d9758a1536db,f25e3dea10b08054,c89d552b4d6e93d8,"
     "a29c34d1511c251f,425d65bd3ab2aa28,903b0d140d9b2bd1,c62b54de643b3af6,f8f3554cceb1790a,1200732a8ee8b01e,e02137c4"
     "2633aa02,cd7d3a81962ac76c,815c3e5f56647aae,156112a42b9058f1,600426e02c07082b,6b14c7431b637081,6c34144689a99661"
     ",44573ab221c08002,d198600ec8345908,7ff77892d02545d2,9ad658a82c670284,cc18bbef40a86d02,367903a162b90a8e,507ea48"
     "16c06ecb8,70968482e31447ba,bb403040a03b837,9c00062146905856,a89b4888b0a96052,a06743628386d3a0,5629940ad8b50120"
     ",43a30a48fe012e23,c808018cc0be258,93e0441d428e5b86,7e210c180146090c,40d02d0b1827b53,91ffcdc5882c01c,c8902ac120"
     "281056,4842a1887156dc00,80332af4f4800a01,4894024887b0e136,8e939000b1f49bf0,50c0a0613c308050,1a706c0289000921,9"
     "80782442307dcf,2892620021894840,2140130835925846,a3491082692800a0,229b85180280500b,c9420923146a018a,8081134082"
     "50006,4c03424a11309,421180480c05806,8300404c010080,116140400040040,2528000130b4050,120004414908a204,1625d40270"
     "200506,e908984008114024,1c1618a368400490,50008810084440,443012080082040,451408020002098,31801202004aa100,2a002"
     "0110cc10110,a0808812ac085054,400244006003003,2200082000021220,8401915480408820,4100040060800,8e0d3223044,a4000"
     "01460000,260000202080850,40000000000,820000000000038,2000010c80000001,2000000800040010,2001400000001,260200c02"
     "001004,101208000000800,4000000089000000,2000d08000090000,800002002000000,8000004300000000,100000002000080,8000"
     "000000142,2102020800100000,8000070200000000,8000000000000,400400000000000,8000004400100,1000000,84040000008000"
     ",0,800020000000,8000000000,0,0,0,0,0 check=33e2724210172bce end"},
    {"stream labelled by step", 0xde826171273f4e74U,
     "snugbatch-checkpoint format=2 planner=2 epoch=4 step=155 stream=1 lengths=815a8f3a98de8c2e plan taken=14 diges"
     "t=cba9adc2a873b44a sampler=packing world_size=4 planner=2 partition_by=step total budget=16384 window from=6 t"
     "o=15028 first_step=141 held=1068438cc77c333f slides=6000 seen=2749fdef7dadfdf6,ddffdfeff7e7ffeb,d274fec31fd7fe"
     "ca,fbef9fdcff3fff5b,ff8ffbfffd7bfb6e,8dff57fc3bfe7bbc,7e7fbb5fefffff5f,7eefddd7ddefffae,fffdffddfdbfefee,ebddf"
     "ff53760f56d,fb5e7bf57dfff9ff,7fefff787bffbeff,f7adf7abefbdaeaf,f8ffa6f7fffbfffa,f76ff67bf8bfdbb7,fffeffffc7777"
     "fff,bfcdfe9bff6f61ed,e5ffbfffff7fbf6b,dbfff763f7feefb7,cffff7bed1f7f36c,dfdfff76bf87f6bb,7fdff8dcffde7767,bf6f"
     "fff3ffff9dff,ffe3dff5ebf5beff,ffb5df7cfa7efbd7,bf7c5efffdfcf7df,dbfbffefd7efb9dd,effff3ff7beffdbd,7dbdbbfdeafd"
     "75d5,f7b9ff3f3bdd67be,7ffd6ddcffbb5edb,dfed7effefe7ffdf,fd6ffff1f7f8f6e1,ce2dfffcd7fdbff9,fdb7f3fdbfbbfddb,dae"
     "deb7fcffdfdcf,7fd5bffaf1f74c77,dfd7af837dfdfd6b,7b7f4bafff3ef96a,e38ddf2ffff5bffb,ffffedee7637cfdf,8f7ac5ff7ef"
     "d7ff5,72f1bbfffff3bb3f,fff75fefbdf7effc,dfd67ffefffddeef,3cfeebf5c9bef7bf,afcb4efcffffffde,fdff77ebdefb95ff,7b"
     "fbfdf78f7e3fef,3fbfbffffffb37ff,eb3b2e7596fc7ff7,cffbbbebfccaedcf,affddfadcf7fdfef,7ef7fbf3df3cfd8d,ffddf7b89e"
     "baf79e,dbbfaf9daf9e6ede,ffbf6afcf4ddff9b,cf67ffedfffffe7b,eeff75fdffbfdeff,7ddef97dfeeffef7,e97ffdff7eeaffd8,f"
     "bfffddbdd97efbe,ff7ffdbbe24ffff7,b77f6b9febf4fff9,a7fbafddf3ddb3e9,ffff7dfd1ff3bddf,3fbcff6fd7adef59,7fbbf75ef"
     "bbf7fff,5edefbf3b77ffd7f,fffef777df37bbfb,fdfcefabfef6cfbe,7bfd57bafbeff4f5,feebffff7dfddfff,fef7fffea7ff7eff,"
     "fdb67f6e549ffbba,dfef37cbe37f7ff9,fde76edfdbedecdb,f1ffbdffcf7cf56f,3ff06fff5d0bbffb,7ffd7fe37fad3f5f,f7cbf3e8"
     "fbf7b6ef,7e5fd9de67d7ffe7,1f77ba7fb1a6dfe7,73fffdf7ef7f9ebb,fd7bfbbefbf777bf,99fb77657df7bf0b,5bffefdbeffbfdfd"
     ",dbb39ffbffffff7f,effffeffb36fffee,5ff577ff6bafe77d,b7f7cfeff7beef75,efeff9ffe7bf4bf3,56faeebfde9afed9,fff37ef"
     "ef97f77ff,5957bcffdffb7f1f,b676f53dfafd975d,feeebfdbf6bb7dff,cedebfd97f46f67d,87fe35f7fdf5b1ff,ffd2bf97ffef7ff"
     "f,57ea2bd28dffbd7f,ff7b2ffffff9dd28,edbfedf77eeef6f7,8ff7af5d7f6bfaf7,6defdfaefcfdfbf3,75ffdcddfff59d3e,afdebb"
     "ffef7db7fe,eff7ef6dbffffef9,46fd3fff4e77f3ed,9c72fe1cf5cffbff,ef7adf766a0effdb,f8fffb0df33b7256,9f7f18f9b83cff"
     "f7,e6efafef5f6fd764,bbbc96ebbd576db1,9f64f1a4eaefecbe,ce7faecfa6ce7d79,fd75bcf61bd536af,76ff0e6bdfeff6d1,57bc6"
     "ab6f7367e9f,63fd6ed9fffffede,986fbd7d9f6edbfe,fff8daf37dbefce1,befffdecbff7e2a3,b7bfff9b72abddbd,7709d377f75e7"
     "7ff,3fbd6ebff143fff7,e16dbf27f9d6b5ba,ff3fffe5f4efdfcf,385c9eb1e5e5f39f,f7f179eea7b7995c,674d7ecefba5e92f,ea74"
     "d7efdc5e2a5d,377b369f2ed06fbc,3562f3afefdee8ba,cfab27d56aaf6fef,fd1f4fae49f8dff8,7f9cf7eddff3c9df,7c9beedc9edb"
     "f7f7,9ad76dbfa9fb173f,4f19129fbeff7b81,e73a4151fb7cf578,db19b3fbcfa3bbdf,3ff3cafeadd22d7b,6ff6f9f68f7b0bbb,7fd"
     "d53dbfb8febbc,5d14909b3fa3a732,bf4785cfd41cfffc,69e67e777e7d56ef,145cb7afda43984f,9f28d6e63a180b97,1fce75b5a5f"
     "cbc74,ada706f8677ad2eb,514ad76440cf3bcc,76fefac76bf796fd,32b612dcb72b6a32,9f35c63bed97aa29,b82df260dfbc1ddd,a8"
     "3cf631fee89c2b,ce02f6aad3866815,3eeeb0efc86bd1b7,6d10eed8cff2b06e,3f976f44dc36431b,4cf962e0a2d81d3c,d873b58e02"
     "55121f,c71370fe3806137f,552c9abe32a5a9b5,6e96a3fe2ddd6cf3,fa05e646fe3abb1b,9bfdbe434f48c3be,bdb2e07ff75ed49,7f"
     "e1eb8b8d0cb718,90fff882104e7252,af36a10570530b12,d59cc92b20ac12b2,df4c431655254c41,30443b3e139dce3c,bed8492123"
     "8fd41c,e7a0dc4bfa5d101d,c647095cef84c05b,1a59a4f95d332f6c,aa8a237e7bffebcf,5c227e9109577041,fed09ae24020aa34,d"
     "146222522cc0800,9212094149230dc1,280d0c019c2af72e,d2363f8e6281a369,97689d3b0314340,b108c16419453981,a30c3399a1"
     "188154,c49888d420049032,401587e001504821,4a48c84c80034444,414d40022c31113c,bc3a014d6314c02b,145e8c821034104,6c"
     "5412500022880,8c1c28c61519192,524198e0310411c,c88288b80c010ea1,110806e48185a802,58448c90d14b300a,251034210405f"
     "e0,3a41221848000121,28100004803ac000,408c0c1003801,834004010f8a9080,c50896028010042c,10008000a003009,6940d5a00"
     "00,68220c010400008,8500009011021500,84c02374421400,618020004c0100,2000000002400,4a00010405408049,2042400100000"
     "800,1008000002064800,24100021021028,20500400008920,81044008800000,1010200400005000,90021480,4006000000300100,8"
     "42410001110202,402000080100000,4021100002100000,8000000000004020,80,81000000000,10000001000000,0,800000000,0 c"
     "heck=e4d461f75abc4ff4 end"},
  };
}
// clang-format on

}  // namespace frozen
