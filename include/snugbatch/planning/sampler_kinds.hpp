#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <snugbatch/core/choices.hpp>

namespace snugbatch {

/// How batches are formed from known lengths.
enum class sampler_kind : std::uint8_t {
  bucketing,   ///< As `bucketing_sampler` does: at random among samples of similar length.
  packing,     ///< As `packing_sampler` does: end to end, with no padding.
  sorted,      ///< A baseline: longest first.
  random,      ///< A baseline: shuffled.
  sequential,  ///< A baseline: in the order given.
  custom,      ///< Along an order of your own. Only `custom_sampler` can be given one.
};

namespace detail {

/// What a sampler can do, and so which options it can honour.
enum ability : std::uint8_t {
  has_buckets = 1U << 0U,
  balances = 1U << 1U,     ///< It makes steps of batches of similar time, and orders them. A baseline does not.
  pads = 1U << 2U,         ///< Else it packs.
  can_stream = 1U << 3U,   ///< It can also plan a stream.
  free_steps = 1U << 4U,   ///< Each epoch takes as many steps as it happens to need.
  takes_order = 1U << 5U,  ///< It is nothing without the caller's `order`, so no list of samplers offers it.
  splits = 1U << 6U,       ///< It can split given samples into steps.
};

struct sampler_entry {
  sampler_kind kind;
  std::string_view name;
  unsigned abilities;
};

/// The table of samplers, in the order of the enumerators. planning/form/builders.hpp says how each forms batches.
inline constexpr std::array sampler_table{
    sampler_entry{sampler_kind::bucketing, "bucketing", has_buckets | balances | pads | can_stream | splits},
    sampler_entry{sampler_kind::packing, "packing", balances | can_stream | splits},
    sampler_entry{sampler_kind::sorted, "sorted", pads},
    sampler_entry{sampler_kind::random, "random", pads | free_steps},
    sampler_entry{sampler_kind::sequential, "sequential", pads},
    sampler_entry{sampler_kind::custom, "custom", balances | pads | takes_order},
};

[[nodiscard]] inline bool can(sampler_kind kind, unsigned abilities) {
  return (sampler_table.at(static_cast<std::size_t>(kind)).abilities & abilities) == abilities;
}

template <>
struct choice_names<sampler_kind> {
  static constexpr std::string_view setting = "sampler";
  static constexpr auto names = [] {
    std::array<std::string_view, sampler_table.size()> all{};
    for (const sampler_entry& entry : sampler_table) all.at(static_cast<std::size_t>(entry.kind)) = entry.name;
    return all;
  }();
};

}  // namespace detail

/// Reads an enumerator's name, such as "packing". Other text throws `std::invalid_argument`.
[[nodiscard]] inline sampler_kind parse_sampler_kind(std::string_view text) {
  return detail::parse_choice<sampler_kind>(text);
}
/// The enumerator's name, as `parse_sampler_kind` reads it.
[[nodiscard]] inline std::string to_string(sampler_kind kind) { return detail::name_of(kind); }

}  // namespace snugbatch
