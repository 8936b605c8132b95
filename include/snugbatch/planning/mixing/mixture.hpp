#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <snugbatch/planning/formers/former.hpp>
#include <snugbatch/planning/measure.hpp>
#include <snugbatch/planning/mixing/shares.hpp>

namespace snugbatch::detail {

/// Draws each epoch's samples from their sources. A source is gone through in cycles, which run on from epoch to epoch.
/// Where epochs share a cycle, each gets an even part of every stretch of its lengths.
class mixture {
 public:
  /// It draws only from the measured samples, and so none that are skipped.
  mixture(const length_table& input, const measured_samples& samples, const sampler_options& options)
      : input_size_{input.size()}, seed_{options.seed}, shuffles_{options.shuffle} {
    const label_column* labels = options.source_labels ? &column_of(options.source_labels) : nullptr;
    sizes_.resize(labels != nullptr ? labels->names.size() : 1);
    for (std::size_t source = 0; labels != nullptr && source < sizes_.size(); ++source)
      sizes_[source].name = labels->names[source];
    const auto source_of = [&](std::uint32_t origin) { return labels != nullptr ? labels->codes[origin] : 0; };
    for (std::size_t sample = 0; sample < samples.table->size(); ++sample) {
      const std::uint32_t origin = samples.origin(sample);
      source_size& size = sizes_[source_of(origin)];
      ++size.samples;
      size.length += input.length(origin, static_cast<int>(options.weight_axis));
    }
    starts_.push_back(0);
    for (const source_size& size : sizes_) starts_.push_back(starts_.back() + static_cast<std::size_t>(size.samples));
    members_.resize(starts_.back());
    std::vector<std::size_t> ends = starts_;
    for (const member each : roughly_longest_first(samples, source_of)) {
      prefetch(&members_[std::min(ends[each.source] + ahead, members_.size() - 1)]);
      members_[ends[each.source]++] = each.origin;
    }
    weights_ = draw_weights(sizes_, options);
    counts_ = apportion(weights_, options.epoch_samples.value_or(std::ssize(*samples.table)));
  }

  [[nodiscard]] const std::vector<source_size>& sources() const noexcept { return sizes_; }

  /// Of each source, in every epoch.
  [[nodiscard]] const std::vector<std::int64_t>& counts() const noexcept { return counts_; }
  [[nodiscard]] std::int64_t epoch_samples() const noexcept { return std::reduce(counts_.begin(), counts_.end()); }

  [[nodiscard]] std::vector<std::string> warnings() const {
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      if (counts_[source] > 0 || weights_[source] == 0) continue;
      return {concat("the share of the source ", quoted_label(sizes_[source].name),
                     " comes to less than one sample an epoch, so it is never drawn; raise it, or `epoch_samples`")};
    }
    return {};
  }

  /// Ascending, with repeats.
  [[nodiscard]] index_vector draw(std::int64_t epoch) const { return draw(shuffles_ ? epoch : 0, counts_, seed_); }

  /// For the rest of an epoch whose proportions have changed.
  [[nodiscard]] index_vector draw_afresh(std::int64_t samples, std::uint64_t salt) const {
    return draw(0, apportion(weights_, samples), mix(seed_, salt));
  }

