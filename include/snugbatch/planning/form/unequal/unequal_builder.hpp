#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/min_count.hpp>
#include <snugbatch/planning/form/partition.hpp>
#include <snugbatch/planning/form/unequal/short_batches.hpp>
#include <snugbatch/planning/form/unequal/whole_steps.hpp>

// `rank_memory` and `rank_speed`: a batch is cut for the rank that gets it, so batches are formed in whole steps.
namespace snugbatch::detail {

/// The dearest first. Neighbours that are nearly as dear come in random order, which varies the rows.
[[nodiscard]] inline index_vector packing_order(index_span samples, const cutting_terms& terms, std::uint64_t seed) {
  constexpr double alike = 0.995;
  const auto load_of = [&](std::uint32_t sample) { return terms.needs[sample].load; };
  index_vector order = sorted_by(samples, load_of);
  random_engine random{seed};
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    const double lowest = product(load_of(*first), alike);
    last = std::partition_point(first, order.end(), [&](std::uint32_t sample) { return load_of(sample) >= lowest; });
    shuffle(std::span{first, last}, random);
  }
  return order;
}

class unequal_builder final : public batch_builder {
 public:
  explicit unequal_builder(const form_request& request)
      : config_{&request.config},
        ranks_{rank_table::of(options())},
        terms_{*request.samples.table, request.config, !can(request.config.kind, pads)},
        more_input_follows_{request.more_input_follows} {
    if (keeps_kin_apart(request)) terms_.kin = kin_of(request.samples, options().keep_apart);
    std::vector<index_vector> labels{first_indices(terms_.table->size())};
    if (options().partition) labels = members_by_label(request.samples, options().partition);
    for (index_vector& members : labels) {
      if (!members.empty()) add_part(std::move(members), request);
    }
  }

  /// Null unless all the samples share their buckets.
  [[nodiscard]] std::shared_ptr<const grouping> groups() const {
    return parts_.size() == 1 && !options().partition ? parts_.front().groups : nullptr;
  }

  /// How many of the newest samples it takes to fill a batch of the smallest rank. A stream may end at any time, and
  /// its last step needs one.
  [[nodiscard]] std::size_t samples_for_smallest_rank() const {
    const double memory = std::ranges::min(ranks_.memory);
    std::size_t looked_at = 0;
    for (std::size_t found = 0; found < terms_.least && looked_at < terms_.needs.size();)
      found += terms_.needs[terms_.needs.size() - ++looked_at].load <= memory ? 1U : 0U;
    return looked_at;
  }

