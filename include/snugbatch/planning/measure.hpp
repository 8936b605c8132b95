#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/settings.hpp>

// Stage 1: round the lengths and apply the oversize policy.
namespace snugbatch::detail {

/// The samples that are to be batched, with the lengths at which they are priced.
struct measured_samples {
  std::shared_ptr<const length_table> table;
  std::optional<index_vector> origins;  ///< Where each is in the input, unless all of the input is here.
  index_vector alone;                   ///< Positions in `table`, ascending.
  index_vector skipped;                 ///< Positions in the input, ascending.

  [[nodiscard]] std::uint32_t origin(std::size_t sample) const noexcept {
    return origins ? (*origins)[sample] : static_cast<std::uint32_t>(sample);
  }
};

/// Tells which samples fit in no batch. It remembers a box that fits, and so asks about few of them.
class oversize_test {
 public:
  oversize_test(const limit_set& limits, const std::vector<padded_shape>& shapes)
      : limits_{&limits}, shapes_{&shapes} {}

  [[nodiscard]] bool refuses(const sample_lengths& lengths) {
    if (known_to_fit_ && holds(*known_to_fit_, lengths)) return false;
    if (!fits(lengths)) return true;
    const sample_lengths grown = longer_of(lengths, known_to_fit_.value_or(lengths));
    if (grown == lengths || fits(grown)) known_to_fit_ = grown;
    return false;
  }

  [[nodiscard]] std::string problem(const sample_lengths& real, const sample_lengths& priced) const {
    const std::string choices = ", or set `oversize` to skip or alone";
    const batch_shape alone = batch_shape::uniform(1, priced);
    for (const limit_term& limit : limits_->limits()) {
      if (within_budget(limit.cost(alone) / limit.budget)) continue;
      if (limit.kind == term_kind::table) {
        return concat("has length ", describe(real), ", but `max_count_by_length` ends at ", limit.sizes.lengths.back(),
                      "; add a row, shorten or remove the sample", choices);
      }
      return concat("has length ", describe(real), " and costs ", limit.cost(alone), " even alone, over `",
                    limit.setting(), "` ", limit.budget, "; raise the limit, shorten or remove the sample", choices);
    }
    return concat("has length ", describe(real),
                  ", which fits none of the shapes that `max_shapes` chose at the start "
                  "of the stream; allow more shapes, shorten or remove the sample",
                  choices);
  }

 private:
  [[nodiscard]] bool fits(const sample_lengths& lengths) const {
    return limits_->fits(1, lengths) && (shapes_->empty() || shape_holding(*shapes_, 1, lengths) != nullptr);
  }

  const limit_set* limits_;
  const std::vector<padded_shape>* shapes_;
  std::optional<sample_lengths> known_to_fit_;
};

/// Measures the samples of `input` at `subset` (ascending), or all of them. If there are `shapes`, one must hold each.
[[nodiscard]] inline measured_samples measure_samples(const std::shared_ptr<const length_table>& input,
                                                      const std::optional<index_vector>& subset, const settings& chosen,
                                                      const std::vector<padded_shape>& shapes) {
  const double unit = chosen.options.length_multiple.value_or(0);
  oversize_test test{*chosen.limits, shapes};
  measured_samples samples;
  samples.table = input;
  if (!subset && unit == 0 && (input->empty() || !test.refuses(input->longest()))) return samples;

  std::vector<double> values;
  index_vector origins;
  const bool floats_are_exact = chosen.rules().floats_are_exact;
  bool repriced = unit != 0;
  const std::size_t count = subset ? subset->size() : input->size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto origin = subset ? (*subset)[i] : static_cast<std::uint32_t>(i);
    sample_lengths priced = rounded_lengths(input->row(origin), unit, floats_are_exact);
    bool refused = test.refuses(priced);
    if (refused && !floats_are_exact && !test.refuses(as_written(priced))) {
      priced = as_written(priced);
      repriced = true;
      refused = false;
    }
    if (refused) {
      if (chosen.options.oversize == oversize_policy::error) {
        throw sample_error{origin, test.problem(input->row(origin), priced)};
      }
      if (chosen.options.oversize == oversize_policy::skip) {
        samples.skipped.push_back(origin);
        continue;
      }
      samples.alone.push_back(static_cast<std::uint32_t>(origins.size()));
    }
    origins.push_back(origin);
    for (int axis = 0; axis < priced.axes(); ++axis) values.push_back(priced[axis]);
  }
  const bool whole = origins.size() == input->size();
  if (!whole) samples.origins = std::move(origins);
  if (!whole || repriced) samples.table = std::make_shared<const length_table>(std::move(values), input->axes());
  return samples;
}

}  // namespace snugbatch::detail
