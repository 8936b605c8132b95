#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/partition.hpp>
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
        ends_ragged_{options().tail == tail_policy::uneven && !request.more_input_follows} {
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

  /// How many of the newest samples it takes for one to fit every rank. A stream may end at any time, and its last step
  /// needs such a sample.
  [[nodiscard]] std::size_t samples_since_a_light_one() const {
    const double least = std::ranges::min(ranks_.memory);
    const auto fits_all = [&](const sample_need& need) { return need.load <= least; };
    return static_cast<std::size_t>(std::find_if(terms_.needs.rbegin(), terms_.needs.rend(), fits_all) -
                                    terms_.needs.rbegin()) +
           1;
  }

  [[nodiscard]] bool varies() const override { return true; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    step_cutter cutter{terms_, ranks_, arranged(seed, left_out), seed};
    const std::vector<cut_step> steps = cutter.cut_rest(1);
    if (steps.empty()) return {};
    batch_count found{static_cast<std::int64_t>(steps.size() * ranks_.size()), 0, false};
    bool has_all_ranks = true;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      index_vector grown = steps.back().batches[rank].places;
      found.last_size += std::ssize(grown);
      has_all_ranks = has_all_ranks && !grown.empty();
      if (grown.empty()) continue;
      grown.insert(grown.end(), terms_.multiple - grown.size() % terms_.multiple, std::uint32_t{grown.back()});
      for (std::uint32_t& place : grown) place = cutter.pool().sample(place);
      found.last_is_full |= !terms_.limits->fits_rank(shape_at(*terms_.table, grown), ranks_.memory[rank]);
    }
    found.last_is_full = found.last_is_full && has_all_ranks && found.last_size % options().size_multiple == 0;
    return found;
  }

  /// Exactly `target` batches, but for those that a ragged last step lacks.
  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    const auto wanted = static_cast<std::size_t>(target) / ranks_.size();
    step_cutter cutter{terms_, ranks_, arranged(seed, left_out), seed};
    std::vector<cut_step> steps = cutter.cut_rest(1, wanted);
    if (steps.size() > wanted) return std::nullopt;
    if (steps.empty()) return draft{};
    spread_last_steps(steps, wanted, cutter);
    halve_steps(steps, wanted, terms_.multiple);
    std::ranges::stable_sort(steps, {}, &cut_step::section);
    return draft_of(steps, cutter.pool());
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

  [[nodiscard]] draft draft_of(std::vector<cut_step>& steps, const sample_pool& pool) const {
    draft formed;
    formed.in_steps = true;
    std::vector<std::pair<std::size_t, std::uint32_t>> fillers;
    for (auto first = steps.begin(), last = first; first != steps.end(); first = last) {
      last = by_step() ? std::ranges::upper_bound(steps, first->section, {}, &cut_step::section) : steps.end();
      if (terms_.packs && !terms_.clock.is_stated()) match_rows({first, last}, terms_, pool);
      std::vector<index_vector*> batches = batches_in({first, last});
      const std::size_t needed = std::min(batches.size(), ends_ragged_ ? pool.size() : SIZE_MAX);
      seat_empty_ranks(batches, needed, ranks_, pool);
      std::optional<std::uint32_t> lightest;
      const std::size_t fillers_before = fillers.size();
      for (index_vector* batch : std::span{batches}.first(needed)) {
        for (std::uint32_t& place : *batch) {
          place = pool.sample(place);
          if (!lightest || terms_.needs[place].load < terms_.needs[*lightest].load) lightest = place;
        }
        if (batch->empty()) fillers.emplace_back(formed.batches.size(), 0);
        formed.order.insert(formed.order.end(), batch->begin(), batch->end());
        formed.add(std::ssize(*batch), batch->empty() ? 0 : time_of_batch(*terms_.limits, *terms_.table, *batch, {}));
      }
      for (auto& filler : std::span{fillers}.subspan(fillers_before)) filler.second = lightest.value_or(0);
      const bool lacks_steps = needed + ranks_.size() <= batches.size();
      if (options().tail == tail_policy::uneven && (!fillers.empty() || lacks_steps)) throw_needs_fillers();
    }
    for (const auto& [batch, sample] : fillers) formed.make_filler(batch, sample);
    return formed;
  }

  [[noreturn]] static void throw_needs_fillers() {
    throw_invalid_argument(
        "`tail` uneven cannot give every rank a batch: too few samples are short enough for the ranks that "
        "`rank_memory` makes smallest or `rank_speed` slowest; set `tail` to split, which gives those fillers");
  }

  const settings* config_;
  rank_table ranks_;
  cutting_terms terms_;
  bool ends_ragged_;
  std::vector<part> parts_;
};

class unequal_batcher final : public epoch_batcher {
 public:
  explicit unequal_batcher(const form_request& request)
      : ranks_{request.config.options.world_size},
        builder_{request},
        choice_{nullptr, builder_.groups()},
        target_{builder_, request.config, *request.samples.table, request.seed, request.more_input_follows} {
    if (request.more_input_follows) hold_back(builder_.samples_since_a_light_one(), request);
  }

  [[nodiscard]] draft_size size() const override {
    return {target_.batches(), target_.full_batches(), target_.left_out()};
  }

  [[nodiscard]] draft make(const epoch_seeds& seeds) const override { return target_.form(seeds.of_plan); }

  void change_to(std::int64_t batches) override { target_.change_to(divide_up(batches, ranks_) * ranks_); }
  [[nodiscard]] const builder_choice* only_builder() const override { return &choice_; }

 private:
  /// Lets at least so many of the newest samples wait, if that is at most half of the buffer.
  void hold_back(std::size_t wanted, const form_request& request) {
    const std::int64_t update = request.config.batches_per_update();
    const auto samples = static_cast<std::int64_t>(request.samples.table->size());
    while (target_.left_out() < wanted && std::cmp_less(2 * wanted, samples) && target_.batches() > update) {
      const std::int64_t updates = target_.batches() / update;
      const auto lacking = static_cast<std::int64_t>(wanted - target_.left_out());
      target_.change_to(std::max<std::int64_t>(updates - divide_up(lacking * updates, samples), 1) * update);
    }
  }

  std::int64_t ranks_;
  unequal_builder builder_;
  builder_choice choice_;
  batch_target target_;
};

}  // namespace snugbatch::detail
