// Any few updates in a row cover the lengths, in no fixed pattern.
#include "sampling/scenario.hpp"

namespace {

std::vector<double> mean_length_of_steps(const sb::plan& epoch) {
  std::vector<double> means;
  for (const sb::step& step : epoch) means.push_back(step[0].shape().total() / static_cast<double>(step[0].size()));
  return means;
}

double correlation_at(const std::vector<double>& values, std::size_t lag) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double together = 0;
  double squares = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    together += at >= lag ? (values[at] - mean) * (values[at - lag] - mean) : 0;
    squares += (values[at] - mean) * (values[at] - mean);
  }
  return together / squares;
}

}  // namespace

TEST_CASE("window_bias is 0 where any 8 updates hold each length alike, and can be worked out where they do not") {
  // Lengths 1 and 3 stand at -3/8 and 1/8 of the total, so 8 of each vary by 8 x 9/64 + 24 x 1/64 = 1.5.
  std::vector<double> lengths = repeated(8, 1);
  lengths.resize(16, 3);
  std::vector<index_lists> sorted;
  std::vector<index_lists> in_turn;
  for (std::int64_t at = 0; at < 16; ++at) {
    sorted.push_back({{at}});
    in_turn.push_back({{at / 2 + at % 2 * 8}});
  }
  CHECK(sb::score(lengths, in_turn, sb::max_count(1)).window_bias == doctest::Approx(0));
  double between = 0;
  for (int longer = 0; longer <= 8; ++longer) between += std::pow(0.75 * longer - 3, 2) / (8 + 2 * longer);
  // The nine windows hold 144 of length, and the samples 32.
  CHECK(sb::score(lengths, sorted, sb::max_count(1)).window_bias == doctest::Approx(between * 32 / 144 / 1.5));
}

TEST_CASE("a spread order cuts window_bias to under half, with the same steps as planner 2") {
  const auto lengths = synthetic_lengths("long_tailed", 20'000);
  std::vector<std::size_t> labels(lengths.size());
  for (std::size_t sample = 0; sample < labels.size(); ++sample) labels[sample] = sample % 7 % 4;
  for (sb::sampler_options options :
       {sb::sampler_options{.world_size = 1},
        {.world_size = 4, .worst_first = true},
        {.world_size = 2, .partition = labels, .partition_by = sb::partition_unit::step}}) {
    CAPTURE(options.world_size);
    const auto limit = sb::max_padded(2 * std::ranges::max(lengths));
    const sb::figures now = sb::measure(sb::bucketing_sampler{lengths, limit, options});
    options.planner = 2;
    const sb::figures before = sb::measure(sb::bucketing_sampler{lengths, limit, options});
    CHECK(now.window_bias < 0.05);
    CHECK(now.window_bias < before.window_bias / 2);
    CHECK(now.waste == doctest::Approx(before.waste));
  }
}

TEST_CASE("the lengths of an epoch's steps have no period") {
  const auto means = mean_length_of_steps(sb::bucketing_sampler{between(40'000, 1, 20), sb::max_padded(100)}.epoch(0));
  CHECK(correlation_at(means, 1) > -0.3);
  for (std::size_t lag = 1; lag < 400; ++lag) {
    CAPTURE(lag);
    CHECK(correlation_at(means, lag) < 0.08);
  }
}

TEST_CASE("a small source of long samples comes at an even pace") {
  std::vector<double> lengths = between(19'000, 1, 10);
  for (const double length : between(1000, 20, 30, 1)) lengths.push_back(length);
  std::vector<int> sources(19'000, 0);
  sources.resize(lengths.size(), 1);
  const sb::bucketing_sampler sampler{
      lengths, sb::max_padded(200), {.source_labels = sources, .proportions = {{"0", 0.98}, {"1", 0.02}}}};
  const auto means = mean_length_of_steps(sampler.epoch(0));
  const auto is_long = [](double mean) { return mean > 15; };
  const double share = static_cast<double>(std::ranges::count_if(means, is_long)) / static_cast<double>(means.size());
  double ahead = 0;
  for (const double mean : means) {
    ahead += (is_long(mean) ? 1 : 0) - share;
    CHECK(std::abs(ahead) < 3);
  }
}
