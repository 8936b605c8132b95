#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/order/step_draws.hpp>
#include <snugbatch/streams/bucket_steps.hpp>
#include <snugbatch/streams/packed_steps.hpp>
#include <snugbatch/streams/stream_buffer.hpp>

namespace snugbatch::detail {

/// One round of a sliding buffer: takes update after update from it, while its owner keeps it full. All that it does
/// follows from the samples held at the start and those read since, so a checkpoint needs to say no more.
class slider {
 public:
  /// `held` has the priced lengths of the buffer, which must outlive this, as must `config`.
  slider(const stream_buffer& buffer, const settings& config, std::vector<padded_shape> shapes,
         const length_table& held, std::size_t labels, std::uint64_t epoch, std::int64_t first_step)
      : buffer_{&buffer},
        rules_{config, std::move(shapes), held, labels,
               mix(mix(config.options.seed, epoch), static_cast<std::uint64_t>(first_step))},
        price_{config, rules_.shapes()},
        random_{mix(mix(config.options.seed, static_cast<std::uint64_t>(first_step)), epoch)},
        draws_seed_{config.draws_seed(epoch)},
        one_label_{labels == 1} {}

  // Its parts point into it.
  slider(const slider&) = delete;
  slider& operator=(const slider&) = delete;

  [[nodiscard]] const round_rules& rules() const noexcept { return rules_; }
  [[nodiscard]] const waiting_samples::entry& operator[](std::uint32_t slot) const noexcept { return held_[slot]; }

  /// Files samples that have been read, oldest first. Returns those that the oversize policy skips.
  [[nodiscard]] index_vector file(index_span slots) {
    index_vector skipped;
    for (const std::uint32_t slot : slots) {
      const sample_lengths& real = buffer_->lengths(slot);
      const std::int64_t position = buffer_->position(slot);
      if (price_.leaves_as_it_is(real)) {
        held_.file(slot, real, false, label_of(real), position);
      } else if (const auto [priced, oversize] = price_(real, position);
                 !oversize || options().oversize == oversize_policy::alone) {
        held_.file(slot, priced, oversize, label_of(real), position);
      } else {
        skipped.push_back(slot);
        continue;
      }
      if (label_of(real) != held_.lanes().front().label) one_label_ = false;
    }
    return skipped;
  }

  /// With less, a buffer is better planned whole; it is then refilled no more slowly.
  [[nodiscard]] bool has_enough() {
    constexpr double least_updates = 1.25;
    const auto needed = static_cast<std::size_t>(rules_.config().batches_per_update());
    if (held_.size() < needed || buffer_->labelled()) return held_.size() >= needed;
    double batches = 0;
    for (const lane& each : held_.lanes()) batches += each.batches;
    return batches >= product(least_updates, static_cast<double>(needed));
  }

  /// Fixes the next update's batches, which were planned elsewhere.
  void promise(slot_batches update) {
    for (const index_vector& batch : update) {
      for (const std::uint32_t slot : batch) held_.take(slot);
    }
    promised_.push_back(std::move(update));
  }
  [[nodiscard]] bool ran_short() const noexcept { return ran_short_; }
  [[nodiscard]] bool has_promised() const noexcept { return !promised_.empty(); }

  /// Step by step, rank by rank. An empty batch stands for a filler.
  [[nodiscard]] slot_batches next_update(std::int64_t first_step) {
    slot_batches update;
    ran_short_ = false;
    if (has_promised()) {
      update = std::move(promised_.front());
      promised_.pop_front();
      return update;
    }
    const auto accumulate = static_cast<std::size_t>(options().accumulate);
    update.reserve(accumulate * ranks());
    oldest_ = buffer_->oldest();
    for (const double draw : step_draws(rules_.config().rules(), draws_seed_, first_step, accumulate)) {
      add_step(update, draw, static_cast<std::uint64_t>(first_step++));
    }
    return update;
  }

 private:
  /// In buffers read. A sample that has waited this long is taken by a step that was to be near it in length anyway,
  /// and the longer it waits, the less near; at last by any.
  static constexpr double patience = 2.5;
  static constexpr double longest_wait = 3.75;

  [[nodiscard]] const sampler_options& options() const noexcept { return rules_.options(); }
  [[nodiscard]] std::size_t ranks() const noexcept { return static_cast<std::size_t>(options().world_size); }

  [[nodiscard]] double wait_of(std::uint32_t slot) const noexcept {
    return static_cast<double>(buffer_->read() - buffer_->position(slot)) / static_cast<double>(options().buffer_size);
  }

  [[nodiscard]] std::uint32_t overdue_for(double draw) {
    while (held_[oldest_].home == nullptr) oldest_ = buffer_->next_oldest(oldest_);
    const double urgency = (wait_of(oldest_) - patience) / (longest_wait - patience);
    if (urgency < 0) return no_slot;
    const bool must_fill = held_[oldest_].home->batches < static_cast<double>(rules_.alike_batches());
    if (urgency >= 1 || (rules_.packs() && !must_fill)) return oldest_;
    return !must_fill && std::abs(buckets_.draw_of(oldest_) - draw) <= product(urgency, urgency) ? oldest_ : no_slot;
  }

