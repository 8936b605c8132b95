#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/level/strata.hpp>
#include <snugbatch/planning/loads.hpp>
#include <snugbatch/planning/time_model.hpp>

namespace snugbatch::detail {

/// Samples of nearly the same length wait together.
struct cell_terms {
  double length = 0;  ///< On all axes together.
  double share = 0;   ///< Of a batch, for each sample.
};

/// How a sliding buffer files and batches its samples for one round, as chosen from those that it holds at the start.
class round_rules {
 public:
  /// A buffer of this many batches can afford to mix them, so that even a source in the same order gives other mates.
  static constexpr double roomy_batches = 160;

  /// `held` is not empty.
  round_rules(const settings& config, std::vector<padded_shape> shapes, const length_table& held, std::size_t labels,
              std::uint64_t seed)
      : config_{&config},
        shapes_{std::move(shapes)},
        sizer_{config.sizer(static_cast<std::size_t>(config.options.buffer_size))},
        summed_{*config.limits},
        seed_{seed},
        stretch_{1 + random_engine{seed}.unit()} {
    if (!options().buckets.optimised() && shapes_.empty()) edges_ = edges_under(held, options().buckets);
    survey(held);
    const double steps = batches_ / static_cast<double>(labels) / static_cast<double>(alike_batches());
    if (packs()) return;
    choose_dealing(steps);
    if (held.axes() > 1 && !coarse()) choose_classes(held, steps / static_cast<double>(random_lanes_));
  }

  [[nodiscard]] const settings& config() const noexcept { return *config_; }
  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] const limit_set& limits() const noexcept { return *config_->limits; }
  [[nodiscard]] const std::vector<padded_shape>& shapes() const noexcept { return shapes_; }
  [[nodiscard]] const batch_sizer& sizer() const noexcept { return sizer_; }
  [[nodiscard]] time_model clock() const { return config_->clock(likely_); }
  [[nodiscard]] bool packs() const { return !can(config_->kind, pads); }

  /// Whether the cells are the caller's buckets or shapes, which batches should keep to.
  [[nodiscard]] bool coarse() const noexcept { return !shapes_.empty() || !options().buckets.optimised(); }

  [[nodiscard]] bool mixes_steps() const noexcept { return limits().most_time().has_value(); }

  /// How many batches of a step hold about one length.
  [[nodiscard]] std::size_t alike_batches() const noexcept {
    const auto ranks = static_cast<std::size_t>(options().world_size);
    return mixes_steps() ? ranks / rank_strata{ranks}.size() : ranks;
  }

  /// About how many batches the samples held come to.
  [[nodiscard]] double batches() const noexcept { return batches_; }

  /// For a buffer that is planned whole, so that its batch-mates meet again about as often as when it slides.
  [[nodiscard]] repeat_goal goal_for_buffer_plan(bool other) const noexcept {
    return {0.12, is_roomy() != other ? std::nullopt : std::optional{1.005}};
  }

  /// What each sample counts for beyond its length, when a step's place among the lengths is drawn. A buffer of few
  /// batches lets short samples go sooner, since they take up its slots but make few batches.
  [[nodiscard]] double slot_price() const noexcept {
    // Ranks on their own shards would each answer in their own way, and so part in length.
    return dealt_together_ > 1 || options().sharded || mixes_steps() ? 0 : product(5, likely_.overhead);  // The median.
  }

  /// How many batches are dealt at random together. Where a step has fewer, lanes that are chosen at random make it up.
  [[nodiscard]] std::size_t dealt_together() const noexcept { return dealt_together_; }

  [[nodiscard]] std::size_t random_lanes() const noexcept { return random_lanes_; }

  /// Samples of one label meet only within a lane: a random one, among those of their proportions between the axes.
  [[nodiscard]] std::uint32_t class_of(const sample_lengths& priced) const noexcept {
    std::size_t number = 0;
    for (std::size_t at = 0; at < class_cuts_.size(); ++at) {
      const std::vector<double>& cuts = class_cuts_[at];
      const double part = ratio(priced[static_cast<int>(at) + 1], sum_of_axes(priced));
      number =
          number * (cuts.size() + 1) + static_cast<std::size_t>(std::ranges::lower_bound(cuts, part) - cuts.begin());
    }
    return static_cast<std::uint32_t>(number);
  }
  [[nodiscard]] std::uint32_t random_lane_of(std::int64_t position) const noexcept {
    return random_lanes_ == 1 ? 0 : random_engine{seed_ + static_cast<std::uint64_t>(position)}.below(random_lanes_);
  }

  /// Cells are numbered from the shortest.
  [[nodiscard]] std::uint32_t cell_of(const sample_lengths& priced) const {
    if (packs()) return fine_cell(summed_.of(priced).highest());
    if (!shapes_.empty()) {
      const padded_shape* shape = shortest_shape_holding(shapes_, priced);
      return shape != nullptr ? fine_cell(sum_of_axes(shape->lengths)) : UINT32_MAX;
    }
    if (coarse()) return static_cast<std::uint32_t>(std::ranges::lower_bound(edges_, priced[0]) - edges_.begin());
    constexpr unsigned cell_bits = 6;  // 64 to an octave, so that a cell pads by about half a percent.
    return static_cast<std::uint32_t>(bits_of(product(sum_of_axes(priced), stretch_)) >> (52 - cell_bits));
  }

