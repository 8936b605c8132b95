#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/packed/dealer.hpp>
#include <snugbatch/planning/form/packed/kin_separator.hpp>
#include <snugbatch/planning/form/packed/vector_packer.hpp>
#include <snugbatch/planning/form/request.hpp>

namespace snugbatch::detail {

/// Packs whole samples under one summed limit, and perhaps a count.
class packing_builder final : public batch_builder {
 public:
  /// If it `deals`, every batch is a fair sample of the lengths, wherever that takes no more batches.
  packing_builder(std::shared_ptr<const length_table> table, const limit_set& limits, bool deals)
      : table_{std::move(table)}, limits_{&limits}, samples_{longest_first(*table_)}, deals_{deals} {
    rules_.most_items = table_->size();
    for (const limit_term& limit : limits.limits()) {
      if (limit.kind == term_kind::count) {
        rules_.most_items = static_cast<std::size_t>(std::min(static_cast<double>(rules_.most_items), limit.budget));
        continue;
      }
      rules_.room = product(limit.budget, 1 + slack / 2);  // The other half covers sums that round another way.
      costs_.resize(samples_.size());
      for (std::size_t i = 0; i < costs_.size(); ++i) {
        costs_[i] =
            std::min(effective_length(limit.options, table_->length(samples_[i])), std::numeric_limits<double>::max());
      }
    }
    // Dearest first can only help where a bin holds few of the dearer items. It is less random, so it has to be
    // clearly better.
    constexpr double few_items = 8;
    constexpr std::size_t gain_per_thousand = 3;
    const std::size_t upper_quartile = costs_.size() / 4;
    if (costs_.empty() || costs_[upper_quartile] * few_items < rules_.room) return;
    const auto bins = [&](bool decreasing) {
      return packer{costs_, {rules_.room, rules_.most_items, decreasing}, 0}.pack(0).bins.size();
    };
    rules_.decreasing = bins(true) * (1000 + gain_per_thousand) < bins(false) * 1000;
  }

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    const pool items = pool_without(left_out);
    const packing packed = packer{items.costs, rules_, seed}.pack(0);
    if (packed.bins.empty()) return {};
    const batch_span last = packed.bins.back();
    const bool full = last.size == rules_.most_items || packed.loads.back() + items.costs.back() > rules_.room;
    return {std::ssize(packed.bins), last.size, full};
  }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    pool items = pool_without(left_out);
    const auto bins = static_cast<std::size_t>(target);
    std::optional<packing> found = deals_ ? dealer{items.costs, rules_, bins, seed}.pack() : std::nullopt;
    if (!found) found = pack_tightly(items.costs, rules_, bins, seed);
    if (!found) return std::nullopt;
    packing& packed = *found;

    random_engine random{mix(seed, 1)};
    for (auto first = items.costs.begin();
         first != items.costs.end();) {  // The packer cannot tell equal samples apart.
      const auto last = std::find_if(first, items.costs.end(), [&](double cost) { return cost != *first; });
      shuffle(std::span{items.samples.data() + (first - items.costs.begin()), static_cast<std::size_t>(last - first)},
              random);
      first = last;
    }
    draft formed;
    formed.order = std::move(packed.items);
    formed.batches = std::move(packed.bins);
    formed.times = std::move(packed.loads);
    for (std::uint32_t& item : formed.order) item = items.samples[item];
    for (std::size_t i = 0; i < formed.batches.size(); ++i) {
      const batch_span batch = formed.batches[i];
      shuffle(std::span{formed.order.data() + batch.begin, batch.size}, random);
      if (limits_->time_kind() != term_kind::total)
        formed.times[i] = time_of_batch(*limits_, *table_, batch.of(formed.order), {});
    }
    return formed;
  }

 private:
  struct pool {
    index_vector samples;
    unfilled_vector<double> costs;
  };

  [[nodiscard]] pool pool_without(index_span left_out) const {
    pool items{samples_, costs_};
    leave_out(items.samples, left_out);
    for (std::size_t kept = 0, i = 0; !left_out.empty() && kept < items.samples.size(); ++i) {
      if (samples_[i] == items.samples[kept]) items.costs[kept++] = costs_[i];
    }
    items.costs.resize(items.samples.size());
    return items;
  }

  std::shared_ptr<const length_table> table_;
  const limit_set* limits_;
  index_vector samples_;  ///< Dearest first.
  bool deals_;
  unfilled_vector<double> costs_;
  bin_rules rules_;
};

/// Packs whole samples under several summed limits, or under one that is on one of several axes.
class vector_builder final : public batch_builder {
 public:
  vector_builder(std::shared_ptr<const length_table> table, const limit_set& limits, bool in_parts)
      : table_{std::move(table)}, limits_{&limits}, summed_{limits}, in_parts_{in_parts} {}

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    const draft formed = packed(seed, left_out);
    if (formed.batches.empty()) return {};
    const index_span last = formed.batches.back().of(formed.order);
    batch_shape grown = shape_at(*table_, last);
    grown.add(table_->row(last.back()));
    return {std::ssize(formed.batches), std::ssize(last), !limits_->fits(grown)};
  }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    draft formed = packed(seed, left_out);
    return std::ssize(formed.batches) <= target ? std::optional{std::move(formed)} : std::nullopt;
  }

 private:
  [[nodiscard]] draft packed(std::uint64_t seed, index_span left_out) const {
    index_vector samples = first_indices(table_->size());
    leave_out(samples, left_out);
    std::vector<loads> items;
    items.reserve(samples.size());
    for (const std::uint32_t sample : samples) items.push_back(summed_.of(table_->row(sample)));
    draft formed;
    for (index_vector& bin : in_parts_ ? pack_in_parts(items, summed_.most_items(), seed)
                                       : vector_packer{items, summed_.most_items(), seed}.pack()) {
      for (std::uint32_t& item : bin) formed.order.push_back(item = samples[item]);
      formed.add(std::ssize(bin), time_of_batch(*limits_, *table_, bin, {}));
    }
    return formed;
  }

  std::shared_ptr<const length_table> table_;
  const limit_set* limits_;
  summed_limits summed_;
  bool in_parts_;
};

[[nodiscard]] inline builder_choice form_planner_1_rows(const form_request& request) {
  return {std::make_unique<const packing_builder>(request.samples.table, *request.config.limits, false)};
}

[[nodiscard]] inline builder_choice form_fair_rows(const form_request& request) {
  const limit_set& limits = *request.config.limits;
  std::unique_ptr<const batch_builder> packs;
  if (request.samples.table->axes() > 1 || summed_limits{limits}.budgets() > 1) {
    packs = std::make_unique<const vector_builder>(request.samples.table, limits,
                                                   !request.config.rules().searches_unbounded);
  } else {
    packs = std::make_unique<const packing_builder>(request.samples.table, limits, true);
  }
  if (request.config.options.keep_apart || request.settled.holds_copies_back)
    return {std::make_unique<const kin_separator>(std::move(packs), request)};
  return {std::move(packs)};
}

}  // namespace snugbatch::detail