  /// A label and class in proportion to its batches, among those that have `batches` if any has; then its fullest lane.
  [[nodiscard]] lane& lane_for(std::uint64_t turn, double batches) {
    std::deque<lane>& lanes = held_.lanes();
    if (lanes.size() == 1) return lanes.front();
    lane* picked = &*std::ranges::max_element(
        lanes, {}, [](const lane& each) { return std::pair{!each.members.empty(), each.batches}; });
    double ready = 0;
    for (const lane& each : lanes) ready += each.batches >= batches ? each.batches : 0;
    double left = product(ready, label_draw(rules_.config().rules(), draws_seed_, turn));
    for (auto each = lanes.begin(); each != lanes.end() && left >= 0; ++each) {
      if (each->batches < batches) continue;
      picked = &*each;
      left -= each->batches;
    }
    for (lane& each : lanes) {
      if (each.label == picked->label && each.shape_class == picked->shape_class && each.batches > picked->batches)
        picked = &each;
    }
    return *picked;
  }

  /// Joins lanes of one label until there are enough samples for `batches`, or no more.
  [[nodiscard]] lane& topped_up(lane& first, double batches) {
    constexpr double spare = 1.25;
    lane* joined = &first;
    for (auto other = held_.lanes().begin(); joined->batches < product(batches, spare) && other != held_.lanes().end();
         ++other) {
      if (&*other != joined && other->label == first.label) joined = &held_.merge(*joined, *other);
    }
    return *joined;
  }

  [[nodiscard]] index_vector waiting_in(const lane& from) const {
    constexpr std::size_t most_looks = 4096;
    index_vector waiting;
    std::uint32_t slot = oldest_;
    for (std::size_t looks = 0; looks < most_looks && slot != no_slot && wait_of(slot) >= patience; ++looks) {
      if (held_[slot].home == &from) waiting.push_back(slot);
      slot = buffer_->next_oldest(slot);
    }
    return waiting;
  }

  void add_step(slot_batches& update, double draw, std::uint64_t number) {
    const std::size_t first = update.size();
    if (rules_.mixes_steps()) {
      const rank_strata strata{ranks()};
      for (std::size_t stratum = 0; stratum < strata.size(); ++stratum) {
        // Mirrored in every other stratum, so that the long end of one meets the short end of the next.
        const double within =
            product(stratum % 2 == 0 ? draw : 1 - draw, static_cast<double>(strata.ranks_of(stratum)));
        const double place = (static_cast<double>(strata.first_rank(stratum)) + within) / static_cast<double>(ranks());
        add_batches(update, strata.ranks_of(stratum), place, number * strata.size() + stratum);
      }
    } else {
      add_batches(update, ranks(), draw, number);
    }
    shuffle(std::span{update}.subspan(first), random_);  // So that no rank always gets the long end.
  }

  /// Of about one length, which `draw` chooses.
  void add_batches(slot_batches& update, std::size_t count, double draw, std::uint64_t number) {
    const std::size_t first = update.size();
    const std::size_t end = first + count;
    const auto whole_update = static_cast<std::size_t>(rules_.config().batches_per_update());
    const bool by_step = options().partition_by == partition_unit::step;
    while (update.size() < end) {
      const std::size_t lacking = end - update.size();
      const auto least = static_cast<double>(one_label_ || by_step ? lacking : 1);
      step_request request{.draw = draw, .overdue = overdue_for(draw)};
      lane& drawn =
          request.overdue != no_slot ? *held_[request.overdue].home : lane_for(number + update.size() - first, least);
      request.from = &topped_up(drawn, least);
      request.batches =
          static_cast<std::size_t>(std::clamp(request.from->batches, least, static_cast<double>(lacking)));
      request.most_samples =
          held_.size() - (whole_update - update.size() - request.batches);  // One for each later batch.
      slot_batches taken =
          rules_.packs() ? packed_.take(request, waiting_in(*request.from), random_) : buckets_.take(request, random_);
      ran_short_ = ran_short_ || taken.size() < request.batches;
      spread(taken, request.batches);
      std::ranges::move(taken, std::back_inserter(update));
    }
  }

  /// Halves the largest batches until there are `wanted`, and adds fillers once all are single samples.
  static void spread(slot_batches& batches, std::size_t wanted) {
    while (batches.size() < wanted) {
      index_vector& largest =
          *std::ranges::max_element(batches, {}, [](const index_vector& each) { return each.size(); });
      const std::size_t kept = (largest.size() + 1) / 2;
      index_vector half(largest.begin() + static_cast<std::ptrdiff_t>(kept), largest.end());
      largest.resize(kept);
      batches.push_back(std::move(half));
    }
  }

  const stream_buffer* buffer_;
  round_rules rules_;
  sample_pricer price_;
  waiting_samples held_{rules_, static_cast<std::size_t>(buffer_->size())};
  bucket_steps buckets_{rules_, held_};
  packed_steps packed_{rules_, held_};
  random_engine random_;
  std::uint64_t draws_seed_;
  bool one_label_;
  bool ran_short_ = false;
  std::uint32_t oldest_ = no_slot;  ///< Within an update: none that is older is still to be had.
  std::deque<slot_batches> promised_;
};

}  // namespace snugbatch::detail
