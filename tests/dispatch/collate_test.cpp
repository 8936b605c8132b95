#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/collating/collate.hpp>
#include <snugbatch/dispatch/for_rank.hpp>
#include <snugbatch/samplers/sampler.hpp>
#include <snugbatch/samplers/streaming_sampler.hpp>

#include "loop_helpers.hpp"

namespace sb = snugbatch;

namespace {

using numbers = std::vector<double>;

template <class Value>
numbers all_of(std::span<Value> values) {
  return {values.begin(), values.end()};
}

/// One batch of all the samples, in their order.
template <class Lengths>
sb::batch whole_batch(const std::vector<Lengths>& lengths, const sb::sampler_options& options = {}) {
  return sb::sequential_sampler{lengths, sb::max_padded(1000), options}.epoch(0)[0][0];
}

/// Whether each sample lies where the lengths and offsets say, and everything else is masked padding.
template <class Batch>
bool holds_samples(const sb::collated<int>& laid, const Batch& batch, bool packed) {
  std::vector<int> expected(static_cast<std::size_t>(laid.rows * laid.length), -1);
  static const auto data = loop::sentences(200);
  for (std::size_t at = 0; at < batch.size(); ++at) {
    const std::vector<int>& tokens = data[static_cast<std::size_t>(batch.indices()[at])];
    if (laid.lengths[at] != std::ssize(tokens)) return false;
    std::ranges::copy(tokens, expected.begin() + (packed ? laid.offsets[at] : static_cast<int>(at) * laid.length));
  }
  return std::ranges::equal(laid.values, expected) &&
         std::ranges::equal(laid.mask, expected, [](bool real, int token) { return real == (token >= 0); });
}

}  // namespace

TEST_CASE("pad gives the values, the mask, the lengths and the offsets") {
  const loop::token_lists data{{5, 6, 7}, {}, {9}};
  const sb::batch batch = whole_batch<int>({3, 0, 1}, {.length_multiple = 2});
  const auto laid = sb::pad<std::int64_t>(batch, data, {.fill = -100});
  CHECK(std::array{laid.rows, laid.length, laid.features, laid.longest} == std::array<std::int64_t, 4>{3, 4, 1, 3});
  CHECK(all_of(laid.values) == numbers{5, 6, 7, -100, -100, -100, -100, -100, 9, -100, -100, -100});
  CHECK(all_of(laid.mask) == numbers{1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0});
  CHECK(all_of(laid.lengths) == numbers{3, 0, 1});
  CHECK(all_of(laid.offsets) == numbers{0, 3, 3, 4});
  CHECK(laid.positions.empty());
  CHECK(all_of(sb::pad(batch, data, {.pad_to = 5}).values) == numbers{5, 6, 7, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0});
}

TEST_CASE("pack rounds each sample as planned, and restarts the positions") {
  const loop::token_lists data{{5, 6, 7}, {5, 6, 7}};
  const sb::batch batch =
      sb::packing_sampler{data, std::ranges::size, sb::max_total(16), {.length_multiple = 4}}.epoch(0)[0][0];
  const auto laid = sb::pack(batch, data, {.pad_to = 13});
  CHECK(all_of(laid.values) == numbers{5, 6, 7, 0, 5, 6, 7, 0, 0, 0, 0, 0, 0});
  CHECK(all_of(laid.mask) == numbers{1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0});
  CHECK(all_of(laid.positions) == numbers{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0});
  CHECK(all_of(laid.offsets) == numbers{0, 4, 8});
  CHECK(all_of(laid.lengths) == numbers{3, 3});
  CHECK(sb::pack(batch, data).length == 8);
  CHECK_THROWS_WITH(static_cast<void>(sb::pack(batch, data, {.pad_to = 7})), doctest::Contains("needs rows of 8"));
  CHECK_THROWS_WITH(static_cast<void>(sb::pad(batch, data)), doctest::Contains("planned for packing"));
}

