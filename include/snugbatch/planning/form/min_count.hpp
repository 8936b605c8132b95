#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <snugbatch/planning/draw/draw.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>

// `min_count`: a full batch has samples enough, since any others are oversize. So few batches are short, and those
// borrow from their neighbours.
namespace snugbatch::detail {

/// Another shuffle may succeed.
class too_few_samples : public std::invalid_argument {
 public:
  too_few_samples(std::size_t samples, const sampler_options& options)
      : std::invalid_argument{concat(
            "`min_count` ", options.min_count, " cannot be kept: ", samples, samples == 1 ? " sample" : " samples",
            options.partition        ? " of one label of `partition`"
            : options.update_samples ? " of one update"
                                     : "",
            " cannot all be put in batches of at least that many under these limits",
            options.keep_apart ? " and `keep_apart`" : "", "; lower it, raise the limits",
            options.tail == tail_policy::drop ? ", or add samples" : ", or set `tail` to drop")} {}
};

/// Moves samples between batches until each has the least that the limits allow, or none. Neighbours in the list should
/// be near in length.
class batch_mender {
 public:
  /// If there are `shapes`, one must hold each batch. `kin` is empty, or as `kin_of` gives it.
  batch_mender(const length_table& table, const settings& config, const std::vector<padded_shape>& shapes,
               index_span kin = {})
      : table_{&table}, config_{&config}, shapes_{&shapes}, kin_{kin} {}

