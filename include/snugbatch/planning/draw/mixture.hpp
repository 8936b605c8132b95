#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/members.hpp>
#include <snugbatch/planning/draw/planner_2_cycle.hpp>
#include <snugbatch/planning/draw/quotas.hpp>
#include <snugbatch/planning/draw/shares.hpp>

namespace snugbatch::detail {

/// Draws each epoch's samples from their sources. A source is gone through in cycles, which run on from epoch to epoch.
/// Where epochs share a cycle, each gets an even part of every stretch of its lengths.
class mixture {
 public:
  /// It draws only from the measured samples, and so none that are skipped.
  mixture(std::shared_ptr<const length_table> input, const measured_samples& samples, const settings& config)
      : input_{std::move(input)},
        seed_{config.options.seed},
        shuffles_{config.options.shuffle},
        as_planner_2_{config.rules().mixes_by_settings} {
    const sampler_options& options = config.options;
    const label_column* labels = options.source_labels ? &column_of(options.source_labels) : nullptr;
    sizes_.resize(labels != nullptr ? labels->names.size() : 1);
    for (std::size_t source = 0; labels != nullptr && source < sizes_.size(); ++source)
      sizes_[source].name = labels->names[source];
    const auto source_of = [&](std::uint32_t origin) { return labels != nullptr ? labels->codes[origin] : 0; };
    for (std::size_t sample = 0; sample < samples.table->size(); ++sample) {
      const std::uint32_t origin = samples.origin(sample);
      source_size& size = sizes_[source_of(origin)];
      ++size.samples;
      size.length += input_->length(origin, static_cast<int>(options.weight_axis));
    }
    // By the real lengths of all samples, so that no rounding or limit changes a cycle.
    members_ = as_planner_2_ ? source_members{samples, {}, sizes_.size(), source_of}
                             : source_members{{input_, {}, {}, {}}, samples.skipped, sizes_.size(), source_of};
    weights_ = draw_weights(sizes_, options);
    const std::int64_t total = options.epoch_samples.value_or(std::ssize(*samples.table));
    const std::vector<std::int64_t> rounded = apportion(weights_, total);
    epoch_samples_ = std::reduce(rounded.begin(), rounded.end());
    const bool carries_rounding = shuffles_ && !as_planner_2_;
    quotas_ = quotas{carries_rounding ? weights_ : std::vector<double>(rounded.begin(), rounded.end()), total};
  }

  [[nodiscard]] const std::vector<source_size>& sources() const noexcept { return sizes_; }
  [[nodiscard]] std::int64_t epoch_samples() const noexcept { return epoch_samples_; }

  [[nodiscard]] std::vector<std::string> warnings() const {
    constexpr double seldom = 0.01;
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      if (weights_[source] == 0 || quotas_.least(source) > 0 || quotas_.fraction(source) >= seldom) continue;
      return {concat("the share of the source ", quoted_label(sizes_[source].name), " comes to less than one sample ",
                     quotas_.fraction(source) > 0 ? "in 100 epochs, so it is all but" : "an epoch, so it is",
                     " never drawn; raise it, or `epoch_samples`")};
    }
    return {};
  }

  /// Ascending, with repeats.
  [[nodiscard]] index_vector draw(std::int64_t epoch) const {
    return draw(shuffles_ ? epoch : 0, quotas_.at(shuffles_ ? epoch : 0), seed_);
  }

  /// Planner 2's rest of an epoch whose proportions have changed.
  [[nodiscard]] index_vector draw_afresh(std::int64_t samples, std::uint64_t salt) const {
    return draw(0, {apportion(weights_, samples), std::vector<std::uint64_t>(sizes_.size())}, mix(seed_, salt));
  }

