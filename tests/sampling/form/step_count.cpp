// The number of steps is certain even where the number of batches is a matter of chance.
#include <set>

#include <snugbatch/planning/form/batch_target.hpp>

#include "sampling/pins/frozen.hpp"
#include "sampling/scenario.hpp"

namespace {

// Makes ten batches for the seeds that it has been tried on, and too many for any other.
class unlucky_builder final : public sb::detail::batch_builder {
 public:
  mutable std::set<std::uint64_t> tried;
  mutable int draws = 0;
  bool forgets = false;

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] sb::detail::batch_count count(std::uint64_t seed, sb::detail::index_span /*left_out*/) const override {
    tried.insert(seed);
    return {10, 1, true};
  }

  [[nodiscard]] std::optional<sb::detail::draft> form(std::uint64_t seed, sb::detail::index_span /*left_out*/,
                                                      std::int64_t /*target*/) const override {
    ++draws;
    if (forgets || !tried.contains(seed)) return std::nullopt;
    sb::detail::draft formed;
    for (int batch = 0; batch < 10; ++batch) formed.add(1, 1);
    return formed;
  }
};

}  // namespace

TEST_CASE("after 24 draws that all miss the target, an epoch falls back on a trial") {
  unlucky_builder builder;
  const auto config =
      sb::detail::checked_settings(sb::sampler_kind::bucketing, sb::detail::limit_set_of(sb::max_count(1)), {});
  const sb::detail::batch_target target{builder, config, sb::length_table{repeated(10, 1)}, 0, false};
  for (std::uint64_t epoch_seed = 0; epoch_seed < 3; ++epoch_seed) {
    builder.draws = 0;
    CHECK(target.form(epoch_seed).batches.size() == 10);
    CHECK(builder.draws == 25);
  }
  builder.forgets = true;
  CHECK(mentions(refusal([&] { return target.form(0); }), {"two different answers"}));
}

TEST_CASE("an epoch that falls back on a trial keeps the promises") {
  // With this seed, all 24 draws of epoch 1 need a batch too many.
  const sb::sampler_options options{.seed = 18893, .tail = sb::tail_policy::drop, .planner = 1};
  const sb::random_sampler sampler{frozen::samples{frozen::spread::tokens, 60}.table(), sb::max_padded(6000), options};
  const sb::figures found = sb::measure(sampler, 1);
  CHECK(found.steps == sampler.steps());
  CHECK(found.dropped == sb::measure(sampler, 0).dropped);
  CHECK(found.over_budget + found.missing + found.duplicated == 0);
}
