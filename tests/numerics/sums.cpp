#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <snugbatch/core/random.hpp>
#include <snugbatch/numerics/sums.hpp>

namespace sb = snugbatch;

namespace {

constexpr auto safe = sb::accumulation::safe;
constexpr auto plain = sb::accumulation::plain;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Sets the variable, or with null unsets it, until the end of the scope.
class switch_setting {
 public:
  explicit switch_setting(const char* value) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  switch_setting(const switch_setting&) = delete;
  switch_setting& operator=(const switch_setting&) = delete;
  ~switch_setting() { set(old_ ? old_->c_str() : nullptr); }

 private:
  static void set(const char* value) { value != nullptr ? setenv(name, value, 1) : unsetenv(name); }

  static constexpr const char* name = "SNUGBATCH_SAFE_ACCUMULATION";
  std::optional<std::string> old_;
};

static_assert(std::is_trivially_copyable_v<sb::running_sum<double>> &&
              std::is_trivially_copyable_v<sb::running_mean<float>>);
static_assert(std::is_same_v<sb::sum_type<float>, double> && std::is_same_v<sb::sum_type<std::int8_t>, std::int64_t>);
static_assert(!sb::summable<bool> && !sb::summable<std::string> && !sb::summable<long double>);

}  // namespace

TEST_CASE("the environment variable chooses the default") {
  const std::vector<float> values{3e38F, 3e38F, -3e38F};
  SUBCASE("0 overflows as float does, unless the call says safe") {
    const switch_setting off{"0"};
    CHECK(sb::sum_of(values) == infinity);
    CHECK(sb::mean_of(values) == infinity);
    CHECK(sb::sum_of(values, safe) == 3e38F);
  }
  SUBCASE("1 and unset are safe, unless the call says plain") {
    for (const char* value : {"1", static_cast<const char*>(nullptr)}) {
      const switch_setting on{value};
      CHECK(sb::sum_of(values) == 3e38F);
      CHECK(sb::sum_of(values, plain) == infinity);
    }
  }
  SUBCASE("any other value is an error that names it") {
    for (const std::string value : {"2", "true", "", "01", "1 "}) {
      const switch_setting bad{value.c_str()};
      const std::string message = "the environment variable SNUGBATCH_SAFE_ACCUMULATION must be 0 or 1, got \"" +
                                  value + "\"; unset it for the default, 1";
      CHECK_THROWS_WITH_AS(static_cast<void>(sb::sum_of(values)), message.c_str(), std::invalid_argument);
      CHECK_THROWS_AS(sb::running_mean<int>{}, std::invalid_argument);
    }
  }
}

#ifdef __FLT16_MAX__
TEST_CASE("16-bit floats add up in double") {
  const std::vector<_Float16> ones(100'000, static_cast<_Float16>(1));
  static_assert(std::is_same_v<decltype(sb::sum_of(ones)), double>);
  CHECK(sb::sum_of(ones, safe) == 100'000.0);
  CHECK(sb::sum_of(ones, plain) == 2048.0);
  CHECK(sb::mean_of(ones, ones, safe) == 1.0);
}

TEST_CASE("a sum of 16-bit floats keeps growing past 2^24 terms") {
  sb::running_mean<_Float16> loss{safe};
  loss.add(static_cast<_Float16>(1), 0x1p26);
  for (int term = 0; term < 1000; ++term) loss.add(static_cast<_Float16>(1));
  CHECK(loss.mean() == 1.0);
}
#endif

TEST_CASE("doubles add up with compensation") {
  CHECK(sb::sum_of(std::vector<double>(100'000, 0.1), safe) == 10'000.0);
  CHECK(sb::sum_of(std::vector<double>(100'000, 0.1), plain) != 10'000.0);
  CHECK(sb::sum_of(std::vector{1.0, 1e100, 1.0, -1e100}, safe) == 2.0);
  CHECK(sb::sum_of(std::vector{1.0, infinity, 1.0}, safe) == infinity);
  CHECK(sb::sum_of(std::vector{-1e308, -1e308}, safe) == -infinity);
  CHECK(std::isnan(sb::sum_of(std::vector{infinity, -infinity}, safe)));
}

TEST_CASE("integers add up in 64 bits, and overflow is reported") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const std::vector<std::int32_t> tokens{2'000'000'000, 2'000'000'000};
  CHECK(sb::sum_of(tokens, safe) == 4'000'000'000);
  CHECK(sb::sum_of(tokens, plain) == -294'967'296);
  CHECK(sb::sum_of(std::vector<std::uint8_t>{200, 200}, plain) == 144);
  CHECK(sb::sum_of(std::vector<std::int64_t>{most, 5, -7}, safe) == most - 2);
  CHECK(sb::sum_of(std::vector<std::int64_t>{-most, -1, 0}, safe) == -most - 1);
  CHECK(sb::mean_of(std::vector{most, most}, safe) == 0x1p63);
  CHECK_THROWS_AS(static_cast<void>(sb::sum_of(std::vector<std::int64_t>{most, 1}, safe)), std::overflow_error);
  CHECK_THROWS_AS(static_cast<void>(sb::sum_of(std::vector<std::int64_t>{-most, -2}, safe)), std::overflow_error);
  CHECK_THROWS_AS(static_cast<void>(sb::sum_of(std::vector<std::uint64_t>{~0ULL, 1}, safe)), std::overflow_error);
}

TEST_CASE("merging the ranks' sums gives the exact total") {
  sb::detail::random_engine random{1};
  std::vector<sb::running_sum<double>> ranks(4, sb::running_sum<double>{safe});
  std::int64_t exact = 0;
  for (int term = 0; term < 1000; ++term) {
    const auto small = static_cast<std::int64_t>(random.below(100));
    const double large = 0x1p60 * random.unit();
    exact += small;
    for (const double value : {large, static_cast<double>(small), -large}) ranks[random.below(4)].add(value);
  }
  sb::running_sum<double> total{safe};
  for (const auto& rank : ranks) total.merge(rank);
  CHECK(total.sum() == static_cast<double>(exact));
  total.merge(total);
  CHECK(total.sum() == static_cast<double>(2 * exact));
  CHECK_THROWS_AS(total.merge(sb::running_sum<double>{plain}), std::invalid_argument);
}

TEST_CASE("a mean counts each value by its weight") {
  sb::running_mean<float> first{safe};
  sb::running_mean<float> second{safe};
  CHECK(std::isnan(first.mean()));
  first.add(1.0F, 10);
  second.add(2.0F, 89);
  second.add(2.0F);
  second.add(std::numeric_limits<float>::quiet_NaN(), 0);
  first.merge(second);
  CHECK(first.mean() == 1.9);
  CHECK(first.weight() == 100);

  const std::vector<float> losses{3e38F, 3e38F};
  CHECK(sb::mean_of(losses, std::vector{10, 90}, safe) == doctest::Approx(3e38));
  CHECK(sb::mean_of(losses, std::vector{1, 1}, plain) == infinity);
  CHECK_THROWS_WITH_AS(static_cast<void>(sb::mean_of(losses, std::vector{1}, safe)),
                       "`values` and `weights` must be equally many, but the weights end after 1",
                       std::invalid_argument);
  for (const double weight : {-1.0, infinity, std::nan("")}) {
    CHECK_THROWS_AS(first.add(1.0F, weight), std::invalid_argument);
  }
}
