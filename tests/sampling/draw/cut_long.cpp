#include <snugbatch/samplers/cut_long.hpp>

#include <limits>

#include "sampling/scenario.hpp"

TEST_CASE("cut_long gives whole pieces and a rest, and leaves other samples as they are") {
  const std::vector<snugbatch::piece> expected{{0, 0, 4}, {0, 4, 8}, {0, 8, 10}, {1, 0, 0},
                                               {2, 0, 4}, {3, 0, 4}, {3, 4, 8}};
  CHECK(snugbatch::cut_long(std::vector{10, 0, 4, 8}, 4) == expected);
  const std::vector<std::string> texts{"0123456789", "", "0123", "01234567"};
  CHECK(snugbatch::cut_long(texts, [](const std::string& text) { return text.size(); }, 4) == expected);
}

TEST_CASE("rounding in cut_long leaves no gap, no sliver and no piece over the budget") {
  CHECK(snugbatch::cut_long(std::vector{0.9}, 0.3).size() == 3);
  const std::vector<snugbatch::piece> pieces = snugbatch::cut_long(std::vector{3600.05}, 0.1);
  CHECK(pieces.size() == 36'001);
  CHECK(pieces.back().stop == 3600.05);
  CHECK(std::ranges::adjacent_find(pieces, [](auto one, auto next) { return one.stop != next.start; }) == pieces.end());
  CHECK_NOTHROW(snugbatch::bucketing_sampler(pieces, &snugbatch::piece::length, snugbatch::max_padded(0.1)));
}

TEST_CASE("cut_long refuses what it cannot cut") {
  for (const double bad : {0.0, -1.0, std::numeric_limits<double>::quiet_NaN(), 1e-12}) {
    CHECK_THROWS_AS(static_cast<void>(snugbatch::cut_long(std::vector{5}, bad)), std::invalid_argument);
  }
  CHECK_THROWS_AS(static_cast<void>(snugbatch::cut_long(std::vector{std::pair{5, 6}}, 4)), std::invalid_argument);
}
