#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/analysis/meters.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/time_model.hpp>

// The figures that a planner cannot win by trusting its own time model. They take the real lengths, whatever it
// assumed, and a sample's length is the sum of its axes.
namespace snugbatch::detail {

struct realism {
  double waste_attention = 0;
  double waste_overhead = 0;
  double length_bias = 0;
  double window_bias = 0;
};

/// Where each length stands: the share of the total length that is in shorter samples, less a half.
class length_places {
 public:
  explicit length_places(std::vector<double> lengths) {
    std::sort(lengths.begin(), lengths.end());
    exact_sum total;
    for (const double length : lengths) total.add(length);
    exact_sum below;
    for (auto first = lengths.begin(), last = first; first != lengths.end(); first = last) {
      last = std::find_if(first, lengths.end(), [&](double length) { return length != *first; });
      const double mass = *first * static_cast<double>(last - first);
      distinct_.push_back(*first);
      places_.push_back(ratio(below.value() + mass / 2, total.value()) - 0.5);
      variation_ += mass * places_.back() * places_.back();
      below.add(mass);
    }
  }

  /// For one of the lengths.
  [[nodiscard]] double of(double length) const noexcept {
    return places_[static_cast<std::size_t>(std::lower_bound(distinct_.begin(), distinct_.end(), length) -
                                            distinct_.begin())];
  }

  [[nodiscard]] double variation() const noexcept { return distinct_.size() > 1 ? variation_ : 0; }

 private:
  std::vector<double> distinct_;
  std::vector<double> places_;
  double variation_ = 0;
};

/// The figures depend on percentiles of all the lengths, so it holds the batches until the end. Past `most_held` it
/// keeps only a random share of the updates, and the figures are estimates. An `accumulate` of 0 leaves the updates to
/// the plan.
class realism_meter {
 public:
  realism_meter(double total_speed, std::int64_t accumulate, bool unpadded, std::size_t most_held)
      : total_speed_{total_speed}, accumulate_{accumulate}, unpadded_{unpadded}, most_held_{most_held} {}

  template <class Step>
  void add_step(const Step& batches, std::int64_t step_number, std::span<const double> speeds) {
    const std::int64_t number =
        accumulate_ > 0 ? step_number / accumulate_ : data_of(*batches.begin()).update_at(step_number);
    if (std::exchange(last_update_, number) != number) {
      while (held_ > most_held_ && !updates_.empty() &&
             updates_.back().number / kept_together > updates_.front().number / kept_together)
        thin();
      if (is_kept(number)) updates_.push_back({number});
    }
    if (!is_kept(number)) return;
    update& held = updates_.back();
    auto speed = speeds.begin();
    for (const auto& each : batches) {
      const length_table& table = *data_of(each).lengths;
      for (const std::uint32_t sample : members_of(each)) held.lengths.push_back(sum_of_axes(table.row(sample)));
      held.batches.push_back({sum_of_axes(longest_at(table, members_of(each))), *speed++,
                              static_cast<std::uint32_t>(each.size()), each.filler(), false});
      held_ += each.size();
    }
    held.batches.back().ends_step = true;
  }

  /// One update in this many is held.
  [[nodiscard]] std::uint64_t stride() const noexcept { return stride_; }

  /// The lengths of the samples that are held, for a stream, which has no table of them all.
  [[nodiscard]] std::vector<double> lengths() const {
    std::vector<double> all;
    for (const update& held : updates_) {
      for_each_batch(held, [&](const held_batch& batch, std::span<const double> samples) {
        if (!batch.filler) all.insert(all.end(), samples.begin(), samples.end());
      });
    }
    return all;
  }

  /// `population` has the length of every sample, also of those that no batch holds.
  [[nodiscard]] realism value(std::vector<double> population) const {
    const likely_times likely = likely_times::of(population);
    const length_places places{std::move(population)};
    const std::vector<update_pull> pulls = pulls_among(places);
    return {waste_under([&](double length) { return likely.of_rows(1, length)[1]; }),
            waste_under([&](double length) { return likely.of_rows(1, length)[2]; }),
            ratio(between_windows(pulls, 1), places.variation()),
            ratio(between_windows(pulls, window_updates), places.variation())};
  }

