#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <snugbatch/analysis/figures.hpp>

#include "cli/flags/settings.hpp"

namespace snugbatch::cli {

/// One batch in units of time. `samples` has each one's real time, longest first, unless there are too many to draw.
struct drawn_batch {
  double real = 0;
  double cost = 0;
  std::vector<double> samples{};
};

/// The first few ranks of a step, and the time of the slowest of all ranks.
struct drawn_step {
  std::vector<drawn_batch> batches;
  double time = 0;
};

/// One way to batch, and how it did.
struct variant {
  std::string name{};
  /// What the name alone does not say.
  std::string note{};
  plan_settings settings{};
  /// Whether to fill `first_steps`.
  bool drawn = false;
  /// Whether it is a plan from a file, and not one of our samplers.
  bool given = false;
  /// Whether it imitates another library.
  bool imitated = false;

  /// None if the settings were refused.
  std::optional<figures> result{};
  std::string refusal{};
  std::vector<double> bucket_edges{};
  std::vector<drawn_step> first_steps{};
};

/// Adds a step to the picture, unless that is full. Each batch's time is divided by its number in `speeds`, if any.
void draw_step(std::span<const batch> batches, std::vector<drawn_step>& drawn, std::span<const double> speeds = {});

/// Plans the lengths in every way that makes sense. The first variant is bucketing with `settings` as they are;
/// if that is refused, it throws. The rows of the `given` plans follow it, and then the imitations of other libraries.
[[nodiscard]] std::vector<variant> compare_samplers(io::manifest& source, const input_summary& input,
                                                    const plan_settings& settings, const std::vector<variant>& given);

/// The GPU time that `other` takes for the same real work, as a multiple of that of `base`.
[[nodiscard]] double relative_time(const figures& other, const figures& base);

/// The settings for the kind of step that `result` does not have, if they allow both kinds.
[[nodiscard]] std::optional<plan_settings> with_other_steps(plan_settings settings, const figures& result);

/// Those of the first variant with mixed steps in place of its matched ones, or null.
[[nodiscard]] const figures* mixed_among(const std::vector<variant>& variants);

/// What the variants take a batch's time to be, in a sentence that names those which differ from the first.
[[nodiscard]] std::string time_models_text(const std::vector<variant>& variants);

/// The warnings and the special samples of `each` that `first` does not have too, each led by its name.
[[nodiscard]] std::vector<std::string> notices_of(const variant& each, const variant& first);

/// What the first variant saves against the first given plan, or else how it compares with the imitations and
/// with random batches; empty if there is nothing to say.
[[nodiscard]] std::string verdict(const std::vector<variant>& variants);

}  // namespace snugbatch::cli
