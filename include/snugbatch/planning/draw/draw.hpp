#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/plan_data.hpp>
#include <snugbatch/planning/rank_table.hpp>
#include <snugbatch/planning/settings.hpp>

// Stage 1, draw: choose the samples, round their lengths and apply the oversize policy. mixture.hpp makes the choice
// for a mixture; otherwise it is all the input, or what a checkpoint has left of it.
namespace snugbatch::detail {

/// Which of the input a plan is for. The lists are ascending, perhaps with repeats, and null for all of it.
struct drawn_samples {
  std::shared_ptr<const index_vector> remaining{};
  std::shared_ptr<const index_vector> of_epoch{};  ///< With those that were seen before a resume.
  std::int64_t skipped = 0;                        ///< As oversize, before the draw.
};

/// The samples that are to be batched, with the lengths at which they are priced.
struct measured_samples {
  std::shared_ptr<const length_table> table;
  std::optional<index_vector> origins;  ///< Where each is in the input, unless all of the input is here.
  index_vector alone;                   ///< Positions in `table`, ascending.
  index_vector skipped;                 ///< Positions in the input, ascending.
  drawn_samples drawn{};

  [[nodiscard]] std::uint32_t origin(std::size_t sample) const noexcept {
    return origins ? (*origins)[sample] : static_cast<std::uint32_t>(sample);
  }

  /// The stretch of `table` that stands for a sample of the input.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> copies_of(std::uint32_t origin) const {
    if (!origins) return {origin, origin + 1};
    const auto [first, last] = std::equal_range(origins->begin(), origins->end(), origin);
    return {first - origins->begin(), last - origins->begin()};
  }
};

/// Those of `all` at `members`. Their origins are positions in `whole.table`.
[[nodiscard]] inline measured_samples part_of(const measured_samples& all, index_vector members) {
  constexpr std::size_t ahead = 48;
  const length_table& table = *all.table;
  measured_samples part;
  const auto axes = static_cast<std::size_t>(table.axes());
  std::vector<double> values;
  reserve_large(values, members.size() * axes);
  values.resize(members.size() * axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    for (std::size_t at = 0; at < members.size(); ++at) {
      prefetch(&table.values()[members[std::min(at + ahead, members.size() - 1)] * axes]);
      values[at * axes + axis] = table.values()[members[at] * axes + axis];
    }
  }
  for (std::uint32_t at = 0; !all.alone.empty() && at < members.size(); ++at) {
    if (std::binary_search(all.alone.begin(), all.alone.end(), members[at])) part.alone.push_back(at);
  }
  part.table = std::make_shared<const length_table>(std::move(values), table.axes());
  part.origins = std::move(members);
  return part;
}

/// Tells which samples fit in no batch. It remembers a box that fits, and so asks about few of them.
class oversize_test {
 public:
  oversize_test(const limit_set& limits, const std::vector<padded_shape>& shapes, double memory = 1)
      : limits_{&limits}, shapes_{&shapes}, memory_{memory} {}

  [[nodiscard]] bool is_known_to_fit(const sample_lengths& lengths) const noexcept {
    return known_to_fit_ && holds(*known_to_fit_, lengths);
  }

  [[nodiscard]] bool refuses(const sample_lengths& lengths) {
    if (is_known_to_fit(lengths)) return false;
    if (!fits(lengths)) return true;
    const sample_lengths grown = longer_of(lengths, known_to_fit_.value_or(lengths));
    if (grown == lengths || fits(grown)) known_to_fit_ = grown;
    return false;
  }

