#include <numeric>

#include "sampling/scenario.hpp"

namespace {

std::vector<double> edges_for(const std::vector<double>& lengths, const sb::bucket_policy& policy) {
  return sb::bucketing_sampler{lengths, sb::max_padded(1000), {.buckets = policy}}.bucket_edges();
}

// The least padded size with at most `most` shapes, by trying every set of edges.
double least_padded(const std::vector<double>& ascending, std::size_t begin, int most) {
  double least = static_cast<double>(ascending.size() - begin) * ascending.back();
  for (std::size_t end = begin + 1; most > 1 && end < ascending.size(); ++end) {
    least =
        std::min(least, static_cast<double>(end - begin) * ascending[end - 1] + least_padded(ascending, end, most - 1));
  }
  return least;
}

}  // namespace

TEST_CASE("each fixed policy puts its edges where it says, and an edge belongs to the lower bucket") {
  std::vector<double> lengths(8);
  std::iota(lengths.begin(), lengths.end(), 1);
  CHECK(edges_for(lengths, sb::buckets::equal_count(4)) == std::vector<double>{2, 4, 6, 8});
  CHECK(edges_for(lengths, sb::buckets::equal_mass(2)) == std::vector<double>{6, 8});
  CHECK(edges_for(lengths, sb::buckets::fixed_width(3)) == std::vector<double>{3, 6, 8});
  CHECK(edges_for(lengths, sb::buckets::fixed_ratio(2)) == std::vector<double>{2, 4, 8});
  CHECK(edges_for(lengths, sb::buckets::edges({3, 5.5})) == std::vector<double>{3, 5, 8});
}

TEST_CASE("ties, empty buckets and more buckets than samples are harmless") {
  for (const char* text :
       {"auto", "mass:30", "count:1000000000", "width:1e-9", "ratio:1.0000001", "edges:0,1,1,2,500"}) {
    CAPTURE(text);
    CHECK(edges_for({7, 7, 7, 7}, sb::bucket_policy::parse(text)) == std::vector<double>{7});
    CHECK(edges_for({0, 0}, sb::bucket_policy::parse(text)) == std::vector<double>{0});
    CHECK(edges_for({0, 1e-300, 3, 900}, sb::bucket_policy::parse(text)).back() == 900);
  }
}

TEST_CASE("a policy reads back from its text, and a bad one is refused") {
  for (const char* text : {"auto", "mass:30", "count:4", "width:0.5", "ratio:1.1", "edges:1,2.5,10"}) {
    CHECK(sb::bucket_policy::parse(text).to_string() == text);
  }
  for (const char* text : {"", "mass", "mass:", "mass:0", "mass:2.5", "mass:3x", "mass:3,4", "width:-1", "ratio:1",
                           "edges:3,1", "edges:1,,2", "edges:nan", "size:3"}) {
    CAPTURE(text);
    CHECK(mentions(refusal([&] { return sb::bucket_policy::parse(text); }), {"`buckets`"}));
  }
}

TEST_CASE("optimised edges waste less than any fixed policy that is as random" * doctest::test_suite("large")) {
  for (const char* name : {"read_speech", "long_tailed"}) {
    const auto lengths = synthetic_lengths(name, 20'000);
    for (const char* text : {"mass:30", "count:30", "ratio:1.3"}) {
      const sb::figures fixed =
          sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200), {.buckets = sb::bucket_policy::parse(text)}});
      const sb::figures chosen =
          sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200), {.max_repeat = fixed.repeat}});
      CHECK(chosen.waste < fixed.waste);
      CHECK(chosen.repeat < fixed.repeat * 1.1);
    }
  }
}

TEST_CASE("the default repeat rate is relaxed for a small data set, and an explicit one is not") {
  const auto lengths = synthetic_lengths("long_tailed", 2000);
  const sb::figures relaxed = sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200)});
  CHECK(relaxed.repeat > 0.06);
  CHECK(relaxed.steps <= relaxed.fewest_steps * 116 / 100);
  CHECK(mentions(text_of(relaxed.warnings), {"`max_repeat`"}));
  CHECK(sb::measure(sb::bucketing_sampler{lengths, sb::max_padded(200), {.max_repeat = 0.05}}).repeat < 0.055);

  const sb::bucketing_sampler impossible{repeated(20, 1), sb::max_padded(10), {.max_repeat = 0.05}};
  CHECK(mentions(text_of(impossible.warnings()), {"`max_repeat` 0.05 is missed"}));
  CHECK(mentions(text_of(sb::measure(impossible).warnings), {"`max_repeat` 0.05 is missed"}));
}

TEST_CASE("one outlier does not shrink all the batches of a fixed policy's last bucket") {
  std::vector<double> lengths = between(5000, 4, 8);
  const auto steps = [&] {
    return sb::bucketing_sampler{lengths, sb::max_padded(200), {.buckets = sb::buckets::equal_mass(10)}}.steps();
  };
  const std::int64_t without = steps();
  lengths.push_back(190);
  CHECK(steps() <= without + 3);
}

TEST_CASE("a summed limit is filled by real lengths, not by the buckets' top edges") {
  const sb::figures found =
      sb::measure(sb::bucketing_sampler{synthetic_lengths("long_tailed", 10'000), sb::max_total(200)});
  CHECK(found.steps <= found.fewest_steps * 106 / 100);
}

TEST_CASE("on many ranks the budget shrinks, so that all batches are alike") {
  const sb::bucketing_sampler sampler{
      synthetic_lengths("read_speech", 20'000), sb::max_padded(200), {.world_size = 512}};
  CHECK(sb::measure(sampler).waste < 0.035);
}

TEST_CASE("a few shapes are the ones that pad least") {
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    std::vector<double> lengths = between(14, 1, 100, seed);
    for (double& length : lengths) length = std::round(length);
    const sb::bucketing_sampler sampler{lengths, sb::max_count(1), {.max_shapes = 4}};
    double padded = 0;
    for (const sb::step& step : sampler.epoch(0)) padded += step[0].pad_shape().lengths[0];
    std::ranges::sort(lengths);
    CHECK(padded == least_padded(lengths, 0, 4));
  }
}

TEST_CASE("the radix sort agrees with a stable sort") {
  for (const std::size_t count : {0U, 1U, 511U, 512U, 5000U}) {
    std::vector<double> keys = between(count, 0, 3);
    for (std::size_t i = 0; i < count; i += 3) keys[i] = i % 2 == 0 ? std::floor(keys[i]) : 1 + keys[i] * 1e-9;
    sb::detail::index_vector expected = sb::detail::first_indices(count);
    std::stable_sort(expected.begin(), expected.end(),
                     [&](std::uint32_t a, std::uint32_t b) { return keys[a] > keys[b]; });
    CHECK(sb::detail::largest_first(keys) == expected);
  }
}

TEST_CASE("the shuffle makes every order of five equally likely") {
  sb::detail::random_engine random{1};
  std::map<std::array<int, 5>, int> orders;
  for (int i = 0; i < 24'000; ++i) {
    std::array order{0, 1, 2, 3, 4};
    sb::detail::shuffle(std::span{order}, random);
    ++orders[order];
  }
  double chi_squared = 0;
  for (const auto& [order, count] : orders) chi_squared += (count - 200) * (count - 200) / 200.0;
  CHECK(orders.size() == 120);
  CHECK(chi_squared < 170);
}
