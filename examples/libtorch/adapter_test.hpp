// The tests of libtorch_sampler. They share the example's program because libtorch's headers are slow to compile.
#pragma once

#include <torch/data/dataloader.h>
#include <torch/data/datasets/base.h>
#include <torch/serialize.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/adapters/libtorch.hpp>
#include <snugbatch/checkpoint/state_file.hpp>
#include <snugbatch/numerics/sums.hpp>

namespace adapter_test {

namespace sb = snugbatch;
using indices = std::vector<std::size_t>;
using batches = std::vector<indices>;
using torch::data::DataLoaderOptions;

inline constexpr std::size_t samples = 200;

struct index_dataset : torch::data::datasets::BatchDataset<index_dataset, indices> {
  indices get_batch(c10::ArrayRef<std::size_t> request) override { return request.vec(); }
  [[nodiscard]] torch::optional<std::size_t> size() const override { return samples; }
};

/// Sample i holds frames of two values, both i.
struct frame_dataset
    : torch::data::datasets::BatchDataset<frame_dataset, std::pair<sb::batch, sb::libtorch_tensors>, sb::batch> {
  static std::vector<std::array<float, 2>> frames(std::size_t index) {
    return {1 + index * 7 % 40, std::array{static_cast<float>(index), static_cast<float>(index)}};
  }
  BatchType get_batch(sb::batch batch) override {
    return {batch, sb::as_tensors(batch.packed() ? sb::pack(batch, frames) : sb::pad(batch, frames, {.fill = -1}))};
  }
  [[nodiscard]] torch::optional<std::size_t> size() const override { return samples; }
};

inline std::vector<torch::Tensor> tensors_of(const sb::batch& batch) {
  std::vector<torch::Tensor> all;
  for (const std::uint32_t index : batch)
    all.push_back(torch::full({1 + index * 7 % 40, 2}, static_cast<float>(index)));
  return all;
}

/// Whether the workers' tensors are those of libtorch's own padding, grown to the planned shape.
inline bool workers_pad_as_planned(const sb::sampler& planned) {
  const auto loader =
      torch::data::make_data_loader(frame_dataset{}, sb::libtorch_sampler{planned, 1}, DataLoaderOptions{}.workers(2));
  std::int64_t steps = 0;
  for (const auto& [batch, tensors] : *loader) {
    const sb::padded_shape shape = batch.pad_shape();
    const torch::Tensor tight = torch::pad_sequence(tensors_of(batch), true, -1);
    const torch::Tensor expected = torch::constant_pad_nd(
        tight, {0, 0, 0, static_cast<std::int64_t>(shape.lengths[0]) - tight.size(1), 0, shape.size - tight.size(0)},
        -1);
    if (!tensors.values.equal(expected) || !tensors.mask.equal(expected.select(2, 0) >= 0) ||
        !tensors.lengths.equal(tensors.mask.sum(1)) || tensors.positions.defined() ||
        batch.state() != planned.epoch(0).state(++steps)) {
      return false;
    }
  }
  return steps == planned.steps();
}

inline bool workers_pack(const sb::sampler& planned) {
  const auto loader =
      torch::data::make_data_loader(frame_dataset{}, sb::libtorch_sampler{planned}, DataLoaderOptions{}.workers(2));
  std::size_t seen = 0;
  for (const auto& [batch, tensors] : *loader) {
    const bool right = tensors.values.equal(torch::cat(tensors_of(batch)).unsqueeze(0)) &&
                       tensors.offsets.equal(torch::tensor(batch.offsets(), torch::kInt32)) &&
                       tensors.positions.eq(0).sum().item<std::int64_t>() == std::ssize(batch);
    seen += right ? batch.size() : 0;
  }
  return seen == samples;
}

inline sb::sampler planner(std::int64_t world_size = 2, sb::tail_policy tail = sb::tail_policy::split) {
  std::vector<double> lengths;
  for (std::size_t index = 0; index < samples; ++index) lengths.push_back(static_cast<double>(1 + index * 7 % 40));
  return sb::bucketing_sampler{lengths, sb::max_padded(60), {.world_size = world_size, .tail = tail}};
}

inline batches planned(const sb::epoch_view& steps, std::int64_t rank) {
  batches all;
  for (const sb::batch& batch : steps | sb::views::for_rank(rank)) all.emplace_back(batch.begin(), batch.end());
  return all;
}

template <class Loader>
batches pass_over(Loader& loader) {
  batches all;
  for (const indices& batch : *loader) all.push_back(batch);
  return all;
}

inline batches loaded(const sb::libtorch_sampler& handle, const DataLoaderOptions& options = {}) {
  const auto loader = torch::data::make_data_loader(index_dataset{}, handle, options);
  return pass_over(loader);
}

template <class Action>
bool is_refused(const char* words, Action action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    return std::string{error.what()}.find(words) != std::string::npos;
  }
  return false;
}