TEST_CASE("every batch of a plan or a stream is collated in its planned shape") {
  const auto data = loop::sentences(200);
  const sb::collate_options minus_one{.fill = -1};
  std::set<std::pair<std::int64_t, std::int64_t>> shapes;
  bool has_spare_rows = false;
  const sb::bucketing_sampler few{data, std::ranges::size, sb::max_padded(96), {.world_size = 3, .max_shapes = 2}};
  for (const sb::step& step : few.epoch(0)) {
    for (const sb::batch& batch : step) {
      const auto laid = sb::pad(batch, data, minus_one);
      CHECK(sb::padded_shape{laid.rows, laid.length} == batch.pad_shape());
      CHECK(holds_samples(laid, batch, false));
      CHECK(std::reduce(laid.lengths.begin(), laid.lengths.end()) == laid.offsets.back());
      shapes.emplace(laid.rows, laid.length);
      has_spare_rows = has_spare_rows || laid.rows > std::ssize(batch);
    }
  }
  CHECK(shapes.size() == 2);
  CHECK(has_spare_rows);

  const sb::streaming_sampler padded{data, std::ranges::size, sb::max_padded(96), {.buffer_size = 50}};
  for (const auto& step : padded.epoch(0)) CHECK(holds_samples(sb::pad(step[0], minus_one), step[0], false));
  const sb::streaming_sampler packed{
      data, std::ranges::size, sb::max_total(64), {.length_multiple = 4, .buffer_size = 50, .packing = true}};
  for (const auto& step : packed.epoch(0)) {
    const auto laid = sb::pack(step[0], minus_one);
    CHECK(holds_samples(laid, step[0], true));
    CHECK(std::ranges::equal(laid.offsets, step[0].offsets()));
  }
}

TEST_CASE("frames are padded whole, from nested or flat samples, and planned in frames or in seconds") {
  struct cut {
    std::vector<std::array<float, 2>> frames;
    std::vector<float> flat;
    std::vector<int> words;
  };
  const std::vector<cut> cuts{{{}, {}, {8}}, {{{1, 2}, {3, 4}}, {1, 2, 3, 4}, {}}, {{{5, 6}}, {5, 6}, {7, 8, 9}}};
  const numbers expected{.5, .5, .5, .5, 1, 2, 3, 4, 5, 6, .5, .5};
  const sb::batch batch = whole_batch<std::pair<int, int>>({{0, 1}, {2, 0}, {1, 4}});
  const auto laid = sb::pad(batch, cuts, &cut::frames, {.fill = .5});
  CHECK(all_of(laid.values) == expected);
  CHECK(all_of(laid.mask) == numbers{0, 0, 1, 1, 1, 0});
  CHECK((laid.has_frames && laid.features == 2));
  CHECK(all_of(sb::pad(batch, cuts, &cut::flat, {.fill = .5, .features = 2}).values) == expected);
  CHECK(all_of(sb::pack(batch, cuts, &cut::frames).values) == numbers{1, 2, 3, 4, 5, 6});
  CHECK(sb::pad(batch, cuts, &cut::words, {.axis = 1}).length == 4);

  const sb::batch timed = whole_batch<float>({0, 0.02F, 0.004F});
  CHECK(all_of(sb::pad(timed, cuts, &cut::frames, {.fill = .5, .rate = 100}).values) == expected);
  CHECK_THROWS_WITH(static_cast<void>(sb::pad(timed, cuts, &cut::frames)), doctest::Contains("as `rate`"));

  SUBCASE("and what was not planned takes its own shape") {
    const sb::collate_options unplanned{.axis = std::nullopt};
    CHECK(all_of(sb::pad(timed, cuts, &cut::words, unplanned).values) == numbers{8, 0, 0, 0, 0, 0, 7, 8, 9});
    CHECK(all_of(sb::pack(timed, cuts, &cut::words, unplanned).positions) == numbers{0, 0, 1, 2});
    CHECK(all_of(sb::pad(timed, cuts, &cut::frames, {.fill = .5, .axis = std::nullopt}).values) == expected);
  }
}

