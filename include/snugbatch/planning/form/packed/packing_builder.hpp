#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/packed/dealer.hpp>
#include <snugbatch/planning/form/packed/kin_separator.hpp>
#include <snugbatch/planning/form/packed/packing_items.hpp>
#include <snugbatch/planning/form/packed/vector_packer.hpp>
#include <snugbatch/planning/form/request.hpp>

namespace snugbatch::detail {

/// Packs whole samples under one summed limit, and perhaps a count.
class packing_builder final : public batch_builder {
 public:
  /// If it `deals`, every batch is a fair sample of the lengths, wherever that takes no more batches.
  packing_builder(const form_request& request, packing_items items, bool deals)
      : table_{request.samples.table},
        limits_{request.config.limits.get()},
        samples_{std::move(items.samples)},
        deals_{deals},
        costs_{std::move(items.costs)},
        rules_{items.rules} {}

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
    std::optional<packing> found =
        deals_ ? deal_or_pack(items.costs, rules_, bins, seed) : pack_tightly(items.costs, rules_, bins, seed);
    if (!found) return std::nullopt;
    return draft_of(std::move(*found), std::move(items.samples), items.costs, seed);
  }

  /// For a packing of all the samples that was found in some other way.
  [[nodiscard]] draft draft_of(packing packed, std::uint64_t seed) const {
    return draft_of(std::move(packed), samples_, costs_, seed);
  }

  [[nodiscard]] std::span<const double> costs() const noexcept { return costs_; }

 private:
  struct pool {
    index_vector samples;
    unfilled_vector<double> costs;
  };

  [[nodiscard]] draft draft_of(packing packed, index_vector samples, std::span<const double> costs,
                               std::uint64_t seed) const {
    random_engine random{mix(seed, 1)};
    for (auto first = costs.begin(); first != costs.end();) {  // The packer cannot tell equal samples apart.
      const auto last = std::find_if(first, costs.end(), [&](double cost) { return cost != *first; });
      shuffle(std::span{samples.data() + (first - costs.begin()), static_cast<std::size_t>(last - first)}, random);
      first = last;
    }
    draft formed;
    formed.order = std::move(packed.items);
    formed.batches = std::move(packed.bins);
    formed.times = std::move(packed.loads);
    for (std::uint32_t& item : formed.order) item = samples[item];
    for (std::size_t i = 0; i < formed.batches.size(); ++i) {
      const batch_span batch = formed.batches[i];
      shuffle(std::span{formed.order.data() + batch.begin, batch.size}, random);
      if (limits_->time_kind() != term_kind::total)
        formed.times[i] = time_of_batch(*limits_, *table_, batch.of(formed.order), {});
    }
    return formed;
  }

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

[[nodiscard]] inline std::unique_ptr<const batch_builder> packs_singly(const form_request& request, bool deals) {
  packing_items items{*request.samples.table, *request.config.limits};
  if (items.few_fit()) items.choose_order();
  return std::make_unique<const packing_builder>(request, std::move(items), deals);
}

[[nodiscard]] inline bool has_one_budget(const form_request& request) {
  return request.samples.table->axes() == 1 && summed_limits{*request.config.limits}.budgets() <= 1;
}

[[nodiscard]] inline bool keeps_kin_apart(const form_request& request) {
  return request.config.options.keep_apart || request.settled.holds_copies_back;
}

[[nodiscard]] inline builder_choice form_planner_1_rows(const form_request& request) {
  return {packs_singly(request, false)};
}

[[nodiscard]] inline builder_choice form_fair_rows(const form_request& request) {
  std::unique_ptr<const batch_builder> packs;
  if (has_one_budget(request)) {
    packs = packs_singly(request, true);
  } else {
    packs = std::make_unique<const vector_builder>(request.samples.table, *request.config.limits,
                                                   !request.config.rules().searches_unbounded);
  }
  if (keeps_kin_apart(request)) return {std::make_unique<const kin_separator>(std::move(packs), request)};
  return {std::move(packs)};
}

}  // namespace snugbatch::detail
