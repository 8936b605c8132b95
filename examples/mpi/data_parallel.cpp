// Data-parallel training of a bigram model over MPI. Each rank plans the same epoch by itself and takes its own
// batches; only gradients and losses travel. Usage: mpirun -n 4 example_mpi [TEXT_FILE]
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <span>
#include <vector>

#include <snugbatch/snugbatch.hpp>

#include "examples/text_corpus.hpp"

namespace sb = snugbatch;

namespace {

constexpr int epochs = 2;

/// A row of logits for each preceding word.
struct bigram_model {
  std::size_t words;
  std::vector<double> logits = std::vector<double>(words * words);
  std::vector<double> gradient = logits;

  /// Returns the mean loss for each word of the batch, and sets the gradient to that of `scale` times it.
  double backward(const std::vector<text::sentence>& sentences, std::span<const std::uint32_t> batch, double scale) {
    std::ranges::fill(gradient, 0);
    std::vector<double> row_counts(words);
    double tokens = 0;
    double loss = 0;
    for (const std::uint32_t index : batch) {
      for (std::size_t at = 0; at < sentences[index].size(); ++at, ++tokens) {
        const std::size_t row = text::word_before(sentences[index], at);
        row_counts[row] += 1;
        gradient[row * words + sentences[index][at]] -= 1;
        loss -= logits[row * words + sentences[index][at]];
      }
    }
    for (std::size_t row = 0; row < words; ++row) {
      if (row_counts[row] == 0) continue;
      double normaliser = 0;
      for (std::size_t i = row * words; i < (row + 1) * words; ++i) normaliser += std::exp(logits[i]);
      loss += row_counts[row] * std::log(normaliser);
      for (std::size_t i = row * words; i < (row + 1) * words; ++i) {
        gradient[i] = (gradient[i] + row_counts[row] * std::exp(logits[i]) / normaliser) * scale / tokens;
      }
    }
    return loss / tokens;
  }

  void descend() {
    for (std::size_t i = 0; i < logits.size(); ++i) logits[i] -= 20 * gradient[i];
  }
};

void average_over_ranks(std::vector<double>& values, int world_size) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  for (double& value : values) value /= world_size;
}

double mean_over_ranks(const sb::running_mean<double>& own, int world_size) {
  std::vector<sb::running_mean<double>> parts(static_cast<std::size_t>(world_size));
  MPI_Allgather(&own, sizeof own, MPI_BYTE, parts.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  sb::running_mean<double> all;
  for (const auto& part : parts) all.merge(part);
  return all.mean();
}

/// How far `trained` lies from one process that takes each step's samples as a single batch, and divides their summed
/// loss by the words of the mean step.
double distance_from_one_process(const bigram_model& trained, const text::corpus& data, const sb::sampler& training) {
  bigram_model alone{data.vocabulary};
  const double mean_words = training.lengths().total()[0] / static_cast<double>(training.steps());
  for (int epoch = 0; epoch < epochs; ++epoch) {
    for (const sb::step& step : training.epoch(epoch)) {
      std::vector<std::uint32_t> samples;
      for (const sb::batch& batch : step) {
        if (!batch.filler()) samples.insert(samples.end(), batch.begin(), batch.end());
      }
      double words = 0;
      for (const std::uint32_t sample : samples) words += training.lengths().length(sample);
      alone.backward(data.train, samples, words / mean_words);
      alone.descend();
    }
  }
  double distance = 0;
  for (std::size_t i = 0; i < alone.logits.size(); ++i) {
    distance = std::max(distance, std::abs(alone.logits[i] - trained.logits[i]));
  }
  return distance;
}

bool train(const text::corpus& data, int rank, int world_size) {
  const auto limit = sb::max_padded(120);
  const sb::bucketing_sampler training{
      data.train, text::word_count, limit, {.world_size = world_size, .seed = 1, .scale_by = sb::loss_scaling::epoch}};
  const sb::bucketing_sampler validation{
      data.held_out, text::word_count, limit, {.world_size = world_size, .tail = sb::tail_policy::uneven}};
  bigram_model model{data.vocabulary};
  std::vector<double> losses;
  for (int epoch = 0; epoch <= epochs; ++epoch) {
    sb::running_mean<double> loss;
    for (const sb::batch& batch : validation.epoch(0) | sb::views::for_rank(rank)) {
      loss.add(model.backward(data.held_out, batch.indices(), 0), batch.weight());
    }
    losses.push_back(mean_over_ranks(loss, world_size));
    if (rank == 0) std::printf("epoch %d: held-out loss %.3f\n", epoch, losses.back());
    if (epoch == epochs) break;

    for (const sb::batch& batch : training.epoch(epoch) | sb::views::for_rank(rank)) {
      // Batches hold unequal numbers of words. The scale makes every word count the same in the ranks' average.
      model.backward(data.train, batch.indices(), batch.loss_scale());
      average_over_ranks(model.gradient, world_size);
      model.descend();
    }
  }
  if (rank != 0) return true;
  const double distance = distance_from_one_process(model, data, training);
  std::printf("%d ranks against one process: no weight differs by more than %.1e\n", world_size, distance);
  return losses.back() < losses.front() && distance < 1e-10;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int world_size = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  bool passed = false;
  try {
    passed = train(text::read_corpus(argc > 1 ? argv[1] : nullptr, 200), rank, world_size);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return passed ? 0 : 1;
}
