#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

// A sample that is drawn several times must not meet itself in a batch.
namespace snugbatch::detail {

/// The most times that any one sample is among the measured ones.
[[nodiscard]] inline std::size_t most_copies(const measured_samples& samples) {
  std::size_t most = 1;
  for (std::size_t at = 1, run = 1; samples.origins && at < samples.origins->size(); ++at) {
    run = samples.origin(at) == samples.origin(at - 1) ? run + 1 : 1;
    most = std::max(most, run);
  }
  return most;
}

/// Swaps each second copy in a batch for a sample of nearly the same length in another.
class copy_separator {
 public:
  copy_separator(draft& formed, const measured_samples& samples, const settings& config, std::uint64_t seed)
      : formed_{&formed}, samples_{&samples}, config_{&config}, random_{seed} {}

  /// Returns how many copies still share a batch.
  std::size_t part() {
    constexpr int passes = 4;
    index_vector crowded = second_copies();
    if (!crowded.empty()) find_neighbours();
    for (int pass = 0; pass < passes; ++pass) {  // A swap never brings two copies together.
      const std::size_t moved = std::erase_if(crowded, [&](std::uint32_t place) { return move_away(place); });
      if (8 * moved < crowded.size()) break;
    }
    return crowded.size();
  }

 private:
  [[nodiscard]] std::uint32_t origin_at(std::uint32_t place) const noexcept {
    return samples_->origin(formed_->order[place]);
  }
  [[nodiscard]] std::size_t places() const noexcept {
    return formed_->order.size() - static_cast<std::size_t>(formed_->fillers);
  }

  [[nodiscard]] index_vector second_copies() const {
    index_vector crowded;
    // A small table by origin spares most samples a look at their mates.
    constexpr std::uint32_t table_size = 4096;
    std::vector<std::uint32_t> last_batch(table_size, UINT32_MAX);
    index_vector origins(formed_->order.size());  // In a loop of their own, these scattered reads overlap.
    for (std::uint32_t place = 0; place < origins.size(); ++place) origins[place] = origin_at(place);
    for (std::uint32_t batch = 0; batch < formed_->batches.size(); ++batch) {
      const batch_span own = formed_->batches[batch];
      for (std::uint32_t place = own.begin; place < own.begin + own.size; ++place) {
        if (std::exchange(last_batch[origins[place] % table_size], batch) != batch) continue;
        const index_span mates = batch_span{own.begin, place - own.begin}.of(origins);
        if (std::ranges::find(mates, origins[place]) != mates.end()) crowded.push_back(place);
      }
    }
    return crowded;
  }

  [[nodiscard]] bool holds(batch_span batch, std::uint32_t origin, std::uint32_t but_at) const noexcept {
    for (std::uint32_t place = batch.begin; place < batch.begin + batch.size; ++place) {
      if (place != but_at && origin_at(place) == origin) return true;
    }
    return false;
  }

  /// Buckets leave the samples nearly in order of length already, and label by label.
  void find_neighbours() {
    batch_of_.resize(places());
    for (std::uint32_t batch = 0; batch < formed_->batches.size(); ++batch) {
      const batch_span own = formed_->batches[batch];
      if (own.begin < places()) std::fill_n(batch_of_.begin() + own.begin, own.size, batch);
    }
    if (can(config_->kind, has_buckets) || !formed_->update_ends.empty()) return;
    by_length_ = sorted_by(first_indices(places()), [&](std::uint32_t place) {
      return sum_of_axes(samples_->table->row(formed_->order[place]));
    });
    turn_of_.resize(places());
    for (std::uint32_t turn = 0; turn < places(); ++turn) turn_of_[by_length_[turn]] = turn;
  }

  [[nodiscard]] bool fits(std::uint32_t number) const {
    const batch_span batch = formed_->batches[number];
    const index_span members = batch.of(formed_->order);
    if (const std::vector<double>& memory = config_->options.rank_memory; !memory.empty())
      return config_->limits->fits_rank(shape_at(*samples_->table, members), memory[number % memory.size()]);
    if (formed_->shapes.empty()) return config_->limits->fits(shape_at(*samples_->table, members));
    return shape_holding(formed_->shapes, batch.size, longest_at(*samples_->table, members)) != nullptr;
  }

  [[nodiscard]] bool may_mix(std::uint32_t place, std::uint32_t other) const {
    const auto update_of = [&](std::uint32_t at) {
      return std::ranges::upper_bound(formed_->update_ends, batch_of_[at] / config_->options.world_size);
    };
    const sample_labels& labels = config_->options.partition;
    return update_of(place) == update_of(other) &&
           (!labels || column_of(labels).codes[origin_at(place)] == column_of(labels).codes[origin_at(other)]);
  }

  /// Looks further and further afield.
  bool move_away(std::uint32_t place) {
    constexpr std::size_t most_tries = 160;
    const batch_span own = formed_->batches[batch_of_[place]];
    if (!holds(own, origin_at(place), place)) return true;
    const std::size_t turn = by_length_.empty() ? place : turn_of_[place];
    std::size_t reach = by_length_.empty() ? 2 * std::size_t{own.size} : 4;
    for (std::size_t tries = 0; tries < most_tries; ++tries, reach = std::min(reach + reach / 16 + 1, places())) {
      const std::size_t low = turn - std::min(turn, reach);
      const std::size_t drawn = low + random_.below(std::min(turn + reach, places()) - low);
      const auto other = by_length_.empty() ? static_cast<std::uint32_t>(drawn) : by_length_[drawn];
      const batch_span theirs = formed_->batches[batch_of_[other]];
      if (theirs.begin == own.begin || !may_mix(place, other)) continue;
      if (holds(theirs, origin_at(place), other) || holds(own, origin_at(other), place)) continue;
      std::swap(formed_->order[place], formed_->order[other]);
      if (fits(batch_of_[place]) && fits(batch_of_[other])) {
        for (const std::uint32_t batch : {batch_of_[place], batch_of_[other]}) retime(batch);
        return true;
      }
      std::swap(formed_->order[place], formed_->order[other]);
    }
    return false;
  }

  /// Batches that are priced at their bucket's top edge stay so.
  void retime(std::uint32_t batch) {
    if (!formed_->top_edges.empty() || !formed_->outlines.empty()) return;
    formed_->times[batch] =
        time_of_batch(*config_->limits, *samples_->table, formed_->batches[batch].of(formed_->order), formed_->shapes);
  }

  draft* formed_;
  const measured_samples* samples_;
  const settings* config_;
  random_engine random_;
  index_vector batch_of_;  ///< For each place in the draft's order.
  index_vector by_length_;
  index_vector turn_of_;
};

}  // namespace snugbatch::detail
