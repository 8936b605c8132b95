#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <snugbatch/buckets/fixed_edges.hpp>
#include <snugbatch/core/random.hpp>
#include <snugbatch/planning/form/unequal/sample_pool.hpp>
#include <snugbatch/planning/rank_table.hpp>
#include <snugbatch/planning/settings.hpp>

namespace snugbatch::detail {

/// What cutting some samples for unequal ranks goes by, whatever their order. It points into the table and settings.
struct cutting_terms {
  const length_table* table;
  const limit_set* limits;
  time_model clock;
  bool packs;
  std::size_t multiple;
  std::size_t least;  ///< `min_count`.
  std::vector<sample_need> needs{};
  index_vector kin{};  ///< If any, as `kin_of` gives it.

  cutting_terms(const length_table& lengths, const settings& config, bool packed)
      : table{&lengths},
        limits{config.limits.get()},
        clock{config.clock(likely_times_among(lengths))},
        packs{packed},
        multiple{static_cast<std::size_t>(config.options.size_multiple)},
        least{static_cast<std::size_t>(limits->least())} {
    const double memory = most_memory(config.options);
    needs.reserve(lengths.size());
    for (std::size_t sample = 0; sample < lengths.size(); ++sample) {
      const batch_shape fewest = batch_shape::uniform(limits->least(), lengths.row(sample));
      // A sample that is let through `alone` goes to the largest GPUs.
      const double load = limits->fits_rank(fewest, memory) ? limits->length_load(fewest) / (1 + slack / 2) : memory;
      needs.push_back({time_of(batch_shape::uniform(1, lengths.row(sample))), std::min(load, memory)});
    }
  }

  /// No clock makes a batch smaller.
  [[nodiscard]] std::size_t least_size() const noexcept { return (least + multiple - 1) / multiple * multiple; }

  /// A packed row is a fair sample of the lengths, so its total stands for every likely model.
  [[nodiscard]] double time_of(const batch_shape& shape) const {
    constexpr double longest = unbounded / 1e40;
    if (!packs || clock.is_stated()) return std::min(clock.of(shape), longest);
    double total = 0;
    for (int axis = 0; axis < shape.axes(); ++axis) total = opaque(total + shape.total(axis));
    return total;
  }

 private:
  [[nodiscard]] static likely_times likely_times_among(const length_table& lengths) {
    constexpr std::size_t most_surveyed = 4096;
    std::vector<double> surveyed;
    for (const std::uint32_t sample : representatives(lengths.size(), most_surveyed))
      surveyed.push_back(sum_of_axes(lengths.row(sample)));
    return likely_times::of(surveyed);
  }
};

struct cut_batch {
  index_vector places{};  ///< In the pool.
  double time = 0;
  bool is_full = false;  ///< It did not run out of samples.
};

/// What one rank may take.
struct batch_room {
  std::size_t first = 0;  ///< The place of a sample that it can hold. It gets this, or in a packed row a quicker one.
  std::size_t end = 0;
  double memory = 1;
  double time = unbounded;
};

/// Takes one rank's batch out of a pool.
class batch_filler {
 public:
  batch_filler(const cutting_terms& terms, sample_pool& pool, std::uint64_t seed)
      : terms_{&terms}, pool_{&pool}, random_{seed}, last_batch_of_kin_(terms.kin.size(), 0) {}

  /// `guess` is about its size.
  [[nodiscard]] cut_batch fill(const batch_room& room, std::size_t guess) {
    if (terms_->packs) return pack(room);
    cut_batch batch = pad(room, {std::max(room.time, pool_->need(room.first).time), room.memory}, guess);
    if (std::optional<cut_batch> fuller = pad_shorter(batch, room)) batch = std::move(*fuller);
    for (const std::uint32_t place : batch.places) pool_->take(place);
    return batch;
  }

  /// What a batch's samples take without their padding.
  [[nodiscard]] double work_of(const cut_batch& batch) const noexcept {
    double work = 0;
    for (const std::uint32_t place : batch.places) work = opaque(work + pool_->need(place).time);
    return work;
  }

