#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <snugbatch/buckets/batch_sizer.hpp>
#include <snugbatch/planning/form/batch_builder.hpp>
#include <snugbatch/planning/form/kin_queue.hpp>

namespace snugbatch::detail {

/// Walks an order of the samples and gives each batch as many as really fit.
class greedy_builder final : public batch_builder {
 public:
  using arrangement = std::function<index_vector(std::uint64_t seed)>;

  struct traits {
    bool varies = false;   ///< The arrangement depends on the seed.
    bool spreads = false;  ///< Batches shrink to fill the target evenly.
    /// If set, as `kin_of` gives it. A sample whose kin is in the batch already waits for the next.
    std::shared_ptr<const index_vector> kin{};
  };

  greedy_builder(std::shared_ptr<const length_table> table, const batch_sizer& sizer, arrangement arrange, traits how)
      : table_{std::move(table)}, sizer_{sizer}, arrange_{std::move(arrange)}, traits_{std::move(how)} {}

  [[nodiscard]] bool varies() const override { return traits_.varies; }

  [[nodiscard]] batch_count count(std::uint64_t seed, index_span left_out) const override {
    const index_vector given = arranged(seed, left_out);
    const draft cut = cut_at(given, 1);
    const index_vector& order = traits_.kin != nullptr ? cut.order : given;
    if (cut.batches.empty()) return {};
    const index_span last = cut.batches.back().of(order);
    batch_shape grown = shape_at(*table_, last);
    for (std::int64_t i = 0; i < sizer_.multiple - std::ssize(last) % sizer_.multiple && sizer_.limits->fits(grown);
         ++i) {
      grown.add(table_->row(last.back()));
    }
    return {std::ssize(cut.batches), std::ssize(last), !sizer_.limits->fits(grown)};
  }

  [[nodiscard]] std::optional<draft> form(std::uint64_t seed, index_span left_out, std::int64_t target) const override {
    index_vector order = arranged(seed, left_out);
    draft best = cut_at(order, 1);
    const std::int64_t needed = std::ssize(best.batches);
    if (needed > target) return std::nullopt;

    // Each halving is a pass over the samples, which is repaid only if over one batch in this many is spare.
    constexpr std::int64_t spare_one_in = 400;
    constexpr int halvings = 10;  // To a thousandth of the budget.
    const bool keep_full = !left_out.empty() && sizer_.multiple > 1;
    if (traits_.spreads && !keep_full && target - needed + 1 > target / spare_one_in) {
      double low = static_cast<double>(needed - 1) / static_cast<double>(2 * target);
      double high = 1;
      for (int tries = 0; tries < halvings; ++tries) {
        const double scale = (low + high) / 2;
        draft tried = cut_at(order, scale);
        const bool within = std::ssize(tried.batches) <= target;
        (within ? high : low) = scale;
        if (within) best = std::move(tried);
      }
    }
    if (traits_.kin == nullptr) best.order = std::move(order);
    return best;
  }

 private:
  [[nodiscard]] index_vector arranged(std::uint64_t seed, index_span left_out) const {
    index_vector order = arrange_(seed);
    leave_out(order, left_out);
    return order;
  }

  /// The shape of the longest start of `rest` that fits, and of at least one sample. A cost never falls, so it can
  /// gallop from the size of the batch before and need not ask about every sample.
  [[nodiscard]] batch_shape fill(index_span rest, double scale, std::size_t guess) const {
    batch_shape filled = shape_at(*table_, rest.first(1));
    std::size_t size = 1;
    std::size_t too_many = rest.size() + 1;
    std::size_t stride = std::max<std::size_t>(guess, 2) - 1;
    std::size_t growth = 1;
    while (too_many - size > 1) {
      stride = std::clamp<std::size_t>(stride, 1, too_many - size - 1);
      batch_shape tried = filled;
      tried.add(*table_, rest.subspan(size, stride));
      if (sizer_.limits->fits(tried, scale)) {
        filled = tried;
        size += stride;
      } else {
        too_many = size + stride;
      }
      // Past the middle, since the limit is usually just short of the last try.
      stride = too_many > rest.size() ? std::exchange(growth, 2 * growth) : (too_many - size) * 5 / 8;
    }
    return filled;
  }

  /// Adds the batch that starts `rest` to the draft, and returns its size.
  std::size_t cut_first(index_span rest, double scale, std::size_t guess, draft& cut) const {
    batch_shape shape;
    auto size = static_cast<std::size_t>(sizer_.rounded(scale, [&](double budget) {
      shape = fill(rest, budget, guess);
      // The last batch takes the remainder, whatever the multiple.
      return shape.size() + (shape.size() == std::ssize(rest) ? sizer_.multiple - 1 : 0);
    }));
    size = std::min(size, rest.size());
    if (std::cmp_not_equal(size, shape.size())) shape = shape_at(*table_, rest.first(size));
    cut.add(shape.size(), sizer_.limits->time(shape));
    return size;
  }

  [[nodiscard]] draft cut_at(const index_vector& order, double scale) const {
    if (traits_.kin != nullptr) return cut_with_kin_apart(order, scale);
    draft cut;
    constexpr std::size_t lead = 32;
    std::size_t size = 1;
    const index_span all{order};
    for (std::size_t first = 0, fetched = 0; first < all.size(); first += size) {
      const std::size_t wanted = std::min(first + size + lead, all.size());
      if (fetched < wanted) prefetch_lengths(*table_, all.subspan(fetched, wanted - fetched));
      fetched = std::max(fetched, wanted);
      size = cut_first(all.subspan(first), scale, size, cut);
    }
    return cut;
  }

  [[nodiscard]] draft cut_with_kin_apart(const index_vector& order, double scale) const {
    draft cut;
    kin_queue waiting{order, *traits_.kin};
    for (std::size_t size = 1; !waiting.empty();) {
      index_span offered = waiting.offer(size + size / 4 + 2 * static_cast<std::size_t>(sizer_.multiple));
      while (waiting.has_others() && sizer_.limits->fits(shape_at(*table_, offered)))
        offered = waiting.offer(2 * offered.size());
      size = cut_first(offered, scale, size, cut);
      cut.order.insert(cut.order.end(), offered.begin(), offered.begin() + static_cast<std::ptrdiff_t>(size));
      waiting.take(size);
    }
    return cut;
  }

  std::shared_ptr<const length_table> table_;
  batch_sizer sizer_;
  arrangement arrange_;
  traits traits_;
};

}  // namespace snugbatch::detail
