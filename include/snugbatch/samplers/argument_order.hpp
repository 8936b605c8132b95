#pragma once

#include <concepts>
#include <functional>
#include <type_traits>

#include <snugbatch/constraints/limits.hpp>
#include <snugbatch/core/source_traits.hpp>
#include <snugbatch/planning/options.hpp>

// The usual mistakes in a sampler's arguments, each of which gets one line from the compiler.
namespace snugbatch::detail {

template <class Samples, class Projection, class Limits>
concept misordered =
    constraint<std::remove_cvref_t<Samples>> || std::same_as<Projection, sampler_options> ||
    (constraint<Projection> && !constraint<Limits>) ||
    (!input_source<std::remove_reference_t<Samples>> && (input_source<Projection> || input_source<Limits>));

template <class Samples, class Projection, class Limits>
consteval bool require_argument_order() {
  // Named, to keep the compiler's messages short.
  constexpr bool in_order = !misordered<Samples, Projection, Limits>;
  static_assert(in_order,
                "snugbatch: the arguments are in the wrong order; give the samples, then any projection, then the "
                "limits, then the options");
  constexpr bool joined = !in_order || !constraint<Projection>;
  static_assert(joined, "snugbatch: join several limits with &&, not with a comma");
  return in_order && joined;
}

/// For a call with one argument too many. It always fails.
template <class Second>
consteval bool require_one_projection() {
  constexpr bool two_limits = constraint<Second>;
  static_assert(two_limits,
                "snugbatch: give one projection, not two; for two lengths it returns both, as in "
                "[](const Cut& cut) { return std::pair{cut.frames, cut.tokens}; }");
  static_assert(!two_limits, "snugbatch: join several limits with &&, not with a comma");
  return false;
}

/// What a deduction guide gives in place of a source. The guide itself must not fail, as it may not be the one chosen.
template <class Source, class Projection, class Limits, bool HasExtra = false>
struct refused_call {
  static consteval bool complain() {
    if constexpr (HasExtra) {
      return require_one_projection<Projection>();
    } else {
      return require_argument_order<Source, Projection, Limits>();
    }
  }
};

template <class Source, class Projection, class Limits>
using source_if_in_order = std::conditional_t<misordered<Source, Projection, Limits> || constraint<Projection>,
                                              refused_call<Source, Projection, Limits>, Source>;

/// Takes any argument of a call that has already failed to compile.
struct anything {
  template <class Argument>
  anything(const Argument& /*argument*/) {}  // NOLINT(google-explicit-constructor): it is there to convert.
};

/// Stands for a value in code that has already failed to compile, so that no second error follows.
template <class Value>
[[nodiscard]] Value never_made();

}  // namespace snugbatch::detail
