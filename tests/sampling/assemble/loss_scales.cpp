// What each batch counts for in the loss.
#include "bench/planning.hpp"
#include "sampling/scenario.hpp"

TEST_CASE("each rank knows its share of the update without asking the others") {
  const sb::step step = sb::sequential_sampler{std::vector{10, 90}, sb::max_padded(100), {.world_size = 2}}.epoch(0)[0];
  CHECK(step[0].update_weight() == 100);
  CHECK(step[0].share() == 0.1);
  CHECK(step[1].share() == 0.9);
  CHECK(step[0].loss_scale() == 0.2);
  CHECK(step[1].loss_scale() == 1.8);
}

TEST_CASE("the weight is the samples, the length on an axis, or a count of the caller's") {
  const std::vector<sb::sample_lengths> plain{{10, 3}, {30, 1}};
  const auto first_share = [](const auto& samples, sb::sampler_options options) {
    options.world_size = 2;
    return sb::sequential_sampler{samples, sb::max_count(1), options}.epoch(0)[0][0].share();
  };
  CHECK(first_share(plain, {}) == 0.25);
  CHECK(first_share(plain, {.weight_axis = 1}) == 0.75);
  CHECK(first_share(plain, {.weight = sb::weight_by::samples}) == 0.5);
  CHECK(first_share(std::vector{plain[0].with_weight(1), plain[1].with_weight(7)}, {}) == 0.125);
}

TEST_CASE("scaled gradients, averaged over ranks and summed over accumulation, are those of one batch") {
  // A linear model under squared error; token t of sample i has input i + t and target t.
  const auto lengths = synthetic_lengths("text", 300);
  const auto gradient_sum = [&](std::size_t sample) {
    double sum = 0;
    for (int token = 0; token < lengths[sample]; ++token) {
      const double input = static_cast<double>(sample) + token;
      sum += 2 * (0.3 * input - token) * input;
    }
    return sum;
  };
  const sb::bucketing_sampler sampler{
      lengths, sb::max_padded(8192), {.world_size = 3, .accumulate = 2, .scale_by = sb::loss_scaling::update}};
  double accumulated = 0;
  double whole_sum = 0;
  double whole_tokens = 0;
  for (const sb::step& step : sampler.epoch(0)) {
    for (const sb::batch& batch : step) {
      double sum = 0;
      for (const std::uint32_t sample : batch) sum += gradient_sum(sample);
      accumulated += batch.loss_scale() * (sum / batch.shape().total()) / 3;
      whole_sum += sum;
      whole_tokens += batch.shape().total();
    }
    if (!step.ends_update()) continue;
    CHECK(accumulated == doctest::Approx(whole_sum / whole_tokens).epsilon(1e-12));
    accumulated = whole_sum = whole_tokens = 0;
  }
}

TEST_CASE("scaled by the epoch's mean update, every sample counts the same") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto weights_by = [&](sb::loss_scaling scale_by) {
    const sb::bucketing_sampler sampler{
        lengths, sb::max_padded(200), {.world_size = 2, .weight = sb::weight_by::samples, .scale_by = scale_by}};
    std::vector<double> each;
    double scales = 0;
    for (const sb::step& step : sampler.epoch(0)) {
      for (const sb::batch& batch : step) {
        each.push_back(batch.loss_scale() / static_cast<double>(batch.size()));
        scales += batch.loss_scale();
      }
    }
    CHECK(scales == doctest::Approx(2 * static_cast<double>(sampler.steps())));  // So the learning rate can stay.
    return std::ranges::max(each) / std::ranges::min(each);
  };
  CHECK(weights_by(sb::loss_scaling::update) > 10);
  CHECK(weights_by(sb::loss_scaling::epoch) == doctest::Approx(1));
  CHECK(weights_by(sb::sampler_options{}.scale_by) == doctest::Approx(1));
}

TEST_CASE("by default, an update keeps its plain mean where that favours no length, or must be kept") {
  const auto lengths = synthetic_lengths("long_tailed", 6000);
  const auto keeps_means = [](const sb::sampler& sampler) {
    return std::ranges::all_of(sampler.epoch(0), [](const sb::step& step) {
      return step[0].loss_scale() == step[0].share() * static_cast<double>(step.world_size());
    });
  };
  constexpr auto samples = sb::weight_by::samples;
  CHECK(keeps_means(sb::packing_sampler{lengths, sb::max_total(2000), {.world_size = 2}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_count(16), {.weight = samples}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_padded(200), {.weight = samples, .update_samples = 64}}));
  CHECK(keeps_means(sb::bucketing_sampler{lengths, sb::max_padded(200), {.weight = samples, .planner = 2}}));
  CHECK_FALSE(keeps_means(sb::bucketing_sampler{lengths, sb::max_count(16)}));
}