  [[nodiscard]] std::string problem(const sample_lengths& real, const sample_lengths& priced) const {
    const std::string choices = concat(", or set `oversize` to skip", limits_->least() > 1 ? "" : " or alone");
    const batch_shape alone = batch_shape::uniform(1, priced);
    for (const limit_term& limit : limits_->limits()) {
      if (within_budget(limit_set{{limit}}.load(alone, memory_))) continue;
      if (limit.kind == term_kind::table && limit.sizes.lengths.back() < priced[0]) {
        return concat("has length ", describe(real), ", but `max_count_by_length` ends at ", limit.sizes.lengths.back(),
                      "; add a row, shorten or remove the sample", choices);
      }
      return concat("has length ", describe(real), " and costs ", limit.cost(alone), " even alone, over `",
                    limit.setting(), "` ", limit.budget,
                    memory_ != 1 ? concat(" times the largest `rank_memory`, ", memory_) : "",
                    "; raise the limit, shorten or remove the sample", choices);
    }
    if (limits_->least() > 1) {
      return concat("has length ", describe(real), ", and `min_count` ", limits_->least(),
                    " such samples are over budget; raise the limit, lower `min_count`, shorten or remove the sample",
                    choices);
    }
    return concat("has length ", describe(real),
                  ", which fits none of the shapes that `max_shapes` chose at the start "
                  "of the stream; allow more shapes, shorten or remove the sample",
                  choices);
  }

 private:
  [[nodiscard]] bool fits(const sample_lengths& lengths) const {
    if (memory_ != 1) return limits_->fits_rank(batch_shape::uniform(limits_->least(), lengths), memory_);
    return limits_->fits(limits_->least(), lengths) &&
           (shapes_->empty() || shape_holding(*shapes_, 1, lengths) != nullptr);
  }

  const limit_set* limits_;
  const std::vector<padded_shape>* shapes_;
  double memory_;  ///< Of the largest GPU.
  std::optional<sample_lengths> known_to_fit_;
};

/// Prices samples one by one. If there are `shapes`, one must hold each.
class sample_pricer {
 public:
  struct verdict {
    sample_lengths priced;
    bool oversize = false;
  };

  sample_pricer(const settings& config, const std::vector<padded_shape>& shapes)
      : test_{*config.limits, shapes, most_memory(config.options)},
        unit_{config.options.length_multiple.value_or(0)},
        floats_are_exact_{config.rules().floats_are_exact},
        throws_{config.options.oversize == oversize_policy::error} {}

  [[nodiscard]] bool changes_none_of(const length_table& table) {
    return unit_ == 0 && (table.empty() || !test_.refuses(table.longest()));
  }

  /// A quick test, which may miss.
  [[nodiscard]] bool leaves_as_it_is(const sample_lengths& real) const noexcept {
    return unit_ == 0 && test_.is_known_to_fit(real);
  }

  [[nodiscard]] verdict operator()(const sample_lengths& real, std::int64_t index) {
    const sample_lengths priced = rounded_lengths(real, unit_, floats_are_exact_);
    if (!test_.refuses(priced)) return {priced};
    if (!floats_are_exact_ && !test_.refuses(as_written(priced))) return {as_written(priced)};
    if (throws_) throw sample_error{index, test_.problem(real, priced)};
    return {priced, true};
  }

 private:
  oversize_test test_;
  double unit_;
  bool floats_are_exact_;
  bool throws_;
};

[[nodiscard]] inline measured_samples measure_samples(const std::shared_ptr<const length_table>& input,
                                                      const settings& config,
                                                      const std::vector<padded_shape>& shapes = {},
                                                      const drawn_samples& drawn = {}) {
  const index_vector* subset = drawn.remaining.get();
  sample_pricer price{config, shapes};
  measured_samples samples;
  samples.table = input;
  const bool as_given = price.changes_none_of(*input);
  if (as_given && subset != nullptr) samples = part_of(samples, *subset);
  samples.drawn = drawn;
  if (as_given) return samples;

  std::vector<double> values;
  index_vector origins;
  const std::size_t count = subset != nullptr ? subset->size() : input->size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto origin = subset != nullptr ? (*subset)[i] : static_cast<std::uint32_t>(i);
    const auto [priced, oversize] = price(input->row(origin), origin);
    if (oversize && config.options.oversize == oversize_policy::skip) {
      samples.skipped.push_back(origin);
      continue;
    }
    if (oversize) samples.alone.push_back(static_cast<std::uint32_t>(origins.size()));
    origins.push_back(origin);
    for (int axis = 0; axis < priced.axes(); ++axis) values.push_back(priced[axis]);
  }
  if (subset != nullptr || origins.size() != input->size()) samples.origins = std::move(origins);
  if (!std::ranges::equal(values, input->values())) {
    samples.table = std::make_shared<const length_table>(std::move(values), input->axes());
  }
  return samples;
}

}  // namespace snugbatch::detail
