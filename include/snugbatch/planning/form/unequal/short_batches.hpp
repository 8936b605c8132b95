#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <snugbatch/planning/form/unequal/step_cutter.hpp>

namespace snugbatch::detail {

/// `min_count` on unequal ranks. A batch that is short borrows from the nearest that have samples to spare. Failing
/// that it gives its own to others, and its rank gets a filler.
class short_batch_mender {
 public:
  /// `batches` are step by step and rank by rank.
  short_batch_mender(std::span<index_vector* const> batches, const cutting_terms& terms, const rank_table& ranks,
                     const step_cutter& cutter)
      : batches_{batches}, terms_{&terms}, ranks_{&ranks}, cutter_{&cutter} {}

  /// Whether every batch now has enough samples, or none.
  [[nodiscard]] bool mend() {
    for (std::size_t at = 0; at < batches_.size(); ++at) {
      if (!batches_[at]->empty() && !borrow_for(at) && !give_away(at)) return false;
    }
    double hopeless = 0;  // An empty rank with no more memory would search in vain too.
    for (std::size_t at = 0; at < batches_.size(); ++at) {
      if (memory_of(at) > hopeless && !borrow_for(at)) hopeless = memory_of(at);
    }
    return true;
  }

 private:
  [[nodiscard]] double memory_of(std::size_t at) const noexcept { return ranks_->memory[at % ranks_->size()]; }

  /// Adds a sample to a batch, if it fits and has their label and none of its kin is there.
  [[nodiscard]] bool add(std::size_t at, std::uint32_t place) const {
    const sample_pool& pool = cutter_->pool();
    index_vector& batch = *batches_[at];
    if (!batch.empty() && cutter_->section_at(batch.front()) != cutter_->section_at(place)) return false;
    batch_shape shape = batch_shape::uniform(1, terms_->table->row(pool.sample(place)));
    for (const std::uint32_t mate : batch) {
      if (!terms_->kin.empty() && terms_->kin[pool.sample(mate)] == terms_->kin[pool.sample(place)]) return false;
      shape.add(terms_->table->row(pool.sample(mate)));
    }
    const bool leaves_room = batch.size() >= terms_->least || pool.need(place).load <= memory_of(at);
    if (!leaves_room || !terms_->limits->fits_rank(shape, memory_of(at))) return false;
    batch.push_back(place);
    return true;
  }

  /// Calls `visit` with the other batches, the nearest first, until it returns true.
  template <class Visit>
  [[nodiscard]] bool any_near(std::size_t at, const Visit& visit) const {
    for (std::size_t distance = 1; distance <= at || at + distance < batches_.size(); ++distance) {
      if (distance <= at && visit(at - distance)) return true;
      if (at + distance < batches_.size() && visit(at + distance)) return true;
    }
    return false;
  }

  /// It changes nothing unless it succeeds.
  [[nodiscard]] bool borrow_for(std::size_t at) const {
    index_vector& own = *batches_[at];
    const std::size_t before = own.size();
    std::vector<index_vector*> lenders;
    const auto lends = [&](std::size_t other) {
      index_vector& from = *batches_[other];
      for (std::size_t turn = from.size(); turn-- > 0 && from.size() > terms_->least && own.size() < terms_->least;) {
        if (!add(at, from[turn])) continue;
        from.erase(from.begin() + static_cast<std::ptrdiff_t>(turn));
        lenders.push_back(&from);
      }
      return own.size() >= terms_->least;
    };
    if (before >= terms_->least || any_near(at, lends)) return true;
    for (std::size_t turn = 0; turn < lenders.size(); ++turn) lenders[turn]->push_back(own[before + turn]);
    own.resize(before);
    return false;
  }

  [[nodiscard]] bool give_away(std::size_t at) const {
    const auto is_taken = [&](std::uint32_t place) {
      return any_near(at, [&](std::size_t other) {
        // An earlier batch has been mended already, so it must not become short again.
        return (!batches_[other]->empty() || other > at) && add(other, place);
      });
    };
    return std::ranges::all_of(std::exchange(*batches_[at], {}), is_taken);
  }

  std::span<index_vector* const> batches_;
  const cutting_terms* terms_;
  const rank_table* ranks_;
  const step_cutter* cutter_;
};

}  // namespace snugbatch::detail