 private:
  /// Where very many samples of one label wait, a batch is closed rather than made to look past them all.
  static constexpr std::size_t most_kin_passed = 512;

  void begin_batch() noexcept {
    ++batch_number_;
    kin_passed_ = 0;
  }

  [[nodiscard]] bool meets_kin(std::size_t place) const noexcept {
    return !terms_->kin.empty() && last_batch_of_kin_[terms_->kin[pool_->sample(place)]] == batch_number_;
  }

  void note_kin(std::size_t place) noexcept {
    if (!terms_->kin.empty()) last_batch_of_kin_[terms_->kin[pool_->sample(place)]] = batch_number_;
  }

  /// As `sample_pool::first`, but it passes over the kin of the batch's samples.
  [[nodiscard]] std::size_t next(std::size_t place, std::size_t end, const sample_need& most) {
    for (place = pool_->first(place, end, most); place < end && meets_kin(place);
         place = pool_->first(place + 1, end, most)) {
      if (++kin_passed_ > most_kin_passed) return end;
    }
    return place;
  }

  /// As many of the next samples as fit.
  [[nodiscard]] cut_batch pad(const batch_room& room, const sample_need& most, std::size_t guess) {
    begin_batch();
    cut_batch batch;
    samples_.clear();
    std::size_t coming = room.first;
    const auto shape_of = [&](std::size_t size) { return shape_at(*terms_->table, index_span{samples_}.first(size)); };
    std::size_t size = last_allowed(std::max<std::size_t>(guess, 1), [&](std::size_t tried) {
      for (; samples_.size() < tried && coming < room.end; coming = next(coming + 1, room.end, most)) {
        batch.places.push_back(static_cast<std::uint32_t>(coming));
        samples_.push_back(pool_->sample(coming));
        note_kin(coming);
      }
      if (samples_.size() < tried) return true;
      const batch_shape shape = shape_of(tried);
      return !terms_->limits->fits_rank(shape, room.memory) ||
             (tried > terms_->least_size() && terms_->time_of(shape) > room.time);
    });
    batch.is_full = size < samples_.size() || kin_passed_ > 0;
    // Only the very last samples may miss the multiple.
    if (size > terms_->least_size() && size % terms_->multiple != 0 &&
        (batch.is_full || pool_->first(0, room.first) < room.first))
      size -= size % terms_->multiple;
    batch.places.resize(size);
    batch.time = terms_->time_of(shape_of(size));
    return batch;
  }

  /// Where a batch of few samples leaves its rank waiting, one more of a shorter length may use the time better.
  [[nodiscard]] std::optional<cut_batch> pad_shorter(const cut_batch& usual, batch_room room) {
    constexpr double worth_it = 1.04;
    if (terms_->limits->most_time()) return std::nullopt;  // In mixed steps, shorter samples are other ranks'.
    if (!usual.is_full || room.time >= unbounded / 1e20 || product(usual.time, worth_it) >= room.time)
      return std::nullopt;
    const std::size_t size = usual.places.size() + terms_->multiple;
    const sample_need most{room.time / static_cast<double>(size),
                           load_for(room) / (static_cast<double>(size) / static_cast<double>(terms_->least))};
    room.first = pool_->first(room.first, room.end, most);
    if (room.first == room.end) return std::nullopt;
    cut_batch shorter = pad(room, most, size);
    if (!shorter.is_full || work_of(shorter) < product(work_of(usual), worth_it)) return std::nullopt;
    return shorter;
  }

  struct row {
    cut_batch batch{};
    batch_shape shape{};
    sample_need gap{};
  };

  /// A ramp leaves a row less than the rank could hold.
  [[nodiscard]] double load_for(const batch_room& room) const noexcept {
    return room.memory / terms_->limits->headroom();
  }