  /// For the cell of this sample.
  [[nodiscard]] cell_terms terms_of(sample_lengths priced) const {
    if (packs())
      return {sum_of_axes(priced), std::clamp(limits().load(batch_shape::uniform(1, priced)), least_share(), 1.0)};
    if (!shapes_.empty()) {
      const padded_shape* shape = shortest_shape_holding(shapes_, priced);
      if (shape == nullptr) return {sum_of_axes(priced), 1};
      return {sum_of_axes(shape->lengths), 1 / static_cast<double>(shape->size)};
    }
    const double length = sum_of_axes(priced);
    if (const auto edge = std::ranges::lower_bound(edges_, priced[0]); edge != edges_.end()) {
      priced[0] = std::min(*edge, std::max(priced[0], likely_.crossover));
    }
    return {length, 1 / static_cast<double>(sizer_.full_size_at(priced))};
  }

  [[nodiscard]] const summed_limits& summed() const noexcept { return summed_; }

  /// 512 cells to an octave.
  [[nodiscard]] static std::uint32_t fine_cell(double amount) noexcept {
    return static_cast<std::uint32_t>(bits_of(amount) >> 43U);
  }

 private:
  /// Enough for the 99th percentile, and few enough to ask a cost written in Python about.
  static constexpr std::size_t most_surveyed = 2048;
  static constexpr std::size_t most_sized = 128;

  /// The count is an estimate, and must not fall short where the buffer is just roomy.
  [[nodiscard]] bool is_roomy() const noexcept { return batches_ >= 0.9 * roomy_batches; }

  [[nodiscard]] double least_share() const noexcept { return 1 / static_cast<double>(sizer_.most); }

  void survey(const length_table& held) {
    const index_vector surveyed = representatives(held.size(), most_surveyed);
    std::vector<double> lengths;
    for (const std::uint32_t sample : surveyed) lengths.push_back(sum_of_axes(held.row(sample)));
    const index_vector longest = largest_first(lengths);
    likely_ = likely_times::of(lengths);
    const index_vector sized = representatives(longest.size(), most_sized);
    for (const std::uint32_t rank : sized) batches_ += terms_of(held.row(surveyed[longest[rank]])).share;
    batches_ = product(batches_, static_cast<double>(held.size()) / static_cast<double>(sized.size()));
  }

  void choose_dealing(double steps) {
    constexpr double usual_together = 8;
    constexpr double least_steps_in_lane = 2;
    const auto ranks = static_cast<double>(alike_batches());
    double dealt_together = is_roomy() ? usual_together : 1;
    if (options().max_repeat) dealt_together = std::ceil(1 / std::max(*options().max_repeat, 1 / batches_));
    if (!options().shuffle) dealt_together = 1;
    dealt_together_ = static_cast<std::size_t>(std::max(dealt_together, 1.0));
    random_lanes_ = static_cast<std::size_t>(
        std::max(std::min(std::ceil(dealt_together / ranks), steps / least_steps_in_lane), 1.0));
  }

  /// With c classes, a step is about c / `steps` of the spread in length wide, and 1 / c of that between the axes.
  void choose_classes(const length_table& held, double steps) {
    const index_vector surveyed = representatives(held.size(), most_surveyed);
    constexpr double across_weight = 6;  // That spread pads every axis, and no sorting of a run lessens it.
    const double total = sum_of_axes(held.total());
    const double mean = total / static_cast<double>(held.size());
    const auto spread = [&](const auto& departure) {
      double sum = 0;
      for (const std::uint32_t sample : surveyed) sum += std::abs(departure(held.row(sample)));
      return sum;
    };
    const double in_length = spread([&](const sample_lengths& one) { return sum_of_axes(one) - mean; });
    for (int axis = 1; axis < held.axes(); ++axis) {
      const double usual = ratio(held.total()[axis], total);
      const double across =
          spread([&](const sample_lengths& one) { return one[axis] - product(usual, sum_of_axes(one)); });
      const double wanted =
          in_length > 0 ? std::sqrt(product(product(across_weight, steps), across) / in_length) : steps;
      const auto classes = static_cast<std::size_t>(std::max(std::min(wanted, steps / 2), 1.0));
      steps /= static_cast<double>(classes);
      std::vector<double> parts;
      for (const std::uint32_t sample : surveyed)
        parts.push_back(ratio(held.length(sample, axis), sum_of_axes(held.row(sample))));
      std::ranges::sort(parts);
      std::vector<double>& cuts = class_cuts_.emplace_back();
      for (std::size_t cut = 1; cut < classes; ++cut) cuts.push_back(parts[cut * parts.size() / classes]);
    }
  }

  const settings* config_;
  std::vector<padded_shape> shapes_;
  batch_sizer sizer_;
  summed_limits summed_;
  std::uint64_t seed_;
  double stretch_;  ///< Moves the cells' edges, from round to round and from epoch to epoch.
  std::vector<double> edges_;
  likely_times likely_;
  double batches_ = 0;
  std::size_t dealt_together_ = 1;
  std::size_t random_lanes_ = 1;
  std::vector<std::vector<double>> class_cuts_;
};

}  // namespace snugbatch::detail
