#pragma once

// What release 0.3.0 planned, on the entries of earlier releases and on these. No entry may ever be edited.
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "planner_2.hpp"

namespace frozen {

// clang-format off
inline std::vector<pinned_plan> planner_3_plans() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  using enum snugbatch::tail_policy;
  using enum snugbatch::step_mixing;
  const snugbatch::row_time seconds{.quadratic = 100, .overhead = 0.5, .fixed = 10};
  const snugbatch::row_time per_token{.quadratic = 24576, .fixed = 300};
  const std::vector<double> memory{1, 1, 0.5, 0.5};
  const std::vector<double> speed{1, 1, 0.6, 0.6};
  return {
    {"mixed steps", 0x76f080c7d3422f4cU, bucketing, {humped, 30'000}, {.max_padded = 200, .time_model = seconds}, {.world_size = 8}},
    {"mixed steps with outliers", 0x55ecb304d9be6ec3U, bucketing, {long_tailed, 60'000}, {.max_padded = 100, .time_model = seconds}, {.world_size = 64, .step_lengths = mixed}},
    {"mixing that costs too much", 0x821663391dce46f1U, bucketing, {long_tailed, 30'000}, {.max_padded = 200, .time_model = snugbatch::row_time{.quadratic = 2, .fixed = 500}}, {.world_size = 8}},
    {"mixed steps without a time model", 0x6e3119e9f374bc13U, bucketing, {tokens, 20'000}, {.max_padded = 32768}, {.world_size = 2, .step_lengths = mixed}},
    {"mixed steps on two axes", 0x6e6476d040a56aaaU, bucketing, {humped, 20'000, 2}, {.max_padded = 400, .time_model = seconds}, {.world_size = 4, .accumulate = 2, .step_lengths = mixed}},
    {"mixed steps of sources and shapes", 0xb01a07c004203e69U, bucketing, {tokens, 20'000}, {.max_padded = 32768, .time_model = per_token}, {.world_size = 4, .max_shapes = 8, .source_labels = labels(20'000, 4), .temperature = 3, .step_lengths = mixed}},
    {"matched steps with a fixed time", 0x7de7fcd8870df899U, bucketing, {humped, 20'000}, {.max_padded = 200, .time_model = seconds}, {.world_size = 8, .step_lengths = matched}},
    {"bundles", 0x4bf80791de2dde9fU, packing, {tokens, 20'000}, {.max_total = 4200}, {.world_size = 8}},
    {"kept apart", 0xcd882445c5bf95b7U, bucketing, {humped, 20'000}, {.max_count = 32}, {.world_size = 4, .keep_apart = labels(20'000, 900)}},
    {"packed apart", 0xdebda00397212143U, packing, {tokens, 10'000}, {.max_total = 16384}, {.world_size = 4, .keep_apart = labels(10'000, 500)}},
    {"unequal ranks", 0x735620498a1948cfU, bucketing, {humped, 30'000}, {.max_padded = 200}, {.world_size = 4, .rank_memory = memory, .rank_speed = speed}},
    {"unequal memory", 0x051951b387a4dc4bU, bucketing, {long_tailed, 20'000}, {.max_padded = 80}, {.world_size = 4, .accumulate = 2, .rank_memory = memory}},
    {"unequal speed in mixed steps", 0xb97184e1ca6a2729U, bucketing, {humped, 20'000}, {.max_padded = 200, .time_model = seconds}, {.world_size = 4, .step_lengths = mixed, .rank_speed = speed}},
    {"unequal ranks on two axes", 0x8d07cfe11b32796cU, bucketing, {humped, 10'000, 2}, {.max_padded = 400}, {.world_size = 4, .tail = drop, .rank_memory = memory, .rank_speed = speed}},
    {"unequal ranks of a mixture", 0xcf49b94f57c7f03aU, bucketing, {humped, 10'000}, {.max_padded = 200}, {.world_size = 4, .partition = labels(10'000, 3), .source_labels = labels(10'000, 4), .temperature = 3, .rank_memory = memory, .rank_speed = speed}},
    {"unequal packed ranks", 0x7c462295937b6c74U, packing, {tokens, 20'000}, {.max_total = 8192}, {.world_size = 4, .rank_memory = memory, .rank_speed = speed}},
    {"unequal global batches", 0xa0b6dd5fe501ea8cU, packing, {tokens, 5000}, {.max_total = 8192}, {.world_size = 4, .update_samples = 256, .rank_memory = memory, .rank_speed = speed}},
    {"ramp over epochs", 0x7d8d461f527ccc17U, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 8, .ramp = {0.25, 1500}}},
    {"ramp that ends", 0xd360e6a954d0a7a7U, bucketing, {long_tailed, 30'000}, {.max_padded = 100}, {.world_size = 4, .accumulate = 2, .ramp = {0.1, 300}}},
    {"packed ramp", 0xbf8b140c4edcccf1U, packing, {tokens, 10'000}, {.max_total = 16384}, {.world_size = 4, .ramp = {0.25, 1000}}},
    {"ramp on unequal ranks", 0xfb240fdc70deb608U, bucketing, {humped, 10'000}, {.max_padded = 200}, {.world_size = 4, .rank_memory = memory, .rank_speed = speed, .ramp = {0.5, 1000}}},
    {"curriculum", 0xf31c619858c58b68U, bucketing, {long_tailed, 30'000}, {.max_padded = 200}, {.world_size = 8, .curriculum = 5}},
    {"curriculum under a ramp", 0x2281c8e9240094c3U, bucketing, {humped, 10'000}, {.max_padded = 200}, {.world_size = 4, .accumulate = 2, .ramp = {0.5, 500}, .curriculum = 5}},
    {"least count", 0xa6e266a023148c67U, bucketing, {long_tailed, 30'000}, {.max_padded = 300}, {.world_size = 8, .min_count = 4}},
    {"packed least count", 0x1819df628170625fU, packing, {tokens, 10'000}, {.max_total = 16384}, {.world_size = 4, .min_count = 3}},
  };
}

inline std::vector<pinned_plan> planner_3_streams() {
  using enum spread;
  using enum snugbatch::sampler_kind;
  using enum snugbatch::step_mixing;
  const snugbatch::row_time seconds{.quadratic = 100, .overhead = 0.5, .fixed = 10};
  const std::vector<double> memory{1, 1, 0.5, 0.5};
  const std::vector<double> speed{1, 1, 0.6, 0.6};
  return {
    {"stream of mixed steps", 0x207ce4d7264eb5f5U, bucketing, {humped, 30'000}, {.max_padded = 200, .time_model = seconds}, {.world_size = 8, .buffer_size = 8000}},
    {"shard of mixed steps", 0x7e98138e1f53aef5U, bucketing, {long_tailed, 20'000}, {.max_padded = 200, .time_model = seconds}, {.seed = 9, .buffer_size = 5000, .sharded = true, .steps = 600, .sync_seed = 3, .step_lengths = mixed}},
    {"stream on unequal ranks", 0x2533e12edc999763U, bucketing, {humped, 20'000}, {.max_padded = 200}, {.world_size = 4, .buffer_size = 5000, .rank_memory = memory, .rank_speed = speed}},
    {"packed stream on unequal ranks", 0x2ae084bbfa7e6075U, packing, {tokens, 15'000}, {.max_total = 16384}, {.world_size = 4, .buffer_size = 4000, .packing = true, .rank_memory = memory, .rank_speed = speed}},
    {"stream with a least count", 0x2c9eabaa301b27b8U, bucketing, {long_tailed, 20'000}, {.max_padded = 300}, {.world_size = 4, .buffer_size = 5000, .min_count = 4}},
  };
}

inline std::vector<pinned_split> planner_3_splits() {
  using enum spread;
  return {
    {"unequal split", 0x0f35473d4028a651U, {tokens, 512}, {.max_total = 16384}, {.world_size = 4, .rank_memory = {1, 1, 0.5, 0.5}, .rank_speed = {1, 1, 0.6, 0.6}}},
  };
}

/// Planner 3 on the inputs and settings of earlier planners' entries, by their names.
inline std::map<std::string_view, std::uint64_t> planner_3_on_earlier_entries() {
  return {
    {"bucketing", 0xf0d474f2465a7349U},
    {"long tail", 0x13b81148eb30cedcU},
    {"priced by samples", 0xe7824ca52bcd3df5U},
    {"priced by edges", 0x0bfddab9780d57f9U},
    {"many samples", 0x2c973c982e29995cU},
    {"many ranks", 0xad076692e9b2d2baU},
    {"large batches", 0x8718f5972a69d4a6U},
    {"one wide bucket", 0xa8a2f4652da209b2U},
    {"quadratic", 0xe853c51cf2dc2c3dU},
    {"summed", 0x4ad5fadee5b66174U},
    {"own cost", 0xe0075023f1702f27U},
    {"own time", 0x67e9a47cd0e62b58U},
    {"dropped tail", 0x85d4cb3163008b58U},
    {"uneven tail", 0xabcd50d21289aacaU},
    {"shapes", 0x36693a7c8b34a51aU},
    {"quantiles of all", 0x810a8312b1fc2afcU},
    {"quantiles of some", 0xf66e97a7ccacd22dU},
    {"widths", 0x9467aefc44c68141U},
    {"ratios", 0x27d41df1f787156eU},
    {"edges", 0xe5ca596a3567de83U},
    {"two axes", 0x24f528350e67ea31U},
    {"all the boxes", 0x435ed6bb255099e8U},
    {"boxes as shapes", 0xbcc1b9b37d7f3352U},
    {"too few to trust edges", 0xc9399ab2daf0ce43U},
    {"tight edges", 0x9ea1e2fea50ac1c2U},
    {"loose edges", 0x0e680943c4a11785U},
    {"tight boxes", 0xd514e6b00429b10dU},
    {"loose boxes", 0xdf0c557ae9c63a98U},
    {"real shapes gain", 0x531b9a9d20ef7f1bU},
    {"real shapes gain too little", 0x9053f96b37f33a97U},
    {"spread out", 0xf68d3330d5f8ac43U},
    {"not spread out", 0xbe1b49a11fb7c0b6U},
    {"packing", 0x87205b3404ccd2c9U},
    {"packing by count", 0xecf091bdb0c288fcU},
    {"packing few to a row", 0xc8e1f5ea6666618dU},
    {"three trials", 0x01090833612da33dU},
    {"one trial and a margin", 0x4990c9aa2368ef92U},
    {"a wide margin", 0xb02a0aeb47c96df8U},
    {"sorted", 0xc085afd4a6eec896U},
    {"sequential", 0x062dec7d039edfabU},
    {"random", 0x71eed9f76444e22fU},
    {"random, dropped tail", 0x51af78869efe7c54U},
    {"every draw fails", 0xf4d69d5c63ae6a0aU},
    {"stream", 0x1c6069006ef05cc3U},
    {"small buffer", 0x54d9aad01b6614a6U},
    {"packed stream", 0x6ed016e6d3142331U},
    {"stream of pairs", 0xdf988ab3ebae1b98U},
    {"shaped stream", 0x008431643074dd1bU},
    {"shard", 0xd23b200ded1225e8U},
    {"packed shard", 0x25b84882c22c8d03U},
    {"fair updates", 0x6e7de24185a48272U},
    {"linear time", 0xdd044b96341342cfU},
    {"row time", 0x7482d376c444551bU},
    {"own order", 0xfb535496734c6656U},
    {"fair packed updates", 0x2ff2756fe0ba1609U},
    {"packing rounded lengths", 0x65aebc677c4a6751U},
    {"packing two budgets", 0x4f26be5407db455dU},
    {"packing three budgets", 0x3496509cc1aa6153U},
    {"partition", 0xc029e5e3bd25c47dU},
    {"partition by step", 0x9c34321b8014c5faU},
    {"many labels", 0xf47b2930c41e574fU},
    {"labels with a dropped tail", 0x1a504f322ede3a4fU},
    {"packed partition", 0x7a5c0500fb5ed4bcU},
    {"proportions", 0xdf17a018c18dddc6U},
    {"proportions by length", 0x0c65a568f0d4e209U},
    {"temperature", 0x7be5762bc5849fa9U},
    {"large mixture", 0x4f8a1ac684bd4662U},
    {"many copies", 0xdcab06942d71bd49U},
    {"short epochs", 0xcf0c62cc001f370dU},
    {"mixed shapes", 0xd14bfae714f89e51U},
    {"packed mixture", 0x34ce27486cdb863dU},
    {"random mixture", 0x9cbd47f3bb293ff0U},
    {"mixture in partitions", 0xd9a0b532e8aced9dU},
    {"padded global batches", 0xc6cb773c9a497215U},
    {"packed global batches", 0x59a57a6772264f25U},
    {"mixed global batches", 0xa20a287173f12627U},
    {"tight buffer", 0x82841049faf11ecaU},
    {"one rank", 0x9ce1e778fb1559e8U},
    {"stream of fair updates", 0x8eb9cde5031c90d0U},
    {"stream with few repeats", 0x3df2cff6475cb77dU},
    {"stream with edges", 0x91c218a64905ae29U},
    {"timed stream", 0x199c18d1518a3c4dU},
    {"unshuffled stream", 0x7ff14f4a9f39923bU},
    {"synchronised shard", 0x5c60840074d43260U},
    {"labelled stream", 0xa06175e45cad4b20U},
    {"stream labelled by step", 0xcbdd289132015eb5U},
    {"stream of two budgets", 0x8dc475c683486ca0U},
  };
}

inline std::vector<pinned_state> release_3_states() {
  return {
    {"priced by edges", 0x1c961bf1508b990bU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=491 samples=100001 lengths=80d377d89ac93ad updates=2950 p"
     "lan taken=491 digest=b6ed3afc97dd26f1 world_size=8 planner=3 padded budget=100 check=218a4ac4494c6d7d end"},
    {"one wide bucket", 0x3870208593d0f6b7U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=425 samples=70000 lengths=cb8663d7d2d0eadc updates=1094 p"
     "lan taken=182 digest=3680d7b5930ff11b world_size=2 max_repeat=0 planner=3 count budget=64 plan taken=243 diges"
     "t=2026c8d8086d3a61 max_repeat=0 planner=3 count budget=64 check=66d6aa0907caf8fc end"},
    {"own time", 0x497461f2399b653bU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=48 samples=20000 lengths=eb66aeb5efd5d17b updates=292 pla"
     "n taken=48 digest=aed82d4378accb97 world_size=8 planner=3 padded budget=200 time answers=50427f34c8712d82 chec"
     "k=71a04c65c26fff7e end"},
    {"quantiles of all", 0xd3c00214cc2c0083U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=1654 samples=262144 lengths=b313fdd3363fe710 updates=4248"
     " plan taken=708 digest=bde5c7eaba4ab59c world_size=2 buckets=mass:30 planner=3 padded budget=200 plan taken=94"
     "6 digest=cf48e9f72c211942 buckets=mass:30 planner=3 padded budget=200 check=a78a2a3d7ff57ea3 end"},
    {"edges", 0x953b87d09524e47dU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=20 samples=20000 lengths=f138f571297a6310 updates=120 pla"
     "n taken=20 digest=2df5e466652fbd19 world_size=8 buckets=edges:1,2,5,20 planner=3 padded budget=200 check=81435"
     "2de652b416a end"},
    {"too few to trust edges", 0x16e968a9d2af0e7eU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=730 samples=99999 lengths=5973783727b7fe1a updates=2506 p"
     "lan taken=417 digest=bfa78b99336af291 world_size=9 buckets=mass:182 planner=3 total budget=100 plan taken=313 "
     "digest=4dcf8c1ff181fa96 world_size=8 buckets=mass:182 planner=3 total budget=100 check=56c09a24eeaf4a0 end"},
    {"loose boxes", 0x76491a5f99e81cfcU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=226 samples=100000 axes=2 lengths=f057608328461294 update"
     "s=1356 plan taken=226 digest=75a558e8addb4f53 world_size=8 buckets=mass:30 planner=3 total budget=400 check=30"
     "beae7ed7f1b9b4 end"},
    {"not spread out", 0xf6394bae09855320U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=156 samples=32800 lengths=cbbdb4ea9fe1d471 updates=534 pl"
     "an taken=89 digest=ac24fbddfb3d885f world_size=9 shuffle=0 planner=3 padded budget=150 plan taken=67 digest=d3"
     "89afd6bed316f1 world_size=8 shuffle=0 planner=3 padded budget=150 check=63fe05858cb63601 end"},
    {"three trials", 0x25a8ffd4bc2c2a3fU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=6601 samples=94500 lengths=844ed982b84b6a1e updates=39606"
     " plan taken=6601 digest=465b892836252d7b sampler=packing planner=3 total budget=50 check=aae9f3bc864226d end"},
    {"sequential", 0xef55abe3ee8f7510U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=143 samples=20000 axes=2 lengths=a60abfcfcd3cfa17 updates"
     "=494 plan taken=82 digest=b2206397b4932993 sampler=sequential world_size=9 size_multiple=2 planner=3 padded bu"
     "dget=400 plan taken=61 digest=40075b27ddf28337 sampler=sequential world_size=8 size_multiple=2 planner=3 padde"
     "d budget=400 check=3cf9b2f57e6a2f79 end"},
    {"stream", 0x88f208ce2a25cd88U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=47 stream=1 lengths=b2fc3c4b1fd797cc plan taken=14 digest"
     "=f4792a5f05d90a66 world_size=8 seed=3 planner=3 padded budget=200 window from=1 to=35160 first_step=33 held=85"
     "7fdc81a6a5a26a slides=20000 pass=2 mean_update=1477.1399 held_weight=57332.53899999987 seen=6d6e7f7d45a0c530,4"
     "e81afd345e85f5f,7ed5498cd514fbb9,d3f26c1de9e77ffa,ff95c5f5fbbcc5db,a73f3fae7d76faff,f436af61387f9c67,feafcdddf"
     "3f7c59d,de38e3d3dbebaaff,36ee76fea7affe3e,bdbffffdfdbeaef1,ea8d3cf9bcdfb7cd,5f9f61ebf9e3effe,ba2bebfd7d61523d,"
     "7bf64f63f9ef5c73,edfb16d3755ff3d7,6f2bf96ee8639f3a,af4ed9338beddf33,dfaf751fbac4c5ea,c22dd6ff6eff9bfe,a0f46cfd"
     "17ecb7fc,d4f1cdabd3a39033,6dcff0647ae57467,4cafcff79b95bf6d,c79b53a7f1d6458b,6ba7cffb5b9bff95,7efea3d9d5b5b5ff"
     ",2b9edbbbc36b4a37,dad2eb3499e1384f,fff6fe57d70fbb3f,9de5490b9f75cbe1,617613fb9ed2a53d,be9b1b37de01d7ba,1b6390e"
     "fb79fc41f,bb7f4b6b909fc3ff,569d53c9f5ff274d,bfafed7fe7a3decd,2fa4fbb6f2b7fd0b,5d3bd1acc713b3ff,37db1ba3efd3bc2"
     "7,3bcdf0774feffbcf,457b954e9d9faa1c,4c5ebb7e99496e68,34f2f727eb2ff9fb,c3edf2ab1ef2bf85,7fedff36957be5c0,d359c2"
     "93b123ae99,dff94a6ad0a47ffe,3f3e2d536c7f8a3b,bc82b865fdf1c7cc,a3ed5bebbb09fafb,af4a28bcbb31627b,3bce74dbfd6ecb"
     "7d,7f665f067f35df65,f8f674b7fbfdf7f7,355c99e3e0fe7a15,de35b8ae3f96fe13,799db788fe699af9,9b22d6fdf3a7a45,699710"
     "3fdffb9e1c,3d91ff740fdbdf2f,d8db6c16f2d39aef,cce4df41efe68fd2,e6065bfee397e9a9,adeb6ef5c959af97,f475fede1766f3"
     "ad,ffb5987fcff91a57,eefad77096fbe66b,e6e379fff8be6c5f,1fa7ff06191faab8,d80f7afdfed7fbbe,b777ddccb07185ac,df385"
     "f8ff6b3b7dd,8c5877ea2938ef17,ffe8ec7de5956452,e863aa385d7f5e0d,bee1f7c34f10af6f,a0affdf82dbcfa66,f6e5d67ed1d5a"
     "d4a,8ff1a6f4a7fbce70,d377f3de9c08137c,17fc7e317e3ce78b,42b191fa653da9a5,e71b9e587364fbee,eefd83854dbfcefd,242d"
     "3109ff6adcf7,703eee5d3cfa95dd,7fbba0ce1106d8a2,b12bd7f0b365fd1c,fb47b1d3b2e8ef3f,6316edd9ea5dff67,73c87dbffc1b"
     "6ffc,dbb53fa6f60b10aa,9c7fe319d7c457ff,f9e09c00ea537efa,f3ef83d5fffa44fb,a8b573f9ee97df27,f9afdf9dfcbfb789,57d"
     "bf718c339aca7,1cdb9c73ab43c9bf,1736743bb86fff5b,1d63b545659dff75,feff3248d4bf7853,ecf7c61f9c143794,e79f5e35f18"
     "bb3b3,7effbee7ae47dd5f,feabedbdffb978ee,4fece1138a3e1564,ffbdaffdf9f7b978,d43388e6fa233577,138e7d66afa73fb6,68"
     "3c548cedcb5bf0,55a7a56936c55f8b,79697eef278477e8,c6bba063f3fa624b,e4f1ad4da7437831,cb7d667b0f0dffcb,37742cb85a"
     "27bbf,e6d5e2c7ba580888,d16aebacdf8f7c18,99e99c602e1be610,df4f3f553fa363d4,3b634b0d55cf7d88,d94ade86bfbfedf5,ff"
     "6ef8cfbc9bd966,7d15d49edb075569,933d97a91df7e615,eff711cddcbd6dd1,a5d4cb933d6d2e94,8f3e7fedb3befe95,6df357ba4a"
     "79170e,4764b49f331f7ff5,c88495d7b5ea56a7,32eff7aadaf3773c,1e7759abc75cb2fc,5530dcef85973d73,ffe2f1f9b080b9ee,9"
     "b231df8f56f23ee,1f53ceb8aa14b6cc,fcbcf473b7bfc3e9,9b7fdde0fbfb24f3,34f5d2fedf9fd3f7,6c5dd5737fc843a4,3fba16f59"
     "fb72cc,3ad923759f5c8cff,d8cfcde78bed96fc,3c375e2ee3157bf9,ddf9797bded776db,2d3e65e23cf39a7f,c8675973af0e6b14,a"
     "01995aa24c17e6b,553f7c6048f9366b,773bd7e6edd8838a,bf53d6faf2fea95b,fff578eedd6ea113,e8ef00ec9db96d89,42b80fcbb"
     "76d99cb,8379d7d67252d630,627e64c6fe3f6f8,27ee1d919b07afc3,c6d7f512e2fe5a8b,ec2601595d4ae3d5,fc7557da9ff9e757,6"
     "db31f881befd68d,b7674a9f6e8cbeee,52eb83d52fe0f87d,378bab1c3dc3fa4f,cf4bfefdf25ffa55,6cf2c1abee0b0d7a,5c858bdbc"
     "24d448f,b56f26d58ecd9691,cc4483dd6c4f37cd,3dd6eeb8535cf773,4bb768df9ffb5ebd,9f3dae996a251bfd,bc889067ff34dfec,"
     "b96317dcef5b9ffb,78beb1c7c81b2c9a,63695cde28aacd48,27cfb1ffde79efbd,adfc2ea1bf757b8,7651c6fbc9d46fec,44e97513f"
     "f236d9,aef4fd6b38e99971,e2f7ee0f7e8aae63,394ddb79a3db37b9,3657b06dec2f5a15,fb9fd5a59fca3262,3c0dceb785437de8,5"
     "63e77c816b0c8da,2d773b52eaf1148,546c4f9df95dfd08,8bcd52f96dfaf7af,1a26b758316c610d,5cf7d76a1797dbfc,dcb867a7d2"
     "cb9f1e,d6e5e81b12da0258,25bb9385f723af05,a838d4d2429e7dd7,e95aa3c4b5cfefef,45edd6076e8f0f8d,13a3564688ffa6b8,9"
     "6e76bf811fb2ede,c2302e686bd74b45,34a79ce54d65cad4,63dd98f5ef6b7f78,73fdbf9694bbf8bb,e5d33af3d541bf4,7d85b5e9b6"
     "9d7da9,9f04f6b19efff523,74d30be431772e9d,f1c9a9e1d767f230,d6df1f42d282d7cc,7ffca4bf9dee2e6e,b7674257ca977ecb,7"
     "922a24938fc96f2,adeb85632f1bd064,f8554139b652b506,f8f97c775525b4f3,5771bfd62f2d752c,13c4aeb7c187bceb,15976cd35"
     "ebeb657,756db50eed9180d7,ad3fec44f9ffb584,7b6155d77e15ce5c,14a950d72e470c4d,cb6e58ad0b3d643b,2f91e0a3336ffdc,c"
     "ade58bf9ed3f1c8,6c16f6cb6c23bfd3,fd7ce3df3f8e4dd9,df565c6b9bfd8a58,a0bdf5da50bab3e3,f27071ef385edf00,147f79a3e"
     "b751035,ff7b8b0b8e2ccfa0,c45b4def029b37f1,a77ca7b31fb2d519,24af26fe7f053421,3f6fcfe75bafedcf,5bafb73703d43754,"
     "519212c6996bccfe,d844f3dfa6d5802c,b5c1f4e2dbb871e1,84babb4560eb48fc,1e736ea37e7b818b,58d9ecaa4b3df3d5,f479341a"
     "fbf3006b,e780f2f54043b0ba,1fca7ac3b2c86957,f13e5a96d0ff88e5,8c72fafa1eb82c33,88c4c0e315feb6d2,2297fbc36bf579f4"
     ",eb2f8fe90122db6f,bbff9d5b99fff9dd,69d8ff4e64a12c28,760881f05344d640,836ebfae55d5d5e1,7d7eefe26cc3c91e,9901257"
     "170779ca8,b8db569d6cc6aed6,d04225f537adba3c,bf3bea4ede05b2a9,a573e91a4df6f153,fbd52f7e09697f69,ec944baddb73599"
     "b,968b23b91fb383ff,85a5de77b078938c,d8ef1f9cce8e850d,721152420dedbabe,2af81b4d7704357b,fcc4afb4d8fc5057,b6a7b7"
     "00dc07076,da430f4bc57e3108,b944ea927de03008,747c7b416adff72,b7e029d6af4a09f,df18ce2aa2ff957d,ff3a1287c0e72486,"
     "d26056be2e5b73c5,84b304664ede9cd5,f54cc042bffaa99f,5b1e12b45a6f6fca,58594f7b6ab938e5,74d8cb6e0646f2d5,5f74cf61"
     "c0a1f311,b54dd6175f9d766a,72bbbe2b91a6f2bb,26e34f154f9d7a7a,9e0b0189448f8573,c9d1c77bf5baa536,ef544e53f6ac5f6e"
     ",1d797b33e1bf6b4e,3df175c46de10ece,bc9bde3cff740645,646f266c203bae8d,a31c8ce7f600357f,37e81dd189a7b955,de63b0d"
     "3eb37ea4f,a1c39042a167a5aa,ebae2baa33499ac1,5917d3b7c3f5243e,7eb59dbceb8d6771,f7f9437658dbf1a,ab990f71be70b3f0"
     ",85e59e61eea5a50a,daca6631f26114b6,8fbdf4006ab8503f,f0b3cf3645fca184,77440726e5c338c2,b1a373e711466fc0,ed420ce"
     "77285e5dd,7c08c234924759ce,fe7fb4fbcc55d199,5bd488c49dae50de,5d23af3febb63521,ef86a469290a346d,1d9f37bca0a5f52"
     "d,587f9b4f39f75a13,c0f1accc2af25b91,ba567dcb9246ce30,2ef34a67d47c284f,ed35f81143019046,bfe4b048c3d6cfd8,75f42e"
     "1dd61bc0f,fa646e9739d477ef,6fb7a0edde4dc270,894b7efa48dad3fd,600294bc38e45809,303a9038c8b840af,790a1ad36dc055a"
     "2,15813efdddd40c31,6b360af0025644c0,cc35cc114c244a32,49305b1226aae10f,6c973566d0d08213,a1090541f84908a4,9f46f1"
     "e890ff89ae,646a54610212e625,412d2457a1f4033,b41c808ae79c16d4,a3c25a550e10b0d0,6079b8b413642908,e603030f06c1728"
     "f,4d3a540208bb6500,3a14482c1490c413,b365201162b40380,50adf32dceaaae51,56d4173802a95126,a117e9e3c2cff878,a2845f"
     "ca5602b895,423f2fac56081,8b7495b6155a4464,18aea84924466a08,36062111985a41fa,51a282eea87469ba,7aa7625c578669f3,"
     "c056318124407818,23a229fbc1fac219,e474afb17a84f9a5,40c1179308a1c24,288400b808a18f1d,590520520c8109d0,996a0f19c"
     "3aa5c60,8846e250d14ea121,85020b12701d174a,60008d1b2417370f,a70980f0b9d2c8c8,3e7a64180a821887,692b1f0c5db836e5,"
     "b33a0c3184804ca2,204074301c00d226,6471a51bb15ce330,3300c3150539c021,41b67e6db4c12a56,b9e2ce1c21413014,4b10077b"
     "5c25a8a,9144109000468889,144b94443412213,63a36a309ac1104,88f0774792a93419,4d4140010001185,8912306996880420,9c2"
     "bf40042510269,b509490103212c61,38b027281250899e,4644500a7002000,15230241254636d0,20010540d49f3501,5c02152a0803"
     "0010,8007af66528611a,65c700713e033474,95196a51410c2ac3,10690f4080800c9,a4ca08e311a81073,a20440108c201c20,d0809"
     "4d681090141,43388030505600a,2239007826c4e2c,70c2a2875485078,88a2a2c26a040144,4b1854083080442,b96e9c3518464015,"
     "b85066982a0e0804,68004060ad1a5088,a10613414000d182,23762003110a2284,b02080800c10610,11100af08f34c28,41d4c00028"
     "a1200a,5591840009400c68,2a1422ca220300e,a104000ce93084,30a0900b000843,4240c122004c4000,4220f400258023c8,586488"
     "921d2f0f80,412900020042040,156290000000aa10,b46d081a8202000,80a0aa14024270,315880e441044118,3208006122240c03,2"
     "000a0d000921ca0,489414a100080024,812001282e068a00,4291c1444150a80b,c1120802aa1450,a020c008000000,4100089c58006"
     "6,1020a03017601050,a00180107a984022,2010880000020a38,2800011c4081052,8003a02046006110,a04400840a100092,4250000"
     "400000282,d00010014c40213,825069010208200,c10a42004c0a050,1067240840020d5,38008150008c0183,2310400440340820,88"
     "84084402010000,69042005000a5408,2c608008080c021,6411040000028c,3e4c11b8018488,880210a020660800,a01803021020020"
     ",3300116030,10984c000016,4c0000900b000801,81000038200122,a9040800000210,170121140180010,420210800820600,200020"
     "8005005000,2401000020000000,8000000402100400,1c10900c0208f,8014000300203024,240000400a904000,134a202011000240,"
     "804120002c02010,10000c801841020,1140000580000040,b020500006200000,a88060200801004,a888121900258200,10000000080"
     "4414,4240822000855,8100202182110028,200010120030400,502202100260050,98010100000800,2800800008000200,2080400810"
     "004,200040214400,8088000040000109,10886044045b000,44001cc600000840,1001000012410,8280800080000000,41c042000000"
     "0800,1000004200600,220001111000100,100100c040020008,32400014000400c2,100002481000000,400020020002002,200400080"
     "0110,400002400040000,44004001080,5000020,800d840000,830400000,501008000108,121011008002,40,100,80000000,0,1000"
     "0040800000,2100000900000,8000002800000,110500002000008,80000000000,400810001,1400000000000,8000000000,20000800"
     "08000000,2200000000000,40000000,2000000000000000,2000200000000000,300000000000010,6000000000,81800000120000,14"
     "00000000,10000000000014,20000200000002,8000000000000000,200004000800000,20000000200,2,200200000,1800040,200000"
     "000,0,0,10000000000000,0,0,0,400000000000000,0,0,0,0,0,2000000000100000,800000,0,100000000000,0,0,0,0 check=e6"
     "a9f2e9427e959 end"},
    {"shaped stream", 0x89ccf829beccd3e9U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=274 stream=1 lengths=3273073fe243825b plan taken=15 diges"
     "t=3bc02082419b2150 world_size=2 length_multiple=64 max_shapes=8 planner=3 padded budget=32768 window from=8865"
     " to=24048 first_step=259 held=eca6b0d9dad09a3f slides=8000 pass=2 mean_update=48900.32628398792 held_weight=81"
     "90647 seen=fffffffffffffffe,bffffffffbffffff,f7ffffffffffffff,ffffffffffffffff,ffffffdfbfffffff,ffffffffdfffff"
     "ff,fffffffffffbeeff,cfff7fbffffffffe,ffffdffffbffffef,ffffffffffffffbf,fffffff7fffff7ff,ff7fffffffffffbf,fffff"
     "ffffffffffb,ffffffffffffedff,fffffffffffffff7,fffffbffffffffff,ebeffffffffffffd,fffcfffffbfddfff,fefdfffffffff"
     "ffe,dfff7fffffffffff,fdfbfffffffffffe,ffffffffffffffff,df7ffffffffbffff,ffffffffffffffff,ffffffffffdfffff,ffff"
     "fdbefbfffff7,ffffffff7fdffffe,ffffffffffffffff,fffffffffeff7fff,ff7fffffffffffff,ebfeffdfffffff7f,fffffffffff5"
     "ffff,f5ffffffffff77ff,ffbf7fffffffffff,ff6f7fffff7fffff,fffffff5dfffffdf,dbfffdffffefffff,7ffffffffffd7fff,ffb"
     "ffffffffffeff,fffffebfffffffff,dbffd7fbfbffffff,7fffffffdff7ffff,ffffff7ffff7dfed,dfffffff7fffffef,f7ffbfffeff"
     "fffff,fffff7ffffffffff,ffffffffffef9ff7,effffffdffffffff,ef7ffffff7fffeff,fffffeffdff7ffff,fffdffffdffffffb,fb"
     "ffffffffeffffb,fffbfffbffffffff,7fffffffbffbf7f7,fffffffffffffbff,ffffffffffffffff,ffbfffbffeffffff,fdadffffff"
     "dbbfff,7fbfffffabd6ddff,fdf7ffefebffffff,bfd7f7f69efffff7,dffdfffefff3fd7e,7b6f7fd7bff7fffb,effdff2fffffdedf,f"
     "bffbdfe7efffeff,ffffffffef7ffffd,fffffefffdffbfff,eefffdffbffff7ff,fdfffff7bfffeafb,eb5e7fbfeeffccdf,e7ebe9f77"
     "d7f7deb,7f7bffb3effbffff,ffffffffabbe7fff,be736afe7a7ff1ff,fd6f75f7fff77fe5,f2faf0f767ffbe76,7f7efff7ffab77e3,"
     "f77edbeffded9ab5,236fffbff2fbffa9,b7dbbbfefb73bfd6,a7d12f5ebfef5fdb,4fff666f5f7fd94d,defffbff77e6aa3b,db7fbde9"
     "d6d2fff8,6eb6efbf48b36f4b,bc697333e73fff58,efdbdce9d375ecb6,bbfbdf34167fbfb5,6e37e9dfeffbef63,afe63adef78e7b37"
     ",9cff673ffafb5f7b,7ff53cfffb8d3bfb,72d8b78e6af6eff9,ebf7f574daefd3f6,fbed7fcd976ff3df,ddbebdc3e6deff42,f3ff7f1"
     "72f9bd7f5,cffff3fff56feefd,87577cd0b9f9ab73,b667dfdddfdf979f,fecdbbfdba5e7577,7dfffdd7a7f9a5e5,94f9ffdca6ad7ff"
     "3,7fb71bdd177a37d7,3711ff6f73bdeffd,acc0df7cfffda436,fe6e7fd6d1deff7e,a9ff7c78f9e976df,1de1cfdd3d5ba109,e49c2e"
     "b1dadbfeb8,a2809c4659333b59,8411ae272783a224,71a1c638e932b507,34acd7c3279e133,829ff5510da00ba,3f86ad83ac7ec656"
     ",66eb8fba19c67e46,603bed730c7d0b1e,4f9c4570873e2ea6,dfaa7d890250c41a,92b2c3381835a8c7,a1b19ee3104c99d1,1347a0a"
     "90925205b,e41e1020321f1323,6153ae090841033d,2c07a3ad2305a921,4ba5c18b95850028,4ea00d841939c02,ca90a0480d00220c"
     ",67a80806ac5e4638,d010f805c31035c2,43f87c2201ac6183,20abf149765ac444,ebe4a48ca89ec3c,ec5a60722b8f7424,d1398209"
     "06a9cd02,8418208186111102,527b26648500a68,b06c029f129122d8,2005c41c0a140413,4800011500020400,40110124811a84,83"
     "8a800088322521,a2042a490005082,500a281400105201,30a0c00087d1184e,1001143487800028,9a4c801064121104,5280602acc2"
     "30002,800280a1aac0c152,2208020008026011,20420b101040148a,f000008000245000,10008012410640,214434824040060,10082"
     "00010440,620000a4480048,1440000000020081,200003400100180,900030000002a,1020000,20010280500,40000a08,2008000080"
     "008001,800000000000001,a08200200010,4101a0000000020,8000800680000,2470000022,100000200004011,480040080000004,4"
     "401041004000011,200000000000,800201200c0000,8,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,"
     "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0 shape rows=6 lengths=4864 shape rows=11 lengths="
     "2880 shape rows=16 lengths=1984 shape rows=25 lengths=1280 shape rows=8 lengths=4032 shape rows=46 lengths=704"
     " shape rows=1 lengths=32768 shape rows=128 lengths=256 check=a1bfa6e445d2d6f end"},
    {"linear time", 0x3152fd825dd64a37U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=48 samples=20000 lengths=eb66aeb5efd5d17b updates=292 pla"
     "n taken=48 digest=d06efe92869408b7 world_size=8 planner=3 padded budget=200 rows check=9df3cb9253c83f03 end"},
    {"packing rounded lengths", 0xc3374063165f8988U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=82 samples=20000 lengths=228b46619a53449f updates=284 pla"
     "n taken=47 digest=cc3eb4b7d56e5eb7 sampler=packing world_size=9 length_multiple=64 planner=3 total budget=1638"
     "4 plan taken=35 digest=717570d9fa83da6 sampler=packing world_size=8 length_multiple=64 planner=3 total budget="
     "16384 check=380a20aaad1c5f1c end"},
    {"partition by step", 0xf9a4808b4215c272U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=48 samples=30000 lengths=bff6a6805c5263cb updates=144 pla"
     "n taken=48 digest=c9121aadeff62474 world_size=4 accumulate=2 planner=3 partition_by=step padded budget=200 che"
     "ck=9b896afc493ec0da end"},
    {"proportions", 0x96fd66180e124c6fU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=112 samples=30000 lengths=45e496472b88a505 updates=386 pl"
     "an taken=64 digest=eed3cd638b08e921 world_size=9 planner=3 proportions=30=2,31=1,32=1 padded budget=200 plan t"
     "aken=48 digest=bf0a1a71dabb8e81 same_proportions=1 world_size=8 planner=3 padded budget=200 check=d634fb41bcc9"
     "9de0 end"},
    {"many copies", 0x28c0eb0b721f90c1U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=158 samples=2000 lengths=b074465cd9cf7ced updates=952 pla"
     "n taken=158 digest=a52849965a75101c world_size=4 planner=3 temperature=100 epoch_samples=30000 padded budget=2"
     "00 check=26c4cde4830a4941 end"},
    {"random mixture", 0x3dd973863e811c13U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=111 samples=10000 lengths=1452f4e5ce11c5fc plan taken=61 "
     "digest=71a0c51e8af17e72 sampler=random world_size=5 planner=3 temperature=10 padded budget=200 plan taken=50 d"
     "igest=a47abf6d9c92ab5a sampler=random world_size=4 planner=3 temperature=10 padded budget=200 check=2ef9016822"
     "0e363f end"},
    {"mixed global batches", 0x809e52f17317d9f8U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=82 samples=5000 lengths=c2fe398509555038 updates=158 plan"
     " taken=82 digest=6a6f9af27dc63f94 sampler=packing world_size=3 planner=3 temperature=2 update_samples=64 total"
     " budget=8192 check=25d50f609d74d5fe end"},
    {"stream with few repeats", 0x21b1a14a0f271042U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=224 stream=1 lengths=67ac391f14dc30b6 plan taken=102 dige"
     "st=d4a4cf91dad1eded world_size=4 max_repeat=0.02 planner=3 padded budget=200 window from=4 to=19905 opens=1 fi"
     "rst_step=122 held=b250969b64aee94f slides=10000 pass=2 mean_update=722.0357799352752 held_weight=108397.135000"
     "0007 seen=ffb2fda653e3eb44,bc6c0fb0e3fc65f7,efef79cb3fb3b9ca,fb7f3aeb797a5f6f,9d537e38fff7dd27,a0cc58f7538eadf"
     "9,d5af7adb7edff759,b6f9de9fbf77616e,5d3f5da3ef4f97ab,d65b7d74a9957fdd,d50fbf7bf7077294,53b7fb21ba5ef85e,f6de93"
     "7b6278dfcb,f6c9ef7c75c37b9e,53effe7df7776ffe,d2f3bfb9d1fd9df7,974fffff3f1ff44b,bfecf877e6a6d37e,b1f3cfdffffaf6"
     "78,d3f7aff3fdf28c6f,b962dfdf6b17fb81,7bdfcef5abcdbd97,e737fb5ffba655c,326f979cdf60abb0,9f9ecfa5f7117fee,6df5cb"
     "7f5ee4f5e2,bd7fb6dbaee14b7a,ff72af9d6d6e1cd5,39daadefffeb8970,feeaa9ffcbbf7fbe,cffe7c2bdf3edb6e,577ff75ffe75fb"
     "27,6fef66ffd51eeb7f,e5bff9b2b2fecfbf,f4af39dfd7fda884,dfb6e7b6d9a9ff39,89fd39ddf608e490,f705dfa24fddfee5,7fbfb"
     "51f8e8dcff6,afe974bf5dee8b1b,176e5cbdff282fc1,727d66e39f36573e,fdd1b6f663bdd6b2,dc5b65e379c5aeb7,ddf8f025dbe1e"
     "e73,293f37e1f7fa9ecf,bffc783cfd5fbff7,77bfeafe3f7f7eb6,9f96bd956fbfefd9,52def9decedbf4f1,8b3db24b1ee5b5e,5e6ee"
     "f8fbb74bf65,5e12dbfe0b3ee7ab,ffed66f97ff4fe64,d27f7e7dbf6ad6ef,7edf736ddaf2fa4f,3e7fa77f4d32c013,3f6ef9fd3fbbd"
     "c71,45babd5edb7fffd5,f7675f1f6852e974,ebaffdedb96fe6fb,bfbed8ff72edb47a,dff7ce86d27cdef5,bd2e7a6773aeaaea,7dd9"
     "0bab75f1820b,bfc5b777d7063ff3,d3ff59fabf6423ec,d7be3ebfd2cf7fad,8fffffceddaee794,adbe94f35faeedff,66bdb5427dcd"
     "c6ce,516bbeeb5f9b85b,fd89f7fe7df8f608,bffb219afe3629ee,56a96ffefac8ff76,5f9eeb5e6fbf4cbc,bdfdbff6d274f1a3,e4fe"
     "deeb7b1dee2f,9cfbefadb7e6ff7c,54bfc5f0e6b5874f,be16dfdf6bbfffef,3ce3dffff8fdff97,9db9a427de54d5ca,dfd3fcb116bf"
     "eefb,1d98bbe62d7abde5,b464dfb97a74977c,afbddf5bffe79fff,e297eee9fd94f753,9f4ff5ffcea1fed6,8fadcddbcb666cf7,3fe"
     "7f792e9aaaff3,5697826ffce9e96f,ccf4f55fcf3bf1bb,9107f173ed99eadd,ffebe643d47195f2,d8fa07fabcffe58d,b384f345efb"
     "3b7f8,8fe5e9a5fffabff8,f3527d21dbbcb997,c8d0ffeefefddd67,db6166fea9fde622,357134b3ffdffebc,3dee79de6f2ebbe6,fb"
     "9d576113361f2e,5cbe3df8b5fac7fd,75ce739cfd77fff7,fa7bff7c9f4ffe24,6f1e16c77cf5fc76,71fe36555df4a346,cc499ee79f"
     "acba8d,ef77f1fb3fce77eb,33f52dde5ebfab23,b860fddb5e35dd63,9decf71794fee395,fec5477d6ead6f9f,b77d742a5ff6bf5b,9"
     "7df4c44d60fdfff,3ca26752278fb92c,b1177bf9737f6b9f,2ffb2e3f7278c576,f8e97def55f67c8b,6d6d7fdbfce375ff,76faffbeb"
     "2fda9c2,d51ebc643ac356e3,6f63f277ef670e9f,bbdfb14ef8d84bf6,f7f9ffff9dee9766,eb6eb639d3e3bc78,365bbd9fa4bb49cb,"
     "b78cef6eecf77372,b2996d0fd74eff53,e2f7b7cdf8e17a74,c4b03f7dbacf7be7,b460feff7f25db52,3ddf4d0313bd77df,b378aa66"
     "3e70dbdd,f132f0bef199f883,b75f71bd86fbbe77,bddcbf7ddd7df0fc,b9d5eebfdff71fa9,e7cbf2ddaee4abf6,d47ffd2ba5db77fe"
     ",69bb73f60ff7f3ca,bad83f96f8337dbb,4232b6767fea12c4,7eff3ffed5c565ed,f59bcb32f7ae5ed9,a9d71affdafeeac6,bdcf4e7"
     "ff5f781de,faf3bef7ae29dfbf,3baa31dfa9cfb916,f7d31ee3709afca,afffdffff3eb2bd5,c5f8fe3ae4f9cbff,21cf39b67cfce7bf"
     ",7b7f0f81dd3f3bdc,adbbdbcd787bd352,3ffbe6791ea4be79,f5bae9a7ec146cf6,3f49c2ad735e26f3,3ac6ceaea936f72f,fd994b2"
     "36fa7afca,2bdb2e1c7c9eb75a,73f396f243e7b9b5,ea4f5e65c483fef2,e9d3969f08f0b45d,d2721ec2739475ce,75cb1becc855e5f"
     "3,9bdbc3f367e204fb,fa5a09f6e6c42714,b72805e3b7c8f17e,73afc2fd7fb32acf,7d3b270f8f3a077a,c1a9184cf7a6fbce,6c7f27"
     "39b5e63f6f,a53b233bee49effb,19835dbbbc22724f,3e2d1fc6cde5b99f,9f11f9cea389d8b0,9e3932c4ede88762,11f7d8d8571f4c"
     "35,a2ee10a6f97fff81,1c68770c5f9b3d8b,7f9687982b4f0a4b,1fe91e7c38aac7fe,52df1577d61e58f6,de22122f1d21414b,8d3df"
     "96b17c74fc0,f03dee3cebaa7984,2ed4ac6718f5dfa4,a87cd951f7752a98,2a0e66474446efa7,f6d4c15a2b046cd7,96d4507658e10"
     "97,6c48f86c3ad22007,d652d60260317049,66f5e9079fee2736,1603c08af87047a9,9edb862970d92cca,6f88448262af3a77,30040"
     "17290ae5972,c89f94ed4f39a44d,87547c0fb349cf0f,5e761e55b76b8f56,33c66d8576a1153a,a310718aca30e349,96c8f057484c5"
     "c9c,a0587336c9b90062,7097fb819c3d3008,64c48e74b8b8f0d6,d5321700e4ed585c,e48bf24ac9245936,b18e530d9d102e40,2158"
     "a807b38ce322,31e01c294124c1ac,9e4eeda34019d1d2,6439a99ab4270462,521dd58935960d2,901513099954ac10,e1c07b61b6c60"
     "637,3588441d890440af,ac40000bff1b3d6a,110cd2e45ab77aae,ccc1548191066c9a,3005900ac4336931,93bc84191e4a923d,1e20"
     "b423dcd05811,603012c05300795,4813bb484923051f,51ac00000b2d1d5,91c9c925b0170e01,685a3a21c62036d0,5240a83250c11c"
     "2a,28ec6100201ca921,2472a5280d0810e5,ac30838c41a2a258,30786104820290,62ec22bd002203cc,4941c109a94209a4,201705b"
     "b0e411803,1c00980848522847,20cf7224694cc004,5306012b00403800,5e1010521080004b,2902104001b8934e,4475802211091a,"
     "811910e0319a465,4096324130020494,198000d0b0106431,121108519050040,42a59c70db00a00,1c12015400050640,289cf000ff0"
     "a8458,6466402010800c10,1090400408208028,2002708e80018080,6c0822a88a2c066,3e5e141ab01c10a0,8880f0004020160,2818"
     "00010c200444,8602380022042fc,e40a81cc2248440,220282814a24901d,882350a192806190,811220100004b801,32c48a3018003e"
     "06,812020d800008,c404a60e88049,800e80c881011013,82508b2c50881191,19120060443aa242,8490130805601810,28428824000"
     "30,2162003243100242,687487000001c628,53520801c00118,1052400010204c4,2000012308410843,20b5026020004080,8000e001"
     "0028,5000022c01000000,4000600410,40030a204005200,a08084188000c00,8102028001cd10,1080064020402000,8048522200020"
     "28,8080002049200100,4132000084088000,2200081000001000,20403004000080,20300800a008020,11008,800060001000840,300"
     "20c2808021,8804000408,10000010000,40000080002,1040080000000,100400008000000,44400000000400,20,10000000000,1000"
     "000880400001,2001000,200000000000,200000000100000,0,1010220000000000,0,0 check=59267d6a8bd46331 end"},
    {"synchronised shard", 0x1f53480b34ea559fU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=200 stream=1 lengths=2b4bb46663d3b13a plan taken=34 diges"
     "t=71418cf31e099ca3 seed=9 sharded=1 planner=3 sync_seed=3 padded budget=200 window to=12732 first_step=166 hel"
     "d=ec1a7507157332df slides=5000 pass=4 mean_update=188.55327213114754 held_weight=15014.285000000016 seen=ffeef"
     "ffffffffffe,f7fdefffffc7bfff,ff798ffefffbffdd,ffff77ffffefffff,f7ffffeffffbff7e,d7ffeff7efdeffff,ff7ffffeebfff"
     "fbf,fffffff77fffb7fe,fffbffffffbeffff,fad69773ffe6fbdb,effeefaeff5fffff,ffffefbbffcfd7ff,9dff75ff7ff7ffff,ef7f"
     "fbfeffebe39f,fffff7fedfffffff,bbffffffffffffff,f6fb7fffffb7d7f7,febffdefffffbfbf,ffffe7eedfef7fff,7e7feff5ffff"
     "dfe6,9fffffbffdcffe3f,fff5dffffffeffbf,fdbffbfebffffff3,7effffffffbfedb4,fffafbffddeffffd,efdffffffefe7feb,6fd"
     "7dff9fdbdfbff,fffefffffbf9bfff,effffff3f77fcf7f,77bfffffcfdffdfd,bfff9f77ff7fffff,dfff3febdfffdfff,ffbffedffdf"
     "eff7f,fdfbb7df7b7ffabb,fe6b7fff6d73f6ff,fdbfffeffd7ef9fb,ef7fbbdffffdffff,fbfff7fbfff9fff7,dfffffff7f7f7df7,c7"
     "d3ffeebfddf9f7,aceffef7fefdab7b,5fffefff77fdffee,3ffffffffffe97df,bfdfbf5fe7ffbfff,f7fffffbfcedfd4f,77eff3ef7f"
     "f6ffff,fff6f4f7dffbfbe8,7eedbfff7ef7ff37,d7effffd3ebdf6ff,bfaa7ffbf7ffbd77,ffe7fedefeffefbd,ffffffbfffe7ffdf,d"
     "f7ff73dfff77efe,ffbf7f77ffb7bfff,fffffffffa6df7d7,fffff7f6d7ff77cf,fdfeffe5fff7ffff,7ffdfdfd7dfe6fee,ef7eeeefd"
     "3bfef7f,bdffbf7dffffffdf,f3fbf9ff7fbff5ff,f7ffffff65fd7edf,df3f3fffe37fffff,bfff1fefeadbffff,939d69b0eeab7fff,"
     "bdfb7f79cfdedfbc,fd37e8d7ffff777f,bb97edfbffdf7dbf,ffbdcdfaf7fbf6be,ebd5fcf7abdf9e7f,e77bffffeffeefe7,5f7ff7e8"
     "fbfffb9f,bcfbdafbfff7fbbf,ff3ffafffecff76f,effffbfffefbfdfd,f7ebbffffffbbdf7,deb7ff7fffdfb7fa,befffff777beffff"
     ",7fdebffcfff4dd7f,eefde5ffffeeffac,f7dff5bbe92ffdff,dbadbb7d37fffbdf,774eadbfbbcfeffe,f6fb67ffe7fff7df,ffe6edf"
     "f47f7fdfb,e77ffefd7ad0baab,effef6fdbfe2ebff,9ffffffddf3da96f,abf8befbf7fd6f3b,1fa7bfd7fffbfe77,bf5ff7c7e6fb7ff"
     "b,ffd37e77be7ebfed,94fff9b7fdffff9b,7fff5b7fdfb35fef,3f78ffdfb75ff85d,66cd763aebefeb7b,f7b7f9bfba7be6ea,fafbe3"
     "7df6e6feaf,facdee6fff4d5ff7,957d13af7fa5fad6,f95556ed7e6fd377,dcdceaf91777eefe,e3d77ddd67775eff,debfdbf73db77d"
     "79,277baf228facee67,e293cd3bfbde2b4d,f57cdbfe8ed5f5ee,383ddbf71bdca7ff,6f7b77bb4586f7a7,effb2d796a6ef9fe,127ee"
     "5afd1fdad17,5f66ddcda245fdc7,de1fe515f5f95fbf,bffaafbbfffcf77c,2479ef761abf7eea,fde7cfefa6f6f5bf,4f46c77dff13e"
     "afa,666ff5c1a5b9743d,25f975ba51ab1738,d7b45b6bcbeb36b4,dfb74d5f11ae758b,f7ffde5c33106773,1c015ca7b5891b04,86f3"
     "3c07b9f62110,7d37eea5bd6596f7,9226264a3f97e53f,70ce6a25a36d6d1d,e53d79ee9d7ffec3,b269c03382c8b433,6fcb153ba246"
     "84c1,f5a3923dad11f8ee,68b159975a2fa1e8,b267953f96be32e1,781937d575305ae2,73d198c7291a39,395103e7e1eaae76,7e753"
     "6b894b1d5a,f2b23361c9e9287b,aef101e93bd929da,e911fbfd34291463,c32c5d04c6af6ac7,4066422132c3056b,43b38a32212698"
     "25,52ca25d6433d43bd,d50390783cb14e37,24acd903304e0286,edb2168babcf256,a85ae80c1310447b,4079f2c0cc6723c1,80b171"
     "c4b040848f,1a035a91c5a08390,beb0060a45014c5a,1806c2a019c10159,a5066210600e421a,68600a0d38340209,108a72898b1674"
     "00,9090128fa494011,1320ce2121423241,3048490201890402,2322004082262420,406229880a009d84,201001a421220874,50d88e"
     "b60b044388,102228002853f991,5159013221144084,70018810180401e0,4d0a104101a24081,a021460480326208,b2063010488082"
     "00,2032002220030010,22010412821080,400092d822818110,204008844428081,5800400042008813,480038004004004c,6444800b"
     "24021803,1000005000018124,8e218000003804,1a0010061d884002,805e00801500010a,1020100410080020,800008408000,10000"
     "0114408140c,4040102840001000,10,204000000010,200040021018,2080004200000,a000400000000,3000000040000140,8000810"
     "0020005,40000000000001,20000000000,40000200000000,48040,0,0,0,0 check=9228f40617e8aa99 end"},
    {"mixed steps", 0x6e4c519a055261efU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=74 samples=30000 lengths=cc3575fa57b1cf3a updates=444 pla"
     "n taken=74 digest=7797d04250239e91 world_size=8 planner=3 padded budget=200 rows quadratic=100 overhead=0.5 fi"
     "xed=10 check=9578f8b731ce414d end"},
    {"mixed steps with outliers", 0x8648869435afeb2eU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=18 samples=60000 lengths=b83ece10ee6eb76b updates=66 plan"
     " taken=11 digest=442e7ca87d5a2ef9 world_size=65 planner=3 step_lengths=mixed padded budget=100 rows quadratic="
     "100 overhead=0.5 fixed=10 plan taken=7 digest=51bf62fe63ad4af9 world_size=64 planner=3 step_lengths=mixed padd"
     "ed budget=100 rows quadratic=100 overhead=0.5 fixed=10 check=cf5de2812509be5a end"},
    {"mixing that costs too much", 0x1c60f88d1c3fcad7U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=20 samples=30000 lengths=89242ddd45018de3 updates=124 pla"
     "n taken=20 digest=79d95308068a81c world_size=8 planner=3 padded budget=200 rows quadratic=2 fixed=500 check=65"
     "a1cd95072f94c6 end"},
    {"mixed steps without a time model", 0xfb4b54560589d335U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=153 samples=20000 lengths=228b46619a53449f updates=456 pl"
     "an taken=76 digest=ce08c10d707f0564 world_size=3 planner=3 step_lengths=mixed padded budget=32768 plan taken=7"
     "7 digest=c2b05b22ae5d1476 world_size=2 planner=3 step_lengths=mixed padded budget=32768 check=8135f918e1de2e2 "
     "end"},
    {"mixed steps on two axes", 0xec6bb8f018df1cb6U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=114 samples=20000 axes=2 lengths=a60abfcfcd3cfa17 updates"
     "=344 plan taken=114 digest=16651448c4b0e1ba world_size=4 accumulate=2 planner=3 step_lengths=mixed padded budg"
     "et=400 rows quadratic=100 overhead=0.5 fixed=10 check=301e181c9282566 end"},
    {"mixed steps of sources and shapes", 0x2b90142d4cc0d005U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=101 samples=20000 lengths=a196af83a94aa20b updates=334 pl"
     "an taken=55 digest=f0ca8d0cad0c19bb world_size=5 max_shapes=8 planner=3 temperature=3 step_lengths=mixed padde"
     "d budget=32768 rows quadratic=24576 fixed=300 plan taken=46 digest=7da59fc3d926c3b0 world_size=4 max_shapes=8 "
     "planner=3 temperature=3 step_lengths=mixed padded budget=32768 rows quadratic=24576 fixed=300 check=a84e791d65"
     "40bfb6 end"},
    {"matched steps with a fixed time", 0xac9335081a15d3abU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=48 samples=20000 lengths=eb66aeb5efd5d17b updates=292 pla"
     "n taken=48 digest=d7fb64ed0b2b5533 world_size=8 planner=3 step_lengths=matched padded budget=200 rows quadrati"
     "c=100 overhead=0.5 fixed=10 check=66fc41831b65ef75 end"},
    {"bundles", 0x62b765701ccfe0b6U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=312 samples=20000 lengths=228b46619a53449f updates=1072 p"
     "lan taken=178 digest=316ab44ea9cfb17c sampler=packing world_size=9 planner=3 total budget=4200 plan taken=134 "
     "digest=899e1bb3bc876879 sampler=packing world_size=8 planner=3 total budget=4200 check=90e0fddf34261228 end"},
    {"kept apart", 0xe5f7d7312b6f31a7U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=52 samples=20000 lengths=eb66aeb5efd5d17b updates=314 pla"
     "n taken=52 digest=26b4d0e7c110c6bc apart=7c86ddbb187d28ed world_size=4 planner=3 count budget=32 check=e0f802b"
     "385f9791a end"},
    {"packed apart", 0x94fcb8adda47653eU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=75 samples=10000 lengths=2efd7071a1728dd updates=246 plan"
     " taken=41 digest=9bc0dee305a718aa sampler=packing apart=32418b389ec75b4c world_size=5 planner=3 total budget=1"
     "6384 plan taken=34 digest=387cd8ae7bfa4826 sampler=packing apart=32418b389ec75b4c world_size=4 planner=3 total"
     " budget=16384 check=3e5531c40baf5468 end"},
    {"unequal ranks", 0x349e4b827dcfb608U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=223 samples=30000 lengths=cc3575fa57b1cf3a updates=1338 p"
     "lan taken=223 digest=e49c278658ded018 world_size=4 planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 pa"
     "dded budget=200 check=65bd542af72d759 end"},
    {"unequal memory", 0x0a7798525535285cU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=154 samples=20000 lengths=f138f571297a6310 updates=170 pl"
     "an taken=56 digest=e253fe4d5dee21b9 world_size=5 accumulate=2 planner=3 padded budget=80 plan taken=98 digest="
     "6ed27e7cb3e0e50e world_size=4 accumulate=2 planner=3 rank_memory=1,1,0.5,0.5 padded budget=80 check=3810ae88b3"
     "aadb8 end"},
    {"unequal speed in mixed steps", 0x81ed2d006cb13565U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=123 samples=20000 lengths=eb66aeb5efd5d17b updates=738 pl"
     "an taken=123 digest=72af93c517f43e11 world_size=4 planner=3 step_lengths=mixed rank_speed=1,1,0.6,0.6 padded b"
     "udget=200 rows quadratic=100 overhead=0.5 fixed=10 check=dab09bfaf2670c61 end"},
    {"unequal ranks on two axes", 0x7535696d992e2b1fU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=105 samples=10000 axes=2 lengths=4599e45449f464fd updates"
     "=272 plan taken=45 digest=87544c6544e7716b world_size=5 tail=drop planner=3 padded budget=400 plan taken=60 di"
     "gest=a54e9a8a062bc45c world_size=4 tail=drop planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 padded b"
     "udget=400 check=c8389563fc9d0b09 end"},
    {"unequal ranks of a mixture", 0x2579432f7e476224U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=80 samples=10000 lengths=3a53ebb743f848cd updates=480 pla"
     "n taken=80 digest=1bb9879efc97579a world_size=4 planner=3 temperature=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1"
     ",0.6,0.6 padded budget=200 check=7604087dfda4b35f end"},
    {"unequal packed ranks", 0x1255c0a0c539a292U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=373 samples=20000 lengths=228b46619a53449f updates=990 pl"
     "an taken=165 digest=ec60db530250ff93 sampler=packing world_size=5 planner=3 total budget=8192 plan taken=208 d"
     "igest=cfdac17561a924ed sampler=packing world_size=4 planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 t"
     "otal budget=8192 check=166c7d87943e622a end"},
    {"unequal global batches", 0x6dff7a6c305d4b1eU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=86 samples=5000 lengths=f7f86e2bd7462fe0 updates=40 plan "
     "taken=86 digest=7e7e2a3a14eafd75 sampler=packing world_size=4 planner=3 update_samples=256 rank_memory=1,1,0.5"
     ",0.5 rank_speed=1,1,0.6,0.6 total budget=8192 check=fd7de183374bd703 end"},
    {"ramp over epochs", 0x0a4d1d5607c1d170U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=121 samples=20000 lengths=eb66aeb5efd5d17b updates=653 pl"
     "an taken=69 digest=29fa9d726f74d690 world_size=9 planner=3 ramp=0.25,1500 padded budget=200 plan taken=52 dige"
     "st=66810fa9acbe7a07 world_size=8 planner=3 ramp=0.25,1500 padded budget=200 check=2542c4a031e136fe end"},
    {"ramp that ends", 0x7f8b61bfda820b9bU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=82 samples=30000 lengths=89242ddd45018de3 updates=379 pla"
     "n taken=82 digest=58f8aee0e975b22 world_size=4 accumulate=2 planner=3 ramp=0.1,300 padded budget=100 check=6a4"
     "de6eed701e8df end"},
    {"packed ramp", 0xb40718ea723a4aadU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=104 samples=10000 lengths=2efd7071a1728dd updates=547 pla"
     "n taken=57 digest=a3e9ab1f7ebecb46 sampler=packing world_size=5 planner=3 ramp=0.25,1000 total budget=16384 pl"
     "an taken=47 digest=cc0613528cc2d392 sampler=packing world_size=4 planner=3 ramp=0.25,1000 total budget=16384 c"
     "heck=4490383066ad7faf end"},
    {"ramp on unequal ranks", 0xe463616c0b008338U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=86 samples=10000 lengths=2606d8d061e289de updates=721 pla"
     "n taken=86 digest=1c9e29226d43d76d world_size=4 planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 ramp="
     "0.5,1000 padded budget=200 check=9156032fb2788070 end"},
    {"curriculum", 0xee5a2609bb71ffb1U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=32 samples=30000 lengths=89242ddd45018de3 updates=110 pla"
     "n taken=18 digest=ac3c5c9571a5a3dd world_size=9 planner=3 curriculum=5 padded budget=200 plan taken=14 digest="
     "30a5522fbc6da5d2 world_size=8 planner=3 curriculum=5 padded budget=200 check=805953079b8515c3 end"},
    {"curriculum under a ramp", 0xd0163acb03e85dd2U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=64 samples=10000 lengths=2606d8d061e289de updates=247 pla"
     "n taken=64 digest=f1fcd39a5e35e38e world_size=4 accumulate=2 planner=3 ramp=0.5,500 curriculum=5 padded budget"
     "=200 check=e95ea5d7ceef512e end"},
    {"least count", 0x36c632144331d7aeU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=21 samples=30000 lengths=89242ddd45018de3 updates=74 plan"
     " taken=12 digest=ccc64f925cbd3ab6 world_size=9 planner=3 min_count=4 padded budget=300 plan taken=9 digest=cf8"
     "81aee9bcab60a world_size=8 planner=3 min_count=4 padded budget=300 check=c052accb064d4973 end"},
    {"packed least count", 0x59c159dc21a493efU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=51 samples=10000 lengths=2efd7071a1728dd updates=308 plan"
     " taken=51 digest=baa0aae57fe099bf sampler=packing world_size=4 planner=3 min_count=3 total budget=16384 check="
     "cbb239bde2c28a2e end"},
    {"stream of mixed steps", 0x8d696ce6a43d1053U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=115 stream=1 lengths=d5fab2e1f52ab92e plan taken=5 digest"
     "=cec6f86f27595c21 world_size=8 planner=3 padded budget=200 rows quadratic=100 overhead=0.5 fixed=10 window fro"
     "m=121 to=24049 first_step=110 held=1aad1cfb16605af9 slides=8000 pass=2 mean_update=1477.1844666666666 held_wei"
     "ght=88569.09700000017 seen=ff7fff7ffffffffe,fdefdfffffffffbf,ffefdfffffffefff,ffffffffffffffef,effffffbffeffd3"
     "f,fffffffbff7efff7,f7ffffffff6fefff,fffff7fffd7dfefd,fffffffff79fffff,ffffdf7ffbff7fff,f7ffffffffbeffbe,fffdff"
     "ffbfffffdf,fffffbffdfbfdfff,fffffffdffffd1ff,ffbfffffff7fbfbf,fffeffffbfffffff,bebffbffffecffef,ffbbdfffedffff"
     "ff,fffefbffffffdffe,ffffffffffffffdf,ffffcfef9fdfffbf,ffdefbffffffffff,ffffefbfffefff7f,ffffebfdf7ffffff,fefff"
     "ffffb7ffffb,f7fffffffffff7ff,f36fbffffdfffdff,fffffffffdffefff,fe7e7bfdfb7ffbff,effefff7fbfffbff,ffffbf3efffdf"
     "aff,fdffffe7dfffbffd,ff7ffbf7ffdbffff,ffffefffffbfffff,fff7ffbeffffffff,ffffffdffffff7ff,ffffffffffbfffff,ffff"
     "ffffffbbffef,ffffdffff7fdfffe,ffdffb7ff7ffffff,fefefffbff7ffefc,fefffffffffeffff,fdff7ffbffffffdf,fff7fff7ff7f"
     "ffff,b7fffdffdffffffe,ffffefffffafffff,bfffff7fffff77ff,fbffbffffffffffd,defff7ffff7fffbf,ffffbeffddffffff,7ff"
     "fdbdfffffffdd,bffff7fff7f7fff7,fff5bfdfffffffff,ffefe7ffffffffff,f6fffffbfffeffbf,fff7ffffddfdfeff,fffffffeff9"
     "fffff,ffffff7bffffffdf,fffeffdffff7fbff,eff7ffbbdfffefff,fffff7ffffffff3f,f5ffffdfbffff7ff,fdbfdedffffffbff,fe"
     "ffbf7b7e7f7ffb,fffffefffffbffbf,bbfffbffddffffcf,fbf9ffffdbfeffef,fffff7fffdbfefff,fffb77fffffbfffb,fddbffffff"
     "f7ffdf,7fffffebffdfffff,ffbfffffffffffff,ffffbffffffffefd,fffffffffef3ffb7,fff5afdf77feffff,fffdfeedfdfbff7f,7"
     "ffffdffdff1fc79,7ffebdffffd3ff5f,bfefffffefffffff,ffffffff7ff7fe7f,ffeffff7fffbdfff,feffbffefffffbb7,fdfffffbf"
     "dd7ffff,f7ffff6fbfbfffdf,ffffffffefdfd7ff,fffffefffeffffff,dfeff6efffedbfff,df7bfbffdd7fbdff,ff7f9dffbffe7fff,"
     "fbffdbfafffffbff,fffff7b7fffffebf,ff7fdfeffdffbdff,fffefffff9ff7fff,ffbfffffffffbfff,bfffef7ffebffdf7,ffefffef"
     "ef7bffff,f736dfff7fffffff,ffffaffdbff1fffd,ffd7ffffffbfffff,efffdfffffff71fb,7fbfffffcfffdffd,fffffbdfe6ffe7ff"
     ",ff7beaffffff7fff,fffefffffffffff7,ff7ff7fffdff7fff,fefbffdfdfc5ffff,7fffdffffffd7efb,fffffdff9effe7ef,f7fffdd"
     "fbfffcfff,ffbffffdfdfeffff,fbfffffffd3ffdff,bdfffeff7fcf73df,fff77bdfff7fff7b,ffdffdecffff97ff,bfffffffdffffff"
     "e,ffeefffbffffffaf,f7ffefe7fffff7f7,e6ffffeffffffeef,ffffffbffbf9fffe,fffffeffffffff3d,fffff5dfff8fff7f,bfbf3f"
     "7fffffdfff,b7ffebf5fdffffff,fffffffffb9e7ffc,fe7affbfb5f6ff6f,f7feffbfff7bbff3,ffffefdb7efffffd,ffdbfcfbffafef"
     "ff,fffffbfffbf5ffff,ffff9cfffdfffbdd,ffffeffffdf6fbff,bee7ffffdfffffff,cf7ef7faf7ffbfbf,fffefffefb73ffff,ff9ff"
     "ef7fdfffbde,f3ffffffdbfd7ff7,bbbff49fdfeddfff,fffbdffefcfefff7,fffffef5fffbfdfe,fbdeddb7fdfbffd7,9bfffffbffd7f"
     "bff,ff7ffbfffffffffe,fd7fff7fffbfffff,ff76f7dadffa77f7,fffee7ebffbf79ed,efbfbdefefbfdcfa,ff7ff6ffffabfffb,beff"
     "bfbffdedbfff,5ffeffff3ff6efa5,5fedffdefffffd3e,7f7ff97f7f7fffbf,fbfbfdfdfdbfffbd,4ebb7ffcd7fdffff,9f7dffff7fbf"
     "ff7f,b7e7fbf9dbd7ff6e,f5ff6f3df77b7dff,abf7bd7bf9dfffff,bfff3ffbe7efedef,fe77f7ffb177fdf3,39effcfcbf7ff1fb,fff"
     "ffef37effdbef,fdef9ffff7b6ef7f,ffffffffffffffff,bbfdfbfacbff7f6f,ffc2fffeffdf7ec7,ffff9bf7fff5ea5f,9fbff7fb9fd"
     "ebfff,ffbfffff9f7de96d,d6dbfe76f6ecffee,fdbd55dfe2bef9d5,b7dffd6ff7ffdffe,7efffffffbdfdfff,efff3ff777bbfffd,ff"
     "eeff8fb3ffefef,aebfbfd7fffbfbdb,df7fff7e5fb7d27d,e23aec5a7f3fbffd,9f6aefefffdac8bf,d7beffff7dfbfffd,d8fdfdfcf2"
     "f7ce7f,7ff7ffd5f3feeef8,5bdfe7dddfddfdcf,fedcbffdfbf7f675,f7cedfbeb75cfeb9,dfedfff3f9fe7ff7,5f2fffffee3f7fff,d"
     "fffdcfff9f7b35d,f77efef3ef77b7bf,ffaffdffcdbebf7f,7ece2fef7fcc9bbb,e776cc5359fedf6f,deffe96ef3fe77e8,f5ff7becf"
     "c4ebbda,6ff8fe11ffffd834,ef77bb3feec637bf,bbefbf7cffffbaf7,fef9ff1ffeecf3ef,7fbfcf53f7ff5efe,5d9769bfabffbf4f,"
     "efef7abbbffbfefd,ebff89beffcfffbb,bacff5fdff5ffb97,eef7f13fdf97ffee,eddeffb7fb7ffc95,fedfdbdf8503e1ad,ff1fdf5f"
     "dbf9db9a,e37fe7fbfdbf3fff,a34ef78ef3bfdeef,6ffde3ffbf7bde87,fa7df66f75fff7df,f9fbfdf63bff7ffd,9f1fe7ee3e2f7bbf"
     ",ed18d3cd5bffdff9,eab1fbecd7fb9fbf,8ef4c77af38d3f5f,be74efff7f4feeff,86707fbbff97de8f,f66bdcd57eae3f7a,e4867be"
     "71cffffdf,1b5bffe7ffebffd7,6d8f75be3f37c1f3,a93dfceef1fef58a,f7e759bbef3d5777,dfbfe6febf13f5eb,6f7ff53bff7bb79"
     "f,3d7affe4fa353f3f,947aed9cdffff36a,79b79fd33b3c6756,a74aefbce9f271df,d2fd7dffd55f69f5,8c7b7cfba56e3d4f,f6b343"
     "573f2e3d9a,8aded9bfbbea6636,bbe69e666a8cdefb,fdd3f3e77f7f54ba,e0c9994e37f785b6,7f7cf5efe7a7c96f,1b5df9b75e8bc9"
     "bf,8a556d6e924d8fff,6efcd525befeebc6,7ed73f6998d5f0fd,c6829cf2738a40f3,fae62c0f238fb3b2,3ecbe87b7d3fb7ff,4df93"
     "95b503289fa,13b76d1855fb6dbf,cbc3efdbbb9aadfd,1e6b47ab17059d6f,65f7fcbf735fdbbd,5c84adbbefcb7ee3,3e1fdfb96c344"
     "497,ef746af3a6e6b2de,46c9fa34bff73455,4a675d554be6cbd3,bf16412c41ea72a7,fd0a954674df2f5d,939719297f9cac0f,2366"
     "fabe61ae193a,968bf736be0d5c8f,7b4cff71020d19be,50f4a1c37e9cefdf,34f703551cdc205f,49649ae7c975d077,49f1719e3a3d"
     "9dfa,2fc30cbdf84a5f7a,1b7fd07c61ca5046,f0274a1ef8546fb1,acb854171e4b29d2,1d18496567dd38bc,bbb5ad7e1c0fb0bc,f1f"
     "76459fd9c8367,15d795f87776905c,13067a694f0d84ab,e7f86c337aa6a421,a489a8261c3e51e4,c3be929cd9ae7f2c,3c937924ba0"
     "a7287,e772816fc2837164,f153ac3ed4191c05,50fc11e123850ab3,18a2dc88b39da3c6,5b867615d87d1dca,ac6733088def8256,a2"
     "f30c0ab3f82e5e,a2a430f88673c1c2,e290c5a81bdb73da,c016363bc01a2c38,f3c3fa5878957081,a07c53252019590d,f26ce2c16f"
     "91db8,d910f7029704d41d,523335863bde92ea,51178d8c0051288c,12a351024297d12a,2440af876f318010,a563426050420bb,6c4"
     "0b354f18110c1,41045803923b1d29,98a9cb1030497ae7,1b6986bb0a6553a3,da8041122f81bd24,24a001a8061cc208,20108e610f0"
     "61275,8b8092f9c10,5364a4d0c58b8581,890a41639672461,f010113f4100441b,ab4902405720180,60112982b40a1a40,80801a882"
     "680d031,18022f90cc5c466a,81b942e0412a517d,536242370809a252,5828a6203930a28a,814c51400620c116,8e0018b0411a4108,"
     "834059ac9212c800,c501e09602040a0,488615470004809,736a101310545803,c409443110802c10,1c209a20822406c5,2344a97116"
     "0249a2,2902c2024309708e,280a011210110094,884010004142014a,89140804e8a00810,80040c07f2052122,5095380411080001,1"
     "a64960020013480,4000010004020,3148020443020a8,800301300d80b200,2082060150108281,19805c2400028408,1000000000000"
     "100,880a480040001126,4080008010402009,1402816808280020,100000141000480,9042008808000000,948020008308900,422a00"
     "82004129,2000104041012,20000064000000,2008800100010400,800000404c05800,40000040800001,10080080004002,902000001"
     "04000,8120080000,2000000000250004,15c0000001401800,1002041000700000,10000000018,2000000000000,800108,400002010"
     "0000000,240808400060000,104000000000,5010000000030040,1080000000c2800,5000000000000,40000004000000,0,800200000"
     "9,20000040000800,0,1000000,1,10000000,8000,0,0 check=18c586ab523cc023 end"},
    {"shard of mixed steps", 0xd30183ef3e123b8cU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=200 stream=1 lengths=6192ca73939f0b64 plan taken=68 diges"
     "t=a0046d3ca64d0a85 seed=9 sharded=1 planner=3 sync_seed=3 step_lengths=mixed padded budget=200 rows quadratic="
     "100 overhead=0.5 fixed=10 window from=5756 to=20000 last=1 first_step=132 held=cdacde02ff3ca201 pass=3 began_e"
     "arlier=1 mean_update=166.21025433526012 held_weight=14795.078000000027 seen=fffbfffffffffdfe,ffffffffffffffff,"
     "ffffffffffffffff,ffffffffffffffff,ffff7fffffffffff,ffffffffffffffff,fff7efffffffffff,ffffffffffffffff,b7fff7ff"
     "bfffffff,fffffeffffffffbf,ffffffffffffffff,ffffffffffffffff,fffbffffff6fffff,fffeffffffffffbf,ffffffffffffffff"
     ",fffeffffffffffff,ff7fffffffffffff,ffefdfffffcfffff,ffffffffff7dffff,fffffff5ffffffff,fffffffffffffffe,ffeffff"
     "fffffffbf,ff7ffffffffffff7,fffffffffdffffff,f7ffffff7fffffff,ffdfffbfffffefff,ffffffffffdffffd,ffffff7f7ffffff"
     "7,fff7ffffffffffff,ffffff7ff7feffff,ffbfffffffffffff,fffffffbffffdfff,fffffffffffffffe,ffbbfff7ffffff7f,ffffff"
     "fffeffffff,dfefffffdfffffff,dffff7ffefffffff,bf7fee7dfffffffb,bfffcffffefa7fff,fffff7fffffeffbf,fff7fffef7ffff"
     "ff,9ffffdeffe5bbfff,e6bff7ffffefffbf,f7bfef77ff7fffff,bdffafffffff7fcd,7fff75ff7ffffdfb,efbff7effff7f7ef,7edee"
     "fefbdfffffd,fbfdfff7b9fafbdf,fffbffffffffefff,fbfffffefbbbfbfd,7bbfffffeffbefef,7ceefe7fffffffff,fbbffffff7bff"
     "fef,effff3ffefffffbf,fffffffff77dffff,bffebfffdeffbff7,edffffffffffffff,fffffdfedffffe6e,ef9feffd7fffffff,fff7"
     "bbffdf7efeff,df0ffffbfeffe7ff,ffdffffffeffffff,ffff3feedfffbbff,5edfef7befdfefef,fffffffeeff77d7f,ff5fff7fffff"
     "ffbd,f7feffffffffffbf,ebfffdfffabff9ff,befffffffff1ff3f,fff6b7f7f7ffbffe,ffffff67fff4ef4d,fffffbeff3ffffff,b6f"
     "fddfffbffefff,77fffbbf5dfffdef,dffff7ffffea3fbf,bdffffffff7f7eff,d7ffffeff7ff7bff,ffe7ffcfbfffff7f,bffdeffdbff"
     "ff55e,5edebbffaeb55f9f,7ffb7bffefdedff7,ffeebfeffabf3f7f,e3bffffefdffbffe,fbebfdf7ff5fffff,af7abfe3fef7e7f6,fd"
     "75b7f55bbefff7,dfffddfe972bf57f,fdfffeffcdbddbe6,fff97bdefeee6fb3,6fb7fe78c8f7fd7f,c7dfffecffbf6ee7,edb6efbbfb"
     "14cffe,fffffbffdd5fe7f1,bdaffeb3ff6f7fff,fcfbe7fbbfb3ffbf,bfff7fdf7fffffff,fdfbfbb6dbd93efe,b5adbfdffcffffaf,e"
     "7dfffedf7baff17,af7fef3cf5febf7b,bf5bbefefc6fddbf,72ff77fcfdb7ffff,5f329efbff573d73,efefcfffffdcd7e9,eff96fcc3"
     "9f9bde,bededfffff5bebb5,bfdedbaedbfeedff,31dbdd7ffb697fe6,37ff75ffb3fae78f,ff5fce77ed79e73f,ff7fe7eeffdf557d,b"
     "f3fdf5cffc5ffdb,affdef9bdbbbfeff,d7fafbfefbff73f7,bf7fff5fdde7bfcb,ef9f73fdd6766fff,fcc571abeb7fffd6,f6dfd8ddd"
     "fcef0ff,a37fdfffcea6beff,cf9e366f7ffdfdff,38c7eb656ddbed3d,f7befbffe7ffeb2b,bff67bfff7577fff,e0ccf99db7fe8cff,"
     "faed5fcd75fd4e8,82f367de06f239fc,d9bbf7ffafcfeb97,3f87f6deeee92bff,ec470f64735deff7,6594cd197ff3f959,cf7aaced6"
     "8fdb6e9,fd9de9df32dad2e,f7b2b87726d9ee7e,cadb7ef7a2552f6c,57ef5edff544557c,dc9fbeecd2efc4f5,e50dfd6ada89d4df,a"
     "294c6e102730fb7,ff8517e7be6b1acb,5d3d97e5fd5d2beb,ff181daf77f385f9,aa74f47756dc5f70,d714b95a8be59f53,f1feedbff"
     "37558e7,f2c13aefac2c1a77,ac1c54fe12eebb85,13d61c7339dcbba1,af099217b95a714a,74a9df1692df255f,e200c8d8c948541f,"
     "7281d6fff6d68187,932cfcf4ebc1173b,de3c6976728115e4,50d3eda1d436ecb,3fcbc501d9180fe2,8da0bacf94e8d674,24bbe8a19"
     "968bad3,4e5e48c45a0253de,1a2ddf5d03185d38,8279944b8de7c447,80f8283442ceb0b5,f14af6531a1adb02,aad8fcd1531fc67b,"
     "6b84915c4ae245ac,dc2462e722a9807,8b55a7390f1496fd,52992ab689f108d6,1b3d49ee8993f442,2220b74b3fd43802,f56179e28"
     "830927d,75d2577f108e1c07,1218db5e30c06242,15f4b201541ef633,16018203c20d3011,6a4b44401bfaf407,fd21082c08cd0691,"
     "e20fa97b1d485859,92acc8a542000005,c08065c010ca2225,90841191098106e1,806006851225cb08,c585268911006d02,20a02416"
     "0b166959,4852590a0096c080,940211260310001e,280040404080284,273180612e66c24,1001424092210000,740e204340000900,4"
     "0200c80020a0042,4122020000000509,7ad01006c2484000,c318008148b4b885,40e00000a0001000,8408105000100020,408412848"
     "6a44080,482a000c0068002,28000104422108,4060468000020805,a109080111012429,24028140100002c0,810900680000c0,c4030"
     "2000120820,10000102001000,4040000000,80000000008008,46000200048000,1000000000000,101000000004,42108000000000,8"
     "0000880004800,8000002100000,40000000020000,405100004000,2004000002000c1,0,2040000000004000,800000002000,100000"
     "2,0,0,0 check=d0fca509194e7bab end"},
    {"stream on unequal ranks", 0x4454eea82c2e939eU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=179 stream=1 lengths=1caf3fc39994e975 plan taken=101 dige"
     "st=77592d600aebf784 world_size=4 planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 padded budget=200 wi"
     "ndow from=2 to=11615 opens=1 first_step=78 held=25a3f4387601b173 pass=2 mean_update=486.49034273318875 held_we"
     "ight=54858.03700000003 seen=4ebdffafdffcfefe,ffce3dbfddb7f6fd,ffdffdd7b72ffe57,ddfff56ebd67dfeb,f7f3bbfaeff737"
     "df,7f7fbf4ff7fffffb,f7faffff75677faa,6debffa7f7ffbffa,fbeefffeff7fffbe,4ff7dffdffbfeef8,efdcf7bd7efff7ef,feff7"
     "fbcbdb755ff,eebdfff90dfbceff,bfbfdaef7efff7ed,fffff677c77ffffe,fdffafffdfffafff,7cfef5efd7fbf7ff,fbffbfc7af5de"
     "fde,fdf7ebb6eebefafe,7cffffbf2ffa7fcf,7fff9fb2f3fffb3b,6f1fff5c2fdbcfbd,afffdab54fff6fff,dff7f6fbbfbfd9d7,def4"
     "fdd9bfc35ff5,ffffbf3fdfdfffee,f77ff27feb7f78f7,fdbcfff75b7db3a7,7fdfbf7fdd77fdae,b4b7feff7bd72f5e,dbffbf02ff7f"
     "f7eb,567fd7df47fef4fe,dcffffbef7fcdfff,db6efff3bcaf7f26,7dfefefdede5ff7a,ddff567feee9afa1,df6d7ffbfffeff9f,dd5"
     "fb7fffeefeaaf,f7fdfbebdffb5ffb,de5ffbbf6b7e6eff,fe7fff3ff4fde6df,bf6fb77dddc593fd,bfb5fb7dffbbb9f7,ffffecefa6b"
     "7cff7,d9ffe5ffdf7f2ffe,dfff6eacedfaf6f2,eeeef3f3eafdc7de,eecdbe6e7faae0ff,3bcffa6bd67ffeff,79ccff3b7cffdf0f,36"
     "fbcdbffd37ef9d,ff6bdeffb27effef,bbf7df53fff6befd,f955bceffc7e7fef,9ab9b7bffff5ebff,dff579cf77f5ed97,ccee3f7deb"
     "d7df79,5e9ffed75dcfb9ff,fdeb94d3cccafddf,fb75f7cb3ef6dfef,ec5fdbfb3bbef7f1,bbeffb61bffdfadf,47d9e77fff76ec5f,9"
     "fffdeb37bb67aef,7f7f9fbfdee5ffff,fdff34779fdabdbf,fdffffaff1f7da7f,bd6fff7dbfdcfdf6,2ffefe7eff6f6faf,fffffddbc"
     "65feef9,7795e9f5ff3bccfb,e9fbc7ddf8ffd578,c9e6f99eeed4f5fe,7ce2d5f6dd996bdd,ff7b7bdfbb5a7f66,daef37eaad7c775f,"
     "efdff7f79dff6d70,77ebe17fcdf7a6bf,d7db01fffe8e8f6d,d1beffffebd7eede,ef7debf773fbff7f,7235cebdfb7cf26e,d7efbedd"
     "eb9f7fbd,c7fe33bbeaee597f,55d2ff73eed6fe6f,ccb38f3dbfcdebad,82f39ee77df14feb,ed9ba06efffeb9f6,dbeaeefeebadea6f"
     ",67f5f0e7fd9d36f6,91bef77ebf9f979f,ccfa9fa717f5efdd,da5564f4e99dfdf2,f665ffe4ef37bac2,3f5fd7a6a9fe62fe,39fbf43"
     "d7dd7d6dd,9b9fffa53f4b8aff,4ce7a7bbaa1db77d,c791bbe5decbbff7,dfdfeff5fdeaa345,fe6f3363f467ffae,fcff114dddff5ce"
     "2,463e32e9ba36aa79,9c346a7bcdaf7b2a,9c7fef8c6efeb0ae,7631d935d5c7e5b7,37f772ff4bfff754,bf38f63aff6f06d6,cde1e4"
     "674a4dfc56,afcc7f8ea6b9eb46,ca93ce76862ef7d6,77b77b790316eb68,3b99387b29eeaa97,522cf19a97f5de59,652220f9c32427"
     "cb,9b02f819212fb44a,ac4efc19a6d935ef,bb46c4263d62efe5,bfd30235ea47898a,e0f3497dcb8ccad7,c440efb0dcf2a8ed,da0d7"
     "bfe9242bd45,be98ea69fc4f5c06,5582b1f3703a692d,2e00312986e723d9,13292a8f40f6cccd,b654d8069a260038,929bde6dc4129"
     "a33,675237dcd94cecaf,b6b533b9fd3d6adc,4a6b855454046def,21dcc21038922655,215154d6f00c8499,d4255bd2c50924e5,1e4c"
     "56a85238f96,60983c0a26514149,c46a866e80706842,12a09ad05836a686,2d4527a01580086b,98d0002270f1000a,55053d0e1bb25"
     "35,8012a207440033e4,1004333520310209,a990830769680a00,111608a24150e862,1050841468019c6,104af3404178da00,8b98c8"
     "0000805b93,60980017b0cc9842,853100000e8e01d4,182988181a001000,1c412010808a05,2305904048040800,d000d09409814002"
     ",2d10481069184045,92430218048a002,4386220200645452,688608210050800,88044110b9010690,152110082020220,20a0400700"
     "002140,40080020e40c0,20084880820080,818015a00360046,1800c21000080400,804000000020040,4020200000a400,2084001030"
     "65,40000000042000,1004002000440100,400000a0415108,2001010010000,10100000000800,8000000800000,400000a0000003,80"
     "00004000000002,100000000040000,1000000000,400000000400,0,0,0 check=7fcd24392d9dda57 end"},
    {"packed stream on unequal ranks", 0xd93ec0ed425cafd9U,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=116 stream=1 lengths=8ca55ed20d29a8b5 plan taken=22 diges"
     "t=84742181bfbca5aa sampler=packing world_size=4 planner=3 rank_memory=1,1,0.5,0.5 rank_speed=1,1,0.6,0.6 total"
     " budget=16384 window from=3996 to=7996 first_step=94 held=965ed06442c5be53 pass=2 mean_update=43283.3968253968"
     "3 level=1 held_weight=4052521 check=c1e08519c8d7381d end"},
    {"stream with a least count", 0xd56508e2a5b110acU,
     "snugbatch-checkpoint format=2 planner=3 epoch=2 step=26 stream=1 lengths=e9f420eaebac3032 plan taken=1 digest="
     "8a405bc7fa4ca0ba world_size=4 planner=3 min_count=4 padded budget=300 window from=10691 to=15691 first_step=25"
     " held=4f4fa1deeb090378 pass=2 mean_update=1099.2807692307692 held_weight=14664.957999999997 check=39cf46ecff20"
     "a497 end"},
  };
}
// clang-format on

}  // namespace frozen
