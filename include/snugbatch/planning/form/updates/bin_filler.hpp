#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>
#include <snugbatch/planning/form/packed/vector_packer.hpp>
#include <snugbatch/planning/form/updates/first_fit.hpp>
#include <snugbatch/planning/level/sample_mover.hpp>
#include <snugbatch/planning/settings.hpp>
#include <snugbatch/planning/time_model.hpp>

namespace snugbatch::detail {

/// Puts some of the samples of one update into a given number of micro-batches.
class bin_filler {
 public:
  bin_filler(const length_table& table, const settings& config)
      : table_{&table},
        limits_{config.limits.get()},
        summed_{*limits_},
        adds_up_{limits_->only_summed() && summed_.budgets() <= max_axes},
        clock_{config.clock(likely_times_of(table))} {
    for (std::size_t sample = 0; sample < table.size(); ++sample) {
      const sample_lengths own = table.row(sample);
      items_.push_back({clock_.of(batch_shape::uniform(1, own)),
                        adds_up_ ? summed_.of(own) : loads{{limits_->load(batch_shape::uniform(1, own))}}});
    }
  }

  [[nodiscard]] const std::vector<split_item>& items() const noexcept { return items_; }
  [[nodiscard]] std::size_t most_items() const noexcept { return summed_.most_items(); }

  /// Whether a batch's cost is the sum of its samples'. If not, samples of similar length go together.
  [[nodiscard]] bool adds_up() const noexcept { return adds_up_; }

  /// No way of filling takes fewer bins.
  [[nodiscard]] std::size_t fewest(index_span samples) const {
    if (!adds_up_) return cut(by_length(samples), largest_time).size();
    loads total;
    std::size_t over_half = 0;
    std::size_t alone = 0;
    for (const std::uint32_t sample : samples) {
      const loads& own = items_[sample].load;
      alone += own.fit() ? 0U : 1U;
      if (own.fit()) total = total + own;
      over_half += own.shares[0] > 0.5 + slack ? 1U : 0U;
    }
    const auto by_load = alone + static_cast<std::size_t>(std::ceil(product(total.highest(), 1 - slack)));
    return std::max({by_load, over_half, (samples.size() + most_items() - 1) / most_items()});
  }

  /// Exactly `count` bins, of which some are empty only if the samples are too few; or nothing if no way is found.
  [[nodiscard]] std::optional<std::vector<split_bin>> fill(index_span samples, std::size_t count) const {
    std::optional<std::vector<split_bin>> bins =
        adds_up_ ? deal(samples, count, false) : cut_level(by_length(samples), count);
    if (!bins && adds_up_) bins = deal(samples, count, true);
    if (!bins && adds_up_) bins = pack(samples, count);
    if (bins) spread(*bins, count);
    return bins;
  }

 private:
  static constexpr double largest_time = 1e300;

  [[nodiscard]] static likely_times likely_times_of(const length_table& table) {
    std::vector<double> lengths;
    for (std::size_t sample = 0; sample < table.size(); ++sample) lengths.push_back(sum_of_axes(table.row(sample)));
    return likely_times::of(lengths);
  }

  [[nodiscard]] index_vector by_length(index_span samples) const {
    return sorted_by(samples, [&](std::uint32_t sample) { return sum_of_axes(table_->row(sample)); });
  }

  /// Slowest first, each to the bin with the least time that has room; or by their loads, which fits more often.
  [[nodiscard]] std::optional<std::vector<split_bin>> deal(index_span samples, std::size_t count, bool by_load) const {
    std::vector<split_bin> bins(count);
    const auto size_of = [&](const auto& some) { return by_load ? some.load.highest() : some.time; };
    largest_queue emptiest;
    for (std::size_t at = 0; at < count; ++at) emptiest.push(1, at);
    std::vector<std::pair<double, std::size_t>> passed;
    for (const std::uint32_t sample : sorted_by(samples, [&](std::uint32_t one) { return size_of(items_[one]); })) {
      const auto has_room = [&](const split_bin& bin) {
        return bin.members.empty() || (bin.load + items_[sample].load).fit();
      };
      while (!emptiest.empty() && !has_room(bins[emptiest.top()])) passed.push_back(emptiest.pop());
      if (emptiest.empty()) return std::nullopt;
      const std::size_t at = emptiest.pop().second;
      bins[at].add(sample, items_[sample]);
      if (bins[at].members.size() < most_items() && bins[at].load.fit()) emptiest.push(-size_of(bins[at]), at);
      for (const auto& [key, full] : std::exchange(passed, {})) emptiest.push(key, full);
    }
    return bins;
  }