TEST_CASE("a function may load each sample into the same scratch space") {
  std::vector<int> scratch;
  const auto load = [&](std::uint32_t index) -> const std::vector<int>& {
    scratch.assign(index + 1, static_cast<int>(index + 1));
    return scratch;
  };
  CHECK(all_of(sb::pad(whole_batch<int>({1, 2}), load).values) == numbers{1, 0, 2, 2});
  CHECK(all_of(sb::pad(whole_batch<int>({1, 2}), load, {.axis = std::nullopt}).values) == numbers{1, 0, 2, 2});
}

TEST_CASE("all arrays lie in the caller's memory, which is kept while a copy lives") {
  std::weak_ptr<void> block;
  std::size_t size = 0;
  const auto allocate = [&](std::size_t bytes) {
    const std::shared_ptr<void> made{new std::byte[bytes], std::default_delete<std::byte[]>{}};
    block = made;
    size = bytes;
    return made;
  };
  auto laid = sb::pack(whole_batch<int>({2, 1}), loop::token_lists{{1, 2}, {3}}, {.allocate = allocate});
  REQUIRE(!block.expired());
  CHECK(static_cast<void*>(laid.values.data()) == block.lock().get());
  CHECK(laid.bytes.size() == size);
  for (const auto array : {std::as_bytes(laid.mask), std::as_bytes(laid.lengths), std::as_bytes(laid.offsets),
                           std::as_bytes(laid.positions)}) {
    CHECK((array.data() > laid.bytes.data() && array.data() + array.size() <= laid.bytes.data() + size));
  }
  laid = {};
  CHECK(block.expired());
}

TEST_CASE("samples that do not match the plan are refused, and never cut") {
  const sb::batch batch = whole_batch<int>({3, 1});
  const auto refuses = [&](const auto& data, const sb::collate_options& options, const char* words) {
    CHECK_THROWS_WITH(static_cast<void>(sb::pad<std::uint16_t>(batch, data, options)), doctest::Contains(words));
  };
  const loop::token_lists right{{1, 2, 3}, {4}};
  refuses(loop::token_lists{{4}, {1, 2, 3}}, {}, "sample 1 has 3 values but was planned with 1");
  refuses(loop::token_lists{{4}}, {}, "there are 1 samples, but the sampler was given 2");
  refuses(loop::token_lists{{1, 70'000, 3}, {4}}, {}, "sample 0 has a value that the collated type cannot hold");
  refuses(std::vector<loop::token_lists>{{{1, 2}}, {{3, 4, 5}}}, {}, "sample 1 has a frame of 3 values");
  refuses(std::vector<loop::token_lists>{{{1}, {2, 3}}, {{4}}}, {}, "sample 0 has a frame of 2 values");
  refuses(right, {.fill = -100}, "cannot hold a `fill` of -100");
  refuses(right, {.fill = std::nan("")}, "cannot hold a `fill`");
  refuses(right, {.axis = 1}, "there is no axis 1");
  refuses(right, {.rate = 0}, "`rate` must be");
  refuses(right, {.rate = 1e12}, "at most 2147483647");
  refuses(right, {.features = 2}, "no whole frames of 2");
  refuses(right, {.allocate = [](std::size_t) { return nullptr; }}, "returned no memory");
  CHECK_THROWS_AS(static_cast<void>(sb::pack(batch, loop::token_lists{{1}, {1, 2}})), sb::sample_error);

  const loop::heard_warnings heard;
  for (int twice = 0; twice < 2; ++twice) CHECK(sb::pad(whole_batch<int>({30, 1}), right).length == 30);
  CHECK(heard.count("sample 0 has a length of 3 but was planned with 30") == 1);
}
