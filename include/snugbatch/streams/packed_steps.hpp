#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/core/largest_queue.hpp>
#include <snugbatch/streams/waiting_samples.hpp>

namespace snugbatch::detail {

/// Forms a sliding buffer's packed rows. It deals random samples over a step's rows, longest first and each to the
/// emptiest, so that every row is a fair sample. It then closes each row's gap with the one or two that fit best.
class packed_steps {
 public:
  packed_steps(const round_rules& rules, waiting_samples& held)
      : summed_{&rules.summed()}, held_{&held}, most_items_{static_cast<double>(summed_->most_items())} {}

  /// `waiting` have waited long, and are taken first as far as there is room.
  [[nodiscard]] slot_batches take(const step_request& request, index_span waiting, random_engine& random) {
    from_ = request.from;
    allowed_ = request.most_samples;
    usual_load_ = from_->batches / static_cast<double>(from_->members.size());
    std::vector<row> rows = deal(draw(request, waiting, random), request);
    const index_vector order =
        sorted_by(first_indices(rows.size()), [&](std::uint32_t at) { return std::max(rows[at].squares, 0.0); });
    slot_batches batches;
    for (const std::uint32_t at : order) {
      row& each = rows[at];
      close(each, at == order.front() ? std::nullopt : std::optional{rows[order.front()].squares}, random);
      shuffle(std::span{each.members}, random);
      batches.push_back(std::move(each.members));
    }
    return batches;
  }

 private:
  /// The gap that dealing leaves, in samples of the usual length. Two samples can close a gap of about that size.
  static constexpr double closing_samples = 2;
  /// A gap of this share of the room is far below the noise in any step's time.
  static constexpr double closed = 2e-4;
  /// What a difference in attention counts for beside a gap, and the share of a row's that makes one sample heavy.
  static constexpr double attention_weight = 0.3;
  static constexpr double heavy_share = 0.4;
  static constexpr int most_tries = 24;
  static constexpr int most_looks = 32;

  struct row {
    index_vector members;
    loads taken{};
    double squares = 0;  ///< Of the loads, which is what attention takes.

    [[nodiscard]] double gap() const noexcept { return 1 - taken.highest(); }
  };

  [[nodiscard]] double load_of(std::uint32_t slot) const { return with({}, slot).highest(); }

  [[nodiscard]] double square_of(std::uint32_t slot) const {
    const double load = load_of(slot);
    return product(load, load);
  }

  [[nodiscard]] loads with(const loads& taken, std::uint32_t slot) const {
    return taken + summed_->of((*held_)[slot].priced);
  }

  [[nodiscard]] bool has_seats(const row& of, std::size_t more) const noexcept {
    return static_cast<double>(of.members.size() + more) <= most_items_ &&
           more <= std::min(allowed_, from_->members.size());
  }

  void add(row& to, std::uint32_t slot) {
    to.taken = with(to.taken, slot);
    to.squares += square_of(slot);
    to.members.push_back(slot);
    held_->take(slot);
    --allowed_;
  }

  [[nodiscard]] std::uint32_t any(random_engine& random) const {
    return from_->members[random.below(from_->members.size())];
  }

  /// A sample above this load has so much of a usual row's attention that no others can level the rows.
  [[nodiscard]] double heavy_load() {
    if (heavy_load_ > 0) return heavy_load_;
    double squares = 0;
    double all = 0;
    for (const cell& each : from_->cells) {
      squares += product(each.batches(), each.share);
      all += each.batches();
    }
    return heavy_load_ = std::sqrt(product(heavy_share, ratio(squares, all)));
  }