  /// As many samples as a draw, and of each source no shorter than those of any epoch, one for one.
  [[nodiscard]] index_vector longest_draw() const {
    index_vector times(input_size_, 0);
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      const index_span members = members_of(source);
      const auto count = static_cast<std::uint64_t>(counts_[source]);
      if (count == 0) continue;
      // An epoch has the end of one cycle and the start of another, each within a sample or two of even.
      const std::uint64_t stray = count % members.size() == 0 ? 0 : 3;
      const std::uint64_t most_each = count / members.size() + (stray == 0 ? 0 : 2);
      std::uint64_t taken = 0;
      // The even share so far is place x count / size, rounded up. A running remainder spares a division at each place.
      const std::uint64_t whole = count / members.size();
      const std::uint64_t part = count % members.size();
      std::uint64_t even = 0;
      std::uint64_t remainder = members.size() - 1;
      for (std::uint64_t place = 1; taken < count; ++place) {
        remainder += part;
        const std::uint64_t carry = remainder >= members.size() ? 1 : 0;
        remainder -= carry * members.size();
        even += whole + carry;
        const std::uint64_t wanted = std::min(std::min(even + stray, place * most_each), count);
        prefetch(&times[members[std::min<std::size_t>(place + ahead, members.size() - 1)]]);
        times[members[place - 1]] = static_cast<std::uint32_t>(wanted - std::exchange(taken, wanted));
      }
    }
    return listed(times);
  }

 private:
  /// How many places before its use scattered memory is asked for.
  static constexpr std::size_t ahead = 32;

  struct member {
    std::uint32_t origin;
    std::uint32_t source;
  };

  [[nodiscard]] index_span members_of(std::size_t source) const noexcept {
    return index_span{members_}.subspan(starts_[source], starts_[source + 1] - starts_[source]);
  }

  /// To within a percent, in one pass. Each carries its source, since looking that up later would miss the cache.
  template <class SourceOf>
  [[nodiscard]] static unfilled_vector<member> roughly_longest_first(const measured_samples& samples,
                                                                     const SourceOf& source_of) {
    const length_table& table = *samples.table;
    const auto member_at = [&](std::size_t sample) {
      return member{samples.origin(sample), source_of(samples.origin(sample))};
    };
    unfilled_vector<member> sorted(table.size());
    constexpr std::size_t few_enough_to_sort = 1U << 18U;
    if (table.size() <= few_enough_to_sort) {
      std::ranges::transform(longest_first(table), sorted.begin(), member_at);
      return sorted;
    }
    constexpr unsigned dropped_bits = 45;
    constexpr std::size_t levels = 2048;
    const std::uint64_t top = bits_of(sum_of_axes(table.longest())) >> dropped_bits;
    const auto level_of = [&](std::size_t sample) {
      const double length = table.axes() == 1 ? table.length(sample) : sum_of_axes(table.row(sample));
      return std::min<std::uint64_t>(top - (bits_of(length) >> dropped_bits), levels - 1);
    };
    index_vector next(levels + 1, 0);
    for (std::size_t sample = 0; sample < sorted.size(); ++sample) ++next[level_of(sample) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (std::size_t sample = 0; sample < sorted.size(); ++sample) {
      const std::size_t place = next[level_of(sample)]++;
      prefetch(&sorted[std::min(place + ahead, sorted.size() - 1)]);
      sorted[place] = member_at(sample);
    }
    return sorted;
  }

  [[nodiscard]] static index_vector listed(const index_vector& times) {
    // A few are always written and the spare ones overwritten, since a branch on each count would often be missed.
    constexpr std::uint32_t always = 4;
    const std::size_t total = std::reduce(times.begin(), times.end(), std::size_t{0});
    index_vector drawn(total + always);
    auto next = drawn.begin();
    for (std::uint32_t sample = 0; sample < times.size(); ++sample) {
      const std::uint32_t copies = times[sample];
      std::fill_n(next, always, sample);
      if (copies > always) std::fill_n(next, copies, sample);
      next += copies;
    }
    drawn.resize(total);
    return drawn;
  }

  [[nodiscard]] index_vector draw(std::int64_t epoch, const std::vector<std::int64_t>& counts,
                                  std::uint64_t seed) const {
    index_vector times(input_size_, 0);
    for (std::size_t source = 0; source < sizes_.size(); ++source) {
      const index_span members = members_of(source);
      const std::uint64_t size = members.size();
      const auto count = static_cast<std::uint64_t>(counts[source]);
      if (count == 0) continue;
      // The epoch starts `begin` samples into a cycle. The cycle's number may wrap round, as it is only a seed.
      const auto number = static_cast<std::uint64_t>(epoch);
      const std::uint64_t begin = number % size * count % size;
      const std::uint64_t cycle = number / size * count + number % size * count / size;
      const auto take = [&](std::uint64_t later, std::uint64_t from, std::uint64_t to) {
        const random_engine random{mix(mix(seed, hash_of(sizes_[source].name)), cycle + later)};
        if (from < to) take_from_cycle(members, {from, to, count}, random, times);
      };
      const std::uint64_t ending = std::min((size - begin) % size, count);
      const std::uint64_t whole_cycles = (count - ending) / size;
      take(0, begin, begin + ending);
      take((begin > 0 ? 1 : 0) + whole_cycles, 0, (count - ending) % size);
      for (const std::uint32_t sample : members.first(whole_cycles > 0 ? size : 0)) {
        times[sample] += static_cast<std::uint32_t>(whole_cycles);
      }
    }
    return listed(times);
  }

  /// One epoch's part of a cycle, where every epoch takes `each` samples.
  struct cycle_part {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t each = 0;
  };

  /// Chooses `count` of the samples, spread evenly at random, and returns either those or the others.
  [[nodiscard]] static index_vector even_part(index_span samples, std::uint64_t count, random_engine random,
                                              bool wants_chosen) {
    if (count == samples.size()) return wants_chosen ? index_vector(samples.begin(), samples.end()) : index_vector{};
    // One is picked from each stretch. The picks stand for the others where those are fewer.
    const bool picks_chosen = 2 * count <= samples.size();
    const std::uint64_t stretches = picks_chosen ? count : samples.size() - count;
    const std::uint8_t wants_picks = picks_chosen == wants_chosen ? 1 : 0;
    std::vector<std::uint8_t> wanted(samples.size(), 1 - wants_picks);
    for (std::uint64_t stretch = 1, begin = 0; stretch <= stretches; ++stretch) {
      const std::uint64_t end = stretch * samples.size() / stretches;
      wanted[begin + random.below(end - begin)] = wants_picks;
      begin = end;
    }
    index_vector part(samples.size());
    std::size_t size = 0;
    for (std::size_t at = 0; at < samples.size(); size += wanted[at++]) part[size] = samples[at];
    part.resize(size);
    return part;
  }

  /// A cycle has a head, for the epoch that began in the cycle before; then whole epochs, which take its samples in
  /// turn; and a tail. Every epoch that shares the cycle walks it alike, and keeps its own part.
  static void take_from_cycle(index_span members, const cycle_part& part, random_engine random, index_vector& times) {
    const std::uint64_t head = (part.from > 0 ? part.from : part.to) % part.each;
    const std::uint64_t epochs = part.each < members.size() ? (members.size() - head) / part.each : 0;
    const std::uint64_t first_size = epochs > 0 ? head : part.from > 0 ? part.from : part.to;
    const std::uint64_t ends = members.size() - epochs * part.each;
    const bool is_whole_epoch = epochs > 0 && part.to - part.from == part.each;
    const random_engine for_ends{random.next()};
    const random_engine for_head{random.next()};
    index_vector own = even_part(members, ends, for_ends, !is_whole_epoch);
    if (is_whole_epoch) {
      for (std::uint64_t turn = 0; turn < part.each; ++turn)
        own[turn] = own[turn * epochs + (part.from / part.each + random.below(epochs)) % epochs];
      own.resize(part.each);
    } else {
      own = even_part(own, first_size, for_head, part.from == 0);
    }
    for (std::size_t at = 0; at < own.size(); ++at) {
      prefetch(&times[own[std::min(at + ahead, own.size() - 1)]]);
      ++times[own[at]];
    }
  }

  std::size_t input_size_;
  std::uint64_t seed_;
  bool shuffles_;
  std::vector<source_size> sizes_;
  index_vector members_;  ///< Source by source, each longest first.
  std::vector<std::size_t> starts_;
  std::vector<double> weights_;
  std::vector<std::int64_t> counts_;
};

}  // namespace snugbatch::detail
