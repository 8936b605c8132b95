// Data-parallel training in one process. Four "devices" fit y = 2 x + 1 to utterances of different lengths: each takes
// the gradient of its own batch, and the gradients are combined between steps.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include <snugbatch/snugbatch.hpp>

namespace sb = snugbatch;

namespace {

constexpr int devices = 4;

struct frame {
  double x;
  double y;
};
using utterance = std::vector<frame>;

struct line {
  double slope = 0;
  double intercept = 0;

  [[nodiscard]] double error(const frame& at) const { return slope * at.x + intercept - at.y; }
};

std::vector<utterance> make_corpus(std::size_t size) {
  std::mt19937 random{1};
  std::normal_distribution<double> normal;
  std::vector<utterance> corpus(size);
  for (utterance& frames : corpus) {
    frames.resize(std::uniform_int_distribution<std::size_t>{5, 100}(random));
    for (frame& each : frames) {
      each.x = normal(random);
      each.y = 2 * each.x + 1 + 0.1 * normal(random);
    }
  }
  return corpus;
}

line train(sb::dispatcher& gpus, const std::vector<utterance>& corpus) {
  const sb::bucketing_sampler sampler{corpus, std::ranges::size, sb::max_padded(800), {.world_size = devices}};
  line model;
  std::vector<line> gradients(devices);

  const auto load = [&](const sb::batch& batch) { return sb::pack(batch, corpus); };
  const auto take_gradient = [&](const sb::collated<frame>& frames, const sb::dispatch_context& where) {
    // A batch's mean counts by its share of the step, so every frame weighs the same whichever device it is on.
    const double weight = where.batch().share() / where.batch().weight();
    line& gradient = gradients[static_cast<std::size_t>(where.device())] = {};
    for (const frame& each : frames.values) {
      gradient.slope += weight * model.error(each) * each.x;
      gradient.intercept += weight * model.error(each);
    }
  };
  const auto update = [&] {  // No device trains meanwhile, so the model needs no lock.
    for (const line& gradient : gradients) {
      model.slope -= 0.1 * gradient.slope;
      model.intercept -= 0.1 * gradient.intercept;
    }
  };

  for (int epoch = 0; epoch < 3; ++epoch) {
    const sb::dispatch_result done = gpus.run(sampler.epoch(epoch), load, take_gradient, update);
    std::cout << "epoch " << epoch << ", " << done.steps << " steps: y = " << model.slope << " x + " << model.intercept
              << '\n';
  }
  return model;
}

/// The largest error in each utterance, in the order of the corpus.
std::vector<double> evaluate(sb::dispatcher& gpus, const std::vector<utterance>& corpus, const line& model) {
  const sb::bucketing_sampler sampler{corpus,
                                      std::ranges::size,
                                      sb::max_padded(1600),
                                      {.world_size = devices, .shuffle = false, .tail = sb::tail_policy::uneven}};
  const auto steps = sampler.epoch(0);
  std::vector<std::vector<double>> gathered(devices);
  gpus.run_free(steps, std::identity{}, [&](const sb::batch& batch, const sb::dispatch_context& where) {
    for (const auto index : batch) {
      double& worst = gathered[static_cast<std::size_t>(where.device())].emplace_back();
      for (const frame& each : corpus[index]) worst = std::max(worst, std::abs(model.error(each)));
    }
  });
  return sb::in_input_order(steps, gathered).values;
}

}  // namespace

int main() {
  std::vector<utterance> corpus = make_corpus(2000);
  sb::dispatcher gpus{devices};  // With real GPUs, add {.setup = [](std::int64_t device) { cudaSetDevice(device); }}.
  const line model = train(gpus, corpus);

  corpus[1234][0].y += 5;
  const std::vector<double> errors = evaluate(gpus, corpus, model);
  const auto worst = std::max_element(errors.begin(), errors.end()) - errors.begin();
  std::cout << "the utterance that fits worst is number " << worst << '\n';
  return std::abs(model.slope - 2) < 0.02 && std::abs(model.intercept - 1) < 0.02 && worst == 1234 ? 0 : 1;
}