  /// Makes steps so many times as long as level ones, so that there are fewer.
  void stretch_steps(double scale) noexcept { scale_ = scale; }

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    step_cutter cutter{terms_, ranks_, arranged(seed, left_out), seed};
    const std::vector<cut_step> steps = cutter.cut_rest(scale_);
    if (steps.empty()) return {};
    batch_count found{static_cast<std::int64_t>(steps.size() * ranks_.size()), 0, false};
    bool has_all_ranks = true;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      index_vector grown = steps.back().batches[rank].places;
      found.last_size += std::ssize(grown);
      has_all_ranks = has_all_ranks && grown.size() >= terms_.least;
      if (grown.empty()) continue;
      grown.insert(grown.end(), terms_.multiple - grown.size() % terms_.multiple, std::uint32_t{grown.back()});
      for (std::uint32_t& place : grown) place = cutter.pool().sample(place);
      found.last_is_full |= !terms_.limits->fits_rank(shape_at(*terms_.table, grown), ranks_.memory[rank]);
    }
    if (parts_.size() > 1) found.last_size = 0;  // Each label has a remainder of its own, so none is worth chasing.
    found.last_is_full = found.last_is_full && has_all_ranks && found.last_size % options().size_multiple == 0;
    return found;
  }

  /// Exactly `target` batches, but for those that a ragged last step lacks. A stream's buffer may take fewer.
  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    auto wanted = static_cast<std::size_t>(target) / ranks_.size();
    step_cutter cutter{terms_, ranks_, arranged(seed, left_out), seed};
    std::vector<cut_step> steps = cutter.cut_rest(scale_, wanted);
    if (steps.size() > wanted) return std::nullopt;
    if (steps.empty()) return draft{};
    const auto accumulate = static_cast<std::size_t>(options().accumulate);
    if (more_input_follows_) wanted = (steps.size() + accumulate - 1) / accumulate * accumulate;
    spread_last_steps(steps, wanted, cutter, scale_);
    halve_steps(steps, wanted, terms_.least_size());
    std::ranges::stable_sort(steps, {}, &cut_step::section);
    return draft_of(steps, cutter);
  }

 private:
  struct part {
    index_vector members;
    std::shared_ptr<const grouping> groups{};  ///< Without them, padded samples are taken as `members` has them.
  };

  [[nodiscard]] const sampler_options& options() const noexcept { return config_->options; }
  [[nodiscard]] bool by_step() const noexcept { return options().partition_by == partition_unit::step; }

  void add_part(index_vector members, const form_request& request) {
    part& added = parts_.emplace_back(part{std::move(members)});
    if (terms_.packs) return;
    const measured_samples own = part_of(request.samples, added.members);
    if (!options().shuffle && own.table->axes() == 1) {
      added.members = sorted_by(added.members, [&](std::uint32_t sample) { return terms_.table->length(sample); });
      return;
    }
    bucket_request buckets = form_request{request.input, own, request.config, request.settled}.buckets();
    if (!options().shuffle) buckets.goal = {1, std::nullopt};
    added.groups = std::make_shared<const grouping>(choose_buckets(buckets, ranks_.usual_scale()));
  }

  [[nodiscard]] cutting_order arranged(std::uint64_t seed, index_span left_out) const {
    std::vector<bool> is_left_out(terms_.table->size());
    for (const std::uint32_t sample : left_out) is_left_out[sample] = true;
    cutting_order order{.samples = {}, .sections = {}, .section_each_step = by_step()};
    for (const part& each : parts_) {
      const std::uint64_t own_seed = mix(seed, order.sections.size());
      index_vector own = terms_.packs ? packing_order(each.members, terms_, own_seed) : each.members;
      if (each.groups) {
        own = shuffled_in_buckets(*each.groups, own_seed);
        for (std::uint32_t& sample : own) sample = each.members[sample];
      }
      std::erase_if(own, [&](std::uint32_t sample) { return is_left_out[sample]; });
      order_section section{order.samples.size(), order.samples.size() + own.size()};
      if (config_->limits->most_time()) stratify(own, section);
      order.samples.insert(order.samples.end(), own.begin(), own.end());
      order.sections.push_back(section);
    }
    return order;
  }

  /// Gives each stratum of the ranks as much of the work as its speed is. Every other one starts from its short end, so
  /// that the long end of one meets the short end of the next.
  void stratify(index_vector& samples, order_section& section) const {
    const rank_strata strata{ranks_.size()};
    const index_vector best_first = ranks_.best_first();
    double total = 0;
    for (const std::uint32_t sample : samples) total = opaque(total + terms_.needs[sample].time);
    const double for_each_speed = total / ranks_.total_speed();
    double owed = 0;
    auto next = samples.begin();
    for (std::size_t stratum = 0; stratum < strata.size(); ++stratum) {
      for (const std::uint32_t rank :
           std::span{best_first}.subspan(strata.first_rank(stratum), strata.ranks_of(stratum)))
        owed += product(for_each_speed, ranks_.speed[rank]);
      const auto first = next;
      for (; next != samples.end() && owed > 0; ++next) owed -= terms_.needs[*next].time;
      section.homes.at(stratum) = section.begin + static_cast<std::size_t>(first - samples.begin());
      if (stratum % 2 == 1) std::reverse(first, next);
    }
  }

  /// Gives every rank a batch if the samples allow, and returns the batches. A ragged last step lacks some.
  [[nodiscard]] std::vector<index_vector*> seated(std::span<cut_step> steps, const step_cutter& cutter) const {
    const sample_pool& pool = cutter.pool();
    if (terms_.packs && !terms_.clock.is_stated()) match_rows(steps, terms_, pool);
    std::vector<index_vector*> batches = batches_in(steps);
    const bool ends_ragged = options().tail == tail_policy::uneven && !more_input_follows_;
    const std::size_t needed = std::min(batches.size(), ends_ragged ? pool.size() : SIZE_MAX);
    if (terms_.least == 1) {
      seat_empty_ranks(batches, needed, ranks_, pool);
    } else if (!short_batch_mender{batches, terms_, ranks_, cutter}.mend()) {
      throw too_few_samples{pool.size(), options()};
    }
    if (needed + ranks_.size() <= batches.size()) throw_needs_fillers();
    fill_empty_steps(steps);
    batches.resize(needed);
    return batches;
  }

  [[nodiscard]] draft draft_of(std::vector<cut_step>& steps, const step_cutter& cutter) const {
    draft formed;
    formed.in_steps = true;
    std::vector<std::pair<std::size_t, std::uint32_t>> fillers;
    for (auto first = steps.begin(), last = first; first != steps.end(); first = last) {
      last = by_step() ? std::ranges::upper_bound(steps, first->section, {}, &cut_step::section) : steps.end();
      const std::size_t fillers_before = fillers.size();
      std::pair<double, std::uint32_t> lightest{unbounded, 0};  // The batch that fillers repeat.
      const std::vector<index_vector*> batches = seated({first, last}, cutter);
      const bool has_fillers = std::ranges::any_of(batches, &index_vector::empty);
      for (index_vector* batch : batches) {
        for (std::uint32_t& place : *batch) place = cutter.pool().sample(place);
        if (batch->empty()) {
          fillers.emplace_back(formed.batches.size(), 0);
        } else if (has_fillers) {
          lightest = std::min(lightest, {filler_load(*batch), batch->front()});
        }
        formed.order.insert(formed.order.end(), batch->begin(), batch->end());
        formed.add(std::ssize(*batch), batch->empty() ? 0 : time_of_batch(*terms_.limits, *terms_.table, *batch, {}));
      }
      for (auto& filler : std::span{fillers}.subspan(fillers_before)) filler.second = lightest.second;
    }
    if (options().tail == tail_policy::uneven && !fillers.empty()) throw_needs_fillers();
    for (const auto& [batch, sample] : fillers) formed.make_filler(batch, sample);
    return formed;
  }

  [[nodiscard]] double filler_load(index_span batch) const {
    if (terms_.least == 1) return terms_.needs[batch.front()].load;
    return terms_.limits->load(shape_at(*terms_.table, batch));
  }

  [[noreturn]] static void throw_needs_fillers() {
    throw_invalid_argument(
        "`tail` uneven cannot give every rank a batch: too few samples are short enough for the ranks that "
        "`rank_memory` makes smallest or `rank_speed` slowest; set `tail` to split, which gives those fillers");
  }

  const settings* config_;
  rank_table ranks_;
  cutting_terms terms_;
  bool more_input_follows_;
  std::vector<part> parts_;
  double scale_ = 1;
};

}  // namespace snugbatch::detail
