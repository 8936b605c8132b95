#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/level/run_cutter.hpp>
#include <snugbatch/streams/round_rules.hpp>
#include <snugbatch/streams/waiting_samples.hpp>

namespace snugbatch::detail {

/// Forms a sliding buffer's padded batches: gathers the samples nearest to an anchor in length, and cuts that run.
class bucket_steps {
 public:
  bucket_steps(const round_rules& rules, waiting_samples& held)
      : rules_{&rules}, held_{&held}, slot_price_{rules.slot_price()} {}

  /// Where a sample is in its lane's range of lengths, as a request's `draw` counts.
  [[nodiscard]] double draw_of(std::uint32_t slot) const {
    const lane& home = *(*held_)[slot].home;
    double shorter = 0;
    double all = 0;
    for (const cell& each : home.cells) {
      if (each.number == (*held_)[slot].cell) shorter = all + pull_of(each) / 2;
      all += pull_of(each);
    }
    return ratio(shorter, all);
  }

  [[nodiscard]] slot_batches take(const step_request& request, random_engine& random) {
    constexpr double spare = 1.02;  // A cell's share of a batch is only about that of each of its samples.
    const lane& from = *request.from;
    const std::size_t anchor =
        request.overdue != no_slot ? from.place_of((*held_)[request.overdue].cell) : anchor_of(request);
    const std::size_t most = std::min(request.most_samples, from.members.size());
    // Only from the longest down is a batch under `size_multiple` never one in which the multiple would fit. But that
    // leaves the shortest over each time, so it is the last resort.
    const bool starves = rules_->config().rules().starves_short_samples;
    bool from_longest = starves && rules_->options().size_multiple > 1;
    for (double wanted = product(static_cast<double>(request.batches), spare);; wanted = product(wanted, 1.25)) {
      gather(from, anchor, wanted, most);
      if (from_longest) {
        sort_by_length();
      } else if (rules_->coarse() && starves) {
        sort_by_cell();
      }
      run_cutter::cut cutting = cut_run(request, rules_->dealt_together());
      if (cutting.ran_out && run_.size() < most) continue;
      if (cutting.ran_out) cutting = cut_run(request, 1);
      if (from_longest || !cutting.misses_multiple) return deal(cutting, random);
      from_longest = true;
      wanted /= 1.25;
    }
  }

 private:
  struct stretch {
    std::uint32_t first = no_slot;
    std::uint32_t size = 0;
  };

  [[nodiscard]] double pull_of(const cell& each) const noexcept {
    constexpr double most_extra = 256;
    if (slot_price_ == 0) return each.batches();
    return product(each.batches(), 1 + slot_price_ / std::max(each.length, slot_price_ / most_extra));
  }

  /// The caller's buckets take their turn only once they fill the step, as long as any does.
  [[nodiscard]] std::size_t anchor_of(const step_request& request) {
    const std::vector<cell>& cells = request.from->cells;
    const auto batches = static_cast<double>(request.batches);
    const auto is_ready = [&](const cell& each) { return each.batches() >= batches; };
    const bool waits = rules_->coarse() && std::ranges::any_of(cells, is_ready);
    pulls_.clear();
    double all = 0;
    for (const cell& each : cells) pulls_.push_back(all += waits && !is_ready(each) ? 0 : pull_of(each));
    const auto drawn =
        std::min(std::ranges::upper_bound(pulls_, product(all, request.draw)), std::ranges::lower_bound(pulls_, all));
    return static_cast<std::size_t>(drawn - pulls_.begin());
  }

  /// The cells nearest to the anchor, and the oldest samples of each, until they make `wanted` batches. The run starts
  /// from the end that is nearer to the anchor, so that what is left over is far from it.
  void gather(const lane& from, std::size_t anchor, double wanted, std::size_t most) {
    const std::vector<cell>& cells = from.cells;
    std::array<double, 2> sides{};
    const auto part_of = [&](const cell& each) {
      const double size =
          std::min({std::ceil(wanted / each.share), static_cast<double>(each.waiting.size), static_cast<double>(most)});
      wanted -= product(size, each.share);
      most -= static_cast<std::size_t>(size);
      return stretch{each.waiting.first, static_cast<std::uint32_t>(size)};
    };
    const stretch own = part_of(cells[anchor]);
    for (auto& parts : parts_) parts.clear();
    const double middle = cells[anchor].length;
    for (std::size_t low = anchor, high = anchor + 1; wanted > 0 && most > 0 && (low > 0 || high < cells.size());) {
      const bool above =
          low == 0 || (high < cells.size() && cells[high].length - middle < middle - cells[low - 1].length);
      const double before = wanted;
      parts_.at(above ? 1 : 0).push_back(part_of(cells[above ? high++ : --low]));
      sides.at(above ? 1 : 0) += before - wanted;
    }

    const std::size_t start = sides[1] <= sides[0] ? 1 : 0;
    run_.clear();
    const auto append = [&](const stretch& part) {
      for (std::uint32_t slot = part.first, left = part.size; left > 0; --left, slot = held_->behind(slot))
        run_.push_back(slot);
    };
    std::for_each(parts_.at(start).rbegin(), parts_.at(start).rend(), append);
    append(own);
    std::ranges::for_each(parts_.at(1 - start), append);
  }

  void sort_by_length() {
    run_ = sorted_by(run_, [&](std::uint32_t slot) { return sum_of_axes((*held_)[slot].priced); });
  }

  void sort_by_cell() {
    run_ = sorted_by(run_, [&](std::uint32_t slot) { return static_cast<double>((*held_)[slot].cell); });
  }

  [[nodiscard]] run_cutter::cut cut_as_gathered(std::size_t batches, std::size_t dealt_together) const {
    const int axes = (*held_)[run_.front()].priced.axes();
    std::vector<double> values;
    values.reserve(run_.size() * static_cast<std::size_t>(axes));
    for (const std::uint32_t slot : run_) {
      for (int axis = 0; axis < axes; ++axis) values.push_back((*held_)[slot].priced[axis]);
    }
    const length_table run{std::move(values), axes};
    return run_cutter{rules_->sizer(), rules_->clock(), rules_->shapes(), run}.best_cut(batches, dealt_together);
  }

  [[nodiscard]] run_cutter::cut cut_run(const step_request& request, std::size_t dealt_together) {
    run_cutter::cut cutting = cut_as_gathered(request.batches, dealt_together);
    const auto overdue = std::ranges::find(run_, request.overdue);
    if (overdue == run_.end() || std::cmp_less(overdue - run_.begin(), cutting.end())) return cutting;
    std::rotate(run_.begin(), overdue, overdue + 1);
    return cut_as_gathered(request.batches, dealt_together);
  }

  [[nodiscard]] slot_batches deal(const run_cutter::cut& cutting, random_engine& random) {
    slot_batches batches;
    for (const run_cutter::group& each : cutting.groups) {
      const std::span members = std::span{run_}.subspan(each.begin, each.end() - each.begin);
      for (const std::uint32_t slot : members) held_->take(slot);
      if (each.batches > 1) shuffle(members, random);
      for (std::size_t first = 0; first < members.size(); first += each.size) {
        const std::span batch = members.subspan(first, each.size);
        batches.emplace_back(batch.begin(), batch.end());
      }
    }
    return batches;
  }

  const round_rules* rules_;
  waiting_samples* held_;
  double slot_price_;
  // Kept only so as not to be allocated for each step.
  index_vector run_;
  std::vector<double> pulls_;
  std::array<std::vector<stretch>, 2> parts_;  ///< Below the anchor, and above it.
};

}  // namespace snugbatch::detail
