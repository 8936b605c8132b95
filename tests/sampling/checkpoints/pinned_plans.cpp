#include <string>
#include <string_view>
#include <vector>

#include "sampling/pins/planner_3.hpp"
#include "sampling/pins/samplers.hpp"
#include "sampling/scenario.hpp"

namespace {

template <class Use>
void for_each_of_release_1(const Use& use) {
  frozen::for_each_sampler(frozen::planner_1_plans(), frozen::planner_1_streams(), use);
}

template <class Use>
void for_each_of_release_2(const Use& use) {
  frozen::for_each_sampler(frozen::planner_2_plans(), frozen::planner_2_streams(), use);
}

template <class Use>
void for_each_of_release_3(const Use& use) {
  frozen::for_each_sampler(frozen::planner_3_plans(), frozen::planner_3_streams(), use);
}

sb::sampler_options under_planner(std::int64_t version, sb::sampler_options options) {
  options.planner = version;
  return options;
}

void check_pinned(const std::string& name, std::uint64_t digest, std::uint64_t pinned) {
  CHECK_MESSAGE(digest == pinned, "the pinned plan '", name, "' has changed");
}

void check_states(const std::vector<frozen::pinned_state>& states) {
  std::size_t resumed = 0;
  const auto check = [&](const frozen::pinned_plan& pinned, const auto& make) {
    for (const frozen::pinned_state& state : states) {
      if (std::string_view{state.name} != pinned.name) continue;
      const auto rest = make(pinned.options).resume(sb::checkpoint::parse(state.text));
      check_pinned(pinned.name, frozen::digest_with_updates(rest), state.digest);
      CHECK_MESSAGE(!rest.replanned(), std::string{pinned.name});
      ++resumed;
    }
  };
  for_each_of_release_1(check);
  for_each_of_release_2(check);
  for_each_of_release_3(check);
  CHECK(resumed == states.size());
}

}  // namespace

TEST_CASE("planner 1 plans large inputs as release 0.1.0 did" * doctest::test_suite("large")) {
  for_each_of_release_1([](const frozen::pinned_plan& pinned, const auto& make) {
    check_pinned(pinned.name, frozen::digest{}.add(make(under_planner(1, pinned.options)).epoch(1)).value(),
                 pinned.digest);
  });
}

TEST_CASE("release 0.1.0's states of large inputs are followed by the same batches" * doctest::test_suite("large")) {
  std::size_t resumed = 0;
  for_each_of_release_1([&](const frozen::pinned_plan& pinned, const auto& make) {
    for (const frozen::pinned_state& state : frozen::format_1_states()) {
      if (std::string_view{state.name} != pinned.name) continue;
      const auto rest = make(pinned.options).resume(sb::checkpoint::parse(state.text));
      check_pinned(pinned.name, frozen::digest{}.add(rest).value(), state.digest);
      CHECK_MESSAGE(!rest.replanned(), std::string{pinned.name});
      ++resumed;
    }
  });
  CHECK(resumed == frozen::format_1_states().size());
}

TEST_CASE("planner 2 plans large inputs as release 0.2.0 did" * doctest::test_suite("large")) {
  const auto digests = frozen::planner_2_on_planner_1_entries();
  const auto check = [](const frozen::pinned_plan& pinned, const auto& make, std::uint64_t digest) {
    check_pinned(pinned.name, frozen::digest_with_updates(make(under_planner(2, pinned.options)).epoch(1)), digest);
  };
  for_each_of_release_1([&](const auto& pinned, const auto& make) { check(pinned, make, digests.at(pinned.name)); });
  for_each_of_release_2([&](const auto& pinned, const auto& make) { check(pinned, make, pinned.digest); });
}

TEST_CASE("release 0.2.0's states of large inputs are followed by the same batches" * doctest::test_suite("large")) {
  check_states(frozen::format_2_states());
}

TEST_CASE("batches are split and streams interleaved as in release 0.2.0" * doctest::test_suite("large")) {
  for (const frozen::pinned_split& pinned : frozen::planner_2_splits()) {
    const sb::plan steps = sb::split_batch(pinned.input.table(), pinned.limits, pinned.options);
    check_pinned(pinned.name, frozen::digest_with_updates(steps), pinned.digest);
  }
  CHECK(frozen::digest_of_picks() == frozen::interleave_digest);
}

TEST_CASE("planner 3 plans and splits large inputs as release 0.3.0 did" * doctest::test_suite("large")) {
  const auto digests = frozen::planner_3_on_earlier_entries();
  const auto check = [](const frozen::pinned_plan& pinned, const auto& make, std::uint64_t digest) {
    check_pinned(pinned.name, frozen::digest_with_updates(make(under_planner(3, pinned.options)).epoch(1)), digest);
  };
  const auto check_earlier = [&](const auto& pinned, const auto& make) {
    check(pinned, make, digests.at(pinned.name));
  };
  for_each_of_release_1(check_earlier);
  for_each_of_release_2(check_earlier);
  for_each_of_release_3([&](const auto& pinned, const auto& make) { check(pinned, make, pinned.digest); });
  for (const frozen::pinned_split& pinned : frozen::planner_3_splits()) {
    const sb::plan steps = sb::split_batch(pinned.input.table(), pinned.limits, pinned.options);
    check_pinned(pinned.name, frozen::digest_with_updates(steps), pinned.digest);
  }
}

TEST_CASE("release 0.3.0's states of large inputs are followed by the same batches" * doctest::test_suite("large")) {
  check_states(frozen::release_3_states());
}