  bool add(row& to, std::size_t place, const batch_room& room) {
    if (place >= room.end || meets_kin(place)) return false;
    batch_shape grown = to.shape;
    grown.add(terms_->table->row(pool_->sample(place)));
    if (grown.size() > 1 && !terms_->limits->fits_rank(grown, room.memory)) return false;
    to.shape = grown;
    to.batch.places.push_back(static_cast<std::uint32_t>(place));
    to.batch.time += pool_->need(place).time;
    to.gap = {room.time - to.batch.time, load_for(room) - terms_->limits->length_load(grown) / (1 + slack / 2)};
    pool_->take(place);
    note_kin(place);
    return true;
  }

  [[nodiscard]] static sample_need less(const sample_need& gap, const sample_need& taken) noexcept {
    return {gap.time - taken.time, gap.load - taken.load};
  }

  /// The share of the row that would stay empty, under the tighter of its bounds.
  [[nodiscard]] double left_of(const sample_need& gap, const batch_room& room) const noexcept {
    return std::min(ratio(gap.time, room.time), gap.load / load_for(room));
  }

  /// A row looks in many places, and each look may pass as many kin.
  [[nodiscard]] std::size_t dearest_from(std::size_t first, std::size_t end, const sample_need& most) {
    kin_passed_ = 0;
    return next(first, end, most);
  }

  [[nodiscard]] std::size_t any_from(std::size_t first, std::size_t end, const sample_need& most) {
    const std::size_t place = dearest_from(first + random_.below(end - first), end, most);
    return place < end ? place : dearest_from(first, end, most);
  }

  /// The pool has the dearest samples first. A row takes one of those if they are hard to place, then random ones, and
  /// then one or two that close its gap.
  [[nodiscard]] cut_batch pack(const batch_room& room) {
    constexpr double hard_share = 0.25;
    begin_batch();
    row filled{.gap = {room.time, load_for(room)}};
    const bool is_hard = left_of(less(filled.gap, pool_->need(room.first)), room) < 1 - hard_share;
    add(filled, is_hard ? room.first : any_from(room.first, room.end, filled.gap), room);
    for (bool has_room = true; has_room;) {
      const std::size_t place = any_from(room.first, room.end, {.load = room.memory});
      const std::size_t dearest = pool_->first(room.first, room.end, {.load = room.memory});
      // Room for a sample of the usual size is kept for closing.
      has_room = place < room.end &&
                 pool_->need((dearest + room.end) / 2).is_within(less(filled.gap, pool_->need(place))) &&
                 add(filled, place, room);
    }
    for (bool grows = true; grows;) grows = close(filled, room);
    filled.batch.is_full = pool_->first(room.first, room.end, {.load = room.memory}) < room.end;
    shuffle(std::span{filled.batch.places}, random_);
    return std::move(filled.batch);
  }

  /// Of the best fit and a few random samples with the best partner for each, takes what leaves the least.
  bool close(row& open, const batch_room& room) {
    constexpr int most_tries = 12;
    constexpr double closed = 2e-4;
    const std::size_t dearest = dearest_from(room.first, room.end, open.gap);
    if (dearest == room.end) return false;
    std::pair best{dearest, room.end};
    double least = left_of(less(open.gap, pool_->need(dearest)), room);
    for (int tries = 0; tries < most_tries && least > closed; ++tries) {
      const std::size_t one = any_from(dearest, room.end, open.gap);
      const sample_need rest = less(open.gap, pool_->need(one));
      const std::size_t other = dearest_from(dearest, room.end, rest);
      if (other == room.end || other == one || left_of(less(rest, pool_->need(other)), room) >= least) continue;
      least = left_of(less(rest, pool_->need(other)), room);
      best = {one, other};
    }
    if (!add(open, best.first, room)) return false;
    add(open, best.second, room);
    return true;
  }

  const cutting_terms* terms_;
  sample_pool* pool_;
  random_engine random_;
  std::vector<std::uint64_t> last_batch_of_kin_;
  std::uint64_t batch_number_ = 0;
  std::size_t kin_passed_ = 0;
  index_vector samples_;  ///< Those that a padded batch has looked at.
};

}  // namespace snugbatch::detail