  /// Throws `too_few_samples`.
  void mend(std::vector<index_vector>& batches) const {
    index_vector all;
    for (const index_vector& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
    if (!lend(batches, dissolve(batches, all.size() / least())) && !deal_sorted(batches, all))
      throw too_few_samples{all.size(), config_->options};
  }

 private:
  [[nodiscard]] std::size_t least() const noexcept { return static_cast<std::size_t>(config_->limits->least()); }

  /// The least number of samples goes before a ramp, so a batch may take the whole budget to keep to it.
  [[nodiscard]] bool add(index_vector& batch, std::uint32_t sample) const {
    const auto is_kin = [&](std::uint32_t mate) { return kin_[mate] == kin_[sample]; };
    if (!kin_.empty() && std::ranges::any_of(batch, is_kin)) return false;
    batch.push_back(sample);
    const limit_set& limits = *config_->limits;
    const bool fits = shapes_->empty()
                          ? within_budget(limits.load(shape_at(*table_, batch)) / limits.headroom())
                          : shape_holding(*shapes_, std::ssize(batch), longest_at(*table_, batch)) != nullptr;
    if (!fits) batch.pop_back();
    return fits;
  }

  /// Moves one of the samples `from` to a batch.
  [[nodiscard]] bool move_one(index_vector& from, index_vector& to) const {
    const auto moved = std::find_if(from.rbegin(), from.rend(), [&](std::uint32_t sample) { return add(to, sample); });
    if (moved == from.rend()) return false;
    from.erase(moved.base() - 1);
    return true;
  }

  /// Empties the smallest batches until at most `most` are left, and returns their samples.
  [[nodiscard]] static index_vector dissolve(std::vector<index_vector>& batches, std::size_t most) {
    index_vector loose;
    if (batches.size() <= most) return loose;
    std::vector<double> sizes;
    for (const index_vector& batch : batches) sizes.push_back(static_cast<double>(batch.size()));
    const index_vector largest = largest_first(sizes);
    for (const std::uint32_t at : index_span{largest}.subspan(most)) {
      loose.insert(loose.end(), batches[at].begin(), batches[at].end());
      batches[at].clear();
    }
    return loose;
  }

  /// Each short batch takes `loose` samples, and then the spare ones of the nearest batches.
  [[nodiscard]] bool lend(std::vector<index_vector>& batches, index_vector loose) const {
    index_vector lenders = first_indices(batches.size());
    std::erase_if(lenders, [&](std::uint32_t at) { return batches[at].size() <= least(); });
    for (std::uint32_t at = 0; at < batches.size(); ++at) {
      index_vector& own = batches[at];
      while (!own.empty() && own.size() < least()) {
        if (!move_one(loose, own) && !borrow(batches, at, lenders)) return false;
      }
    }
    // They are spread, from the shortest batch on.
    for (std::size_t before = 0; before != loose.size() && !loose.empty();) {
      before = loose.size();
      for (std::size_t at = batches.size(); at-- > 0;) {
        if (!batches[at].empty()) static_cast<void>(move_one(loose, batches[at]));
      }
    }
    return loose.empty();
  }

  [[nodiscard]] bool borrow(std::vector<index_vector>& batches, std::uint32_t at, index_vector& lenders) const {
    auto above = std::ranges::lower_bound(lenders, at);
    for (auto below = above; below != lenders.begin() || above != lenders.end();) {
      const bool goes_up = below == lenders.begin() || (above != lenders.end() && *above - at <= at - *(below - 1));
      const auto lender = goes_up ? above++ : --below;
      if (!move_one(batches[*lender], batches[at])) continue;
      if (batches[*lender].size() == least()) lenders.erase(lender);
      return true;
    }
    return false;
  }

  /// The last resort: the least in each batch from the longest sample down, which leaves over those that fit best.
  [[nodiscard]] bool deal_sorted(std::vector<index_vector>& batches, const index_vector& all) const {
    index_vector loose = sorted_by(all, [&](std::uint32_t sample) { return sum_of_axes(table_->row(sample)); });
    std::ranges::reverse(loose);
    for (index_vector& batch : batches) {
      batch.clear();
      for (std::size_t lacking = loose.size() >= least() ? least() : 0; lacking > 0; --lacking) {
        if (!move_one(loose, batch)) return false;
      }
    }
    return lend(batches, std::move(loose));
  }

  const length_table* table_;
  const settings* config_;
  const std::vector<padded_shape>* shapes_;
  index_span kin_;
};

[[nodiscard]] inline bool has_short_batch(const draft& formed, const limit_set& limits) noexcept {
  return std::ranges::any_of(formed.batches, [&](batch_span batch) { return batch.size < limits.least(); });
}

/// Mends a draft whose fillers are last, and leaves it `wanted` batches. Those for which the samples do not suffice
/// become fillers.
inline void mend_draft(draft& formed, std::size_t wanted, const length_table& table, const settings& config,
                       index_span kin) {
  std::vector<index_vector> batches;
  for (const batch_span batch :
       std::span{formed.batches}.first(formed.batches.size() - static_cast<std::size_t>(formed.fillers)))
    batches.emplace_back(batch.of(formed.order).begin(), batch.of(formed.order).end());
  batch_mender{table, config, formed.shapes, kin}.mend(batches);

  draft mended;
  mended.shapes = std::move(formed.shapes);
  mended.order.reserve(formed.order.size());
  for (const index_vector& batch : batches) {
    if (batch.empty()) continue;
    mended.order.insert(mended.order.end(), batch.begin(), batch.end());
    mended.add(std::ssize(batch), time_of_batch(*config.limits, table, batch, mended.shapes));
  }
  mended.in_steps = formed.in_steps && mended.batches.size() == formed.batches.size();
  const auto quickest = static_cast<std::size_t>(std::ranges::min_element(mended.times) - mended.times.begin());
  while (mended.batches.size() < wanted) {
    mended.add(1, mended.times[quickest]);
    mended.make_filler(mended.batches.size() - 1, mended.order[mended.batches[quickest].begin]);
  }
  mended.remainder = std::clamp(formed.remainder, static_cast<std::size_t>(mended.fillers), wanted);
  formed = std::move(mended);
}

/// Makes each filler repeat the whole batch that its sample is in.
inline void widen_fillers(draft& formed) {
  if (formed.fillers == 0) return;
  const std::size_t real = formed.order.size() - static_cast<std::size_t>(formed.fillers);
  const index_vector repeated(formed.order.begin() + static_cast<std::ptrdiff_t>(real), formed.order.end());
  formed.order.resize(real);
  std::vector<batch_span> holders(std::ranges::max(formed.order) + std::size_t{1});
  for (const batch_span batch : formed.batches) {
    if (batch.begin >= real) continue;
    for (const std::uint32_t sample : batch.of(formed.order)) holders[sample] = batch;
  }
  for (batch_span& batch : formed.batches) {
    if (batch.begin < real) continue;
    const batch_span holder = holders[repeated[batch.begin - real]];
    batch = {static_cast<std::uint32_t>(formed.order.size()), holder.size};
    for (std::uint32_t at = 0; at < holder.size; ++at) formed.order.push_back(formed.order[holder.begin + at]);
  }
  formed.fillers = static_cast<std::int64_t>(formed.order.size() - real);
}

}  // namespace snugbatch::detail