  /// The overdue sample, and then the rest from the longest.
  [[nodiscard]] index_vector draw(const step_request& request, index_span waiting, random_engine& random) {
    const auto rows = static_cast<double>(request.batches);
    const double room = product(rows, 1 - product(closing_samples, usual_load_));
    const auto most = static_cast<std::size_t>(
        std::min(product(rows, most_items_), static_cast<double>(std::min(allowed_, from_->members.size()))));
    index_vector drawn;
    std::vector<double> sizes;
    loads total{};
    const auto add_drawn = [&](std::uint32_t slot) {
      held_->set_aside(slot, drawn.size());
      drawn.push_back(slot);
      sizes.push_back(slot == request.overdue ? largest_length : std::min(load_of(slot), 2.0));
      total = with(total, slot);
    };
    const auto is_drawn = [&](std::uint32_t slot) { return (*held_)[slot].member < drawn.size(); };
    const double heavy = request.batches > 1 ? heavy_load() : 1;
    while (drawn.size() < most && (drawn.size() < request.batches || total.highest() + usual_load_ / 2 < room)) {
      while (!waiting.empty() && is_drawn(waiting.front())) waiting = waiting.subspan(1);
      const std::uint32_t slot =
          !waiting.empty() ? waiting.front()
                           : from_->members[drawn.size() + random.below(from_->members.size() - drawn.size())];
      const bool is_heavy = load_of(slot) > heavy;
      // Each comes with one for every other row, and so must be drawn that much less often.
      if (is_heavy && waiting.empty() && random.below(request.batches) != 0) continue;
      add_drawn(slot);
      const std::size_t enough = is_heavy ? std::min(drawn.size() + request.batches - 1, most) : 0;
      for (std::size_t place = from_->place_of((*held_)[slot].cell) + 1; drawn.size() < enough && place > 0;) {
        for (std::uint32_t like = from_->cells[--place].waiting.first; like != no_slot && drawn.size() < enough;
             like = held_->behind(like)) {
          if (!is_drawn(like)) add_drawn(like);
        }
      }
    }
    index_vector sorted = largest_first(sizes);
    for (std::uint32_t& at : sorted) at = drawn[at];
    return sorted;
  }

  [[nodiscard]] std::vector<row> deal(const index_vector& samples, const step_request& request) {
    std::vector<row> rows(std::min(request.batches, samples.size()));
    largest_queue emptiest;
    for (std::size_t at = 0; at < samples.size(); ++at) {
      std::size_t to = at;
      if (at >= rows.size()) {
        if (emptiest.empty()) break;
        to = emptiest.top();
        if (!with(rows[to].taken, samples[at]).fit()) continue;
        emptiest.pop();
      }
      add(rows[to], samples[at]);
      if (static_cast<double>(rows[to].members.size()) < most_items_) emptiest.push(rows[to].gap(), to);
    }
    return rows;
  }

  /// About the longest sample that still fits, other than `apart`; or `no_slot`.
  [[nodiscard]] std::uint32_t best_fit(const loads& taken, std::uint32_t apart) const {
    const double gap = 1 + slack / 2 - taken.highest();
    if (gap < 0) return no_slot;
    int looks = most_looks;
    for (std::size_t place = from_->place_of(round_rules::fine_cell(gap) + 1); place > 0 && looks > 0;) {
      const cell& length_cell = from_->cells[--place];
      int looks_here = most_looks / 4;
      for (std::uint32_t slot = length_cell.waiting.first; slot != no_slot && looks_here-- > 0;
           slot = held_->behind(slot)) {
        if (slot != apart && with(taken, slot).fit()) return slot;
        --looks;
      }
    }
    return no_slot;
  }

  /// Of the ways tried, it takes the one that leaves the least gap and comes nearest to the step's `squares`.
  void close(row& open, std::optional<double> squares, random_engine& random) {
    for (int tries = 0;
         tries < most_tries && open.gap() > product(closing_samples + 1, usual_load_) && has_seats(open, 1); ++tries) {
      if (const std::uint32_t slot = any(random); with(open.taken, slot).fit()) add(open, slot);
    }
    const auto miss_of = [&](const loads& reached, double more_squares) {
      const double gap = 1 - std::accumulate(reached.shares.begin(), reached.shares.end(), 0.0) /
                                 static_cast<double>(summed_->budgets());
      return squares ? gap + product(attention_weight, std::abs(open.squares + more_squares - *squares)) : gap;
    };
    while (has_seats(open, 1)) {
      std::pair<std::uint32_t, std::uint32_t> best{best_fit(open.taken, no_slot), no_slot};
      if (best.first == no_slot) return;
      double least = miss_of(with(open.taken, best.first), square_of(best.first));
      for (int tries = 0; tries < most_tries && least > closed && has_seats(open, 2); ++tries) {
        const std::uint32_t first = any(random);
        const std::uint32_t second = best_fit(with(open.taken, first), first);
        if (second == no_slot) continue;
        const double miss = miss_of(with(with(open.taken, first), second), square_of(first) + square_of(second));
        if (miss >= least) continue;
        least = miss;
        best = {first, second};
      }
      add(open, best.first);
      if (best.second != no_slot) add(open, best.second);
    }
  }

  const summed_limits* summed_;
  waiting_samples* held_;
  double most_items_;
  double heavy_load_ = 0;
  // Of the step at hand.
  lane* from_ = nullptr;
  std::size_t allowed_ = 0;
  double usual_load_ = 0;
};

}  // namespace snugbatch::detail
