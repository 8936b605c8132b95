// A small language model fed by libtorch's DataLoader. Usage: example_libtorch [TEXT_FILE]
#include <snugbatch/adapters/libtorch.hpp>

#include <torch/data/dataloader.h>
#include <torch/data/datasets/base.h>

#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include <snugbatch/numerics/sums.hpp>

#include "adapter_test.hpp"
#include "examples/text_corpus.hpp"

namespace sb = snugbatch;

namespace {

constexpr std::int64_t padding = -100;  // The target that cross_entropy_loss ignores.

struct padded_words {
  sb::batch batch;
  torch::Tensor words;
};

/// Its workers are given each planned batch, and not only its indices.
class sentence_dataset : public torch::data::datasets::BatchDataset<sentence_dataset, padded_words, sb::batch> {
 public:
  explicit sentence_dataset(const std::vector<text::sentence>& sentences) : sentences_{&sentences} {}

  padded_words get_batch(sb::batch batch) override {
    return {batch, sb::as_tensors(sb::pad<std::int64_t>(batch, *sentences_, {.fill = padding})).values};
  }

  [[nodiscard]] torch::optional<std::size_t> size() const override { return sentences_->size(); }

 private:
  const std::vector<text::sentence>* sentences_;
};

bool train(const text::corpus& data) {
  torch::manual_seed(1);
  const auto words = static_cast<std::int64_t>(data.vocabulary);
  torch::Tensor embedding = torch::randn({words, 32}).requires_grad_();
  torch::Tensor output = torch::zeros({words, 32}).requires_grad_();
  // Each word is a target, and the word before it the input.
  const auto mean_loss = [&](const torch::Tensor& targets) {
    const torch::Tensor inputs =
        torch::constant_pad_nd(targets, {1, -1}, std::int64_t{text::sentence_start}).clamp_min(0);
    const torch::Tensor logits = torch::linear(torch::embedding(embedding, inputs).tanh(), output);
    return torch::cross_entropy_loss(logits.flatten(0, 1), targets.flatten());
  };

  // Each loader takes a copy of its sampler, and these stay outside as handles.
  sb::libtorch_sampler training{sb::bucketing_sampler{data.train, text::word_count, sb::max_padded(256), {.seed = 1}}};
  sb::libtorch_sampler validation{sb::bucketing_sampler{data.held_out, text::word_count, sb::max_padded(1024)}};
  const auto options = torch::data::DataLoaderOptions{}.workers(2);
  const auto training_loader = torch::data::make_data_loader(sentence_dataset{data.train}, training, options);
  const auto validation_loader = torch::data::make_data_loader(sentence_dataset{data.held_out}, validation, options);

  const auto validate = [&] {
    const torch::NoGradGuard no_gradients;
    sb::running_mean<float> loss;
    validation.set_epoch(0);
    for (const auto& [batch, targets] : *validation_loader) loss.add(mean_loss(targets).item<float>(), batch.weight());
    return loss.mean();
  };

  const double first = validate();
  double last = first;
  std::printf("epoch 0: held-out loss %.3f\n", first);
  for (int epoch = 0; epoch < 3; ++epoch) {
    training.set_epoch(epoch);
    for (const auto& [batch, targets] : *training_loader) {
      (mean_loss(targets) * batch.loss_scale()).backward();
      const torch::NoGradGuard no_gradients;
      for (torch::Tensor* weights : {&embedding, &output}) {
        weights->sub_(weights->grad());
        weights->mutable_grad().reset();
      }
    }
    last = validate();
    std::printf("epoch %d: held-out loss %.3f\n", epoch + 1, last);
  }
  return last < first;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1 && std::string_view{argv[1]} == "--test-adapter") return adapter_test::run();
  return train(text::read_corpus(argc > 1 ? argv[1] : nullptr, 5000)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