/// Returns the exit status.
inline int run() {
  bool passed = true;
  const auto check = [&passed](bool holds, const char* promise) {
    std::printf("%s: %s\n", holds ? "ok" : "FAILED", promise);
    passed = passed && holds;
  };
  const sb::sampler two_ranks = planner();

  for (const std::size_t workers : {0U, 2U}) {
    sb::libtorch_sampler handle{two_ranks, 1};
    const auto loader = torch::data::make_data_loader(index_dataset{}, handle, DataLoaderOptions{}.workers(workers));
    check(pass_over(loader) == planned(two_ranks.epoch(0), 1), "the loader delivers the rank's batches in order");
    handle.set_epoch(3);
    const batches third = pass_over(loader);
    check(third == planned(two_ranks.epoch(3), 1), "the handle sets the hidden sampler's epoch");
    check(handle.size() == third.size() && handle.at(2)[0] == third[2][0], "the handle knows each batch");

    sb::libtorch_sampler restarted{two_ranks, 1};
    restarted.resume(sb::checkpoint::parse(handle.state(5).to_string()));
    restarted.resume(restarted.state(7));
    check(is_refused("start the loop at the sampler's epoch()", [&] { restarted.set_epoch(0); }),
          "a loop from epoch 0 cannot throw away a resumed position");
    restarted.set_epoch(restarted.epoch());
    check(loaded(restarted, DataLoaderOptions{}.workers(workers)) == batches(third.begin() + 7, third.end()),
          "resuming twice skips just what was trained on");
    check(pass_over(loader) == planned(two_ranks.epoch(4), 1), "a pass without set_epoch takes the next epoch");
  }

  check(workers_pad_as_planned(sb::bucketing_sampler{
            two_ranks.lengths(), sb::max_padded(150), {.world_size = 2, .length_multiple = 8, .max_shapes = 2}}),
        "workers are given the planned shape, and each batch's state");
  check(workers_pack(sb::packing_sampler{two_ranks.lengths(), sb::max_total(128)}), "workers pack rows");

  const auto ramped = [&](std::int64_t ranks) {
    return sb::bucketing_sampler{two_ranks.lengths(), sb::max_padded(400), {.world_size = ranks, .ramp = {0.25, 40}}};
  };
  const sb::checkpoint early = ramped(4).epoch(0).state(4);
  sb::libtorch_sampler alone{ramped(1)};
  alone.resume(early);
  alone.set_epoch(1);
  const batches counted_on = planned(ramped(1).after(ramped(1).resume(early)).epoch(1), 0);
  check(loaded(alone) == counted_on && counted_on != planned(ramped(1).epoch(1), 0),
        "a ramp goes on from the updates that were really taken");

  const batches whole = planned(two_ranks.epoch(0), 0);
  check(std::ranges::min(whole, {}, &indices::size).size() == 1 &&
            loaded(sb::libtorch_sampler{two_ranks}, DataLoaderOptions{}.drop_last(true)) == whole,
        "drop_last loses nothing, not even a batch of one");
  check(is_refused("leave the loader's batch_size at 1, got 4",
                   [&] { loaded(sb::libtorch_sampler{two_ranks}, DataLoaderOptions{4}.drop_last(true).workers(2)); }),
        "drop_last with a batch size, which would end the epoch early, is refused");
  check(is_refused("`rank`", [&] { return sb::libtorch_sampler{two_ranks, 2}; }), "a rank out of range is refused");

  std::size_t seen = 0;
  for (std::int64_t rank = 0; rank < 7; ++rank) {
    for (const indices& batch : loaded(sb::libtorch_sampler{planner(7, sb::tail_policy::uneven), rank}))
      seen += batch.size();
  }
  check(seen == samples, "uneven ranks see every sample between them");

  sb::libtorch_sampler saved{two_ranks};
  const auto reading_ahead = torch::data::make_data_loader(index_dataset{}, saved, DataLoaderOptions{}.workers(2));
  check(*reading_ahead->begin() == whole.front(), "the loop has had one batch, and the workers several");
  torch::serialize::OutputArchive output;
  check(is_refused("save(archive, consumed)", [&] { saved.save(output); }),
        "batches read ahead are never saved as done");
  saved.save(output, 1);
  std::stringstream file;
  output.save_to(file);
  torch::serialize::InputArchive input;
  input.load_from(file);
  sb::libtorch_sampler restored{two_ranks};
  restored.load(input);
  check(loaded(restored) == batches(whole.begin() + 1, whole.end()), "an archive restores the position");

  const std::string path = "libtorch-test.state";
  const std::vector<torch::Tensor> weights{torch::arange(5000), torch::ones(3)};
  std::vector<torch::Tensor> read;
  sb::save_state(path, saved.state(1), [&](std::ostream& out) { torch::save(weights, out); });
  check(sb::load_state(path, [&](std::istream& in) { torch::load(read, in); }) == saved.state(1) &&
            read.at(0).equal(weights[0]) && std::remove(path.c_str()) == 0,
        "a state's file holds what torch::save writes");
  const auto halves = sb::pad<c10::Half>(two_ranks.epoch(0)[0][0], frame_dataset::frames, {.fill = -1});
  check(sb::as_tensors(halves).values.equal(
            torch::pad_sequence(tensors_of(two_ranks.epoch(0)[0][0]), true, -1).to(torch::kHalf)),
        "frames can be padded to 16-bit floats");
  check(sb::sum_of(std::vector<c10::Half>(5000, 1.0F), sb::accumulation::safe) == 5000 &&
            sb::sum_of(std::vector<c10::BFloat16>(5000, 1.0F), sb::accumulation::plain) == 256,
        "libtorch's 16-bit floats can be summed");
  return passed ? 0 : 1;
}

}  // namespace adapter_test