 private:
  static constexpr std::size_t window_updates = 8;
  /// Updates are kept in runs, so that there are windows among them.
  static constexpr std::int64_t kept_together = 16;

  struct update_pull {
    double pull = 0;
    double mass = 0;
  };

  struct held_batch {
    double longest;
    double speed;
    std::uint32_t size;
    bool filler;
    bool ends_step;
  };

  struct update {
    std::int64_t number = 0;
    std::vector<held_batch> batches{};
    std::vector<double> lengths{};
  };

  /// The first are always kept, so that there is something to estimate from.
  [[nodiscard]] bool is_kept(std::int64_t number) const noexcept {
    return scramble(static_cast<std::uint64_t>(number / kept_together)) % stride_ == 0;
  }

  void thin() {
    stride_ *= 2;
    std::erase_if(updates_, [&](const update& held) { return !is_kept(held.number); });
    held_ = 0;
    for (const update& held : updates_) held_ += held.lengths.size();
  }

  template <class Visit>
  static void for_each_batch(const update& held, const Visit& visit) {
    std::size_t begin = 0;
    for (const held_batch& batch : held.batches) {
      visit(batch, std::span{held.lengths}.subspan(begin, batch.size));
      begin += batch.size;
    }
  }

  template <class Price>
  [[nodiscard]] double waste_under(const Price& price) const {
    exact_sum useful;
    exact_sum occupied;
    double slowest = 0;
    for (const update& held : updates_) {
      for_each_batch(held, [&](const held_batch& batch, std::span<const double> samples) {
        double real = 0;
        for (const double length : samples) real += price(length);
        if (!batch.filler) useful.add(real);
        slowest = std::max(slowest, (unpadded_ ? real : batch.size * price(batch.longest)) / batch.speed);
        if (batch.ends_step) occupied.add(std::exchange(slowest, 0) * total_speed_);
      });
    }
    return share_beyond(useful, occupied);
  }

  [[nodiscard]] std::vector<update_pull> pulls_among(const length_places& places) const {
    std::vector<update_pull> pulls;
    for (const update& held : updates_) {
      update_pull& own = pulls.emplace_back();
      for_each_batch(held, [&](const held_batch& batch, std::span<const double> samples) {
        for (const double length : samples.first(batch.filler ? 0 : samples.size())) {
          own.pull += length * places.of(length);
          own.mass += length;
        }
      });
    }
    return pulls;
  }

  /// The variation that lies between windows of `size` updates in a row, wherever they start.
  [[nodiscard]] double between_windows(const std::vector<update_pull>& pulls, std::size_t size) const {
    size = std::min(size, pulls.size());
    double between = 0;
    double in_windows = 0;
    double total = 0;
    for (std::size_t first = 0; first < pulls.size(); ++first) {
      total += pulls[first].mass;
      const std::size_t last = first + size - 1;
      const bool has_gap = last < pulls.size() && stride_ > 1 &&
                           std::cmp_greater_equal(updates_[last].number - updates_[first].number, size);
      if (last >= pulls.size() || has_gap) continue;
      update_pull window;
      for (const update_pull& each : std::span{pulls}.subspan(first, size))
        window = {window.pull + each.pull, window.mass + each.mass};
      between += ratio(window.pull * window.pull, window.mass);
      in_windows += window.mass;
    }
    return between * ratio(total, in_windows);
  }

  double total_speed_;
  std::int64_t accumulate_;
  bool unpadded_;
  std::size_t most_held_;
  std::int64_t last_update_ = -1;
  std::uint64_t stride_ = 1;
  std::size_t held_ = 0;
  std::vector<update> updates_;
};

}  // namespace snugbatch::detail