  /// As tightly as may be. The search for a count asks about the same samples again, so their packings are kept.
  [[nodiscard]] std::optional<std::vector<split_bin>> pack(index_span samples, std::size_t count) const {
    constexpr std::size_t tries = 4;
    if (!std::ranges::equal(samples, packed_samples_)) {
      packed_samples_.assign(samples.begin(), samples.end());
      packings_.clear();
    }
    for (std::size_t turn = 0; turn < tries; ++turn) {
      if (turn == packings_.size())
        packings_.push_back(turn == 0 ? pack_largest_first(samples) : pack_at_random(samples, turn - 1));
      if (packings_[turn].size() <= count) return packings_[turn];
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<split_bin> pack_largest_first(index_span samples) const {
    std::vector<split_bin> bins;
    first_fit room{samples.size()};
    for (const std::uint32_t sample :
         sorted_by(samples, [&](std::uint32_t one) { return items_[one].load.highest(); })) {
      const std::size_t at = std::min(room.find(items_[sample].load), bins.size());
      split_bin& bin = at < bins.size() ? bins[at] : bins.emplace_back();
      bin.add(sample, items_[sample]);
      bin.members.size() < most_items() ? room.set(at, bin.load) : room.close(at);
    }
    return bins;
  }

  [[nodiscard]] std::vector<split_bin> pack_at_random(index_span samples, std::uint64_t seed) const {
    std::vector<loads> own;
    for (const std::uint32_t sample : samples) own.push_back(items_[sample].load);
    std::vector<split_bin> bins;
    for (const index_vector& packed : vector_packer{own, most_items(), seed}.pack()) {
      split_bin& bin = bins.emplace_back();
      for (const std::uint32_t item : packed) bin.add(samples[item], items_[samples[item]]);
    }
    return bins;
  }

  [[nodiscard]] split_bin bin_of(index_span samples) const {
    split_bin bin;
    for (const std::uint32_t sample : samples) bin.add(sample, items_[sample]);
    if (!adds_up_) bin.time = clock_.of(shape_at(*table_, samples));
    return bin;
  }

  /// From the longest down, each batch as large as fits and takes no longer than `most`.
  [[nodiscard]] std::vector<index_span> cut(index_span rest, double most) const {
    std::vector<index_span> batches;
    for (std::size_t size = 1; !rest.empty(); rest = rest.subspan(size)) {
      size = last_allowed(size, [&](std::size_t tried) {
        if (tried > rest.size()) return true;
        const batch_shape shape =
            limits_->only_padded() && !clock_.is_stated()
                ? batch_shape::uniform(static_cast<std::int64_t>(tried), longest_at(*table_, rest.first(tried)))
                : shape_at(*table_, rest.first(tried));
        return !limits_->fits(shape) || clock_.of(shape) > most;
      });
      batches.push_back(rest.first(size));
    }
    return batches;
  }

  /// With the least time for a batch that keeps to `count`.
  [[nodiscard]] std::optional<std::vector<split_bin>> cut_level(const index_vector& sorted, std::size_t count) const {
    constexpr int halvings = 14;
    std::vector<index_span> best = cut(sorted, largest_time);
    if (best.size() > count) return std::nullopt;
    double low = 0;
    double high = 0;
    for (const index_span batch : best) high = std::max(high, bin_of(batch).time);
    for (int halving = 0; halving < halvings; ++halving) {
      const double middle = (low + high) / 2;
      std::vector<index_span> tried = cut(sorted, middle);
      const bool within = tried.size() <= count;
      (within ? high : low) = middle;
      if (within) best = std::move(tried);
    }
    std::vector<split_bin> bins;
    for (const index_span batch : best) bins.push_back(bin_of(batch));
    return bins;
  }

  /// Halves the slowest bins until there are `count`.
  void spread(std::vector<split_bin>& bins, std::size_t count) const {
    std::erase_if(bins, [](const split_bin& bin) { return bin.members.empty(); });
    largest_queue slowest;
    const auto offer = [&](std::size_t at) {
      if (bins[at].members.size() > 1) slowest.push(bins[at].time, at);
    };
    for (std::size_t at = 0; at < bins.size() && bins.size() < count; ++at) offer(at);
    while (bins.size() < count && !slowest.empty()) {
      const std::size_t at = slowest.pop().second;
      const index_vector members = std::move(bins[at].members);
      bins[at] = bin_of(index_span{members}.first(members.size() / 2));
      bins.push_back(bin_of(index_span{members}.subspan(members.size() / 2)));
      offer(at);
      offer(bins.size() - 1);
    }
    bins.resize(count);
  }

  const length_table* table_;
  const limit_set* limits_;
  summed_limits summed_;
  bool adds_up_;
  time_model clock_;
  std::vector<split_item> items_;
  mutable index_vector packed_samples_;
  mutable std::vector<std::vector<split_bin>> packings_;
};

}  // namespace snugbatch::detail
