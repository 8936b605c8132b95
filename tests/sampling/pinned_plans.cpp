#include <string_view>

#include "pins/planner_1.hpp"
#include "scenario.hpp"

namespace {

// Calls `use(pinned, make)`, where `make(options)` builds the entry's sampler.
template <class Use>
void for_each_pinned(const Use& use) {
  for (const frozen::pinned_plan& pinned : frozen::planner_1_plans()) {
    use(pinned, [&](const sb::sampler_options& options) {
      return sb::sampler{pinned.kind, pinned.input.table(), pinned.limits, options};
    });
  }
  for (const frozen::pinned_plan& pinned : frozen::planner_1_streams()) {
    use(pinned, [&](const sb::sampler_options& options) {
      const sb::length_table table = pinned.input.table();
      std::vector<sb::sample_lengths> rows(table.size());
      for (std::size_t sample = 0; sample < rows.size(); ++sample) rows[sample] = table.row(sample);
      return sb::streaming_sampler{std::move(rows), pinned.limits, options};
    });
  }
}

}  // namespace

TEST_CASE("planner 1 plans large inputs as release 0.1.0 did" * doctest::test_suite("large")) {
  for_each_pinned([](const frozen::pinned_plan& pinned, const auto& make) {
    CAPTURE(std::string{pinned.name});
    sb::sampler_options options = pinned.options;
    options.planner = 1;
    CHECK(frozen::digest{}.add(make(options).epoch(1)).value() == pinned.digest);
  });
}

TEST_CASE("release 0.1.0's states of large inputs are followed by the same batches" * doctest::test_suite("large")) {
  std::size_t resumed = 0;
  for_each_pinned([&](const frozen::pinned_plan& pinned, const auto& make) {
    for (const frozen::pinned_state& state : frozen::format_1_states()) {
      if (std::string_view{state.name} != pinned.name) continue;
      CAPTURE(std::string{pinned.name});
      const auto rest = make(pinned.options).resume(sb::checkpoint::parse(state.text));
      CHECK(frozen::digest{}.add(rest).value() == state.digest);
      CHECK_FALSE(rest.replanned());
      ++resumed;
    }
  });
  CHECK(resumed == frozen::format_1_states().size());
}