  /// The rest of an epoch whose proportions have changed. No sample comes again before all of its source have come as
  /// often, and the cycles say which come first. If only the data has changed, it `makes_up` what each source lacks.
  [[nodiscard]] index_vector draw_rest(std::int64_t epoch, const index_vector& times_seen,
                                       bool makes_up = false) const {
    const std::int64_t number = shuffles_ ? epoch : 0;
    const quotas::of_epoch due = quotas_.at(number);
    const std::vector<std::int64_t> counts = counts_of_rest(due.counts, times_seen, makes_up);
    index_vector times(input_->size(), 0);
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      if (counts[source] == 0) continue;
      const auto [first, begin] = start_of(source, number, due);
      index_vector in_turn;
      const auto add = [&](std::uint32_t sample) { in_turn.push_back(sample); };
      cycle{members_.of(source), seed_of(source, first, seed_)}.walk(begin, size_of(source), add);
      cycle{members_.of(source), seed_of(source, first + 1, seed_)}.walk(0, size_of(source), add);
      std::int64_t lacking = counts[source];
      for (std::uint32_t level = 0; lacking > 0; ++level) {
        for (const std::uint32_t sample : in_turn) {
          if (lacking == 0 || times_seen[sample] + times[sample] != level) continue;
          ++times[sample];
          --lacking;
        }
      }
    }
    return listed(times);
  }

  /// As many samples as a draw, and no shorter than those of any epoch, one for one.
  [[nodiscard]] index_vector longest_draw() const {
    index_vector times(input_->size(), 0);
    index_vector spare;
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      const bool varies = quotas_.fraction(source) > 0;
      const auto count = static_cast<std::uint64_t>(quotas_.least(source)) + (varies ? 1 : 0);
      if (count == 0) continue;
      index_vector members(members_.of(source).begin(), members_.of(source).end());
      std::erase(members, passed_over);
      const bool in_whole_cycles = !varies && count % members.size() == 0;
      const std::uint32_t shortest = add_longest_part(members, count, in_whole_cycles ? 0 : stray_of(count), times);
      if (varies) spare.push_back(shortest);
    }
    spare = sorted_by(spare, [&](std::uint32_t sample) { return sum_of_axes(input_->row(sample)); });
    for (const std::uint32_t sample : index_span{spare}.subspan(quotas_.spare())) --times[sample];
    return listed(times);
  }

 private:
  [[nodiscard]] std::uint64_t size_of(std::size_t source) const noexcept {
    return static_cast<std::uint64_t>(sizes_[source].samples);
  }

  [[nodiscard]] std::uint64_t seed_of(std::size_t source, std::uint64_t cycle_number, std::uint64_t seed) const {
    return mix(mix(seed, hash_of(sizes_[source].name)), cycle_number);
  }

  /// An epoch has the end of one cycle and the start of another, each within a few samples of even. Among many sources,
  /// their strays cancel out.
  [[nodiscard]] std::uint64_t stray_of(std::uint64_t count) const noexcept {
    constexpr std::size_t many_sources = 8;
    return 3 +
           (as_planner_2_ || sizes_.size() >= many_sources ? 0 : static_cast<std::uint64_t>(std::bit_width(count)) / 3);
  }

  /// The cycle that an epoch starts in, and how far into it. The cycle's number may wrap round, as it is only a seed.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> start_of(std::size_t source, std::int64_t epoch,
                                                                 const quotas::of_epoch& due) const {
    const std::uint64_t size = size_of(source);
    const auto number = static_cast<std::uint64_t>(epoch);
    const auto each = static_cast<std::uint64_t>(quotas_.least(source));
    const std::uint64_t spare = due.spare_before[source];
    const std::uint64_t beyond = number % size * each + spare % size;
    return {number / size * each + spare / size + beyond / size, beyond % size};
  }

  [[nodiscard]] index_vector draw(std::int64_t epoch, const quotas::of_epoch& due, std::uint64_t seed) const {
    index_vector times(input_->size(), 0);
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      const index_span members = members_.of(source);
      const std::uint64_t size = size_of(source);
      const auto count = static_cast<std::uint64_t>(due.counts[source]);
      if (count == 0) continue;
      const auto [first, begin] = start_of(source, epoch, due);
      const auto take = [&](std::uint64_t cycle_number, std::uint64_t from, std::uint64_t to) {
        if (from == to) return;
        const std::uint64_t own_seed = seed_of(source, cycle_number, seed);
        if (as_planner_2_) return take_from_cycle(members, {from, to, count}, random_engine{own_seed}, times);
        cycle{members, own_seed}.walk(from, to, [&](std::uint32_t sample) { ++times[sample]; });
      };
      const std::uint64_t ending = std::min((size - begin) % size, count);
      const std::uint64_t whole_cycles = (count - ending) / size;
      take(first, begin, begin + ending);
      take(first + (begin > 0 ? 1 : 0) + whole_cycles, 0, (count - ending) % size);
      for (const std::uint32_t sample : members.first(whole_cycles > 0 ? members.size() : 0)) {
        if (sample != passed_over) times[sample] += static_cast<std::uint32_t>(whole_cycles);
      }
    }
    return listed(times);
  }

  /// The rest is in the new proportions. Where it is nearly so, it is just what the epoch lacks of each source, so that
  /// the next epoch goes on from there.
  [[nodiscard]] std::vector<std::int64_t> counts_of_rest(std::vector<std::int64_t> lacking,
                                                         const index_vector& times_seen, bool makes_up) const {
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      for (const std::uint32_t sample : members_.of(source))
        lacking[source] -= sample != passed_over ? times_seen[sample] : 0;
    }
    if (makes_up) {
      for (std::int64_t& count : lacking) count = std::max<std::int64_t>(count, 0);
      return lacking;
    }
    const std::int64_t total = std::max<std::int64_t>(std::reduce(lacking.begin(), lacking.end()), 0);
    const std::vector<std::int64_t> in_proportion = apportion(weights_, total);
    std::int64_t apart = 0;
    for (std::size_t source = 0; source < sizes_.size(); ++source)
      apart += lacking[source] < 0 ? total + 1 : std::abs(lacking[source] - in_proportion[source]);
    constexpr std::int64_t nearly_one_in = 20;
    return apart <= total / nearly_one_in ? lacking : in_proportion;
  }

  std::shared_ptr<const length_table> input_;
  std::uint64_t seed_;
  bool shuffles_;
  bool as_planner_2_;
  std::vector<source_size> sizes_;
  source_members members_;
  std::vector<double> weights_;
  std::int64_t epoch_samples_ = 0;
  quotas quotas_;
};

}  // namespace snugbatch::detail
